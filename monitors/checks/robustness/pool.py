"""The rows of a table that the study may use: bounded in number, and free of the row order."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from monitors.data.side import Side
from robustness.features import cell_hashes, scramble

MOST_ROWS = 100_000
MOST_CELLS = 20_000_000


def pool_size(n_features: int, sample_size: int) -> int:
    return max(min(MOST_ROWS, MOST_CELLS // n_features), sample_size)


def draw_pool(
    side: Side, size: int, outcomes: Sequence[np.ndarray], features: Iterable[pd.Series]
) -> np.ndarray:
    """Positions among the side's rows. `features` are read only if there are too many rows.

    Rows come in the order of their `outcomes`, so that which of several rows with equal features
    gets explained does not depend on the order of the table.
    """
    keys = _hashes(side.size.rows, outcomes)
    rows = np.arange(len(keys))
    if len(keys) > size:
        columns = (side.keep(_as_numbers(column)) for column in features)
        order = np.argsort(keys + scramble(_hashes(len(keys), columns)))
        # Even steps through the hashes give copies of one row their due share.
        rows = order[np.arange(size) * len(keys) // size]
    return rows[np.argsort(keys[rows], kind="stable")]


def _hashes(n_rows: int, columns: Iterable[np.ndarray]) -> np.ndarray:
    hashes = np.zeros(n_rows, np.uint64)
    step = 1 << 15  # small enough for the processor's cache
    for column in columns:
        for start in range(0, n_rows, step):
            part = slice(start, start + step)
            cells = cell_hashes(column[part, None].astype(float))[:, 0]
            hashes[part] = hashes[part] * np.uint64(1_000_003) + cells
    return hashes


def _as_numbers(column: pd.Series) -> np.ndarray:
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    return (column.cat.codes if is_category else column).to_numpy()
