"""Tables that are held in memory whole."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from riskmon_core.cells import Cells, is_text
from riskmon_core.tables.arrow_types import plain_type
from riskmon_core.tables.base import Table


class MemoryTable(Table):
    """`untyped` is for a file that holds only text, and so does not record types."""

    def __init__(
        self,
        data: pd.DataFrame | pa.Table,
        what: str,
        files: Sequence[Path] = (),
        *,
        untyped: bool = False,
    ) -> None:
        names = data.column_names if isinstance(data, pa.Table) else list(data.columns)
        super().__init__(what, names, len(data), files)
        self._data, self._untyped = data, untyped
        if isinstance(data, pa.Table):
            self.titles = (data.schema.metadata or {}).get(b"titles", b"").decode()
        self._memos: dict[int, dict[str, Any]] = {}

    def column(self, name: str) -> Cells:
        """With a lasting memo, so that a column is parsed or encoded once for all its uses."""
        return replace(super().column(name), memo=self._memos.setdefault(self._position(name), {}))

    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[list[Cells]]:
        columns = [self.column(name) for name in names]
        for start in range(0, self.n_rows, n_rows):
            rows = slice(start, start + n_rows)
            yield [replace(cells.rows(rows), part_of=(cells, rows)) for cells in columns]

    def _only(self, kept: np.ndarray) -> Table:
        if isinstance(self._data, pd.DataFrame):
            return MemoryTable(self._data[kept], self.what)
        mask = pa.array(kept)
        columns = [rows_of(column, mask) for column in self._data.columns]
        return MemoryTable(pa.table(columns, self.columns), self.what, untyped=self._untyped)

    def _read(self, position: int, n_rows: int) -> Any:
        if isinstance(self._data, pa.Table):
            return self._data.column(position)[:n_rows]
        return self._data.iloc[:n_rows, position]

    def _is_untyped(self, position: int) -> bool:
        return self._untyped and is_text(self._data.column(position).type)


def rows_of(values: pa.Array | pa.ChunkedArray, mask: pa.Array) -> pa.Array | pa.ChunkedArray:
    """The marked rows, without the levels that only the others have."""
    values = values.filter(mask)
    if not pa.types.is_dictionary(values.type):
        return values
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    used = values.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, values.dictionary.take(used.dictionary))


def frame_from_arrow(table: pa.Table) -> pd.DataFrame:
    """Text stays in Arrow's memory, and so do whole numbers with gaps, which floats would round."""

    def series(column: pa.ChunkedArray) -> pd.Series:
        column = column.cast(plain_type(column.type))
        if is_text(column.type) or (pa.types.is_integer(column.type) and column.null_count):
            return column.to_pandas(types_mapper=pd.ArrowDtype)
        return column.to_pandas(date_as_object=False)

    frame = pd.DataFrame(dict(enumerate(map(series, table.columns))), copy=False)
    frame.columns = table.column_names
    return frame
