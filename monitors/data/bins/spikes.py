"""Single numbers that a column holds again and again, such as a default or a code."""

import numpy as np

from monitors.data.buckets import next_float, slack

LEAST_SHARE = 0.001
"""A value is looked at if either table holds it this often."""
LEAST_REPEATS = 5
MOST_SPIKES = 4
_WORTH_A_CELL = 1.5


def around(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cuts between which a value stays when a file rounds it."""
    return next_float(values - slack(values), -np.inf), values + slack(values)


def find_spikes(baseline: np.ndarray, sample: np.ndarray) -> tuple[np.ndarray, int]:
    """The values whose share changed most, and how many were looked at. Both sides ascend."""
    if not len(baseline) or not len(sample):
        return np.empty(0), 0
    values = np.union1d(_repeated(baseline), _repeated(sample))
    values = values[np.diff(values / 2, prepend=-np.inf) > slack(values)]
    below, above = around(values)
    before, now = (
        (np.searchsorted(side, above, "right") - np.searchsorted(side, below, "right")) / len(side)
        for side in (baseline, sample)
    )
    changed = np.maximum(before, now) > _WORTH_A_CELL * np.minimum(before, now)
    surprise = changed * (before - now) ** 2 / (before + now)
    chosen = np.argsort(-surprise, kind="stable")[: min(MOST_SPIKES, changed.sum())]
    return np.sort(values[chosen]), len(values)


def _repeated(ascending: np.ndarray) -> np.ndarray:
    step = max(int(LEAST_SHARE * len(ascending)), LEAST_REPEATS) // 2
    probes = ascending[::step]
    return probes[1:][probes[1:] == probes[:-1]]
