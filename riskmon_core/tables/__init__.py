"""A table from a frame, a file or a folder, read one column or one batch of rows at a time."""

import csv
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
from pydantic_core import from_json

from riskmon_core.cells import Cells, is_text
from riskmon_core.errors import InputError, listing, suggestion
from riskmon_core.files import file_sha256
from riskmon_core.limits import MAX_COLUMNS
from riskmon_core.names import ColumnIndex
from riskmon_core.numbers import decimal_mark
from riskmon_core.tables import sheets
from riskmon_core.tables.workbooks import read_workbook

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Table"

CSV = (".csv", ".tsv", ".txt")
JSON = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm", ".xls")


class Table(ABC):
    """`what` names the table in messages, as in "the sample"."""

    def __init__(
        self, what: str, columns: Sequence[object], n_rows: int, files: Sequence[Path]
    ) -> None:
        if len(columns) > MAX_COLUMNS:
            raise InputError(sheets.too_wide(what, len(columns)))
        if not n_rows:
            raise InputError(f"There are no rows in {what}. Give a table with at least one.")
        self.what = what
        self.columns = tuple(map(str, columns))
        self.n_rows = n_rows
        self.files = tuple(files)
        self._index = ColumnIndex(self.columns)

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
        return self._cells(name, self._read(self._position(name)))

    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[list[Cells]]:
        """The named columns, in row order and at most `n_rows` at a time."""
        for batch in self._read_batches([self._position(name) for name in names], n_rows):
            yield [self._cells(name, values) for name, values in zip(names, batch, strict=True)]

    def sha256(self) -> str | None:
        """The hash of the file or files; None for a frame."""
        return file_sha256(*self.files) if self.files else None

    def _hint_for(self, name: str, wanted: Collection[str]) -> str:
        if len(wanted) > 2 and not any(other in self for other in wanted):
            # The first row may be data, which must stay out of logs.
            return "None of the names is there. Is it the right table, and has it a header row?"
        hint = suggestion(name, [column for column in self.columns if column not in wanted])
        return hint if hint.startswith("Did") else "Add the column, or correct its name."

    def _position(self, name: str) -> int:
        self.require([name])
        first, *others = self._index.positions(name)
        if others:
            raise InputError(
                f"There are {len(others) + 1} columns named {name!r} in {self.what}. Keep one."
            )
        return first

    def _cells(self, name: str, values: Any) -> Cells:
        return Cells(values, f"the column {name!r} of {self.what}")

    @abstractmethod
    def _read(self, position: int) -> Any: ...

    def _read_batches(self, positions: list[int], n_rows: int) -> Iterator[list[Any]]:
        columns = [self._read(position) for position in positions]
        for start in range(0, self.n_rows, n_rows):
            rows = slice(start, start + n_rows)
            yield [c.iloc[rows] if isinstance(c, pd.Series) else c[rows] for c in columns]


class FrameTable(Table):
    def __init__(self, frame: pd.DataFrame, what: str, files: Sequence[Path] = ()) -> None:
        super().__init__(what, list(frame.columns), len(frame), files)
        self._frame = frame
        self._columns: dict[str, Cells] = {}

    def column(self, name: str) -> Cells:
        """Kept, so that a column is encoded once for its tests and its hash."""
        return self._columns.setdefault(name, super().column(name))

    def _read(self, position: int) -> pd.Series:
        return self._frame.iloc[:, position]


class SheetTable(Table):
    """Cells of text, whose types the file does not record."""

    def __init__(self, cells: pa.Table, what: str, files: Sequence[Path]) -> None:
        super().__init__(what, cells.column_names, cells.num_rows, files)
        self._table = cells
        self._decimal_mark = decimal_mark(cells.slice(0, 1_000).columns)

    def _read(self, position: int) -> pa.ChunkedArray:
        return self._table.column(position)

    def _cells(self, name: str, values: Any) -> Cells:
        where = super()._cells(name, values).where
        return Cells(values, where, untyped=True, decimal_mark=self._decimal_mark)


