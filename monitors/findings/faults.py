"""One way in which a measure can be at fault, on a scale on which higher is worse."""

import math
from dataclasses import dataclass

from scipy import special

from monitors.findings.evidence import Criterion, Evidence
from monitors.findings.verdict import is_past
from monitors.stats.intervals import Estimate, Z, difference, exactly, p_no_gap

_Z_TO_END = float(special.ndtri(0.995))
_LARGEST_RATIO, _LARGEST = 1e3, 1e9


@dataclass(frozen=True)
class Fault:
    sign: int
    is_ratio: bool
    """A ratio is bad both ways, and is taken on the log scale."""
    first_limit: float
    last_limit: float

    @classmethod
    def of(cls, evidence: Evidence, criterion: Criterion) -> "Fault":
        """On the side to which the estimate leans. Without limits, nothing is past the first."""
        if is_ratio := criterion.bad_side == "either":
            sign = 1 if evidence.value > 1 else -1
            bounds = [abs(math.log(bound)) for bound in criterion.bounds]
        else:
            sign = 1 if criterion.bad_side == "above" else -1
            bounds = [sign * bound for bound in criterion.bounds]
        return cls(sign, is_ratio, min(bounds, default=math.inf), max(bounds, default=math.inf))

    def size(self, evidence: Evidence) -> Estimate:
        value, low, high = map(self._scaled, (evidence.value, evidence.low, evidence.high))
        low, high = (low, high)[:: self.sign]
        far = math.log(_LARGEST_RATIO) if self.is_ratio else _LARGEST
        return Estimate(value, -far if math.isnan(low) else low, far if math.isnan(high) else high)

    def is_sure(self, evidence: Evidence) -> bool:
        """Whether the whole interval is past the first limit."""
        return bool(self.size(evidence).low > self.first_limit)

    def is_past(self, evidence: Evidence) -> bool:
        return self._scaled(evidence.value) > self.first_limit

    def p_value(self, evidence: Evidence) -> float:
        """Against no change or, for an absolute limit, against being at that limit."""
        if evidence.p_value is not None:
            return evidence.p_value
        return p_no_gap(difference(self.size(evidence), exactly(self.first_limit)))

    def p_no_worse(self, evidence: Evidence, other: Evidence) -> float:
        gap = difference(self.size(evidence), self.size(other))
        return p_no_gap(gap) if gap.value > 0 else 1.0

    def least_rise(self, evidence: Evidence, earlier: Evidence, z: float) -> float:
        """By how much it is surely worse. Of an index, it is the roots that are distances."""
        now, before = self.size(evidence), self.size(earlier)
        if is_index := evidence.measure == "psi":
            now, before = (Estimate(*map(math.sqrt, each)) for each in (now, before))
        gap = difference(now, before)
        least = max(gap.value - (gap.value - gap.low) * z / Z, 0)
        return float(least**2 if is_index else least)

    def _scaled(self, number: float) -> float:
        if self.is_ratio:
            return self.sign * math.log(min(max(number, 1 / _LARGEST_RATIO), _LARGEST_RATIO))
        return self.sign * min(max(number, -_LARGEST), _LARGEST)


def widened(estimate: Estimate, z: float, criterion: Criterion) -> Estimate:
    """From a 95% interval to one of `z` standard errors.

    Ratios and indices come of counts, whose roots are near normal even where a count is 0.
    """
    is_ratio = criterion.bad_side == "either"
    if is_ratio and estimate.value > 1:
        return _inverse(widened(_inverse(estimate), z, criterion))
    least, most = (0, math.inf) if is_ratio else criterion.span
    if least >= 0 and most == math.inf and estimate.low >= 0:
        centre, *ends = map(math.sqrt, estimate)
        low, high = (max(centre + (end - centre) * z / Z, 0) ** 2 for end in ends)
    else:
        low, high = (estimate.value + (end - estimate.value) * z / Z for end in estimate[1:])
    # An estimate that is infinite, or outside the span of the limits, keeps its own interval.
    low = min(estimate.low, max(low, least) if estimate.low >= least else low)
    high = max(estimate.high, min(high, most) if estimate.high <= most else high)
    return Estimate(estimate.value, low, high)


def is_inside(estimate: Estimate, criterion: Criterion) -> bool:
    """Whether it is inside every limit at 99%. For a limit of "any", whether there is none."""
    if criterion.bad_side == "above" and 0 in criterion.bounds:
        return bool(estimate.value <= 0)
    ends = widened(estimate, _Z_TO_END, criterion)
    return not any(
        math.isnan(end) or is_past(end, b, criterion) for end in ends for b in criterion.bounds
    )


def _inverse(ratio: Estimate) -> Estimate:
    value, high, low = (1 / end if end else math.inf for end in map(float, ratio))
    return Estimate(value, low, high)
