"""How far two bucketed distributions are apart, and how sure that is."""

import numpy as np
from scipy import special

from monitors.stats.intervals import Estimate, Z, divide

# Beyond this the noncentral chi-square is normal to our precision, and slow to invert.
_NEAR_NORMAL = 1e4


def fill_empty(
    p: np.ndarray, q: np.ndarray, p_rows: float, q_rows: float | np.ndarray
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


def p_same_distribution(counts: np.ndarray) -> float:
    """For a table with one column a side and no empty row.

    Pearson's test overstates one row in a rare bucket, and the likelihood ratio test an empty
    bucket, so the smaller statistic is used.
    """
    if len(counts) < 2:
        return 1.0
    sizes = counts.sum(axis=0)
    expected = counts.sum(axis=1, keepdims=True) * (sizes / sizes.sum())
    pearson = ((counts - expected) ** 2 / expected).sum()
    statistic = min(pearson, 2 * special.rel_entr(counts, expected).sum())
    return float(special.chdtrc(len(counts) - 1, max(statistic, 0)))


def noncentrality(statistic: float, degrees: int) -> tuple[float, float]:
    """The 95% interval for the noncentrality of a chi-square statistic."""
    if statistic > _NEAR_NORMAL + 10 * degrees:
        root = np.sqrt(statistic - degrees)
        return float((root - Z) ** 2), float((root + Z) ** 2)
    central = special.chdtr(degrees, statistic)
    low, high = (
        float(special.chndtrinc(statistic, degrees, tail)) if central > tail else 0.0
        for tail in (0.975, 0.025)
    )
    return low, high


def psi_estimate(p: np.ndarray, q: np.ndarray, p_size: float, q_size: float) -> Estimate:
    """From filled shares and effective sample sizes.

    PSI times the sizes' harmonic sum is a noncentral chi-square while the drift is small. A large
    drift varies more than that, so the size is scaled down to match the delta method's variance.
    """
    rises = q / p
    logs = np.log(rises)
    psi, size = float((q - p) @ logs), 1 / (1 / p_size + 1 / q_size)
    # No sample pins an index down more finely than this, however alike the two sides look.
    resolution = 2 * Z**2 / size
    variance = _variance(-logs - rises, p) / p_size + _variance(logs - 1 / rises, q) / q_size
    size = min(size, 4 * psi / variance) if variance > 0 and psi > 0 else size
    low, high = noncentrality(psi * size, max(len(p) - 1, 1))
    return Estimate(psi, min(low / size, psi), max(high / size, psi, resolution))


def _variance(slopes: np.ndarray, shares: np.ndarray) -> float:
    """Of the index for one row, from its slope in each bucket's share."""
    return float(shares @ (slopes - shares @ slopes / shares.sum()) ** 2)
