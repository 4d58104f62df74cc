"""Measures of a regression's errors."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from monitors.stats.intervals import UNKNOWN, Estimate, divide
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


@dataclass(frozen=True)
class ErrorMoments:
    """Sums from which R² and the mean error follow with their variances. They add up over rows.

    The variables are 1, the label, its square, the error, its square, the prediction's square and
    prediction times error, with the label and the prediction taken from `centre`.
    """

    sums: np.ndarray
    """Under the weights."""
    products: np.ndarray
    """Of each two variables, under the squared weights."""
    centre: float

    @staticmethod
    def variables(actual: np.ndarray, predicted: np.ndarray, centre: float) -> np.ndarray:
        y, p, error = actual - centre, predicted - centre, actual - predicted
        return np.stack([np.ones(len(y)), y, y * y, error, error * error, p * p, p * error])

    @property
    def means(self) -> np.ndarray:
        return self.sums / self.sums[0]

    @property
    def mean_actual(self) -> float:
        return float(self.means[1] + self.centre)

    @property
    def mean_predicted(self) -> float:
        return self.mean_actual - float(self.means[3])

    def predicted_sums(self) -> np.ndarray:
        return self.centre * self.sums[..., 0] + self.sums[..., 1] - self.sums[..., 3]

    @property
    def label_variance(self) -> float:
        variance = float(self.means[2] - self.means[1] ** 2)
        return variance if variance > 1e-12 * self.means[2] + (1e-12 * self.centre) ** 2 else 0.0

    def r2_influence(self) -> np.ndarray:
        """On the logarithm of the unexplained share, as a combination of the variables."""
        mean, spread, error = self.means[1], self.label_variance, self.means[4]
        return np.array([-(mean**2) / spread, 2 * mean / spread, -1 / spread, 0, 1 / error, 0, 0])

    def ratio_influence(self) -> np.ndarray:
        """On the logarithm of actual over predicted."""
        by_label = 1 / self.mean_actual - 1 / self.mean_predicted
        return np.array([self.centre * by_label, by_label, 0, 1 / self.mean_predicted, 0, 0, 0])

    def error_influence(self) -> np.ndarray:
        return np.array([-self.means[3], 0, 0, 1, 0, 0, 0])

    def row_variance(self, influence: np.ndarray) -> float:
        """The variance of a statistic, times Kish's effective size."""
        return max(float(influence @ self.products @ influence / self.products[0, 0]), 0.0)

    def unexplained(self) -> float:
        return float(divide(self.means[4], self.label_variance))

    def slope(self, n: float) -> Estimate:
        """Of the label on the prediction."""
        _, y, _, error, _, square, product = self.means
        mean = y - error
        if (spread := square - mean**2) <= 1e-12 * square:
            return UNKNOWN
        excess = (product - mean * error) / spread
        a, b = mean * error - excess * mean**2, 2 * excess * mean - error
        influence = np.array([a, b, 0, -mean - b, 0, -excess, 1]) / spread
        return around(1 + excess, self.row_variance(influence), n)

    def squared_correlation(self, n: float) -> Estimate:
        """R² after the best straight line, and negative if that line falls."""
        variance = self.means[5] - (self.means[1] - self.means[3]) ** 2
        if not math.isfinite((slope := self.slope(n)).value):
            return Estimate(0.0, 0.0, 0.0)
        ends = np.clip(np.array(slope) * math.sqrt(variance / self.label_variance), -1, 1)
        return Estimate(*(ends * np.abs(ends)).tolist())


def around(value: float, row_variance: float, n: float) -> Estimate:
    """Student's interval, from the variance of one row's influence and the effective size."""
    if n < _LEAST_ROWS:
        return Estimate(value, -math.inf, math.inf)
    margin = float(special.stdtrit(n - 1, 0.975)) * math.sqrt(row_variance / (n - 1))
    return Estimate(value, value - margin, value + margin)


def around_on_log_scale(value: float, row_variance: float, n: float) -> Estimate:
    if (margin := around(0, row_variance, n).high) > 100:
        return Estimate(value, 0.0, math.inf)
    factor = math.exp(margin)
    return Estimate(value, value / factor, value * factor)
