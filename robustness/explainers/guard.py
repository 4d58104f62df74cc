"""The one guard of every short cut: values add up to the model's own prediction of their row."""

from collections.abc import Callable

import numpy as np

from robustness.models import Predictor

# XGBoost adds its trees, and gives its probabilities, in single precision.
TOLERANCE, LAST_BITS = 1e-4, 3e-7


def adds_up(
    predictor: Predictor,
    rows: np.ndarray,
    values: np.ndarray,
    base: float,
    scale: float,
    rounding: float = 0.0,
    link: Callable[[np.ndarray], np.ndarray] = np.asarray,
    outputs: np.ndarray | None = None,
) -> bool:
    """`link` rises from the values' units to the output's, and `scale` is a usual size in them.

    The slack is given before the link, which would hide a miss where it is flat.
    """
    outputs = predictor.output(rows) if outputs is None else outputs
    totals = values.sum(axis=1) + base
    slack = TOLERANCE * np.maximum(np.abs(values).sum(axis=1), scale) + rounding
    last_bits = LAST_BITS * (1.0 if predictor.model.classes else np.abs(outputs))
    low, high = link(totals - slack) - last_bits, link(totals + slack) + last_bits
    return bool(((low <= outputs) & (outputs <= high)).all())
