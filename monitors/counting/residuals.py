"""The tests of a regression's residuals themselves. They take the rows in order, unweighted."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from monitors.inputs.dataset import Dataset

LEAST_RESIDUALS = 8
MOST_LAGS = 10


@dataclass(frozen=True)
class ResidualTests:
    statistics: dict[str, float]
    """By ModelOp's flat key."""
    ljung_box: np.ndarray
    """One row a lag: the statistic and its p-value."""
    daily: dict[str, np.ndarray]


def diagnose_residuals(data: Dataset) -> ResidualTests | None:
    """None when there are too few residuals, or all are equal."""
    actual, predicted = data.sample.outcomes.actual, data.sample.outcomes.predicted
    if actual is None or predicted is None:
        return None
    from statsmodels.tsa.stattools import acovf, q_stat

    every = actual - predicted
    residuals = every[np.isfinite(every)]
    statistics = _statistics(residuals)
    if not statistics:
        return None
    cramer = stats.cramervonmises(stats.zscore(residuals, ddof=1), "norm")
    # acorr_ljungbox takes every lag's covariance first, which is quadratic in the rows.
    covariances = acovf(residuals, fft=False, nlag=min(MOST_LAGS, len(residuals) // 5))
    days = (
        [_statistics(every[rows][np.isfinite(every[rows])]) for rows in data.days.each()]
        if data.days
        else []
    )
    return ResidualTests(
        statistics | {"cvm_statistic": cramer.statistic, "cvm_p_value": cramer.pvalue},
        np.column_stack(tuple(q_stat(covariances[1:] / covariances[0], len(residuals)))),
        {key: np.array([day.get(key, np.nan) for day in days]) for key in statistics},
    )


def _statistics(residuals: np.ndarray) -> dict[str, float]:
    from statsmodels.stats.diagnostic import lilliefors, normal_ad
    from statsmodels.stats.stattools import durbin_watson

    if len(residuals) < LEAST_RESIDUALS or residuals.min() == residuals.max():
        return {}
    # A residual far out in a tail makes the Anderson-Darling statistic infinite, and its p zero.
    with np.errstate(divide="ignore"):
        ad_statistic, ad_p_value = normal_ad(residuals)
    ks_statistic, ks_p_value = lilliefors(residuals)
    return {
        "dw_statistic": durbin_watson(residuals),
        "ad_statistic": ad_statistic,
        "ad_p_value": ad_p_value,
        "ks_statistic": ks_statistic,
        "ks_p_value": ks_p_value,
    }
