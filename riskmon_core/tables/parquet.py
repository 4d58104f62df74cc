"""Parquet files and folders, of which only the columns asked for are ever read."""

import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from riskmon_core.cells import Cells, chunks_of, is_text
from riskmon_core.errors import InputError
from riskmon_core.secrets import without_secrets
from riskmon_core.tables.arrow_types import TEXT_AS_CODES, cast_chunk, common_type, plain_type
from riskmon_core.tables.base import Table
from riskmon_core.tables.folders import Spellings, partition_of
from riskmon_core.tables.memory import rows_of

_MOST_KEPT_OPEN = 64


class ParquetPart:
    """One file. Opening it takes time for each of its columns, so its readers are kept."""

    def __init__(
        self,
        open_file: Callable[..., pq.ParquetFile],
        path: PurePath,
        folder: PurePath | None,
        spellings: Spellings,
        *,
        keep_open: bool,
    ) -> None:
        self._open, self._keep_open = partial(open_file, path), keep_open
        with self._open() as file:
            self._footer, schema = file.metadata, file.schema_arrow
        self.n_rows: int = self._footer.num_rows
        self.names = spellings.of(schema.names)
        self.types = dict(zip(self.names, map(plain_type, schema.types), strict=True))
        self._stored_as = dict(zip(self.names, schema.names, strict=True))
        self._idle: list[pq.ParquetFile] = []
        self._lock = threading.Lock()
        self.partition = partition_of(path, folder, self.names)
        self._groups = list(range(self._footer.num_row_groups))
        self._kept: np.ndarray | None = None
        """Which rows of those row groups belong to the table, when not all do."""

    def only(self, kept: np.ndarray) -> "ParquetPart":
        """A row group without any of these rows is never read again."""
        if self._kept is not None:
            kept, among = self._kept.copy(), kept
            kept[self._kept] = among
        sizes = [self._footer.row_group(group).num_rows for group in self._groups]
        by_group = dict(zip(self._groups, np.split(kept, np.cumsum(sizes)[:-1]), strict=True))
        part = copy.copy(self)
        part._groups = [group for group, rows in by_group.items() if rows.any()]
        kept = np.concatenate([by_group[group] for group in part._groups])
        part._kept, part.n_rows = None if kept.all() else kept, int(np.count_nonzero(kept))
        return part

    @contextmanager
    def _reader(self) -> Iterator[pq.ParquetFile]:
        with self._lock:
            file = self._idle.pop() if self._idle else None
        if file is None:
            # Text is stored as codes, and is several times smaller and quicker if left that way.
            text = [self._stored_as[name] for name, kind in self.types.items() if is_text(kind)]
            file = self._open(metadata=self._footer, read_dictionary=text)
        try:
            yield file
        finally:
            if self._keep_open:
                self._idle.append(file)

    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[list[pa.Array]]:
        stored = list(dict.fromkeys(self._stored_as[name] for name in names if name in self.types))
        if not stored:
            for start in range(0, self.n_rows, n_rows):
                yield [self._constant(name, min(n_rows, self.n_rows - start)) for name in names]
            return
        with self._reader() as file:
            start = 0
            for batch in file.iter_batches(n_rows, self._groups, stored, use_threads=False):
                columns = {name: self._own_rows(batch.column(name), start) for name in stored}
                start += len(batch)
                if size := len(columns[stored[0]]):
                    yield [
                        columns[self._stored_as[name]]
                        if name in self.types
                        else self._constant(name, size)
                        for name in names
                    ]

    def head(self, name: str, n_rows: int) -> list[pa.Array]:
        if name not in self.types:
            return [self._constant(name, n_rows)]
        if n_rows == self.n_rows:
            with self._reader() as file:
                whole = file.read_row_groups(
                    self._groups, [self._stored_as[name]], use_threads=False
                )
            return chunks_of(self._own_rows(whole.column(0), 0))
        chunks = []
        for (chunk,) in self.batches([name], n_rows):
            chunks.append(chunk[:n_rows])
            if (n_rows := n_rows - len(chunk)) <= 0:
                break
        return chunks

    def _own_rows(self, values: Any, start: int) -> Any:
        if self._kept is None:
            return values
        return rows_of(values, pa.array(self._kept[start : start + len(values)]))

    def _constant(self, name: str, n_rows: int) -> pa.Array:
        if (value := self.partition.get(name)) is None:
            return pa.nulls(n_rows)
        return pa.DictionaryArray.from_arrays(np.zeros(n_rows, np.int32), [value])


