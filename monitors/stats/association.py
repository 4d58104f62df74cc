"""How columns move together."""

import numpy as np

from monitors.stats.intervals import divide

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


def cross_fitted_correlation(
    codes: np.ndarray, target: np.ndarray, weights: np.ndarray, halves: np.ndarray
) -> tuple[float, np.ndarray]:
    """How well coded columns tell `target` on rows that they were not fitted on.

    Each column gives the target's mean in its buckets, and a ridge regression adds those up.
    Returns the correlation, and each column's part in it.
    """
    weights = weights / weights.mean()
    centred = target - np.average(target, weights=weights)
    fitted, parts = np.zeros(len(target)), np.zeros(len(codes))
    for train in (halves, ~halves):
        w = weights * train
        if not w.any():
            continue
        means = [
            np.bincount(column, w * centred) / (np.bincount(column, w) + _PRIOR_ROWS)
            for column in codes
        ]
        alone = [mean @ np.bincount(c, w * centred) for mean, c in zip(means, codes, strict=True)]
        chosen = np.argsort(-np.round(alone, 9), kind="stable")[:MOST_PREDICTORS]
        x = np.stack([means[i][codes[i]] for i in chosen])
        gram, along = (x * w) @ x.T, x @ (w * centred)
        coefficients = np.linalg.solve(gram + np.eye(len(x)) * (1e-3 * gram.max() + 1e-12), along)
        fitted[~train] = (coefficients @ x)[~train]
        parts[chosen] += coefficients * along
    fitted -= np.average(fitted, weights=weights)
    spread = np.sqrt((weights @ fitted**2) * (weights @ centred**2))
    return float(np.nan_to_num(divide(weights @ (fitted * centred), spread))), parts
