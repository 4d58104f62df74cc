"""What every table offers, whatever holds it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from riskmon_core.cells import Cells, Context
from riskmon_core.errors import InputError, listing, suggestion
from riskmon_core.files import file_sha256
from riskmon_core.limits import MAX_COLUMNS
from riskmon_core.marks import mark_shown_by
from riskmon_core.names import ColumnIndex

_CONTEXT_ROWS = 5_000
_MOST_WITNESSES = 100


class Table(ABC):
    """`what` names the table in messages, as in "the sample"."""

    titles = ""
    """What stands above the header of a sheet."""

    def __init__(
        self, what: str, columns: Sequence[object], n_rows: int, files: Sequence[Path]
    ) -> None:
        check_width(len(columns), what)
        if not n_rows:
            raise InputError(f"There are no rows in {what}. Give a table with at least one.")
        self.what = what
        self.columns = tuple(map(str, columns))
        self.n_rows = n_rows
        self.files = tuple(files)
        self._index = ColumnIndex(self.columns)
        self._numerical: Sequence[str] = self.columns
        self._epoch_units: Mapping[str, str] = {}
        self._together: Sequence[Table] = ()
        self._decimal_mark: list[str | None] = []

    def __contains__(self, name: str) -> bool:
        return bool(self._index.positions(name))

    def require(self, names: Collection[str], needed_by: str = "") -> None:
        missing = [name for name in names if name not in self]
        if missing:
            raise InputError(
                f"There is no column {listing(missing)} in {self.what}"
                f"{f', but {needed_by} needs it' if needed_by else ''}. "
                + self._hint_for(missing[0], names)
            )

    def column(self, name: str) -> Cells:
        position = self._position(name)
        return self._cells(name, position, self._read(position, self.n_rows))

    def head(self, name: str, n_rows: int) -> Cells:
        if n_rows >= self.n_rows:
            return self.column(name)
        position = self._position(name)
        return self._cells(name, position, self._read(position, n_rows))

    @abstractmethod
    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[list[Cells]]:
        """The named columns, in row order and at most `n_rows` at a time."""

    def only(self, kept: np.ndarray) -> "Table":
        """The rows that are marked. Some of a file's rows are no longer that file."""
        return self if kept.all() else self._only(kept)

    def for_numbers(self) -> "Table":
        """The same table, for a reader that wants only the numbers in its cells."""
        return self

    def called(self, what: str) -> "Table":
        """The same data as another table of the run."""
        table = copy.copy(self)
        table.what, table._decimal_mark = what, []
        return table

    def is_partitioned_by(self, name: str) -> bool:
        """Whether the column comes from the names of folders, and so is read at no cost."""
        return False

    def sha256(self) -> str | None:
        """The hash of the file or files; None for any other table."""
        return file_sha256(*self.files) if self.files else None

    @abstractmethod
    def _read(self, position: int, n_rows: int) -> Any:
        """The first rows of a column."""

    @abstractmethod
    def _only(self, kept: np.ndarray) -> "Table": ...

    def _is_untyped(self, position: int) -> bool:
        return False

    def _cells(self, name: str, position: int, values: Any) -> Cells:
        context = Context(
            self._mark, partial(self._counterparts, name), self._epoch_units.get(name)
        )
        where = f"the column {name!r} of {self.what}"
        return Cells(values, where, self._is_untyped(position), context)

    def _mark(self) -> str | None:
        if not self._decimal_mark:
            found = (self._index.positions(name)[:1] for name in self._numerical)
            positions = [p for first in found for p in first if self._is_untyped(p)]
            heads = (Cells(self._read(p, 1_000), self.what) for p in positions[:_MOST_WITNESSES])
            self._decimal_mark.append(mark_shown_by(heads))
        return self._decimal_mark[0]

    def _counterparts(self, name: str) -> list[Cells]:
        return [table.head(name, _CONTEXT_ROWS) for table in self._together if name in table]

    def _hint_for(self, name: str, wanted: Collection[str]) -> str:
        if len(wanted) > 2 and not any(other in self for other in wanted):
            # The first row may be data, which must stay out of logs.
            return "None of the names is there. Is it the right table, and has it a header row?"
        hint = suggestion(name, [column for column in self.columns if column not in wanted])
        return hint if hint.startswith("Did") else "Add the column, or correct its name."

    def _position(self, name: str) -> int:
        self.require([name])
        first, *others = self._index.positions(name)
        if not all(self._are_equal(first, other) for other in others):
            raise InputError(
                f"There are {len(others) + 1} columns named {name!r} in {self.what}, and their "
                "values differ. Keep one."
            )
        return first

    def _are_equal(self, *positions: int) -> bool:
        spelt = []
        for position in positions:
            where = f"the column {self.columns[position]!r} of {self.what}"
            codes, text = Cells(self._read(position, self.n_rows), where).distinct()
            spelt.append(np.append(text.fill_null("").to_numpy(zero_copy_only=False), "")[codes])
        return np.array_equal(*spelt)


def read_together(
    tables: Sequence[Table], numerical: Sequence[str], epoch_units: Mapping[str, str] | None = None
) -> None:
    """Say which tables must agree on how a column is written, and which columns hold numbers.

    Only those may settle the decimal mark of another. The first call for a table stands.
    """
    fresh = [table for table in tables if not table._together]
    for table in fresh:
        table._numerical, table._epoch_units = numerical, epoch_units or {}
        table._decimal_mark = []
    # Copies share the data, and spare us a cycle that would keep it until the next collection.
    together = [copy.copy(table) for table in tables]
    for table in fresh:
        table._together = together


def check_width(width: int, what: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"Cannot read {what}: it has {width:,} columns, and the limit is {MAX_COLUMNS:,}."
        )
