"""The sampling design: one table's weights, its clusters, and the parts that it is counted in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from monitors.stats.amounts import BinSums
from monitors.stats.intervals import divide
from monitors.stats.sampling import SQUARED, WEIGHT, Sampling, allowance_for_few, kish
from monitors.stats.tally import Coded, tally

_ROWS_FOR_A_TABLES_ICC = 50_000
_MOST_BUCKETS_FOR_ICC = 40


@dataclass(frozen=True)
class PartSizes:
    """What a design comes to without its rows. It gives the sampling of any set of parts."""

    counts: np.ndarray
    whole: np.ndarray
    """The parts that together hold every row once."""
    cluster_products: np.ndarray | None = None
    """For two parts, the sum over clusters of the product of their weights in each."""
    n_clusters: int = 0

    def sampling(self, parts: Sequence[int] | np.ndarray | None = None) -> Sampling:
        """Of parts that do not overlap; by default, of the whole table."""
        parts = self.whole if parts is None else np.asarray(parts, np.intp)
        counts = self.counts[parts].sum(axis=0)
        if self.cluster_products is None or not counts.all():
            return Sampling(parts, counts)
        size = self.cluster_products[np.ix_(parts, parts)].sum() / counts[-1]
        return Sampling(parts, counts, float(size), allowance_for_few(self.n_clusters))


@dataclass(frozen=True)
class SamplingDesign:
    """All counts have the part as their first axis, so that they add up over periods and segments.

    The parts are the codes of each partition in turn, or the one whole table if there is none.
    """

    n_rows: int
    weights: np.ndarray | None = None
    clusters: Coded | None = None
    partitions: tuple[Coded, ...] = ()
    sizes: PartSizes = field(init=False)

    def __post_init__(self) -> None:
        whole = np.arange(self.partitions[0].size if self.partitions else 1)
        sizes = PartSizes(self.count(self._one_part())[:, 0], whole)
        if self.clusters:
            parts = self.partitions or (self._one_part(),)
            totals = sparse.hstack([self._by_cluster(part) for part in parts])
            sizes = PartSizes(
                sizes.counts, whole, (totals.T @ totals).toarray(), self.clusters.size
            )
        object.__setattr__(self, "sizes", sizes)

    @property
    def least_size(self) -> float:
        """The effective size if the rows of a cluster are all alike."""
        return float(kish(self.whole.counts) / self.whole.cluster_size)

    @property
    def whole(self) -> Sampling:
        return self.sizes.sampling()

    @cached_property
    def undivided(self) -> "SamplingDesign":
        """For what is asked of the whole table alone."""
        return replace(self, partitions=()) if self.partitions else self

    def count(self, *axes: Coded) -> np.ndarray:
        """By part and by each axis: the rows, their weights and their squared weights."""
        rows = self._tally(axes, None)
        if self.weights is None:
            return np.repeat(rows[..., None], 3, axis=-1)
        return np.stack(
            [rows, self._tally(axes, self.weights), self._tally(axes, self.weights**2)], -1
        )

    def sum(self, values: np.ndarray, *axes: Coded, power: int = 1) -> np.ndarray:
        """By part and by each axis, under the weights or a power of them."""
        return self._tally(axes, self.weighted(values, power))

    def products(self, variables: np.ndarray) -> np.ndarray:
        """By part, the sum of each product of two variables under the squared weights."""
        weighted, products = self.weighted(variables), []
        if not self.partitions:
            return (weighted @ weighted.T)[None]
        for partition in self.partitions:
            order = np.argsort(partition.codes, kind="stable")
            for rows in np.split(order, np.cumsum(tally(partition)[:-1]).astype(np.intp)):
                block = weighted[:, rows]
                products.append(block @ block.T)
        return np.stack(products)

    def moments(self, axis: Coded, *variables: np.ndarray) -> BinSums:
        """Of 1 and the variables, by part and code. The last code is for rows that are left out."""
        counts, size = self.count(axis)[:, :-1], len(variables) + 1
        sums = [counts[..., WEIGHT], *(self.sum(x, axis)[:, :-1] for x in variables)]
        products = np.empty((*counts.shape[:2], size, size))
        products[..., 0, 0] = counts[..., SQUARED]
        for j, x in enumerate(variables, 1):
            for i, other in enumerate((1.0, *variables[:j])):
                product = self.sum(x * other, axis, power=2)[:, :-1]
                products[..., i, j] = products[..., j, i] = product
        return BinSums(np.stack(sums, axis=-1), products)

    def weighted(self, values: np.ndarray, power: int = 1) -> np.ndarray:
        return values if self.weights is None else values * self.weights**power

    def icc(self, influence: np.ndarray) -> float:
        """The correlation within clusters that a statistic suffers, from each row's influence."""
        if not self.clusters:
            return 0.0
        weighted = self.weighted(influence)
        totals = np.bincount(self.clusters.codes, weighted)
        return float(self._as_icc(divide(totals @ totals, weighted @ weighted)))

    def icc_of_shares(self, buckets: Coded) -> float:
        """The same for the worst contrast of the buckets' shares: Rao and Scott's bound."""
        if not self.clusters:
            return 0.0
        n_clusters = max(self.clusters.size * _ROWS_FOR_A_TABLES_ICC // self.n_rows, 1_000)
        rows = np.flatnonzero(self.clusters.codes < n_clusters)
        size = min(buckets.size, _MOST_BUCKETS_FOR_ICC)
        codes = Coded(buckets.codes[rows] % size, size)
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        clusters = Coded(self.clusters.codes[rows], min(n_clusters, self.clusters.size))
        totals, squares = tally(clusters, codes, weights=weights), tally(codes, weights=weights**2)
        totals, squares = totals[:, squares > 0], squares[squares > 0]
        residuals = totals - np.outer(totals.sum(axis=1), totals.sum(axis=0) / totals.sum())
        standard = residuals / np.sqrt(squares)
        return min(float(self._as_icc(np.linalg.eigvalsh(standard.T @ standard)[-1])), 1.0)

    def relative_cluster_sizes(self, groups: Coded) -> Any:
        """For each group, the factor that takes a correlation in the whole table to that group."""
        if not self.clusters:
            return np.ones(groups.size)
        squares = tally(groups, weights=None if self.weights is None else self.weights**2)
        return self._as_icc(divide(self._by_cluster(groups).power(2).sum(axis=0), squares))

    def clusters_in(self, levels: Coded) -> np.ndarray:
        """How many clusters, or else rows, have each level."""
        return np.diff(self._by_cluster(levels).indptr) if self.clusters else tally(levels)

    def _as_icc(self, design_effect: Any) -> Any:
        return np.fmax(divide(design_effect - 1, self.whole.cluster_size - 1), 0)

    def _by_cluster(self, axis: Coded) -> sparse.csc_array:
        assert self.clusters
        weights = np.ones(self.n_rows) if self.weights is None else self.weights
        places = self.clusters.codes, axis.codes
        return sparse.csc_array((weights, places), (self.clusters.size, axis.size))

    def _one_part(self) -> Coded:
        return Coded(np.zeros(self.n_rows, np.uint8), 1)

    def _tally(self, axes: Sequence[Coded], weights: np.ndarray | None) -> np.ndarray:
        if not self.partitions:
            return tally(*axes, weights=weights)[None]
        return np.concatenate([tally(part, *axes, weights=weights) for part in self.partitions])
