"""Calling an explainer, which may be a plug-in, and refusing what no metric could use."""

from typing import Any

import numpy as np

from riskmon_core.progress import worth
from robustness.features import row_hashes


def explain_rows(explainer: Any, rows: np.ndarray) -> Any:
    with worth(len(rows)):
        explained = explainer.explain(rows)
    _checked(explainer, explained.values, rows)
    return explained


def explain_neighbours(explainer: Any, explained: Any, neighbours: np.ndarray) -> np.ndarray:
    """Equal neighbours of a row, as a fixed drift makes them, are explained once.

    A row with fewer distinct neighbours than others in its batch repeats its last one. Those
    repeats must never reach the model, whose last bits may follow the shape of what it predicts.
    """
    n, k, width = neighbours.shape
    hashes = row_hashes(neighbours.reshape(-1, width)).reshape(n, k)
    original = (hashes[:, :, None] == hashes[:, None]).argmax(axis=-1)
    is_new, row = original == np.arange(k), np.arange(n)[:, None]
    counts = is_new.sum(axis=1, keepdims=True)
    new_first = np.argsort(~is_new, axis=1, kind="stable")
    distinct = neighbours[row, new_first[row, np.minimum(np.arange(counts.max()), counts - 1)]]
    with worth(n * k):
        values = _checked(explainer, explainer.explain_neighbours(explained, distinct), distinct)
    return values[row, is_new.cumsum(axis=1)[row, original] - 1]


def _checked(explainer: Any, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """NaN would rank last in every explanation alike, and so pass for stability."""
    if np.shape(values) != rows.shape or not np.isfinite(values).all():
        raise RuntimeError(f"{explainer.name} did not give one finite value for each feature.")
    return np.ascontiguousarray(values, float)
