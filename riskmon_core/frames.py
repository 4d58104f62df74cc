"""Frames for a model: numerical columns as float64 and the others as categories."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.cells import Cells
from riskmon_core.guessing import holds_numbers, stored_as_text
from riskmon_core.levels import read_levels
from riskmon_core.numbers import read_numbers
from riskmon_core.tables import Source, open_table, read_together

_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


def read_frames(
    sources: Mapping[str, Source],
    columns: Sequence[str] | None = None,
    categorical: Collection[str] = (),
    numerical: Collection[str] = (),
) -> list[pd.DataFrame]:
    """One frame for each source, all with the same types, and indexed by row position.

    The keys of `sources` name them in messages. A column in neither list gets its type from
    its values in all the tables together.
    """
    tables = [open_table(source, what, columns or ()) for what, source in sources.items()]
    names = [name for name in tables[0].columns if name] if columns is None else columns
    for table in tables:
        table.require(names)
    read_together(tables, [name for name in names if name not in categorical])
    conformed: dict[str, list[Any]] = {}
    for name in names:
        parts = [table.column(name) for table in tables]
        if name not in categorical and (name in numerical or all(map(holds_numbers, parts))):
            conformed[name] = [read_numbers(cells).values for cells in parts]
        else:
            conformed[name] = _categories(parts)
    return [
        pd.DataFrame({name: parts[position] for name, parts in conformed.items()})
        for position in range(len(tables))
    ]


def _categories(parts: Sequence[Cells]) -> list[pd.Categorical]:
    """Categories of the type that a model most likely met them in."""
    encoded = read_levels(parts)
    values: list[Any] = encoded[0].labels.to_pylist()
    if set(values) <= {"True", "False"} and not any(map(stored_as_text, parts)):
        values = [value == "True" for value in values]
    elif all(map(_INTEGER.fullmatch, values)) and not any(map(stored_as_text, parts)):
        values = [int(value) for value in values]
    order = sorted(range(len(values)), key=values.__getitem__)
    recode = np.append(np.argsort(order), -1).astype(np.int32)
    categories = [values[position] for position in order]
    return [pd.Categorical.from_codes(recode[levels.codes], categories) for levels in encoded]
