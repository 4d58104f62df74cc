"""Each column's weight by bucket."""

from dataclasses import dataclass

import numpy as np

from monitors.data.bins.column import Column
from monitors.data.dataset import Dataset, Scored
from monitors.data.outcomes import Target
from monitors.data.overview import Overview
from monitors.stats import divergence
from monitors.stats.intervals import divide
from monitors.stats.tally import Coded, tally
from riskmon_core.roles import Field


@dataclass(frozen=True)
class BucketCounts:
    labels: list[str]
    weights: np.ndarray
    """One row a bucket; the baseline's column, then the sample's."""

    def shares(self, overview: Overview) -> tuple[np.ndarray, ...]:
        """Each side's shares, then the same with empty buckets filled."""
        p, q = (self.weights / self.weights.sum(axis=0)).T
        return p, q, *divergence.fill_empty(p, q, overview.baseline.rows, overview.sample.rows)


@dataclass(frozen=True)
class ColumnCounts:
    field: Field
    coarse: BucketCounts
    mean_scores: np.ndarray
    fine: BucketCounts
    n_pooled: int
    is_mostly_unique: bool


def count_buckets(data: Dataset, column: Column) -> ColumnCounts:
    coarse, fine = column.bins.coarse, column.bins.fine
    sides = zip(column.bins.cells, (data.baseline, data.sample), column.by_stratum, strict=True)
    return ColumnCounts(
        column.field,
        BucketCounts(coarse.labels, coarse.collect(column.weights)),
        np.column_stack(
            [divide(*coarse.collect(_score_sums(*side, data.target)).T) for side in sides]
        ),
        BucketCounts(fine.labels, fine.collect(column.weights)),
        column.bins.n_pooled,
        column.bins.is_mostly_unique,
    )


def _score_sums(cells: Coded, scored: Scored, strata: np.ndarray, target: Target) -> np.ndarray:
    """By cell, the weighted sum of the score and the weight of the rows that have one."""
    outcomes = scored.outcomes
    score = outcomes.predicted if outcomes.probability is None else outcomes.probability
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
