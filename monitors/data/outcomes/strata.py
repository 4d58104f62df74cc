"""One code a row for its prediction and whether that was right.

Counting a column against it gives, in one pass, its bucket sizes, their mean predicted class and
their error rates.
"""

import numpy as np

from monitors.data.outcomes.rows import Outcomes
from monitors.stats.ordered import Ordered
from monitors.stats.tally import Coded, cut

RIGHT, WRONG, UNKNOWN = range(3)
LARGE_ERROR_SHARE = 0.2
"""For a regression, a row is wrong when its error is among this share of the largest."""
_BANDS, _BANDS_OF_AMOUNTS = 20, 60
"""Large errors can set in steeply along a regression's score, as when most losses are 0."""


def strata(outcomes: Outcomes, n_rows: int, weights: np.ndarray | None) -> tuple[Coded, list[int]]:
    """The codes, and their shape: band of the score, predicted class, and verdict."""
    constant = Coded(np.zeros(n_rows, np.uint8), 1)
    score = outcomes.predicted if outcomes.risk is None else outcomes.risk
    n_bands = _BANDS if outcomes.predicted is None else _BANDS_OF_AMOUNTS
    band = constant if score is None else cut(score, _edges(score, weights, n_bands))
    decision = outcomes.decision or constant
    verdict = Coded(_verdicts(outcomes, n_rows, weights), 3)
    return band.crossed(decision).crossed(verdict), [band.size, decision.size, verdict.size]


def _edges(values: np.ndarray, weights: np.ndarray | None, n_bands: int) -> np.ndarray:
    ordered = Ordered.of(values, weights)
    shares = np.arange(1, n_bands) / n_bands
    return np.unique(ordered.quantiles(shares)) if ordered.total else np.empty(0)


def _verdicts(outcomes: Outcomes, n_rows: int, weights: np.ndarray | None) -> np.ndarray:
    label, decision = outcomes.label, outcomes.decision
    if label and decision:
        verdicts = (label.codes != decision.codes).astype(np.uint8)
        verdicts[np.maximum(label.codes, decision.codes) == label.size - 1] = UNKNOWN
        return verdicts
    if outcomes.actual is not None and outcomes.predicted is not None:
        errors = np.abs(outcomes.actual - outcomes.predicted)
        if (ordered := Ordered.of(errors, weights)).total:
            return cut(errors, ordered.quantiles(np.array([1 - LARGE_ERROR_SHARE]))).codes
    return np.full(n_rows, UNKNOWN, np.uint8)
