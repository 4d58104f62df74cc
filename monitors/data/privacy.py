"""What is too few rows to say anything about, lest it tell of the people behind them."""

import numpy as np

LEAST_ROWS = 5
_MANY_RARE_LEVELS = 10


def may_name(n_rows: np.ndarray) -> np.ndarray:
    """For each level of a column. A few rare levels are categories, but many may be people."""
    is_rare = (n_rows > 0) & (n_rows < LEAST_ROWS)
    return ~is_rare | (is_rare.sum() < _MANY_RARE_LEVELS)
