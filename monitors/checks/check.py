"""What a check is made of, and what it is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from monitors.broken import Broken
from monitors.data.bins.column import Column
from monitors.data.dataset import Dataset, Sources
from monitors.data.overview import Overview
from monitors.data.sampling.scope import Scope
from monitors.findings.concerns import Concern
from monitors.findings.evidence import Claim, Criterion
from monitors.findings.judge import Verdict
from monitors.findings.limits import Limits
from monitors.result_types.part import Part
from monitors.result_types.run import Question, status_key
from riskmon_core.executors import Executor
from riskmon_core.progress import Progress

T = TypeVar("T")


@dataclass(frozen=True)
class Counted:
    """All that was counted, by the function that counted it. No rows are left in it."""

    overview: Overview
    limits: Limits
    outcomes: dict[Callable[..., Any], Any]

    def of(self, count: Callable[..., T]) -> T:
        outcome = self.outcomes[count]
        if isinstance(outcome, Broken):
            raise outcome
        return outcome

    def derived(self, derive: Callable[["Counted"], T]) -> T:
        """What follows from the counts and is the same in every scope, worked out once."""
        if derive not in self.outcomes:
            self.outcomes[derive] = derive(self)
        return self.of(derive)

    def by_column(self, count: Callable[[Dataset, Column], T | None]) -> list[T]:
        """In ModelOp's order: categorical predictors, numerical ones, then the score."""
        found: Any = self.of(count)
        return found


@dataclass(frozen=True)
class RunContext:
    """For a check that hands out its own work, once the counts are in."""

    sources: Sources
    model: object
    counted: Counted
    executor: Executor
    progress: Progress


@dataclass(frozen=True)
class FollowUp:
    """What a check has to add about the findings that it raised."""

    part: Part = field(default_factory=Part)
    sentences: Mapping[str, str] = field(default_factory=dict)
    """By finding id, to follow its message."""


@dataclass(frozen=True)
class Check:
    name: str
    """That of its folder, which also holds its part of the report: `section.html`."""
    title: str
    criteria: Mapping[str, Criterion] = field(default_factory=dict)
    """Its measures and their default limits. A check without any has no status."""
    concerns: Mapping[str, Concern] = field(default_factory=dict)
    """By measure, the plain title and the next step of the issue that it raises."""
    counts: tuple[Callable[[Dataset], Any], ...] = ()
    """Each reads rows on a worker, and returns a summary that does not grow with them."""
    column_counts: tuple[Callable[[Dataset, Column], Any], ...] = ()
    """The same, for each tested column. None leaves the column out."""
    study: Callable[[RunContext], Any] | None = None
    claims: Callable[[Counted, Scope], Iterable[Claim]] = lambda counted, scope: ()
    """About the whole sample or any part of it, from the sums of the same counts."""
    result_type: type[Part] = Part
    """Its keys of the result."""
    summarise: Callable[[Counted], Part] = lambda counted: Part()
    follow_up: Callable[[RunContext, Sequence[Verdict]], FollowUp] | None = None
    """Work that depends on what failed or warned."""
    questions: Callable[[Counted, Sequence[Verdict]], Iterable[Question]] = lambda *given: ()
    """What only the user can tell. The verdicts are those of the whole run."""
    is_needed: Callable[[Overview], bool] = lambda overview: False
    """Whether the run can pass only once this check has a verdict."""
    is_optional: bool = False
    """Without its input, it leaves no trace in the result or the report."""

    @property
    def has_status(self) -> bool:
        return bool(self.criteria)

    def is_in(self, result: Part) -> bool:
        keys = {*self.result_type.model_fields, status_key(self.name)}
        return not self.is_optional or bool(keys & result.model_fields_set)
