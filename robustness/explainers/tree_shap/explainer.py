"""TreeSHAP as the model's library defines it: path-dependent, on the sum of the trees."""

from typing import Any

import numpy as np

from riskmon_core.errors import InputError
from robustness.components.registry import EXPLAINERS
from robustness.explainers.base import Attributions, Explainer
from robustness.features import draw_rows
from robustness.models.base import TreeModel, TreeShap
from robustness.models.predictor import blaming_the_model

CHECKED_ROWS = 8
ROWS_AT_ONCE = 2048
UNITS = {"logistic": "log-odds", "softmax": "class margin", "exp": "log-prediction", None: "margin"}


@EXPLAINERS.register_module("TreeSHAP")
class TreeSHAP(Explainer):
    is_random = False

    def summarise(self, training: np.ndarray, labels: np.ndarray | None, whole: bool) -> np.ndarray:
        """TreeSHAP needs no background. A few rows are kept to check it on."""
        if not self.predictor.model.has_trees:
            raise InputError(
                "TreeSHAP needs a model that is a sum of trees over single features, and this one "
                "is not, or does not show its trees. Use KernelSHAP."
            )
        head = training[:1000]
        return head[draw_rows(head, CHECKED_ROWS, 0, "check")]

    def explain(self, rows: np.ndarray) -> Attributions:
        values = np.empty((len(rows), rows.shape[1] + 1))
        with blaming_the_model(self.predictor.space):
            shap = self.set_up.get("shap", self._checked)
            for start in range(0, len(rows), ROWS_AT_ONCE):
                batch = slice(start, start + ROWS_AT_ONCE)
                values[batch] = self._by_feature(shap(self.predictor.space.decode(rows[batch])))
        return Attributions(values[:, :-1], values[:, -1])

    def describe(self) -> dict[str, Any]:
        about = super().describe()
        return {"units": UNITS.get(self._model.link, about["units"]), "path": "tree_paths"}

    @property
    def _model(self) -> TreeModel:
        assert isinstance(self.predictor.model, TreeModel)
        return self.predictor.model

    def _checked(self) -> TreeShap:
        shap, frame = self._model.tree_shap(), self.predictor.space.decode(self.background)
        values, margins = shap(frame), self._model.margins(frame)
        # XGBoost works in single precision.
        if not (
            np.abs(values.sum(axis=2) - margins) <= 1e-4 * (1 + np.abs(values).sum(axis=2))
        ).all():
            raise InputError(
                "TreeSHAP's values do not add up to this model's output, so they would be wrong. "
                "Use KernelSHAP."
            )
        return shap

    def _by_feature(self, values: np.ndarray) -> np.ndarray:
        """The explained class's values, with those of a feature's several inputs added up."""
        if values.shape[1] > 1:
            chosen = values[:, self.predictor.target]
        elif self._model.classes and self.predictor.target == 0:
            chosen = -values[:, 0]
        else:
            chosen = values[:, 0]
        features = len(self.predictor.space.names)
        totals = np.zeros((features + 1, len(values)))
        np.add.at(totals, np.append(self._model.input_sources(features), features), chosen.T)
        return totals.T
