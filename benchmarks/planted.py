"""Explainers with a known fault, for calibrating and testing the audits."""

import numpy as np

from robustness import EXPLAINERS
from robustness.explainers import Attributions, Explainer, TreeSHAP
from robustness.features import cell_hashes, row_hashes, scramble


def hashed_noise(rows: np.ndarray, seed: int) -> np.ndarray:
    """Uniform from -1 to 1, and wholly different after any change of the row or the seed."""
    keys = scramble(cell_hashes(rows) ^ scramble(row_hashes(rows) + np.uint64(seed))[:, None])
    return keys / 2.0**63 - 1


@EXPLAINERS.register_module("RandomExplainer")
class RandomExplainer(Explainer):
    def explain(self, rows: np.ndarray) -> Attributions:
        return Attributions(hashed_noise(rows, self.seed), np.zeros(len(rows)))


@EXPLAINERS.register_module("ConstantExplainer")
class ConstantExplainer(TreeSHAP):
    """Tells everyone the true global importances, which a test of PGI alone would pass."""

    def explain(self, rows: np.ndarray) -> Attributions:
        importance = np.abs(super().explain(self.background).values).mean(axis=0)
        return Attributions(np.tile(importance, (len(rows), 1)), np.zeros(len(rows)))


@EXPLAINERS.register_module("JitteryExplainer")
class JitteryExplainer(TreeSHAP):
    """TreeSHAP under noise of its own size: for every row, or for one value of one feature."""

    class Params(TreeSHAP.Params):
        only: tuple[str, str] | None = None

    def explain(self, rows: np.ndarray) -> Attributions:
        true = super().explain(rows)
        size = np.sqrt(3 * np.square(true.values).mean(axis=1, keepdims=True))
        if self.params.only:
            space, (name, level) = self.predictor.space, self.params.only
            size *= (space.decode(rows)[[name]].astype(str) == level).to_numpy()
        return Attributions(true.values + size * hashed_noise(rows, 0), true.base_values)
