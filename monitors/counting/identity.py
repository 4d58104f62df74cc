"""What identifies rows and tables: repeated identifiers, and a hash of each table."""

import hashlib
from typing import Any, Literal

import numpy as np
import pandas as pd

from monitors.inputs.dataset import Dataset
from monitors.stats.intervals import Share
from riskmon_core.cells import Cells
from riskmon_core.errors import InputError
from riskmon_core.levels import read_levels
from riskmon_core.numbers import NO_VALUE, is_among
from riskmon_core.tables import Table

_HASHED_ROWS = 1 << 20


def count_repeats(data: Dataset) -> tuple[list[str], Share] | None:
    """The sample's rows whose identifiers, taken together, repeat those of another row."""
    side = data.sample.side
    names = [field.name for field in data.roles.with_role("identifier") if field.name in side.table]
    if not names:
        return None
    keys, known = np.zeros(side.table.n_rows, np.uint64), np.ones(side.table.n_rows, bool)
    for name in names:
        start = 0
        for (cells,) in side.table.batches([name], _HASHED_ROWS):
            rows, (hashes, filled) = slice(start, start + len(cells)), _hashes(cells)
            keys[rows] = pd.util.hash_array(keys[rows]) ^ hashes
            known[rows] &= filled
            start = rows.stop
    keys = side.keep(keys)[side.keep(known)]
    keys.sort()
    return names, Share(int((keys[1:] == keys[:-1]).sum()), len(keys))


def hash_table(which: Literal["baseline", "sample"], data: Dataset) -> dict[str, Any]:
    table = (data.sample if which == "sample" else data.baseline).side.table
    return {
        "rows": table.n_rows,
        "sha256": table.sha256() or _frame_sha256(table, data.roles.names),
        "hash_of": "file" if table.files else "frame",
    }


def _hashes(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    values = cells.values if isinstance(cells.values, pd.Series) else cells.values.to_pandas()
    if values.dtype.kind in "iuf":
        # A batch with a missing value comes as floats, so both must hash as the integer.
        filled = values.notna().to_numpy()
        numbers = values.fillna(0).to_numpy()
        whole = values.dtype.kind != "f" or bool(
            (np.abs(numbers) < 2**63).all() and (numbers % 1 == 0).all()
        )
        return pd.util.hash_array(numbers.astype(np.int64 if whole else np.float64)), filled
    codes, text = cells.distinct()
    text = text.fill_null("")
    labels = text.to_numpy(zero_copy_only=False)
    hashes = pd.util.hash_array(labels, categorize=False)
    return np.append(hashes, np.uint64(0))[codes], np.append(~is_among(text, NO_VALUE), False)[
        codes
    ]


def _frame_sha256(table: Table, names: list[str]) -> str:
    """Of the schema's columns in row order: numbers by their bytes, the rest by their text."""
    digest = hashlib.sha256()
    for name in names:
        if name in table:
            cells = table.column(name)
            digest.update(name.encode(errors="replace"))
            if isinstance(cells.values.dtype, np.dtype) and cells.values.dtype.kind != "O":
                digest.update(np.ascontiguousarray(cells.values).view(np.uint8).data)
            else:
                digest.update(_text_sha256(cells))
    return digest.hexdigest()


def _text_sha256(cells: Cells) -> bytes:
    try:
        (levels,) = read_levels([cells])
    except InputError:
        return b""  # No test can use a column of lists, and one that needs it says so.
    digest = hashlib.sha256(levels.codes.data)
    digest.update("\0".join(levels.labels.to_pylist()).encode())
    return digest.digest()
