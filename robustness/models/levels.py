"""The model's view of a category: each cell as the level that the model met in training.

The statistics read `"own "` and `"own"` as one level, and `"NULL"` as missing. A model does not,
so here a cell stays as it is unless it only differs from a known level as exports make it differ.
"""

import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.cells import Cells
from riskmon_core.levels import label_of
from riskmon_core.numbers import NO_VALUE

MISSING = math.nan
"""Always this one object, so that a set finds it."""
NONE = "\0None"
"""Stands for Python's None where an encoder has it as a level, which pandas' categories cannot."""
MISSING_WORDS = (*NO_VALUE, "None", "NA", "N/A", "n/a")
"""Those that pandas reads as missing, too."""
_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


@dataclass(frozen=True)
class RawLevels:
    """One table's column, with nothing trimmed and no word taken for missing."""

    codes: np.ndarray
    levels: list[Any]
    """By code. Nulls are MISSING, or NONE where pandas would hold them as None."""
    untyped: bool = False
    declared: list[Any] | None = None
    """The categories of a frame's `category` column, in their order."""

    @classmethod
    def of(cls, cells: Cells, rows: np.ndarray | slice = slice(None)) -> "RawLevels":
        values, declared = cells.values, None
        if isinstance(values, pd.Series):
            values = values.iloc[rows]
            codes, distinct = pd.factorize(values)
            levels = distinct.tolist()
            if values.dtype == object and len(nulls := np.flatnonzero(codes < 0)):
                codes[nulls] -= np.array([cell is None for cell in values.to_numpy()[nulls]])
            elif isinstance(values.dtype, pd.CategoricalDtype):
                declared = values.cat.categories.tolist()
        else:
            encoded = pc.dictionary_encode(values)
            if isinstance(encoded, pa.ChunkedArray):
                encoded = encoded.combine_chunks()
            codes = encoded.indices.cast(pa.int32()).fill_null(-2).to_numpy()[rows]
            levels = encoded.dictionary.to_pylist()
        levels = [NONE, MISSING, *levels]
        # A dictionary may list levels that no row holds.
        is_held = np.bincount(codes + 2, minlength=len(levels)) > 0
        held = [_plain(level) for level, kept in zip(levels, is_held, strict=True) if kept]
        return cls(
            (is_held.cumsum() - 1).astype(np.int32)[codes + 2], held, cells.untyped, declared
        )


def is_missing(level: Any) -> bool:
    """Whether the statistics would take this level for a missing value."""
    return level is MISSING or level == NONE or label_of(level) in NO_VALUE


def as_known(level: Any) -> Any:
    """A level that a model stores, in the form that `match_levels` takes."""
    return NONE if level is None else MISSING if pd.isna(level) else level


def typed_levels(tables: Sequence[RawLevels]) -> list[list[Any]]:
    """What each level is if no model says: a text file's words get the type that they all share."""
    typed = [[_as_read(level, table.untyped) for level in table.levels] for table in tables]
    labels = {label_of(level) for levels in typed for level in levels if level is not MISSING}
    has_text = any(
        isinstance(level, str)
        for table, levels in zip(tables, typed, strict=True)
        for level in levels
        if not table.untyped
    )
    if has_text or not (labels <= {"True", "False"} or all(map(_INTEGER.fullmatch, labels))):
        return typed
    value_of = {word: word == "True" if word[0] in "TF" else int(word) for word in labels}
    return [[one if one is MISSING else value_of[label_of(one)] for one in row] for row in typed]


def match_levels(tables: Sequence[RawLevels], known: Sequence[Any]) -> list[list[Any]]:
    """For each level of each table, the one to give a model that knows these.

    A known level stays. Another takes the place of a known one with the same meaning, unless the
    data also holds that one: an export changes every cell, so a stray spelling is the real one.
    """
    exact = {level: level for level in known}
    anywhere = {level for table in tables for level in table.levels}
    # Missing itself comes before None, and both before any word for them.
    preferred = sorted(exact, key=lambda level: (level is not MISSING, level != NONE))
    matched = []
    for table, typed in zip(tables, typed_levels(tables), strict=True):
        held, spare = set(table.levels), dict[Hashable, Any]()
        for level in preferred:
            meaning = _meaning(level)
            # A null is written in many ways at once, but a word for it could be a real level.
            is_word = meaning is MISSING and level is not MISSING and level != NONE
            if level not in (anywhere if is_word else held):
                spare.setdefault(meaning, level)
        if NONE in held and NONE not in exact and spare.get(MISSING) is MISSING:
            spare = {key: level for key, level in spare.items() if key is not MISSING}
        matched.append(
            [
                exact[level] if level in exact else spare.get(_meaning(level), otherwise)
                for level, otherwise in zip(table.levels, typed, strict=True)
            ]
        )
    return matched


def _plain(level: Any) -> Any:
    if isinstance(level, bytes):
        return level.decode(errors="replace")
    if isinstance(level, Decimal):
        level = float(level)
    return MISSING if isinstance(level, float) and math.isnan(level) else level


def _as_read(level: Any, untyped: bool) -> Any:
    if level is MISSING or level == NONE or (untyped and is_missing(level)):
        return MISSING
    # The space after a comma belongs to the file's layout.
    return level.lstrip(" ") if untyped and isinstance(level, str) else level


def _meaning(level: Any) -> Hashable:
    if level is MISSING or (label := label_of(level)) in MISSING_WORDS:
        return MISSING
    try:
        return int(label)
    except ValueError:
        pass
    try:
        # Seven digits are all that survive a float32.
        return float(f"{float(label):.7g}")
    except ValueError:
        return label
