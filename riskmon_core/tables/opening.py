"""From whatever a user gives as a table to a `Table`."""

import csv
import logging
import os
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import wait
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd
import pyarrow as pa

from riskmon_core.background import in_background
from riskmon_core.errors import InputError, listing
from riskmon_core.tables.base import Table
from riskmon_core.tables.delimited import read_csv
from riskmon_core.tables.filters import filtered
from riskmon_core.tables.folders import Spellings, files_in, with_partition
from riskmon_core.tables.memory import MemoryTable, frame_from_arrow
from riskmon_core.tables.parquet import ParquetTable
from riskmon_core.tables.records import read_records
from riskmon_core.tables.sources import Extract
from riskmon_core.tables.statistical import read_sas, read_stata
from riskmon_core.tables.workbooks import read_workbook

log = logging.getLogger("riskmon")


class ArrowStream(Protocol):
    """A Polars, Arrow, DuckDB or other frame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Source: TypeAlias = "str | os.PathLike[str] | Extract | pd.DataFrame | ArrowStream | Table"

CSV = (".csv", ".tsv", ".txt")
JSON = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm", ".xls")
SAS = (".sas7bdat", ".xpt")
STATA = (".dta",)
FORMATS = (CSV, JSON, PARQUET, WORKBOOK, SAS, STATA)


def open_table(source: Source, what: str, expected: Collection[str] = ()) -> Table:
    """`expected` holds column names, which tell a header from a title above it."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        return MemoryTable(source, what)
    if isinstance(source, Extract):
        if (path := source.source.local_path(source.folder)) is None:
            raise InputError(f"Cannot open {what}: give a file or a folder on this machine.")
        return filtered(open_table(path, what, [*expected, *source.source.where]), source)
    try:
        if isinstance(source, str | os.PathLike):
            what = f"{what} {Path(source)}"
            return _open_files(Path(source), what, expected)
        if hasattr(source, "__arrow_c_stream__"):
            return MemoryTable(frame_from_arrow(pa.table(source)), what)
    except MemoryError:
        raise  # Arrow's is also an ArrowException, but the table is not at fault.
    except (OSError, pa.ArrowException, csv.Error) as error:
        raise InputError(f"Cannot read {what}: {error}") from None
    hint = " Call its collect() first." if hasattr(source, "collect_schema") else ""
    raise InputError(
        f"Give {what} as a path, a pandas DataFrame or a frame with the Arrow interface, "
        f"not as {type(source).__name__}.{hint}"
    )


def open_tables(sources: Mapping[str, Source], expected: Collection[str] = ()) -> list[Table]:
    """Side by side, as parsing leaves Python's lock free. The keys name them in messages."""
    opening = {
        what: in_background(open_table, source, what, expected)
        for what, source in sources.items()
        if isinstance(source, str | os.PathLike | Extract)
    }
    wait(opening.values())
    # A frame stays in its caller's thread, which a database's may insist on.
    return [
        opening[what].result() if what in opening else open_table(source, what)
        for what, source in sources.items()
    ]


def _open_files(path: Path, what: str, expected: Collection[str]) -> Table:
    if not path.exists():
        raise InputError(f"Cannot open {what}: there is no such file. Check the path.")
    folder = path if path.is_dir() else None
    files = _without_empty(files_in(folder, what), what) if folder else [path]
    formats = {_format_of(file) for file in files}
    if formats == {PARQUET}:
        return ParquetTable(files, what, folder)
    if formats == {JSON}:
        return MemoryTable(read_records(files, folder, what), what, files)
    if formats in ({CSV}, {WORKBOOK}):
        read = read_csv if formats == {CSV} else read_workbook
        sheets = [
            with_partition(read(file, _naming(file, folder, what), expected), file, folder)
            for file in files
        ]
        return MemoryTable(_joined(sheets, what), what, files, untyped=True)
    if formats in ({SAS}, {STATA}):
        frames = [(read_sas if formats == {SAS} else read_stata)(file, what) for file in files]
        spellings = Spellings()
        for frame in frames:
            frame.columns = spellings.of(frame.columns)
        return MemoryTable(pd.concat(frames, ignore_index=True), what, files)
    raise InputError(
        f"Cannot read {what}: give a file, or a folder of files of one format, ending in "
        f"{', '.join(suffix for known in FORMATS for suffix in known)}. CSV and JSON may add .gz."
    )


def _without_empty(files: list[Path], what: str) -> list[Path]:
    """Spark writes a text file for a partition without rows. An empty binary one was cut short."""
    empty = [file for file in files if file.stat().st_size < 100 and _is_empty(file)]
    if cut_short := [file.name for file in empty if _format_of(file) not in (CSV, JSON, None)]:
        raise InputError(f"Cannot read {what}: {listing(cut_short)} is empty. Write it again.")
    if not 0 < len(empty) < len(files):
        return files
    log.warning("Skipped the empty files in %s: %s.", what, listing(file.name for file in empty))
    return sorted(set(files).difference(empty))


def _is_empty(file: Path) -> bool:
    with pa.input_stream(file) as unpacked:
        return not file.stat().st_size or not unpacked.read(100).strip()


def _naming(file: Path, folder: Path | None, what: str) -> str:
    return f"{file.relative_to(folder)} in {what}" if folder else what


def _joined(sheets: Sequence[pa.Table], what: str) -> pa.Table:
    spellings = Spellings()
    sheets = [sheet.rename_columns(spellings.of(sheet.column_names)) for sheet in sheets]
    names = sheets[0].column_names
    if all(sheet.column_names == names for sheet in sheets):
        return pa.concat_tables(sheets)
    if any(sorted(sheet.column_names) != sorted(set(names)) for sheet in sheets):
        raise InputError(
            f"Cannot read {what}: its files have different columns. Give each the same header."
        )
    return pa.concat_tables([sheet.select(names) for sheet in sheets])


def _format_of(file: Path) -> tuple[str, ...] | None:
    name = file.name.lower().removesuffix(".gz")
    return next((known for known in FORMATS if name.endswith(known)), None)
