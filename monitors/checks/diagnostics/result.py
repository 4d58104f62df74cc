"""The further statistics, as ModelOp lists them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from monitors.checks.check import Counted
from monitors.checks.diagnostics.drift import measure_drift
from monitors.checks.diagnostics.moments import count_moments, linear_tests
from monitors.checks.diagnostics.residuals import TESTS, diagnose_residuals
from monitors.result_types.part import Listed, NumbersByName, Part, listing_keys
from monitors.result_types.rounding import (
    rounded,
    rounded_all,
)

DRIFT_CATEGORIES = {"predictor": "data_drift", "score": "concept_drift"}


class NumbersTest(Listed):
    values: NumbersByName


class ResidualTest(Listed):
    values: NumbersByName | list[dict[str, int | float | None]]
    """A list, by lag, for Ljung-Box."""


class DiagnosticsResult(Part):
    data_drift: list[NumbersTest] = Field(default_factory=list)
    concept_drift: list[NumbersTest] = Field(default_factory=list)
    linearity: list[NumbersTest] = Field(default_factory=list)
    multicollinearity: list[NumbersTest] = Field(default_factory=list)
    autocorrelation: list[ResidualTest] = Field(default_factory=list)
    homoscedasticity: list[ResidualTest] = Field(default_factory=list)
    normality: list[ResidualTest] = Field(default_factory=list)


def summarise(counted: Counted) -> DiagnosticsResult:
    by_category: dict[str, Any] = defaultdict(list)
    for test in (*_drift_tests(counted), *_linear_tests(counted), *_residual_tests(counted)):
        # ModelOp lists Ljung-Box between the other two.
        position = 1 if test.test_type == "ljung_box_q" else len(by_category[test.test_category])
        by_category[test.test_category].insert(position, test)
    return DiagnosticsResult(**by_category)


def _drift_tests(counted: Counted) -> Iterator[Listed]:
    for role, category in DRIFT_CATEGORIES.items():
        columns = counted.by_column(measure_drift)
        if values := {field.name: rounded(p) for field, p in columns if field.role == role}:
            keys = listing_keys("Kolmogorov-Smirnov", category, "kolmogorov_smirnov")
            keys |= {"test_id": f"{keys['test_id']}_p_value", "metric": "p_value"}
            yield NumbersTest(**keys, values=values)


def _linear_tests(counted: Counted) -> Iterator[Listed]:
    moments, label = counted.of(count_moments), counted.overview.roles.only("label")
    for test in linear_tests(moments, lambda sums: sums.sum(axis=0)) if moments else ():
        keys, values = (
            listing_keys(test.title, test.category, test.kind),
            rounded_all(test.statistics),
        )
        if test.category == "linearity" and label:
            keys["metric"] = f"correlation_to_{label.name}"
            values = {label.name: 1, "const": None, **values}
        yield (ResidualTest if test.category == "homoscedasticity" else NumbersTest)(
            **keys, values=values
        )


def _residual_tests(counted: Counted) -> Iterator[Listed]:
    if not (found := counted.of(diagnose_residuals)):
        return
    for kind, (title, category) in TESTS.items():
        yield ResidualTest(
            **listing_keys(title, category, kind), values=rounded_all(found.statistics[kind])
        )
    lags = [
        {"lag": lag, "lb_statistic": rounded(statistic), "lb_p_value": rounded(p_value)}
        for lag, (statistic, p_value) in enumerate(found.ljung_box, start=1)
    ]
    yield ResidualTest(
        **listing_keys("Ljung-Box Q", "homoscedasticity", "ljung_box_q"), values=lags
    )