class ParquetTable(Table):
    """`store` is the filesystem of files that are not on this machine."""

    def __init__(
        self, files: Sequence[PurePath], what: str, folder: PurePath | None, store: Any = None
    ) -> None:
        def open_file(path: PurePath, **options: Any) -> pq.ParquetFile:
            # A store is asked seldom, for much. Of a disk, a row group need not be held whole.
            options |= {"pre_buffer": bool(store), "buffer_size": 0 if store else 1 << 16}
            return pq.ParquetFile(str(path), filesystem=store, **options)

        # pandas teaches Arrow its periods at the first conversion. Unlearnt, they read as integers.
        pa.array(pd.PeriodIndex([], freq="M"))
        spellings, keep_open = Spellings(), len(files) <= _MOST_KEPT_OPEN
        parts = [
            ParquetPart(open_file, file, folder, spellings, keep_open=keep_open) for file in files
        ]
        stored: dict[str, list[pa.DataType]] = {}
        # A writer has to guess the types of a part without rows.
        parts = [part for part in parts if part.n_rows]
        for part in parts:
            if len(part.types) < len(part.names):
                raise InputError(f"Cannot read {what}: two columns have the same name. Keep one.")
            for name, kind in (part.types | dict.fromkeys(part.partition, pa.string())).items():
                stored.setdefault(name, []).append(kind)
        n_rows = sum(part.n_rows for part in parts)
        super().__init__(what, list(stored), n_rows, () if store else list(map(Path, files)))
        self._parts = parts
        # A folder's name has no type, any more than a cell of a CSV file has.
        in_folders = {name for part in parts for name in part.partition}
        self._types = [
            None if name in in_folders else common_type(kinds) for name, kinds in stored.items()
        ]

    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[list[Cells]]:
        positions = [self._position(name) for name in names]
        with self._refusing_damage():
            for part in self._parts:
                for batch in part.batches([self.columns[at] for at in positions], n_rows):
                    yield [
                        self._cells(name, at, self._conformed([values], at))
                        for name, at, values in zip(names, positions, batch, strict=True)
                    ]

    def is_partitioned_by(self, name: str) -> bool:
        return self.columns[self._position(name)] in self._parts[0].partition

    def _only(self, kept: np.ndarray) -> Table:
        by_part = np.split(kept, np.cumsum([part.n_rows for part in self._parts])[:-1])
        table = copy.copy(self)
        Table.__init__(table, self.what, self.columns, int(np.count_nonzero(kept)), ())
        table._parts = [
            part.only(rows) for part, rows in zip(self._parts, by_part, strict=True) if rows.any()
        ]
        return table

    def _read(self, position: int, n_rows: int) -> Any:
        chunks: list[pa.Array] = []
        with self._refusing_damage():
            for part in self._parts:
                if n_rows > 0:
                    chunks += part.head(self.columns[position], min(n_rows, part.n_rows))
                    n_rows -= part.n_rows
            return self._conformed(chunks, position)

    def _is_untyped(self, position: int) -> bool:
        return self._types[position] is None

    def _conformed(self, chunks: list[pa.Array], position: int) -> Any:
        kind = self._types[position] or TEXT_AS_CODES
        column = pa.chunked_array([cast_chunk(chunk, kind) for chunk in chunks], kind)
        is_from_pandas = getattr(kind, "extension_name", "").startswith("pandas.")
        return column.to_pandas() if is_from_pandas else column

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"Cannot read {self.what}, which seems damaged or gone: {without_secrets(error)}"
            ) from None
