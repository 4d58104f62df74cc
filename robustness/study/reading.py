"""From a model and two tables to a study."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError, suggestion
from riskmon_core.frames import read_frames
from riskmon_core.roles import as_number
from riskmon_core.tables import Table, read_together
from robustness.components.settings import FeatureLists
from robustness.features import FeatureSpace
from robustness.models import Model
from robustness.study.profile import FeatureProfile


def read_features(
    model: Model,
    tables: Sequence[Table],
    lists: FeatureLists,
    special_values: Mapping[str, Sequence[Any]],
    categorical: Collection[str] = (),
    numerical: Collection[str] = (),
    rows: Sequence[np.ndarray | slice] = (slice(None), slice(None)),
) -> tuple[FeatureSpace, FeatureProfile, np.ndarray, np.ndarray]:
    """The feature space, the profile, and the training and test tables encoded.

    `categorical` and `numerical` are declared types, and may name other columns too. `rows`
    are the positions to keep in each table.
    """
    names = list(model.feature_names or ())
    for name in lists.categorical_features:
        if name not in names:
            raise InputError(
                f"categorical_features names {name!r}, which is no feature of the model. "
                + suggestion(name, names)
            )
    for table in tables:
        table.require(names, "the model")
    sources = {table.what: table for table in tables}
    categories = {*model.categorical_features, *lists.categorical_features, *categorical}
    read_together(tables, [name for name in names if name not in categories])
    kept: list[dict[str, Any]] = [{} for _ in tables]
    # A column at a time, so that a few rows of a huge table need little memory.
    for name in names:
        whole = read_frames(sources, [name], categories, numerical)
        for columns, frame, positions in zip(kept, whole, rows, strict=True):
            columns[name] = frame[name].array[positions]
    frames = [pd.DataFrame(columns) for columns in kept]
    numbers = {
        name: [number for number in map(as_number, values) if number is not None]
        for name, values in special_values.items()
        if name in names and not isinstance(frames[0][name].dtype, pd.CategoricalDtype)
    }
    space = FeatureSpace.fit(names, *frames, special_values=numbers)
    training, test = map(space.encode, frames)
    return space, FeatureProfile(space, training, lists, special_values), training, test


def read_column(table: Table, name: str, is_numerical: bool | None = None) -> pd.Series:
    """Float64 for numbers, else categories. By default, the values tell which."""
    categorical, numerical = [name] * (is_numerical is False), [name] * (is_numerical is True)
    return read_frames({table.what: table}, [name], categorical, numerical)[0][name]
