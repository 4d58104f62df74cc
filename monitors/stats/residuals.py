"""Tests of a regression's residuals. They take the rows in order, unweighted."""

import numpy as np
from scipy import special

LEAST_RESIDUALS = 8
MOST_LAGS = 10
ResidualStatistics = dict[str, float]
_CVM_EDGES, _CVM_MOST = (0.0275, 0.051, 0.092), 1.1
_CVM_LOG_TAILS = (
    (-12542.61, 775.5, -13.953),
    (-1515.29, 179.546, -5.903),
    (10.897, -31.62, 0.886),
    (12.832, -34.242, 1.111),
)
"""Stephens's quadratics in the statistic: two of its lower tail, then two of its upper one."""


def residual_tests(residuals: np.ndarray) -> dict[str, ResidualStatistics]:
    """By test, under ModelOp's keys. Empty when there are too few residuals, or all are equal."""
    from statsmodels.stats.diagnostic import lilliefors, normal_ad
    from statsmodels.stats.stattools import durbin_watson

    if len(residuals) < LEAST_RESIDUALS or residuals.min() == residuals.max():
        return {}
    # A residual far out in a tail makes the Anderson-Darling statistic infinite, and its p zero.
    with np.errstate(divide="ignore"):
        ad_statistic, ad_p_value = normal_ad(residuals)
    ks_statistic, ks_p_value = lilliefors(residuals)
    return {
        "durbin_watson": {"dw_statistic": durbin_watson(residuals)},
        "anderson_darling": {"ad_statistic": ad_statistic, "ad_p_value": ad_p_value},
        "kolmogorov_smirnov": {"ks_statistic": ks_statistic, "ks_p_value": ks_p_value},
    }


def cramer_von_mises(residuals: np.ndarray) -> ResidualStatistics:
    """SciPy's p-value is for a known mean and deviation. These are fitted, which fits closer."""
    n, standard = len(residuals), (np.sort(residuals) - residuals.mean()) / residuals.std(ddof=1)
    statistic = 1 / (12 * n) + ((special.ndtr(standard) - (np.arange(n) + 0.5) / n) ** 2).sum()
    modified = min(statistic * (1 + 0.5 / n), _CVM_MOST)
    piece = np.searchsorted(_CVM_EDGES, modified, "right")
    tail = float(np.exp(np.polyval(_CVM_LOG_TAILS[piece], modified)))
    return {"cvm_statistic": statistic, "cvm_p_value": 1 - tail if piece < 2 else tail}


def ljung_box(residuals: np.ndarray) -> np.ndarray:
    """One row a lag: the statistic and its p-value."""
    from statsmodels.tsa.stattools import acovf, q_stat

    # acorr_ljungbox takes every lag's covariance first, which is quadratic in the rows.
    covariances = acovf(residuals, fft=False, nlag=min(MOST_LAGS, len(residuals) // 5))
    return np.column_stack(tuple(q_stat(covariances[1:] / covariances[0], len(residuals))))
