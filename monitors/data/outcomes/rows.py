"""What the model predicted and what happened, for each row of both tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa

from monitors.data.model.loading import own_cut
from monitors.data.outcomes import task
from monitors.data.outcomes.classes import Classes, settle_classes
from monitors.data.outcomes.exposure import EXPOSURE_OR_AMOUNT, require_totals
from monitors.data.outcomes.score_scale import ScoreScale, read_score
from monitors.data.outcomes.task import has_column, measurable
from monitors.data.side import Side, levels_of
from monitors.params import Params
from monitors.stats.classification import implied_cut
from monitors.stats.ordered import Ordered
from monitors.stats.tally import Coded
from riskmon_core.cells import is_among
from riskmon_core.errors import InputError, listing
from riskmon_core.levels import Levels, find_level, label_of
from riskmon_core.limits import MAX_CLASSES
from riskmon_core.numbers import seem_to_lack_percent_sign
from riskmon_core.roles import Field, Roles

if TYPE_CHECKING:
    from robustness.models import Model


@dataclass(frozen=True)
class Target:
    """What the model predicts."""

    task: Literal["binary", "multiclass", "regression"] | None
    """None when there is neither a label nor a score."""
    classes: tuple[str, ...] = ()
    positive: int | None = None
    favourable: int | None = None
    score_is_number: bool = False
    """The score is no predicted class, whatever the schema says. Grades are numbered."""
    scale: ScoreScale | None = None
    """None unless a classifier has more than its predicted classes."""
    is_scorecard: bool = False
    """The score is more than a plain probability, or the parameters treat it as a rating."""
    cut: float | None = None
    """In the score's own units. At or above it is the class that a high score means."""
    cut_source: Literal["decision_threshold", "logged decisions", "model", "assumed"] | None = None

    @property
    def is_cut_assumed(self) -> bool:
        """Whether the decisions themselves come from a cut that nobody gave."""
        return self.cut_source == "assumed" and self.score_is_number

    @property
    def is_ranking_only(self) -> bool:
        """Whether the score orders the rows without stating their probabilities."""
        return self.scale is not None and not self.scale.states_probabilities

    @property
    def is_coarse(self) -> bool:
        return self.scale is not None and self.scale.is_coarse

    @property
    def high_class(self) -> str:
        """The class that a high score points to."""
        return self.classes[int(self.positive != bool(self.scale and self.scale.is_falling))]

    @property
    def probability_cut(self) -> float | None:
        """The cut as a probability of the positive class, if the score is a probability."""
        if self.cut is None or self.scale is None:
            return self.cut
        if self.scale.kind != "probability":
            return None
        return 1 - self.cut if self.scale.is_falling else self.cut

    def positive_by_cut(self, risk: np.ndarray) -> np.ndarray:
        assert self.cut is not None
        return risk > -self.cut if self.scale and self.scale.is_falling else risk >= self.cut


@dataclass(frozen=True)
class Outcomes:
    """Each is None when its table has no such column. In codes, the last one means missing."""

    label: Coded | None = None
    decision: Coded | None = None
    probability: np.ndarray | None = None
    """Of the positive class. For a score that only ranks, the baseline's event rate at it."""
    actual: np.ndarray | None = None
    predicted: np.ndarray | None = None
    """A regression's label and score. With an exposure, both are per unit of it."""
    raw_score: np.ndarray | None = None
    """In its own units, unless it is the probability of the positive class."""
    is_falling: bool = False

    @property
    def score(self) -> np.ndarray | None:
        """As it was logged, for any task."""
        given = (self.raw_score, self.probability, self.predicted)
        return next((values for values in given if values is not None), None)

    @property
    def is_labelled(self) -> np.ndarray | None:
        """By row, whether it has a label and, if the table has scores, a score."""
        if self.actual is not None:
            return np.isfinite(self.actual + (0 if self.predicted is None else self.predicted))
        if self.label is None:
            return None
        return (
            np.maximum(self.label.codes, (self.decision or self.label).codes) < self.label.size - 1
        )

    @cached_property
    def risk(self) -> np.ndarray | None:
        """What ranks a classifier's rows: the score, turned to rise with the positive class."""
        if self.raw_score is None:
            return self.probability
        return -self.raw_score if self.is_falling else self.raw_score


