"""The baseline's own seasons: its rows by month of the year, and by day of the week."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from monitors.data.calendar.days import Days
from monitors.data.calendar.periods import Calendar
from monitors.data.sampling.design import SamplingDesign
from monitors.data.sampling.scope import Scope
from monitors.stats.intervals import divide
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE, ROWS, WEIGHT
from monitors.stats.tally import Coded

_SIZES = {"months": 12, "weekdays": 7}
_LEAST_COVERED, _ALIKE = 0.98, 0.1


@dataclass(frozen=True)
class Seasons:
    counts: dict[str, np.ndarray]
    """For each kind of season, the baseline's by segment and season. The whole table is first."""
    by_step: dict[str, np.ndarray]
    """For each kind, the sample's rows by step and season."""

    def scopes(self, scope: Scope) -> Iterator[tuple[str, Scope]]:
        """With the baseline weighted to the same mix, for each kind whose seasons it has."""
        segment = scope.baseline.parts[0] + 1 if scope.segment else 0
        for kind, counts in self.counts.items():
            by_step = self.by_step[kind]
            mix = (by_step if scope.steps is None else by_step[scope.steps]).sum(axis=0)
            covered = mix * (counts[segment, :, ROWS] >= LEAST_ROWS_TO_JUDGE)
            usual = counts[segment, :, ROWS]
            is_other_mix = np.abs(divide(mix, mix.sum()) - usual / usual.sum()).sum() > _ALIKE
            if is_other_mix and covered.sum() > _LEAST_COVERED * mix.sum():
                factors = {name: np.zeros(each.shape) for name, each in self.counts.items()}
                weights = np.nan_to_num(divide(covered, counts[segment, :, WEIGHT]))
                factors[kind][segment] = np.column_stack([weights > 0, weights, weights**2])
                side = replace(scope.baseline, counts=(factors[kind] * counts).sum(axis=(0, 1)))
                season = np.concatenate([each.reshape(-1, 3) for each in factors.values()])
                yield kind, replace(scope, baseline=side, season=season)


def read_seasons(
    baseline_days: np.ndarray, design: SamplingDesign, days: Days, calendar: Calendar
) -> tuple[Seasons, SamplingDesign]:
    """With the design that counts the baseline by season."""
    segments, partitions, by_step = design.partitions, [], {}
    for kind in _SIZES:
        season = _season(baseline_days, kind)
        partitions += [season, *(segment.crossed(season) for segment in segments)]
        by_step[kind] = np.zeros((len(calendar.step_starts), season.size))
        places = calendar.step_of_day, _season(days.dates, kind).codes
        np.add.at(by_step[kind], places, np.diff(days.bounds))
    design = SamplingDesign(design.n_rows, design.weights, partitions=tuple(partitions))
    n_levels = 1 + sum(segment.size for segment in segments)
    blocks = np.split(design.sizes.counts, [n_levels * by_step["months"].shape[1]])
    counts = {
        kind: block.reshape(n_levels, -1, 3) for kind, block in zip(_SIZES, blocks, strict=True)
    }
    return Seasons(counts, by_step), design


def _season(days: np.ndarray, kind: str) -> Coded:
    """The last code is for the rows without a date."""
    numbers = days.astype("datetime64[M]" if kind == "months" else "datetime64[D]").view(np.int64)
    size = _SIZES[kind]
    return Coded(np.where(np.isnat(days), size, numbers % size).astype(np.uint8), size + 1)
