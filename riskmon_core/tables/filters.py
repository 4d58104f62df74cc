"""Keeping the rows that a source asks for, in one way for every kind of table."""

import logging
from collections.abc import Iterator
from datetime import date

import numpy as np

from riskmon_core.cells import Cells
from riskmon_core.dates import read_days
from riskmon_core.errors import InputError, listing
from riskmon_core.levels import find_level, read_levels
from riskmon_core.numbers import read_numbers
from riskmon_core.tables.base import Table
from riskmon_core.tables.sources import Between, Condition, Extract, Value
from riskmon_core.windows import day_before_window, last_day

log = logging.getLogger("riskmon")
_MOST_LEVELS_SHOWN = 12
"""A column with more may identify people, so its values stay out of messages."""


def filtered(table: Table, extract: Extract) -> Table:
    """Each step reads one column, and only of the rows that the steps before it have kept."""
    where = extract.source.where
    table.require(where, "its filter")
    for name in sorted(where, key=lambda name: not table.is_partitioned_by(name)):
        cells = table.column(name)
        if not (kept := _meets(cells, where[name])).any():
            raise InputError(
                f"The filter on {name!r} leaves no rows of {table.what}. "
                f"{_contents(cells, where[name])}Correct it under where."
            )
        table = table.only(kept)
    return _recent(table, extract.date_column, extract.as_of, extract.source.last)


def _recent(table: Table, name: str | None, as_of: date | None, last: str | None) -> Table:
    if last and not name:
        raise InputError(
            f"To keep the last {last} of {table.what}, name the column that dates its rows as date."
        )
    if not name or not (last or (as_of and name in table)):
        return table
    table.require([name], "last")
    days = read_days(cells := table.column(name))
    is_dated = ~np.isnat(days)
    # Rows without a sound date stay: they may be the newest, from a feed that has just broken.
    kept = ~(days > np.datetime64(as_of or "NaT", "D"))
    if last:
        end = np.datetime64(as_of or last_day(days) or "NaT", "D")
        kept &= ~(days <= day_before_window(end, last))
    if not (kept & is_dated).any() and (last or is_dated.any()):
        raise InputError(
            f"No row of {table.what} is dated {f'in the last {last} ' if last else ''}up to "
            f"{as_of or 'its end'}. {_span(days, cells)}Correct as_of{' or last' if last else ''}."
        )
    return table.only(kept)


def _meets(cells: Cells, condition: Condition) -> np.ndarray:
    if isinstance(condition, Between):
        return _is_between(cells, condition)
    values = condition if isinstance(condition, list) else [condition]
    found = _equal_to_each(cells, values)
    kept = np.zeros(len(cells), bool)
    absent = []
    for value, is_equal in zip(values, found, strict=True):
        kept |= is_equal
        absent += [] if is_equal.any() else [value]
    if absent and kept.any():
        log.warning("The filter lists %s, which no row has in %s.", listing(absent), cells.where)
    return kept


def _equal_to_each(cells: Cells, values: list[Value]) -> Iterator[np.ndarray]:
    if any(isinstance(value, date) for value in values):
        if not all(isinstance(value, date | None) for value in values):
            raise InputError(f"Filter {cells.where} by days or by other values, not by both.")
        days = read_days(cells).astype(np.int64)
        yield from (days == np.array(value, "datetime64[D]").astype(np.int64) for value in values)
        return
    (levels,) = read_levels([cells])
    labels = levels.labels.to_pylist()
    for value in values:
        code = len(labels) if value is None else find_level(value, labels)
        yield np.zeros(len(cells), bool) if code is None else levels.codes == code


def _is_between(cells: Cells, ends: Between) -> np.ndarray:
    values = _ordered(cells, ends)
    kept = np.ones(len(cells), bool)
    for end, holds in ((ends.start, np.greater_equal), (ends.end, np.less_equal)):
        if end is not None:
            kept &= holds(values, np.array(end).astype(values.dtype))
    return kept


def _ordered(cells: Cells, ends: Between) -> np.ndarray:
    if isinstance(ends.start or ends.end, date):
        return read_days(cells)
    try:
        return read_numbers(cells).values
    except InputError:
        raise InputError(
            f"The filter's range is of numbers, and {cells.where} holds something else. Give days "
            "as 2024-01-31, or list the values to keep."
        ) from None


def _contents(cells: Cells, condition: Condition) -> str:
    """A sentence on what the column does hold."""
    first = condition[0] if isinstance(condition, list) else condition
    if isinstance(first.start or first.end if isinstance(first, Between) else first, date):
        return _span(read_days(cells), cells)
    labels = read_levels([cells])[0].labels
    if 0 < len(labels) <= min(_MOST_LEVELS_SHOWN, len(cells) / 2):
        return f"The rows that reach it have {listing(sorted(labels.to_pylist()))}. "
    return ""


def _span(days: np.ndarray, cells: Cells) -> str:
    if not len(dated := days[~np.isnat(days)]):
        return f"There is no date in {cells.where}. "
    return f"Its dates run from {dated.min()} to {dated.max()}. "