def read_outcomes(
    roles: Roles, params: Params, sides: Sequence[Side], model: "Model | None"
) -> tuple[Target, list[Outcomes]]:
    label, score = roles.only("label"), roles.only("score")
    labelled = [side for side in sides if label and task.has_values(side, label.name)]
    scored = [side for side in sides if score and has_column(side, score.name, sides)]
    is_said_to_rank = params.high_score_means is not None or (
        params.master_scale is not None and params.grade_column in (None, score and score.name)
    )
    cut = params.decision_threshold
    is_cut_in_points = isinstance(cut, str) or (cut is not None and not 0 <= cut <= 1)
    ranks = is_said_to_rank or (is_cut_in_points and not labelled)
    if params.exposure_column or (
        (labelled or not ranks) and task.is_regression(label, labelled, score, scored)
    ):
        if is_said_to_rank and params.exposure_column:
            raise InputError(f"exposure_column is for a regression. {EXPOSURE_OR_AMOUNT}")
        if is_said_to_rank:
            raise InputError(
                "high_score_means and master_scale are for a label of two classes, and this one "
                "is read as a regression's. Remove them, or set the label's positiveClassLabel."
            )
        outcomes = [_regression_outcomes(side, label, score) for side in sides]
        if params.exposure_column and label:
            require_totals(label, params.exposure_column, sides, [o.predicted for o in outcomes])
        return Target("regression", score_is_number=True), outcomes
    if not labelled and not scored and not params.probability_column:
        return Target(None), [Outcomes() for _ in sides]

    is_number = score is not None and task.has_fractions(score, scored)
    decisions, decision_names = _read_classes(score, [] if is_number else scored, sides)
    is_na_missing = "NA" not in decision_names
    labels, label_names = _read_classes(label, labelled, sides, na_is_missing=is_na_missing)
    positive = label.positive_class_label if label else None
    if positive is None and score:
        positive = score.positive_class_label
    if not params.probability_column and (
        (ranks and len(decision_names) > 2)
        or task.ranks_rows(decision_names, decisions[-1], label_names, positive)
    ):
        is_number, decisions, decision_names = True, [None] * len(sides), []
    classes = settle_classes(_with_named(label_names, params), decision_names, positive)
    column = params.probability_column or (score.name if score and is_number else None)
    if column and classes.positive is None:
        raise InputError(
            f"The label has {len(classes.names)} classes, {listing(classes.names)}, so {column!r} "
            "cannot be the probability of a positive one, nor rank by it. Give the predicted class "
            "as the score, or list a code for no label in the label's specialValues. If the label "
            "is a count, set its dataClass to numerical."
        )
    outcomes = [
        Outcomes(_coded(side_labels, classes), _coded(side_decisions, classes))
        for side_labels, side_decisions in zip(labels, decisions, strict=True)
    ]
    target = Target(
        "multiclass" if classes.positive is None else "binary",
        classes.names,
        classes.positive,
        score_is_number=is_number,
    )
    if params.favourable_label is not None:
        favourable = classes.named(params.favourable_label, "favourable_label")
        target = replace(target, favourable=favourable)
    if column:
        scale, scores = read_score(
            roles.named(column), sides, [each.label for each in outcomes], classes, params
        )
        is_scorecard = not scale.is_plain or is_said_to_rank or params.has_grades
        target = replace(target, scale=scale, is_scorecard=is_scorecard)
        outcomes = [_with_score(*pair, scale) for pair in zip(outcomes, scores, strict=True)]
    elif params.high_score_means is not None:
        raise InputError(
            "high_score_means is set, but the score holds predicted classes, which have no high "
            "end. Remove it, or give the points or probabilities as the score."
        )
    if column or (params.decision_threshold is not None and target.task == "binary"):
        target = _with_cut(target, roles, params, outcomes, sides, model)
    return target, [_with_decisions(each, target) for each in outcomes]


def _with_named(labels: list[str], params: Params) -> list[str]:
    """Before labels have come, the parameters may be all that names a class."""
    named = params.high_score_means
    is_new = named is not None and len(labels) < 2 and find_level(named, labels) is None
    return [*labels, label_of(named)] if is_new else labels


def _regression_outcomes(side: Side, label: Field | None, score: Field | None) -> Outcomes:
    actual, predicted = (
        measurable(side, field) if field and field.name in side.table else None
        for field in (label, score)
    )
    if actual is not None and side.exposure is not None:
        actual = actual / side.exposure
    if label and score and actual is not None and predicted is not None:
        _require_one_scale(side, {label.name: actual, score.name: predicted})
    return Outcomes(actual=actual, predicted=predicted)


def _require_one_scale(side: Side, columns: dict[str, np.ndarray]) -> None:
    """13.5% is read as 0.135, which a score of 13.2 would miss a hundredfold."""
    for signed, plain in permutations(columns, 2):
        if (
            side.numbers(signed).has_percent_sign
            and not side.numbers(plain).has_percent_sign
            and seem_to_lack_percent_sign(columns[plain], columns[signed])
        ):
            raise InputError(
                f"In {side.table.what}, {signed!r} is written with a % sign, and {plain!r} seems "
                "to be in percent without one. Write both with the sign, or both without."
            )


