"""A linear model's or a network's outputs for altered rows, from the terms of its first layer.

They have the same bits in any batch, which the model's own have not, and need no table of mixed
rows. Each function also says for which rows the model itself confirms them.
"""

import numpy as np

from robustness.models import Predictor
from robustness.models.additive import exactly_summable

TOLERANCE = 1e-9
BATCH_CELLS = 1 << 21


def assess(predictor: Predictor, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Outputs and decisions of `(rows, variants, features)`, and the rows for which they hold."""
    flat, shape = variants.reshape(-1, variants.shape[-1]), variants.shape[:2]
    step = max(1, BATCH_CELLS // (flat.shape[1] * _units(predictor)))
    parts = (predictor.terms(part) for part in np.split(flat, range(step, len(flat), step)))
    ours = np.concatenate(
        [_outputs(predictor, [exactly_summable(one).sum(1) for one in terms]) for terms in parts]
    )
    theirs, decisions = predictor.assess(flat)
    output = ours[:, predictor.target]
    holds = _agree(output, theirs)
    # On the cut itself, the last bit decides.
    if predictor.threshold is not None:
        holds &= np.abs(output - predictor.threshold) > 4 * TOLERANCE
    elif decisions is not None:
        holds &= np.diff(np.sort(ours)[:, -2:])[:, 0] > 4 * TOLERANCE
    decisions = np.zeros(shape, int) if decisions is None else decisions.reshape(shape)
    return output.reshape(shape), decisions, np.asarray(holds.reshape(shape).all(axis=1))


def knocked_out(
    predictor: Predictor, rows: np.ndarray, donors: np.ndarray, masks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `occlusion.knocked_out`, and the rows for which the model agrees under the last mask."""
    terms = list(map(exactly_summable, predictor.terms(np.vstack([rows, donors]))))
    outputs = np.empty((len(rows), masks.shape[-2], len(donors)))
    step = max(1, BATCH_CELLS // (len(rows) * len(donors) * _units(predictor)))
    for start in range(0, masks.shape[-2], step):
        taken = masks[..., start : start + step, :].astype(float)
        sums = [
            ((1 - taken) @ one[: len(rows)])[:, :, None]
            + np.tensordot(taken, one[len(rows) :], (-1, 1))
            for one in terms
        ]
        outputs[:, start : start + step] = _outputs(predictor, sums)[..., predictor.target]
    mixed = np.where(masks[..., -1:, :], donors, rows[:, None])
    theirs = predictor.output(mixed.reshape(-1, rows.shape[1])).reshape(mixed.shape[:2])
    return outputs, np.asarray(_agree(outputs[:, -1], theirs).all(axis=1))


def _units(predictor: Predictor) -> int:
    return sum(len(member.bias) for member in predictor.model.additive)


def _outputs(predictor: Predictor, sums: list[np.ndarray]) -> np.ndarray:
    """Each row goes through a network's later layers alone, so its neighbours change no bit."""
    outputs = [
        member.outputs(member.margins(one[..., None, :] + member.bias))[..., 0, :]
        for member, one in zip(predictor.model.additive, sums, strict=True)
    ]
    return sum(outputs[1:], outputs[0]) / len(outputs)


def _agree(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    return np.isclose(ours, theirs, rtol=TOLERANCE, atol=TOLERANCE * 1e-3)
