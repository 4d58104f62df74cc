"""What the model predicted and what happened, for each row of both tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from monitors.data.classes import Classes, settle_classes
from monitors.data.model import stored_cut
from monitors.data.side import Side, levels_of
from monitors.params import Params
from monitors.stats.classification import implied_cut
from monitors.stats.tally import Coded
from riskmon_core.cells import is_among
from riskmon_core.errors import InputError
from riskmon_core.levels import Levels, label_of
from riskmon_core.limits import MAX_CLASSES
from riskmon_core.numbers import HUGE, parse_numbers
from riskmon_core.roles import Field, Roles

if TYPE_CHECKING:
    from robustness.models import Model

_PROBE_ROWS = 10_000
_MOST_CODES = 10


@dataclass(frozen=True)
class Target:
    """What the model predicts."""

    task: Literal["binary", "multiclass", "regression"] | None
    """None when there is neither a label nor a score."""
    classes: tuple[str, ...] = ()
    positive: int | None = None
    favourable: int | None = None
    score_is_number: bool = False
    """The score is a probability or a regression's output, whatever the schema says."""
    cut: float | None = None
    cut_source: Literal["decision_threshold", "logged decisions", "model", "assumed"] | None = None

    @property
    def is_cut_assumed(self) -> bool:
        """Whether the decisions themselves come from a cut that nobody gave."""
        return self.cut_source == "assumed" and self.score_is_number


@dataclass(frozen=True)
class Outcomes:
    """Each is None when its table has no such column. In codes, the last one means missing."""

    label: Coded | None = None
    decision: Coded | None = None
    probability: np.ndarray | None = None
    """Of the positive class."""
    actual: np.ndarray | None = None
    predicted: np.ndarray | None = None
    """A regression's label and score."""


def read_outcomes(
    roles: Roles, params: Params, sides: Sequence[Side], model: "Model | None"
) -> tuple[Target, list[Outcomes]]:
    label, score = roles.only("label"), roles.only("score")
    labelled = [side for side in sides if label and _has_values(side, label.name)]
    scored = [side for side in sides if score and has_column(side, score.name, sides)]
    if label and labelled:
        is_regression = _is_regression(label, labelled, score, scored)
    else:
        is_regression = _regression_without_labels(label, score, scored)
    if is_regression:
        return Target("regression", score_is_number=True), [
            _regression_outcomes(side, label, score) for side in sides
        ]
    if not labelled and not scored and not params.probability_column:
        return Target(None), [Outcomes() for _ in sides]

    has_fractions = score is not None and _is_probability(score, scored)
    decisions, decision_names = _read_classes(score, [] if has_fractions else scored, sides)
    is_na_missing = "NA" not in decision_names
    labels, label_names = _read_classes(label, labelled, sides, na_is_missing=is_na_missing)
    positive = label.positive_class_label if label else None
    if positive is None and score:
        positive = score.positive_class_label
    classes = settle_classes(label_names, decision_names, positive)
    column = params.probability_column or (score.name if score and has_fractions else None)
    if column and classes.positive is None:
        raise InputError(
            f"The label has {len(classes.names)} classes, so {column!r} cannot be the probability "
            "of a positive one. Give the predicted class as the score."
        )
    outcomes = [
        Outcomes(_coded(own_labels, classes), _coded(own_decisions, classes))
        for own_labels, own_decisions in zip(labels, decisions, strict=True)
    ]
    target = Target(
        "multiclass" if classes.positive is None else "binary",
        classes.names,
        classes.positive,
        score_is_number=has_fractions,
    )
    if params.favourable_label is not None:
        favourable = classes.named(params.favourable_label, "favourable_label")
        target = replace(target, favourable=favourable)
    if column:
        field = next((own for own in roles.fields if own.name == column), Field(name=column))
        outcomes = [
            _with_probability(own, side, field) if has_column(side, column, sides) else own
            for own, side in zip(outcomes, sides, strict=True)
        ]
    if column or (params.decision_threshold is not None and target.task == "binary"):
        target = _with_cut(target, params, outcomes[-1], model)
    return target, [_with_decisions(own, target) for own in outcomes]


def has_column(side: Side, name: str, sides: Sequence[Side]) -> bool:
    """For a score. An empty column counts in the sample, but training data may just have none."""
    return name in side.table if side is sides[-1] else _has_values(side, name)


def _has_values(side: Side, name: str) -> bool:
    if name not in side.table:
        return False
    for (cells,) in side.table.batches([name], _PROBE_ROWS):
        numbers = parse_numbers(cells)
        if numbers.n_unparsed or not np.isnan(numbers.values).all():
            return True
    return False


