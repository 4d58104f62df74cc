"""Baseline against sample, column by column."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from monitors.findings.evidence import Status
from monitors.published.result import Bucket, ColumnStability, Finding, MonitorResult
from monitors.report import charts
from monitors.report.daily import Daily
from monitors.report.privacy import is_tiny

MOST_BUCKETS = 24
MOST_TRENDS = 6


@dataclass(frozen=True)
class Feature:
    name: str
    stability: ColumnStability
    finding: Finding | None
    is_score: bool
    buckets: list[Bucket]
    rest: Bucket | None
    """The sum of the levels that there is no room for."""

    @property
    def status(self) -> Status:
        return self.finding.status if self.finding else "not_assessed"


def features(result: MonitorResult) -> list[Feature]:
    """Worst first."""
    if is_tiny(result):
        return []
    judged = {own.subject: own for own in result.findings if own.measure == "psi"}
    found = [
        Feature(
            name,
            column,
            judged.get(name),
            result.provenance.roles.get(name) != "predictor",
            *_abridged(column.fine_stability_table),
        )
        for test in result.stability
        for name, column in test.values.items()
    ]
    order = get_args(Status)
    return sorted(
        found, key=lambda own: (order.index(own.status), -(own.stability.fine_stability_index or 0))
    )


def _abridged(buckets: list[Bucket]) -> tuple[list[Bucket], Bucket | None]:
    """Of many levels, the largest and those that add most to the index, largest first."""
    if len(buckets) <= MOST_BUCKETS + 1:
        return buckets, None
    by_size = sorted(buckets, key=lambda own: -(own.train_percent + own.eval_percent))
    by_index = sorted(by_size[MOST_BUCKETS // 3 :], key=lambda own: -(own.psi_calc or 0))
    rest = by_index[MOST_BUCKETS - MOST_BUCKETS // 3 :]
    left_out = {own.bucket for own in rest}
    sums = {
        key: sum(getattr(bucket, key) or 0 for bucket in rest)
        for key in Bucket.model_fields.keys() - {"bucket"}
    }
    shown = [own for own in by_size if own.bucket not in left_out]
    return shown, Bucket(bucket=f"{len(rest):,} more levels", **sums)


def trends(result: MonitorResult) -> list[tuple[str, charts.Chart]]:
    """The daily index of the worst columns, on one scale."""
    if result.stability_over_time is None:
        return []
    daily = Daily(result, result.stability_over_time)
    lines = [
        (feature.name, values)
        for feature in features(result)[:MOST_TRENDS]
        if (values := daily.values(feature.name)) is not None
    ]
    most = 1.08 * max([0.1, *(np.nanmax(values) for _, values in lines)])
    return [(line[0], charts.trend(daily.days, [line], limits=(0, most))) for line in lines]


def further_statistics(result: MonitorResult) -> dict[str, dict[str, float | None]]:
    """ModelOp's other figures for each column, by their title."""
    families = {
        "Kolmogorov-Smirnov p-value": result.data_drift + result.concept_drift,
        "Correlation with the label": result.linearity,
        "Variance inflation factor": result.multicollinearity,
    }
    return {
        title: {name: value for test in tests for name, value in test.values.items()}
        for title, tests in families.items()
        if tests
    }
