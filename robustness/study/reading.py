"""From a model and two tables to a study."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError, suggestion
from riskmon_core.frames import read_frames
from riskmon_core.roles import as_number, with_float32_twins
from riskmon_core.tables import Table
from robustness.components.settings import FeatureLists
from robustness.features import FeatureSpace, draw_rows
from robustness.models import Model
from robustness.models.frames import read_model_frames
from robustness.models.offset import OffsetModel
from robustness.models.predictor import blaming_the_model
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
    categories = {*lists.categorical_features, *categorical}
    frames = read_model_frames(model, tables, categories, numerical, rows)
    numbers = {
        name: _special_numbers(
            [*special_values.get(name, ()), model.missing_value, *model.special_values.get(at, ())]
        )
        for at, name in enumerate(names)
        if not isinstance(frames[0][name].dtype, pd.CategoricalDtype)
    }
    space = FeatureSpace.fit(names, *frames, special_values=numbers)
    training, test = map(space.encode, frames)
    profile = FeatureProfile(space, training, lists, special_values)
    profile.is_movable[-1] &= not isinstance(model, OffsetModel)
    return space, profile, training, test


def with_true_task(
    model: Model, space: FeatureSpace, rows: np.ndarray, classes: Sequence[Any] | None
) -> Model:
    """The model, as a classifier if its answers for `rows` and the data's `classes` say so."""
    if model.classes:
        return model
    with blaming_the_model(space, model):
        return model.as_classifier(space.decode(rows[draw_rows(rows, 5_000, 0, "task")]), classes)


def read_column(table: Table, name: str, is_numerical: bool | None = None) -> pd.Series:
    """Float64 for numbers, else categories. By default, the values tell which."""
    categorical, numerical = [name] * (is_numerical is False), [name] * (is_numerical is True)
    return read_frames({table.what: table}, [name], categorical, numerical)[0][name]


def _special_numbers(values: Sequence[Any]) -> list[float]:
    """A word code, such as `Exempt`, reaches the model as missing, which never moves anyway."""
    return with_float32_twins([number for number in map(as_number, values) if number is not None])
