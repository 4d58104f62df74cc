"""The SHA-256 of a table, for the provenance."""

import hashlib

import numpy as np
import pandas as pd
import pyarrow as pa

from monitors.data.dataset import Dataset
from riskmon_core.cells import Cells
from riskmon_core.errors import InputError
from riskmon_core.levels import read_levels, recoded
from riskmon_core.numbers import plain_numbers
from riskmon_core.tables import Table
from riskmon_core.tables.extended import ExtendedTable


def hash_baseline(data: Dataset) -> str:
    table = data.baseline.side.table
    return _sha256(table.source if isinstance(table, ExtendedTable) else table, data.roles.names)


def hash_sample(data: Dataset) -> str:
    return _sha256(data.sample.side.table, data.roles.names)


def _sha256(table: Table, names: list[str]) -> str:
    return table.sha256() or _frame_sha256(table, names)


def _frame_sha256(table: Table, names: list[str]) -> str:
    """Of the schema's columns in row order: numbers by their bytes, the rest by their text."""
    digest = hashlib.sha256()
    for name in names:
        if name in table:
            cells = table.for_numbers().column(name)
            digest.update(name.encode(errors="replace"))
            values = _fixed_width(cells)
            digest.update(_text_sha256(cells) if values is None else values.view(np.uint8).data)
    return digest.hexdigest()


def _fixed_width(cells: Cells) -> np.ndarray | None:
    values = cells.values
    if isinstance(values, pd.Series):
        is_fixed = isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"
        return np.ascontiguousarray(values) if is_fixed else None
    if pa.types.is_integer(values.type) or pa.types.is_timestamp(values.type):
        return np.ascontiguousarray(values.cast(pa.int64(), safe=False).fill_null(-(2**63)))
    if pa.types.is_floating(values.type):
        return np.ascontiguousarray(values)
    return plain_numbers(cells) if cells.untyped else None


def _text_sha256(cells: Cells) -> bytes:
    try:
        (levels,) = read_levels([cells])
    except InputError:
        return b""  # No test can use a column of lists, and one that needs it says so.
    # The labels come in no set order, and may hold those of rows that a filter left out.
    used = pd.unique(levels.codes)
    used = used[used < len(levels.labels)]
    codes = np.full(len(levels.labels) + 1, len(used), np.min_scalar_type(len(used)))
    codes[used] = np.arange(len(used))
    digest = hashlib.sha256(recoded(levels.codes, codes).data)
    digest.update("\0".join(levels.labels.take(used).to_pylist()).encode())
    return digest.digest()
