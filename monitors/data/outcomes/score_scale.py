"""What a classifier's score is: a probability, points or grades, and which way it runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from monitors.data.outcomes.classes import Classes
from monitors.data.outcomes.grades import (
    Grades,
    falls_by_name,
    find_grade,
    order_by_name,
    read_grades,
)
from monitors.data.outcomes.task import has_column, is_mostly_numbers, measurable
from monitors.data.sampling.design import SamplingDesign
from monitors.data.side import Side
from monitors.params import Params
from monitors.stats.classification import Ranking, auc_influence
from monitors.stats.intervals import Estimate, Z, divide
from monitors.stats.ordered import Ordered
from monitors.stats.tally import Coded, tally
from riskmon_core.errors import InputError, listing
from riskmon_core.roles import Field

ScaleSource = Literal[
    "probability", "high_score_means", "master_scale", "baseline labels", "sample labels"
]
Scores = list[np.ndarray | None]
_MOST_STRAY_CODES, _MANY_VALUES = 3, 20
_HIGH_CODES = [10**digits - less for digits in range(2, 7) for less in (1, 2, 3)]
_MOST_COARSE_VALUES = 30
_SURELY, _USELESS = 4 / Z, 0.48


@dataclass(frozen=True)
class ScoreScale:
    column: str
    kind: Literal["probability", "number", "grade"] = "probability"
    is_falling: bool = False
    """A high score points to the negative class, as a credit score's does."""
    source: ScaleSource = "probability"
    """Of the direction."""
    grades: tuple[str, ...] = ()
    """From the lowest, whose score is 1."""
    pds: tuple[float, ...] = ()
    is_coarse: bool = False
    """It has so few values that rows with one score differ in risk, in any sound model."""
    likely_codes: tuple[float, ...] = ()
    """Values such as 9999, far from all other scores."""

    @property
    def is_plain(self) -> bool:
        """Whether the score is the probability of the positive class."""
        return self.kind == "probability" and not self.is_falling

    @property
    def states_probabilities(self) -> bool:
        return self.kind == "probability" or bool(self.pds)

    def probability(self, score: np.ndarray) -> np.ndarray | None:
        """Of the positive class, if the score states it."""
        if self.pds:
            return np.array([np.nan, *self.pds]).take(np.nan_to_num(score).astype(np.intp))
        if self.kind != "probability":
            return None
        return 1 - score if self.is_falling else score

    def spell(self, score: float) -> str:
        if self.grades:
            return self.grades[min(max(int(np.ceil(score)), 1), len(self.grades)) - 1]
        return f"{score:.15g}" if float(score).is_integer() else f"{score:.4g}"

    def read_cut(self, given: float | str, scores: Sequence[np.ndarray]) -> float:
        if self.grades:
            if (position := find_grade(given, self.grades)) is None:
                raise InputError(
                    f"The decision_threshold {str(given)[:40]!r} is none of the grades, which are "
                    f"{listing(self.grades)}."
                )
            return position + 1.0
        if isinstance(given, str):
            raise InputError(
                f"The decision_threshold {given[:40]!r} is no number. Write it with a decimal "
                "point and without a unit. A score written as 12% is read as 0.12."
            )
        low, high, slack = 0.0, 1.0, 0.0
        if self.kind == "number":
            low = min(np.fmin.reduce(score, initial=np.inf) for score in scores)
            high = max(np.fmax.reduce(score, initial=-np.inf) for score in scores)
            # Declined rows may be absent, but a probability among points is a slip.
            slack = 0.0 if 0 < given < 1 < high else max(high - low, abs(high)) / 2
        if not low - slack <= given <= high + slack:
            raise InputError(
                f"The decision_threshold is {given:g}, but the score runs from {low:g} to "
                f"{high:g}. Give the cut in the score's own units."
            )
        return given


