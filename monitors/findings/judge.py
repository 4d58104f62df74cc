"""From claims to findings, and from findings to the status of each check and of the run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from monitors.findings.evidence import Claim, Evidence, Timing
from monitors.findings.ids import ids_of
from monitors.findings.limits import Limits
from monitors.findings.phrases import with_ranges_in_words
from monitors.findings.rules import LOWERINGS, Facts, rule_that_lowers
from monitors.findings.verdict import Chance, Ruling, criterion_in_force, is_past, ruling_on
from monitors.result_types.rounding import STABILITY_DIGITS, rounded
from monitors.result_types.run import Finding, RuleName, RunStatus, Status
from monitors.stats.multiplicity import holm

WORST_FIRST: tuple[Status, ...] = get_args(Status)
RAISED: tuple[Status, ...] = ("fail", "warn")
PARTS = "parts of the sample"
FALSE_ALARM_RATES = {"main questions": 0.01, "details": 0.015, PARTS: 0.015}
"""The chance that a sound run warns or fails is shared out, so that hundreds of details cannot
drown a main question. Each share is held by Holm's method."""
_NO_FACTS = Facts()
_UNSETTLED = "The group is too small to hold back a pass."


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    finding: Finding
    must_pass: bool


def judge(
    claims: Sequence[Claim],
    limits: Limits,
    facts: Facts = _NO_FACTS,
    tracked: Collection[str] = (),
    n_searched: int = 0,
) -> list[Verdict]:
    """Worst first. A screen that raised nothing is kept only if its id is among `tracked`.

    `n_searched` questions were also searched over time, and share the segments' false alarms.
    """
    ranked = []
    for id_, claim, chance in zip(ids_of(claims), claims, chances(claims, n_searched), strict=True):
        is_unlisted = claim.standing == "listed_if_raised" and id_ not in tracked
        if is_unlisted and chance and not chance.is_ruled_out:
            continue
        must_pass = claim.standing == "must_pass"
        if isinstance(claim, Evidence):
            ruling, lowered_by = by_limits_and_rules(claim, limits, facts, chance)
            remarks = [claim.timing.remark if claim.timing else ""]
            if ruling.status in RAISED:
                remarks.append(claim.remark)
            elif claim.standing == "estimate_must_pass" and ruling.status == "inconclusive":
                must_pass = is_past(
                    claim.value, ruling.limit or 0, criterion_in_force(claim, limits)
                )
                remarks.append("" if must_pass else _UNSETTLED)
            message = " ".join(filter(None, [f"{claim.statement}; {ruling.reason}.", *remarks]))
        else:
            ruling, lowered_by, message = Ruling(claim.status, None, ""), None, claim.message
        if is_unlisted and ruling.status not in RAISED:
            continue
        order = (
            not (isinstance(claim, Evidence) and claim.is_premise and ruling.status == "fail"),
            WORST_FIRST.index(ruling.status),
            claim.segment is not None,
            claim.standing not in ("must_pass", "most_must_pass"),
            -round(ruling.severity, 6),
            id_,
        )
        finding = _finding(id_, claim, ruling, lowered_by, message)
        ranked.append((order, Verdict(claim, finding, bool(must_pass))))
    return [verdict for _, verdict in sorted(ranked, key=lambda pair: pair[0])]


def by_limits_and_rules(
    evidence: Evidence, limits: Limits, facts: Facts, chance: Chance | None
) -> tuple[Ruling, RuleName | None]:
    ruling = ruling_on(evidence, limits, chance)
    if ruling.status == "fail":
        is_set = limits.is_set(evidence.measure, evidence.column or evidence.subject)
        if name := rule_that_lowers(evidence, criterion_in_force(evidence, limits), facts, is_set):
            reason = f"{ruling.reason}, but {LOWERINGS[name].reason}"
            return replace(ruling, status="warn", reason=reason), name
    return ruling, None


