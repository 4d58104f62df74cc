"""Both tables by grade and label, and the sample by its last grade and its present one."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from monitors.data.dataset import Dataset, Scored
from monitors.data.outcomes.event_counts import EventCounts
from monitors.data.outcomes.grades import Grades, order_by_name, read_grades
from monitors.data.outcomes.score_bins import POSITIVE, UNLABELLED, binary_labels
from monitors.data.outcomes.task import has_values
from monitors.data.privacy import LEAST_ROWS, pooled_ends
from monitors.stats.backtest import spiegelhalter_z
from monitors.stats.intervals import divide
from monitors.stats.sampling import WEIGHT
from monitors.stats.tally import Coded, tally
from riskmon_core.errors import InputError

_MOST_DEFAULTS = 2 / 3


@dataclass(frozen=True)
class GradeCounts:
    """The safest grade first. One with a few labels is pooled with its neighbour."""

    names: tuple[str, ...]
    master_pds: np.ndarray | None
    """Of the riskiest grade in each pool."""
    baseline: EventCounts | None
    sample: EventCounts
    n_without_grade: int
    spiegelhalter_z: float
    single_names: tuple[str, ...]
    single_counts: list[np.ndarray]
    """For each table with grades, the sample last. These and the migration pool nothing."""
    migration: np.ndarray | None
    """Counts by the last grade and the present one, which is last for those that have none."""


def count_grades(data: Dataset) -> GradeCounts | None:
    params = data.params
    if not params.has_grades or data.target.task == "regression":
        return None
    graded, grades = graded_sides(data, _grade_column(data))
    grades = grades.ordered(_safest_first(grades, graded, data))
    scale = params.master_scale
    master_pds = np.array([scale[name] for name in grades.names]) if scale else None

    tables = []
    for scored, rows in zip(graded, grades.rows, strict=False):
        labels = binary_labels(scored.outcomes, data.target, scored.design.n_rows)
        pd = scored.outcomes.probability
        if master_pds is not None:
            pd = np.append(master_pds, np.nan).take(rows.codes)
        if pd is not None:
            rows = Coded(np.where(np.isnan(pd), len(grades.names), rows.codes), rows.size)
        tables.append((rows, labels, pd, scored.design, scored.side.amounts))
    names, pool_of = pool_grades(grades.names, tally(rows, labels)[:-1, :UNLABELLED].sum(axis=1))
    counts = [
        EventCounts.of(Coded(pool_of.take(table[0].codes), len(names) + 1), *table[1:])
        for table in tables
    ]
    _require_default_as_positive(counts, data)
    used, z = (rows.codes < len(grades.names)) & (labels.codes != UNLABELLED), np.nan
    if pd is not None and used.sum() >= LEAST_ROWS:
        is_default = labels.codes[used] == POSITIVE
        z = spiegelhalter_z(is_default, pd[used], data.sample.side.weights_of(used))
    now, migration = grades.rows[len(graded) - 1], None
    if params.previous_grade_column:
        migration = data.sample.design.undivided.count(grades.rows[-1], now)[0, :-1]
    return GradeCounts(
        names,
        None if master_pds is None else master_pds[np.flatnonzero(np.diff(pool_of))],
        counts[0] if len(counts) > 1 else None,
        counts[-1],
        int(tally(rows)[-1]),
        z,
        grades.names,
        [design.undivided.count(single)[0, :-1] for single, _, _, design, _ in tables],
        migration,
    )


def graded_sides(data: Dataset, column: str) -> tuple[list[Scored], Grades]:
    """The tables that have grades, and those grades. Any earlier ones of the sample come last."""
    field, params = data.roles.named(column), data.params
    graded = [s for s in data.sides if s is data.sample or has_values(s.side, field.name)]
    columns = [(field, scored.side) for scored in graded]
    if params.previous_grade_column:
        columns.append((data.roles.named(params.previous_grade_column), data.sample.side))
    if not (grades := read_grades(columns, params.master_scale)).names:
        raise InputError(f"The grade column {field.name!r} is empty. Fill it, or leave it unnamed.")
    return graded, grades


def pool_grades(names: tuple[str, ...], n_rows: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """From each grade's labelled rows: the pools' names, and the pool of each grade and of none."""
    ends = pooled_ends(n_rows * (n_rows.sum() >= LEAST_ROWS))
    spans = ((names[first], names[end - 1]) for first, end in pairwise([0, *ends]))
    pool_of = np.searchsorted(ends, np.arange(len(names) + 1), "right").astype(np.uint8)
    return tuple(" to ".join(dict.fromkeys(span)) for span in spans), pool_of


def _require_default_as_positive(counts: list[EventCounts], data: Dataset) -> None:
    """A flag for good accounts would be tested as the PD, and hide any rise in defaults."""
    target = data.target
    assert target.positive is not None
    tables = [each.counts[..., WEIGHT].sum(axis=(0, 1)) for each in counts]
    shares = [divide(t[POSITIVE], t[:UNLABELLED].sum()) for t in tables if t[:UNLABELLED].any()]
    if target.favourable == target.positive:
        doubt, way_out = "it is the favourable_label", ""
    elif target.favourable is None and shares and min(shares) > _MOST_DEFAULTS:
        doubt = "most labels are of that class"
        way_out = " If they are defaults, set favourable_label to the other class."
    else:
        return
    raise InputError(
        f"The back-test counts the positive class {target.classes[target.positive]!r} as a "
        f"default, but {doubt}. Make the defaults positive, with the label's positiveClassLabel "
        f"or --positive-label.{way_out}"
    )


def _grade_column(data: Dataset) -> str:
    if data.target.task != "binary":
        raise InputError(
            "Rating grades are back-tested against a label of two classes or a regression's, which "
            "this model lacks. Remove grade_column, master_scale and previous_grade_column."
        )
    if data.params.grade_column:
        return data.params.grade_column
    if (scale := data.target.scale) and (scale.grades or scale.is_coarse):
        return scale.column
    raise InputError(
        "master_scale and previous_grade_column need each row's grade, and the score is no grade. "
        "Set grade_column to the column that holds it."
    )


def _safest_first(grades: Grades, graded: list[Scored], data: Dataset) -> list[int]:
    """By the master scale; else by the names, which chance cannot shuffle; else by the score."""
    if scale := data.params.master_scale:
        return sorted(range(len(scale)), key=list(scale.values()).__getitem__)
    sums = np.zeros((2, len(grades.names)))
    for scored, rows in zip(graded, grades.rows, strict=False):
        risk = scored.outcomes.risk
        if risk is None:
            labels = binary_labels(scored.outcomes, data.target, scored.design.n_rows).codes
            risk = np.where(labels == UNLABELLED, np.nan, labels)
        if scored is data.sample or (scored.outcomes.risk is None) == (
            data.sample.outcomes.risk is None
        ):
            sums += [tally(rows, weights=x)[:-1] for x in (np.nan_to_num(risk), ~np.isnan(risk))]
    means = divide(*sums)
    if (order := order_by_name(grades.names)) is None:
        return np.lexsort((grades.names, means.round(12))).tolist()
    excess = sums[0] - sums[1] * divide(*sums.sum(axis=1))
    return order[::-1] if np.arange(len(order)) @ excess[order] < 0 else order
