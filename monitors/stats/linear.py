"""Correlation and least squares from sums of products. Leading axes, such as days, are kept."""

import numpy as np
from scipy import special

from monitors.stats.intervals import divide

MOST_VIF = 1e6
"""Reported for a predictor that the others determine exactly."""
_ROUNDING = 1e-12


def pearson(sums: np.ndarray) -> np.ndarray:
    """From `sums[..., :, column]`, which are those of 1, y, y², x, xy and x²."""
    n, y, yy, x, xy, xx = np.moveaxis(sums, -2, 0)
    spread_x, spread_y = _spread(n, x, xx), _spread(n, y, yy)
    return divide(n * xy - x * y, np.sqrt(spread_x) * np.sqrt(spread_y)).clip(-1, 1)


def inflation_factors(products: np.ndarray) -> np.ndarray:
    """VIF with an intercept, from the products of [1, x...]. NaN for a constant column."""
    n, sums, squares = products[..., :1, 0], products[..., 0, 1:], products[..., 1:, 1:]
    scale = np.sqrt(_spread(n, sums, np.diagonal(squares, axis1=-2, axis2=-1)))
    covariance = n[..., None] * squares - sums[..., :, None] * sums[..., None, :]
    correlation = np.nan_to_num(divide(covariance, scale[..., :, None] * scale[..., None, :]))
    eigenvalues, vectors = np.linalg.eigh(correlation)
    factors = (vectors**2 / eigenvalues.clip(_ROUNDING)[..., None, :]).sum(axis=-1)
    return np.where(scale > 0, np.minimum(factors, MOST_VIF), np.nan)


def breusch_pagan(products: np.ndarray) -> dict[str, np.ndarray]:
    """Koenker's form, from the products of [1, x..., squared residual]."""
    n = products[..., 0, 0]
    fitted, rank = _fitted_squares(products)
    about_mean = divide(products[..., 0, -1] ** 2, n)
    r2 = np.clip(divide(fitted - about_mean, products[..., -1, -1] - about_mean), 0, 1)
    r2 = np.where((rank > 1) & (n > rank), r2, np.nan)
    f = divide(r2 * (n - rank), (1 - r2) * (rank - 1))
    return {
        "lm_statistic": n * r2,
        "lm_p_value": special.chdtrc(rank - 1, n * r2),
        "f_statistic": f,
        "f_p_value": special.fdtrc(rank - 1, n - rank, f),
    }


def engle(products: np.ndarray, n: np.ndarray) -> dict[str, np.ndarray]:
    """statsmodels' `linear_lm`, from the products of [x..., x² but for the first, residual]."""
    fitted, rank = _fitted_squares(products)
    n_squares = products.shape[-1] // 2 - 1
    defined = (n > rank) & (n_squares > 0)
    statistic = np.where(defined, n * divide(fitted, products[..., -1, -1]), np.nan)
    return {"lm_statistic": statistic, "lm_p_value": special.chdtrc(n_squares, statistic)}


def _fitted_squares(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum of squared fits of the last variable on the others, and the rank of those."""
    scale = np.sqrt(np.diagonal(products, axis1=-2, axis2=-1))[..., :-1]
    unit = divide(products[..., :-1, :-1], scale[..., :, None] * scale[..., None, :])
    eigenvalues, vectors = np.linalg.eigh(np.nan_to_num(unit))
    along = (np.nan_to_num(divide(products[..., -1, :-1], scale))[..., None] * vectors).sum(-2)
    kept = eigenvalues > _ROUNDING
    return (along**2 / np.where(kept, eigenvalues, np.inf)).sum(axis=-1), kept.sum(axis=-1)


def _spread(n: np.ndarray, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """n² times the variance; 0 where all that is left of it is rounding."""
    spread = n * squares - total**2
    return np.where(spread > _ROUNDING * n * squares, spread, 0.0)
