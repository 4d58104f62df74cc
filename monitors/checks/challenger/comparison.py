"""Reading the challenger's score, and holding its ranking against the model's."""

from typing import Any

import numpy as np

from monitors.checks.challenger.approvals import compare_approvals
from monitors.checks.challenger.result import Challenger, interval_of
from monitors.data.dataset import Dataset
from monitors.data.outcomes.grades import order_by_name, read_grades
from monitors.data.outcomes.score_bins import POSITIVE, UNLABELLED, binary_labels
from monitors.data.outcomes.score_scale import codes_for_no_score
from monitors.data.outcomes.task import is_mostly_numbers, measurable
from monitors.data.privacy import LEAST_ROWS
from monitors.result_types.rounding import STABILITY_DIGITS, rounded
from monitors.stats.intervals import normal_estimate, p_two_sided
from monitors.stats.paired import auc_with_influence
from riskmon_core.errors import InputError, listing

_UNRANKED = dict.fromkeys(("auc", "score_auc", "auc_difference", "p_value", "ranks"))


def compare(data: Dataset) -> Challenger | None:
    if (name := data.params.challenger_column) is None or data.target.task == "regression":
        return None
    target, outcomes = data.target, data.sample.outcomes
    if target.task != "binary" or outcomes.decision is None:
        raise InputError(
            "challenger_column is for a regression, or a model of two classes that has a score. "
            "Remove it, and test the challenger in a run of its own."
        )
    labels = binary_labels(outcomes, target, data.sample.design.n_rows)
    decided, risk = outcomes.decision.codes < 2, outcomes.risk
    if risk is None:
        risk = np.where(decided, outcomes.decision.codes == target.positive, np.nan)
    other, codes = _read(name, data)
    paired = decided & ~np.isnan(risk) & ~np.isnan(other)
    if (decided & ~np.isnan(risk)).sum() < LEAST_ROWS:
        return None
    if paired.sum() < LEAST_ROWS:
        raise InputError(
            f"Fewer than {LEAST_ROWS} rows of the sample have both a score and a value in the "
            f"challenger_column {name!r}. Score the same rows with both models."
        )
    known = paired & (labels.codes != UNLABELLED)
    is_event = labels.codes[known] == POSITIVE
    if min(is_event.sum(), (~is_event).sum()) >= LEAST_ROWS:
        is_falling, ranking = compare_rankings(risk[known], other[known], is_event, known, data)
    else:
        # Without labels, it is taken to agree with the model more often than not.
        is_high = risk[paired] > risk[paired].mean()
        is_falling = bool(
            is_high.any() and auc_with_influence(other[paired], is_high, None)[0] < 0.5
        )
        ranking = _UNRANKED
    return Challenger(
        column=name,
        high_score_means=target.classes[int(target.positive != is_falling)],
        assumed_codes=list(codes),
        n=int(paired.sum()),
        n_labelled=int(known.sum()),
        **ranking,
        **compare_approvals(
            np.where(paired, -other if is_falling else other, np.nan), labels, data
        ),
    )


def _read(name: str, data: Dataset) -> tuple[np.ndarray, tuple[float, ...]]:
    """With the values that were taken for no score."""
    field, side = data.roles.named(name), data.sample.side
    if is_mostly_numbers(side, field.name):
        scores = measurable(side, field)
        codes = codes_for_no_score(scores)
        return np.where(np.isin(scores, codes), np.nan, scores), codes
    grades = read_grades([(field, side)], None)
    if (order := order_by_name(grades.names)) is None:
        raise InputError(
            f"The challenger_column {name!r} holds {listing(sorted(grades.names))}, which have no "
            "order. Give the challenger's score as numbers, or as grades such as A to G."
        )
    return np.append(np.argsort(order), np.nan).take(grades.rows[0].codes), ()


def compare_rankings(
    risk: np.ndarray,
    other: np.ndarray,
    is_event: np.ndarray,
    rows: np.ndarray,
    data: Dataset,
    may_fall: bool = True,
) -> tuple[bool, dict[str, Any]]:
    """Whether the challenger's score falls with risk, and DeLong's paired test."""
    design, weights = data.sample.design, data.sample.side.weights_of(rows)
    score_auc, of_score = auc_with_influence(risk, is_event, weights)
    auc, of_other = auc_with_influence(other, is_event, weights)
    if is_falling := may_fall and auc < 0.5:
        auc, of_other = 1 - auc, -of_other
    influence = np.zeros(design.n_rows)
    influence[rows] = of_other - of_score
    weighted, gap = design.weighted(influence), round(auc - score_auc, 12)
    error = np.sqrt(weighted @ weighted * design.whole.design_effect(design.icc(influence)))
    difference = normal_estimate(gap, error)
    is_clear = difference.low > 0 or difference.high < 0
    return is_falling, {
        "auc": rounded(auc, STABILITY_DIGITS),
        "score_auc": rounded(score_auc, STABILITY_DIGITS),
        "auc_difference": interval_of(difference),
        "p_value": rounded(p_two_sided(gap / max(error, 1e-15)), STABILITY_DIGITS),
        "ranks": ("better" if gap > 0 else "worse") if is_clear else "no clear difference",
    }
