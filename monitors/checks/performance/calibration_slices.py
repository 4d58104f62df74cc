"""Observed over expected in each bucket of each predictor, against the rest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitors.checks.check import Counted
from monitors.data.bins.column import Column
from monitors.data.buckets import in_words
from monitors.data.dataset import Dataset
from monitors.findings.evidence import Evidence, Impact
from monitors.findings.screening import worst_of
from monitors.stats.calibration import against_the_rest
from monitors.stats.sampling import ROWS

LEAST_ROWS = 30


@dataclass(frozen=True)
class SliceSums:
    name: str
    labels: list[str]
    rows: np.ndarray
    sums: np.ndarray
    """By bucket: observed, expected and the variance."""
    design_effect: float


def count_slice_outcomes(data: Dataset, column: Column) -> SliceSums | None:
    if column.field.role != "predictor" or data.expectation is None:
        return None
    fine, design = column.bins.fine, data.sample.design
    sums = fine.collect(data.expectation.by(column.bins.cells[1], design.undivided)[0])
    rows = fine.collect(design.whole.total(column.counts.by_part[1]))[:, ROWS]
    return SliceSums(
        column.field.name, fine.labels, rows, sums, design.whole.design_effect(data.expectation.icc)
    )


def slice_calibration(counted: Counted) -> Iterator[Evidence]:
    is_regression = counted.overview.target.task == "regression"
    measure = "slice_actual_over_predicted" if is_regression else "slice_observed_over_expected"
    what = "actual over predicted" if is_regression else "observed over expected events"
    for column in counted.by_column(count_slice_outcomes):
        observed, expected, variance = column.sums.T
        estimate, p_values = against_the_rest(observed, expected, variance * column.design_effect)
        is_large = np.minimum(column.rows, column.rows.sum() - column.rows) >= LEAST_ROWS
        if not len(judged := np.flatnonzero(is_large & np.isfinite(estimate.low))):
            continue
        worst, p_value = worst_of(
            estimate.value[judged], p_values[judged], counted.limits.rule(measure, column.name)
        )
        i = judged[worst]
        # Of two buckets, each is the other's rest, and the smaller is the likelier culprit.
        if len(judged) == len(column.rows) == 2:
            i = int(column.rows.argmin())
        yield Evidence(
            "performance",
            f"{column.name}={column.labels[i]}",
            measure,
            *estimate.at(i),
            column.rows[i] / column.design_effect,
            f"For {in_words(column.labels[i])} in {column.name}, {what} is "
            f"{estimate.value[i]:.2f} times that of the other rows",
            p_value,
            "screen",
            column=column.name,
            topic=column.name,
            impact=Impact(
                column.rows[i], f"labelled rows have {in_words(column.labels[i])} in {column.name}"
            ),
        )
