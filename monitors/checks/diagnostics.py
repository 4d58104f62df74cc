"""ModelOp's diagnostics. They describe a linear model's assumptions, so they raise no finding."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from monitors.checks.layout import entry, extremes, over_time, rounded, rounded_all
from monitors.counting.moments import Moments
from monitors.counting.overview import Overview
from monitors.counting.residuals import ResidualTests
from monitors.findings.evidence import Section
from monitors.stats import linear

Series = Mapping[str, np.ndarray]
RESIDUAL_TESTS = (
    ("Durbin-Watson", "autocorrelation", "durbin_watson", "dw_"),
    ("Anderson-Darling", "normality", "anderson_darling", "ad_"),
    ("Cramer-von Mises", "normality", "cramer_von_mises", "cvm_"),
    ("Kolmogorov-Smirnov", "normality", "kolmogorov_smirnov", "ks_"),
)


class _Entries:
    def __init__(self, days: tuple[str, ...]) -> None:
        self.days = days
        self.all: dict[str, Any] = {}

    def add(
        self, name: str, category: str, kind: str, values: Any, daily: Series, **more: Any
    ) -> None:
        self.all.setdefault(category, []).append(entry(name, category, kind, values, **more))
        if self.days and daily:
            key = f"{category}_over_time"
            title = f"{category.capitalize()} Over Time - {name}"
            self.all[f"{key}_1" if key in self.all else key] = over_time(title, self.days, daily)


def diagnostics(
    overview: Overview, moments: Moments | None, residuals: ResidualTests | None
) -> Section:
    entries = _Entries(overview.days)
    if moments:
        _linearity(entries, moments, overview)
        _multicollinearity(entries, moments)
        _homoscedasticity(entries, moments)
    if residuals:
        _residual_tests(entries, residuals)
    return Section(entries.all)


def _whole_and_daily(
    statistic: Callable[..., Series], *sums: np.ndarray
) -> tuple[dict[str, float | None], Series]:
    whole = rounded_all(statistic(*(own.sum(axis=0) for own in sums)))
    return whole, statistic(*(own[:-1] for own in sums)) if len(sums[0]) > 1 else {}


def _by_predictor(
    statistic: Callable[[np.ndarray], np.ndarray], moments: Moments
) -> Callable[[np.ndarray], Series]:
    return lambda sums: dict(zip(moments.names, statistic(sums).T, strict=True))


def _linearity(entries: _Entries, moments: Moments, overview: Overview) -> None:
    label = overview.roles.only("label")
    if moments.with_label is None or label is None:
        return
    values, daily = _whole_and_daily(_by_predictor(linear.pearson, moments), moments.with_label)
    entries.all |= extremes("Linearity_{}PearsonCorrelationValue", values)
    entries.add(
        "Pearson Correlation",
        "linearity",
        "pearson_correlation",
        values={label.name: 1, "const": None, **values},
        daily=daily,
        metric=f"correlation_to_{label.name}",
    )


def _multicollinearity(entries: _Entries, moments: Moments) -> None:
    statistic = _by_predictor(linear.inflation_factors, moments)
    values, daily = _whole_and_daily(statistic, moments.products)
    entries.all |= {f"{name}_vif": value for name, value in values.items()}
    entries.all |= extremes("Multicollinearity_{}VIFValue", values)
    entries.add(
        "Variance Inflation Factor", "multicollinearity", "variance_inflation_factor", values, daily
    )


def _homoscedasticity(entries: _Entries, moments: Moments) -> None:
    if moments.with_squared_residual is None or moments.with_residual is None:
        return
    n = moments.with_squared_residual[:, 0, 0]
    for name, kind, prefix, (values, daily) in (
        (
            "Breusch-Pagan",
            "breusch_pagan",
            "breusch_pagan_",
            _whole_and_daily(linear.breusch_pagan, moments.with_squared_residual),
        ),
        (
            "Engle's Lagrange Multiplier",
            "engle_lagrange_multiplier",
            "engle_",
            _whole_and_daily(linear.engle, moments.with_residual, n),
        ),
    ):
        entries.all |= {prefix + key: value for key, value in values.items() if value is not None}
        entries.add(name, "homoscedasticity", kind, values, daily)


def _residual_tests(entries: _Entries, residuals: ResidualTests) -> None:
    for name, category, kind, prefix in RESIDUAL_TESTS:
        values = {k: rounded(v) for k, v in residuals.statistics.items() if k.startswith(prefix)}
        entries.all |= values
        daily = {key: days for key, days in residuals.daily.items() if key in values}
        entries.add(name, category, kind, values, daily)
    lags = [
        {"lag": lag, "lb_statistic": rounded(statistic), "lb_p_value": rounded(p_value)}
        for lag, (statistic, p_value) in enumerate(residuals.ljung_box, start=1)
    ]
    p_values = {f"lag_{row['lag']}": row["lb_p_value"] for row in lags}
    entries.all |= extremes("Homoscedasticity_{}LjungBoxQPValue", p_values)
    # ModelOp lists it between the other two.
    ljung_box = entry("Ljung-Box Q", "homoscedasticity", "ljung_box_q", lags)
    entries.all.setdefault("homoscedasticity", []).insert(1, ljung_box)
