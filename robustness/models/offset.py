"""A model to whose margin production adds a column, such as the logarithm of an exposure."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from riskmon_core.names import fold
from robustness.models.additive import Additive
from robustness.models.base import LevelsOf, Model, TreeModel
from robustness.models.levels import RawLevels

_SHARED = ("name", "package", "classes", "threshold", "has_trees", "saved_version", "stores_names")


class OffsetModel(Model):
    """The offset is the last feature."""

    def __init__(self, inner: Model, column: str) -> None:
        super().__init__(inner.fitted, inner.missing_category)
        if inner.task == "multiclass":
            raise InputError(
                "offset_column needs a regression or a model of two classes. Remove it."
            )
        self.column = column
        self._wrap(inner)

    def _wrap(self, inner: Model) -> None:
        self.inner = inner
        for key in (*_SHARED, "categorical_positions", "missing_value", "special_values"):
            setattr(self, key, getattr(inner, key))
        names, count = inner.feature_names, inner.feature_count
        if fold(self.column) in map(fold, names or ()):
            raise InputError(
                f"offset_column names {self.column!r}, which is a feature of the model. Give the "
                "offset a column of its own."
            )
        self.feature_names = names and (*names, self.column)
        self.feature_count = count and count + 1

    def named_after(self, columns: Sequence[str], others: Sequence[str] = ()) -> Model:
        features = [name for name in columns if fold(name) != fold(self.column)]
        named = copy(self)
        named._wrap(self.inner.named_after(features, others))
        return named

    def as_classifier(self, frame: pd.DataFrame, classes: Sequence[Any] | None) -> Model:
        other = copy(self)
        other._wrap(self.inner.as_classifier(frame.iloc[:, :-1], classes))
        return other

    def find_categories(self, levels_of: LevelsOf) -> None:
        self.inner.find_categories(levels_of)
        self._wrap(self.inner)

    def levels_as_trained(self, position: int, tables: Sequence[RawLevels]) -> list[list[Any]]:
        return self.inner.levels_as_trained(position, tables)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.inner.predict_with_offset(frame.iloc[:, :-1], self._offsets(frame))

    @cached_property
    def additive(self) -> Sequence[Additive]:
        members = self.inner.additive
        is_linear = len(members) == 1 and not members[0].layers and len(members[0].bias) == 1
        return [members[0].with_offset()] if is_linear else ()

    def margins(self, frame: pd.DataFrame) -> np.ndarray:
        assert isinstance(self.inner, TreeModel)
        shift = self._offsets(frame) - self.inner.replaced_intercept
        return self.inner.margins(frame.iloc[:, :-1]) + shift[:, None]

    def _offsets(self, frame: pd.DataFrame) -> np.ndarray:
        offsets = frame.iloc[:, -1]
        if offsets.dtype == "category" or not np.isfinite(offsets).all():
            raise InputError(
                f"The offset_column {self.column!r} must hold a finite number in every row. "
                "Remove the rows that have no exposure."
            )
        return offsets.to_numpy()
