"""LightGBM stores the levels of its `category` columns in their order, but not which they were.

They need not be its categorical features: an ordered category is split as a number, and a column
of integer codes has no levels. So the data has to show it.
"""

from collections.abc import Sequence

import numpy as np


def holds_codes(feature_info: str, n_levels: int) -> bool:
    """Whether the values that a feature had in training can be the codes of so many levels."""
    return bool(np.isin(_trained_values(feature_info), np.arange(-1, n_levels)).all())


def evidence(labels: set[str], levels: set[str], feature_info: str) -> float:
    """The share of a column's values that are stored levels, less the share that are its codes."""
    top = int(_trained_values(feature_info).max())
    return (len(labels & levels) - len(labels & set(map(str, range(top + 1))))) / (len(labels) or 1)


def _trained_values(feature_info: str) -> np.ndarray:
    """The ends of a number's range, or a category's codes. -1 is missing."""
    return np.array(feature_info.replace("none", "-1").strip("[]").split(":"), dtype=float)


def best_columns(fit: np.ndarray) -> Sequence[list[int]]:
    """The rising columns with the highest sum of `fit` (lists of levels, columns), if any.

    Gives the earliest and the latest such choice. They differ if the data leaves it open.
    """
    earliest, mirrored = _earliest(fit), _earliest(fit[::-1, ::-1])
    return [earliest, [fit.shape[1] - 1 - at for at in mirrored[::-1]]] if earliest else []


def _earliest(fit: np.ndarray) -> list[int]:
    totals = fit.copy()
    for at in range(1, len(fit)):
        totals[at] += np.append(-np.inf, np.maximum.accumulate(totals[at - 1])[:-1])
    if np.isneginf(totals[-1]).all():
        return []
    columns = [fit.shape[1]]
    for row in totals[::-1]:
        columns.append(int(row[: columns[-1]].round(9).argmax()))
    return columns[:0:-1]
