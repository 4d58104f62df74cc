"""One estimate against its limits: the status, and the words that say why."""

import math
from dataclasses import dataclass, replace
from typing import Any

from scipy import special

from monitors.findings.evidence import Criterion, Evidence
from monitors.findings.limits import Limits
from monitors.result_types.run import Status
from monitors.stats.intervals import Z

_MOST_TIMES_THE_ROWS = 1_000


@dataclass(frozen=True)
class Chance:
    """How a p-value fared among the run's other comparisons."""

    is_ruled_out: bool
    level: float
    """The p-value that would have ruled it out."""
    n_comparisons: int


CERTAIN = Chance(is_ruled_out=True, level=0.0, n_comparisons=1)


@dataclass(frozen=True)
class Ruling:
    status: Status
    limit: float | None
    reason: str
    severity: float = 0.0
    """How many times its limit the estimate is, to order findings of one status."""


def criterion_in_force(evidence: Evidence, limits: Limits) -> Criterion:
    column = evidence.column or evidence.subject
    criterion = limits.criterion(evidence.measure, column)
    if evidence.default_limit is None or limits.is_set(evidence.measure, column):
        return criterion
    return replace(criterion, fail=evidence.default_limit)


def is_past(number: Any, limit: float, criterion: Criterion) -> Any:
    if criterion.bad_side == "either":
        return (number < min(limit, 1 / limit)) | (number > max(limit, 1 / limit))
    return number > limit if criterion.bad_side == "above" else number < limit


def ruling_on(evidence: Evidence, limits: Limits, chance: Chance | None) -> Ruling:
    """`chance` is None for an absolute limit, which has no test against no change."""
    criterion = criterion_in_force(evidence, limits)
    if not (bounds := criterion.bounds):
        is_relative = criterion.calibration and limits.calibration == "relative"
        why = "calibration is relative" if is_relative else "its limits are switched off"
        return Ruling("not_assessed", None, f"it is not judged, because {why}")
    ends, last = (evidence.low, evidence.high), bounds[-1]
    is_real = chance is None or chance.is_ruled_out

    def wholly_past(limit: float) -> bool:
        spans_it = criterion.bad_side == "either" and ends[0] < 1 < ends[1]
        return all(is_past(end, limit, criterion) for end in ends) and not spans_it

    def ruling(status: Status, limit: float, reason: str) -> Ruling:
        if criterion.bad_side == "either":
            limit = (max if evidence.value > 1 else min)(limit, 1 / limit)
        severity = _severity(evidence.value, limit, criterion, status)
        return Ruling(status, limit, reason.replace("{}", f"{limit:.4g}", 1), severity)

    past, within = "past the limit", "within the limit"
    if criterion.bad_side == "below":
        past, within = "below the minimum", "above the minimum"
    if criterion.fail is not None and is_real and wholly_past(criterion.fail):
        return ruling("fail", criterion.fail, f"that is {past} of {{}}")
    for limit in reversed(bounds):
        if is_real and (
            is_past(evidence.value, limit, criterion) if chance else wholly_past(limit)
        ):
            reason = "that is past the watch limit of {}"
            if limit == criterion.fail:
                reason = f"that is {past} of {{}}, though not all of its interval is"
            return ruling("warn", limit, reason)
    if chance and wholly_past(last):
        reason = (
            f"that is {past} of {{}}, but among {chance.n_comparisons:,} comparisons it may be "
            f"chance{_rows_to_settle(evidence, _times_to_rule_out_chance(evidence, chance))}"
        )
        return ruling("inconclusive", last, reason)
    if any(math.isnan(end) or is_past(end, last, criterion) for end in ends):
        times = _times_to_clear(evidence, last, criterion, chance)
        reason = (
            f"there is too little data to hold that against {{}}{_rows_to_settle(evidence, times)}"
        )
        return ruling("inconclusive", last, reason)
    if evidence.weak:
        return ruling("inconclusive", last, "the test sees too little to call that a pass")
    return ruling("pass", last, f"that is {within} of {{}}")


def _times_to_rule_out_chance(evidence: Evidence, chance: Chance) -> float:
    z = -special.ndtri(min(evidence.p_value or 0, 0.99) / 2)
    return float((special.ndtri(chance.level / 2) / z) ** 2)


def _times_to_clear(
    evidence: Evidence, limit: float, criterion: Criterion, chance: Chance | None
) -> float:
    """By how much the rows must grow for the interval to leave the limit, if the estimate stays."""
    value, ends = evidence.value, (evidence.low, evidence.high)
    bounds = (limit, 1 / limit) if criterion.bad_side == "either" else (limit,)
    if not all(map(math.isfinite, (value, *ends))) or value in bounds:
        return math.inf
    times = max(((ends[int(bound > value)] - value) / (bound - value)) ** 2 for bound in bounds)
    if chance and is_past(value, limit, criterion):
        # A warning settles it too, and needs only that chance be ruled out.
        return _times_to_rule_out_chance(evidence, chance)
    # With room for the estimate to move by a standard error.
    return times * (1 + 1 / Z) ** 2


def _rows_to_settle(evidence: Evidence, times: float) -> str:
    if not evidence.n or not times < _MOST_TIMES_THE_ROWS:
        return ""
    rows = float(f"{evidence.n * max(times, 1.2):.2g}")
    return f", and about {rows:,.0f} rows in place of {evidence.n:,.0f} would settle it"


def _severity(value: float, limit: float, criterion: Criterion, status: Status) -> float:
    if not math.isfinite(value) or not limit:
        return math.inf if status == "fail" else 0.0
    is_ceiling = criterion.bad_side == "above" or (criterion.bad_side == "either" and limit > 1)
    return value / limit if is_ceiling else 1 / max(value / limit, 1e-9)
