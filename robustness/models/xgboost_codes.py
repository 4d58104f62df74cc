"""The codes of categories for an XGBoost model from before 3.1, which stores no levels.

It was trained on pandas' codes, which count through the sorted levels, or on an array of codes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from riskmon_core.errors import InputError
from robustness.features.space import level_key
from robustness.models.levels import MISSING, RawLevels, match_levels, typed_levels

ROWS_TO_SHOW_ALL_LEVELS = 100


def training_codes(
    feature: object, tables: Sequence[RawLevels], used: set[int], from_array: bool
) -> list[list[Any]]:
    """For each level of each table, its code. The first is the baseline; the trees ask `used`."""
    typed, baseline = typed_levels(tables), tables[0]
    levels = sorted(set(typed[0]) - {MISSING}, key=level_key)
    least = max(used, default=-1) + 1
    could_be_codes = all(
        one is MISSING or (type(one) is int and one >= 0) for row in typed for one in row
    )
    # A level that the baseline lacks would shift the codes of all after it.
    is_whole = len(baseline.codes) >= ROWS_TO_SHOW_ALL_LEVELS and (
        len(levels) == least or (len(levels) > least and np.bincount(baseline.codes).min() > 1)
    )
    are_some_codes = could_be_codes and levels[:1] == [0] and levels[-1] < least and not is_whole
    if could_be_codes and from_array:
        return typed
    if baseline.declared is not None and len(baseline.declared) >= least:
        levels = baseline.declared
    elif are_some_codes or (could_be_codes and levels == list(range(len(levels)))):
        return typed
    elif used and not is_whole:
        raise InputError(
            f"The XGBoost model does not store the levels of its feature {feature!r}, and the "
            "baseline may lack some of them, so they cannot be matched. Give the training data "
            "as the baseline, or the column as the integer codes, from 0, that it had in training."
        )
    code_of = {level: code for code, level in enumerate(levels)}
    matched = match_levels(tables, [*levels, MISSING])
    return [[code_of.get(level, MISSING) for level in row] for row in matched]
