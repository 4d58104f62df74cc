"""A model's features, read from tables as the model saw them."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.cells import Cells
from riskmon_core.errors import InputError
from riskmon_core.guessing import holds_numbers
from riskmon_core.levels import label_of
from riskmon_core.numbers import read_numbers
from riskmon_core.tables import Table, read_together
from robustness.features.space import level_key
from robustness.models.base import Model
from robustness.models.levels import MISSING, RawLevels, is_missing

ROWS_TO_FIND_LEVELS = 100_000


def read_model_frames(
    model: Model,
    tables: Sequence[Table],
    categorical: Collection[str] = (),
    numerical: Collection[str] = (),
    rows: Sequence[np.ndarray | slice] | None = None,
) -> list[pd.DataFrame]:
    """One frame for each table: numbers as float64, and the model's own levels as categories.

    `categorical` and `numerical` are declared types, which the model's own override. `rows` are
    the positions to keep in each table.
    """
    names = model.feature_names or ()
    for table in tables:
        table.require(names, "the model")
    model.find_categories(partial(_levels_of, tables, names, categorical))
    declared = set(model.categorical_positions)
    categories = {*model.categorical_features, *categorical}
    read_together(tables, [name for name in names if name not in categories])
    rows = rows or [slice(None)] * len(tables)
    kept: list[dict[str, Any]] = [{} for _ in tables]
    # A column at a time, so that a few rows of a huge table need little memory.
    for position, name in enumerate(names):
        parts = [table.column(name) for table in tables]
        is_numbers = position not in declared and (
            (name in numerical and name not in categorical) or all(map(holds_numbers, parts))
        )
        columns: Sequence[Any]
        if not is_numbers:
            raw = [_raw(cells, at) for cells, at in zip(parts, rows, strict=True)]
            columns = _categories(model, position, raw)
        else:
            columns = [_numbers(model, cells)[at] for cells, at in zip(parts, rows, strict=True)]
            if name in categorical:
                raw = [RawLevels.of(Cells(pd.Series(numbers), name)) for numbers in columns]
                columns = _categories(model, position, raw)
        for frame, column in zip(kept, columns, strict=True):
            frame[name] = column
    return [pd.DataFrame(columns) for columns in kept]


def _levels_of(
    tables: Sequence[Table], names: Sequence[str], categorical: Collection[str], name: str
) -> tuple[set[str], bool] | None:
    if name not in names:
        return None
    raw = [_raw(table.column(name), slice(ROWS_TO_FIND_LEVELS)) for table in tables]
    labels = {label_of(level) for one in raw for level in one.levels if not is_missing(level)}
    return labels, name in categorical or any(one.declared for one in raw)


def _numbers(model: Model, cells: Cells) -> np.ndarray:
    values = read_numbers(cells).values
    if model.missing_value is None:
        return values
    return np.where(np.isnan(values), model.missing_value, values)


def _raw(cells: Cells, rows: np.ndarray | slice) -> RawLevels:
    try:
        return RawLevels.of(cells, rows)
    except (TypeError, NotImplementedError):
        raise InputError(
            f"Cannot use {cells.where}: it holds lists or objects. Give one plain value a cell."
        ) from None


def _categories(model: Model, position: int, tables: list[RawLevels]) -> list[pd.Categorical]:
    matched = model.levels_as_trained(position, tables)
    distinct = {level for levels in matched for level in levels} - {MISSING}
    categories = sorted(distinct, key=level_key)
    code_of = {level: code for code, level in enumerate(categories)} | {MISSING: -1}
    return [
        pd.Categorical.from_codes(
            np.array([code_of[level] for level in levels], np.int32)[table.codes], categories
        )
        for table, levels in zip(tables, matched, strict=True)
    ]
