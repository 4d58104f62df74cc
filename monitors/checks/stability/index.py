"""The population stability index of a set of buckets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitors.data.buckets import Buckets, in_words
from monitors.data.sampling.scope import Scope
from monitors.stats import divergence
from monitors.stats.intervals import (
    Estimate,
)
from monitors.stats.sampling import ROWS, WEIGHT


@dataclass(frozen=True)
class Shares:
    """Each bucket's share of the baseline and of the sample."""

    p: np.ndarray
    q: np.ndarray
    filled: tuple[np.ndarray, np.ndarray]
    """The same, with half a row in a bucket that only one side has."""
    sizes: tuple[float, float]

    @classmethod
    def of(
        cls, buckets: Buckets, by_cell: Sequence[np.ndarray], scope: Scope, icc: float
    ) -> "Shares":
        before, now = (buckets.collect(counts) for counts in by_cell)
        totals = before.sum(axis=0).tolist(), now.sum(axis=0).tolist()
        p, q = (
            counts[:, WEIGHT] / (total[WEIGHT] or np.nan)
            for counts, total in zip((before, now), totals, strict=True)
        )
        filled = divergence.fill_empty(p, q, *(max(total[ROWS], 1) for total in totals))
        sizes = scope.baseline.size_of_table(before, icc), scope.sample.size_of_table(now, icc)
        return cls(p, q, filled, sizes)

    @property
    def terms(self) -> np.ndarray:
        return divergence.psi_terms(*self.filled)

    @property
    def moved(self) -> float:
        """The share of the sample that would have to change bucket to match the baseline."""
        return float(np.abs(self.p - self.q).sum() / 2)

    def test(self) -> tuple[Estimate, float]:
        """The index, and the p-value against no change."""
        used = self.p + self.q > 0
        psi = divergence.psi_estimate(self.filled[0][used], self.filled[1][used], *self.sizes)
        return psi, divergence.p_same_distribution(
            np.column_stack([self.p, self.q])[used] * self.sizes
        )

    def largest_move(self, labels: list[str]) -> str:
        moved = int(np.nanargmax(self.terms.round(9)))
        return (
            f"the share of {in_words(labels[moved])} went from {self.p[moved]:.1%} to "
            f"{self.q[moved]:.1%}"
        )
