"""Missing and unreadable values, repeated rows, and rows that tests leave out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from monitors.data.bins.binned import CellKinds
from monitors.data.bins.column import CellCounts, Column
from monitors.data.dataset import Dataset
from monitors.data.sampling.draw import content_hashes
from monitors.data.sampling.identifiers import combined, hash_column
from monitors.data.side import Side
from monitors.stats.tally import Coded
from riskmon_core.numbers import parse_numbers

OVER_TIME = "the graphs over time"
_ACCIDENTAL = 0.01
"""Identifiers that repeat in fewer rows than this were meant to be unique."""


@dataclass(frozen=True)
class ColumnQuality:
    cells: CellCounts
    kinds: CellKinds
    unparsed: np.ndarray
    """The counts of the words that stand for no code, in both tables."""
    is_in_sample: np.ndarray
    """By cell."""
    missing_icc: float


@dataclass(frozen=True)
class LeftOutCounts:
    column: str
    tests: str
    counts: np.ndarray
    """Of the sample by part: the rows that have a value, then those without."""


def count_column_quality(data: Dataset, column: Column) -> ColumnQuality:
    bins, side, icc = column.bins, data.side_for_clusters, 0.0
    if (design := data.sides[side].design).clusters:
        is_missing = bins.kinds.missing.take(bins.cells[side].codes)
        icc = design.icc_of_shares(Coded(is_missing.view(np.uint8), 2))
    return ColumnQuality(column.counts, bins.kinds, bins.unparsed, column.weights[:, 1] > 0, icc)


def count_untested_unparsed(data: Dataset) -> dict[str, np.ndarray]:
    """Words in the numerical predictors that only a model reads."""

    def count(side: Side, name: str) -> np.ndarray:
        rows = parse_numbers(side.table.column(name)).is_unparsed if name in side.table else None
        return side.count(None if rows is None else side.keep(rows))

    return {
        field.name: count(data.baseline.side, field.name) + count(data.sample.side, field.name)
        for field in data.roles.with_role("predictor")
        if data.model and field.is_numerical and not field.drift_candidate
    }


def count_left_out(data: Dataset) -> list[LeftOutCounts]:
    outcomes, found = data.sample.outcomes, []
    if score := data.roles.only("score"):
        if outcomes.decision:
            found.append((score.name, "performance and bias", _has_last_code(outcomes.decision)))
        elif outcomes.predicted is not None:
            found.append((score.name, "performance and bias", np.isnan(outcomes.predicted)))
    if (column := data.params.probability_column) and outcomes.risk is not None:
        found.append((column, "AUC, calibration and segments", np.isnan(outcomes.risk)))
    for groups in data.groups:
        is_missing = _has_last_code(groups.with_unknown.rows)
        is_missing[list(groups.withheld_rows)] = False
        found.append((groups.name, "the bias tests of that class", is_missing))
    found += [
        (groups.name, "the bias tests of that class", ~groups.is_known)
        for groups in data.memberships
        if not groups.is_assumed
    ]
    if date := data.roles.only("prediction_date"):
        undated = (
            _has_last_code(data.days.rows)
            if data.days
            else np.ones(data.sample.design.n_rows, bool)
        )
        found.append((date.name, OVER_TIME, undated))
    return [
        LeftOutCounts(name, tests, data.sample.design.count(Coded(rows.view(np.uint8), 2)))
        for name, tests, rows in found
        if rows.any()
    ]


def count_stray_dates(data: Dataset) -> int:
    return data.days.n_stray if data.days else 0


def count_repeats(data: Dataset) -> tuple[list[str], np.ndarray] | None:
    """The identifiers, and the counts of the sample's first and repeated rows.

    Where they repeat as a rule, as in a panel, a row is a repeat only if its predictors repeat too.
    """
    side = data.sample.side
    names = [field.name for field in data.roles.with_role("identifier") if field.name in side.table]
    if not names:
        return None
    keys, known = np.zeros(side.size.rows, np.uint64), np.ones(side.size.rows, bool)
    for name in names:
        hashes = side.keep(hash_column(side.table, name))
        keys, known = combined(keys, hashes), known & (hashes > 0)
    if data.days:
        keys = combined(keys, data.days.rows.codes.astype(np.uint64))
    repeats = known & pd.Series(keys).duplicated().to_numpy()
    if repeats.mean() > _ACCIDENTAL or (repeats.any() and data.params.cluster_column):
        keys = content_hashes(side, data.roles, keys, is_exact=True)
        repeats = known & pd.Series(keys).duplicated().to_numpy()
    codes = Coded(np.where(known, repeats, 2).astype(np.uint8), 3)
    return names, data.sample.design.undivided.count(codes)[0, :2]


def _has_last_code(rows: Coded) -> np.ndarray:
    return rows.codes == rows.size - 1
