"""Observed over expected in each bucket of each predictor, against the rest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitors.checks.check import Counted
from monitors.data.bins.column import Column
from monitors.data.buckets import in_words
from monitors.data.dataset import Dataset
from monitors.data.privacy import are_few
from monitors.findings.evidence import Evidence, Impact
from monitors.findings.screening import worst_of
from monitors.stats.calibration import against_the_rest
from monitors.stats.intervals import divide
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE


@dataclass(frozen=True)
class SliceSums:
    name: str
    labels: list[str]
    rows: np.ndarray
    """Those with a label."""
    sums: np.ndarray
    """By bucket: observed, expected and the variance."""
    design_effect: float


def count_slice_outcomes(data: Dataset, column: Column) -> SliceSums | None:
    if not column.may_slice(data.params) or data.expectation is None:
        return None
    fine, design = column.bins.fine, data.sample.design
    sums = fine.collect(data.expectation.by(column.bins.cells[1], design.undivided)[0])
    if data.target.is_coarse:
        if (before := _in_baseline(data, column)) is None:
            return None
        sums = _allowing_for(before, sums)
    rows = column.labelled_rows(1)
    return SliceSums(
        column.field.name, fine.labels, rows, sums, design.whole.design_effect(data.expectation.icc)
    )


def _in_baseline(data: Dataset, column: Column) -> np.ndarray | None:
    if (before := data.baseline_expectation) is None:
        return None
    design = data.baseline.design.undivided
    sums = column.bins.fine.collect(before.by(column.bins.cells[0], design)[0])
    sums[are_few(column.labelled_rows(0))] = 0
    return sums * [1, 1, design.whole.design_effect(before.icc)]


def _allowing_for(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """A grade pools rows of unlike risk, so a slice is held to its own ratio in the baseline."""
    unit = divide(before[:, 2].sum(), before[:, 1].sum())
    factor = (before[:, 0] + unit) / (before[:, 1] + unit)
    expected = now[:, 1] * factor
    variance = now[:, 2] * factor + expected**2 * unit / (before[:, 0] + unit)
    return np.column_stack([now[:, 0], expected, variance])


def slice_calibration(counted: Counted) -> Iterator[Evidence]:
    is_regression = counted.overview.target.task == "regression"
    measure = "slice_actual_over_predicted" if is_regression else "slice_observed_over_expected"
    what = "actual over predicted" if is_regression else "observed over expected events"
    for column in counted.by_column(count_slice_outcomes):
        observed, expected, variance = column.sums.T
        estimate, p_values = against_the_rest(observed, expected, variance * column.design_effect)
        is_large = np.minimum(column.rows, column.rows.sum() - column.rows) >= LEAST_ROWS_TO_JUDGE
        if not len(judged := np.flatnonzero(is_large & np.isfinite(estimate.low))):
            continue
        worst, p_value = worst_of(
            estimate.value[judged], p_values[judged], counted.limits.criterion(measure, column.name)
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
            "listed_if_raised",
            column=column.name,
            topic=column.name,
            impact=Impact(
                column.rows[i], f"labelled rows have {in_words(column.labels[i])} in {column.name}"
            ),
        )
