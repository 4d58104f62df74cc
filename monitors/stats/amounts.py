"""Measures of predicted amounts, such as claims, prices and losses, whose tails are heavy."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from monitors.stats.intervals import divide
from monitors.stats.sampling import Sampling

_MOST_STEPS = 50
_MOST_UNRESOLVED = 0.05
_LARGEST_MEAN_COUNT = 20
"""Larger whole numbers are taken for money."""


def are_amounts(*columns: np.ndarray) -> bool:
    """Whether ratios make sense. Recoveries and refunds may take back a tenth of the rest."""
    return all(-10 * x[x < 0].sum() <= x.clip(0).sum() for x in columns)


@dataclass(frozen=True)
class BinSums:
    """Sums of a few variables by bin, which add up over rows. The first variable is 1."""

    sums: np.ndarray
    """By bin and variable, under the weights."""
    products: np.ndarray
    """By bin and two variables, under the squared weights."""

    def within(self, side: Sampling) -> "BinSums":
        """From sums whose first axis is the part."""
        return BinSums(side.total(self.sums), side.total(self.products))

    @property
    def size(self) -> float:
        """Kish's."""
        return float(self.sums[:, 0].sum() ** 2 / self.products[:, 0, 0].sum())

    def row_variance(self, influence: np.ndarray) -> float:
        """Of a statistic, times Kish's size. A row's influence combines its bin's variables."""
        total = np.einsum("bi,bij,bj->", influence, self.products, influence)
        return max(float(total / self.products[:, 0, 0].sum()), 0.0)


def relative_error(by_label: BinSums, ends: np.ndarray) -> tuple[float, np.ndarray] | None:
    """The sum of |error| over that of |label - its mean|, and the influence on its logarithm.

    The variables are 1, the label and |error|. Bin i holds labels from `ends[i]` to `ends[i + 1]`,
    so all but one lie on one side of the mean. None where that one leaves the sum in doubt.
    """
    if not by_label.sums.any():
        return None
    shares, labels, errors = (by_label.sums / by_label.sums[:, 0].sum()).T
    mean = labels.sum()
    excess = labels - mean * shares
    spread, error = np.abs(excess).sum(), errors.sum()
    i = int(np.clip(np.searchsorted(ends, mean) - 1, 0, len(shares) - 1))
    low, high = ends[i : i + 2]
    # At most, the bin's rows are all at its two ends.
    at_high = (labels[i] - low * shares[i]) / (high - low) if high > low else 0.0
    doubt = at_high * (high - mean) + (shares[i] - at_high) * (mean - low) - abs(excess[i])
    if spread <= 1e-9 * (ends[-1] - ends[0]) or doubt > _MOST_UNRESOLVED * spread:
        return None
    # A row also moves the mean from which all the others are measured.
    pull = (np.sign(excess) - np.sign(excess) @ shares) / spread
    influence = np.column_stack([pull * mean, -pull, np.full(len(pull), 1 / error if error else 0)])
    return float(error / spread), influence


def poisson_slope(by_prediction: BinSums, logs: np.ndarray) -> tuple[float, np.ndarray] | None:
    """The slope of the label's Poisson regression on the prediction's logarithm, and its influence.

    The variables are 1, the label and the prediction, in narrow bins of the prediction whose mean
    logarithms are `logs`. A factor on either changes nothing. None without a finite slope.
    """
    weights, actual, predicted = by_prediction.sums.T
    if actual.sum() <= 0 or not predicted.any():
        return None
    x = np.nan_to_num(logs - np.nansum(logs * actual) / actual.sum())
    if not x[predicted > 0].min() < -1e-9 < 1e-9 < x[predicted > 0].max():
        return None
    excess = 0.0
    for _ in range(_MOST_STEPS):
        factors = np.exp(excess * x) * actual.sum() / (predicted @ np.exp(excess * x))
        shares = predicted * factors / actual.sum()
        variance = shares @ x**2 - (shares @ x) ** 2
        step = -(shares @ x) / max(variance, 1e-300)
        if abs(step) < 1e-9:
            leverage = x / variance * weights.sum() / actual.sum()
            return 1 + excess, np.column_stack([0 * x, leverage, -leverage * factors])
        excess += step / max(abs(step) * np.abs(x).max() / 4, 1)
    return None


def lorenz_gini(actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """1 less twice the area under the share of the labels' sum, against that of the weights.

    Rows are in rising order of the prediction. Tied ones count as one.
    """
    starts = np.flatnonzero(np.diff(predicted, prepend=-np.inf))
    widths, losses = (np.add.reduceat(x, starts) for x in (weights, weights * actual))
    return float(1 - divide(widths @ (2 * np.cumsum(losses) - losses), widths.sum() * losses.sum()))


def tweedie_power(actual: np.ndarray) -> float:
    """Normal where labels are negative, Poisson for counts, else Gamma, or Tweedie with zeros."""
    if actual.min() < 0:
        return 0
    is_whole = np.abs(actual - actual.round()).max() < 1e-9
    if is_whole and actual.sum() <= _LARGEST_MEAN_COUNT * np.count_nonzero(actual):
        return 1
    return 2 if actual.min() > 0 else 1.5


def mean_deviance(
    actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray, power: float
) -> float:
    """Tweedie's. NaN where a label or a prediction is one that the power does not allow."""
    y, p = actual, predicted
    if power and (p.min() <= 0 or y.min() < 0 or (power == 2 and y.min() == 0)):
        return math.nan
    if power == 0:
        each = (y - p) ** 2
    elif power == 1:
        each = 2 * special.kl_div(y, p)
    elif power == 2:
        each = 2 * (np.log(p / y) + y / p - 1)
    else:
        each = 4 * (np.sqrt(y) - np.sqrt(p)) ** 2 / np.sqrt(p)
    return float(np.average(each, weights=weights))
