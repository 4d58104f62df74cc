"""scikit-learn's decision trees, forests and gradient boosting."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, tree

from robustness.models.base import TreeModel
from robustness.models.columns import to_float32, to_matrix
from robustness.models.sklearn_histogram import category_coders, histogram_trees, is_readable
from robustness.models.sklearn_parts import is_built_in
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
        self.margin_scale = 2.0 if self._is_boosted and fitted.loss == "exponential" else 1.0
        self._coders = category_coders(fitted) if isinstance(fitted, BINNED) else {}

    @classmethod
    def of(cls, fitted: Any) -> "ScikitLearnTrees | None":
        if not is_built_in(fitted):
            return None
        if isinstance(fitted, BINNED):
            return cls(fitted) if is_readable(fitted) else None
        if isinstance(fitted, BOOSTED):  # another first estimator is no constant
            return cls(fitted) if fitted.init in (None, "zero") else None
        return cls(fitted) if isinstance(fitted, SINGLE + AVERAGED) else None

    def margins(self, frame: pd.DataFrame) -> np.ndarray:
        names = getattr(self.fitted, "feature_names_in_", range(frame.shape[1]))
        inputs = frame if self._coders else pd.DataFrame(to_matrix(frame, {}))
        inputs = inputs.set_axis(names, axis=1)
        if not self.classes:
            margins = self.fitted.predict(inputs)
            margins = np.log(margins) if self.link == "exp" else margins
        elif self._is_boosted:
            margins = self.fitted.decision_function(inputs) * self.margin_scale
        else:
            margins = self.fitted.predict_proba(inputs)
        return margins.reshape(len(frame), -1)

    def trees(self, margin: int) -> Forest:
        fitted = self.fitted
        if isinstance(fitted, BINNED):
            return Forest.of(histogram_trees(fitted, margin))
        if isinstance(fitted, BOOSTED):
            scale = fitted.learning_rate * self.margin_scale
            return Forest.of([_tree(one.tree_, 0, scale) for one in fitted.estimators_[:, margin]])
        members = getattr(fitted, "estimators_", [fitted])
        return Forest.of([_tree(one.tree_, margin, 1 / len(members)) for one in members])

    def tree_inputs(self, frame: pd.DataFrame) -> np.ndarray:
        inputs = to_matrix(frame, self._coders)
        return inputs if isinstance(self.fitted, BINNED) else to_float32(inputs).astype(float)


def _tree(nodes: Any, output: int, scale: float) -> Tree:
    return Tree(
        children=np.column_stack([nodes.children_left, nodes.children_right]),
        column=nodes.feature,
        threshold=nodes.threshold,
        if_missing=~nodes.missing_go_to_left.astype(bool),
        value=nodes.value[:, 0, output] * scale,
        cover=nodes.weighted_n_node_samples,
        categories={},
    )
