"""Picking, from many estimates of one measure, the one that a finding speaks of."""

import numpy as np

from monitors.findings.evidence import Criterion
from monitors.findings.verdict import is_past


def worst_of(values: np.ndarray, p_values: np.ndarray, criterion: Criterion) -> tuple[int, float]:
    """The surest of those past a limit, else of all; and its p-value, allowing for the search."""
    limit = criterion.fail if criterion.watch is None else criterion.watch
    within = np.ones(len(values)) if limit is None else ~is_past(values, limit, criterion)
    p_values = np.fmin(p_values, 1.0)
    sizes = -np.abs(np.log(np.fmax(values, 1e-300))) if criterion.bad_side == "either" else values
    sizes = -sizes if criterion.bad_side == "above" else sizes
    worst = int(np.lexsort((sizes.round(9), p_values.round(12), within))[0])
    return worst, min(float(p_values[worst]) * len(values), 1.0)
