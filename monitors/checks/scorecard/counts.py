"""Both tables by band of the score, and each predictor's information value."""

import numpy as np

from monitors.data.bins.column import Column
from monitors.data.dataset import Dataset, Scored
from monitors.data.outcomes.bands import Bands
from monitors.data.outcomes.score_bins import UNLABELLED, binary_labels
from monitors.data.privacy import LEAST_ROWS
from monitors.stats.divergence import information_value
from monitors.stats.sampling import ROWS, WEIGHT
from monitors.stats.tally import Coded


def count_bands(data: Dataset) -> Bands | None:
    return data.bands


def weigh_predictor(data: Dataset, column: Column) -> tuple[str, float, float] | None:
    """Its information value in the baseline and in the sample, over its fine buckets."""
    if column.field.role != "predictor" or not data.target.is_scorecard:
        return None

    def weigh(side: Scored, cells: Coded) -> float:
        labels = binary_labels(side.outcomes, data.target, side.design.n_rows)
        return information_of(
            column.bins.fine.collect(side.design.undivided.count(cells, labels)[0])
        )

    before, now = map(weigh, data.sides, column.bins.cells)
    return column.field.name, before, now


def information_of(counts: np.ndarray) -> float:
    """From counts by bucket and label."""
    rows = counts[:, :UNLABELLED, ROWS].sum(axis=0)
    if rows.min() < LEAST_ROWS:
        return np.nan
    return information_value(*counts[:, :UNLABELLED, WEIGHT].T, *rows)
