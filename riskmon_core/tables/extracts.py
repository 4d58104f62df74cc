"""Opening what a source block names: files here or in a store, a Delta table, or a query."""

import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from riskmon_core.secrets import expanded
from riskmon_core.tables.base import Table
from riskmon_core.tables.database import read_query
from riskmon_core.tables.delta import open_delta
from riskmon_core.tables.filters import filtered
from riskmon_core.tables.formats import PARQUET, format_of, open_files, refusing, unknown_format
from riskmon_core.tables.memory import MemoryTable
from riskmon_core.tables.parquet import ParquetTable
from riskmon_core.tables.sources import Extract
from riskmon_core.tables.stores import ADVICE, Objects, Store


def open_extracts(extracts: Mapping[str, Extract], expected: Collection[str]) -> dict[str, Table]:
    """Of one file or query, which is read once for all of them."""
    labels = {what: _label(extract, what) for what, extract in extracts.items()}
    first, label = next(iter(extracts.values())), next(iter(labels.values()))
    expected = [*expected, *(name for each in extracts.values() for name in each.source.where)]
    if first.source.database and first.source.query:
        rows = read_query(first.source.database, first.source.query, first.folder, label)
        whole: Table = MemoryTable(rows, label)
    else:
        place = _place_of(first, label)
        with refusing(label, ADVICE if isinstance(place, Store) else ""):
            if _is_delta(place):
                url, options = (
                    (place.url, place.options) if isinstance(place, Store) else (str(place), {})
                )
                return {w: open_delta(url, options, extracts[w], labels[w]) for w in extracts}
            if isinstance(place, Store):
                whole = _open_objects(place.objects(), label, expected)
            else:
                whole = open_files(place, label, expected)
    return {what: filtered(whole.called(labels[what]), each) for what, each in extracts.items()}


def _label(extract: Extract, what: str) -> str:
    """With variables as they were written, and never with their values."""
    if not (path := extract.source.path):
        return what
    return f"{what} {path if '://' in path or '${' in path else extract.folder / path}"


def _place_of(extract: Extract, what: str) -> Path | Store:
    path = expanded(extract.source.path or "", what)
    with refusing(what, ADVICE):
        return Store(path, what) if "://" in path else extract.folder / path


def _is_delta(place: Path | Store) -> bool:
    return place.is_delta() if isinstance(place, Store) else (place / "_delta_log").is_dir()


def _open_objects(objects: Objects, what: str, expected: Collection[str]) -> Table:
    """Parquet is read where it lies. Any other format has to be read whole, so it is fetched."""
    if (formats := set(map(format_of, objects.files))) == {PARQUET}:
        return ParquetTable(objects.files, what, objects.folder, objects.filesystem)
    if len(formats) != 1 or None in formats:
        raise unknown_format(what)
    with tempfile.TemporaryDirectory(prefix="riskmon-") as scratch:
        for file in objects.files:
            copy = Path(scratch, file.relative_to(objects.folder or file.parent))
            copy.parent.mkdir(parents=True, exist_ok=True)
            stream = objects.filesystem.open_input_stream(str(file), compression=None)
            with stream, copy.open("wb") as target:
                shutil.copyfileobj(stream, target, 1 << 23)
        table = open_files(Path(scratch) if objects.folder else copy, what, expected)
    table.files = ()
    return table


def may_change(extract: Extract, what: str) -> bool:
    """Whether two readers, a moment apart, could find different rows."""
    label = _label(extract, what)
    with refusing(label, ADVICE):
        return bool(extract.source.database) or _is_delta(_place_of(extract, label))