class ParquetTable(Table):
    """Only the columns asked for are ever read."""

    def __init__(self, files: Sequence[Path], what: str, folder: Path | None) -> None:
        import pyarrow.dataset as ds

        def dataset(schema: pa.Schema | None = None, encoded: Sequence[str] = ()) -> ds.Dataset:
            return ds.dataset(
                [str(file) for file in files],
                schema=schema,
                format=ds.ParquetFileFormat(read_options={"dictionary_columns": encoded}),
                partitioning="hive" if folder else None,
                partition_base_dir=str(folder) if folder else None,
            )

        # The first file alone would set the types, and hide a column that only later files have.
        first = dataset()
        schemas = [part.physical_schema for part in first.get_fragments()]
        stored = pa.unify_schemas(schemas, promote_options="permissive")
        # Text is stored as codes, and is several times smaller and quicker if left that way.
        encoded = [field.name for field in stored if is_text(field.type)]
        codes = pa.dictionary(pa.int32(), pa.string())
        fields = [field.with_type(codes) if field.name in encoded else field for field in stored]
        # A folder's name, such as branch=007, is text that must not be guessed into a number.
        fields += [pa.field(n, pa.string()) for n in first.schema.names if n not in stored.names]
        self._dataset = dataset(pa.schema(fields), encoded)
        super().__init__(what, self._dataset.schema.names, self._dataset.count_rows(), files)

    def _read(self, position: int) -> pa.ChunkedArray:
        chunks = [column for (column,) in self._read_batches([position], 1 << 20)]
        return pa.chunked_array(chunks)

    def _read_batches(self, positions: list[int], n_rows: int) -> Iterator[list[Any]]:
        names = [self.columns[position] for position in positions]
        try:
            for part in self._dataset.get_fragments():
                for batch in part.to_batches(
                    self._dataset.schema,
                    columns=list(dict.fromkeys(names)),
                    batch_size=n_rows,
                    batch_readahead=0,
                    use_threads=False,
                ):
                    yield [batch.column(name) for name in names]
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"Cannot read {self.what}, which seems damaged: {error}") from None


def open_table(source: Source, what: str, expected: Collection[str] = ()) -> Table:
    """`expected` holds column names, which tell a header from a title above it."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        return FrameTable(source, what)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Give {what} as a DataFrame or a path, not as {type(source).__name__}.")
    path = Path(source)
    what = f"{what} {path}"
    try:
        return _open_files(path, what, expected)
    except UnicodeDecodeError:
        raise InputError(f"Cannot read {what}: it is not UTF-8. Save it as UTF-8.") from None
    except (OSError, pa.ArrowException, csv.Error) as error:
        raise InputError(f"Cannot read {what}: {error}") from None


def _open_files(path: Path, what: str, expected: Collection[str]) -> Table:
    if not path.exists():
        raise InputError(f"Cannot open {what}: there is no such file. Check the path.")
    files = _files_in(path) if path.is_dir() else [path]
    formats = {_format_of(file) for file in files}
    if formats == {PARQUET}:
        return ParquetTable(files, what, path if path.is_dir() else None)
    if formats == {JSON}:
        records = [record for file in files for record in _read_records(file, what)]
        return FrameTable(pd.DataFrame(records, dtype=object), what, files)
    if formats in ({CSV}, {WORKBOOK}):
        read = sheets.read_csv if formats == {CSV} else read_workbook
        parts = [read(file, what, expected) for file in files]
        if any(sorted(part.column_names) != sorted(parts[0].column_names) for part in parts):
            raise InputError(f"Cannot read {what}: its files have different columns.")
        aligned = [part.select(parts[0].column_names) for part in parts[1:]]
        return SheetTable(pa.concat_tables([parts[0], *aligned]), what, files)
    raise InputError(
        f"Cannot read {what}: give a file, or a folder of files of one format, ending in "
        f"{', '.join(CSV + JSON + PARQUET + WORKBOOK)}. CSV and JSON may add .gz."
    )


def _files_in(folder: Path) -> list[Path]:
    """All but the hidden files and markers, such as _SUCCESS, that writers leave."""
    return sorted(
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    )


def _format_of(file: Path) -> tuple[str, ...] | None:
    name = file.name.lower().removesuffix(".gz")
    return next((known for known in (CSV, JSON, PARQUET, WORKBOOK) if name.endswith(known)), None)


def _read_records(path: Path, what: str) -> list[dict[str, Any]]:
    """JSON lines, or one JSON array. Values keep their own types, which may be mixed."""
    with TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as file:
        text = file.read()
    is_array = text.lstrip().startswith("[")
    records: list[Any] = []
    for number, line in enumerate([text] if is_array else text.split("\n"), start=1):
        try:
            if line.strip():
                records.extend(from_json(line) if is_array else [from_json(line)])
        except ValueError as error:
            place = str(error) if is_array else f"line {number}"
            raise InputError(
                f"Cannot read {what} as JSON: {place}. Give one object a line, with no comments, "
                "code fences or trailing commas."
            ) from None
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"Cannot read {what}: each row must be a JSON object.")
    if len(names := set().union(*records)) > MAX_COLUMNS:
        raise InputError(sheets.too_wide(what, len(names)))
    return records
