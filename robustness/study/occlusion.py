"""Asking the model about altered rows."""

from contextlib import suppress

import numpy as np

from riskmon_core.errors import InputError
from robustness.models import Predictor
from robustness.study import additive_probes
from robustness.study.single_swaps import swapped_margins, swapped_outputs, walks_trees

ROWS_PER_BATCH = 32
_CELLS_PER_ROW = 1 << 17
_MARGINS = ("class margin", "margin")


def assess(predictor: Predictor, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Outputs and decisions of `(rows, variants, features)`. A regression's decisions are 0.

    A matrix product's last bit depends on the batch, and the batch on the chunk size. So a model
    that may hold one sees each row's variants apart, less the repeats of the last that pad them.
    """
    shape = variants.shape[:2]
    outputs, decisions, is_done = np.empty(shape), np.zeros(shape, int), np.zeros(shape[0], bool)
    if predictor.model.has_trees or predictor.model.tree_members or not variants.size:
        output, decided = predictor.assess(variants.reshape(-1, variants.shape[-1]))
        return output.reshape(shape), decisions if decided is None else decided.reshape(shape)
    if predictor.model.additive:
        with suppress(InputError):  # if the model refuses these rows too, it says so below
            outputs, decisions, is_done = additive_probes.assess(predictor, variants)
    elif members := predictor.members:
        outputs = _blended(predictor, [assess(member, variants)[0] for member in members])
        theirs, decided = predictor.assess(variants.reshape(-1, variants.shape[-1]))
        decisions = decisions if decided is None else decided.reshape(shape)
        is_done[:] = _agree(predictor, outputs, theirs.reshape(shape)).all(axis=1)
    for position in np.flatnonzero(~is_done):
        group, end = variants[position], shape[1]
        while end > 1 and np.array_equal(group[end - 2], group[-1], equal_nan=True):
            end -= 1
        output, decided = predictor.assess(group[:end])
        padded = np.minimum(np.arange(shape[1]), end - 1)
        outputs[position] = output[padded]
        decisions[position] = 0 if decided is None else decided[padded]
    return outputs, decisions


def knocked_out(
    predictor: Predictor,
    rows: np.ndarray,
    donors: np.ndarray,
    masks: np.ndarray,
    units: str | None = None,
) -> np.ndarray:
    """Outputs `(rows, masks, donors)` when the masked features take each donor's values.

    `masks` is `(rows, masks, features)`, or `(masks, features)` for every row alike.
    """
    by_row = np.broadcast_to(masks, (len(rows), *masks.shape[-2:]))
    outputs, is_done = np.empty((*by_row.shape[:2], len(donors))), np.zeros(len(rows), bool)
    if predictor.model.additive and len(rows):
        with suppress(InputError):
            outputs, is_done = additive_probes.knocked_out(predictor, rows, donors, masks)
            outputs = _rescaled(predictor, outputs, units)
    step, left = max(1, _CELLS_PER_ROW // donors.size), np.flatnonzero(~is_done)
    for start in range(0, len(left), ROWS_PER_BATCH):
        batch = left[start : start + ROWS_PER_BATCH]
        for first in range(0, by_row.shape[1], step):
            part = (batch, slice(first, first + step))
            mixed = np.where(by_row[part][:, :, None], donors, rows[batch, None, None])
            flat = _in_units(predictor, mixed.reshape(len(mixed), -1, rows.shape[1]), units)
            outputs[part] = flat.reshape(mixed.shape[:3])
    return outputs


def occlusion_effects(
    predictor: Predictor, rows: np.ndarray, donors: np.ndarray, units: str | None = None
) -> np.ndarray:
    """`(rows, features)`: how far the output falls when that one feature is knocked out.

    `units` are an explainer's; by default, those of the output itself.
    """
    means = _swapped(predictor, rows, donors, False, units).mean(axis=-1)
    return means[:, :1] - means[:, 1:]


def insertion_effects(predictor: Predictor, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """`(rows, features)`: how far the donors' output rises when they get that one feature."""
    means = _swapped(predictor, rows, donors, True).mean(axis=-1)
    return means[:, 1:] - means[:, :1]


def _swapped(
    predictor: Predictor,
    rows: np.ndarray,
    donors: np.ndarray,
    is_lent: bool,
    units: str | None = None,
) -> np.ndarray:
    """`knocked_out` for no feature and then each. If `is_lent`, for all and then all but each."""
    masks = np.eye(rows.shape[1] + 1, rows.shape[1], k=-1, dtype=bool) ^ is_lent
    model, plain = predictor.model, units if units in _MARGINS else None
    if members := predictor.members:
        found = _blended(predictor, [_swapped(one, rows, donors, is_lent) for one in members])
    elif not walks_trees(predictor):
        return knocked_out(predictor, rows, donors, masks, units)
    elif plain and model.link == "softmax":  # type: ignore[attr-defined]
        member = model.tree_members[0]
        found = swapped_margins(predictor, member, rows, donors, is_lent)[predictor.target]
    else:
        found = swapped_outputs(predictor, rows, donors, is_lent)
    # The model itself confirms each row's largest move.
    largest = np.abs(found - found[:, :1]).reshape(len(rows), -1).argmax(axis=1)
    swap, donor = np.divmod(largest, len(donors))
    theirs = _in_units(predictor, np.where(masks[swap], donors[donor], rows)[None], plain)
    wrong = ~_agree(predictor, found[np.arange(len(rows)), swap, donor], theirs.ravel())
    found[wrong] = knocked_out(predictor, rows[wrong], donors, masks, plain)
    return np.ascontiguousarray(found if plain else _rescaled(predictor, found, units))


def _blended(predictor: Predictor, outputs: list[np.ndarray]) -> np.ndarray:
    """Row by row, so that a row has the same bits in any batch."""
    return np.array([predictor.blended(row) for row in zip(*outputs, strict=True)])


def _agree(predictor: Predictor, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """As closely as XGBoost, in single precision, agrees with itself."""
    return np.isclose(ours, theirs, rtol=1e-4, atol=1e-5 if predictor.model.classes else 0)


def _in_units(predictor: Predictor, variants: np.ndarray, units: str | None) -> np.ndarray:
    model = predictor.model
    if units in _MARGINS and model.has_trees:
        margins = predictor.transform(model.margins, variants.reshape(-1, variants.shape[-1]))
        if margins.shape[1] > 1:
            return margins[:, predictor.target]
        return -margins if model.classes and not predictor.target else margins
    return _rescaled(predictor, assess(predictor, variants)[0], units)


def _rescaled(predictor: Predictor, outputs: np.ndarray, units: str | None) -> np.ndarray:
    if units == "log-prediction":
        return np.log(np.maximum(outputs, np.finfo(float).tiny))
    if not predictor.model.classes or units in (None, "probability"):
        return outputs
    outputs = np.clip(outputs, 1e-9, 1 - 1e-9)
    return np.log(outputs / (1 - outputs))
