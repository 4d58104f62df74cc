"""What is too few rows to say anything about, lest it tell of the people behind them."""

from collections.abc import Sequence

import numpy as np

LEAST_ROWS = 5
_MANY_RARE_LEVELS = 10


def may_name(n_rows: np.ndarray) -> np.ndarray:
    """For each level of a column. A few rare levels are categories, but many may be people."""
    is_rare = are_few(n_rows)
    return ~is_rare | (is_rare.sum() < _MANY_RARE_LEVELS)


def are_few(n_rows: np.ndarray) -> np.ndarray:
    return (n_rows > 0) & (n_rows < LEAST_ROWS)


def shown_parts(n_rows: np.ndarray) -> np.ndarray:
    """Which parts of a known total may be shown. They lie along the last axis.

    Those that are withheld are the total less the rest, so a few rows take the next smallest along.
    """
    is_shown = n_rows >= LEAST_ROWS
    is_telling = are_few((n_rows * ~is_shown).sum(axis=-1, keepdims=True))
    smallest = np.where(is_shown, n_rows, np.inf).argmin(axis=-1, keepdims=True)
    return is_shown & ~(is_telling & (np.arange(n_rows.shape[-1]) == smallest))


def shown_cuts(rows_below: np.ndarray, published: Sequence[int | np.integer] = ()) -> np.ndarray:
    """Which points of a curve may be shown, so that no step rests on a few rows.

    `rows_below` rises from 0 to all rows, the safest first: a few rows then join the same neighbour
    in every table. Nor is a point a few rows from those that another table has `published`.
    """
    others = np.array([*published, rows_below[-1]])
    is_shown, last = are_few(np.abs(rows_below[:, None] - others)).sum(axis=1) == 0, 0
    for point in np.flatnonzero(is_shown):
        is_shown[point] = not are_few(rows_below[point] - last)
        last = rows_below[point] if is_shown[point] else last
    is_shown[[0, -1]] = True
    return is_shown


def pooled_ends(*tables: np.ndarray) -> np.ndarray:
    """From each table's rows by band: where each ends, once small ones have joined the next."""
    is_shown = [shown_cuts(np.append(0, np.cumsum(rows))) for rows in tables]
    return np.flatnonzero(np.all(is_shown, axis=0))[1:]
