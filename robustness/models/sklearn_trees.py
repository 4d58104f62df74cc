"""scikit-learn's decision trees, forests and gradient boosting."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, tree

from robustness.models.base import TreeModel, TreeShap
from robustness.models.columns import to_float32, to_matrix
from robustness.models.trees import Forest, Tree

SINGLE = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
AVERAGED = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
BOOSTED = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
BINNED = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)


class ScikitLearnTrees(TreeModel):
    """The trees at the end of a `ScikitLearnModel`, which does the predicting."""

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.feature_count = fitted.n_features_in_
        self.classes = tuple(getattr(fitted, "classes_", ()))
        self._is_boosted = isinstance(fitted, BOOSTED + BINNED)
        if self._is_boosted and self.classes:
            self.link = "logistic" if len(self.classes) == 2 else "softmax"
        elif self._is_boosted and fitted.loss in ("poisson", "gamma"):
            self.link = "exp"
        # The exponential loss fits half the log-odds.
        self._scale = 2.0 if self._is_boosted and fitted.loss == "exponential" else 1.0

    @classmethod
    def of(cls, fitted: Any) -> "ScikitLearnTrees | None":
        if isinstance(fitted, BINNED):  # its splits on categories are not public
            return cls(fitted) if fitted.is_categorical_ is None else None
        if isinstance(fitted, BOOSTED):  # another first estimator is no constant
            return cls(fitted) if fitted.init in (None, "zero") else None
        return cls(fitted) if isinstance(fitted, SINGLE + AVERAGED) else None

    def margins(self, frame: pd.DataFrame) -> np.ndarray:
        inputs = to_matrix(frame, {})
        if hasattr(self.fitted, "feature_names_in_"):
            inputs = pd.DataFrame(inputs, columns=self.fitted.feature_names_in_)
        if not self.classes:
            margins = self.fitted.predict(inputs)
            margins = np.log(margins) if self.link == "exp" else margins
        elif self._is_boosted:
            margins = self.fitted.decision_function(inputs) * self._scale
        else:
            margins = self.fitted.predict_proba(inputs)
        return margins.reshape(len(frame), -1)

    def trees(self, margin: int) -> Forest:
        return Forest.of([one for one, _ in self._members(margin)])

    def tree_inputs(self, frame: pd.DataFrame) -> np.ndarray:
        inputs = to_matrix(frame, {})
        return inputs if isinstance(self.fitted, BINNED) else to_float32(inputs).astype(float)

    def tree_shap(self) -> TreeShap:
        """scikit-learn has none of its own, so this is shap's."""
        from shap import TreeExplainer

        margins = len(self.classes) if self.link != "logistic" and self.classes else 1
        explainers = [TreeExplainer(self._for_shap(margin)) for margin in range(margins)]
        probe = np.zeros((1, self.fitted.n_features_in_))

        def explain(inputs: np.ndarray) -> np.ndarray:
            values = [one.shap_values(inputs, check_additivity=False) for one in explainers]
            return np.stack(values, axis=1)

        base = self.margins(pd.DataFrame(probe)) - explain(probe).sum(axis=2)
        return lambda frame: np.dstack(
            [explain(self.tree_inputs(frame)), np.repeat(base, len(frame), axis=0)]
        )

    def _for_shap(self, margin: int) -> dict[str, Any]:
        """One margin's trees in shap's own format, so that all estimators are treated alike."""
        trees = [
            {
                "children_left": one.children[:, 0],
                "children_right": one.children[:, 1],
                "children_default": np.where(
                    one.if_missing, one.children[:, 1], one.children[:, 0]
                ),
                "features": one.column,
                "thresholds": one.threshold,
                "values": one.value[:, None].copy(),
                "node_sample_weight": cover.astype(float),
            }
            for one, cover in self._members(margin)
        ]
        return {"trees": trees, "input_dtype": np.float64, "internal_dtype": np.float64}

    def _members(self, margin: int) -> list[tuple[Tree, np.ndarray]]:
        """Each tree of a margin, and the training weight in its nodes."""
        fitted = self.fitted
        if isinstance(fitted, BINNED):
            return [
                _from_shap(one) for one in self._binned[margin :: fitted.n_trees_per_iteration_]
            ]
        if isinstance(fitted, BOOSTED):
            scale = fitted.learning_rate * self._scale
            return [_from_sklearn(one.tree_, 0, scale) for one in fitted.estimators_[:, margin]]
        members = getattr(fitted, "estimators_", [fitted])
        return [_from_sklearn(one.tree_, margin, 1 / len(members)) for one in members]

    @cached_property
    def _binned(self) -> list[Any]:
        """Histogram boosting keeps its trees private, and shap knows how to read them."""
        from shap import TreeExplainer

        return TreeExplainer(self.fitted).model.trees


def _from_sklearn(nodes: Any, output: int, scale: float) -> tuple[Tree, np.ndarray]:
    children = np.column_stack([nodes.children_left, nodes.children_right])
    if_missing = ~nodes.missing_go_to_left.astype(bool)
    values = nodes.value[:, 0, output] * scale
    one = Tree(children, nodes.feature, nodes.threshold, if_missing, values, {})
    return one, nodes.weighted_n_node_samples


def _from_shap(nodes: Any) -> tuple[Tree, np.ndarray]:
    children = np.column_stack([nodes.children_left, nodes.children_right])
    if_missing = nodes.children_default == nodes.children_right
    one = Tree(children, nodes.features, nodes.thresholds, if_missing, nodes.values[:, 0], {})
    return one, nodes.node_sample_weight
