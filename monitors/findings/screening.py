"""Picking, from many estimates of one measure, the one that a finding speaks of."""

import numpy as np

from monitors.findings.evidence import Rule
from monitors.findings.verdict import is_past


def worst_of(values: np.ndarray, p_values: np.ndarray, rule: Rule) -> tuple[int, float]:
    """The surest of those past a limit, else of all; and its p-value, allowing for the search."""
    limit = rule.fail if rule.watch is None else rule.watch
    within = np.ones(len(values)) if limit is None else ~is_past(values, limit, rule)
    p_values = np.fmin(p_values, 1.0)
    sizes = -np.abs(np.log(np.fmax(values, 1e-300))) if rule.bad_side == "either" else values
    sizes = -sizes if rule.bad_side == "above" else sizes
    worst = int(np.lexsort((sizes.round(9), p_values.round(12), within))[0])
    return worst, min(float(p_values[worst]) * len(values), 1.0)
