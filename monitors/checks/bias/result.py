"""Each group's figures, as a result holds them."""

from datetime import date

from pydantic import Field

from monitors.result_types.part import Interval, Part


class GroupRates(Part):
    """Each rate has its 95% interval and its own denominator, or is null for under 5 rows."""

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
    is_unknown: bool = False
    """The value stands for no answer, and is compared with no group."""


class GroupMean(Part):
    """A regression's mean score in one group."""

    protected_class: str
    group: str
    is_reference: bool
    n: int
    mean: Interval
    standardised_difference: Interval | None
    """From the reference, with its sign."""
    is_unknown: bool = False


class InferredGroup(Part):
    """A group that is known only as probabilities: its selection rate, or its mean score."""

    protected_class: str
    group: str
    is_reference: bool
    expected_rows: int
    """The sum of its probabilities."""
    selected_class: str | None
    """Null for a regression."""
    weighted: Interval
    regressed: Interval | None
    """Null where the probabilities tell too little of the group."""
    weighted_gap: Interval | None
    """The ratio to the reference's rate, or the standardised difference from its mean."""
    regressed_gap: Interval | None


class ControlledGap(Part):
    """Ratios of selection rates, or standardised differences in a regression's mean score."""

    protected_class: str
    group: str
    reference: str
    selected_class: str | None
    """Null for a regression."""
    raw: Interval
    controlled: Interval | None
    """Among rows that are alike in `control_columns`. Null where too few are."""


class FeaturePart(Interval):
    feature: str


class DisparityDrivers(Part):
    id: str
    """That of the worst of its findings."""
    group: str
    """Such as `sex=female`, as in its findings."""
    protected_class: str
    reference: str
    segment: str | None
    since: date | None
    """With `until`, the periods to which the gap is confined, as in its findings."""
    until: date | None
    findings: list[str]
    """The ids of those that failed or warned."""
    score_of: str | None
    """The class whose probability is the score; null for a regression."""
    gap: Interval
    """The group's mean score less the reference's."""
    rows_explained: int
    features: list[FeaturePart]
    """Their parts add up to the gap. Those that widen it most come first."""


class BiasResult(Part):
    group_rates: list[GroupRates] = Field(default_factory=list)
    group_means: list[GroupMean] = Field(default_factory=list)
    inferred_groups: list[InferredGroup] = Field(default_factory=list)
    controlled_gaps: list[ControlledGap] = Field(default_factory=list)
    disparity_drivers: list[DisparityDrivers] = Field(default_factory=list)
