"""Global consistency: do rows with the same explanation get the same decision?"""

import numpy as np
from numpy.typing import ArrayLike

from robustness.components.registry import METRICS
from robustness.features.ranking import ranking
from robustness.metrics.arrays import explained_rows
from robustness.metrics.base import Columns, Measurements, Neighbours, Rows
from robustness.metrics.global_base import DepthParams, GlobalMetric, mean_support


def consistency(attributions: ArrayLike, predictions: ArrayLike, k: int = 5) -> float:
    """The mean share of other rows with the same ordered top `k` that have the same prediction."""
    matrix, decisions = explained_rows(attributions, predictions, k)
    return mean_support(*_support(ranking(matrix)[:, :k], decisions, np.arange(len(matrix))))


def _support(
    keys: np.ndarray, decisions: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Items from one source row are not each other's peers."""
    alike = _grouped(*keys.T)
    agreeing = _grouped(alike, decisions)
    return (
        _sizes(agreeing) - _sizes(_grouped(agreeing, sources)),
        _sizes(alike) - _sizes(_grouped(alike, sources)),
    )


def _grouped(*codes: np.ndarray) -> np.ndarray:
    """One code for each combination of the given ones."""
    groups = np.zeros(len(codes[0]), np.int64)
    for code in codes:
        groups = np.unique(groups * (code.max(initial=0) + 1) + code, return_inverse=True)[1]
    return groups


def _sizes(groups: np.ndarray) -> np.ndarray:
    return np.bincount(groups)[groups]


@METRICS.register_module("GlobalConsistencyMetric", "GlobalConsistency")
class GlobalConsistency(GlobalMetric):
    class Params(DepthParams):
        pass

    def measure(self, rows: Rows, neighbours: Neighbours) -> Columns:
        depth = self.params.top_k_depth
        return {
            "baseline_keys": ranking(rows.attributions[:, None])[..., :depth].astype(np.int16),
            "baseline_decisions": rows.decisions[:, None].astype(np.int16),
            "baseline_counted": np.ones((len(rows.ids), 1), bool),
            "perturbed_keys": ranking(neighbours.attributions)[..., :depth].astype(np.int16),
            "perturbed_decisions": neighbours.decisions.astype(np.int16),
            "perturbed_counted": neighbours.changed,
        }

    def support(self, measurements: Measurements, side: str) -> tuple[np.ndarray, np.ndarray]:
        keys, decisions, counted = (
            measurements.columns[f"{side}_{part}"] for part in ("keys", "decisions", "counted")
        )
        return _support(keys[counted], decisions[counted], np.nonzero(counted)[0])
