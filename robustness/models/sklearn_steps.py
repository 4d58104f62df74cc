"""Following each feature through a pipeline's steps to the estimator at its end."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from robustness.models.base import TreeModel
from robustness.models.calibration import Calibration
from robustness.models.loading import architecture_of
from robustness.models.sklearn_parts import is_built_in
from robustness.models.sklearn_trees import ScikitLearnTrees
from robustness.models.sklearn_wrappers import unwrap

SKIPPED = (None, "passthrough")
ONE_TO_ONE = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


class Member(NamedTuple):
    """One of the models whose mean a fitted object predicts: usually the only one."""

    steps: list[Any]
    last: Any
    calibration: Calibration | None


class Branch(NamedTuple):
    """One transformer of a `ColumnTransformer`."""

    transformer: Any
    positions: np.ndarray | slice
    """The columns that it reads."""
    width: int


def take_apart(fitted: Any) -> tuple[list[Any], Any, np.ndarray | None]:
    """The transformers, the estimator after them, and the feature behind each of its inputs.

    The last is None if a step mixes features.
    """
    steps, last = unwrap(fitted)
    return steps, last, input_sources(steps, last, getattr(fitted, "n_features_in_", None))


def members(fitted: Any) -> list[Member]:
    """Each fold of a `CalibratedClassifierCV`, wherever it stands, or else the model itself."""
    steps, last = unwrap(fitted)
    folds = last.calibrated_classifiers_ if type(last) is CalibratedClassifierCV else []
    calibrations = [Calibration.of(fold) for fold in folds]
    if not folds or None in calibrations:
        return [Member(steps, last, None)]
    inside = [unwrap(fold.estimator) for fold in folds]
    return [
        Member(steps + more, estimator, calibration)
        for (more, estimator), calibration in zip(inside, calibrations, strict=True)
    ]


def blend_of(
    steps: list[Any], last: Any
) -> tuple[list[Any], Callable[[np.ndarray], np.ndarray]] | None:
    """A vote's or a stack's members, each behind the steps, and how their outputs are combined."""
    combine: Callable[[np.ndarray], np.ndarray]
    if type(last) in (ensemble.VotingClassifier, ensemble.VotingRegressor):
        weights = np.ones(len(last.estimators)) if last.weights is None else np.array(last.weights)
        kept = [member != "drop" for _, member in last.estimators]
        combine = partial(np.average, axis=1, weights=weights[kept])
    elif type(last) is ensemble.StackingRegressor and not last.passthrough:
        combine = last.final_estimator_.predict
    elif type(last) is ensemble.StackingClassifier and not last.passthrough:
        if set(last.stack_method_) != {"predict_proba"}:
            return None
        combine = lambda outputs: last.final_estimator_.predict_proba(outputs)[:, 1]  # noqa: E731
    else:
        return None
    before = [(str(at), step) for at, step in enumerate(steps) if step not in SKIPPED]
    return [Pipeline([*before, ("last", member)]) for member in last.estimators_], combine


def input_sources(steps: list[Any], last: Any, features: int | None) -> np.ndarray | None:
    """The feature behind each input of `last`, or None if a step mixes features."""
    sources = _follow(steps, np.arange(features)) if features else None
    is_whole = sources is not None and len(sources) == getattr(last, "n_features_in_", None)
    return sources if is_whole else None


def trees_of(estimator: Any) -> TreeModel | None:
    kind = architecture_of(estimator)
    trees = ScikitLearnTrees.of(estimator) if kind.package == "sklearn" else kind(estimator)
    return trees if isinstance(trees, TreeModel) and trees.has_trees else None


def _follow(steps: list[Any], sources: np.ndarray) -> np.ndarray | None:
    for step in steps:
        after = through(step, sources)
        if after is None:
            return None
        sources = after
    return sources


def through(step: Any, sources: np.ndarray) -> np.ndarray | None:
    """The feature behind each of the step's outputs, or None if that is not known."""
    if step in SKIPPED:
        return sources
    if not is_built_in(step):
        return None
    if isinstance(step, Pipeline):
        return _follow([one for _, one in step.steps], sources)
    if isinstance(step, ColumnTransformer):
        return _through_columns(step, sources)
    if isinstance(step, FeatureUnion):
        kept = [one for _, one in step.transformer_list if one != "drop"]
        return _side_by_side([through(one, sources) for one in kept])
    if isinstance(step, MissingIndicator):
        return sources[step.features_]
    if isinstance(step, preprocessing.SplineTransformer):
        return np.repeat(sources, step.n_features_out_ // len(sources))
    if isinstance(step, preprocessing.FunctionTransformer):
        return sources if step.func is None or isinstance(step.func, np.ufunc) else None
    if isinstance(step, SelectorMixin):
        return sources[step.get_support()]
    if isinstance(step, SimpleImputer):
        kept = step.keep_empty_features | (step.statistics_ == step.statistics_)
        flagged = step.indicator_.features_ if step.add_indicator else []
        return np.append(sources[kept], sources[flagged])
    if isinstance(step, preprocessing.OneHotEncoder):
        return np.repeat(sources, _one_hot_widths(step))
    if isinstance(step, preprocessing.KBinsDiscretizer):
        return sources if step.encode == "ordinal" else np.repeat(sources, step.n_bins_)
    if isinstance(step, preprocessing.TargetEncoder):
        return np.repeat(sources, len(step.encodings_) // len(sources))
    return sources if isinstance(step, ONE_TO_ONE) else None


def branches(step: ColumnTransformer) -> list[Branch] | None:
    """Those that give any output, in its order. None if their columns cannot be told."""
    position_of = {name: at for at, name in enumerate(getattr(step, "feature_names_in_", ()))}
    found = []
    for name, transformer, columns in step.transformers_:
        made = step.output_indices_[name]
        if made.start == made.stop:
            continue
        if not isinstance(columns, slice):
            columns = np.array([position_of.get(one, one) for one in np.atleast_1d(columns)])
        elif isinstance(columns.start, str) or isinstance(columns.stop, str):
            return None
        found.append(Branch(transformer, columns, made.stop - made.start))
    return found


def through_branch(branch: Branch, sources: np.ndarray) -> np.ndarray | None:
    read = sources[branch.positions]
    if len(set(read)) == 1:  # whatever it does, it does to one feature
        return np.repeat(read[:1], branch.width)
    made = through(branch.transformer, read)
    return made if made is not None and len(made) == branch.width else None


def _through_columns(step: ColumnTransformer, sources: np.ndarray) -> np.ndarray | None:
    found = branches(step)
    return None if found is None else _side_by_side([through_branch(b, sources) for b in found])


def _side_by_side(parts: list[Any]) -> np.ndarray | None:
    return None if any(part is None for part in parts) else np.concatenate([np.arange(0), *parts])


def _one_hot_widths(step: Any) -> list[int]:
    count = len(step.categories_)
    pooled = getattr(step, "infrequent_categories_", [None] * count)
    dropped = [None] * count if step.drop_idx_ is None else step.drop_idx_
    return [
        len(levels) - (0 if rare is None else len(rare) - 1) - (drop is not None)
        for levels, rare, drop in zip(step.categories_, pooled, dropped, strict=True)
    ]