def _takes_more_than(n_values: int, field: Field, sides: list[Side]) -> bool:
    """Whether a numerical column has a fraction, or more than so many values."""
    for side in sides:
        values = _measurable(side, field)
        distinct = pd.unique(values[~np.isnan(values)])
        if len(distinct) > n_values or (np.floor(distinct) < distinct).any():
            return True
    return False


def _is_regression(
    label: Field, labelled: list[Side], score: Field | None, scored: list[Side]
) -> bool:
    """A numerical 0/1 label still makes a classifier, and so does one with a stray code."""
    if not label.is_numerical or not _takes_more_than(2, label, labelled):
        return False
    looks_binary = label.positive_class_label is not None or (
        score is not None and bool(scored) and not _takes_more_than(2, score, scored)
    )
    return not looks_binary or _takes_more_than(_MOST_CODES, label, labelled)


def _regression_without_labels(
    label: Field | None, score: Field | None, scored: list[Side]
) -> bool:
    if not score or not score.is_numerical or not _takes_more_than(2, score, scored):
        return False
    if label and (not label.is_numerical or label.positive_class_label is not None):
        return False
    if label and label.type in ("float", "double"):
        return True
    return any((np.abs(_measurable(side, score) - 0.5) > 0.5).any() for side in scored)


def _regression_outcomes(side: Side, label: Field | None, score: Field | None) -> Outcomes:
    actual, predicted = (
        _measurable(side, field) if field and field.name in side.table else None
        for field in (label, score)
    )
    return Outcomes(actual=actual, predicted=predicted)


def _measurable(side: Side, field: Field) -> np.ndarray:
    """An infinite or special label or score has no error to measure, so it counts as missing."""
    values = side.numbers(field.name).values
    specials = field.all_special_numbers
    return np.where((np.abs(values) < HUGE) & ~np.isin(values, specials), values, np.nan)


def _is_probability(score: Field, scored: list[Side]) -> bool:
    whole = [side for side in scored if not _holds_fractions(side, score)]
    if len(whole) == len(scored):
        return False
    for side in whole:
        values = _measurable(side, score)
        if min((values == 0).sum(), (values == 1).sum()) >= _MOST_CODES:
            raise InputError(
                f"The score {score.name!r} holds predicted classes in {side.table.what}, but "
                "probabilities in the other table. Give the same kind of score in both."
            )
    return True


def _holds_fractions(side: Side, score: Field) -> bool:
    """Read from the values, so that a schema that says `int` never cuts a probability."""
    for (cells,) in side.table.batches([score.name], 100 * _PROBE_ROWS):
        values = parse_numbers(cells).values
        if (np.floor(values) < values).any():
            return True
    return False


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
        id(side): Levels(own.codes, labels) for side, own in zip(holders, found, strict=True)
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


def _with_probability(outcomes: Outcomes, side: Side, field: Field) -> Outcomes:
    probability = _measurable(side, field)
    if ((probability < 0) | (probability > 1)).any():
        raise InputError(
            f"The column {field.name!r} of {side.table.what} has values outside 0 to 1. For a "
            "classifier, give the predicted class or the probability of the positive class, and "
            "list a code for no score in specialValues; for a regression, set the label's "
            "dataClass to numerical."
        )
    return replace(outcomes, probability=probability)


def _with_cut(target: Target, params: Params, sample: Outcomes, model: "Model | None") -> Target:
    if params.decision_threshold is not None:
        return replace(target, cut=params.decision_threshold, cut_source="decision_threshold")
    if sample.decision is not None and sample.probability is not None:
        known = (sample.decision.codes < 2) & ~np.isnan(sample.probability)
        is_positive = sample.decision.codes[known] == target.positive
        if (cut := implied_cut(sample.probability[known], is_positive)) is not None:
            return replace(target, cut=cut, cut_source="logged decisions")
    if (cut := stored_cut(model, target.classes[target.positive or 0])) is not None:
        return replace(target, cut=cut, cut_source="model")
    return replace(target, cut=0.5, cut_source="assumed")


def _with_decisions(outcomes: Outcomes, target: Target) -> Outcomes:
    """Logged decisions are what happened, so the cut only stands in where there are none."""
    if outcomes.decision is not None or outcomes.probability is None:
        return outcomes
    codes = ((outcomes.probability >= target.cut) == target.positive).astype(np.uint8)
    codes[np.isnan(outcomes.probability)] = 2
    return replace(outcomes, decision=Coded(codes, 3))
