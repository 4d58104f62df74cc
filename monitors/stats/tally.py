"""Coding rows into buckets, and counting them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Small enough for a block's temporaries to stay in the processor's cache.
BLOCK = 1 << 16
MOST_COMPARED_EDGES = 48


@dataclass(frozen=True)
class Coded:
    codes: np.ndarray
    size: int
    """Every code is below this."""

    def crossed(self, other: "Coded") -> "Coded":
        """One code for each pair of codes."""
        size = self.size * other.size
        return Coded(self.codes.astype(np.min_scalar_type(size)) * other.size + other.codes, size)


def tally(*axes: Coded, weights: np.ndarray | None = None) -> np.ndarray:
    """The weight of the rows in each combination of codes, with one dimension an axis."""
    shape = tuple(axis.size for axis in axes)
    size = int(np.prod(shape))
    totals, step = np.zeros(size), max(BLOCK, 2 * size)
    for start in range(0, len(axes[0].codes), step):
        rows = slice(start, start + step)
        joint = axes[0].codes[rows].astype(np.min_scalar_type(size))
        for axis in axes[1:]:
            joint *= axis.size
            joint += axis.codes[rows].astype(joint.dtype, copy=False)
        totals += np.bincount(
            joint.astype(np.intp), None if weights is None else weights[rows], minlength=size
        )
    return totals.reshape(shape)


def select(axis: Coded, rows: np.ndarray) -> Coded:
    return Coded(axis.codes[rows], axis.size)


def cut(values: np.ndarray, edges: np.ndarray, specials: Sequence[Sequence[float]] = ()) -> Coded:
    """Code i is `(edges[i - 1], edges[i]]`. Then comes NaN, then each set of special values."""
    missing = len(edges) + 1
    codes = np.zeros(len(values), np.min_scalar_type(missing + len(specials)))
    for start in range(0, len(values), BLOCK):
        block, coded = values[start : start + BLOCK], codes[start : start + BLOCK]
        if len(edges) > MOST_COMPARED_EDGES:
            coded[:] = np.searchsorted(edges, block)
        else:
            # A few vector comparisons are ten times as quick as a binary search.
            for edge in edges:
                coded += (block > edge).view(np.uint8)
        coded[np.isnan(block)] = missing
        for number in reversed(range(len(specials))):
            coded[np.isin(block, specials[number])] = missing + 1 + number
    return Coded(codes, missing + 1 + len(specials))
