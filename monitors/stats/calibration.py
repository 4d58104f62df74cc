"""Whether predictions are right on average: overall, along the score, and within slices."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from monitors.stats.classification import binned_ranking
from monitors.stats.intervals import UNKNOWN, Estimate, Share, Z, p_share_is

LEAST_EVENTS = 10
_MOST_STEPS = 50


@dataclass(frozen=True)
class Recalibration:
    """The logistic regression of the label on the log-odds of the probability."""

    intercept: float = 0.0
    slope: Estimate = UNKNOWN
    p_value: float = 1.0
    """Against a slope of 1."""

    def apply(self, probability: np.ndarray) -> np.ndarray:
        slope = self.slope.value if self.slope.value > 0 else 1.0
        return special.expit(self.intercept + slope * special.logit(probability))


def recalibrate(
    probability: np.ndarray, events: np.ndarray, n: np.ndarray, with_slope: bool = True
) -> Recalibration:
    """From narrow bins of the probability, with effective counts.

    With few events, a single probability or no rising slope, only the intercept is applied.
    """
    used = (n > 0) & (probability > 0) & (probability < 1)
    x, events, n = special.logit(probability[used]), events[used], n[used]
    fewer = min(events.sum(), (n - events).sum())
    if fewer <= 1e-9:
        return Recalibration()
    centre = np.average(x, weights=n)
    start = special.logit(events.sum() / n.sum())
    (shift,), _, deviance = logistic_fit(np.ones((1, len(x))), x - centre, events, n, [start])
    if fewer < LEAST_EVENTS or len(x) < 2 or not with_slope:
        return Recalibration(shift - centre)
    columns = np.stack([np.ones(len(x)), x - centre])
    (level, slope), covariance, best = logistic_fit(columns, 0 * x, events, n, [start, 0.0])
    margin = Z * math.sqrt(covariance[1, 1])
    return Recalibration(
        level - slope * centre if slope > 0 else shift - centre,
        Estimate(slope, slope - margin, slope + margin),
        # Each test overstates a gap on one side of 1, so the smaller statistic is used.
        float(special.chdtrc(1, max(min(deviance - best, (Z * (slope - 1) / margin) ** 2), 0))),
    )


def logistic_fit(
    columns: np.ndarray, offset: np.ndarray, events: np.ndarray, n: np.ndarray, start: list[float]
) -> tuple[np.ndarray, np.ndarray, float]:
    """Newton's method: the coefficients, their covariance and the deviance."""
    coefficients = np.array(start)
    for _ in range(_MOST_STEPS):
        margin = offset + coefficients @ columns
        p = special.expit(margin)
        information = (columns * (n * p * (1 - p))) @ columns.T
        covariance = np.linalg.inv(
            information + 1e-9 * np.eye(len(start)) * (1 + information.trace() / 1e3)
        )
        step = covariance @ (columns @ (events - n * p))
        if (length := np.abs(step).max()) < 1e-7:
            break
        coefficients = coefficients + step / max(length, 1)
    return coefficients, covariance, float(2 * (n @ np.logaddexp(0, margin) - events @ margin))


def implied_auc(probability: np.ndarray, weights: np.ndarray) -> float:
    """The AUC that these ascending probabilities would reach if they were right."""
    return binned_ranking(weights * probability, weights * (1 - probability)).auc()


def against_the_rest(
    observed: np.ndarray, expected: np.ndarray, variance: np.ndarray
) -> tuple[Estimate, np.ndarray]:
    """For each slice, its observed over expected as a multiple of the others', and the p-value.

    Given the total, a slice's part of it is binomial, in units that give it the stated variance.
    """
    observed, expected = observed.clip(0), expected.clip(0)  # recoveries can outweigh a slice
    other_expected, other_variance = expected.sum() - expected, variance.sum() - variance
    with np.errstate(divide="ignore", invalid="ignore"):
        unit = (variance / expected**2 + other_variance / other_expected**2) / (
            1 / expected + 1 / other_expected
        )
        part = Share(observed / unit, observed.sum() / unit)
        ends = (np.clip(end, 0, 1) for end in part.estimate())
        estimate = Estimate(*(end / (1 - end) * other_expected / expected for end in ends))
        return estimate, p_share_is(part, expected / expected.sum())
