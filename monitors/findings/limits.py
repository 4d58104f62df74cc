"""The limits in force: each measure's default, with the user's changes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import Field

from monitors.findings.evidence import Rule
from riskmon_core.errors import InputError, suggestion
from riskmon_core.names import fold
from riskmon_core.settings import Settings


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

    def rule(self, measure: str, column: str | None = None) -> Rule:
        rule = self.defaults[measure]
        limit = self.given.get(measure, self.given.get(rule.inherits or measure))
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
            for column in (None, *(limit.features if isinstance(limit, Limit) else ())):
                rule = self.rule(measure, column)
                bounds = [bound for bound in (rule.watch, rule.fail) if bound is not None]
                if rule.bad_side == "either" and any(bound <= 0 for bound in bounds):
                    raise InputError(f"The limit of {measure} is a ratio, so it must be above 0.")


def _changed(rule: Rule, change: Bounds | float) -> Rule:
    if isinstance(change, Bounds):
        return change.applied_to(rule)
    return replace(rule, watch=change) if rule.fail is None else replace(rule, fail=change)
