"""The supervisors' statistics of a rating system. Each takes defaults to be independent."""

from typing import Any

import numpy as np
from scipy import special

from monitors.stats.intervals import divide

_ASSET_CORRELATION, _WORST_YEAR = 0.15, 1 / 200


def jeffreys_p(defaults: Any, n: Any, pd: Any) -> Any:
    """Small when the PD is too low."""
    return special.betainc(defaults + 0.5, n - defaults + 0.5, pd)


def binomial_p(defaults: Any, n: Any, pd: Any) -> Any:
    """The chance of so many defaults or more."""
    return np.where(defaults > 0, special.betainc(defaults + 1e-300, n - defaults + 1, pd), 1)[()]


def hosmer_lemeshow_p(defaults: np.ndarray, n: np.ndarray, pd: np.ndarray) -> float:
    """With a degree of freedom for each grade, since the PDs were not fitted to these rows."""
    used = (n > 0) & (pd > 0) & (pd < 1)
    defaults, n, pd = defaults[used], n[used], pd[used]
    statistic = ((defaults - n * pd) ** 2 / (n * pd * (1 - pd))).sum()
    return float(special.chdtrc(len(n), statistic)) if len(n) else np.nan


def spiegelhalter_z(is_default: np.ndarray, pd: np.ndarray, weights: np.ndarray | None) -> float:
    """Over rows: by how many standard errors the Brier score exceeds what right PDs would give."""
    slope = (1 - 2 * pd) if weights is None else (1 - 2 * pd) * weights
    return float(divide((is_default - pd) @ slope, np.sqrt(slope**2 @ (pd * (1 - pd)))))


def range_of_years(pd: float) -> np.ndarray:
    """The default rates of the best and the worst year under a correct PD, by Vasicek's formula."""
    economy = np.sqrt(_ASSET_CORRELATION) * special.ndtri([_WORST_YEAR, 1 - _WORST_YEAR])
    return special.ndtr((special.ndtri(pd) + economy) / np.sqrt(1 - _ASSET_CORRELATION))


def auc_change(initial: float, current: float, error: float) -> tuple[float, float]:
    """The statistic and its p-value, small when the AUC has fallen. The initial one is fixed."""
    statistic = divide(initial - current, error)
    return statistic, special.ndtr(-statistic)


def variation(shares: np.ndarray) -> float:
    """The coefficient of variation of the grades' shares."""
    return float(np.sqrt(len(shares) * ((shares - 1 / len(shares)) ** 2).sum()))


def herfindahl_index(shares: np.ndarray) -> float:
    """0 when all grades are equally full, and 1 when one holds everything."""
    k = len(shares)
    return 1 + divide(np.log((variation(shares) ** 2 + 1) / k), np.log(k))


def concentration_p(shares: np.ndarray, initial_shares: np.ndarray) -> float:
    """Small when the grades are more concentrated than at first."""
    cv, initial = variation(shares), variation(initial_shares)
    rise = divide(np.sqrt(len(shares) - 1) * (cv - initial), np.sqrt(cv**2 * (0.5 + cv**2)))
    return special.ndtr(-rise)


def bandwidths(migration: np.ndarray) -> tuple[float, float]:
    """Above and below the diagonal: how far rows moved, as a share of how far they could."""
    k = len(migration)
    start, end = np.indices((k, k))
    farthest = np.maximum(k - 1 - start, start)
    upper, lower = (
        divide((np.abs(end - start) * migration)[moved].sum(), (farthest * migration)[moved].sum())
        for moved in (end > start, end < start)
    )
    return upper, lower


def migration_test(shares: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """z and p of each cell against its neighbour nearer the diagonal: low when it is the fuller."""
    start, end = np.indices(shares.shape)
    nearer = shares[start, end + np.sign(start - end)]
    variance = nearer * (1 - nearer) + shares * (1 - shares) + 2 * nearer * shares
    z = divide(nearer - shares, np.sqrt(divide(variance, n[:, None])))
    z = np.where(start == end, np.nan, z)
    return z, special.ndtr(z)


def t_test_p(mean: Any, row_variance: Any, n: Any) -> Any:
    """Of realised less estimated, whose variance was divided by n. Small when estimates are low."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return special.stdtr(n - 1, -mean * np.sqrt((n - 1) / row_variance))


def generalised_auc(table: np.ndarray, tied: float) -> tuple[float, np.ndarray]:
    """(Somers' D + 1) / 2, and by cell the influence on it of a unit of weight.

    `table` has the weights by rising estimate and rising outcome. Pairs of equal estimates are left
    out, and `tied` is their weight.
    """

    def below_less_above(weights: np.ndarray, axis: int) -> np.ndarray:
        return 2 * weights.cumsum(axis) - weights - weights.sum(axis, keepdims=True)

    agreement, total = below_less_above(below_less_above(table, 0), 1), table.sum()
    pairs = total**2 - tied if len(table) > 1 else 0.0
    somers_d = divide((table * agreement).sum(), pairs)
    untied = total - table.sum(axis=1, keepdims=True)
    return (somers_d + 1) / 2, divide(agreement - somers_d * untied, pairs)
