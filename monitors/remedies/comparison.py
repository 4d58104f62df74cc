"""A candidate against the model, on one part of the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from monitors.checks.challenger.approvals import compare_approvals
from monitors.checks.challenger.comparison import compare_rankings
from monitors.checks.challenger.result import GroupRatio, interval_of
from monitors.data.outcomes.score_bins import binary_labels
from monitors.remedies.result import RecalibratedScore
from monitors.remedies.rows import Portion
from monitors.result_types.rounding import rounded
from monitors.stats.calibration import logistic_fit
from monitors.stats.intervals import Estimate, normal_estimate

_SUREST = 1e-5
"""A probability of 0 or 1 that proves wrong would have an endless loss."""


def logged_margins(rows: Portion) -> np.ndarray | None:
    """The model's prediction, or its log-odds. None for a score that stands for no probability."""
    outcomes = rows.data.sample.outcomes
    if outcomes.probability is None:
        return outcomes.predicted
    return special.logit(outcomes.probability.clip(_SUREST, 1 - _SUREST))


def recalibration(rows: Portion) -> RecalibratedScore:
    intercept, slope = line_to_labels(_scores(rows), rows)
    of_odds = rows.is_binary and not rows.data.target.is_ranking_only
    return RecalibratedScore(
        of="log-odds" if of_odds else "score", intercept=intercept, slope=slope
    )


def recalibrated(rows: Portion, line: RecalibratedScore) -> np.ndarray:
    return line.intercept + line.slope * _scores(rows)


def _scores(rows: Portion) -> Any:
    is_rank = rows.data.target.is_ranking_only
    return rows.data.sample.outcomes.score if is_rank else logged_margins(rows)


def line_to_labels(
    margins: np.ndarray, rows: Portion, must_rise: bool = False
) -> tuple[float, float]:
    """The intercept and the slope that fit best."""
    x, y, weights = (values[rows.known] for values in (margins, rows.label, rows.weights))
    centre, spread, mean = np.average(x, weights=weights), x.std(), np.average(y, weights=weights)
    z = (x - centre) / spread if spread > 1e-12 * abs(centre) else 0 * x
    if rows.is_binary:
        start, n = [special.logit(mean), 0.0], weights / weights.mean()
        (level, slope), *_ = logistic_fit(np.stack([z**0, z]), 0 * z, y * n, n, start)
    else:
        level, slope = mean, (weights * z) @ y / ((weights * z) @ z or 1)
    slope = slope / (spread or 1)
    if must_rise and slope <= 0:
        level, slope = special.logit(mean) if rows.is_binary else mean, 1e-3
    return float(level - slope * centre), float(slope)


def losses(margins: np.ndarray | float, rows: Portion) -> np.ndarray:
    """Log loss or squared error, and 0 without a label."""
    y = rows.label
    return np.nan_to_num(
        np.logaddexp(0, margins) - y * margins if rows.is_binary else (y - margins) ** 2
    )


def ratio_of_sums(top: np.ndarray, bottom: np.ndarray, rows: Portion) -> Estimate:
    design, total = rows.data.sample.design, rows.weights @ bottom or np.nan
    value = rows.weights @ top / total
    influence = (top - value * bottom) / total
    variance = np.sum((rows.weights * influence) ** 2)
    return normal_estimate(
        value, np.sqrt(variance * design.whole.design_effect(design.icc(influence)))
    )


@dataclass(frozen=True)
class Trial:
    """`model` is the logged score's margins, or the recalibrated ones if it has none."""

    rows: Portion
    model: np.ndarray

    @cached_property
    def constant_losses(self) -> np.ndarray:
        rows = self.rows
        mean = np.average(rows.label[rows.known], weights=rows.weights[rows.known])
        return losses(special.logit(mean) if rows.is_binary else mean, rows)

    def r_squared(self, margins: np.ndarray) -> Estimate:
        saved = self.constant_losses - losses(margins, self.rows)
        return ratio_of_sums(saved, self.constant_losses, self.rows)

    def gain(self, margins: np.ndarray, over: np.ndarray) -> Estimate:
        """In R², with the paired interval."""
        saved = losses(over, self.rows) - losses(margins, self.rows)
        return ratio_of_sums(saved, self.constant_losses, self.rows)

    def ranking(self, margins: np.ndarray) -> dict[str, Any]:
        data, known = self.rows.data, self.rows.known
        risk, is_event = data.sample.outcomes.risk, self.rows.label[known] == 1
        assert risk is not None
        return compare_rankings(risk[known], margins[known], is_event, known, data, False)[1]

    def approvals(self, margins: np.ndarray) -> dict[str, Any]:
        data = self.rows.data
        labels = binary_labels(data.sample.outcomes, data.target, len(margins))
        return compare_approvals(margins, labels, data)

    def figures(self, margins: np.ndarray, is_reordered: bool = True) -> dict[str, Any]:
        """As a `Candidate` holds them."""
        found: dict[str, Any] = {
            "r_squared": rounded(self.r_squared(margins).value),
            "r_squared_difference": interval_of(self.gain(margins, self.model)),
        }
        if not self.rows.is_binary or not is_reordered:
            return found
        compared = self.ranking(margins) | self.approvals(margins)
        found |= {k: compared[k] for k in ("auc", "auc_difference", "swap_set", "group_ratios")}
        return found | _helped_and_harmed(compared["group_ratios"])


def _helped_and_harmed(ratios: list[GroupRatio]) -> dict[str, list[str]]:
    references = {
        each.protected_class: f"{each.protected_class}={each.group}"
        for each in ratios
        if each.challenger_ratio.low == each.challenger_ratio.high == 1
    }
    helps, harms = [], []
    for each in ratios:
        name, change = f"{each.protected_class}={each.group}", each.ratio_difference
        if (change.high or 0) < 0 and (each.challenger_ratio.value or 0) < 1:
            harms.append(name)
        if (change.low or 0) > 0 and (each.score_ratio.value or 0) < 1:
            helps.append(name)
        # The reference's own ratio is always 1, so its harm shows in being overtaken.
        if (change.low or 0) > 0 and (each.challenger_ratio.low or 0) > 1:
            harms += filter(None, [references.get(each.protected_class)])
    return {"helps": list(dict.fromkeys(helps)), "harms": list(dict.fromkeys(harms))}
