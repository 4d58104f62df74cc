"""Array steps that the metrics share. NaN marks an undefined value throughout."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riskmon_core.errors import InputError


def attribution_pair(a: ArrayLike, b: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    first, second = finite_attributions(a), finite_attributions(b)
    if first.shape[-1] != second.shape[-1]:
        raise InputError(
            f"The attributions cover {first.shape[-1]} and {second.shape[-1]} features. "
            "Give both for the same features."
        )
    return first, second


def finite_attributions(given: ArrayLike) -> np.ndarray:
    attributions = np.ascontiguousarray(given, float)
    if not attributions.shape[-1] or not np.isfinite(attributions).all():
        raise InputError("Attributions must be finite numbers, one for each feature.")
    return attributions


def explained_rows(attributions: ArrayLike, predictions: ArrayLike, k: int) -> tuple[Any, Any]:
    """The attributions as a matrix, and the predictions as codes from 0."""
    matrix, labels = finite_attributions(attributions), np.asarray(predictions)
    if matrix.ndim != 2 or labels.shape != matrix.shape[:1] or not len(labels) or k < 1:
        raise InputError("Give one row of attributions for each prediction, and a k of 1 or more.")
    return matrix, np.unique(labels, return_inverse=True)[1]


def quotient(above: ArrayLike, below: ArrayLike, otherwise: float = np.nan) -> np.ndarray:
    above, below = np.broadcast_arrays(above, below)
    return np.divide(above, below, out=np.full(above.shape, otherwise, float), where=below != 0)


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(vectors, order="C").sum(axis=-1))


def row_mean(scores: np.ndarray, kept: np.ndarray) -> np.ndarray:
    defined = kept & ~np.isnan(scores)
    return quotient(np.where(defined, scores, 0).sum(axis=1), defined.sum(axis=1))


def row_max(scores: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(np.where(kept, scores, np.nan), axis=1)


def cosine(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the last axis; 0 when either vector is empty."""
    return np.clip(quotient((a * b).sum(axis=-1), length(a) * length(b), 0), -1, 1)
