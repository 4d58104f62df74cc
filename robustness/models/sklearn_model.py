"""scikit-learn estimators and pipelines, and any other object that predicts as they do."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from riskmon_core.levels import label_of
from robustness.components.registry import MODELS
from robustness.models.additive import Additive
from robustness.models.base import (
    LastStep,
    TreeMember,
    TreeModel,
    TreeShap,
    as_outputs,
    refuse_several_targets,
)
from robustness.models.columns import to_matrix
from robustness.models.sklearn_parts import parts_of
from robustness.models.trees import Forest, ObliviousTrees


@MODELS.register_module("ScikitLearn", "scikit-learn", "sklearn", "skops")
class ScikitLearnModel(TreeModel):
    """It has trees if it ends in them, and each of their inputs comes from one feature."""

    suffixes = (".skops",)
    signature = rb"PK\x03\x04"
    package = "sklearn"

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        from robustness.models.sklearn_steps import take_apart

        super().__init__(fitted, missing_category)
        _check_predicts(fitted)
        self._names = [str(name) for name in getattr(fitted, "feature_names_in_", ())]
        self.feature_names = tuple(self._names) or None
        self.feature_count = getattr(fitted, "n_features_in_", None)
        if hasattr(fitted, "predict_proba"):
            self.classes = tuple(np.asarray(getattr(fitted, "classes_", (0, 1))).tolist())
        self._end_in(*take_apart(fitted))
        if self.task == "binary":
            self.threshold = _stored_threshold(fitted)

        # What the encoders have seen, by the column's name or, if they do not know it, under None.
        self._levels: dict[str | None, list[Any]] = {}
        for part in parts_of(fitted):
            stored = getattr(part, "__dict__", {}).get("categories_", ())
            names = getattr(part, "feature_names_in_", None) if len(stored) else None
            for at, levels in enumerate(stored):
                name = names[at] if names is not None and names[at] in self._names else None
                self._levels.setdefault(name, []).extend(levels.tolist())
        self.categorical_positions = tuple(
            at for at, name in enumerate(self._names) if name in self._levels
        )

    @classmethod
    def read(cls, path: Path) -> Any:
        from robustness.models.skops_files import read_skops

        return read_skops(path)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        from joblib import parallel_config

        method = self.fitted.predict_proba if self.classes else self.fitted.predict
        with parallel_config("sequential"), self._openmp.limit(limits=1):
            return as_outputs(method(self._as_trained(frame)), self)

    def last_step(self) -> LastStep | None:
        if not self._steps or self._sources is None:
            return None
        last = ScikitLearnModel(self._last)
        return LastStep(lambda frame: to_matrix(self._transform(frame), {}), self._sources, last)

    def tree_members(self) -> list[TreeMember]:
        from robustness.models.sklearn_steps import input_sources, members

        if self.has_trees:
            return super().tree_members()
        found = []
        for steps, last, calibration in members(self.fitted):
            fold = copy(self)
            fold._end_in(steps, last, input_sources(steps, last, self.feature_count))
            if not fold.link:
                return []
            found.append(TreeMember(fold, calibration))
        return found

    @cached_property
    def additive(self) -> Sequence[Additive]:
        from robustness.models.sklearn_additive import additive_members

        return additive_members(self.fitted, self._as_trained)

    def margins(self, frame: pd.DataFrame) -> np.ndarray:
        return self._trees.margins(self._transform(frame))

    def trees(self, margin: int) -> Forest | ObliviousTrees | None:
        return self._trees.trees(margin)

    def tree_inputs(self, frame: pd.DataFrame) -> np.ndarray:
        return self._trees.tree_inputs(self._transform(frame))

    def input_sources(self, features: int) -> np.ndarray:
        assert self._sources is not None
        return self._sources

    def own_tree_shap(self) -> TreeShap | None:
        explain = self._trees.own_tree_shap()
        return (lambda frame: explain(self._transform(frame))) if explain else None

    def _end_in(self, steps: list[Any], last: Any, sources: np.ndarray | None) -> None:
        from robustness.models.sklearn_steps import trees_of

        self._steps, self._last, self._sources = steps, last, sources
        self._final = None if sources is None else trees_of(last)
        self.has_trees = self._final is not None
        self.link = self._final.link if self._final else None
        self.margin_scale = self._final.margin_scale if self._final else 1.0

    @property
    def _trees(self) -> TreeModel:
        assert self._final is not None
        return self._final

    @cached_property
    def _openmp(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="openmp")

    def _as_trained(self, frame: pd.DataFrame) -> Any:
        """The table with the names, and the types of level, that the estimator was fitted on."""
        frame = frame.set_axis(self._names or frame.columns, axis=1, copy=False)
        for name, dtype in frame.dtypes.items() if self._levels else ():
            stored = self._levels.get(name, self._levels.get(None))
            if dtype == "category" and stored:
                spelt = {label_of(one): one for one in stored} | {str(one): one for one in stored}
                levels = [
                    spelt.get(str(one), spelt.get(label_of(one), one)) for one in dtype.categories
                ]
                frame = frame.assign(**{name: frame[name].cat.rename_categories(levels)})
        if self._names or self.feature_count is None:
            return frame
        return frame.to_numpy() if self._levels else to_matrix(frame, {})

    def _transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What reaches the last step."""
        table = self._as_trained(frame)
        for step in self._steps:
            table = step.transform(table)
        if hasattr(table, "toarray"):
            table = table.toarray()
            # XGBoost reads what is not stored as missing.
            if type(self._last).__module__.startswith("xgboost"):
                table = np.where(table == 0, np.nan, table)
        return pd.DataFrame(table)


def _check_predicts(fitted: Any) -> None:
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import check_is_fitted

    kind = type(fitted).__name__
    if isinstance(fitted, BaseEstimator) and type(fitted).__module__.startswith("sklearn."):
        check_is_fitted(fitted)
    classes = getattr(fitted, "classes_", None)
    # A network counts each of its classes as an output.
    outputs = (
        1
        if getattr(fitted, "out_activation_", "") == "softmax"
        else getattr(fitted, "n_outputs_", 1)
    )
    if outputs > 1 or (classes is not None and np.ndim(classes[0])):
        raise refuse_several_targets()
    if classes is not None and len(classes) < 2:
        raise InputError(f"The {kind} has seen one class only. Train it on two or more.")
    if not hasattr(fitted, "predict_proba") and (
        classes is not None or not hasattr(fitted, "predict")
    ):
        raise InputError(
            f"The {kind} has no predict_proba. Give a classifier that gives probabilities (see "
            "CalibratedClassifierCV), a regressor with predict, or the path of a model file."
        )


def _stored_threshold(fitted: Any) -> float | None:
    """The cut of a `FixedThresholdClassifier` or `TunedThresholdClassifierCV` on probabilities."""
    cut = getattr(fitted, "best_threshold_", getattr(fitted, "threshold", None))
    if not isinstance(cut, float) or getattr(fitted, "response_method", "") not in (
        "auto",
        "predict_proba",
    ):
        return None
    return 1 - cut if getattr(fitted, "pos_label", None) == fitted.classes_[0] else cut
