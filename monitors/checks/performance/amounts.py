"""A regression's error ratio and calibration slope. Inflation that it follows raises neither."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.lift import Labelled
from monitors.data.dataset import Dataset
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Evidence
from monitors.findings.phrases import percent, ratio_phrase
from monitors.stats.amounts import BinSums, are_amounts, poisson_slope, relative_error
from monitors.stats.intervals import UNKNOWN, Estimate, divide, p_no_change
from monitors.stats.ordered import Ordered
from monitors.stats.regression import around, around_on_log_scale
from monitors.stats.sampling import Sampling
from monitors.stats.tally import MOST_COMPARED_EDGES, Coded, tally

_BINS = 128
_LEAST_PREDICTION = 0.01
"""As a share of the mean. On the log scale, those below it would have too much leverage."""
Fit = Callable[[BinSums], tuple[float, np.ndarray] | None]


class Statistic(NamedTuple):
    value: float
    row_variance: float
    n: float


class BinnedAmounts:
    """Sums of 1 and two variables, from which `fit` takes a statistic and its influence."""

    def __init__(self, rows: Labelled, bins: Coded, fit: Fit, *variables: np.ndarray) -> None:
        design, (first, second) = rows.scored.design, map(rows.spread, variables)
        self.sums, self.fit, self.icc = design.moments(bins, first, second), fit, 0.0
        if design.clusters and (found := fit(self.sums.within(design.whole))):
            constant, *factors = np.pad(found[1], ((0, 1), (0, 0)))[bins.codes].T
            self.icc = design.icc(constant + factors[0] * first + factors[1] * second)

    def within(self, side: Sampling) -> Statistic | None:
        found = self.fit(sums := self.sums.within(side))
        return found and Statistic(
            found[0], sums.row_variance(found[1]), sums.size / side.design_effect(self.icc)
        )


def count_relative_errors(data: Dataset) -> list[BinnedAmounts | None]:
    is_exact = data.params.calibration in (None, "exact")
    return [_by_label(rows, is_exact) if rows else None for rows in map(Labelled.of, data.sides)]


def _by_label(rows: Labelled, is_exact: bool) -> BinnedAmounts:
    """Rates under the exposure's weights add up to the rows' totals."""
    mean = partial(np.average, weights=rows.weights)
    labels, errors, pull = rows.actual - mean(rows.actual), rows.actual - rows.predicted, 0.0
    if not is_exact:
        # Such predictions are meant to be off in level, which must not count as an error.
        level = mean(rows.predicted)
        shares = rows.predicted / level if are_amounts(rows.predicted) and level > 0 else 1.0
        errors -= shares * mean(errors)
        # A row also moves that level. This adds up to 0, and carries its influence.
        pull = errors * mean(shares * np.sign(errors))
    # With an edge at the mean, the whole table's figure is exact.
    ends = np.union1d(Ordered.of(labels).quantiles(np.linspace(0, 1, MOST_COMPARED_EDGES)), [0])
    fit = partial(relative_error, ends=np.append(ends[0], ends))
    return BinnedAmounts(rows, rows.coded(labels, ends[:-1]), fit, labels, np.abs(errors) - pull)


def count_slopes(data: Dataset) -> list[BinnedAmounts | None] | None:
    tables = list(map(Labelled.of, data.sides))
    for rows in filter(None, tables):
        if rows.predicted.min() < 0 or not rows.predicted.any() or not are_amounts(rows.actual):
            return None
    return [_by_prediction(rows) if rows else None for rows in tables]


def _by_prediction(rows: Labelled) -> BinnedAmounts:
    least = _LEAST_PREDICTION * np.average(rows.predicted, weights=rows.weights)
    logs = np.log(np.maximum(rows.predicted, least))
    codes = ((logs - logs.min()) * ((_BINS - 1) / (np.ptp(logs) or 1))).astype(np.uint8)
    means = divide(*(tally(Coded(codes, _BINS), weights=x) for x in (logs, None)))
    bins = Coded(rows.spread(codes, _BINS), _BINS + 1)
    return BinnedAmounts(
        rows, bins, partial(poisson_slope, logs=means), rows.actual, rows.predicted
    )


def _within(tables: list[BinnedAmounts | None], scope: Scope) -> list[Statistic | None]:
    return [x.within(side) if x else None for x, side in zip(tables, scope.sides, strict=True)]


def log_slopes(counted: Counted, scope: Scope) -> list[Estimate] | None:
    """The baseline's and the sample's. None unless the predictions are amounts with a logarithm."""
    if (tables := counted.of(count_slopes)) is None:
        return None
    fits = _within(tables, scope)
    spread = max((fit.row_variance for fit in fits if fit), default=0)
    return [around(fit.value, spread, fit.n) if fit else UNKNOWN for fit in fits]


def error_ratio(counted: Counted, scope: Scope) -> Iterator[Evidence]:
    before, now = _within(counted.of(count_relative_errors), scope)
    if not before or not now:
        return
    # A table that happens to lack large values would look too sure by its own errors alone.
    spread, n = max(before.row_variance, now.row_variance), 1 / (1 / before.n + 1 / now.n)
    # Errors that are mere rounding have no ratio to speak of.
    change = around_on_log_scale(max(now.value, 1e-6) / max(before.value, 1e-6), spread, n)
    shares = f"{percent(before.value)} to {percent(now.value)} of a flat prediction's"
    statement = f"The mean absolute error went from {shares}{ratio_phrase(change.value)}"
    p_value = p_no_change(change)
    yield Evidence(
        "performance", "errors", "error_ratio", *change, now.n, statement, p_value, "must_pass"
    )
