"""The tests of a regression's residuals."""

from dataclasses import dataclass

import numpy as np

from monitors.data.dataset import Dataset
from monitors.stats.residuals import ResidualStatistics, cramer_von_mises, ljung_box, residual_tests

TESTS = {
    "durbin_watson": ("Durbin-Watson", "autocorrelation"),
    "anderson_darling": ("Anderson-Darling", "normality"),
    "cramer_von_mises": ("Cramer-von Mises", "normality"),
    "kolmogorov_smirnov": ("Kolmogorov-Smirnov", "normality"),
}
"""Each one's title and category."""


@dataclass(frozen=True)
class ResidualTests:
    statistics: dict[str, ResidualStatistics]
    ljung_box: np.ndarray


def residuals_of(data: Dataset) -> np.ndarray | None:
    actual, predicted = data.sample.outcomes.actual, data.sample.outcomes.predicted
    return None if actual is None or predicted is None else actual - predicted


def diagnose_residuals(data: Dataset) -> ResidualTests | None:
    if (residuals := residuals_of(data)) is None:
        return None
    residuals = residuals[np.isfinite(residuals)]
    if not (statistics := residual_tests(residuals)):
        return None
    return ResidualTests(
        statistics | {"cramer_von_mises": cramer_von_mises(residuals)}, ljung_box(residuals)
    )
