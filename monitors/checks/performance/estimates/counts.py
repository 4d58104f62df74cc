"""What an estimate needs: sums by cell of the score over all rows, and the drawn rows."""

from dataclasses import dataclass

import numpy as np

from monitors.data.dataset import Dataset, Scored
from monitors.data.outcomes.rows import Target
from monitors.data.outcomes.score_bins import POSITIVE, UNLABELLED, binary_labels
from monitors.stats.tally import Coded, cut, select

_BANDS = 20


@dataclass(frozen=True)
class ScoredRows:
    """One table. A cell is a bin of the score with a decision, or a band of a regression's."""

    counts: np.ndarray
    """By period, whether there is a label, and cell. The last period holds the undated rows."""
    outcome_sums: np.ndarray
    """By outcome and cell. It is being positive, or a regression's absolute and squared error."""
    probability_sums: np.ndarray | None
    """By cell, labelled or not."""
    icc: float
    cells: np.ndarray
    """From here on, for each row of the draw. A row without a score has -1."""
    periods: np.ndarray
    outcomes: np.ndarray
    """NaN without a label."""


def count_scored_rows(data: Dataset) -> list[ScoredRows | None]:
    """None for a side without scores."""
    if data.target.task not in ("binary", "regression"):
        return [None, None]
    predicted = [
        side.outcomes.predicted for side in data.sides if side.outcomes.predicted is not None
    ]
    finite = predicted[0][np.isfinite(predicted[0])] if predicted else np.empty(0)
    edges = np.unique(np.quantile(finite, np.arange(1, _BANDS) / _BANDS)) if len(finite) else finite
    has_bins = all(side.score_bins or not side.outcomes.decision for side in data.sides)
    return [
        _count(data.baseline, None, data.target, edges, has_bins),
        _count(
            data.sample, data.periods.rows if data.periods else None, data.target, edges, has_bins
        ),
    ]


def _count(
    scored: Scored, periods: Coded | None, target: Target, edges: np.ndarray, has_bins: bool
) -> ScoredRows | None:
    found, design = scored.outcomes, scored.design.undivided
    if found.predicted is not None:
        cells = cut(found.predicted, edges)
        errors = np.abs((np.nan if found.actual is None else found.actual) - found.predicted)
        outcomes = np.stack([errors, errors**2])
    elif found.decision:
        is_positive = found.decision.codes == target.positive
        bins = (
            scored.score_bins
            if has_bins and scored.score_bins
            else Coded(is_positive.astype(np.uint16), 3)
        )
        is_scored = (found.decision.codes < 2) & (bins.codes < bins.size - 1)
        cells = Coded(
            np.where(is_scored, 2 * bins.codes + is_positive, 2 * bins.size - 2), 2 * bins.size - 1
        )
        labels = binary_labels(found, target, design.n_rows).codes
        outcomes = np.where(labels == UNLABELLED, np.nan, labels == POSITIVE)[None]
    else:
        return None
    periods = periods or Coded(np.zeros(design.n_rows, np.uint8), 1)
    is_labelled = ~np.isnan(outcomes[0]) & (cells.codes < cells.size - 1)
    known = np.where(is_labelled, outcomes, 0)
    counts = design.count(periods, Coded(is_labelled.view(np.uint8), 2), cells)[0, :, :, :-1]
    mean = known[0].sum() / max(is_labelled.sum(), 1)
    probability = found.probability if has_bins else None
    drawn = select(cells, scored.draw.rows).codes.astype(np.intp)
    return ScoredRows(
        counts,
        np.stack([design.sum(outcome, cells)[0, :-1] for outcome in known]),
        None if probability is None else design.sum(probability, cells)[0, :-1],
        design.icc((known[0] - mean) * is_labelled) if design.clusters else 0.0,
        np.where(drawn < cells.size - 1, drawn, -1),
        periods.codes[scored.draw.rows],
        outcomes[:, scored.draw.rows],
    )
