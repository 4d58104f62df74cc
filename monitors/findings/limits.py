"""The limits in force: each measure's default, with the user's changes and declared facts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from monitors.findings.evidence import Criterion
from riskmon_core.errors import InputError, suggestion
from riskmon_core.names import fold
from riskmon_core.settings import Settings

Calibration = Literal["exact", "conservative", "relative"]
_LARGEST_RATIO = 10


class Bounds(Settings):
    """A bare number stands for `fail`, or for `watch` where the measure only warns."""

    watch: float | None = None
    """Past this the finding warns. Null switches that off."""
    fail: float | None = None
    """Past this the finding fails. Null switches that off."""

    def applied_to(self, criterion: Criterion) -> Criterion:
        return replace(
            criterion, **self.model_dump(include=self.model_fields_set & {"watch", "fail"})
        )


class Limit(Bounds):
    features: dict[str, Bounds | float] = Field(default_factory=dict)
    """Limits for single columns."""


@dataclass(frozen=True)
class Limits:
    defaults: Mapping[str, Criterion]
    given: Mapping[str, Limit | float]
    calibration: Calibration | None = None

    def is_set(self, measure: str, column: str | None = None) -> bool:
        """Whether the user has chosen the limit at which it fails."""
        return any("fail" in change.model_fields_set for change in self._changes(measure, column))

    def criterion(self, measure: str, column: str | None = None) -> Criterion:
        criterion = self._as_given(measure, column)
        if self.calibration == "relative" and criterion.calibration in ("level", "slope"):
            return (
                criterion
                if self._changes(measure, column)
                else replace(criterion, watch=None, fail=None)
            )
        is_level = (
            criterion.calibration in ("level", "level_change") and criterion.bad_side == "either"
        )
        if self.calibration == "conservative" and is_level:
            watch, fail = (
                bound and max(bound, 1 / bound) for bound in (criterion.watch, criterion.fail)
            )
            return replace(criterion, bad_side="above", watch=watch, fail=fail, span=(0, math.inf))
        return criterion

    def _as_given(self, measure: str, column: str | None = None) -> Criterion:
        criterion = self.defaults[measure]
        for change in self._changes(measure, column):
            criterion = change.applied_to(criterion)
        return criterion

    def _changes(self, measure: str, column: str | None) -> list[Bounds]:
        """For the measure, and then for the column."""
        criterion = self.defaults[measure]
        limit = self.given.get(measure, self.given.get(criterion.inherits or measure))
        if limit is None:
            return []
        features = limit.features if isinstance(limit, Limit) and column is not None else {}
        own = [bounds for name, bounds in features.items() if fold(name) == fold(column or "")]
        return [_as_bounds(change, criterion) for change in (limit, *own)]

    def validate(self) -> None:
        """Refuse limits that cannot be meant."""
        for measure, limit in self.given.items():
            if measure not in self.defaults:
                raise InputError(
                    f"The parameter limits has the unknown measure {measure!r}. "
                    + suggestion(measure, self.defaults)
                )
            features = limit.features if isinstance(limit, Limit) else {}
            if len({fold(column) for column in features}) < len(features):
                raise InputError(f"The limits of {measure} name a column twice. Keep one.")
            for column, change in ((None, limit), *features.items()):
                name = measure if column is None else f"{measure} for {column!r}"
                bounds = _as_bounds(change, self.defaults[measure])
                _check(self._as_given(measure, column), bounds, name)


def _check(criterion: Criterion, change: Bounds, name: str) -> None:
    """`criterion` has the user's `change` in it."""
    low, high = criterion.span
    for bound in (bound for bound in (change.watch, change.fail) if bound is not None):
        if criterion.bad_side == "either" and not 0 < bound <= _LARGEST_RATIO:
            raise InputError(
                f"The limit of {name} is a ratio, so it must be above 0 and at most "
                f"{_LARGEST_RATIO}. Write 80% as 0.8."
            )
        if criterion.bad_side != "either" and not low <= bound <= high:
            raise InputError(
                f"The limit of {name} is {bound:g}, but the measure runs from {low:g} to {high:g}. "
                "Write 75% as 0.75, and null to switch a limit off."
            )
    # A fail limit inside the default watch limit is meant: there is then nothing to watch for.
    if change.watch is None or criterion.watch is None or criterion.fail is None:
        return
    if _badness(criterion.watch, criterion) > _badness(criterion.fail, criterion):
        raise InputError(
            f"The watch limit of {name}, {criterion.watch:g}, lies beyond its fail limit, "
            f"{criterion.fail:g}, so it could never warn. Swap them, or set fail further out."
        )


def _badness(limit: float, criterion: Criterion) -> float:
    if criterion.bad_side == "either":
        return max(limit, 1 / limit)
    return limit if criterion.bad_side == "above" else -limit


def _as_bounds(change: Bounds | float, criterion: Criterion) -> Bounds:
    if isinstance(change, Bounds):
        return change
    which = criterion.bare_number or ("watch" if criterion.fail is None else "fail")
    return Bounds.model_validate({which: change})