def chances(claims: Sequence[Claim], n_searched: int = 0) -> list[Chance | None]:
    """None for a claim that has no p-value."""
    families: dict[str, dict[int, float]] = {family: {} for family in FALSE_ALARM_RATES}
    for position, claim in enumerate(claims):
        if isinstance(claim, Evidence) and claim.p_value is not None:
            families[_family(claim)][position] = claim.p_value
    found: dict[int, Chance] = {}
    for family, p_values in families.items():
        others = [1.0] * (n_searched if family == PARTS else 0)
        rate, n = FALSE_ALARM_RATES[family], len(p_values) + len(others)
        adjusted = holm(np.fmin([*p_values.values(), *others], 1.0))
        for position, p_value in zip(p_values, adjusted.tolist(), strict=False):
            found[position] = Chance(p_value < rate, rate / n, n)
    return [found.get(position) for position in range(len(claims))]


def _family(evidence: Evidence) -> str:
    if evidence.segment:
        return PARTS
    return "main questions" if evidence.standing in ("must_pass", "most_must_pass") else "details"


def _finding(
    id_: str, claim: Claim, ruling: Ruling, rule: RuleName | None, message: str
) -> Finding:
    ends = (claim.value, claim.low, claim.high) if isinstance(claim, Evidence) else (None,) * 3
    value, low, high, limit = (
        rounded(number, STABILITY_DIGITS) for number in (*ends, ruling.limit)
    )
    timing = claim.timing if isinstance(claim, Evidence) and ruling.status in RAISED else None
    return Finding(
        id=id_,
        check=claim.check,
        subject=claim.subject,
        measure=claim.measure,
        status=ruling.status,
        status_by_limits="fail" if rule else ruling.status,
        rule=rule,
        value=value,
        low=low,
        high=high,
        limit=limit,
        n=round(claim.n),
        message=with_ranges_in_words(
            f"In {claim.segment}: {message}" if claim.segment else message
        ),
        segment=claim.segment,
        since=timing.since if timing else None,
        **_of_stretch(timing),
    )


def _of_stretch(timing: Timing | None) -> dict[str, Any]:
    """The keys that a finding has only where they say something."""
    if timing is None:
        return {}
    keys = {"until": timing.until, "whole_value": rounded(timing.whole_value, STABILITY_DIGITS)}
    return {key: value for key, value in keys.items() if value is not None}


def check_status(
    verdicts: Sequence[Verdict], check: str, segment: str | None = None
) -> Status | None:
    """How one check went, in the whole run or in one segment. None when it does not apply.

    A segment that warns or fails counts for the run. One that has no verdict does not hold it back.
    """
    verdicts = [
        v for v in verdicts if v.finding.check == check and segment in (None, v.claim.segment)
    ]
    for status in RAISED:
        if any(verdict.finding.status == status for verdict in verdicts):
            return status
    verdicts = [verdict for verdict in verdicts if verdict.claim.segment == segment]
    if not verdicts:
        return None
    # An estimate is not assessed only where its limits are switched off.
    asked = [
        v
        for v in verdicts
        if not (isinstance(v.claim, Evidence) and v.finding.status == "not_assessed")
    ]
    main = [
        v.finding.status if v.must_pass else "pass"
        for v in asked
        if v.must_pass or v.claim.standing == "estimate_must_pass"
    ]
    most = [v.finding.status for v in asked if v.claim.standing == "most_must_pass"]
    if not main and not most:
        most = [verdict.finding.status for verdict in asked]
    if all(status == "not_assessed" for status in main + most):
        return "not_assessed"
    most_pass = not most or 2 * most.count("pass") > len(most)
    return "pass" if most_pass and all(status == "pass" for status in main) else "inconclusive"


def run_status(
    verdicts: Sequence[Verdict], needed: Sequence[str], is_complete: bool = True
) -> RunStatus:
    """`needed` checks must have a verdict. A run in which a test broke is incomplete."""
    statuses = {verdict.finding.status for verdict in verdicts}
    if statuses.intersection(RAISED):
        return "fail" if "fail" in statuses else "warn"
    is_settled = all(check_status(verdicts, check) in ("pass", None) for check in needed)
    return "pass" if is_settled and is_complete else "inconclusive"
