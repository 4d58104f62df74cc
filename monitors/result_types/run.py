"""What a monitor's result holds whichever checks ran."""

from datetime import date
from typing import Any, Final, Literal

from pydantic import Field

from monitors.result_types.part import Part, Task

FORMAT_VERSION: Final = 3
Status = Literal["fail", "warn", "inconclusive", "not_assessed", "pass"]
RunStatus = Literal["fail", "warn", "inconclusive", "pass"]
PeriodUnit = Literal["day", "week", "month", "quarter", "year"]
CheckStatus = Literal[Status, "not_applicable"]
RuleName = Literal["ended", "prudent_side", "training_baseline", "not_an_input", "same_model"]


class Finding(Part):
    id: str
    """The same in every run for the same question, and unique in a result."""
    check: str
    subject: str
    """The column, group or metric; `all` for a whole check."""
    measure: str
    """The name under which `limits` changes its limit."""
    status: Status
    status_by_limits: Status
    """What the limits alone give."""
    rule: RuleName | None
    """The rule that lowered a failure to a warning."""
    value: float | None
    low: float | None
    """With `high`, the 95% interval."""
    high: float | None
    limit: float | None
    n: int
    """The effective number of rows behind it."""
    message: str
    segment: str | None = None
    """Such as `product=card`; null for the whole sample."""
    since: date | None = None
    """The first day of the period in which the fault began, where the dates show one."""
    until: date | None = None
    """For a fault that has ended, the first day of its last period."""
    whole_value: float | None = None
    """The whole sample's value, where `value` is that of a stretch of time."""


class Question(Part):
    """Something that the tables cannot tell. It never lowers a status."""

    parameter: str
    """The one that would answer it."""
    text: str
    line: str
    """An answer as one would write it, such as `baseline_is: training`."""
    findings: list[str] = Field(default_factory=list)
    """The ids of those that it might explain."""


class IssueImpact(Part):
    count: int
    unit: Literal["rows", "decisions"]
    text: str
    amount: float | None = None
    """The money at stake, with `amount_column`."""


class Acceptance(Part):
    """An entry of the parameter `accepted`."""

    issue: str
    by: str
    reason: str
    until: date
    up_to: dict[str, float | None]
    sides: dict[str, str] = Field(default_factory=dict)
    as_warnings: list[str] = Field(default_factory=list)


class Reopening(Part):
    """Why an entry of `accepted` does not cover its issue."""

    entry: Acceptance
    because: Literal["expired", "worse", "reversed", "not_listed", "fails"]
    finding: str | None = None
    """The worst that is not covered, which gives the issue its status."""


class Recovery(Part):
    """What the runs since a fault was last seen say of it."""

    last_seen: Finding
    """Its leading finding, as it was then."""
    runs: int
    pooled: tuple[float, float] | None = None
    """That finding's estimate and standard error. Higher is worse, and a ratio is a log."""


class Issue(Part):
    """The findings of one cause that failed or warned."""

    id: str
    """The same in every run for the same cause, such as `column/income`."""
    title: str
    status: Literal["fail", "warn"]
    check: str
    cause: str
    """Such as `column`, `protected_class` or `calibration`."""
    names: list[str]
    """Of the columns, classes or explainers that are the cause."""
    findings: list[str]
    """Their ids, with the leading one first."""
    effects: list[str] = Field(default_factory=list)
    """Those of the findings that follow from the cause, such as a fall in AUC."""
    clue: str | None = None
    """What points to the cause, where no finding says it."""
    direction: Literal["up", "down"] | None = None
    first_day: date | None = None
    """With `last_day`, the days that the leading finding's figures and the impact cover."""
    last_day: date | None = None
    is_minor: bool = False
    """It only warns, and touches a few dozen rows."""
    since: date | None
    has_ended: bool
    """Whether the sample's latest periods are free of it."""
    impact: IssueImpact | None
    next_step: str
    state: Literal["new", "persisting"] | None = None
    """Only with a previous result, as is `runs`."""
    runs: int | None = None
    """How many runs have reported it, with this one."""
    longest_gap: int = 0
    """The most runs in a row that have not reported it, between two that did."""
    recovery: Recovery | None = None
    """Only for an earlier issue that is not open now."""
    accepted: Acceptance | None = None
    """The entry that covers it."""
    reopened: Reopening | None = None


