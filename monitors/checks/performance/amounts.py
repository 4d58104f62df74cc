"""A regression's error ratio and calibration slope. Inflation raises neither."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.lift import Labelled
from monitors.data.dataset import Dataset
from monitors.data.sampling.design import SamplingDesign
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Evidence
from monitors.findings.phrases import percent, ratio_phrase
from monitors.stats.amounts import BinSums, poisson_slope, relative_error
from monitors.stats.intervals import UNKNOWN, Estimate, p_no_change
from monitors.stats.ordered import Ordered
from monitors.stats.regression import around, around_on_log_scale
from monitors.stats.sampling import Sampling
from monitors.stats.tally import Coded

_BINS = 128
_LEAST_PREDICTION = 0.01
"""As a share of the mean. On the log scale, those below it would have too much leverage."""


class Statistic(NamedTuple):
    value: float
    row_variance: float
    n: float


@dataclass(frozen=True)
class AmountCounts:
    by_label: BinSums
    """Of the rows' totals, whatever their exposure, less their mean."""
    ends: np.ndarray
    by_prediction: BinSums | None = None
    """None where values can be negative."""
    log_sums: np.ndarray | None = None
    error_icc: float = 0.0
    slope_icc: float = 0.0

    def relative_error(self, side: Sampling) -> Statistic | None:
        sums = self.by_label.within(side)
        return _statistic(sums, relative_error(sums, self.ends), side, self.error_icc)

    def slope(self, side: Sampling) -> Statistic | None:
        if self.by_prediction is None or self.log_sums is None:
            return None
        sums = self.by_prediction.within(side)
        found = poisson_slope(sums, side.total(self.log_sums))
        return _statistic(sums, found, side, self.slope_icc)


def _statistic(
    sums: BinSums, found: tuple[float, np.ndarray] | None, side: Sampling, icc: float
) -> Statistic | None:
    return found and Statistic(
        found[0], sums.row_variance(found[1]), sums.size / side.design_effect(icc)
    )


def count_amounts(data: Dataset) -> list[AmountCounts | None]:
    is_exact = data.params.calibration in (None, "exact")
    return [_count(rows, is_exact) if rows else None for rows in map(Labelled.of, data.sides)]


def _count(rows: Labelled, is_exact: bool) -> AmountCounts:
    design, exposure = rows.scored.design, rows.scored.side.exposure
    is_never_negative = min(rows.actual.min(), rows.predicted.min()) >= 0 and rows.predicted.any()
    actual, mean = (np.average(x, weights=rows.weights) for x in (rows.actual, rows.predicted))
    predicted = rows.predicted
    if not is_exact:
        # Such predictions are meant to be off in level, which must not count as an error.
        predicted = predicted * (actual / mean) if is_never_negative else predicted + actual - mean
    totals, errors, by_row = rows.totals, np.abs(rows.actual - predicted), design
    if exposure is not None:
        errors *= exposure[rows.rows]
        by_row = replace(design, weights=design.weighted(1 / exposure))
    weights = None if by_row.weights is None else by_row.weights[rows.rows]
    totals = totals - np.average(totals, weights=weights)
    # With an edge at the mean, the whole table's figure is exact.
    ends = np.unique(np.append(Ordered.of(totals).quantiles(np.linspace(0, 1, _BINS)), 0))
    bins, variables = rows.coded(totals, ends[:-1]), (rows.spread(totals), rows.spread(errors))
    by_label, ends = by_row.moments(bins, *variables), np.append(ends[0], ends)
    found = relative_error(by_label.within(design.whole), ends)
    counts = AmountCounts(by_label, ends, error_icc=_icc(by_row, found, bins, variables))
    if not is_never_negative:
        return counts

    logs = np.log(np.maximum(rows.predicted, _LEAST_PREDICTION * mean))
    codes = (logs - logs.min()) * ((_BINS - 1) / (np.ptp(logs) or 1))
    bins = Coded(rows.spread(codes.astype(np.uint8), _BINS), _BINS + 1)
    variables = rows.spread(rows.actual), rows.spread(rows.predicted)
    sums, log_sums = design.moments(bins, *variables), design.sum(rows.spread(logs), bins)[:, :-1]
    found = poisson_slope(sums.within(design.whole), design.whole.total(log_sums))
    icc = _icc(design, found, bins, variables)
    return replace(counts, by_prediction=sums, log_sums=log_sums, slope_icc=icc)


def _icc(
    design: SamplingDesign,
    found: tuple[float, np.ndarray] | None,
    bins: Coded,
    variables: tuple[np.ndarray, np.ndarray],
) -> float:
    if not design.clusters or found is None:
        return 0.0
    constant, *factors = np.pad(found[1], ((0, 1), (0, 0)))[bins.codes].T
    return design.icc(constant + factors[0] * variables[0] + factors[1] * variables[1])


def _sides(counted: Counted, scope: Scope) -> list[tuple[AmountCounts | None, Sampling]]:
    return list(zip(counted.of(count_amounts), scope.sides, strict=True))


def log_slopes(counted: Counted, scope: Scope) -> list[Estimate] | None:
    """The baseline's and the sample's. None where values can be negative."""
    sides = _sides(counted, scope)
    if any(counts and counts.by_prediction is None for counts, _ in sides):
        return None
    fits = [counts and counts.slope(side) for counts, side in sides]
    spread = max((fit.row_variance for fit in fits if fit), default=0)
    return [around(fit.value, spread, fit.n) if fit else UNKNOWN for fit in fits]


def error_ratio(counted: Counted, scope: Scope) -> Iterator[Evidence]:
    before, now = (
        counts and counts.relative_error(side) for counts, side in _sides(counted, scope)
    )
    if not before or not now:
        return
    # A table that happens to lack large values would look too sure by its own errors alone.
    spread, n = max(before.row_variance, now.row_variance), 1 / (1 / before.n + 1 / now.n)
    # Errors that are mere rounding have no ratio to speak of.
    change = around_on_log_scale(max(now.value, 1e-6) / max(before.value, 1e-6), spread, n)
    statement = (
        f"The mean absolute error went from {percent(before.value)} to {percent(now.value)} of the "
        f"labels' mean distance from their mean{ratio_phrase(change.value)}"
    )
    p_value = p_no_change(change)
    yield Evidence(
        "performance", "errors", "error_ratio", *change, now.n, statement, p_value, "must_pass"
    )
