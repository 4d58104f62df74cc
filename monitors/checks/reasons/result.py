"""The audit of the logged reasons, as the result keeps it."""

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.reasons.counts import count_reasons
from monitors.data.privacy import LEAST_ROWS, are_few, shown_parts
from monitors.result_types.part import Part
from monitors.result_types.rounding import STABILITY_DIGITS, rounded
from monitors.stats.sampling import ROWS, WEIGHT


class ReasonUse(Part):
    """Shares of the audited rows. One that rests on under five rows is null."""

    reason: str
    features: list[str]
    cited: float | None
    decides: float | None
    """It is among the model's own leading reasons, by more than a tie."""
    mismatched: float | None
    helped: float | None


class GroupMismatch(Part):
    protected_class: str
    group: str
    n: int
    value: float | None
    low: float | None
    high: float | None


class LoggedReasons(Part):
    n_declined: int
    n_audited: int
    """Those that have a reason for a feature, or a draw of them."""
    method: str
    """The one that fits best, by which they are judged."""
    mismatch_by_method: dict[str, float | None]
    reasons: list[ReasonUse]
    groups: list[GroupMismatch]


class ReasonsResult(Part):
    logged_reasons: LoggedReasons | None = None


def summarise(counted: Counted) -> ReasonsResult:
    found, sample = counted.of(count_reasons), counted.overview.whole.sample
    if not found or not found.unknown or not (audit := found.audit):
        return ReasonsResult()
    if (asked := audit.mismatch.within(sample)[1])[ROWS] < LEAST_ROWS:
        return ReasonsResult()

    def share(counts: np.ndarray) -> float | None:
        return None if are_few(counts[ROWS]) else _figure(counts[WEIGHT] / asked[WEIGHT])

    groups = []
    for name, rate in audit.by_group.items():
        sizes, estimate = rate.within(sample)[1][:, ROWS], rate.share(sample).estimate()
        for at in np.flatnonzero(shown_parts(sizes)[:-1]):
            value, low, high = map(_figure, estimate.at(at))
            group, n = counted.overview.groups[name][at], int(sizes[at])
            groups.append(
                GroupMismatch(
                    protected_class=name, group=group, n=n, value=value, low=low, high=high
                )
            )
    reasons = [
        ReasonUse(
            reason=each.name,
            features=each.features,
            cited=share(each.cited),
            decides=share(each.decides),
            mismatched=share(each.mismatched),
            helped=share(each.helped),
        )
        for each in audit.reasons
    ]
    reasons.sort(key=lambda each: (-max(each.cited or 0, each.decides or 0), each.reason))
    return ReasonsResult(
        logged_reasons=LoggedReasons(
            n_declined=int(found.unknown.within(sample)[1][ROWS]),
            n_audited=int(asked[ROWS]),
            method=next(iter(audit.fits)),
            mismatch_by_method={method: _figure(fit) for method, fit in audit.fits.items()},
            reasons=reasons,
            groups=groups,
        )
    )


def _figure(value: float) -> float | None:
    return rounded(float(value), STABILITY_DIGITS)
