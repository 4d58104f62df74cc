"""What a monitor's result holds whichever checks ran."""

from datetime import date
from typing import Any, Final, Literal

from pydantic import Field

from monitors.stored.part import Part, Task

FORMAT_VERSION: Final = 2
Status = Literal["fail", "warn", "inconclusive", "not_assessed", "pass"]
RunStatus = Literal["fail", "warn", "inconclusive", "pass"]
PeriodUnit = Literal["day", "week", "month", "quarter", "year"]
CheckStatus = Literal[Status, "not_applicable"]


class Finding(Part):
    id: str
    """The same in every run for the same question, and unique in a result."""
    check: str
    subject: str
    """The column, group or metric; `all` for a whole check."""
    measure: str
    """The name under which `limits` changes its limit."""
    status: Status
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


class Day(Part):
    day: date
    rows: int
    labelled: int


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
    task: Task | None
    """Null without a label and a score."""
    classes: list[str]
    positive_class: str | None
    favourable_class: str | None
    decision_threshold: float | None
    decision_threshold_source: str | None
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
    format_version: Literal[2]
    status: RunStatus
    status_counts: dict[Status, int]
    findings: list[Finding]
    """Worst first."""
    executionErrors: list[str]
    """The tests that broke."""
    executionErrorsCount: int
    provenance: Provenance
    firstPredictionDate: date | None = None
    lastPredictionDate: date | None = None
    rows_by_day: list[Day] = Field(default_factory=list)

    def status_of(self, check: str) -> CheckStatus:
        return getattr(self, status_key(check), "not_applicable")


def status_key(check: str) -> str:
    return f"{check}_status"
