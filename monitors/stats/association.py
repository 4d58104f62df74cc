"""How columns move together."""

import math

import numpy as np
from scipy import sparse

from monitors.stats.divergence import noncentrality
from monitors.stats.intervals import Estimate, Z, divide

MOST_PREDICTORS = 40
_PRIOR_ROWS = 20


def rank_scores(codes: np.ndarray, is_missing: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Standardised mid-ranks of ordered buckets. A missing value stands at the middle."""
    shares = np.bincount(codes, weights, len(is_missing)) * ~is_missing
    ranks = (np.cumsum(shares) - shares / 2 - shares.sum() / 2) * ~is_missing
    spread = np.sqrt(shares @ ranks**2 / weights.sum())
    return (ranks / spread if np.count_nonzero(shares) > 1 else 0 * ranks).astype(np.float32)[codes]


def correlations(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Between standardised rows of `scores`, and n times their variance by the delta method."""
    weighted, squares = scores * (weights / weights.sum()).astype(np.float32), scores * scores
    r = weighted @ scores.T
    mixed, cubed = (weighted * scores) @ squares.T, (weighted * squares) @ scores.T
    fourth = np.diagonal(mixed)
    variance = mixed - r * (cubed + cubed.T) + r**2 / 4 * (fourth[:, None] + fourth + 2 * mixed)
    return r, np.maximum(variance, (1 - r**2) ** 2)


def fisher_interval(correlation: float, n: float) -> np.ndarray:
    margin = Z / math.sqrt(n)
    return np.tanh(np.arctanh(min(correlation, 1 - 1e-12)) + np.array([-margin, margin]))


def highest_cramers_v(table: np.ndarray, is_candidate: np.ndarray) -> tuple[int, Estimate]:
    """Of the rows against one column and the rest, for the candidate column where it is highest."""
    n, rows = table.sum(), table.sum(axis=1, keepdims=True)
    share = table.sum(axis=0) / n
    statistics = divide(((table - rows * share) ** 2 / rows).sum(axis=0), share * (1 - share))
    column = int(np.argmax(np.where(is_candidate, statistics / n, -1).round(9)))
    value, ends = statistics[column], noncentrality(statistics[column], len(table) - 1)
    low, high = min(ends[0], value), max(ends[1], value)
    return column, Estimate(*np.sqrt(np.minimum(np.array([value, low, high]) / n, 1)))


def cross_fitted_correlations(
    codes: np.ndarray, targets: np.ndarray, weights: np.ndarray, halves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How well coded columns tell each of `targets` on rows that they were not fitted on.

    Each column gives a target's mean in its buckets, and a ridge regression adds those up.
    Returns, by target, the correlation and each column's part in it.
    """
    weights = weights / weights.mean()
    centred = targets - np.average(targets, axis=1, weights=weights)[:, None]
    fitted, parts = np.zeros(targets.shape), np.zeros((len(targets), len(codes)))
    # One list of all columns' buckets, so that one product serves every column and target.
    starts = np.append(0, np.cumsum(codes.max(axis=1) + 1))
    buckets = (codes + starts[:-1, None]).T
    places = np.ones(buckets.size), buckets.ravel(), np.arange(len(buckets) + 1) * len(codes)
    indicators = sparse.csr_array(places, (len(buckets), starts[-1]))
    for train in (halves, ~halves) if halves.any() and not halves.all() else ():
        w, seen, unseen, seen_buckets = (
            weights[train],
            indicators[train],
            indicators[~train],
            buckets[train],
        )
        totals = (centred[:, train] * w) @ seen
        means = totals / (w @ seen + _PRIOR_ROWS)
        alone = np.add.reduceat(means * totals, starts[:-1], axis=1)
        for target, along in enumerate(alone):
            chosen = np.argsort(-np.round(along, 9), kind="stable")[:MOST_PREDICTORS]
            x = means[target].take(seen_buckets.take(chosen, axis=1)) * np.sqrt(w)[:, None]
            gram, coefficients = x.T @ x, np.zeros(len(codes))
            ridge = np.eye(len(gram)) * (1e-3 * gram.max() + 1e-12)
            coefficients[chosen] = np.linalg.solve(gram + ridge, along[chosen])
            fitted[target, ~train] = unseen @ (means[target] * coefficients.repeat(np.diff(starts)))
            parts[target] += coefficients * along
    fitted -= np.average(fitted, axis=1, weights=weights)[:, None]
    spread = np.sqrt((fitted**2 @ weights) * (centred**2 @ weights))
    return np.nan_to_num(divide((fitted * centred) @ weights, spread)), parts
