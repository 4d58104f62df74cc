"""From claims to findings, and from findings to the status of the run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from monitors.findings.evidence import Evidence, Note, Rule, Status
from monitors.findings.limits import Limit, rule_for

ALPHA = 0.05
WORST_FIRST: tuple[Status, ...] = get_args(Status)
CHECKS = ("stability", "performance", "bias", "proxy", "robustness", "data_quality")


@dataclass(frozen=True)
class Finding:
    check: str
    subject: str
    measure: str
    status: Status
    n: int
    message: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    limit: float | None = None
    trails: bool = False


def judge(claims: Sequence[Evidence | Note], limits: Mapping[str, Limit | float]) -> list[Finding]:
    """The findings, worst first."""
    p_values = [c.p_value for c in claims if isinstance(c, Evidence) and c.p_value is not None]
    adjusted = iter(holm(np.array(p_values)))
    ranked = []
    for claim in claims:
        if isinstance(claim, Note):
            finding = Finding(
                claim.check,
                claim.subject,
                claim.measure,
                claim.status,
                round(claim.n),
                claim.message,
            )
            leads, severity = False, 0.0
        else:
            rule = rule_for(claim.measure, claim.column or claim.subject, limits)
            beyond_chance = None if claim.p_value is None else bool(next(adjusted) < ALPHA)
            finding = _verdict(claim, rule, beyond_chance)
            leads, severity = claim.leads and finding.status == "fail", _severity(finding, rule)
        order = (not leads, WORST_FIRST.index(finding.status), finding.trails, -round(severity, 6))
        ranked.append(((*order, finding.check, finding.subject, finding.message), finding))
    return [finding for _, finding in sorted(ranked, key=lambda pair: pair[0])]


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjustment. That of statsmodels runs the garbage collector, which is slow."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def check_status(findings: Sequence[Finding], check: str) -> Status | None:
    """How one family of tests went; None when it does not apply."""
    own = [finding for finding in findings if finding.check == check]
    if not own:
        return None
    if own[0].status in ("fail", "warn"):
        return own[0].status
    own = [finding for finding in own if not finding.trails]
    if all(finding.status == "not_assessed" for finding in own):
        return "not_assessed"
    passed = sum(finding.n for finding in own if finding.status == "pass")
    return "pass" if 2 * passed > sum(finding.n for finding in own) else "inconclusive"


def overall_status(findings: Sequence[Finding], needed: Sequence[str]) -> Status:
    """`needed` are the checks that must have reached a verdict for the run to pass."""
    if findings and findings[0].status in ("fail", "warn"):
        return findings[0].status
    settled = all(check_status(findings, check) in ("pass", None) for check in needed)
    return "pass" if settled else "warn"


def _verdict(evidence: Evidence, rule: Rule, beyond_chance: bool | None) -> Finding:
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
    value, low, high = (x if math.isfinite(x) else None for x in (evidence.value, *ends))
    message = f"{evidence.statement}; {verdict.format(f'{limit or 0:.4g}')}."
    names = evidence.check, evidence.subject, evidence.measure
    return Finding(
        *names, status, round(evidence.n), message, value, low, high, limit, evidence.trails
    )


def _severity(finding: Finding, rule: Rule) -> float:
    """How many times its limit a finding is, to order those of one status."""
    if finding.value is None or not finding.limit:
        return math.inf if finding.status == "fail" else 0.0
    times = finding.value / finding.limit
    is_ceiling = rule.bad_side == "above" or (rule.bad_side == "either" and finding.limit > 1)
    return times if is_ceiling else 1 / max(times, 1e-9)
