"""Text that is too long to hold, kept column by column in a temporary file."""

import copy
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from riskmon_core.cells import Cells, Context
from riskmon_core.errors import InputError
from riskmon_core.numbers import plain_numbers
from riskmon_core.tables.base import Table
from riskmon_core.tables.folders import Spellings
from riskmon_core.tables.parquet import ParquetPart

OPEN_FILES = Path("/dev/fd")
"""The file has no name, so that nothing is left of it however the process ends."""
_LEAST_REPEATS = 20


class SpilledTable(Table):
    """A column whose cells are all bare numbers is also kept as those."""

    def __init__(self, pieces: Iterator[pa.Table], what: str, files: Sequence[Path]) -> None:
        first = next(pieces)
        names = first.column_names
        # Text that seldom repeats is kept as bytes, which are not read back as codes.
        repeats = [_LEAST_REPEATS * pc.count_distinct(c).as_py() <= len(c) for c in first.columns]
        twins = [at for at, text in enumerate(first.columns) if _numbers(text) is not None]
        kinds = {str(at): pa.string() if it else pa.binary() for at, it in enumerate(repeats)}
        schema = pa.schema(kinds | {f"number {at}": pa.float64() for at in twins})
        coded = [name for name in schema.names if repeats[int(name.removeprefix("number "))]]
        options = {"use_dictionary": coded, "compression": "none", "write_statistics": False}
        self._twins = set(twins)
        with tempfile.TemporaryFile() as scratch:
            path = str(OPEN_FILES / str(scratch.fileno()))
            with pa.OSFile(path, "w") as sink, pq.ParquetWriter(sink, schema, **options) as writer:
                for piece in chain([first], pieces):
                    columns = [*piece.columns, *(self._twin(piece, at) for at in twins)]
                    writer.write_table(pa.table(columns, schema.names).cast(schema))
            file = pa.OSFile(path)
        pa.default_memory_pool().release_unused()
        reopen = partial(_reader, file)
        self._part = ParquetPart(reopen, PurePath(), None, Spellings(), keep_open=True)
        self._stored = list(kinds)
        super().__init__(what, names, self._part.n_rows, files)

    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[list[Cells]]:
        positions = [self._position(name) for name in names]
        for batch in self._part.batches([self._stored[at] for at in positions], n_rows):
            parts = zip(names, positions, batch, strict=True)
            yield [self._cells(name, at, _as_read([values])) for name, at, values in parts]

    def for_numbers(self) -> Table:
        table = copy.copy(self)
        table._stored = [
            f"number {at}" if at in self._twins else str(at) for at in range(len(self.columns))
        ]
        table._mark = self._mark  # type: ignore[method-assign]  # Only text can show it.
        return table

    def _read(self, position: int, n_rows: int) -> Any:
        return _as_read(self._part.head(self._stored[position], min(n_rows, self.n_rows)))

    def _only(self, kept: np.ndarray) -> Table:
        table = copy.copy(self)
        table._part = self._part.only(kept)
        Table.__init__(table, self.what, self.columns, table._part.n_rows, ())
        return table

    def _is_untyped(self, position: int) -> bool:
        return self._stored[position].isdigit()

    def _twin(self, piece: pa.Table, position: int) -> Any:
        if position in self._twins and (numbers := _numbers(piece.column(position))) is not None:
            return numbers
        self._twins.discard(position)
        return pa.nulls(len(piece), pa.float64())


def _reader(file: pa.NativeFile, _path: PurePath, **options: Any) -> pq.ParquetFile:
    return pq.ParquetFile(file, pre_buffer=False, **options)


def _numbers(text: pa.ChunkedArray) -> np.ndarray | None:
    """None also where the decimal mark would depend on other columns."""

    def unknown() -> str:
        raise InputError

    return plain_numbers(Cells(text, "", untyped=True, context=Context(decimal_mark=unknown)))


def _as_read(chunks: list[pa.Array]) -> pa.ChunkedArray:
    return pa.chunked_array(c.view(pa.string()) if c.type == pa.binary() else c for c in chunks)
