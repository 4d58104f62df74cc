"""Each column's weight by bucket."""

from dataclasses import dataclass

import numpy as np

from monitors.data.bins.column import CellCounts, Column
from monitors.data.buckets import Buckets
from monitors.data.dataset import Dataset, Scored
from monitors.data.outcomes import Target
from monitors.data.privacy import LEAST_ROWS
from monitors.stats.intervals import divide
from monitors.stats.tally import Coded, tally


@dataclass(frozen=True)
class ColumnCounts:
    cells: CellCounts
    coarse: Buckets
    fine: Buckets
    fine_by_segment: dict[str, Buckets]
    single_values: Buckets
    tails: Buckets | None
    other_values: Buckets | None
    is_ordinary: np.ndarray
    """By cell."""
    mean_scores: np.ndarray
    """By coarse bucket and side. NaN for a protected group, segment or grade of a few people."""
    n_pooled: int
    is_mostly_unique: bool
    n_values_searched: int
    drawn: tuple[np.ndarray, ...]

    @property
    def name(self) -> str:
        return self.cells.field.name

    @property
    def is_score(self) -> bool:
        return self.cells.field.role == "score"


def count_buckets(data: Dataset, column: Column) -> ColumnCounts:
    bins = column.bins
    sides = zip(bins.cells, data.sides, column.by_stratum, strict=True)
    means = [divide(*bins.coarse.collect(_score_sums(*side, data.target)).T) for side in sides]
    if column.field.protected_class or data.params.divides_rows_by(column.field.name):
        for side, cells in zip(means, bins.cells, strict=True):
            side[bins.coarse.collect(tally(cells)) < LEAST_ROWS] = np.nan
    return ColumnCounts(
        column.counts,
        bins.coarse,
        bins.fine,
        bins.fine_by_segment,
        bins.single_values,
        bins.tails,
        bins.other_values,
        bins.kinds.ordinary,
        np.column_stack(means),
        bins.n_pooled,
        bins.is_mostly_unique,
        bins.n_values_searched,
        column.drawn,
    )


def _score_sums(cells: Coded, scored: Scored, strata: np.ndarray, target: Target) -> np.ndarray:
    """By cell, the weighted sum of the score and the weight of the rows that have one."""
    outcomes = scored.outcomes
    score = outcomes.score
    if target.score_is_number and score is not None:
        # The last band of the strata holds the rows without a score.
        known = strata[:, :-1].sum(axis=(1, 2, 3))
        addends = np.where(np.isnan(score), 0, score) if strata[:, -1].any() else score
        weights = addends if scored.weights is None else addends * scored.weights
        return np.column_stack([tally(cells, weights=weights), known])
    values = _class_values(target) if outcomes.decision else None
    if values is None:
        return np.zeros((cells.size, 2))
    by_class = strata.sum(axis=(1, 3))[:, :-1]
    return np.column_stack([by_class @ values, by_class.sum(axis=1)])


def _class_values(target: Target) -> np.ndarray | None:
    """Classes that are numbers stand for themselves; two named ones for positive or not."""
    if all(name.removeprefix("-").isdecimal() for name in target.classes):
        return np.array(target.classes, float)
    return None if target.positive is None else np.eye(2)[target.positive]