def read_score(
    field: Field,
    sides: Sequence[Side],
    labels: Sequence[Coded | None],
    classes: Classes,
    params: Params,
) -> tuple[ScoreScale, Scores]:
    """The scale, and each side's scores in its units."""
    has_score = [has_column(side, field.name, sides) for side in sides]
    holders = [side for side, has in zip(sides, has_score, strict=True) if has]
    is_event = [_is_event(label, classes) for label in labels]
    falls = None
    if params.high_score_means is not None:
        falls = classes.named(params.high_score_means, "high_score_means") != classes.positive
    master_scale = params.master_scale if params.grade_column in (None, field.name) else None
    if all(is_mostly_numbers(side, field.name) for side in holders):
        found = [measurable(side, field) for side in holders]
        is_probability = _are_probabilities(found, field, holders, falls is not None)
        scale = ScoreScale(field.name, "probability" if is_probability else "number")
    else:
        scale = ScoreScale(field.name, "grade")
    if scale.kind == "grade" or (master_scale and scale.kind == "number"):
        grades = read_grades([(field, side) for side in holders], master_scale)
        if master_scale:
            scale, grades = _by_master_scale(field, grades, list(master_scale.values()), falls)
        else:
            order = order_by_name(grades.names)
            if order is None:
                events = is_event[0] if has_score[0] else None
                order = _by_event_rate(field, grades, events, sides[0], falls)
            grades = grades.ordered(order)
            scale = replace(scale, grades=grades.names)
        numbers = np.append(np.arange(1.0, len(grades.names) + 1), np.nan)
        found = [numbers.take(rows.codes) for rows in grades.rows]
    if scale.kind == "number":
        scale = replace(scale, likely_codes=_likely_codes(found))
    if scale.kind != "probability":
        scale = replace(
            scale, is_coarse=all(len(pd.unique(x)) <= _MOST_COARSE_VALUES for x in found)
        )
    scores: Scores = [found.pop(0) if has else None for has in has_score]
    if falls is not None:
        return replace(scale, is_falling=falls, source="high_score_means"), scores
    if scale.pds or (scale.kind == "probability" and params.probability_column):
        return scale, scores
    return _with_direction(scale, scores, is_event, sides), scores


def _is_event(label: Coded | None, classes: Classes) -> np.ndarray | None:
    """1, 0, or 2 for no label."""
    if label is None or classes.positive == 1:
        return label.codes if label else None
    return np.array([1, 0, 2], np.uint8).take(label.codes)


def _are_probabilities(
    scores: list[np.ndarray], field: Field, sides: list[Side], is_said_to_rank: bool
) -> bool:
    """Probabilities beside a code for no score, or in one table alone, are a fault to name."""
    outside = [score[(score < 0) | (score > 1)] for score in scores]
    if not any(map(len, outside)):
        return True
    what = next(side.table.what for side, each in zip(sides, outside, strict=True) if len(each))
    fractions = [pd.unique(score[(score > 0) & (score < 1)]) for score in scores]
    codes, n_inside = pd.unique(np.concatenate(outside)), max(map(len, fractions))
    if len(codes) <= _MOST_STRAY_CODES and n_inside > _MANY_VALUES * is_said_to_rank:
        raise InputError(
            f"The column {field.name!r} of {what} holds probabilities, but also values outside 0 "
            f"to 1: {listing(f'{value:g}' for value in np.sort(codes))}. List a code for no score "
            "in specialValues. If it only ranks the rows, set high_score_means; for a regression, "
            "set the label's dataClass to numerical."
        )
    is_inside = [
        len(f) > _MANY_VALUES and not len(o) for f, o in zip(fractions, outside, strict=True)
    ]
    shares = [len(o) / max((~np.isnan(s)).sum(), 1) for o, s in zip(outside, scores, strict=True)]
    if any(is_inside) and (max(shares) > 0.25 or not is_said_to_rank):
        raise InputError(
            f"The column {field.name!r} has values outside 0 to 1 in {what}, but probabilities in "
            "the other table. Give the same kind of score in both. If it only ranks the rows, set "
            "high_score_means."
        )
    return False


def codes_for_no_score(score: np.ndarray) -> tuple[float, ...]:
    """Among points, or among probabilities."""
    codes = np.unique(score[(score < 0) | (score > 1)])
    are_codes = 0 < len(codes) <= _MOST_STRAY_CODES and not (codes % 1).any()
    if are_codes and len(pd.unique(score[(score > 0) & (score < 1)])) > _MANY_VALUES:
        return tuple(codes.tolist())
    return _likely_codes([score])


def _likely_codes(scores: list[np.ndarray]) -> tuple[float, ...]:
    """Among whole points, what bureaus write for no score: 0, -1, 999, 9998 and the like."""
    if any((np.floor(score) < score).any() for score in scores):
        return ()
    values = np.unique(np.concatenate([pd.unique(score[~np.isnan(score)]) for score in scores]))
    looks_odd = (values <= 0) | np.isin(values, _HIGH_CODES)
    if len(rest := values[~looks_odd]) < 5 or looks_odd.sum() > 2 * _MOST_STRAY_CODES:
        return ()
    slack = max(0.4 * (rest[-1] - rest[0]), 1.5)
    lowest = rest[0] - slack if 0 in values else max(rest[0] - slack, 0)
    return tuple(values[(values < lowest) | (values > rest[-1] + slack)].tolist())


