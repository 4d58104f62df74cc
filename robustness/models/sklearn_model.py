"""scikit-learn estimators and pipelines, and any other object that predicts as they do."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from riskmon_core.limits import MAX_CLASSES
from robustness.components.registry import MODELS
from robustness.models.additive import Additive
from robustness.models.base import (
    Blend,
    LastStep,
    LevelsOf,
    Model,
    TreeMember,
    TreeModel,
    TreeShap,
    as_outputs,
    refuse_several_targets,
)
from robustness.models.calibration import Link, apply_link
from robustness.models.columns import to_matrix
from robustness.models.labels import UNLABELLED, class_indices
from robustness.models.levels import RawLevels
from robustness.models.sklearn_parts import is_built_in
from robustness.models.trees import Forest, ObliviousTrees


@MODELS.register_module("ScikitLearn", "scikit-learn", "sklearn", "skops")
class ScikitLearnModel(TreeModel):
    """It has trees if it ends in them, and each of their inputs comes from one feature."""

    suffixes = (".skops",)
    signature = rb"PK\x03\x04"
    package = "sklearn"

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        from robustness.models.sklearn_columns import TrainedColumns, own_dtypes
        from robustness.models.sklearn_cuts import stored_threshold
        from robustness.models.sklearn_steps import take_apart

        super().__init__(fitted, missing_category)
        _check_predicts(fitted)
        names = [str(name) for name in getattr(fitted, "feature_names_in_", own_dtypes(fitted))]
        self._columns = TrainedColumns(fitted, names, missing_category)
        self.categorical_positions = self._columns.categorical_positions
        self._names = self._columns.names
        self.feature_names = tuple(self._names) or None
        count = getattr(fitted, "n_features_in_", None)
        self.feature_count = count and (len(names) or count)
        self._gives = "probabilities" if hasattr(fitted, "predict_proba") else "values"
        if self._gives == "values" and hasattr(fitted, "classes_"):
            self._gives = "labels"
        if self._gives != "values":
            self.classes = tuple(np.asarray(getattr(fitted, "classes_", (0, 1))).tolist())
        self._end_in(*take_apart(fitted))
        if _is_outlier_detector(self._last) and hasattr(fitted, "score_samples"):
            self._gives = "anomaly scores"
        if self.task == "binary":
            self.threshold = stored_threshold(fitted)

    @classmethod
    def read(cls, path: Path) -> Any:
        from robustness.models.skops_files import read_skops

        return read_skops(path)

    def named_after(self, columns: Sequence[str], others: Sequence[str] = ()) -> Model:
        from robustness.models.sklearn_columns import TrainedColumns

        named = super().named_after(columns, others)
        if self.feature_names is None and self.feature_count is None:
            # Such an object gets the table's names, by which its parts may know the columns.
            assert isinstance(named, ScikitLearnModel)
            named._columns = TrainedColumns(self.fitted, columns, self.missing_category)
            named.categorical_positions = named._columns.categorical_positions
        return named

    def find_categories(self, levels_of: LevelsOf) -> None:
        self._columns.find_categories(levels_of)
        self.categorical_positions = self._columns.categorical_positions

    def levels_as_trained(self, position: int, tables: Sequence[RawLevels]) -> list[list[Any]]:
        return self._columns.levels_as_trained(position, tables)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        if self._gives != "labels":
            return as_outputs(self._answers(frame, self._gives), self)
        decided = self.decisions(frame)
        if decided is None or (decided == UNLABELLED).any():
            raise InputError(
                "The model's predict gave a value that is none of its classes. List them all in "
                "its attribute classes_."
            )
        return np.eye(len(self.classes))[decided]

    def decisions(self, frame: pd.DataFrame) -> np.ndarray | None:
        return class_indices(pd.Series(np.ravel(self._answers(frame))), self.classes)

    def predict_with_offset(self, frame: pd.DataFrame, offsets: np.ndarray) -> np.ndarray:
        link = None if self.has_trees else _linear_link(self._last)
        if link is None:
            return super().predict_with_offset(frame, offsets)
        from scipy.special import logit

        margins = {"logistic": logit, "exp": np.log}.get(link, np.asarray)(
            self.predict(frame)[:, -1]
        )
        return as_outputs(apply_link(link, margins + offsets), self)

    @property
    def replaced_intercept(self) -> float:  # type: ignore[override]
        return self._trees.replaced_intercept

    def as_classifier(self, frame: pd.DataFrame, classes: Sequence[Any] | None) -> Model:
        """An object with nothing but `predict` may give labels, or one class's probability."""
        if self.classes or is_built_in(self.fitted):
            return super().as_classifier(frame, classes)
        answers = pd.Series(np.ravel(self._answers(frame))).infer_objects()
        found, other = sorted(answers.dropna().unique().tolist()), copy(self)
        if answers.dtype.kind in "fiu" and not classes:
            return self
        if classes and class_indices(answers, classes) is not None:
            other._gives, other.classes = "labels", tuple(classes)
        elif answers.dtype.kind in "fiub" and len(classes or (0, 1)) == 2:
            if not answers.between(0, 1).all():
                return self
            other.classes = (0, 1)
        elif len(found) <= MAX_CLASSES and answers.dtype.kind != "f":
            other._gives, other.classes = "labels", tuple(found)
        return other

    def _answers(self, frame: pd.DataFrame, kind: str = "labels") -> Any:
        from joblib import parallel_config

        with parallel_config("sequential"), self._openmp.limit(limits=1):
            table = self._as_trained(frame)
            if kind == "anomaly scores":  # scikit-learn negates them
                return -self.fitted.score_samples(table)
            if kind == "probabilities":
                return self.fitted.predict_proba(table)
            return self.fitted.predict(table)

    def last_step(self) -> LastStep | None:
        if not self._steps or self._sources is None:
            return None
        last = ScikitLearnModel(self._last)
        return LastStep(lambda frame: to_matrix(self._transform(frame), {}), self._sources, last)

    @cached_property
    def tree_members(self) -> list[TreeMember]:
        from robustness.models.sklearn_steps import input_sources, members

        if self.has_trees:
            return super().tree_members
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

    @cached_property
    def blend(self) -> Blend | None:
        from robustness.models.sklearn_steps import blend_of, take_apart

        if self.task == "multiclass" or not (found := blend_of(self._steps, self._last)):
            return None
        members = [copy(self) for _ in found[0]]
        for member, fitted in zip(members, found[0], strict=True):
            member.fitted = fitted
            member._end_in(*take_apart(fitted))
        return Blend(list(members), found[1])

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
        names = self._names or frame.columns
        if (frame.dtypes == "category").any():
            columns = (
                self._columns.as_trained(at, column) if column.dtype == "category" else column
                for at, (_, column) in enumerate(frame.items())
            )
            frame = pd.DataFrame(dict(zip(names, columns, strict=True)), frame.index, copy=False)
        else:
            frame = frame.set_axis(names, axis=1, copy=False)
        if self._names or self.feature_count is None:
            return frame
        is_numeric = all(dtype.kind in "fiub" for dtype in frame.dtypes)
        return frame.to_numpy(float if is_numeric else object)

    def _transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What reaches the last step."""
        table = self._as_trained(frame)
        for step in self._steps:
            table = step.transform(table)
        if hasattr(table, "toarray"):
            cells = table.tocoo()
            # XGBoost reads a cell that is not stored as missing, and a stored zero as zero.
            is_xgboost = type(self._last).__module__.startswith("xgboost")
            table = np.full(cells.shape, np.nan if is_xgboost else 0.0)
            table[cells.row, cells.col] = cells.data
        return pd.DataFrame(table)


def _check_predicts(fitted: Any) -> None:
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import check_is_fitted

    kind = type(fitted).__name__
    is_known = isinstance(fitted, BaseEstimator) and is_built_in(fitted)
    if is_known:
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
        not hasattr(fitted, "predict") or (classes is not None and is_known)
    ):
        raise InputError(
            f"The {kind} has no predict_proba. Give a classifier that gives probabilities (see "
            "CalibratedClassifierCV), a regressor with predict, or the path of a model file."
        )


def _linear_link(estimator: Any) -> Link | None:
    from sklearn.linear_model import LogisticRegression

    from robustness.models.sklearn_additive import link_of

    is_linear = type(estimator).__module__.startswith("sklearn.linear_model")
    is_known = isinstance(estimator, LogisticRegression) or not hasattr(estimator, "classes_")
    return link_of(estimator) if is_linear and is_known else None


def _is_outlier_detector(estimator: Any) -> bool:
    from sklearn.base import OutlierMixin

    return isinstance(estimator, OutlierMixin)
