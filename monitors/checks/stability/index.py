"""The population stability index of a set of buckets, or of many columns' at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monitors.data.buckets import in_words
from monitors.data.sampling.scope import Scope
from monitors.stats import divergence
from monitors.stats.intervals import Estimate, divide
from monitors.stats.sampling import ROWS, WEIGHT


@dataclass(frozen=True)
class Shares:
    """Each bucket's share of the baseline and of the sample, along the last axis."""

    p: np.ndarray
    q: np.ndarray
    filled: tuple[np.ndarray, np.ndarray]
    """The same, with half a row in a bucket that only one side has."""
    sizes: tuple[Any, Any]

    @classmethod
    def of(cls, by_bucket: Sequence[np.ndarray], scope: Scope, icc: Any) -> "Shares":
        before, now = by_bucket
        totals = [counts.sum(axis=-2, keepdims=True) for counts in by_bucket]
        p, q = (
            divide(c[..., WEIGHT], t[..., WEIGHT]) for c, t in zip(by_bucket, totals, strict=True)
        )
        filled = divergence.fill_empty(p, q, *(np.maximum(total[..., ROWS], 1) for total in totals))
        sizes = scope.baseline.size_of_table(before, icc), scope.sample.size_of_table(now, icc)
        return cls(p, q, filled, sizes)

    @cached_property
    def terms(self) -> np.ndarray:
        return divergence.psi_terms(*self.filled)

    @property
    def moved(self) -> Any:
        """The share of the sample that would have to change bucket to match the baseline."""
        return np.abs(self.p - self.q).sum(axis=-1) / 2

    def test(self) -> tuple[Estimate, Any]:
        """The index, and the p-value against no change."""
        counts = np.stack([self.p, self.q], axis=-1) * np.stack(self.sizes, axis=-1)[..., None, :]
        psi = divergence.psi_estimate(*self.filled, *self.sizes)
        return psi, divergence.p_same_distribution(counts)

    def largest_move(self, column: int, labels: list[str]) -> str:
        moved = int(np.fmax(self.terms[column], -1).round(9).argmax())
        return (
            f"the share of {in_words(labels[moved])} went from {self.p[column, moved]:.1%} to "
            f"{self.q[column, moved]:.1%}"
        )
