"""What the training data and the user's lists say about how each feature may move."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from riskmon_core.errors import InputError, suggestion
from riskmon_core.levels import find_level, label_of
from robustness.components.settings import FeatureLists
from robustness.features import FeatureSpace
from robustness.models.levels import is_missing


class FeatureProfile:
    """Arrays with one entry a feature. Statistics are NaN where a feature has no plain number."""

    def __init__(
        self,
        space: FeatureSpace,
        training: np.ndarray,
        lists: FeatureLists,
        special_values: Mapping[str, Sequence[object]],
    ) -> None:
        self.names = list(space.names)
        self.is_categorical = np.asarray(space.is_categorical)
        self.is_movable = self._movable(lists)
        self.is_integer = self.mask(lists.integer_features, "integer_features")
        self.is_non_negative = self.mask(lists.non_negative_features, "non_negative_features")
        for prefix in lists.non_negative_prefixes:
            self.is_non_negative |= self._with_prefix(prefix)

        self.mask(special_values, "special_values")
        self.special = [
            _special_levels(space.levels[column], special_values.get(name, ()))
            if self.is_categorical[column]
            else space.special_values.get(column, np.empty(0))
            for column, name in enumerate(self.names)
        ]
        self.level_counts: dict[int, np.ndarray] = {}
        statistics = np.full((len(self.names), 6), np.nan)
        for column in range(len(self.names)):
            plain = self.plain_values(training, column)
            if self.is_categorical[column]:
                size = len(space.levels[column])
                self.level_counts[column] = np.bincount(plain.astype(np.intp), minlength=size)
            elif len(plain):
                statistics[column] = _statistics(plain)
        self.minimum, self.low, self.median, self.high, self.maximum, self.scale = statistics.T

    def mask(self, names: Iterable[str], where: str) -> np.ndarray:
        """True for the named features. `where` names the setting, for the message."""
        chosen = np.zeros(len(self.names), bool)
        for name in names:
            if name not in self.names:
                raise InputError(
                    f"{where} names {name!r}, which is no feature of the model. "
                    + suggestion(name, self.names)
                )
            chosen[self.names.index(name)] = True
        return chosen

    def plain_values(self, matrix: np.ndarray, column: int) -> np.ndarray:
        values = np.ascontiguousarray(matrix[:, column])
        return values[np.isfinite(values) & ~np.isin(values, self.special[column])]

    def is_plain(self, rows: np.ndarray) -> np.ndarray:
        """False for cells that are missing, infinite or special."""
        plain = np.isfinite(rows)
        for column, codes in enumerate(self.special):
            for code in codes:
                plain[..., column] &= rows[..., column] != code
        return plain

    def bounds(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The central range, widened to hold each row, so that a tail value is not pulled in."""
        return np.fmin(self.low, rows), np.fmax(self.high, rows)

    def constrain(self, rows: np.ndarray, proposed: np.ndarray) -> np.ndarray:
        """Round and clamp the cells that moved, and put back those that may not."""
        allowed = self.is_movable & self.is_plain(rows) & (proposed != rows)
        moved = np.where(self.is_integer, np.round(proposed), proposed)
        moved = np.where(self.is_non_negative, np.maximum(moved, np.minimum(rows, 0)), moved)
        return np.where(allowed & self.is_plain(moved), moved, rows)

    def _movable(self, lists: FeatureLists) -> np.ndarray:
        listed = np.zeros(len(self.names), bool)
        for kind, of_kind in (
            ("categorical", self.is_categorical),
            ("numerical", ~self.is_categorical),
        ):
            key = f"perturbable_{kind}_features"
            chosen = self.mask(getattr(lists, key), key)
            for column in np.flatnonzero(chosen & ~of_kind):
                raise InputError(
                    f"{key} names {self.names[column]!r}, which is not {kind}. "
                    "Move it to the other list, or correct categorical_features."
                )
            listed |= chosen
        immutable = self.mask(lists.immutable_features, "immutable_features")
        return (listed if listed.any() else ~listed) & ~immutable

    def _with_prefix(self, prefix: str) -> np.ndarray:
        matches = [
            name.startswith(prefix) and not name[len(prefix) :][:1].isalpha() for name in self.names
        ]
        if not any(matches):
            raise InputError(
                f"non_negative_prefixes names {prefix!r}, which matches no feature. "
                + suggestion(prefix, self.names)
            )
        return np.array(matches)


def _special_levels(levels: Sequence[object], declared: Sequence[object]) -> np.ndarray:
    """The codes of the declared levels, and of missing."""
    labels = [None if level is None else label_of(level) for level in levels]
    present = list(dict.fromkeys(label for label in labels if label is not None))
    found = (find_level(value, present) for value in declared if value is not None)
    special = {present[position] for position in found if position is not None}
    return np.flatnonzero(
        [
            level is None or is_missing(level) or label in special
            for level, label in zip(levels, labels, strict=True)
        ]
    ).astype(float)


def _statistics(plain: np.ndarray) -> tuple[float, ...]:
    ordered = np.sort(plain)
    minimum, low, median, high, maximum = np.quantile(ordered, [0, 0.05, 0.5, 0.95, 1])
    if low == high:
        low, high = minimum, maximum
    deviations = np.abs(ordered - median)
    # The MAD is 0 once half the values tie, which would freeze the feature.
    return minimum, low, median, high, maximum, np.median(deviations) or deviations.mean()