def _read_classes(
    field: Field | None, holders: list[Side], sides: Sequence[Side], *, na_is_missing: bool = False
) -> tuple[list[Levels | None], list[str]]:
    """The column of each side that holds it, and the classes met on rows that count."""
    if not field or not holders:
        return [None] * len(sides), []
    found = levels_of(field, holders)
    met = np.zeros(len(found[0].labels) + 1, bool)
    for levels in found:
        met[levels.codes] = True
    no_class = [label_of(value) for entry in field.special_values for value in entry.values]
    met[:-1] &= ~is_among(found[0].labels, no_class)
    # Beside two classes, it is R's missing value from a writer that quotes nothing.
    if na_is_missing and (met[:-1] & ~(is_na := is_among(found[0].labels, ["NA"]))).sum() == 2:
        met[:-1] &= ~is_na
    names = found[0].labels.filter(met[:-1])[: MAX_CLASSES + 1].to_pylist()
    labels = pa.array(found[0].labels.to_pandas().where(met[:-1]), pa.string())
    by_side = {
        id(side): Levels(side_levels.codes, labels)
        for side, side_levels in zip(holders, found, strict=True)
    }
    return [by_side.get(id(side)) for side in sides], names


def _coded(levels: Levels | None, classes: Classes) -> Coded | None:
    if levels is None:
        return None
    missing = len(classes.names)
    positions = [
        missing if name is None else classes.position(name)
        for name in (*levels.labels.to_pylist(), None)
    ]
    return Coded(np.array(positions, np.uint8).take(levels.codes), missing + 1)


def _with_score(outcomes: Outcomes, score: np.ndarray | None, scale: ScoreScale) -> Outcomes:
    if score is None or scale.is_plain:
        return replace(outcomes, probability=score)
    return replace(
        outcomes, probability=scale.probability(score), raw_score=score, is_falling=scale.is_falling
    )


def _with_cut(
    target: Target,
    roles: Roles,
    params: Params,
    outcomes: Sequence[Outcomes],
    sides: Sequence[Side],
    model: "Model | None",
) -> Target:
    scale, sample = target.scale or ScoreScale(""), outcomes[-1]
    if params.decision_threshold is not None:
        scores = [each.score for each in outcomes if each.score is not None]
        cut = scale.read_cut(params.decision_threshold, scores)
        return replace(target, cut=cut, cut_source="decision_threshold")
    high_class = int(target.positive != scale.is_falling)
    if sample.decision is not None and sample.score is not None:
        known = (sample.decision.codes < 2) & ~np.isnan(sample.score)
        is_high = sample.decision.codes[known] == high_class
        if (implied := implied_cut(sample.score[known], is_high)) is not None:
            return replace(target, cut=implied, cut_source="logged decisions")
    if (shown := _cut_shown(roles, sides[-1], sample.score)) is not None:
        return replace(target, cut=shown, cut_source="logged decisions")
    if scale.kind == "probability":
        tables, positive = [side.table for side in sides], target.classes[target.positive or 0]
        if model and (stored := own_cut(model, roles, tables, positive)) is not None:
            cut = 1 - stored if scale.is_falling else stored
            return replace(target, cut=cut, cut_source="model")
        return replace(target, cut=0.5, cut_source="assumed")
    return replace(target, cut=_cut_at_base_rate(outcomes, sides, high_class), cut_source="assumed")


def _cut_shown(roles: Roles, sample: Side, score: np.ndarray | None) -> float | None:
    """From a column of decisions beside the score, however they are spelt."""
    field = next((f for f in roles.fields if f.shows_the_cut and f.name in sample.table), None)
    if field is None or score is None:
        return None
    (levels,) = levels_of(field, [sample])
    known = (levels.codes < len(levels.labels)) & ~np.isnan(score)
    codes, score = levels.codes[known], score[known]
    if len(np.unique(codes)) != 2:
        return None
    is_first = codes == codes[0]
    return implied_cut(score, is_first == (score[is_first].mean() > score.mean()))


def _cut_at_base_rate(
    outcomes: Sequence[Outcomes], sides: Sequence[Side], high_class: int
) -> float:
    """The score that predicts each class about as often as it occurs, or else the median."""
    share = 0.5
    for each, side in zip(outcomes, sides, strict=True):
        if each.label and (known := each.label.codes < 2).any():
            is_low = each.label.codes[known] != high_class
            share = float(np.average(is_low, weights=side.weights_of(known)))
            break
    for each, side in zip(outcomes, sides, strict=True):
        if each.score is not None and (ordered := Ordered.of(each.score, side.weights)).total:
            cut, last = ordered.quantiles(np.array([share]))[0], len(ordered.values) - 1
            # At the lowest score, every row would be in one class.
            second = min(np.searchsorted(ordered.values, ordered.values[0], "right"), last)
            return float(max(cut, ordered.values[second]))
    return 0.0


def _with_decisions(outcomes: Outcomes, target: Target) -> Outcomes:
    """Logged decisions are what happened, so the cut only stands in where there are none."""
    if outcomes.decision is not None or outcomes.risk is None:
        return outcomes
    codes = (target.positive_by_cut(outcomes.risk) == target.positive).astype(np.uint8)
    codes[np.isnan(outcomes.risk)] = 2
    return replace(outcomes, decision=Coded(codes, 3))
