"""The measures, curves and slices that a result holds."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from monitors.checks.check import Counted
from monitors.checks.performance.error_slices import Slice, worst_slices
from monitors.checks.performance.estimates.result import (
    EstimatedPerformance,
    PerformanceDrop,
    stored_estimates,
)
from monitors.checks.performance.lift import Lift, measure_lift
from monitors.checks.performance.measures import Deciles, Measured, measure_baseline, measure_sample
from monitors.data.outcomes.rows import Target
from monitors.result_types.part import Listed, Part, listing_keys
from monitors.result_types.rounding import count, rounded, rounded_all, rounded_ends
from monitors.stats import classification


class Performance(Part):
    """A classifier has the first group of keys, a regression the last three."""

    accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1_score: float | None = None
    auc: float | None = None
    auc_source: Literal["probabilities", "scores", "labels"] | None = None
    confusion_matrix: list[dict[str, float]] = Field(default_factory=list)
    """Shares of the labelled rows: one entry an actual class, keyed by predicted class."""
    rmse: float | None = None
    mae: float | None = None
    r2_score: float | None = None


class RocPoint(Part):
    fpr: float
    tpr: float


class PrecisionAtRecall(Part):
    recall: float
    precision: float


class Decile(Part):
    decile: int
    count: int | float
    predicted: float
    observed: float
    low: float
    high: float


class Segment(Part):
    column: str
    segment: str
    n: int
    error_rate: float
    low: float
    high: float
    overall_error_rate: float
    expected_error_rate: float


class PerformanceTest(Listed):
    values: Performance


class PerformanceResult(Part):
    performance: list[PerformanceTest] = Field(default_factory=list)
    baseline_performance: Performance | None = None
    labelled_share: float | None = None
    gini: float | None = None
    ks_separation: float | None = None
    brier_score: float | None = None
    roc: list[RocPoint] = Field(default_factory=list)
    average_precision: float | None = None
    """With the curve, where under a tenth of the labels are positive."""
    baseline_average_precision: float | None = None
    precision_recall: list[PrecisionAtRecall] = Field(default_factory=list)
    lift: Lift | None = None
    """Of a regression."""
    calibration: list[Decile] = Field(default_factory=list)
    performance_by_segment: list[Segment] = Field(default_factory=list)
    estimated_performance: EstimatedPerformance | None = None
    performance_drop: PerformanceDrop | None = None


def summarise(counted: Counted) -> PerformanceResult:
    target, sample = counted.overview.target, counted.of(measure_sample)
    optional: dict[str, Any] = dict(stored_estimates(counted))
    if sample is None:
        return PerformanceResult(labelled_share=0.0, **optional)
    kind = "regression" if sample.errors else "classification"
    keys = listing_keys(f"{kind.capitalize()} Metrics", "performance", f"{kind}_metrics")
    if baseline := counted.of(measure_baseline):
        optional["baseline_performance"] = _values(baseline, target)
        if baseline.average_precision is not None and sample.average_precision is not None:
            optional["baseline_average_precision"] = rounded(baseline.average_precision)
    if lift := counted.of(measure_lift):
        optional |= {"lift": lift, "gini": lift.model.gini}
    if sample.deciles:
        optional |= _calibration(sample.deciles)
    optional |= _curves(sample)
    if (slices := worst_slices(counted)) is not None:
        optional["performance_by_segment"] = list(map(_segment, slices))
    return PerformanceResult(
        performance=[PerformanceTest(**keys, values=_values(sample, target))],
        labelled_share=rounded(sample.labelled_share),
        **optional,
    )


def _values(measured: Measured, target: Target) -> Performance:
    if measured.confusion is None:
        return Performance.model_validate(rounded_all(measured.errors or {}))
    values: dict[str, Any] = rounded_all(
        classification.decision_metrics(measured.confusion, target.positive)
    )
    if target.positive is not None:
        values["auc"] = rounded(measured.auc)
        values["auc_source"] = (
            "probabilities" if measured.deciles else "scores" if measured.is_ranked else "labels"
        )
    shares = measured.confusion / measured.confusion.sum()
    met = np.flatnonzero(shares.any(axis=0) | shares.any(axis=1) | (target.positive is not None))
    values["confusion_matrix"] = [
        {target.classes[column]: rounded(shares[row, column]) for column in met} for row in met
    ]
    return Performance(**values)


def _calibration(deciles: Deciles) -> dict[str, Any]:
    observed = deciles.observed.estimate()
    return {
        "brier_score": rounded(deciles.brier_score),
        "calibration": [
            Decile(
                decile=i + 1,
                count=count(weight),
                predicted=round(float(deciles.predicted[i]), 4),
                **rounded_ends(observed.at(i), "observed"),
            )
            for i, weight in enumerate(deciles.weights)
        ],
    }


def _curves(sample: Measured) -> dict[str, Any]:
    curves: dict[str, Any] = {}
    if sample.auc is not None and sample.roc is not None:
        curves["gini"] = rounded(2 * sample.auc - 1)
        curves["ks_separation"] = rounded(sample.separation)
        curves["roc"] = [
            RocPoint(fpr=round(fpr, 4), tpr=round(tpr, 4)) for fpr, tpr in sample.roc.tolist()
        ]
    if sample.roc is not None and sample.precisions is not None:
        points = np.column_stack([sample.roc[:, 1], sample.precisions])[1:].round(4).tolist()
        curves["average_precision"] = rounded(sample.average_precision)
        curves["precision_recall"] = [PrecisionAtRecall(recall=r, precision=p) for r, p in points]
    return curves


def _segment(found: Slice) -> Segment:
    return Segment(
        column=found.column,
        segment=found.bucket,
        n=round(found.errors.n),
        **rounded_ends(found.errors.estimate(), "error_rate"),
        overall_error_rate=round(float(found.overall), 4),
        expected_error_rate=round(float(found.expected), 4),
    )
