"""Tests of a regression's residuals. They take the rows in order, unweighted."""

import numpy as np
import scipy

LEAST_RESIDUALS = 8
MOST_LAGS = 10
ResidualStatistics = dict[str, float]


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
    found = scipy.stats.cramervonmises(scipy.stats.zscore(residuals, ddof=1), "norm")
    return {"cvm_statistic": found.statistic, "cvm_p_value": found.pvalue}


def ljung_box(residuals: np.ndarray) -> np.ndarray:
    """One row a lag: the statistic and its p-value."""
    from statsmodels.tsa.stattools import acovf, q_stat

    # acorr_ljungbox takes every lag's covariance first, which is quadratic in the rows.
    covariances = acovf(residuals, fft=False, nlag=min(MOST_LAGS, len(residuals) // 5))
    return np.column_stack(tuple(q_stat(covariances[1:] / covariances[0], len(residuals))))
