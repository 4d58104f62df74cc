"""Measures of a regression's errors."""

import math

import numpy as np
from scipy import special

from monitors.stats.intervals import Estimate, divide
from monitors.stats.tally import Coded, tally

_LEAST_ROWS = 10


def error_metrics(
    actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None, parts: Coded
) -> dict[str, np.ndarray]:
    """RMSE, MAE and R² within each part of the rows."""
    totals = tally(parts, weights=weights)

    def mean(values: np.ndarray) -> np.ndarray:
        return divide(tally(parts, weights=values if weights is None else values * weights), totals)

    errors = actual - predicted
    squared_error, centre = mean(errors**2), mean(actual)
    variance = mean((actual - centre[parts.codes]) ** 2)
    varies = variance > (1e-12 * centre) ** 2
    return {
        "rmse": np.sqrt(squared_error),
        "mae": mean(np.abs(errors)),
        "r2_score": 1 - divide(squared_error, np.where(varies, variance, 0)),
    }


def r2_estimate(
    actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None, n: float
) -> Estimate:
    """By the delta method on the log of the unexplained share, which assumes no normal errors."""
    if actual.min() == actual.max():
        return Estimate(math.nan, -math.inf, 1.0)
    errors, spreads = (actual - predicted) ** 2, (actual - np.average(actual, weights=weights)) ** 2
    error, spread = np.average(errors, weights=weights), np.average(spreads, weights=weights)
    unexplained = float(error / spread)
    if n < _LEAST_ROWS:
        return Estimate(1 - unexplained, -math.inf, 1.0)
    if not error:
        return Estimate(1.0, 1.0, 1.0)
    variance = np.average((errors / error - spreads / spread) ** 2, weights=weights) / (n - 1)
    factor = math.exp(min(special.stdtrit(n - 1, 0.975) * math.sqrt(variance), 100))
    return Estimate(1 - unexplained, 1 - unexplained * factor, 1 - unexplained / factor)
