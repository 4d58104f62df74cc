"""A sorted, weighted column, from which every quantile and cumulative share is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

# Sums of weights carry rounding errors, which must not decide whether a share is hit exactly.
_SLACK = 1e-11


@dataclass(frozen=True)
class Ordered:
    values: np.ndarray
    """Ascending, without NaN."""
    cumulative: np.ndarray | None = None
    """The weight of the first i values; None when each weighs 1."""

    @classmethod
    def of(
        cls, values: np.ndarray, weights: np.ndarray | None = None, *, overwrite: bool = False
    ) -> "Ordered":
        if weights is None:
            order, ascending = None, values if overwrite else values.copy()
            ascending.sort()
        else:
            ascending = values[order := np.argsort(values)]
        n_numbers = np.searchsorted(ascending, np.nan)
        if weights is None or order is None:
            return cls(ascending[:n_numbers])
        return cls(ascending[:n_numbers], np.append(0, np.cumsum(weights[order[:n_numbers]])))

    @property
    def total(self) -> float:
        return float(len(self.values) if self.cumulative is None else self.cumulative[-1])

    @property
    def weights(self) -> np.ndarray | None:
        return None if self.cumulative is None else np.diff(self.cumulative)

    def weight_before(self, points: np.ndarray, side: Literal["left", "right"]) -> np.ndarray:
        """The weight below each point, which with "right" includes the point itself."""
        positions = np.searchsorted(self.values, points, side)
        return positions if self.cumulative is None else self.cumulative[positions]

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """For each share, the first value whose cumulative weight reaches it."""
        wanted = shares * self.total * (1 - _SLACK)
        if self.cumulative is None:
            positions = np.ceil(wanted).astype(np.intp)
        else:
            positions = np.searchsorted(self.cumulative, wanted)
        return self.values[np.clip(positions - 1, 0, len(self.values) - 1)]

    def midpoints(self, shares: np.ndarray) -> np.ndarray:
        """Quantiles that, like a median, average two values when a share falls between them."""
        below, above = self.quantiles(shares), self.quantiles(shares * (1 + 2 * _SLACK))
        with np.errstate(invalid="ignore"):  # between the two infinities
            return np.where(below == above, below, below / 2 + above / 2)

    def without(self, excluded: Sequence[float]) -> "Ordered":
        if not excluded:
            return self
        kept, weights = ~np.isin(self.values, excluded), self.weights
        cumulative = None if weights is None else np.append(0, np.cumsum(weights[kept]))
        return Ordered(self.values[kept], cumulative)
