"""One way in which a measure can be at fault, on a scale on which higher is worse."""

import math
from dataclasses import dataclass

from monitors.findings.evidence import Evidence
from monitors.findings.limits import Limits
from monitors.findings.verdict import rule_in_force
from monitors.stats.intervals import Estimate, difference, exactly, p_no_gap

_LARGEST_RATIO, _LARGEST = 1e3, 1e9


@dataclass(frozen=True)
class Fault:
    sign: int
    is_ratio: bool
    """A ratio is bad both ways, and is taken on the log scale."""
    first_limit: float
    last_limit: float

    @classmethod
    def of(cls, evidence: Evidence, limits: Limits) -> "Fault | None":
        """On the side to which the estimate leans. None if its limits are switched off."""
        rule, _ = rule_in_force(evidence, limits)
        bounds = [bound for bound in (rule.watch, rule.fail) if bound is not None]
        if not bounds or math.isnan(evidence.value):
            return None
        if is_ratio := rule.bad_side == "either":
            sign = 1 if evidence.value > 1 else -1
            bounds = [abs(math.log(bound)) for bound in bounds]
        else:
            sign = 1 if rule.bad_side == "above" else -1
            bounds = [sign * bound for bound in bounds]
        return cls(sign, is_ratio, min(bounds), max(bounds))

    def size(self, evidence: Evidence) -> Estimate:
        value, low, high = map(self._scaled, (evidence.value, evidence.low, evidence.high))
        low, high = (low, high)[:: self.sign]
        far = math.log(_LARGEST_RATIO) if self.is_ratio else _LARGEST
        return Estimate(value, -far if math.isnan(low) else low, far if math.isnan(high) else high)

    def is_sure(self, evidence: Evidence) -> bool:
        """Whether the whole interval is past the first limit."""
        return bool(self.size(evidence).low > self.first_limit)

    def is_absent(self, evidence: Evidence) -> bool:
        """Whether it would pass, were this the only way to be at fault."""
        size = self.size(evidence)
        return bool(size.value <= self.first_limit and size.high <= self.last_limit)

    def p_value(self, evidence: Evidence) -> float:
        """Against no change or, for an absolute limit, against being at that limit."""
        if evidence.p_value is not None:
            return evidence.p_value
        return p_no_gap(difference(self.size(evidence), exactly(self.first_limit)))

    def p_no_worse(self, evidence: Evidence, other: Evidence) -> float:
        gap = difference(self.size(evidence), self.size(other))
        return p_no_gap(gap) if gap.value > 0 else 1.0

    def _scaled(self, number: float) -> float:
        if self.is_ratio:
            return self.sign * math.log(min(max(number, 1 / _LARGEST_RATIO), _LARGEST_RATIO))
        return self.sign * min(max(number, -_LARGEST), _LARGEST)
