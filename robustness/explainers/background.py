"""Choosing the baseline rows that stand in for a feature that is left out."""

import warnings
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from riskmon_core.errors import InputError
from riskmon_core.thread_limits import one_thread
from robustness.explainers.balanced_background import balanced_background
from robustness.explainers.base import Explainer
from robustness.features import FeatureSpace, draw_rows
from robustness.models import Predictor

Imputation = Literal["median", "mean", "most_frequent", "zero", "none"]
MAX_BACKGROUND_ROWS = 10_000
MAX_CLUSTERED_ROWS = 20_000
MAX_CENTRES = 10_000


class BackgroundParams(Explainer.Params):
    background_samples: int = Field(100, ge=1, le=MAX_BACKGROUND_ROWS)
    background_strategy: Literal["random", "balanced", "stratified", "kmeans"] = "random"
    """`balanced`, which the monitor takes by default, acts on the model as the whole baseline does.

    `stratified` and `kmeans` give each label its share of the baseline.
    """
    kmeans_n_init: int = Field(10, ge=1, le=100)
    kmeans_max_iter: int = Field(300, ge=1, le=10_000)
    kmeans_impute_strategy: Imputation = "median"


def ordinary(column: np.ndarray, space: FeatureSpace, position: int) -> np.ndarray:
    """Which cells of a numerical column are measurements: finite, and no special value."""
    return np.isfinite(column) & ~np.isin(column, space.special_values.get(position, ()))


def stand_in(values: np.ndarray, strategy: Imputation) -> float:
    """Where a missing value is placed among `values`. The model never sees this number."""
    if strategy == "zero" or not len(values):
        return 0.0
    if strategy == "most_frequent":
        distinct, counts = np.unique(values, return_counts=True)
        return float(distinct[counts.argmax()])
    return float(np.median(values) if strategy == "median" else values.mean())


def draw_background(
    training: np.ndarray,
    labels: np.ndarray | None,
    predictor: Predictor,
    params: BackgroundParams,
    seed: int,
) -> np.ndarray:
    size, space = min(params.background_samples, len(training)), predictor.space
    if params.background_strategy == "balanced":
        return balanced_background(training, predictor, size, seed)
    if params.background_strategy == "kmeans" and size * params.kmeans_n_init > MAX_CENTRES:
        raise InputError(
            f"With kmeans, background_samples times kmeans_n_init may reach {MAX_CENTRES:,}. "
            "Lower one of them, or use the strategy stratified."
        )
    groups = [training]
    if labels is not None and params.background_strategy != "random":
        codes, distinct = pd.factorize(labels, sort=True, use_na_sentinel=False)
        if len(distinct) <= size:
            groups = [training[codes == code] for code in range(len(distinct))]
    # Rounding the running total keeps the shares summing to the size.
    ends = np.rint(np.cumsum([len(group) for group in groups]) * size / len(training))
    parts = []
    for group, share in zip(groups, np.diff(ends, prepend=0).astype(int), strict=True):
        if params.background_strategy == "kmeans" and 0 < share < len(group):
            rows = group[draw_rows(group, MAX_CLUSTERED_ROWS, seed, "background")]
            parts.append(rows[_nearest_to_centres(rows, share, space, params, seed)])
        else:
            parts.append(group[draw_rows(group, share, seed, "background")])
    return np.concatenate(parts)


def _nearest_to_centres(
    rows: np.ndarray, count: int, space: FeatureSpace, params: BackgroundParams, seed: int
) -> np.ndarray:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    columns = []
    for position in np.flatnonzero(~space.is_categorical).tolist():
        column = rows[:, position]
        kept = ordinary(column, space, position)
        column = np.where(kept, column, stand_in(column[kept], params.kmeans_impute_strategy))
        columns.append((column - column.mean()) / (column.std() or 1.0))
    if not columns:
        return np.arange(count)
    points = np.column_stack(columns)
    clusters = KMeans(
        count, n_init=params.kmeans_n_init, max_iter=params.kmeans_max_iter, random_state=seed
    )
    # One thread, because the order of a parallel sum would change the centres.
    with one_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than centres
        return clusters.fit_transform(points).argmin(axis=0)
