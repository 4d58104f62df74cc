"""The columns whose levels are each judged as the whole sample is."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from monitors.data import privacy
from monitors.data.partitions.categories import read_categories
from monitors.data.partitions.companions import Companions
from monitors.data.side import Side
from monitors.params import Params
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE
from monitors.stats.tally import Coded, tally
from riskmon_core.errors import InputError
from riskmon_core.limits import MAX_SEGMENTS
from riskmon_core.names import fold
from riskmon_core.roles import Field, Roles

N_BANDS = 4
MOST_DATED_PARTS = 600
"""Segments times the steps of the calendar that each is counted in."""


@dataclass(frozen=True)
class SmallLevel:
    label: str | None
    """None for all those together that may not even be named."""
    baseline_rows: int
    rows: int


@dataclass(frozen=True)
class SegmentColumn:
    name: str
    labels: tuple[str, ...]
    """Of the levels that are judged."""
    small: tuple[SmallLevel, ...]

    def segment(self, label: str | None) -> str:
        return f"{self.name}={'(rare levels)' if label is None else label}"


@dataclass(frozen=True)
class Segments:
    column: SegmentColumn
    rows: tuple[Coded, Coded]
    """Of the baseline and the sample. The last code is for the levels that are not judged."""


def read_segments(
    roles: Roles, params: Params, sides: Sequence[Side], companions: Companions
) -> tuple[Segments, ...]:
    fields = {fold(field.name): field for field in roles.fields}
    names = dict.fromkeys(map(fold, params.segments))
    found = tuple(_read(fields[name], params, sides, companions) for name in names)
    if (total := sum(len(each.column.labels) for each in found)) > MAX_SEGMENTS:
        raise InputError(
            f"The parameter segments makes {total:,} segments, and the limit is {MAX_SEGMENTS}. "
            "Give fewer columns, or group their levels."
        )
    return found


def _read(field: Field, params: Params, sides: Sequence[Side], companions: Companions) -> Segments:
    if field.role == "label":
        raise InputError(
            f"The parameter segments names the label {field.name!r}, within whose levels nothing "
            "can be ranked. Give a column that is known when a row is scored."
        )
    found = read_categories(field, sides, params, N_BANDS)
    before, now = (tally(rows).astype(int) for rows in found.rows)
    if (n_levels := max(int(np.count_nonzero(now)), found.may_be_codes)) > MAX_SEGMENTS:
        raise InputError(
            f"The segments column {field.name!r} has {n_levels:,} levels, and the limit is "
            f"{MAX_SEGMENTS}. Group its levels or, if it is a quantity, give it group_cuts or "
            "n_groups."
        )
    is_judged = now >= LEAST_ROWS_TO_JUDGE
    labels = tuple(compress(found.labels, is_judged))
    code = np.where(is_judged, np.cumsum(is_judged) - 1, len(labels)).astype(np.uint8)
    # A few rows of the baseline are no reference, and their outcomes must not show.
    recodes = np.where(before >= privacy.LEAST_ROWS, code, len(labels)).astype(np.uint8), code
    baseline, sample = (
        Coded(recode.take(rows.codes), len(labels) + 1)
        for recode, rows in zip(recodes, found.rows, strict=True)
    )
    sample.codes[companions.of(Coded(sample.codes, sample.size + 1))] = len(labels)
    is_small = ~is_judged & ((now > 0) | (before >= LEAST_ROWS_TO_JUDGE))
    # A level of a handful of rows may be a person's name.
    is_named = (now + before >= privacy.LEAST_ROWS) & privacy.may_name(np.maximum(now, before))
    small = [
        SmallLevel(found.labels[level], int(before[level]), int(now[level]))
        for level in np.flatnonzero(is_small & is_named)
    ]
    if (unnamed := is_small & ~is_named).any():
        small.append(SmallLevel(None, int(before[unnamed].sum()), int(now[unnamed].sum())))
    return Segments(SegmentColumn(field.name, labels, tuple(small)), (baseline, sample))


def slots_of_steps(n_steps: int, columns: Sequence[SegmentColumn]) -> np.ndarray:
    """Where a segment counts the rows of each step, and last those without a date.

    With very many segments and steps, the earliest steps share the first slot.
    """
    n_slots = MOST_DATED_PARTS // max(sum(len(column.labels) + 1 for column in columns), 1)
    return np.maximum(np.arange(n_steps + 1) - max(n_steps + 1 - max(n_slots, 3), 0), 0)


def sample_partitions(segments: Sequence[Segments], steps: Coded | None) -> list[Coded]:
    """The steps, and then each column's levels, slot by slot."""
    if steps is None or not segments:
        return [steps] if steps else [each.rows[1] for each in segments]
    slots = slots_of_steps(steps.size - 1, [each.column for each in segments])
    by_row = Coded(slots.astype(steps.codes.dtype).take(steps.codes), int(slots[-1]) + 1)
    return [steps, *(each.rows[1].crossed(by_row) for each in segments)]
