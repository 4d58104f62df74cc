"""Each column's weight by bucket."""

from dataclasses import dataclass

import numpy as np

from monitors.data.bins.column import CellCounts, Column
from monitors.data.buckets import Buckets
from monitors.data.dataset import Dataset
from monitors.data.outcomes.rows import Target
from monitors.data.privacy import LEAST_ROWS, shown_parts
from monitors.stats.intervals import divide
from monitors.stats.tally import tally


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
    """By coarse bucket and side. NaN for a bucket of a few people."""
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
    return ColumnCounts(
        column.counts,
        bins.coarse,
        bins.fine,
        bins.fine_by_segment,
        bins.single_values,
        bins.tails,
        bins.other_values,
        bins.kinds.ordinary,
        np.column_stack([_mean_scores(data, column, side) for side in (0, 1)]),
        bins.n_pooled,
        bins.is_mostly_unique,
        bins.n_values_searched,
        column.drawn,
    )


def _mean_scores(data: Dataset, column: Column, side: int) -> np.ndarray:
    scored, target, collect = data.sides[side], data.target, column.bins.coarse.collect
    score, strata = scored.outcomes.score, (column.by_stratum[side], column.rows_by_stratum[side])
    # The last band of the strata holds the rows without a score, as does the last class.
    if target.score_is_number and score is not None:
        weight, rows = (each[:, :-1].sum(axis=(1, 2, 3)) for each in strata)
        addends = np.where(np.isnan(score), 0, score) if strata[0][:, -1].any() else score
        sums = tally(column.bins.cells[side], weights=scored.design.weighted(addends))
    elif scored.outcomes.decision and (values := _class_values(target)) is not None:
        weight, rows = (each[:, :, :-1].sum(axis=(1, 2, 3)) for each in strata)
        sums = strata[0].sum(axis=(1, 3))[:, :-1] @ values
    else:
        return np.full(len(column.bins.coarse.labels), np.nan)
    field, rows = column.field, collect(rows)
    is_shown = shown_parts(rows)
    if field.protected_class or data.params.divides_rows_by(field.name):
        # Other tables give the scores of these levels too, so withholding one more would not do.
        is_shown &= (is_shown == (rows >= LEAST_ROWS)).all()
    elif data.is_modelop_job and field.role == "predictor" and not field.is_numerical:
        # ModelOp gives the mean predicted class of a level however rare it is.
        is_shown |= not target.score_is_number
    return np.where(is_shown, divide(collect(sums), collect(weight)), np.nan)


def _class_values(target: Target) -> np.ndarray | None:
    """Classes that are numbers stand for themselves; two named ones for positive or not."""
    if all(name.removeprefix("-").isdecimal() for name in target.classes):
        return np.array(target.classes, float)
    return None if target.positive is None else np.eye(2)[target.positive]
