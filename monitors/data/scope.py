"""The rows that a finding is about: the whole sample, or a sum of its parts."""

from dataclasses import dataclass

from monitors.stats.sampling import Sampling


@dataclass(frozen=True)
class Scope:
    baseline: Sampling
    sample: Sampling
    segment: str | None = None
    """Such as `product=card`."""
    is_whole: bool = False
    """Some questions are asked of the whole sample alone."""

    @property
    def sides(self) -> tuple[Sampling, Sampling]:
        return self.baseline, self.sample
