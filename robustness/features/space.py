"""The numeric form of a table that explainers and perturbations work on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError


def level_key(level: Any) -> tuple[int, Any]:
    """Numbers by value, then everything else by its text."""
    return (0, level) if isinstance(level, int | float) else (1, str(level))


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """Turns frames into float64 matrices, with a code for each level of a category, and back.

    Codes follow the training data's sorted levels, then missing (None), then unseen levels.
    """

    names: tuple[str, ...]
    levels: Mapping[int, tuple[Any, ...]]
    has_missing: np.ndarray
    special_values: Mapping[int, np.ndarray] = field(default_factory=dict)
    with_unseen_levels: tuple[str, ...] = ()

    @classmethod
    def fit(
        cls,
        names: Sequence[str],
        training: pd.DataFrame,
        *others: pd.DataFrame,
        special_values: Mapping[str, Sequence[float]] | None = None,
    ) -> "FeatureSpace":
        """`special_values` are a numerical feature's codes, such as -999, by feature name."""
        levels, special, with_unseen = {}, {}, []
        has_missing = np.zeros(len(names), dtype=bool)
        for position, name in enumerate(names):
            columns = [frame[name] for frame in (training, *others)]
            has_missing[position] = any(column.hasnans for column in columns)
            if isinstance(columns[0].dtype, pd.CategoricalDtype):
                seen, *later = (set(column.dropna().unique().tolist()) for column in columns)
                missing = [None] if has_missing[position] else []
                unseen = sorted(set().union(*later) - seen, key=level_key)
                levels[position] = (*sorted(seen, key=level_key), *missing, *unseen)
                with_unseen += [name] * bool(unseen)
            elif special_values and len(special_values.get(name, ())):
                special[position] = np.unique(np.asarray(special_values[name], dtype=float))
        return cls(tuple(names), levels, has_missing, special, tuple(with_unseen))

    @cached_property
    def is_categorical(self) -> np.ndarray:
        return np.isin(np.arange(len(self.names)), list(self.levels))

    @cached_property
    def _pandas_codes(self) -> dict[int, tuple[pd.CategoricalDtype, np.ndarray]]:
        """For each category its pandas type, and pandas' code for each of ours."""
        coding = {}
        for position, levels in self.levels.items():
            present = np.array([level is not None for level in levels], dtype=bool)
            dtype = pd.CategoricalDtype([level for level in levels if level is not None])
            coding[position] = dtype, np.where(present, present.cumsum() - 1, -1).astype(np.int32)
        return coding

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        matrix = np.empty((len(frame), len(self.names)))
        for position, name in enumerate(self.names):
            column = frame[name]
            if position not in self.levels:
                matrix[:, position] = column.to_numpy(dtype=float, na_value=np.nan)
                continue
            code_of = {level: code for code, level in enumerate(self.levels[position])}
            values = pd.Categorical(column)
            codes = np.array([code_of.get(level, -1) for level in (*values.categories, None)])
            matrix[:, position] = codes[values.codes]
            if (matrix[:, position] < 0).any():
                raise InputError(
                    f"The feature {name!r} holds a level that none of the tables has on which "
                    "the feature space was fitted."
                )
        return matrix

    def decode(self, matrix: np.ndarray) -> pd.DataFrame:
        if not self.levels:
            return pd.DataFrame(matrix, columns=self.names, copy=False)
        columns: dict[str, Any] = dict(zip(self.names, matrix.T, strict=True))
        for position, (dtype, codes) in self._pandas_codes.items():
            columns[self.names[position]] = pd.Categorical.from_codes(
                codes[matrix[:, position].astype(np.intp)], dtype=dtype, validate=False
            )
        return pd.DataFrame(columns, copy=False)
