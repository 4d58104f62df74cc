"""Reading a file, or a folder of files, by the format that their names give."""

import csv
import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

import pandas as pd
import pyarrow as pa

from riskmon_core.errors import InputError, listing
from riskmon_core.secrets import without_secrets
from riskmon_core.tables.base import Table
from riskmon_core.tables.delimited import csv_pieces, is_long, read_csv
from riskmon_core.tables.folders import Spellings, files_in, with_partition
from riskmon_core.tables.memory import MemoryTable
from riskmon_core.tables.parquet import ParquetTable
from riskmon_core.tables.records import read_records
from riskmon_core.tables.spilled import OPEN_FILES, SpilledTable
from riskmon_core.tables.statistical import read_sas, read_stata
from riskmon_core.tables.workbooks import read_workbook

log = logging.getLogger("riskmon")

CSV = (".csv", ".tsv", ".txt")
JSON = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm", ".xls")
SAS = (".sas7bdat", ".xpt")
STATA = (".dta",)
FORMATS = (CSV, JSON, PARQUET, WORKBOOK, SAS, STATA)


def open_files(path: Path, what: str, expected: Collection[str]) -> Table:
    if not path.exists():
        raise InputError(f"Cannot open {what}: there is no such file. Check the path.")
    folder = path if path.is_dir() else None
    files = _without_empty(files_in(folder, what), what) if folder else [path]
    formats = {format_of(file) for file in files}
    if formats == {PARQUET}:
        return ParquetTable(files, what, folder)
    if formats == {JSON}:
        return MemoryTable(read_records(files, folder, what), what, files)
    if formats in ({CSV}, {WORKBOOK}):

        def pieces(read: Callable[..., Iterable[pa.Table]]) -> Iterator[pa.Table]:
            for file in files:
                for piece in read(file, _naming(file, folder, what), expected):
                    yield with_partition(piece, file, folder)

        if formats == {CSV} and is_long(files) and OPEN_FILES.is_dir():
            try:
                return SpilledTable(_aligned(pieces(csv_pieces), what), what, files)
            except (UnicodeError, OSError) as error:
                cause = (
                    f"its temporary copy failed ({error})"
                    if isinstance(error, OSError)
                    else "it is not plain UTF-8"
                )
                log.warning("Reading %s into memory whole, as %s.", what, cause)
        whole = read_csv if formats == {CSV} else read_workbook
        sheets = _aligned(pieces(lambda *file: [whole(*file)]), what)
        return MemoryTable(pa.concat_tables(sheets), what, files, untyped=True)
    if formats in ({SAS}, {STATA}):
        frames = [(read_sas if formats == {SAS} else read_stata)(file, what) for file in files]
        spellings = Spellings()
        for frame in frames:
            frame.columns = spellings.of(frame.columns)
        return MemoryTable(pd.concat(frames, ignore_index=True), what, files)
    raise unknown_format(what)


def unknown_format(what: str) -> InputError:
    return InputError(
        f"Cannot read {what}: give a file, or a folder of files of one format, ending in "
        f"{', '.join(suffix for known in FORMATS for suffix in known)}. CSV and JSON may add .gz."
    )


def _without_empty(files: list[Path], what: str) -> list[Path]:
    """Spark writes a text file for a partition without rows. An empty binary one was cut short."""
    empty = [file for file in files if file.stat().st_size < 100 and _is_empty(file)]
    if cut_short := [file.name for file in empty if format_of(file) not in (CSV, JSON, None)]:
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


def _aligned(sheets: Iterable[pa.Table], what: str) -> Iterator[pa.Table]:
    """Each with the columns of the first, in their order."""
    spellings, names = Spellings(), None
    for sheet in sheets:
        sheet = pa.table(
            sheet.columns, spellings.of(sheet.column_names), metadata=sheet.schema.metadata
        )
        names = names or sheet.column_names
        if sheet.column_names != names and sorted(sheet.column_names) != sorted(set(names)):
            raise InputError(
                f"Cannot read {what}: its files have different columns. Give each the same header."
            )
        yield sheet if sheet.column_names == names else sheet.select(names)


def format_of(file: PurePath) -> tuple[str, ...] | None:
    name = file.name.lower().removesuffix(".gz")
    return next((known for known in FORMATS if name.endswith(known)), None)


@contextmanager
def refusing(what: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise  # Arrow's is also an ArrowException, but the table is not at fault.
    except (OSError, pa.ArrowException, csv.Error) as error:
        raise InputError(f"Cannot read {what}: {without_secrets(error)} {advice}".strip()) from None
