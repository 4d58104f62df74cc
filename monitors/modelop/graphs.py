"""ModelOp's graphs by day."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.diagnostics.moments import count_moments, linear_tests
from monitors.checks.diagnostics.residuals import TESTS, diagnose_residuals, residuals_of
from monitors.checks.diagnostics.result import DRIFT_CATEGORIES
from monitors.data.bins.column import Column
from monitors.data.dataset import Dataset
from monitors.data.privacy import LEAST_ROWS, shown_parts
from monitors.result_types.rounding import (
    DIGITS,
    STABILITY_DIGITS,
    rounded_array,
)
from monitors.stats import classification, divergence
from monitors.stats.classification import Ranking
from monitors.stats.intervals import divide
from monitors.stats.ks import ks_p_values
from monitors.stats.ordered import Ordered
from monitors.stats.regression import error_metrics
from monitors.stats.residuals import residual_tests
from monitors.stats.tally import Coded, tally
from riskmon_core.roles import Field

Series = Mapping[str, np.ndarray]


def over_time(
    title: str, days: Sequence[str], series: Series, y_label: str = "Metric", digits: int = DIGITS
) -> dict[str, Any]:
    """A `Graph`, as JSON holds it: a year of days has too many points to validate one by one."""
    pairs = np.empty((len(days), 2), object)
    pairs[:, 0] = days

    def points(values: np.ndarray) -> list[list[Any]]:
        pairs[:, 1] = rounded_array(values, digits)
        return pairs.tolist()

    data = {name: points(values) for name, values in series.items()}
    return {"title": title, "x_axis_label": "Day", "y_axis_label": y_label, "data": data}


def daily_graphs(counted: Counted, bias_graphs: Mapping[str, Any]) -> dict[str, Any]:
    days, graphs = counted.overview.days, {}
    if not days:
        return {}
    rows, labelled = counted.overview.rows_by_day, counted.overview.labelled_by_day
    if series := _withheld(counted.of(daily_performance), labelled * shown_parts(labelled)):
        kind = "Regression" if counted.overview.target.task == "regression" else "Classification"
        graphs["performance_over_time"] = over_time(
            f"Performance Over Time - {kind} Metrics", days, series
        )
    if series := _withheld(dict(counted.by_column(daily_index)), rows):
        graphs["stability_over_time"] = over_time(
            "Stability Over Time", days, series, "CSI", STABILITY_DIGITS
        )
    graphs |= bias_graphs
    for title, category, series in _diagnostics(counted):
        key = f"{category}_over_time"
        title = f"{category.replace('_', ' ').title()} Over Time - {title}"
        graphs[f"{key}_1" if key in graphs else key] = over_time(
            title, days, _withheld(series, rows)
        )
    return graphs


def _withheld(series: Series | None, rows_by_day: np.ndarray) -> Series:
    """Without the days whose figures would tell of a few people."""
    is_shown = rows_by_day >= LEAST_ROWS
    return {name: np.where(is_shown, values, np.nan) for name, values in (series or {}).items()}


def _diagnostics(counted: Counted) -> Iterator[tuple[str, str, Series]]:
    for role, category in DRIFT_CATEGORIES.items():
        if series := {f.name: p for f, p in counted.by_column(daily_drift) if f.role == role}:
            yield "Kolmogorov-Smirnov", category, series
    moments = counted.of(count_moments)
    if moments and len(moments.products) > 1:
        labelled = counted.overview.labelled_by_day
        rows = np.where(labelled > 0, labelled, counted.overview.rows_by_day)
        for test in linear_tests(moments, lambda sums: sums[:-1]):
            needs_labels = test.category != "multicollinearity"
            series = dict(_withheld(test.statistics, rows) if needs_labels else test.statistics)
            yield test.title, test.category, series
    whole, days = counted.of(diagnose_residuals), counted.of(daily_residual_tests)
    for kind, (title, category) in TESTS.items():
        if whole and kind != "cramer_von_mises":
            series = {
                key: np.array([day[kind][key] if day else np.nan for day in days])
                for key in whole.statistics[kind]
            }
            yield title, category, series


def daily_performance(data: Dataset) -> Series:
    days, side, outcomes = data.graphed_days, data.sample.side, data.sample.outcomes
    if days and outcomes.actual is not None and outcomes.predicted is not None:
        known = np.isfinite(outcomes.actual) & np.isfinite(outcomes.predicted)
        rows = outcomes.actual[known], outcomes.predicted[known], side.weights_of(known)
        by_day = error_metrics(*rows, Coded(days.rows.codes[known], days.rows.size))
        return {name: values[:-1] for name, values in by_day.items()} if known.any() else {}
    if not days or not outcomes.label or not outcomes.decision:
        return {}
    confusion = tally(days.rows, outcomes.label, outcomes.decision, weights=side.weights)[
        :, :-1, :-1
    ]
    if not confusion.any():
        return {}
    positive, risk = data.target.positive, outcomes.risk
    series = classification.decision_metrics(confusion[:-1], positive)
    if positive is None or risk is None:
        return series
    labels = np.where(np.isnan(risk), 2, outcomes.label.codes).take(days.order)

    def daily_scores(label: int) -> Iterator[Ordered]:
        positions = np.flatnonzero(labels == label)
        rows = days.order.take(positions)
        scores, weights = risk.take(rows), side.weights_of(rows)
        for start, end in pairwise(positions.searchsorted(days.bounds).tolist()):
            yield Ordered.of(scores[start:end], None if weights is None else weights[start:end])

    if (labels < 2).any():
        rankings = map(Ranking, daily_scores(positive), daily_scores(1 - positive))
        series["auc"] = np.array(
            [day.auc() if day.has_both_classes else np.nan for day in rankings]
        )
    return series


def daily_residual_tests(data: Dataset) -> list[dict[str, dict[str, float]]]:
    if not data.graphed_days or (residuals := residuals_of(data)) is None:
        return []
    by_day = (residuals[rows] for rows in data.graphed_days.each())
    known = (day[np.isfinite(day)] for day in by_day)
    return [residual_tests(day) if len(day) >= LEAST_ROWS else {} for day in known]


def daily_index(data: Dataset, column: Column) -> tuple[str, np.ndarray] | None:
    if not data.graphed_days or column.by_day is None:
        return None
    coarse = column.bins.coarse
    baseline = coarse.collect(column.weights[:, :1])
    by_day = coarse.collect(column.by_day[:-1].T)
    filled = divergence.fill_empty(
        baseline / baseline.sum(),
        divide(by_day, by_day.sum(axis=0)),
        data.baseline.side.size.rows,
        np.diff(data.graphed_days.bounds),
    )
    return column.field.name, np.nansum(
        divergence.psi_terms(*filled).round(STABILITY_DIGITS), axis=0
    )


def daily_drift(data: Dataset, column: Column) -> tuple[Field, np.ndarray] | None:
    days, ordinal = data.graphed_days, column.bins.ordinal
    if not days or not ordinal:
        return None
    values, ends = ordinal.sample_by_row().take(days.order, mode="wrap"), days.bounds[1:].copy()
    for day, (start, end) in enumerate(pairwise(days.bounds.tolist())):
        of_day = values[start:end]
        of_day.sort()
        if of_day[-1] != of_day[-1]:
            ends[day] = start + np.searchsorted(of_day, np.nan)
    p_values = ks_p_values(ordinal.baseline, values, days.bounds[:-1], ends)
    return column.field, np.where(ends - days.bounds[:-1] >= LEAST_ROWS, p_values, np.nan)
