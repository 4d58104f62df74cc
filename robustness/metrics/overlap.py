"""Rank-biased overlap (Webber, Moffat and Zobel 2010): do the same features lead?"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from riskmon_core.errors import InputError
from riskmon_core.settings import Settings
from robustness.components.registry import METRICS
from robustness.components.settings import Whole
from robustness.features.ranking import ranks
from robustness.metrics.arrays import attribution_pair
from robustness.metrics.base import LocalMetric, Measurements, Pairs
from robustness.metrics.summary import SHARE


@cache
def persistence(weight: float = 0.9, depth: int = 5) -> float:
    """The p at which the first `depth` ranks carry `weight` of the score (their equation 21)."""
    steps = np.arange(1, depth)
    low, high = 0.0, 1.0
    # Bisection, since importing scipy.optimize takes longer than all metrics of a study.
    for _ in range(52):
        p = (low + high) / 2
        tail = -np.log1p(-p) - (p**steps / steps).sum()
        if 1 - p ** (depth - 1) + (1 - p) / p * depth * tail > weight:
            low = p
        else:
            high = p
    return p


def rank_biased_overlap(
    a: ArrayLike, b: ArrayLike, p: float | None = None, depth: int | None = None
) -> Any:
    """Extrapolated RBO of two attribution vectors, or batches of them: 1 for equal rankings.

    Ranks past `depth` are ignored. By default, the first five carry 90% of the weight.
    """
    a, b = attribution_pair(a, b)
    p = persistence() if p is None else p
    if not 0 < p < 1 or (depth is not None and depth < 1):
        raise InputError("p must lie strictly between 0 and 1, and depth be 1 or more.")
    depth = min(depth or a.shape[-1], a.shape[-1])
    steps = np.arange(1, depth + 1)
    # A feature joins the overlap at the worse of its two ranks, and earns every later weight.
    earnings = np.zeros(a.shape[-1])
    earnings[:depth] = np.cumsum(((1 - p) * p ** (steps - 1) / steps)[::-1])[::-1]
    earnings[:depth] += p**depth / depth
    ranks_a = ranks(a)
    lost = (earnings[ranks_a] - earnings[np.maximum(ranks_a, ranks(b))]).sum(axis=-1)
    return np.maximum(1 - lost, 0)


@METRICS.register_module("RankBiasedOverlap")
class RankBiasedOverlap(LocalMetric):
    bounds = SHARE

    class Params(Settings):
        p: float | None = Field(None, gt=0, lt=1)
        """By default, derived from W and d."""
        W: float = Field(0.9, gt=0, lt=1)
        """The weight that the first d ranks carry."""
        d: Whole = Field(5, gt=0, le=10_000)
        depth: Whole | None = Field(None, gt=0)
        """Ignore the ranks after this one."""

    @property
    def p(self) -> float:
        return self.params.p or persistence(self.params.W, self.params.d)

    def compare(self, pairs: Pairs) -> np.ndarray:
        return rank_biased_overlap(pairs.before, pairs.after, self.p, self.params.depth)

    def summarise(self, measurements: Measurements) -> dict[str, Any]:
        return super().summarise(measurements) | {f"{self.name}_p": self.p}
