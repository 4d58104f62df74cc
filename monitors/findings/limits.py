"""The limits in force: each measure's default, with the user's changes and declared facts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from monitors.findings.evidence import Rule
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

    def applied_to(self, rule: Rule) -> Rule:
        return replace(rule, **self.model_dump(include=self.model_fields_set & {"watch", "fail"}))


class Limit(Bounds):
    features: dict[str, Bounds | float] = Field(default_factory=dict)
    """Limits for single columns."""


@dataclass(frozen=True)
class Limits:
    defaults: Mapping[str, Rule]
    given: Mapping[str, Limit | float]
    calibration: Calibration | None = None

    def is_set(self, measure: str, column: str | None = None) -> bool:
        """Whether the user has chosen the limit at which it fails."""
        return any("fail" in change.model_fields_set for change in self._changes(measure, column))

    def rule(self, measure: str, column: str | None = None) -> Rule:
        rule = self._as_given(measure, column)
        if self.calibration == "relative" and rule.calibration in ("level", "slope"):
            return rule if self._changes(measure, column) else replace(rule, watch=None, fail=None)
        is_level = rule.calibration in ("level", "level_change") and rule.bad_side == "either"
        if self.calibration == "conservative" and is_level:
            watch, fail = (bound and max(bound, 1 / bound) for bound in (rule.watch, rule.fail))
            return replace(rule, bad_side="above", watch=watch, fail=fail, span=(0, math.inf))
        return rule

    def _as_given(self, measure: str, column: str | None = None) -> Rule:
        rule = self.defaults[measure]
        for change in self._changes(measure, column):
            rule = change.applied_to(rule)
        return rule

    def _changes(self, measure: str, column: str | None) -> list[Bounds]:
        """For the measure, and then for the column."""
        rule = self.defaults[measure]
        limit = self.given.get(measure, self.given.get(rule.inherits or measure))
        if limit is None:
            return []
        features = limit.features if isinstance(limit, Limit) and column is not None else {}
        own = [bounds for name, bounds in features.items() if fold(name) == fold(column or "")]
        return [_as_bounds(change, rule) for change in (limit, *own)]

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


def _check(rule: Rule, change: Bounds, name: str) -> None:
    """`rule` has the user's `change` in it."""
    low, high = rule.span
    for bound in (bound for bound in (change.watch, change.fail) if bound is not None):
        if rule.bad_side == "either" and not 0 < bound <= _LARGEST_RATIO:
            raise InputError(
                f"The limit of {name} is a ratio, so it must be above 0 and at most "
                f"{_LARGEST_RATIO}. Write 80% as 0.8."
            )
        if rule.bad_side != "either" and not low <= bound <= high:
            raise InputError(
                f"The limit of {name} is {bound:g}, but the measure runs from {low:g} to {high:g}. "
                "Write 75% as 0.75, and null to switch a limit off."
            )
    # A fail limit inside the default watch limit is meant: there is then nothing to watch for.
    if change.watch is None or rule.watch is None or rule.fail is None:
        return
    if _badness(rule.watch, rule) > _badness(rule.fail, rule):
        raise InputError(
            f"The watch limit of {name}, {rule.watch:g}, lies beyond its fail limit, "
            f"{rule.fail:g}, so it could never warn. Swap them, or set fail further out."
        )


def _badness(limit: float, rule: Rule) -> float:
    if rule.bad_side == "either":
        return max(limit, 1 / limit)
    return limit if rule.bad_side == "above" else -limit


def _as_bounds(change: Bounds | float, rule: Rule) -> Bounds:
    if isinstance(change, Bounds):
        return change
    which = rule.bare_number or ("watch" if rule.fail is None else "fail")
    return Bounds.model_validate({which: change})
