"""Allowing for many comparisons."""

import numpy as np


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjustment. That of statsmodels runs the garbage collector, which is slow."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
