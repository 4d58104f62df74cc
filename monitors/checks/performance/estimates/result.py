"""Estimated performance, and the split of a measured drop, as a result holds them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import numpy as np
from pydantic import Field

from monitors.checks.check import Counted
from monitors.checks.performance.estimates.counts import ScoredRows, count_scored_rows
from monitors.checks.performance.estimates.estimator import (
    Cohort,
    EstimatesByMetric,
    Estimator,
    NoEstimate,
)
from monitors.checks.performance.measures import Measured, measure_baseline, measure_sample
from monitors.result_types.part import Interval, Part
from monitors.result_types.rounding import rounded_ends
from monitors.stats.intervals import Estimate
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE, ROWS

LEAST_DROP = 0.02
_IN_SAMPLE = "the baseline is the model's training data, and the sample has too few labels"


class Estimates(Part):
    """A classifier has the first six, a regression the last two."""

    n: int
    """The scored rows without a mature label."""
    auc: Interval | None = None
    accuracy: Interval | None = None
    precision: Interval | None = None
    recall: Interval | None = None
    f1_score: Interval | None = None
    event_rate: Interval | None = None
    mae: Interval | None = None
    rmse: Interval | None = None


class PeriodEstimates(Estimates):
    period: date


class EstimatedPerformance(Estimates):
    """Not measured. It holds only if outcomes follow the features as they did before."""

    periods: list[PeriodEstimates] = Field(default_factory=list)


class PerformanceDrop(Part):
    measure: Literal["auc", "r2"]
    baseline: float
    sample: float
    explained: Interval
    """The part of the drop that the changed population would have brought by itself."""
    unexplained: Interval


@dataclass(frozen=True)
class Unlabelled:
    n: int
    whole: EstimatesByMetric | NoEstimate
    by_period: dict[str, tuple[int, EstimatesByMetric]]


def estimate_unlabelled(counted: Counted) -> Unlabelled | None:
    """None when there is nothing to estimate, or no label anywhere."""
    tables = counted.of(count_scored_rows)
    sample, calendar = tables[1], counted.overview.calendar
    if sample is None or not any(table and table.counts[:, 1].any() for table in tables):
        return None
    whole = _cohort(sample, labelled=False)
    if (n := _rows(whole)) < LEAST_ROWS_TO_JUDGE:
        return None
    periods = {
        start: cohort
        for period, start in enumerate(calendar.starts if calendar else ())
        if _rows(cohort := _cohort(sample, labelled=False, period=period)) >= LEAST_ROWS_TO_JUDGE
    }
    in_sample = counted.overview.params.baseline_is == "training"
    try:
        found, *by_period = Estimator(counted, [1] if in_sample else [0, 1]).estimate(
            [whole, *periods.values()]
        )
    except NoEstimate as reason:
        return Unlabelled(n, NoEstimate(_IN_SAMPLE) if in_sample else reason, {})
    estimated = zip(periods.items(), by_period, strict=True)
    return Unlabelled(
        n,
        found,
        {
            start: (_rows(cohort), each)
            for (start, cohort), each in estimated
            if isinstance(each, dict)
        },
    )


def stored_estimates(counted: Counted) -> Iterator[tuple[str, Part]]:
    """The keys that this run has."""
    unlabelled = counted.derived(estimate_unlabelled)
    if unlabelled and isinstance(unlabelled.whole, dict):
        periods = [
            PeriodEstimates(period=date.fromisoformat(start), n=n, **_intervals(metrics))
            for start, (n, metrics) in unlabelled.by_period.items()
        ]
        yield (
            "estimated_performance",
            EstimatedPerformance(n=unlabelled.n, periods=periods, **_intervals(unlabelled.whole)),
        )
    if drop := _split_drop(counted):
        yield "performance_drop", drop


def _split_drop(counted: Counted) -> PerformanceDrop | None:
    """The baseline alone says what the labelled sample should have shown."""
    before, now = counted.of(measure_baseline), counted.of(measure_sample)
    sample = counted.of(count_scored_rows)[1]
    if not (before and now and sample) or before.is_ranked != now.is_ranked:
        return None
    earlier, later = _headline(before), _headline(now)
    if not earlier - later >= LEAST_DROP or counted.overview.params.baseline_is == "training":
        return None
    try:
        (expected,) = Estimator(counted, [0]).estimate([_cohort(sample, labelled=True)])
    except NoEstimate:
        return None
    if isinstance(expected, NoEstimate):
        return None
    if now.errors:
        scale = (1 - later) / now.errors["rmse"] ** 2
        value, high, low = (1 - scale * end**2 for end in expected["rmse"])
    else:
        value, low, high = expected["auc"]
    return PerformanceDrop(
        measure="r2" if now.errors else "auc",
        baseline=round(earlier, 4),
        sample=round(later, 4),
        explained=Interval(
            **rounded_ends(Estimate(earlier - value, earlier - high, earlier - low))
        ),
        unexplained=Interval(**rounded_ends(Estimate(value - later, low - later, high - later))),
    )


def _headline(measured: Measured) -> float:
    return measured.errors["r2_score"] if measured.errors else measured.auc or np.nan


def _cohort(sample: ScoredRows, *, labelled: bool, period: int | None = None) -> Cohort:
    counts = sample.counts[:, int(labelled)]
    drawn = (sample.cells >= 0) & (np.isnan(sample.outcomes[0]) != labelled)
    if period is None:
        return Cohort(counts.sum(axis=0), drawn)
    return Cohort(counts[period], drawn & (sample.periods == period))


def _rows(cohort: Cohort) -> int:
    return int(cohort.counts[:, ROWS].sum())


def _intervals(metrics: EstimatesByMetric) -> dict[str, Any]:
    return {name: Interval(**rounded_ends(estimate)) for name, estimate in metrics.items()}
