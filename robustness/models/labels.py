"""Matching the labels and decisions in a table with a model's classes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from riskmon_core.levels import find_level
from riskmon_core.limits import MAX_CLASSES

UNLABELLED = -1


def class_indices(values: pd.Series, classes: Sequence[object]) -> np.ndarray | None:
    """Each value's position in `classes`, UNLABELLED if missing; None if any is no class."""
    codes, levels = pd.factorize(values)
    if len(levels) > MAX_CLASSES:
        return None
    found = [find_level(level, classes) for level in levels.tolist()]
    return None if None in found else np.array([*found, UNLABELLED])[codes]


def binary_indices(values: pd.Series, positive: object, target: int) -> np.ndarray:
    """For labels that a binary model spells otherwise: `positive` is its class `target`."""
    codes, levels = pd.factorize(values)
    is_positive = np.arange(len(levels)) == find_level(positive, levels.tolist())
    return np.append(np.where(is_positive, target, 1 - target), UNLABELLED)[codes]
