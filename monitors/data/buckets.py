"""Choosing buckets, and naming them."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from monitors.stats.ordered import Ordered
from monitors.stats.tally import Coded

MISSING, OTHER = "__MISSING__", "__OTHER__"
LEAST_EXPECTED = 5
"""The rows that a fine bucket must expect on the smaller side."""
_HEAVY_TIE = 0.1


@dataclass(frozen=True)
class Buckets:
    """Named buckets, each made of some of the cells that a column's rows are counted in."""

    labels: list[str]
    of_cell: np.ndarray
    """The bucket of each cell; -1 for one that is in none."""

    @cached_property
    def membership(self) -> np.ndarray:
        return self.of_cell == np.arange(len(self.labels))[:, None]

    def collect(self, by_cell: np.ndarray) -> np.ndarray:
        totals = self.membership @ by_cell.reshape(len(by_cell), -1)
        return totals.reshape(len(self.labels), *by_cell.shape[1:])

    def of_rows(self, cells: Coded) -> Coded:
        """Rows that are in no bucket get the last code."""
        size = len(self.labels) + 1
        return Coded((self.of_cell % size).astype(np.min_scalar_type(size)).take(cells.codes), size)

    def only(self, kept: np.ndarray) -> "Buckets":
        positions = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        labels = [label for label, keep in zip(self.labels, kept, strict=True) if keep]
        return Buckets(labels, positions[self.of_cell])


def is_mostly_unique(n_levels: int, n_rows: float) -> bool:
    """Whether listing the levels would come close to listing people."""
    return n_levels >= 10 and n_rows < 5 * n_levels


def quantile_edges(baseline: Ordered, n_buckets: int, *, whole: bool) -> np.ndarray:
    """ModelOp's cuts: for two buckets the median, which for whole numbers drops its half."""
    if not len(baseline.values) or baseline.values[0] == baseline.values[-1]:
        return np.empty(0)
    shares = np.arange(1, n_buckets) / n_buckets
    edges = baseline.midpoints(shares)
    if whole:
        below = baseline.quantiles(shares)
        edges = np.where(np.trunc(below) == below, np.trunc(edges) + 0.0, edges)
    return np.unique(edges[np.isfinite(edges)])


def fine_edges(baseline: Ordered, smaller_size: float) -> np.ndarray:
    """Deciles, or fewer for a small sample. A heavily tied value gets an edge on either side."""
    if not len(baseline.values):
        return np.empty(0)
    n_buckets = int(np.clip(smaller_size // LEAST_EXPECTED, 2, 10))
    edges = baseline.quantiles(np.arange(1, n_buckets) / n_buckets)
    points = baseline.quantiles(np.linspace(0, 1, 21))
    tied = baseline.weight_before(points, "right") - baseline.weight_before(points, "left")
    repeats = np.searchsorted(baseline.values, points, "right") - np.searchsorted(
        baseline.values, points, "left"
    )
    is_heavy = (tied >= _HEAVY_TIE * baseline.total) & ((repeats > 1) | (tied == baseline.total))
    heavy = points[is_heavy & np.isfinite(points)]
    edges = np.concatenate([edges, heavy, next_float(heavy, -np.inf)])
    return np.unique(edges[np.isfinite(edges)]) + 0.0


def falling_fine_edges(baseline: Ordered, smaller_size: float) -> np.ndarray:
    """Counted from the top, so that a score and its opposite have the same rows in each bucket."""
    cumulative = baseline.cumulative
    from_top = None if cumulative is None else cumulative[-1] - cumulative[::-1]
    edges = -fine_edges(Ordered(-baseline.values[::-1], from_top), smaller_size)
    is_whole = (np.floor(baseline.values) == baseline.values).all()
    return np.unique(np.ceil(edges) - 1 if is_whole else next_float(edges, -np.inf))


def next_float(values: np.ndarray, towards: float) -> np.ndarray:
    """After the largest float, which some systems write for no value, comes infinity."""
    with np.errstate(over="ignore"):
        return np.nextafter(values, towards)


def slack(values: np.ndarray) -> np.ndarray:
    """How far a value may move when it is saved as float32, or with 15 digits."""
    return np.minimum(2e-7 * np.abs(values), 0.25)


def loosened(edges: np.ndarray, baseline: Ordered) -> np.ndarray:
    """Edges that touch a tied value, moved clear of it, but never past another baseline value."""
    values, last = baseline.values, len(baseline.values) - 1
    if last < 0:
        return edges
    after = np.searchsorted(values, edges, "right")
    second, below, above = (
        np.where((at >= 0) & (at <= last), values[at.clip(0, last)], np.inf * side)
        for at, side in ((after - 2, -1), (after - 1, -1), (after, 1))
    )
    up = np.minimum(slack(edges), above / 2 - edges / 2) * (second == edges)
    down = np.minimum(slack(edges), edges / 2 - below / 2) * (above == next_float(edges, np.inf))
    return np.maximum.accumulate(edges + up - down)


def in_words(label: str) -> str:
    """A bucket's label for a sentence, as in "the share of ..."."""
    if label in (MISSING, OTHER):
        return "missing values" if label == MISSING else "rare levels"
    if not (ends := re.fullmatch(r"\((\S+), (\S+)([])])", label)):
        return label.strip()
    low, high, bracket = ends.groups()
    sides = [] if low == "-inf" else [f"above {low}"]
    sides += [] if high == "inf" else [f"up to {high}" if bracket == "]" else f"below {high}"]
    return f"values {' and '.join(sides)}".strip()


def modelop_labels(edges: np.ndarray) -> list[str]:
    shown = [repr(round(e, 3) if abs(e) >= 1 else float(f"{e:.3g}")) for e in edges.tolist()]
    return [f"({low}, {high}]" for low, high in pairwise(["-inf", *shown, "inf"])]


def interval_labels(edges: np.ndarray) -> list[str]:
    """Such as `(0, 2.5]`. Two edges that hug a value give `(.., 7)` and `7`."""
    hugs = np.append(next_float(edges[:-1], np.inf) == edges[1:], False)[: len(edges)]
    values = np.where(hugs, next_float(edges, np.inf), edges) + 0.0
    for digits in range(4, 18):
        # Whole numbers are shown in full, since they are often codes or counts.
        near = [v if v.is_integer() else float(f"{v:.{digits}g}") for v in values.tolist()]
        shown = [f"{value:.{max(digits, 15)}g}" for value in near]
        if len(set(shown)) == len(set(values)):
            break
    ends = pairwise(zip(["-inf", *shown, "inf"], [False, *hugs, False], strict=True))
    return [
        high if after_hug else f"({low}, {high}{')' if hug else ']'}"
        for (low, after_hug), (high, hug) in ends
    ]


def number_in_words(value: float) -> str:
    """Large numbers keep their cents, since a cap or a code such as 99999.99 is known by them."""
    return f"{round(value, 2):.15g}" if abs(value) >= 100 else f"{value:.4g}"
