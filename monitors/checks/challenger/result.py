"""A challenger against the model's score, on the sample's rows that have both."""

from collections.abc import Sequence
from typing import Literal

from monitors.checks.performance.lift import Lift
from monitors.result_types.part import Interval, Part
from monitors.result_types.rounding import STABILITY_DIGITS, rounded


def interval_of(estimate: Sequence[float]) -> Interval:
    value, low, high = (rounded(end, STABILITY_DIGITS) for end in estimate)
    return Interval(value=value, low=low, high=high)


class SwapCell(Part):
    n: int | float
    share: float | None
    event_rate: Interval | None
    """Null without labels, or when any cell has only a few."""


class ApprovedEventRates(Part):
    score_rate: float | None
    challenger_rate: float | None
    difference: Interval
    """The challenger's less the score's, with the paired interval."""


class SwapSet(Part):
    both_approve: SwapCell
    swap_in: SwapCell
    """Approved by the challenger alone."""
    swap_out: SwapCell
    """Approved by the model alone."""
    both_decline: SwapCell
    approved: ApprovedEventRates | None = None
    """The event rate among the labelled rows that each approves. Withheld with the cells' rates."""


class GroupRatio(Part):
    protected_class: str
    group: str
    estimate: Literal["weighted", "regressed"] | None
    """Null for a known group. One that is known as probabilities has a row for each."""
    n: int
    score_rate: float | None
    """The share that is approved."""
    challenger_rate: float | None
    score_ratio: Interval
    """Over the reference group's rate, else over the highest."""
    challenger_ratio: Interval
    ratio_difference: Interval
    """The challenger's less the score's."""


class Challenger(Part):
    column: str
    high_score_means: str
    assumed_codes: list[float]
    """Values such as 9999, which were taken for no score."""
    n: int
    n_labelled: int
    auc: float | None
    score_auc: float | None
    auc_difference: Interval | None
    """The challenger's less the score's, with the paired DeLong interval."""
    p_value: float | None
    ranks: Literal["better", "worse", "no clear difference"] | None
    approved_class: str
    approval_rate: float | None
    """The model's, at which the challenger is cut too."""
    swap_set: SwapSet | None
    group_ratios: list[GroupRatio]


class ChallengerResult(Part):
    challenger: Challenger | None = None
    double_lift: Lift | None = None
    """In its place, for a regression."""
