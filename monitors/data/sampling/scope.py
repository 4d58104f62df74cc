"""The rows that a finding is about: the whole sample, or a sum of its parts."""

from dataclasses import dataclass

from monitors.stats.sampling import Sampling


@dataclass(frozen=True)
class Scope:
    baseline: Sampling
    sample: Sampling
    segment: str | None = None
    """Such as `product=card`."""
    segment_column: str | None = None
    steps: range | None = None
    """Of the calendar, for a stretch of time."""
    is_whole: bool = False
    """Some questions are asked of the whole sample alone."""
    is_brief: bool = False
    """Screens may be left out, as they are for each of many periods."""
    predictor: str | None = None
    """Where it is given, only the questions about this column are wanted."""

    @property
    def is_stretch(self) -> bool:
        return self.steps is not None

    @property
    def sides(self) -> tuple[Sampling, Sampling]:
        return self.baseline, self.sample
