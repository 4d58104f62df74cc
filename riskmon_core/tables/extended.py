"""A table with columns that were computed for it."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.cells import Cells
from riskmon_core.tables.base import Table


class ExtendedTable(Table):
    """An added column takes the place of one of the same name."""

    def __init__(self, source: Table, added: Mapping[str, Any]) -> None:
        columns = [*source.columns, *(name for name in added if name not in source)]
        super().__init__(source.what, columns, source.n_rows, source.files)
        self.source = source
        self._together = source._together
        self._added = {
            name: Cells(pd.Series(values), f"the column {name!r} of {self.what}")
            for name, values in added.items()
        }

    def column(self, name: str) -> Cells:
        return self._added[name] if name in self._added else self.source.column(name)

    def head(self, name: str, n_rows: int) -> Cells:
        if name in self._added:
            return self._added[name].rows(slice(n_rows))
        return self.source.head(name, n_rows)

    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[list[Cells]]:
        if self._added.keys().isdisjoint(names):
            yield from self.source.batches(names, n_rows)
            return
        columns = list(map(self.column, names))
        for start in range(0, self.n_rows, n_rows):
            yield [cells.rows(slice(start, start + n_rows)) for cells in columns]

    def for_numbers(self) -> Table:
        table = copy.copy(self)
        table.source = self.source.for_numbers()
        return table

    def _only(self, kept: np.ndarray) -> Table:
        added = {name: cells.values.array[kept] for name, cells in self._added.items()}
        return ExtendedTable(self.source.only(kept), added)

    def _read(self, position: int, n_rows: int) -> Any:
        return self.head(self.columns[position], n_rows).values
