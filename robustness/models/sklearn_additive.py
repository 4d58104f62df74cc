"""scikit-learn's linear models and networks, with any projection before them, as sums of terms."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import decomposition, linear_model, preprocessing, random_projection, svm
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectorMixin
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline

from robustness.models.additive import Additive, Layer
from robustness.models.calibration import Link
from robustness.models.columns import to_matrix
from robustness.models.sklearn_parts import is_built_in
from robustness.models.sklearn_steps import (
    SKIPPED,
    Member,
    branches,
    members,
    through,
    through_branch,
)

AFFINE_STEPS = (
    decomposition.PCA,
    decomposition.IncrementalPCA,
    decomposition.TruncatedSVD,
    decomposition.FactorAnalysis,
    decomposition.FastICA,
    LinearDiscriminantAnalysis,
    random_projection.GaussianRandomProjection,
    random_projection.SparseRandomProjection,
    preprocessing.StandardScaler,
    preprocessing.RobustScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
)
MAX_PROJECTED_COLUMNS = 5000
# So long that a step's offset is lost in the rounding of its slopes.
LONG_STRIDE = 2.0**200


class Projection(NamedTuple):
    """The steps give `columns(table) @ matrix + origin`, and each column comes from one feature."""

    columns: Callable[[Any], Any]
    sources: np.ndarray
    matrix: Any
    origin: np.ndarray


def additive_members(fitted: Any, as_trained: Callable[[pd.DataFrame], Any]) -> list[Additive]:
    """The models whose mean `fitted` predicts, or none unless all of them are additive."""
    features = getattr(fitted, "n_features_in_", 0)
    found = [_additive(member, features, as_trained) for member in members(fitted) if features]
    return [] if None in found else [one for one in found if one]


def _additive(
    member: Member, features: int, as_trained: Callable[[pd.DataFrame], Any]
) -> Additive | None:
    last, layers = member.last, _layers(member.last)
    projection = _project(member.steps, np.arange(features)) if layers else None
    if projection is None or len(projection.origin) != len(layers[0][0]):
        return None
    weights, bias = layers[0]
    return Additive(
        lambda frame: projection.columns(as_trained(frame)),
        projection.sources,
        np.ascontiguousarray(projection.matrix @ weights),
        projection.origin @ weights + bias,
        link_of(last),
        hasattr(last, "classes_"),
        "relu" if getattr(last, "activation", "relu") == "relu" else "logistic",
        tuple(layers[1:]),
    ).calibrated(member.calibration)


def _layers(last: Any) -> list[Layer]:
    """Of scikit-learn's own classes alone, since a subclass may predict in another way."""
    if type(last) in (MLPClassifier, MLPRegressor):
        pairs = zip(last.coefs_, last.intercepts_, strict=True)
        layers = [(weights.astype(float), bias.astype(float)) for weights, bias in pairs]
        if last.activation == "identity":
            return [reduce(lambda a, b: (a[0] @ b[0], a[1] @ b[0] + b[1]), layers)]
        return _tanh_as_logistic(layers) if last.activation == "tanh" else layers
    is_linear = (
        type(last).__module__.startswith("sklearn.linear_model.")
        or type(last) in (LinearDiscriminantAnalysis, svm.LinearSVC, svm.LinearSVR)
        or (type(last) in (svm.SVC, svm.SVR) and not hasattr(last, "predict_proba"))
    )
    # A machine with another kernel has no coef_.
    if not is_linear or not hasattr(last, "coef_"):
        return []
    weights = last.coef_.toarray() if sparse.issparse(last.coef_) else last.coef_
    return [(np.atleast_2d(weights).T.astype(float), np.ravel(last.intercept_).astype(float))]


def _tanh_as_logistic(layers: list[Layer]) -> list[Layer]:
    """The same network with logistic units, since tanh(x) is 2 logistic(2x) - 1."""
    layers = [layers[0], *((2 * weights, bias - weights.sum(0)) for weights, bias in layers[1:])]
    return [*((2 * weights, 2 * bias) for weights, bias in layers[:-1]), layers[-1]]


