"""The rows that a finding is about: the whole sample, or a sum of its parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitors.stats.sampling import Sampling


@dataclass(frozen=True)
class Scope:
    baseline: Sampling
    sample: Sampling
    segment: str | None = None
    """Such as `product=card`."""
    segment_column: str | None = None
    steps: Sequence[int] | None = None
    """Of the calendar, for a stretch of time."""
    is_whole: bool = False
    """Some questions are asked of the whole sample alone."""
    is_brief: bool = False
    """Screens may be left out, as they are for each of many periods."""
    predictor: str | None = None
    """Where it is given, only the questions about this column are wanted."""
    season: np.ndarray | None = None
    """Factors that give the baseline's counts by season the sample's mix of months or weekdays."""

    @property
    def is_stretch(self) -> bool:
        return self.steps is not None

    @property
    def sides(self) -> tuple[Sampling, Sampling]:
        return self.baseline, self.sample

    def totals(
        self, by_part: Sequence[np.ndarray], by_season: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """For each side, from each table's counts by part, and the baseline's by season."""
        if self.season is not None and by_season is not None:
            before = np.einsum("p...k,pk->...k", by_season, self.season)
        else:
            before = self.baseline.total(by_part[0])
        return [before, self.sample.total(by_part[1])]
