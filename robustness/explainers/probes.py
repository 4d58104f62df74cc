"""The rows on which a short cut must agree with the model before it is used."""

import numpy as np

from robustness.models import Predictor
from robustness.models.trees import Splits

CHECKED_ROWS = 24


def awkward_rows(
    predictor: Predictor, background: np.ndarray, splits: Splits | None, random: np.random.Generator
) -> np.ndarray:
    """Rows in which half the cells are awkward: on a split, zero, missing, or any level at all."""
    space = predictor.space
    probes = background[random.integers(len(background), size=CHECKED_ROWS)]
    for position, column in enumerate(probes.T):
        if position in space.levels:
            awkward = np.arange(len(space.levels[position]), dtype=float)
        else:
            cuts = np.append(splits.threshold[splits.column == position] if splits else [], 0.0)
            # A pipeline's trees cut on another scale, and its steps may refuse such values.
            known = column[~np.isnan(column)]
            cuts = cuts[(cuts >= known.min(initial=np.inf)) & (cuts <= known.max(initial=-np.inf))]
            missing = [np.nan] * (len(cuts) // 3 + 1) * bool(space.has_missing[position])
            awkward = np.concatenate([cuts, missing, column[:1]])
        swapped = random.random(len(column)) < 0.5
        column[swapped] = random.choice(awkward, swapped.sum())
    return probes
