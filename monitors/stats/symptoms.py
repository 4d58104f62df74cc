"""A score as a sum of parts, and quick measures of how one sample differs from another in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

_N_BANDS = 20
_BANDING = 0.02
"""About the error in a slope that the bands themselves make."""
_TIME_PRIOR = 0.05
_LEAST_TOUCHED = 20


class Scores(NamedTuple):
    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @property
    def n(self) -> float:
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))

    def mean(self, values: np.ndarray) -> np.float64:
        return np.float64(self.weights @ values / self.weights.sum())

    def covariance(self, one: np.ndarray, other: np.ndarray) -> np.float64:
        return self.mean((one - self.mean(one)) * other)

    def deviation(self, values: np.ndarray) -> np.float64:
        return np.sqrt(self.mean((values - self.mean(values)) ** 2))

    def band_means(self, *columns: np.ndarray) -> list[np.ndarray]:
        """In bands of equal weight, from the lowest values up. Ties share a band."""
        _, tie = np.unique(self.values, return_inverse=True)
        shares = np.bincount(tie, self.weights) / self.weights.sum()
        band = ((np.cumsum(shares) - shares / 2) * _N_BANDS).astype(int)[tie]
        sizes = np.bincount(band, self.weights)
        return [np.bincount(band, self.weights * c)[sizes > 0] / sizes[sizes > 0] for c in columns]


class Magnitude(NamedTuple):
    """NaN where it cannot be measured, and so neither clear nor below anything."""

    value: float
    noise: float

    @property
    def is_clear(self) -> bool:
        return bool(self.value > 3 * self.noise)

    def is_far_below(self, other: "Magnitude", share: float) -> bool:
        return bool(self.value < share * other.value and self.value + 2 * self.noise < other.value)


def normal_scores(values: np.ndarray) -> np.ndarray:
    """On this scale, probabilities and points are both close to a sum."""
    known, scores = np.isfinite(values), np.full(len(values), np.nan)
    _, tie, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    scores[known] = special.ndtri((np.cumsum(counts) - counts / 2) / max(known.sum(), 1))[tie]
    return scores


def variance_explained(codes: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    sums, sizes = np.bincount(codes, weights * scores), np.bincount(codes, weights)
    return float((sums**2 / np.maximum(sizes, 1e-300)).sum() / weights.sum())


def additive_parts(
    columns: Sequence[np.ndarray], times: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """Ridge regression on each column's buckets. Time takes only what no column can."""
    codes = np.column_stack([*columns, times]).astype(np.int32)
    starts = np.append(0, np.cumsum(codes.max(axis=0) + 1))
    codes += starts[:-1].astype(np.int32)
    root = np.sqrt(weights / weights.mean())
    places = root.repeat(codes.shape[1]), codes.ravel(), np.arange(len(codes) + 1) * codes.shape[1]
    design = sparse.csr_array(places, (len(codes), starts[-1]))
    gram = (design.T @ design).toarray()
    prior = 1 + _TIME_PRIOR * np.diagonal(gram) * (np.arange(len(gram)) >= starts[-2])
    fitted = np.linalg.solve(gram + np.diag(prior), design.T @ (root * scores))
    return list(fitted[codes[:, :-1].T])


def _noise(before: Scores, now: Scores) -> float:
    return float(np.sqrt(1 / before.n + 1 / now.n))


def shift(before: Scores, now: Scores) -> Magnitude:
    """Wasserstein's distance."""
    values = np.concatenate([before.values, now.values])
    steps = np.concatenate(
        [before.weights / before.weights.sum(), -now.weights / now.weights.sum()]
    )
    order = np.argsort(values)
    distance = np.abs(np.cumsum(steps[order]))[:-1] @ np.diff(values[order])
    return Magnitude(float(distance), float(before.deviation(before.values)) * _noise(before, now))


def shift_of_mean(before: Scores, now: Scores) -> Magnitude:
    gap = now.mean(now.values) - before.mean(before.values)
    return Magnitude(float(abs(gap)), float(now.deviation(now.values)) * _noise(before, now))


def _correlation(rows: Scores) -> np.float64:
    spreads = max(rows.deviation(rows.values), 1e-9) * rows.deviation(rows.labels)
    return rows.covariance(rows.values, rows.labels) / spreads


def _is_binary(rows: Scores) -> bool:
    return bool(((rows.labels == 0) | (rows.labels == 1)).all())


def loss_of_lift(before: Scores, now: Scores) -> Magnitude:
    """As a share. The lift is the gap between the classes' mean values, in deviations."""
    if not _is_binary(before):
        before, now = (rows._replace(labels=normal_scores(rows.labels)) for rows in (before, now))
    was, still = (_correlation(rows) / rows.deviation(rows.labels) for rows in (before, now))
    return Magnitude(float(1 - still / was), float(_noise(before, now) / abs(_correlation(before))))


def _expected(before: Scores, now: Scores) -> np.ndarray:
    values, labels = before.band_means(before.values, before.labels)
    return np.interp(now.values, values, labels)


def error_in_level(before: Scores, now: Scores) -> Magnitude:
    """Against the labels that such values had before."""
    errors = now.labels - _expected(before, now)
    return Magnitude(
        float(abs(now.mean(errors))), float(now.deviation(errors)) * _noise(before, now)
    )


def error_in_slope(before: Scores, now: Scores) -> Magnitude:
    expected = _expected(before, now)
    errors, spread = now.labels - expected, now.deviation(expected)
    noise = now.deviation(errors) / spread * _noise(before, now)
    return Magnitude(
        float(abs(now.covariance(expected, errors)) / spread**2), float(noise) + _BANDING
    )


def discrimination(before: Scores, now: Scores) -> tuple[str, float, float]:
    """The measure's name, and its value in each."""
    if not _is_binary(before):
        was, still = (float(_correlation(rows)) for rows in (before, now))
        return "a correlation with the outcome", was, still

    def auc(rows: Scores) -> float:
        _, tie = np.unique(rows.values, return_inverse=True)
        events, others = (np.bincount(tie, rows.weights * (rows.labels == k)) for k in (1, 0))
        return float(events @ (np.cumsum(others) - others / 2) / events.sum() / others.sum())

    return "an AUC", auc(before), auc(now)


def coincide(flags: np.ndarray) -> np.ndarray:
    """By pair of rows of 0s and 1s: whether they differ at most half as often as by chance."""
    counts, n = flags.sum(axis=1, dtype=float), flags.shape[1]
    either = counts[:, None] + counts
    differing, by_chance = either - 2 * (flags @ flags.T), either - 2 * np.outer(counts, counts) / n
    return (differing <= by_chance / 2) & (np.minimum.outer(counts, counts) >= _LEAST_TOUCHED)
