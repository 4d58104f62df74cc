"""Following each feature through a pipeline's steps to the estimator at its end."""

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from robustness.models.base import TreeModel
from robustness.models.loading import architecture_of
from robustness.models.sklearn_trees import ScikitLearnTrees

SKIPPED = (None, "passthrough")


def take_apart(fitted: Any) -> tuple[list[Any], Any, np.ndarray | None]:
    """The transformers, the estimator after them, and the feature behind each of its inputs.

    The last is None if a step mixes features.
    """
    steps, last = [], getattr(fitted, "best_estimator_", fitted)
    while isinstance(last, Pipeline):
        # A resampler acts in training only.
        steps += [step for _, step in last.steps[:-1] if hasattr(step, "transform")]
        last = last.steps[-1][1]
    count = getattr(fitted, "n_features_in_", None)
    sources = _follow(steps, np.arange(count)) if count else None
    is_whole = sources is not None and len(sources) == getattr(last, "n_features_in_", None)
    return steps, last, sources if is_whole else None


def trees_of(estimator: Any) -> TreeModel | None:
    kind = architecture_of(estimator)
    trees = ScikitLearnTrees.of(estimator) if kind.package == "sklearn" else kind(estimator)
    return trees if isinstance(trees, TreeModel) and trees.has_trees else None


def _follow(steps: list[Any], sources: np.ndarray) -> np.ndarray | None:
    for step in steps:
        after = _through(step, sources)
        if after is None:
            return None
        sources = after
    return sources


def _through(step: Any, sources: np.ndarray) -> np.ndarray | None:
    """The feature behind each of the step's outputs, or None if that is not known."""
    if step in SKIPPED:
        return sources
    if isinstance(step, Pipeline):
        return _follow([one for _, one in step.steps], sources)
    if isinstance(step, ColumnTransformer):
        return _through_columns(step, sources)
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
    if isinstance(step, OneToOneFeatureMixin) and not isinstance(step, preprocessing.Normalizer):
        return sources
    return None


def _through_columns(step: ColumnTransformer, sources: np.ndarray) -> np.ndarray | None:
    position_of = {name: at for at, name in enumerate(getattr(step, "feature_names_in_", ()))}
    parts = [np.arange(0)]
    for name, transformer, columns in step.transformers_:
        made = step.output_indices_[name]
        if made.start == made.stop:
            continue
        if not isinstance(columns, slice):
            columns = np.array([position_of.get(one, one) for one in np.atleast_1d(columns)])
        elif isinstance(columns.start, str) or isinstance(columns.stop, str):
            return None
        part = _through(transformer, sources[columns])
        if part is None or len(part) != made.stop - made.start:
            return None
        parts.append(part)
    return np.concatenate(parts)


def _one_hot_widths(step: Any) -> list[int]:
    count = len(step.categories_)
    pooled = getattr(step, "infrequent_categories_", [None] * count)
    dropped = [None] * count if step.drop_idx_ is None else step.drop_idx_
    return [
        len(levels) - (0 if rare is None else len(rare) - 1) - (drop is not None)
        for levels, rare, drop in zip(step.categories_, pooled, dropped, strict=True)
    ]
