"""What is too few rows to say anything about, lest it tell of the people behind them."""

import numpy as np

LEAST_ROWS = 5
_MANY_RARE_LEVELS = 10


def may_name(n_rows: np.ndarray) -> np.ndarray:
    """For each level of a column. A few rare levels are categories, but many may be people."""
    is_rare = are_few(n_rows)
    return ~is_rare | (is_rare.sum() < _MANY_RARE_LEVELS)


def are_few(n_rows: np.ndarray) -> np.ndarray:
    return (n_rows > 0) & (n_rows < LEAST_ROWS)


def pooled_ends(rows: np.ndarray) -> list[int]:
    """From rows by table and band: where each band ends, once small ones have joined the next."""
    rows = rows[rows.sum(axis=1) >= LEAST_ROWS]

    def is_telling(first: int, end: int) -> bool:
        return bool(are_few(rows[:, first:end].sum(axis=1)).any())

    ends, n_bands = [0], rows.shape[1]
    for end in range(1, n_bands):
        if not is_telling(ends[-1], end) and not is_telling(end, n_bands):
            ends.append(end)
    return [*ends[1:], n_bands]
