"""The facts of a run, and the comparisons that they choose."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from monitors.broken import Broken
from monitors.checks.check import Counted
from monitors.data.model_probe import probe_model
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence
from monitors.findings.faults import Fault
from monitors.findings.rules import Facts, is_from_baseline_output
from monitors.findings.verdict import CERTAIN, criterion_in_force, ruling_on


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

    facts = counted.derived(facts_of)

    def status(evidence: Evidence) -> str:
        return ruling_on(evidence, counted.limits, CERTAIN).status

    def is_open(claim: Evidence) -> bool:
        settled = ("pass", "inconclusive") if claim.standing == "listed_if_raised" else ("pass",)
        return status(claim) not in settled

    def is_explained(claim: Evidence, seasonal: Evidence, alike: Scope) -> bool:
        if status(seasonal) == "pass":
            return True
        # Few rows pass against nothing. But a thin season must not be what hides a change.
        fault = Fault.of(claim, criterion := criterion_in_force(claim, counted.limits))
        is_thin = alike.baseline.size() < alike.sample.size()
        is_nearer = fault.p_no_worse(claim, seasonal) < (0.05 if is_thin else 1)
        # Scores on training rows are unlike new ones in any season.
        is_trained_on = facts.baseline_is_training and is_from_baseline_output(
            claim, criterion, facts
        )
        return is_nearer and (is_trained_on or not Fault.of(seasonal, criterion).is_sure(seasonal))

    asked = {at: claim for at, claim in enumerate(claims) if isinstance(claim, Evidence)}
    for kind, alike in seasons.scopes(scope) if any(map(is_open, asked.values())) else ():
        asked = {at: claim for at, claim in asked.items() if is_open(claim)}
        is_brief = all(claim.standing != "listed_if_raised" for claim in asked.values())
        lead = f"Against the baseline's same {kind}"
        seasonal = {(c.subject, c.measure): c for c in ask(replace(alike, is_brief=is_brief))}
        for at, claim in asked.items():
            other = seasonal.get((claim.subject, claim.measure))
            if isinstance(other, Evidence) and is_explained(claim, other, alike):
                claims[at] = asked[at] = replace(other, statement=f"{lead}: {other.statement}")
    return claims
