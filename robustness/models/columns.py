"""Turning a frame's columns into the numbers that a tree library reads."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from robustness.models.levels import NONE

Coder = Callable[[list[Any]], Sequence[float] | np.ndarray]
"""From a column's levels to a number for each, and a last one for missing."""


def to_matrix(frame: pd.DataFrame, coders: Mapping[int, Coder]) -> np.ndarray:
    """Columns with a coder are categories to the model, and all others must be numbers."""
    if not coders and all(dtype.kind == "f" for dtype in frame.dtypes):
        return frame.to_numpy(dtype=float)
    matrix = np.empty(frame.shape, order="F")
    for position, (name, column) in enumerate(frame.items()):
        if position not in coders and column.dtype.kind in "fiub":
            matrix[:, position] = column.to_numpy()
            continue
        values = column.array if column.dtype == "category" else pd.Categorical(column)
        levels = values.categories.tolist()
        numbers = coders[position](levels) if position in coders else _numbers(levels, name)
        matrix[:, position] = np.asarray(numbers, dtype=float)[values.codes]
    return matrix


def _numbers(levels: list[Any], name: object) -> list[float]:
    try:
        return [*map(float, levels), np.nan]
    except ValueError:
        raise InputError(
            f"The model reads {str(name)!r} as numbers, but the column holds text. Encode it as "
            "it was for training, or give a pipeline that does."
        ) from None


class StoredLevels:
    """Codes by position among the levels that a model stores. Unseen levels count as missing."""

    def __init__(self, stored: Sequence[Any]) -> None:
        self.levels = list(stored)
        self._codes = {level: code for code, level in enumerate(stored)}

    def __call__(self, levels: list[Any]) -> list[float]:
        return [*(self._codes.get(level, np.nan) for level in levels), np.nan]


def plain_column(column: pd.Series) -> np.ndarray:
    """A `category` column as the numbers or the text that its levels are."""
    levels = column.cat.categories
    if levels.dtype.kind in "fiub" or levels.empty:
        return column.to_numpy(float if column.hasnans or levels.empty else levels.dtype)
    cells = [None if level == NONE else level for level in levels]
    return np.array([*cells, np.nan], dtype=object)[column.cat.codes]


def to_float32(matrix: np.ndarray) -> np.ndarray:
    """Round as the libraries that compare in single precision do."""
    with np.errstate(over="ignore"):
        return matrix.astype(np.float32)
