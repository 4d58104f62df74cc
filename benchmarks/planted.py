"""Explainers with a known fault, for calibrating and testing the audits."""

from typing import Any

import numpy as np

from robustness import EXPLAINERS
from robustness.explainers import Attributions, Explainer, KernelSHAP, TreeSHAP
from robustness.features import cell_hashes, draw_rows, row_hashes, scramble


def hashed_noise(rows: np.ndarray, seed: int) -> np.ndarray:
    """Uniform from -1 to 1, and wholly different after any change of the row or the seed."""
    keys = scramble(cell_hashes(rows) ^ scramble(row_hashes(rows) + np.uint64(seed))[:, None])
    return keys / 2.0**63 - 1


@EXPLAINERS.register_module("RandomExplainer")
class RandomExplainer(Explainer):
    def explain(self, rows: np.ndarray) -> Attributions:
        return Attributions(hashed_noise(rows, self.seed), np.zeros(len(rows)))


class Spoilt(Explainer):
    """Starts from sound values: TreeSHAP's, or KernelSHAP's for a model without trees."""

    is_random = False

    def summarise(self, training: np.ndarray, labels: np.ndarray | None, whole: bool) -> np.ndarray:
        if self.predictor.model.has_trees:
            self.sound: Explainer = TreeSHAP(self.predictor, training, TreeSHAP.Params(), self.seed)
        else:
            params = KernelSHAP.Params(n_samples=128)
            self.sound = KernelSHAP(self.predictor, training, params, self.seed)
        return training[draw_rows(training, 24, 0, "importances")]

    def describe(self) -> dict[str, Any]:
        return self.sound.describe()


@EXPLAINERS.register_module("ConstantExplainer")
class ConstantExplainer(Spoilt):
    """Tells everyone the true global importances, which a test of PGI alone would pass."""

    def explain(self, rows: np.ndarray) -> Attributions:
        typical = self.set_up.get("typical", lambda: self.sound.explain(self.background))
        importance = np.abs(typical.values).mean(axis=0)
        return Attributions(np.tile(importance, (len(rows), 1)), np.zeros(len(rows)))


@EXPLAINERS.register_module("JitteryExplainer")
class JitteryExplainer(Spoilt):
    """Sound values under noise of equal size: for every row, or for one value of one feature."""

    class Params(Explainer.Params):
        only: tuple[str, str] | None = None

    def explain(self, rows: np.ndarray) -> Attributions:
        true = self.sound.explain(rows)
        size = np.sqrt(3 * np.square(true.values).mean(axis=1, keepdims=True))
        if self.params.only:
            space, (name, level) = self.predictor.space, self.params.only
            size *= (space.decode(rows)[[name]].astype(str) == level).to_numpy()
        return Attributions(true.values + size * hashed_noise(rows, 0), true.base_values)
