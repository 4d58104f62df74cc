"""Asking the model about altered rows."""

import numpy as np

from robustness.features import row_hashes
from robustness.models import Predictor

ROWS_PER_BATCH = 32
_CELLS_PER_ROW = 1 << 17


def assess(predictor: Predictor, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Outputs and decisions of `(rows, variants, features)`. A regression's decisions are 0."""
    # A matrix product's last bit depends on the batch, and the batch on the chunk size.
    blocks = [variants.reshape(-1, variants.shape[-1])] if predictor.model.has_trees else variants
    outputs, decisions = zip(*map(predictor.assess, blocks), strict=True)
    shape = variants.shape[:2]
    if predictor.model.task == "regression":
        return np.reshape(outputs, shape), np.zeros(shape, int)
    return np.reshape(outputs, shape), np.reshape(decisions, shape)


def distinct_outputs(predictor: Predictor, variants: np.ndarray) -> np.ndarray:
    """The outputs of `assess`, with the same bits however often a row's variants are repeated."""
    if not variants.size:
        return np.empty(variants.shape[:2])
    if predictor.model.has_trees:
        return assess(predictor, variants)[0]
    outputs = np.empty(variants.shape[:2])
    for position, group in enumerate(variants):
        _, first, kinds = np.unique(row_hashes(group), return_index=True, return_inverse=True)
        outputs[position] = predictor.output(group[first])[kinds]
    return outputs


def knocked_out(
    predictor: Predictor, rows: np.ndarray, donors: np.ndarray, masks: np.ndarray
) -> np.ndarray:
    """Outputs `(rows, masks, donors)` when the masked features take each donor's values.

    `masks` is `(rows, masks, features)`, or `(masks, features)` for every row alike.
    """
    masks = np.broadcast_to(masks, (len(rows), *masks.shape[-2:]))
    outputs = np.empty((*masks.shape[:2], len(donors)))
    step = max(1, _CELLS_PER_ROW // donors.size)
    for start in range(0, len(rows), ROWS_PER_BATCH):
        batch = slice(start, start + ROWS_PER_BATCH)
        for first in range(0, masks.shape[1], step):
            part = (batch, slice(first, first + step))
            mixed = np.where(masks[part][:, :, None], donors, rows[batch, None, None])
            flat, _ = assess(predictor, mixed.reshape(len(mixed), -1, rows.shape[1]))
            outputs[part] = flat.reshape(mixed.shape[:3])
    return outputs


def occlusion_effects(
    predictor: Predictor, rows: np.ndarray, donors: np.ndarray, log_odds: bool = False
) -> np.ndarray:
    """`(rows, features)`: how far the output falls when that one feature is knocked out."""
    nothing_then_each = np.eye(rows.shape[1] + 1, rows.shape[1], k=-1, dtype=bool)
    outputs = knocked_out(predictor, rows, donors, nothing_then_each)
    if log_odds:
        outputs = np.clip(outputs, 1e-9, 1 - 1e-9)
        outputs = np.log(outputs / (1 - outputs))
    means = outputs.mean(axis=-1)
    return means[:, :1] - means[:, 1:]
