"""TreeSHAP as the model's library defines it: path-dependent, on the sum of the trees."""

from typing import Any

import numpy as np

from robustness.explainers.base import Attributions, Explainer
from robustness.registry import EXPLAINERS


@EXPLAINERS.register_module("TreeSHAP")
class TreeSHAP(Explainer):
    is_random = False

    def summarise(self, training: np.ndarray, labels: np.ndarray | None, whole: bool) -> None:
        return None

    def explain(self, rows: np.ndarray) -> Attributions:
        values = self.predictor.model.tree_shap(0)(self.predictor.space.decode(rows))
        return Attributions(values[:, :-1], values[:, -1])

    def describe(self) -> dict[str, Any]:
        return {"units": "log-odds", "path": "library"}
