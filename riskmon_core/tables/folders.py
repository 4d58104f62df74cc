"""Finding the files of a table that is a folder."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from riskmon_core.errors import InputError
from riskmon_core.names import fold

# Each keeps deleted rows in its data files, and only its log says which those are.
_LOGS = {
    "Delta": ("_delta_log", "deltalake.DeltaTable(path).to_pandas()"),
    "Iceberg": ("metadata/*.metadata.json*", "PyIceberg's table.scan().to_pandas()"),
    "Hudi": (".hoodie", "Spark or the hudi package"),
}


def files_in(folder: Path, what: str) -> list[Path]:
    """All but the hidden files and markers, such as _SUCCESS, that writers leave."""
    files = sorted(
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    )
    # The folder may be one partition of such a table, or hold one further down.
    above = {
        parent for file in files for parent in (folder.resolve() / file.relative_to(folder)).parents
    }
    for name, (log, reader) in _LOGS.items():
        if any(next(parent.glob(log), None) for parent in above):
            raise InputError(
                f"Cannot read {what}: it belongs to a table in the {name} format, whose folder "
                f"also holds deleted rows. Read it with {reader}, and pass that frame or save it "
                "as Parquet in another folder."
            )
    return files


def partition_of(file: Path, folder: Path | None, columns: Iterable[str]) -> dict[str, str | None]:
    """The cells that Hive's folders, such as branch=007, hold for a file with these columns."""
    folders = file.relative_to(folder).parts[:-1] if folder else ()
    pairs = (map(unquote, name.split("=", 1)) for name in folders if "=" in name)
    held = set(map(fold, columns))
    return {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else value
        for key, value in pairs
        if fold(key) not in held
    }


def with_partition(table: pa.Table, file: Path, folder: Path | None) -> pa.Table:
    for name, value in partition_of(file, folder, table.column_names).items():
        table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table


class Spellings:
    """One name for each column of a folder, whose files may write `age` and `AGE`."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def of(self, header: Iterable[str]) -> list[str]:
        """Names that one file itself tells apart stay as they are."""
        keyed = [(fold(name), name) for name in header]
        counts = Counter(key for key, _ in keyed)
        return [
            self._first.setdefault(key, name) if counts[key] == 1 else name for key, name in keyed
        ]
