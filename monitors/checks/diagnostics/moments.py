"""Sums of products of the sample's numerical predictors, in one pass over batches of rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from monitors.data.dataset import Dataset
from monitors.stats import linear
from riskmon_core.numbers import HUGE

_CELLS_A_BATCH = 1 << 21
_MANY_DAYS = 100
_MOST_DAILY_CELLS = 1 << 22


@dataclass(frozen=True)
class Moments:
    """The first axis of each array is the day, with one more entry for rows that have none."""

    names: list[str]
    products: np.ndarray
    """Of [1, x...], over the rows that have every x."""
    with_label: np.ndarray | None
    """The sums that `linear.pearson` takes, over the rows that have the label and that x."""
    with_squared_residual: np.ndarray | None
    """Of [1, x..., residual²]. This and the next are for a regression, and unweighted."""
    with_residual: np.ndarray | None
    """Of [x..., x² but for the first, residual]."""


@dataclass(frozen=True)
class LinearTest:
    title: str
    category: str
    kind: str
    statistics: dict[str, np.ndarray]


def linear_tests(
    moments: Moments, pick: Callable[[np.ndarray], np.ndarray]
) -> Iterator[LinearTest]:
    """`pick` takes sums by day to those that are wanted: their total, or each day's."""

    def by_predictor(values: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(moments.names, values.T, strict=True))

    if moments.with_label is not None:
        pearson = by_predictor(linear.pearson(pick(moments.with_label)))
        yield LinearTest("Pearson Correlation", "linearity", "pearson_correlation", pearson)
    factors = by_predictor(linear.inflation_factors(pick(moments.products)))
    yield LinearTest(
        "Variance Inflation Factor", "multicollinearity", "variance_inflation_factor", factors
    )
    if moments.with_squared_residual is not None and moments.with_residual is not None:
        squared = pick(moments.with_squared_residual)
        yield LinearTest(
            "Breusch-Pagan", "homoscedasticity", "breusch_pagan", linear.breusch_pagan(squared)
        )
        engle = linear.engle(pick(moments.with_residual), squared[..., 0, 0])
        yield LinearTest(
            "Engle's Lagrange Multiplier", "homoscedasticity", "engle_lagrange_multiplier", engle
        )


def count_moments(data: Dataset) -> Moments | None:
    names = [field.name for field in data.roles.predictors if field.is_numerical]
    if not names:
        return None
    outcomes, width = data.sample.outcomes, len(names)
    is_regression = outcomes.actual is not None and outcomes.predicted is not None
    days = data.graphed_days
    n_parts = days.rows.size if days and days.rows.size * width**2 <= _MOST_DAILY_CELLS else 1
    products = np.zeros((n_parts, width + 1, width + 1))
    with_label = np.zeros((n_parts, 6, width))
    with_squared = np.zeros((n_parts, width + 2, width + 2)) if is_regression else None
    with_residual = np.zeros((n_parts, 2 * width, 2 * width)) if is_regression else None
    label = _centred_label(data)

    for rows, parts, x, centres in _batches(data, names, n_parts):
        known = (x[1:] < HUGE) & (x[1:] > -HUGE)
        complete = np.logical_and.reduce(known)
        if not complete.all():
            x[1:][~known] = 0
        weights = x[0] if data.sample.weights is None else data.sample.weights[rows]
        plain = data.sample.weights is None and complete.all()
        _add_products(products, x if plain else x * np.sqrt(weights * complete), parts)
        if label is not None:
            y = label[rows]
            has_label = np.isfinite(y)
            powers = np.where(has_label, y, 0) ** np.arange(3)[:, None] * (weights * has_label)
            _add_label_sums(with_label, x[1:], None if complete.all() else known, powers, parts)
        if with_squared is not None and with_residual is not None:
            assert outcomes.actual is not None and outcomes.predicted is not None
            residual = outcomes.actual[rows] - outcomes.predicted[rows]
            usable = complete & np.isfinite(residual)
            stack = np.empty((2 * width, len(residual)))
            np.square(np.add(x[1:], centres, stack[:width])[1:], stack[width:-1])
            stack[-1] = residual
            stack[:, ~usable] = x[:, ~usable] = 0
            _add_products(with_squared, np.vstack([x, stack[-1] ** 2]), parts)
            _add_products(with_residual, stack, parts)
    return Moments(
        names, products, None if label is None else with_label, with_squared, with_residual
    )


def _centred_label(data: Dataset) -> np.ndarray | None:
    """A regression's label, or whether a binary one is positive. NaN where it is missing."""
    outcomes, positive = data.sample.outcomes, data.target.positive
    if outcomes.label and positive is not None:
        return np.append(np.eye(2)[positive], np.nan).astype(np.float32).take(outcomes.label.codes)
    return None if outcomes.actual is None else outcomes.actual - _centre(outcomes.actual)


def _batches(
    data: Dataset, names: list[str], n_parts: int
) -> Iterator[tuple[slice | np.ndarray, list[tuple[int, slice]], np.ndarray, np.ndarray]]:
    """Each batch: its rows, grouped by day; each day's span; [1, x - centre...]; the centres."""
    centres = np.full((len(names), 1), np.nan)
    # Each day of a batch costs the same few calls, however few its rows.
    batch_rows = max(_CELLS_A_BATCH * (3 if n_parts > _MANY_DAYS else 1) // len(names), 1024)
    for span, columns in data.sample.side.number_batches(names, batch_rows):
        rows: slice | np.ndarray = span
        order, parts = None, [(0, slice(None))]
        if data.days and n_parts > 1:
            codes = data.days.rows.codes[span]
            order = np.argsort(codes, kind="stable")
            bounds = np.append(0, np.cumsum(np.bincount(codes))).tolist()
            parts = [
                (day, slice(*bounds[day : day + 2]))
                for day in np.flatnonzero(np.diff(bounds)).tolist()
            ]
            rows = span.start + order
        x = np.empty((len(names) + 1, len(columns[0])))
        x[0] = 1
        for position, column in enumerate(columns):
            # Sums of squares lose their digits unless each column is moved near zero.
            if np.isnan(centres[position, 0]):
                centres[position] = _centre(column)
            np.subtract(
                column if order is None else column.take(order, mode="wrap"),
                centres[position],
                x[position + 1],
            )
        yield rows, parts, x, np.nan_to_num(centres)


def _centre(values: np.ndarray) -> float:
    """One of the values near their middle, so that a constant column becomes exactly zero."""
    finite = values[np.abs(values) < HUGE]
    few = np.sort(finite[:: len(finite) // 64 + 1])
    return float(few[len(few) // 2]) if len(few) else np.nan


def _add_label_sums(
    totals: np.ndarray,
    x: np.ndarray,
    known: np.ndarray | None,
    powers: np.ndarray,
    parts: list[tuple[int, slice]],
) -> None:
    """`powers` are 1, y and y², under the weights. `known` is None where every x is."""
    days, spans = [part for part, _ in parts], [span for _, span in parts]
    if known is None:
        starts = [span.start or 0 for span in spans]
        totals[days, :3] += np.add.reduceat(powers, starts, axis=1).T[..., None]
    else:
        totals[days, :3] += [powers[:, span] @ known[:, span].T for span in spans]
    totals[days, 3:5] += [powers[:2, span] @ x[:, span].T for span in spans]
    totals[days, 5] += [x[:, span] ** 2 @ powers[0, span] for span in spans]


def _add_products(
    totals: np.ndarray, variables: np.ndarray, parts: list[tuple[int, slice]]
) -> None:
    for part, span in parts:
        totals[part] += variables[:, span] @ variables[:, span].T
