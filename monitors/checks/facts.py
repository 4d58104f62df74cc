"""The facts of a run, and the comparisons that they choose."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from monitors.broken import Broken
from monitors.checks.check import Counted
from monitors.data.model_probe import probe_model
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence
from monitors.findings.faults import Fault
from monitors.findings.rules import Facts
from monitors.findings.verdict import CERTAIN, rule_in_force, rule_on


def facts_of(counted: Counted) -> Facts:
    params, roles, target = counted.overview.params, counted.overview.roles, counted.overview.target
    outputs = [field.name for field in roles.with_role("score")]
    try:
        ignored = counted.of(probe_model).ignored
    except Broken:
        ignored = frozenset()
    return Facts(
        params.baseline_is == "training",
        params.calibration is not None,
        None if target.favourable is None else target.classes[target.favourable],
        frozenset(filter(None, [*outputs, params.probability_column])),
        ignored.union(field.name for field in roles.watched_classes),
    )


def in_season(
    counted: Counted, scope: Scope, ask: Callable[[Scope], Iterable[Claim]]
) -> list[Claim]:
    """What passes against the same months or weekdays of the baseline is judged against those."""
    claims, seasons = list(ask(scope)), counted.overview.seasons
    if seasons is None:
        return claims

    def status(evidence: Evidence) -> str:
        return rule_on(evidence, counted.limits, CERTAIN).status

    def is_open(claim: Claim) -> bool:
        settled = ("pass", "inconclusive") if claim.standing == "listed_if_raised" else ("pass",)
        return isinstance(claim, Evidence) and status(claim) not in settled

    def is_explained(claim: Claim, seasonal: Evidence, alike: Scope) -> bool:
        if not (isinstance(claim, Evidence) and is_open(claim)):
            return False
        if status(seasonal) == "pass":
            return True
        # Few rows pass against nothing. But a thin season must not be what hides a change.
        fault = Fault.of(claim, rule := rule_in_force(claim, counted.limits))
        is_thin = alike.baseline.size() < alike.sample.size()
        is_nearer = fault.p_no_worse(claim, seasonal) < (0.05 if is_thin else 1)
        return is_nearer and not Fault.of(seasonal, rule).is_sure(seasonal)

    for kind, alike in seasons.scopes(scope) if any(map(is_open, claims)) else ():
        lead = f"Against the baseline's same {kind}"
        seasonal = {(claim.subject, claim.measure): claim for claim in ask(alike)}
        for position, claim in enumerate(claims):
            other = seasonal.get((claim.subject, claim.measure))
            if isinstance(other, Evidence) and is_explained(claim, other, alike):
                claims[position] = replace(other, statement=f"{lead}: {other.statement}")
    return claims


def against_first_periods(
    counted: Counted, scope: Scope, ask: Callable[[Scope], Iterable[Claim]]
) -> Iterator[Evidence]:
    """Training rows flatter a model, so a later break is also sought within the sample itself."""
    overview = counted.overview
    if overview.params.baseline_is != "training" or scope.segment or not overview.calendar:
        return
    first, calendar = overview.first_periods, overview.calendar
    steps = range(len(calendar.step_starts)) if scope.steps is None else scope.steps
    if not first or not (later := [step for step in steps if step not in first]):
        return
    earlier, rest = map(overview.sizes[1].sampling, (first, later))
    lead = f"With the sample up to {calendar.name(first[-1])} as the baseline"
    for claim in ask(Scope(earlier, rest, steps=later, is_brief=True, is_within_sample=True)):
        if isinstance(claim, Evidence):
            yield replace(
                claim,
                statement=f"{lead}: {claim.statement}",
                topic=f"{claim.topic or claim.subject} after the first periods",
                standing="listed_if_raised",
                is_within_sample=True,
            )
