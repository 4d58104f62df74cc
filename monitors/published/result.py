"""The result of a monitor run."""

from datetime import date
from typing import Any, Literal

from pydantic import Field

from monitors.findings.evidence import Status
from monitors.published.part import Part, Task
from monitors.published.study import Design, FeatureDrift, Metrics

CheckStatus = Literal[Status, "not_applicable"]
Numbers = dict[str, float | None]


class Finding(Part):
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


class Graph(Part):
    title: str
    x_axis_label: str
    y_axis_label: str
    data: dict[str, list[tuple[date, float | None]]]
    """By series, a day and its value."""


class Day(Part):
    day: date
    rows: int
    labelled: int


class Listed(Part):
    """One test, as ModelOp lists it."""

    test_name: str
    test_category: str
    test_type: str
    test_id: str


class Bucket(Part):
    bucket: str
    train_count: float
    """The baseline's rows, or the sum of their weights."""
    eval_count: float
    """The same for the sample."""
    train_percent: float
    """A share, from 0 to 1."""
    eval_percent: float
    psi_calc: float | None


class ColumnStability(Part):
    stability_analysis_table: list[Bucket]
    stability_index: float
    """ModelOp's, over two buckets for a numerical column."""
    stability_chisq: float
    stability_ks: float
    fine_stability_table: list[Bucket]
    fine_stability_index: float | None
    """Over the baseline's deciles. Findings use this one."""
    stability_p_value: float | None
    pooled_levels: int
    data_class: str


class Performance(Part):
    """A classifier has the first group of keys, a regression the last three."""

    accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1_score: float | None = None
    auc: float | None = None
    auc_source: Literal["probabilities", "labels"] | None = None
    confusion_matrix: list[dict[str, float]] = Field(default_factory=list)
    """Shares of the labelled rows: one entry an actual class, keyed by predicted class."""
    rmse: float | None = None
    mae: float | None = None
    r2_score: float | None = None


class RocPoint(Part):
    fpr: float
    tpr: float


class Decile(Part):
    decile: int
    count: float
    predicted: float
    observed: float
    low: float
    high: float


class Segment(Part):
    column: str
    segment: str
    n: int
    error_rate: float
    low: float
    high: float
    overall_error_rate: float
    expected_error_rate: float


class GroupRates(Part):
    """Each rate has its 95% interval and its own denominator."""

    protected_class: str
    group: str
    is_reference: bool
    selected_class: str
    """The prediction whose rate `selection_rate` is."""
    selection_rate: float | None
    selection_rate_low: float | None
    selection_rate_high: float | None
    selection_rate_n: int
    fpr: float | None = None
    fpr_low: float | None = None
    fpr_high: float | None = None
    fpr_n: int = 0
    fnr: float | None = None
    fnr_low: float | None = None
    fnr_high: float | None = None
    fnr_n: int = 0


class Proxy(Part):
    protected_class: str
    group: str
    predictor: str
    strength: float
    """Cramér's V."""
    low: float
    high: float


class LeftOut(Part):
    table: Literal["baseline", "sample"]
    column: str
    tests: str
    rows: int


class StabilityTest(Listed):
    values: dict[str, ColumnStability]


class PerformanceTest(Listed):
    values: Performance


class BiasTest(Listed):
    protected_class: str
    reference_group: str | None
    values: list[dict[str, str | float | None]]


class NumbersTest(Listed):
    values: Numbers


class ResidualTest(Listed):
    values: Numbers | list[Numbers]
    """A list, by lag, for Ljung-Box."""


class RobustnessTest(Design, Listed):
    values: Metrics


class ImportanceTest(Listed):
    explainer: str
    units: str
    values: dict[str, float]
    """The mean absolute attribution, largest first."""


class ExplainerFeatureDrift(FeatureDrift):
    explainer: str
    units: str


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
    roles: dict[str, str]
    protected_classes: list[str]
    parameters: dict[str, Any]
    """Those that were given."""
    limits: dict[str, LimitInForce]
    versions: dict[str, str]


class MonitorResult(Part):
    """The result of a monitor run. Beside these keys stand ModelOp's flat ones."""

    format_version: Literal[1]
    status: Literal["fail", "warn", "pass"]
    status_counts: dict[Status, int]
    stability_status: CheckStatus
    performance_status: CheckStatus
    bias_status: CheckStatus
    proxy_status: CheckStatus
    robustness_status: CheckStatus
    data_quality_status: CheckStatus
    findings: list[Finding]
    """Worst first."""
    executionErrors: list[str]
    """The tests that broke."""
    executionErrorsCount: int
    provenance: Provenance

    modelUseCategory: str
    modelOrganization: str
    modelRisk: str
    modelMethodology: str
    firstPredictionDate: date | None = None
    lastPredictionDate: date | None = None
    rows_by_day: list[Day] = Field(default_factory=list)
    rows_left_out: list[LeftOut] = Field(default_factory=list)

    stability: list[StabilityTest] = Field(default_factory=list)
    stability_over_time: Graph | None = None
    data_drift: list[NumbersTest] = Field(default_factory=list)
    concept_drift: list[NumbersTest] = Field(default_factory=list)

    performance: list[PerformanceTest] = Field(default_factory=list)
    performance_over_time: Graph | None = None
    baseline_performance: Performance | None = None
    confusion_matrix: list[dict[str, float]] = Field(default_factory=list)
    labelled_share: float | None = None
    gini: float | None = None
    ks_separation: float | None = None
    brier_score: float | None = None
    roc: list[RocPoint] = Field(default_factory=list)
    calibration: list[Decile] = Field(default_factory=list)
    performance_by_segment: list[Segment] = Field(default_factory=list)

    bias: list[BiasTest] = Field(default_factory=list)
    group_rates: list[GroupRates] = Field(default_factory=list)
    proxies: list[Proxy] = Field(default_factory=list)

    robustness: list[RobustnessTest] = Field(default_factory=list)
    interpretability: list[ImportanceTest] = Field(default_factory=list)
    attribution_drift: list[ExplainerFeatureDrift] = Field(default_factory=list)

    linearity: list[NumbersTest] = Field(default_factory=list)
    multicollinearity: list[NumbersTest] = Field(default_factory=list)
    autocorrelation: list[ResidualTest] = Field(default_factory=list)
    homoscedasticity: list[ResidualTest] = Field(default_factory=list)
    normality: list[ResidualTest] = Field(default_factory=list)
