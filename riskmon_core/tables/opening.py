"""From whatever a user gives as a table to a `Table`."""

import os
from collections.abc import Collection, Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd
import pyarrow as pa

from riskmon_core.background import in_background
from riskmon_core.errors import InputError
from riskmon_core.tables.base import Table
from riskmon_core.tables.extracts import may_change, open_extracts
from riskmon_core.tables.formats import open_files, refusing
from riskmon_core.tables.memory import MemoryTable, frame_from_arrow
from riskmon_core.tables.sources import Extract


class ArrowStream(Protocol):
    """A Polars, Arrow, DuckDB or other frame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Source: TypeAlias = "str | os.PathLike[str] | Extract | pd.DataFrame | ArrowStream | Table"


def open_table(source: Source, what: str, expected: Collection[str] = ()) -> Table:
    """`expected` holds column names, which tell a header from a title above it."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        return MemoryTable(source, what)
    if isinstance(source, Extract):
        return open_extracts({what: source}, expected)[what]
    if isinstance(source, str | os.PathLike):
        with refusing(what := f"{what} {Path(source)}"):
            return open_files(Path(source), what, expected)
    if hasattr(source, "__arrow_c_stream__"):
        with refusing(what):
            return MemoryTable(frame_from_arrow(pa.table(source)), what)
    hint = " Call its collect() first." if hasattr(source, "collect_schema") else ""
    raise InputError(
        f"Give {what} as a path, a pandas DataFrame or a frame with the Arrow interface, "
        f"not as {type(source).__name__}.{hint}"
    )


def open_tables(sources: Mapping[str, Source], expected: Collection[str] = ()) -> list[Table]:
    """Side by side, as parsing leaves Python's lock free. The keys name them in messages."""
    by_place: dict[object, dict[str, Extract]] = {}
    opening: dict[str, Future[Any]] = {}
    for what, source in sources.items():
        if isinstance(source, Extract):
            place = source.source.path, source.source.database, source.source.query, source.folder
            by_place.setdefault(place, {})[what] = source
        elif isinstance(source, str | os.PathLike):
            opening[what] = in_background(open_table, source, what, expected)
    shared: dict[str, Future[dict[str, Table]]] = {}
    for extracts in by_place.values():
        shared |= dict.fromkeys(extracts, in_background(open_extracts, extracts, expected))
    wait([*opening.values(), *shared.values()])

    def table(what: str) -> Table:
        if what in shared:
            return shared[what].result()[what]
        # A frame stays in its caller's thread, which a database's may insist on.
        return opening[what].result() if what in opening else open_table(sources[what], what)

    return list(map(table, sources))


def for_workers(source: Source, what: str) -> Source:
    """What other machines can be sent, such that each of them finds the same rows."""
    if not isinstance(source, Extract):
        return source
    if may_change(source, what):
        return open_table(source, what)
    return replace(source, folder=source.folder.absolute())  # Each has its own working folder.