def _by_master_scale(
    field: Field, grades: Grades, pds: list[float], falls: bool | None
) -> tuple[ScoreScale, Grades]:
    """In the order of their PDs. Unless the user says, the names tell which end is high."""
    by_name = order_by_name(grades.names) or range(len(pds))
    if falls is None:
        falls = falls_by_name(grades.names, pds)
    order = sorted(by_name, key=lambda grade: -pds[grade] if falls else pds[grade])
    grades, ordered = grades.ordered(order), tuple(pds[grade] for grade in order)
    return ScoreScale(field.name, "grade", falls, "master_scale", grades.names, ordered), grades


def _by_event_rate(
    field: Field, grades: Grades, is_event: np.ndarray | None, baseline: Side, falls: bool | None
) -> list[int]:
    rates = np.full(len(grades.names), np.nan)
    if is_event is not None:
        table = tally(grades.rows[0], Coded(is_event, 3), weights=baseline.weights)[:-1, :2]
        rates = divide(table[:, 1], table.sum(axis=1))
    if unplaced := [name for name, rate in zip(grades.names, rates, strict=True) if np.isnan(rate)]:
        raise InputError(
            f"The score {field.name!r} holds {listing(sorted(unplaced))}, which are not the "
            "label's classes. As grades, neither their names nor the baseline's labels put them in "
            "order. Give each one's PD in master_scale, or list a code for no score in "
            "specialValues."
        )
    if falls is None:
        falls = falls_by_name(grades.names, rates)
    rates = -rates if falls else rates
    return sorted(
        range(len(rates)), key=lambda grade: (round(rates[grade], 12), grades.names[grade])
    )


def _with_direction(
    scale: ScoreScale, scores: Scores, is_event: list[np.ndarray | None], sides: Sequence[Side]
) -> ScoreScale:
    if scale.kind == "probability":
        # A useless model's AUC is under a half as often as not, and that turns no probability.
        before = _auc(scores[0], is_event[0], sides[0]) if _falls(scores[0], is_event[0]) else None
        is_turned = before and before.value + _SURELY * (before.high - before.value) < _USELESS
        return replace(scale, is_falling=True, source="baseline labels") if is_turned else scale
    before = _auc(scores[0], is_event[0], sides[0])
    now = None if _is_sure(before) else _auc(scores[1], is_event[1], sides[1])
    if before and not _is_sure(now):
        return replace(scale, is_falling=bool(before.value < 0.5), source="baseline labels")
    if now:
        return replace(scale, is_falling=bool(now.value < 0.5), source="sample labels")
    raise InputError(
        f"The score {scale.column!r} is neither a predicted class nor a probability, and no table "
        "has labels of both classes to show which way it runs. Set the parameter high_score_means "
        "to the class that a high score points to."
    )


def _is_sure(auc: Estimate | None) -> bool:
    return auc is not None and not auc.low <= 0.5 <= auc.high


def _falls(score: np.ndarray | None, is_event: np.ndarray | None) -> bool:
    """Whether events have the lower mean score, which spares most probabilities the sorting."""
    if score is None or is_event is None:
        return False
    classes = Coded(np.where(np.isnan(score), 2, is_event).astype(np.uint8), 3)
    means = divide(tally(classes, weights=score), tally(classes))
    return bool(means[1] < means[0])


def _auc(score: np.ndarray | None, is_event: np.ndarray | None, side: Side) -> Estimate | None:
    if score is None or is_event is None:
        return None
    classes = [
        Ordered.of(score[rows], side.weights_of(rows)) for rows in (is_event == 1, is_event == 0)
    ]
    ranking = Ranking(*classes)
    if not ranking.has_both_classes:
        return None
    design = SamplingDesign(side.size.rows, side.weights, side.clusters)
    known = (is_event < 2) & ~np.isnan(score)
    labels = np.where(known, is_event, 2).astype(np.uint8)
    icc = 0.0
    if design.clusters:
        bins = Coded(np.unique(score, return_inverse=True)[1], len(score))
        negatives, positives, _ = tally(bins, Coded(labels, 3), weights=side.weights).T
        icc = design.icc(auc_influence(positives, negatives)[bins.codes, labels % 2] * known)
    return ranking.auc_estimate(*design.whole.size(design.count(Coded(labels, 3))[0, [1, 0]], icc))
