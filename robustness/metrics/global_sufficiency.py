"""Global sufficiency: do the rows that an explanation applies to get the same decision?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from riskmon_core.errors import InputError
from robustness.components.registry import METRICS
from robustness.components.settings import Whole
from robustness.features.ranking import ranking
from robustness.metrics.arrays import explained_rows
from robustness.metrics.base import Columns, Measurements, Neighbours, Rows
from robustness.metrics.global_base import DepthParams, GlobalMetric, mean_support
from robustness.study import StudyData

_CACHED_BYTES = 1 << 27


def sufficiency(
    binned_rows: ArrayLike, attributions: ArrayLike, predictions: ArrayLike, k: int = 5
) -> float:
    """The mean share of other rows, equal in a row's top `k` features, that have its prediction."""
    matrix, decisions = explained_rows(attributions, predictions, k)
    if np.shape(binned_rows) != matrix.shape:
        raise InputError("Give one binned value for each attribution.")
    bins = np.stack([np.unique(v, return_inverse=True)[1] for v in np.asarray(binned_rows).T])
    population = Population(bins, decisions)
    return mean_support(*population.support(bins.T, matrix, decisions, np.arange(len(matrix)), k))


class Population:
    """Binned rows `(features, rows)`, searched through one set of bits for each bin."""

    def __init__(self, bins: np.ndarray, decisions: np.ndarray) -> None:
        # The decision is searched as one more feature.
        self._bins = np.vstack([bins, decisions.astype(np.min_scalar_type(decisions.max()))])
        self._cache: dict[tuple[int, int], int] = {}

    def support(
        self,
        bins: np.ndarray,
        attributions: np.ndarray,
        decisions: np.ndarray,
        sources: np.ndarray,
        k: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each item, the matching rows that agree, and all of them; never its source row."""
        columns = np.sort(ranking(attributions)[:, :k], axis=1)
        wanted = np.take_along_axis(bins, columns, axis=1)
        queries = list(map(tuple, np.column_stack([columns, wanted, decisions]).tolist()))
        answers = {query: self._count(query) for query in set(queries)}
        agreeing, peers = np.array([answers[query] for query in queries]).T
        is_source = (self._bins[columns, sources[:, None]] == wanted).all(axis=1)
        return agreeing - (is_source & (self._bins[-1, sources] == decisions)), peers - is_source

    def _count(self, query: tuple[int, ...]) -> tuple[int, int]:
        depth = len(query) // 2
        matching = -1
        for column, wanted in zip(query[:depth], query[depth:-1], strict=True):
            matching &= self._members(column, wanted)
        return (matching & self._members(-1, query[-1])).bit_count(), matching.bit_count()

    def _members(self, column: int, wanted: int) -> int:
        members = self._cache.get((column, wanted))
        if members is None:
            members = int.from_bytes(np.packbits(self._bins[column] == wanted).tobytes(), "big")
            if len(self._cache) * self._bins.shape[1] // 8 < _CACHED_BYTES:
                self._cache[column, wanted] = members
        return members


@METRICS.register_module("GlobalSufficiencyMetric", "GlobalSufficiency")
class GlobalSufficiency(GlobalMetric):
    class Params(DepthParams):
        n_bins: Whole = Field(4, ge=2, le=100)
        """Numerical features are cut at this many quantiles of the training data."""

    def __init__(self, params: Any, study: StudyData) -> None:
        super().__init__(params, study)
        assert study.decisions is not None
        self.special = study.profile.special
        self.cuts = {
            column: _cuts(study.profile.plain_values(study.training, column), params.n_bins)
            for column in np.flatnonzero(~study.profile.is_categorical).tolist()
        }
        self.population = Population(self._binned(study.test), study.decisions)

    def _binned(self, matrix: np.ndarray) -> np.ndarray:
        """Bins `(features, rows)`. Missing, and each special value, is a bin of its own."""
        binned = []
        for column in range(matrix.shape[1]):
            bins = values = np.ascontiguousarray(matrix[:, column])
            if (cuts := self.cuts.get(column)) is not None:
                bins = np.searchsorted(cuts, values)
                bins[np.isnan(values)] = len(cuts) + 1
                for position, code in enumerate(self.special[column], len(cuts) + 2):
                    bins[values == code] = position
            binned.append(bins.astype(np.min_scalar_type(int(bins.max()))))
        return np.stack(binned)

    def _support_of(
        self, ids: np.ndarray, features: np.ndarray, attributions: np.ndarray, decisions: np.ndarray
    ) -> np.ndarray:
        n, k, width = features.shape
        counts = self.population.support(
            self._binned(features.reshape(-1, width)).T,
            attributions.reshape(-1, width),
            decisions.ravel(),
            np.repeat(ids, k),
            self.params.top_k_depth,
        )
        return np.stack(counts, axis=-1).reshape(n, k, 2).astype(np.int32)

    def measure_rows(self, rows: Rows) -> Columns:
        unperturbed = (
            array[:, None] for array in (rows.features, rows.attributions, rows.decisions)
        )
        return {"baseline": self._support_of(rows.ids, *unperturbed)}

    def measure(self, rows: Rows, neighbours: Neighbours) -> Columns:
        counts = self._support_of(
            rows.ids, neighbours.features, neighbours.attributions, neighbours.decisions
        )
        return {"perturbed": counts, "changed": neighbours.changed}

    def support(self, measurements: Measurements, side: str) -> tuple[np.ndarray, np.ndarray]:
        counts = measurements.columns[side]
        counts = counts[measurements.columns["changed"]] if side == "perturbed" else counts[:, 0]
        return counts[:, 0], counts[:, 1]


def _cuts(plain: np.ndarray, n_bins: int) -> np.ndarray:
    if not len(plain):
        return plain
    quantiles = np.quantile(plain, np.arange(1, n_bins) / n_bins)
    cuts, repeats = np.unique(quantiles, return_counts=True)
    # A heavy tie gets a bin of its own; else a flag that is mostly 1 would have a single bin.
    heavy = cuts[(repeats > 1) | (cuts == plain.max())]
    return np.union1d(cuts, np.nextafter(heavy, -np.inf))
