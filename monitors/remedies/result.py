"""The record of a search for alternatives, as `alternatives.json` holds it."""

from collections.abc import Iterable
from datetime import date
from typing import Literal

from monitors.checks.challenger.result import GroupRatio, SwapSet
from monitors.result_types.part import Interval, Part

Kind = Literal["recalibrated", "refit", "additive", "without_drivers", "fairer"]


def find_ratio(
    ratios: Iterable[GroupRatio], name: str, group: str, is_regressed: bool = False
) -> GroupRatio | None:
    keyed = {(r.protected_class, r.group, r.estimate == "regressed"): r for r in ratios}
    return keyed.get((name, group, is_regressed))


class RowsUsed(Part):
    n: int
    n_labelled: int
    first_day: date | None
    last_day: date | None


class Candidate(Part):
    """Every figure is from the report's rows, and every difference is less the model's."""

    name: str
    kind: Kind
    description: str
    file: str | None
    """A CatBoost model, beside this record. The recalibration has none."""
    sha256: str | None
    r_squared: float | None
    """The share of a constant's loss that it saves: of log loss, or of squared error."""
    r_squared_difference: Interval
    auc: float | None = None
    auc_difference: Interval | None = None
    swap_set: SwapSet | None = None
    group_ratios: tuple[GroupRatio, ...] = ()
    helps: tuple[str, ...] = ()
    """The groups whose ratio surely rises from under 1."""
    harms: tuple[str, ...] = ()
    """The groups whose ratio surely falls, to under 1, and a reference that is surely overtaken."""

    def ratio_of(self, name: str, group: str, is_regressed: bool = False) -> GroupRatio | None:
        return find_ratio(self.group_ratios, name, group, is_regressed)


class Answer(Part):
    text: str
    candidate: str | None
    """The one that it rests on, which was picked before the report's rows were read."""


class PerformanceAnswer(Answer):
    verdict: Literal["recalibrate", "refit", "none_found", "too_few_rows"]
    lost: Interval | None
    """The model's R² on the baseline, less that on the report's rows."""
    recalibration_gives_back: float | None
    """As a share of what was lost. Null unless something surely was."""
    refit_gives_back: float | None


class SimplicityAnswer(Answer):
    verdict: Literal["model_is_better", "simple_is_as_good", "simple_is_better", "too_few_rows"]


class FairnessAnswer(Answer):
    """Is there a model that is surely fairer to this group, and about as good?"""

    verdict: Literal["found", "none_found", "too_few_rows"]
    protected_class: str
    group: str
    reference: str
    limit: float
    auc_margin: float
    """A model is about as good if it surely loses less AUC than this."""
    least_rise: float
    """It is fairer if the ratio surely rises, by an estimate of at least this."""
    drivers: list[str]
    """The features that make up most of the gap in the refit, the largest first."""
    path: list[str]
    """The candidates of the trade-off curve, in order."""
    reaching_limit: str | None
    """Of all that got halfway from the limit to 1 before the report's rows, the best by AUC."""
    auc_cost_on_curve: float | None
    """The AUC that is lost where the curve crosses the limit on the report's rows."""


class WeakRegion(Part):
    rule: str
    features: list[str]
    n: int
    """Of the report's rows, as are the other figures."""
    share: float | None
    observed: float | None
    """The event rate, or the mean label."""
    by_model: float | None
    by_refit: float | None
    loss_saved: Interval
    """By the refit, as a share of the model's loss in the region."""


class RecalibratedScore(Part):
    """`intercept + slope * of` is the new prediction or, for a classifier, its log-odds."""

    of: Literal["log-odds", "score"]
    intercept: float
    slope: float


class Alternatives(Part):
    format_version: Literal[1]
    riskmon_version: str
    model_name: str
    task: Literal["binary", "regression"]
    seed: int
    baseline_sha256: str
    sample_sha256: str
    rows: dict[str, RowsUsed]
    """The sample's, in the parts `fit`, `choose` and `report`."""
    n_baseline_rows: int
    """Those that were offered to the refit beside the sample's."""
    features: list[str]
    left_out: dict[str, str]
    """The predictors that no candidate reads, each with the reason."""
    positive_class: str | None
    approved_class: str | None
    approval_rate: float | None
    r_squared: float | None
    """The model's, on the report's rows."""
    auc: float | None
    recalibration: RecalibratedScore
    performance: PerformanceAnswer
    simplicity: SimplicityAnswer
    fairness: list[FairnessAnswer]
    weak_regions: list[WeakRegion]
    candidates: list[Candidate]
    use_of_protected_classes: str | None
    limits: list[str]
    """What every conclusion is subject to."""
