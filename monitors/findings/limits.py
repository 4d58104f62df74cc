"""The limits in force: each measure's default, with the user's changes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import Field

from monitors.findings.evidence import Rule
from riskmon_core.errors import InputError, suggestion
from riskmon_core.names import fold
from riskmon_core.settings import Settings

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

    def is_set(self, measure: str, column: str | None = None) -> bool:
        """Whether the user has chosen a limit for it."""
        limit = self._given(measure)
        if not isinstance(limit, Limit):
            return limit is not None
        has_own = column is not None and fold(column) in map(fold, limit.features)
        return has_own or bool(limit.model_fields_set & {"watch", "fail"})

    def _given(self, measure: str) -> Limit | float | None:
        return self.given.get(measure, self.given.get(self.defaults[measure].inherits or measure))

    def rule(self, measure: str, column: str | None = None) -> Rule:
        rule, limit = self.defaults[measure], self._given(measure)
        if limit is None:
            return rule
        rule = _changed(rule, limit)
        if isinstance(limit, Limit) and column is not None:
            for name, bounds in limit.features.items():
                if fold(name) == fold(column):
                    rule = _changed(rule, bounds)
        return rule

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
            _check(self.rule(measure), limit, measure)
            for column, bounds in features.items():
                _check(self.rule(measure, column), bounds, f"{measure} for {column!r}")


def _check(rule: Rule, change: Bounds | float, name: str) -> None:
    """`rule` has the user's `change` in it."""
    given = [change.watch, change.fail] if isinstance(change, Bounds) else [change]
    low, high = rule.span
    for bound in (bound for bound in given if bound is not None):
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
    sets_watch = isinstance(change, Bounds) and change.watch is not None
    if not sets_watch or rule.watch is None or rule.fail is None:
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


def _changed(rule: Rule, change: Bounds | float) -> Rule:
    if not isinstance(change, Bounds):
        change = Bounds.model_validate(
            {rule.bare_number or ("watch" if rule.fail is None else "fail"): change}
        )
    if rule.bare_number and change.model_fields_set & {"watch", "fail"}:
        rule = replace(rule, watch=None, fail=None)
    return change.applied_to(rule)
