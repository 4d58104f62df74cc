"""From claims to findings, and from findings to the status of the run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from monitors.findings.evidence import Claim, Evidence, Note, Rule
from monitors.findings.ids import finding_id, made_unique
from monitors.findings.limits import Limits
from monitors.stats.multiplicity import ALPHA, holm
from monitors.stored.rounding import STABILITY_DIGITS, rounded
from monitors.stored.run import Finding, Status

WORST_FIRST: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    finding: Finding

    @property
    def is_detail(self) -> bool:
        return isinstance(self.claim, Evidence) and self.claim.is_detail


def judge(claims: Sequence[Claim], limits: Limits) -> list[Verdict]:
    """Worst first."""
    p_values = [c.p_value for c in claims if isinstance(c, Evidence) and c.p_value is not None]
    adjusted = iter(holm(np.array(p_values)))
    ids = made_unique(finding_id(c.check, c.measure, c.topic or c.subject) for c in claims)
    ranked = []
    for id_, claim in zip(ids, claims, strict=True):
        if isinstance(claim, Note):
            verdict = Verdict(claim, _finding(id_, claim, claim.status, claim.message))
            comes_first, severity = False, 0.0
        else:
            rule = limits.rule(claim.measure, claim.column or claim.subject)
            beyond_chance = None if claim.p_value is None else bool(next(adjusted) < ALPHA)
            verdict = Verdict(claim, _judged(id_, claim, rule, beyond_chance))
            comes_first = claim.is_premise and verdict.finding.status == "fail"
            severity = _severity(claim.value, verdict.finding, rule)
        finding = verdict.finding
        order = (
            not comes_first,
            WORST_FIRST.index(finding.status),
            verdict.is_detail,
            -round(severity, 6),
        )
        ranked.append(((*order, finding.check, finding.subject, finding.message), verdict))
    return [verdict for _, verdict in sorted(ranked, key=lambda pair: pair[0])]


def _finding(
    id_: str, claim: Claim, status: Status, message: str, limit: float | None = None
) -> Finding:
    ends = (claim.value, claim.low, claim.high) if isinstance(claim, Evidence) else (None,) * 3
    value, low, high, limit = (rounded(number, STABILITY_DIGITS) for number in (*ends, limit))
    return Finding(
        id=id_,
        check=claim.check,
        subject=claim.subject,
        measure=claim.measure,
        status=status,
        value=value,
        low=low,
        high=high,
        limit=limit,
        n=round(claim.n),
        message=message,
    )


def check_status(verdicts: Sequence[Verdict], check: str) -> Status | None:
    """How one family of tests went; None when it does not apply."""
    verdicts = [verdict for verdict in verdicts if verdict.finding.check == check]
    if not verdicts:
        return None
    if verdicts[0].finding.status in ("fail", "warn"):
        return verdicts[0].finding.status
    findings = [verdict.finding for verdict in verdicts if not verdict.is_detail]
    if all(finding.status == "not_assessed" for finding in findings):
        return "not_assessed"
    passed = sum(finding.n for finding in findings if finding.status == "pass")
    return "pass" if 2 * passed > sum(finding.n for finding in findings) else "inconclusive"


def overall_status(verdicts: Sequence[Verdict], needed: Sequence[str]) -> Status:
    """`needed` are the checks that must have reached a verdict for the run to pass."""
    if verdicts and verdicts[0].finding.status in ("fail", "warn"):
        return verdicts[0].finding.status
    settled = all(check_status(verdicts, check) in ("pass", None) for check in needed)
    return "pass" if settled else "warn"


def _judged(id_: str, evidence: Evidence, rule: Rule, beyond_chance: bool | None) -> Finding:
    ends = (evidence.low, evidence.high)

    def is_past(number: float, limit: float) -> bool:
        if rule.bad_side == "either":
            return number < min(limit, 1 / limit) or number > max(limit, 1 / limit)
        return number > limit if rule.bad_side == "above" else number < limit

    def surely_past(limit: float) -> bool:
        if beyond_chance is None:
            return all(is_past(end, limit) for end in ends)
        return beyond_chance and is_past(evidence.value, limit)

    past, within = "past the limit", "within the limit"
    if rule.bad_side == "below":
        past, within = "below the minimum", "above the minimum"
    status: Status
    limit = rule.watch if rule.fail is None else rule.fail
    if limit is None:
        status, verdict = "not_assessed", "it is not judged, because its limits are switched off"
    elif rule.fail is not None and surely_past(rule.fail):
        status, verdict = "fail", f"that is {past} of {{}}"
    elif rule.watch is not None and surely_past(rule.watch):
        status, verdict, limit = "warn", "that is past the watch limit of {}", rule.watch
    elif any(math.isnan(end) or is_past(end, limit) for end in ends):
        status, verdict = "inconclusive", "there is too little data to hold that against {}"
    elif evidence.weak:
        status, verdict = "inconclusive", "the test sees too little to call that a pass"
    else:
        status, verdict = "pass", f"that is {within} of {{}}"
    if limit is not None and rule.bad_side == "either":
        limit = (max if evidence.value > 1 else min)(limit, 1 / limit)
    message = f"{evidence.statement}; {verdict.format(f'{limit or 0:.4g}')}."
    return _finding(id_, evidence, status, message, limit)


def _severity(value: float, finding: Finding, rule: Rule) -> float:
    """How many times its limit a finding is, to order those of one status."""
    if finding.value is None or not finding.limit:
        return math.inf if finding.status == "fail" else 0.0
    times = value / finding.limit
    is_ceiling = rule.bad_side == "above" or (rule.bad_side == "either" and finding.limit > 1)
    return times if is_ceiling else 1 / max(times, 1e-9)
