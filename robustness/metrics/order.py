"""Which logged points or grades no rising map of the model's output can give."""

from bisect import bisect_right

import numpy as np

_STEPS_OF_A_FINE_SCALE = 50
_ROUNDED_TERMS_SLACK = 5


def out_of_order(logged: np.ndarray, step: float, tolerance: float) -> np.ndarray:
    """`logged` is sorted by the model's output, and rounded to `step`.

    The map runs through the longest rising subsequence, which a few wild rows do not bend.
    """
    kept = _longest_rising(logged.tolist())
    after = np.searchsorted(kept, np.arange(len(logged)))
    ends = np.concatenate([logged[kept[:1]], logged[kept], logged[kept[-1:]]])
    gaps = np.maximum(ends[after] - logged, logged - ends[after + 1])
    # A scorecard rounds the points of each characteristic before it adds them up.
    is_fine = np.ptp(logged[kept]) > _STEPS_OF_A_FINE_SCALE * step
    return gaps > tolerance * logged[kept].std() + is_fine * _ROUNDED_TERMS_SLACK * step


def _longest_rising(values: list[float]) -> np.ndarray:
    """By patience sorting. Ties count as rising."""
    tops: list[float] = []
    lengths = []
    for value in values:
        lengths.append(pile := bisect_right(tops, value))
        tops[pile : pile + 1] = [value]
    kept, wanted = [], len(tops) - 1
    for position in reversed(range(len(values))):
        if lengths[position] == wanted:
            kept.append(position)
            wanted -= 1
    return np.array(kept[::-1])
