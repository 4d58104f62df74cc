"""What the encoders and boosters inside an estimator say about the columns that it takes."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from robustness.models.base import LevelsOf, Model
from robustness.models.columns import plain_column
from robustness.models.levels import MISSING, NONE, RawLevels, as_known, match_levels
from robustness.models.loading import architecture_of
from robustness.models.sklearn_parts import is_built_in, parts_of

BOOSTERS = ("catboost", "lightgbm", "xgboost")


class TrainedColumns:
    """Columns are known by their position among `names`."""

    def __init__(self, fitted: Any, names: Sequence[str], missing_category: str) -> None:
        parts = list(parts_of(fitted, ("sklearn", *BOOSTERS)))
        boosters = list(_boosters([part for part in parts if part is not fitted], missing_category))
        is_known = is_built_in(fitted)
        self._is_direct = is_known and all(len(getattr(one, "steps", "")) < 2 for one in parts)
        """Whether no step can change a column before a booster gets it."""
        self._keeps_categories = not is_known or any(
            _package(part) in ("lightgbm", "xgboost") for part in parts
        )
        self._imputes = any(type(part).__name__ == "SimpleImputer" for part in parts)
        # A wrapper cannot tell CatBoost's names.
        inner_names = boosters[0].feature_names if boosters and self._is_direct else None
        self.names = list(names or inner_names or ())
        self._encoded: dict[int, list[Any]] = {}
        self._unplaced: list[Any] = []
        """The levels of encoders that cannot be traced to a column."""
        self._read_encoders(parts)
        self._boosted: dict[int, tuple[Model, int]] = {}
        self._boosters = boosters
        self._read_boosters()
        # glum makes its own dummies, and needs its categories as such.
        self._own_categories = {
            self.names.index(name): dtype
            for name, dtype in own_dtypes(fitted).items()
            if isinstance(dtype, pd.CategoricalDtype) and name in self.names
        }
        self._encoded |= {at: list(one.categories) for at, one in self._own_categories.items()}

    @property
    def categorical_positions(self) -> tuple[int, ...]:
        return tuple(sorted({*self._encoded, *self._boosted}))

    def find_categories(self, levels_of: LevelsOf) -> None:
        def levels_behind(name: str) -> tuple[set[str], bool] | None:
            position = self._position_of(name)
            return None if position is None else levels_of(self.names[position])

        for booster in self._boosters:
            booster.find_categories(levels_behind)
        self._read_boosters()

    def levels_as_trained(self, position: int, tables: Sequence[RawLevels]) -> list[list[Any]]:
        if position in self._boosted:
            booster, feature = self._boosted[position]
            return booster.levels_as_trained(feature, tables)
        known = self._encoded.get(position, self._unplaced)
        # An imputer hides from the encoder that values were missing. It leaves None alone.
        return match_levels(tables, known + [MISSING] * (self._imputes and NONE not in known))

    def as_trained(self, position: int, column: pd.Series) -> Any:
        """One of our `category` columns in the type that the estimator was fitted on."""
        if position in self._own_categories:
            return column
        levels = column.cat.categories
        is_text = levels.dtype == object and len(levels) and NONE not in levels
        if position in self._boosted:
            booster, feature = self._boosted[position]
            if self._is_direct or (not is_text and booster.package != "catboost"):
                return booster.library_column(feature, column)
        return column if self._keeps_categories and is_text else plain_column(column)

    def _read_encoders(self, parts: list[Any]) -> None:
        traced = {id(encoder): names for part in parts for encoder, names in _branches(part)}
        # A discretiser's own encoder knows bins, not levels.
        inside_bins = {
            id(inner) for part in parts if hasattr(part, "bin_edges_") for inner in parts_of(part)
        }
        for part in parts:
            stored = getattr(part, "__dict__", {}).get("categories_", ())
            if not len(stored) or id(part) in inside_bins:
                continue
            names = traced.get(id(part), getattr(part, "feature_names_in_", [None] * len(stored)))
            for name, levels in zip(names, stored, strict=True):
                position = self.names.index(name) if name in self.names else None
                known = (
                    self._unplaced if position is None else self._encoded.setdefault(position, [])
                )
                known.extend(map(as_known, levels.tolist()))

    def _read_boosters(self) -> None:
        for booster in self._boosters:
            features = zip(
                booster.categorical_positions, booster.categorical_features, strict=False
            )
            for feature, name in features:
                if (position := self._position_of(name)) is not None:
                    self._boosted.setdefault(position, (booster, feature))

    def _position_of(self, name: str) -> int | None:
        """Of the column that reaches a booster under this name, unless an encoder has it first."""
        # LightGBM stores a space as an underscore, and a ColumnTransformer adds a prefix.
        position_of = {own.replace(" ", "_"): at for at, own in enumerate(self.names)}
        spelt = name.replace(" ", "_")
        position = position_of.get(spelt, position_of.get(spelt.partition("__")[2]))
        return None if position in self._encoded else position


def own_dtypes(fitted: Any) -> dict[str, Any]:
    """The input columns of glum's models, whose `n_features_in_` counts the dummies."""
    if formula := getattr(fitted, "X_model_spec_", None):
        levels = {
            name: state.get("categories") for name, (_, state) in formula.encoder_state.items()
        }
        names = sorted(map(str, formula.required_variables))
        return {name: levels.get(name) and pd.CategoricalDtype(levels[name]) for name in names}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # deprecated, but nothing else names the columns
        return dict(getattr(fitted, "feature_dtypes_", {}))


def _package(part: Any) -> str:
    return type(part).__module__.partition(".")[0]


def _boosters(parts: list[Any], missing_category: str) -> Iterator[Model]:
    """One fitted model of each library, since folds and members share their columns' types."""
    for package in BOOSTERS:
        for part in (part for part in parts if _package(part) == package):
            try:
                yield architecture_of(part)(part, missing_category)
                break
            except (AttributeError, ValueError):  # a search also holds one that is not fitted
                continue


def _branches(part: Any) -> Iterator[tuple[Any, list[str]]]:
    """A ColumnTransformer's encoders that follow an imputer, and so have lost their names."""
    if not hasattr(part, "transformers_") or not hasattr(part, "feature_names_in_"):
        return
    names = pd.Series(part.feature_names_in_, part.feature_names_in_)
    for _, branch, columns in part.transformers_:
        steps = [step for _, step in getattr(branch, "steps", ())]
        first: Any = next((step for step in steps if type(step).__name__ != "SimpleImputer"), None)
        if hasattr(first, "categories_") and not isinstance(columns, slice):
            by_name = any(isinstance(column, str) for column in columns)
            chosen = (names.loc if by_name else names.iloc)[list(columns)].tolist()
            if len(chosen) == len(first.categories_):
                yield first, chosen