def link_of(last: Any) -> Link:
    if hasattr(last, "out_activation_"):
        return last.out_activation_
    if hasattr(last, "classes_"):
        is_joint = isinstance(last, linear_model.LogisticRegression | LinearDiscriminantAnalysis)
        is_joint &= getattr(last, "solver", "") != "liblinear"
        is_joint &= getattr(last, "multi_class", "") != "ovr"
        return "softmax" if is_joint and len(last.classes_) > 2 else "logistic"
    if isinstance(last, linear_model.TweedieRegressor):
        is_log = last.link == "log" or (last.link == "auto" and last.power > 0)
    else:
        is_log = isinstance(last, linear_model.PoissonRegressor | linear_model.GammaRegressor)
    return "exp" if is_log else "identity"


def _project(steps: Sequence[Any], sources: np.ndarray) -> Projection | None:
    """Steps that treat each feature apart, then steps that are affine."""
    before: list[Any] = []
    after = _flattened(steps)
    while after and (reached := through(after[0], sources)) is not None:
        before.append(after.pop(0))
        sources = reached
    if after and type(after[0]) is ColumnTransformer:
        projection = _project_branches(before, after.pop(0), sources)
    else:
        projection = _unmixed(before, sources)
    for step in after:
        projection = projection and _then(projection, step)
    return projection


def _unmixed(steps: list[Any], sources: np.ndarray) -> Projection:
    def columns(table: Any) -> Any:
        table = _apply(steps, table)
        return table if sparse.issparse(table) else to_matrix(pd.DataFrame(table), {})

    return Projection(columns, sources, sparse.eye_array(len(sources)), np.zeros(len(sources)))


def _project_branches(
    before: list[Any], step: ColumnTransformer, sources: np.ndarray
) -> Projection | None:
    found = branches(step)
    if found is None or step.transformer_weights:
        return None
    parts = []
    for branch in found:
        if (made := through_branch(branch, sources)) is not None:
            inner: Projection | None = _unmixed(_flattened([branch.transformer]), made)
        else:
            inner = _project([branch.transformer], sources[branch.positions])
        if inner is None:
            return None
        parts.append(inner._replace(columns=partial(_branch, inner.columns, branch.positions)))

    def columns(table: Any) -> Any:
        table = _apply(before, table)
        return sparse.hstack([sparse.coo_array(part.columns(table)) for part in parts])

    return Projection(
        columns,
        np.concatenate([part.sources for part in parts]),
        sparse.block_diag([sparse.coo_array(part.matrix) for part in parts], "csr"),
        np.concatenate([part.origin for part in parts]),
    )


def _branch(columns: Callable[[Any], Any], positions: Any, table: Any) -> Any:
    return columns(getattr(table, "iloc", table)[:, positions])


def _then(projection: Projection, step: Any) -> Projection | None:
    """The step's slopes are measured, so that its own code says how it centres and whitens."""
    width = len(projection.origin)
    is_affine = type(step) in AFFINE_STEPS and not getattr(step, "clip", False)
    is_selector = isinstance(step, SelectorMixin) and is_built_in(step)
    if not (is_affine or is_selector) or width > MAX_PROJECTED_COLUMNS:
        return None
    points: Any = np.vstack([projection.origin, np.eye(width) * LONG_STRIDE, np.zeros(width)])
    if hasattr(step, "feature_names_in_"):
        points = pd.DataFrame(points, columns=step.feature_names_in_)
    made = np.asarray(step.transform(points), dtype=float)
    slopes = (made[1:-1] - made[-1]) / LONG_STRIDE
    return projection._replace(matrix=projection.matrix @ slopes, origin=made[0])


def _flattened(steps: Sequence[Any]) -> list[Any]:
    flat = []
    for step in steps:
        if type(step) is Pipeline:
            flat += _flattened([inner for _, inner in step.steps])
        elif step not in SKIPPED:
            flat.append(step)
    return flat


def _apply(steps: list[Any], table: Any) -> Any:
    for step in steps:
        table = step.transform(table)
    return table
