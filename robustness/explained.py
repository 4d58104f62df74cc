"""Calling an explainer, which may be a plug-in, and refusing what no metric could use."""

from typing import Any

import numpy as np


def explain_rows(explainer: Any, rows: np.ndarray) -> Any:
    own = explainer.explain(rows)
    checked(explainer, own.values, rows)
    return own


def checked(explainer: Any, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """NaN would rank last in every explanation alike, and so pass for stability."""
    if np.shape(values) != rows.shape or not np.isfinite(values).all():
        raise RuntimeError(f"{explainer.name} did not give one finite value for each feature.")
    return np.ascontiguousarray(values, float)