class MainMeasure(Part):
    name: str
    finding: str
    status: Status
    value: float
    low: float | None
    high: float | None
    first_day: date | None = None
    """With `last_day`, the days that the value covers."""
    last_day: date | None = None
    previous: float | None = None
    """The previous run's, if it is of the same kind of window."""
    whole_value: float | None = None
    """With `since` and `until`, only where the value is of a stretch of time, as in its finding."""
    since: date | None = None
    until: date | None = None


class PreviousRun(Part):
    status: RunStatus
    first_day: date | None
    last_day: date | None
    sample_sha256: str | None
    has_another_model_file: bool
    changed: list[str] = Field(default_factory=list)
    """What else this run was given differently: `baseline`, `roles`, or a parameter's name."""
    order: Literal["earlier", "same", "later"] = "earlier"
    """`same` makes this run a retry, and `later` a backfill."""
    inconclusive_issues: list[Issue]
    """Its issues that this run could neither confirm nor close."""
    untested_issues: list[Issue]
    """Its issues that this run did not test in full."""


class StoredRun(Part):
    day: date
    """The day that names its file."""
    status: RunStatus
    main_measures: list[MainMeasure]


class Day(Part):
    day: date
    rows: int
    labelled: int


class Period(Part):
    period: date
    """Its first day."""
    rows: int
    labelled: int
    """The rows with a score and a mature label."""
    status: RunStatus
    checks: dict[str, Status]
    """Of those that are asked about periods."""


class TrendPoint(Part):
    period: date
    value: float | None
    low: float | None
    high: float | None


class MatureLabels(Part):
    outcome_window: str
    as_of: date
    last_mature_day: date
    """Later rows count as unlabelled."""


class TableIdentity(Part):
    effective_rows: int
    rows: int | None = None
    sha256: str | None = None
    hash_of: Literal["file", "frame"] | None = None


class ModelIdentity(Part):
    architecture: str
    sha256: str | None
    """Null for a fitted object."""
    random_seed: int


class LimitInForce(Part):
    bad_side: Literal["above", "below", "either"]
    meaning: str
    watch: float | None
    fail: float | None


class Provenance(Part):
    model_name: str
    owner: str | None = None
    tier: str | None = None
    task: Task | None
    """Null without a label and a score."""
    classes: list[str]
    positive_class: str | None
    favourable_class: str | None
    decision_threshold: float | None
    decision_threshold_source: str | None
    decision_grade: str | None = None
    """The cut by name, when the score is a grade. Grades are numbered from the lowest, from 1."""
    score_kind: Literal["probability", "number", "grade"] | None = None
    high_score_means: str | None = None
    """The class that a high score points to."""
    high_score_means_source: str | None = None
    baseline: TableIdentity
    sample: TableIdentity
    model: ModelIdentity | None = None
    baseline_scored_by_model: bool = False
    cluster_column: str | None = None
    """Rows with the same value in it were not taken to be independent."""
    roles: dict[str, str]
    protected_classes: list[str]
    parameters: dict[str, Any]
    """Those that were given."""
    limits: dict[str, LimitInForce]
    versions: dict[str, str]


class RunResult(Part):
    format_version: Literal[3]
    status: RunStatus
    """Without the accepted issues."""
    status_before_acceptance: RunStatus
    status_counts: dict[Status, int]
    as_of: date | None = None
    """The parameter or, if there are acceptances to expire, the day of the run."""
    issues: list[Issue]
    """The most harmful first, and the accepted last."""
    unmatched_acceptances: list[Acceptance] = Field(default_factory=list)
    resolved_issues: list[Issue] = Field(default_factory=list)
    """The previous result's issues whose findings now pass."""
    main_measures: list[MainMeasure]
    previous: PreviousRun | None = None
    stored_runs: list[StoredRun] = Field(default_factory=list)
    """With a plan, its latest runs up to this one, the oldest first."""
    findings: list[Finding]
    """Worst first."""
    questions: list[Question] = Field(default_factory=list)
    executionErrors: list[str]
    """The tests that broke."""
    executionErrorsCount: int
    provenance: Provenance
    firstPredictionDate: date | None = None
    lastPredictionDate: date | None = None
    rows_by_day: list[Day] = Field(default_factory=list)
    maturity: MatureLabels | None = None
    period_unit: PeriodUnit | None = None
    periods: list[Period] = Field(default_factory=list)
    """Those that have rows."""
    trends: dict[str, list[TrendPoint]] = Field(default_factory=dict)
    """By the id of a finding. A period that cannot tell has no point."""

    def status_of(self, check: str) -> CheckStatus:
        return getattr(self, status_key(check), "not_applicable")


def status_key(check: str) -> str:
    return f"{check}_status"
