"""How much rows are worth when they have weights, or come in clusters such as accounts.

Counts have three sums along their last axis: of rows, of weights and of squared weights.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from monitors.stats.intervals import Share, divide

ROWS, WEIGHT, SQUARED = range(3)
LEAST_ROWS_TO_JUDGE = 30
"""A group, a segment or a bucket of this size gets a verdict, and may serve as a reference."""
_LEAST_ROWS_TO_TRUST_WEIGHTS, _LEAST_SIZE_TO_TRUST_WEIGHTS = 100, 50
_TAIL = 0.0005


def kish(counts: np.ndarray) -> Any:
    """Kish's effective sample size."""
    return counts[..., WEIGHT] ** 2 / np.maximum(counts[..., SQUARED], 1e-300)


def allowance_for_few(n_clusters: int) -> float:
    """A variance taken from few clusters is itself unsure: Student's law, against the normal."""
    return float((special.stdtrit(max(n_clusters - 1, 1), _TAIL) / special.ndtri(_TAIL)) ** 2)


@dataclass(frozen=True)
class Sampling:
    """Some of one table's rows, as a sample of a population."""

    parts: np.ndarray
    """Where they stand along the first axis of any counts."""
    counts: np.ndarray
    cluster_size: float = 1.0
    """The rows in a row's own cluster, on average."""
    allowance: float = 1.0

    @property
    def rows(self) -> int:
        return int(self.counts[ROWS])

    def total(self, by_part: np.ndarray) -> np.ndarray:
        return by_part[self.parts[0]] if len(self.parts) == 1 else by_part[self.parts].sum(axis=0)

    def design_effect(self, icc: Any) -> Any:
        """By how much clusters raise a variance, at this correlation within them."""
        if self.cluster_size < 1 + 1e-9:
            return 1.0
        return (1 + (self.cluster_size - 1) * icc) * self.allowance

    def size(self, counts: np.ndarray | None = None, icc: Any = 0.0) -> Any:
        """The independent rows of equal weight that would tell as much: of all, or of `counts`."""
        return kish(self.counts if counts is None else counts) / self.design_effect(icc)

    def share(self, hits: np.ndarray, total: np.ndarray, icc: Any = 0.0) -> Share:
        """The weighted share of `total` that is in `hits`, at its effective size."""
        weight = total[..., WEIGHT]
        rate, n = np.minimum(hits[..., WEIGHT] / np.maximum(weight, 1e-300), 1), kish(total)
        if self.counts[ROWS] != self.counts[SQUARED] or self.counts[ROWS] != self.counts[WEIGHT]:
            # Kish takes weights to be unrelated to the outcome. Oversampled events are not.
            misses = total - hits
            spread = hits[..., SQUARED] * (1 - rate) ** 2 + misses[..., SQUARED] * rate**2
            linearised = divide(rate * (1 - rate) * weight**2, spread)
            fewer = np.minimum(hits[..., ROWS], misses[..., ROWS])
            n = np.where(fewer > 0, np.fmin(n, linearised), n)
            # Where a few heavy rows carry one outcome, they might as well have had the other.
            is_even = np.minimum(kish(hits), kish(misses)) >= _LEAST_SIZE_TO_TRUST_WEIGHTS
            n = np.where(is_even & (fewer >= _LEAST_ROWS_TO_TRUST_WEIGHTS), linearised, n)[()]
        n = n / self.design_effect(icc)
        return Share(rate * n, n)

    def size_of_table(self, buckets: np.ndarray, icc: Any) -> Any:
        """For a chi-square test. Heavy rows in some buckets cost more than Kish allows."""
        total = buckets.sum(axis=-2, keepdims=True)
        effects = divide(
            buckets[..., SQUARED] * total[..., WEIGHT], buckets[..., WEIGHT] * total[..., SQUARED]
        )
        worst = divide(np.nansum(effects**2, axis=-1), np.nansum(effects, axis=-1))
        return self.size(total[..., 0, :], icc) / np.fmax(worst, 1)
