"""Finding the files of a table that is a folder."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from urllib.parse import unquote

import pyarrow as pa

from riskmon_core.errors import InputError, listing
from riskmon_core.names import fold

# Each keeps deleted rows in its data files, and only its log says which those are.
_LOGS = {
    "Delta": ("_delta_log", "Give the folder that holds _delta_log as a run's baseline or sample"),
    "Iceberg": ("metadata/*.metadata.json*", "Read it with PyIceberg, and pass that frame"),
    "Hudi": (".hoodie", "Read it with Spark or the hudi package, and pass that frame"),
}


def files_in(folder: Path, what: str) -> list[Path]:
    """All but the hidden files and markers, such as _SUCCESS, that writers leave."""
    found: dict[Path, list[Path]] = {}
    for file in _walk(folder, (), what):
        found.setdefault(file.resolve(), []).append(file)
    files = sorted(_one_name(real, names, folder, what) for real, names in found.items())
    # The folder may be one partition of such a table, or hold one further down.
    above = {parent for real in found for parent in real.parents}
    refuse_logs(lambda log: any(next(parent.glob(log), None) for parent in above), what)
    return files


def refuse_logs(is_there: Callable[[str], bool], what: str) -> None:
    """`is_there` gets the pattern of each format's log."""
    for name, (log, advice) in _LOGS.items():
        if is_there(log):
            raise InputError(
                f"Cannot read {what}: it belongs to a table in the {name} format, whose folder "
                f"also holds deleted rows. {advice}, or save it as Parquet in another folder."
            )


def is_hidden(name: str) -> bool:
    return name.startswith((".", "_"))


def _walk(folder: Path, above: tuple[Path, ...], what: str) -> Iterator[Path]:
    """Through links too, which a view of chosen partitions is made of."""
    if (real := folder.resolve()) in above:
        return
    for entry in folder.iterdir():
        if is_hidden(entry.name):
            continue
        if entry.is_dir():
            yield from _walk(entry, (*above, real), what)
        elif entry.is_file():
            yield entry
        elif not entry.exists():
            raise InputError(f"Cannot read {what}: the link {entry} leads nowhere. Mend it.")


def _one_name(real: Path, names: list[Path], folder: Path, what: str) -> Path:
    """A link such as `latest`, to a part that is there anyway, adds no rows."""
    if len(names) > 1:
        direct = [name for name in names if folder.resolve() / name.relative_to(folder) == real]
        if not direct:
            raise InputError(
                f"Cannot read {what}: {listing(sorted(names), 2)} are links to one file, whose "
                "rows would count twice. Remove one."
            )
        return direct[0]
    return names[0]


def partition_of(
    file: PurePath, folder: PurePath | None, columns: Iterable[str]
) -> dict[str, str | None]:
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
