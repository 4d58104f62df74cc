"""How far two bucketed distributions are apart, and how sure that is."""

from typing import Any

import numpy as np
from scipy import special

from monitors.stats.intervals import Estimate, Z, divide

# Beyond this the noncentral chi-square is normal to our precision, and slow to invert.
_NEAR_NORMAL = 1e4


def fill_empty(
    p: np.ndarray, q: np.ndarray, p_rows: Any, q_rows: Any
) -> tuple[np.ndarray, np.ndarray]:
    """A bucket that is empty on one side holds half a row there, or the other side's share."""
    return (
        np.where(p > 0, p, np.minimum(0.5 / p_rows, q)),
        np.where(q > 0, q, np.minimum(0.5 / q_rows, p)),
    )


def psi_terms(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """NaN for a bucket that is empty on both sides."""
    return (q - p) * np.log(divide(q, p))


def information_value(goods: np.ndarray, bads: np.ndarray, n_goods: float, n_bads: float) -> float:
    """The stability index between the two classes, from their weights by bucket and their rows."""
    shares = fill_empty(goods / goods.sum(), bads / bads.sum(), n_goods, n_bads)
    return float(np.nansum(psi_terms(*shares)))


def chi_square_terms(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    return divide((p - q) ** 2, p)


def p_same_distribution(counts: np.ndarray) -> Any:
    """For tables along the last two axes, with one column a side. An empty row is no bucket.

    Pearson's test overstates one row in a rare bucket, and the likelihood ratio test an empty
    bucket, so the smaller statistic is used.
    """
    by_bucket, sizes = counts.sum(axis=-1, keepdims=True), counts.sum(axis=-2, keepdims=True)
    expected = by_bucket * divide(sizes, sizes.sum(axis=-1, keepdims=True))
    pearson = np.nansum(divide((counts - expected) ** 2, expected), axis=(-2, -1))
    statistic = np.minimum(pearson, 2 * special.rel_entr(counts, expected).sum(axis=(-2, -1)))
    degrees = (by_bucket > 0).sum(axis=(-2, -1)) - 1
    return np.where(degrees > 0, special.chdtrc(degrees, np.maximum(statistic, 0)), 1.0)[()]


def noncentrality(statistic: Any, degrees: Any) -> tuple[Any, Any]:
    """The 95% interval for the noncentrality of a chi-square statistic."""
    statistic, degrees = np.broadcast_arrays(statistic, degrees)
    is_normal = statistic > _NEAR_NORMAL + 10 * degrees
    root, central = np.sqrt(np.abs(statistic - degrees)), special.chdtr(degrees, statistic)

    def end(z: float) -> Any:
        found, tail = np.where(is_normal, (root + z) ** 2, 0.0), special.ndtr(-z)
        is_inverted = ~is_normal & (central > tail)
        found[is_inverted] = special.chndtrinc(statistic[is_inverted], degrees[is_inverted], tail)
        return found[()]

    return end(-Z), end(Z)


def psi_estimate(p: np.ndarray, q: np.ndarray, p_size: Any, q_size: Any) -> Estimate:
    """From filled shares along the last axis, and effective sample sizes.

    PSI times the sizes' harmonic sum is a noncentral chi-square while the drift is small. A large
    drift varies more than that, so the size is scaled down to match the delta method's variance.
    """
    is_used = p > 0
    rises = np.where(is_used, divide(q, p), 1)
    logs = np.log(rises)
    psi, size = ((q - p) * logs).sum(axis=-1), divide(p_size * q_size, p_size + q_size)
    # No sample pins an index down more finely than this, however alike the two sides look.
    resolution = divide(2 * Z**2, size)
    variance = divide(_variance(-logs - rises, p), p_size) + divide(
        _variance(logs - 1 / rises, q), q_size
    )
    size = np.where(psi > 0, np.fmin(size, divide(4 * psi, variance)), size)
    low, high = noncentrality(psi * size, np.maximum(is_used.sum(axis=-1) - 1, 1))
    high = np.maximum(np.maximum(divide(high, size), psi), resolution)
    return Estimate(psi, np.minimum(divide(low, size), psi), high)


def _variance(slopes: np.ndarray, shares: np.ndarray) -> Any:
    """Of the index for one row, from its slope in each bucket's share."""
    mean = divide((shares * slopes).sum(axis=-1, keepdims=True), shares.sum(axis=-1, keepdims=True))
    return (shares * (slopes - mean) ** 2).sum(axis=-1)
