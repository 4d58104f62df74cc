"""The rows of a table that the study may use: bounded in number, and free of the row order."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from monitors.data.side import Side
from robustness.features import cell_hashes, scramble

MOST_ROWS = 100_000
MOST_CELLS = 20_000_000


class Pool(NamedTuple):
    rows: np.ndarray
    """Positions among the side's rows."""
    weights: np.ndarray | None
    """None where they are all alike."""


def pool_size(n_features: int, sample_size: int) -> int:
    return max(min(MOST_ROWS, MOST_CELLS // n_features), sample_size)


def draw_pool(
    side: Side,
    size: int,
    outcomes: Sequence[np.ndarray],
    features: Iterable[pd.Series],
    declined: np.ndarray | None = None,
) -> Pool:
    """`features` are read only if there are too many rows. Enough `declined` rows are kept.

    Rows come in the order of their `outcomes`, so that which of several rows with equal features
    gets explained does not depend on the order of the table.
    """
    weights = None if side.weights is None or np.ptp(side.weights) == 0 else side.weights
    keys = _hashes(side.size.rows, outcomes if weights is None else [*outcomes, weights])
    rows = np.arange(len(keys))
    if len(keys) > size:
        columns = (side.keep(_as_numbers(column)) for column in features)
        order = np.argsort(keys + scramble(_hashes(len(keys), columns)))
        n_wanted = 0 if declined is None else min(int(declined.sum()), size // 100)
        if declined is None or declined.mean() * size >= n_wanted:
            rows = _evenly(order, size)
        else:
            rare, others = order[declined[order]], order[~declined[order]]
            rows = np.concatenate([_evenly(rare, n_wanted), _evenly(others, size - n_wanted)])
            stands_for = np.where(declined, len(rare) / n_wanted, len(others) / (size - n_wanted))
            weights = stands_for if weights is None else stands_for * weights
    rows = rows[np.argsort(keys[rows], kind="stable")]
    return Pool(rows, None if weights is None else weights[rows])


def _evenly(order: np.ndarray, size: int) -> np.ndarray:
    """Even steps through the hashes give copies of one row their due share."""
    return order[np.arange(size) * len(order) // size]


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
