"""The groups that the monitor raises, what drives their gaps, and refits that narrow them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from monitors.checks import bias
from monitors.checks.bias.comparisons import GapEvidence
from monitors.checks.bias.counts import decisions_by_cut
from monitors.checks.challenger.result import GroupRatio
from monitors.checks.check import Counted
from monitors.data.dataset import Dataset
from monitors.data.overview import take_overview
from monitors.findings.judge import RAISED, judge
from monitors.findings.limits import Limits
from monitors.remedies.features import shares_in_groups
from monitors.remedies.learner import Fitted, Learner
from monitors.remedies.result import find_ratio
from monitors.stats.intervals import divide
from riskmon_core.errors import InputError

FOUR_FIFTHS = 0.8
LEAST_ROWS_TO_STEER = 50
"""Of a group, among the rows for choosing."""
_MOST_FITS, _MOST_IDLE_STEPS, _STRONG = 30, 4, 2.0
_STEP, _LEAST_STEP, _LONGEST_STEP, _PAST_THE_LIMIT = 0.06, 0.03, 0.08, 0.18
"""In the group's ratio."""
_NEAR = 1.25
"""In log-odds."""
_ROWS_EXPLAINED = 1_000


@dataclass(frozen=True)
class Shortfall:
    protected_class: str
    group: str
    reference: str
    limit: float

    @property
    def name(self) -> str:
        return f"{self.protected_class}={self.group}"

    def among(self, ratios: Sequence[GroupRatio]) -> GroupRatio | None:
        """None where the group or its reference has too few rows for a ratio."""
        own, other = (
            find_ratio(ratios, self.protected_class, g) for g in (self.group, self.reference)
        )
        return own if own and other and own.ratio_difference.low is not None else None


def shortfalls(data: Dataset, limits: Limits) -> list[Shortfall]:
    """The groups whose selection rate fails or warns, the most people first."""
    if data.target.task != "binary":
        return []
    overview = take_overview(data)
    counted = Counted(overview, limits, {count: count(data) for count in bias.CHECK.counts})
    # As a part of the sample, it is spared the questions that need a model.
    claims = list(bias.CHECK.claims(counted, replace(overview.whole, is_whole=False)))
    raised = [
        (verdict.claim, verdict.finding.limit)
        for verdict in judge(claims, limits)
        if isinstance(verdict.claim, GapEvidence)
        and verdict.claim.measure == "selection_rate_ratio"
        and verdict.finding.status in RAISED
    ]
    raised.sort(key=lambda pair: -pair[0].impact.n if pair[0].impact else 0)
    references, found = dict[str, str](), []
    for claim, limit in raised:
        (name,), ((worse,), (better,)) = claim.classes, claim.groups
        if worse != references.setdefault(name, better):
            goal = limit if limit and limit < 1 else FOUR_FIFTHS
            found.append(Shortfall(name, worse, references[name], goal))
    return list(dict.fromkeys(found))


def with_decisions_settled(data: Dataset, gaps: list[Shortfall]) -> tuple[Dataset, list[str]]:
    """One cut and fixed references, and what had to be assumed for them."""
    target, outcomes, assumed = data.target, data.sample.outcomes, []
    if target.task != "binary":
        return data, []
    decision, *plausible = decisions_by_cut(data)
    if plausible:
        decision = plausible[len(plausible) // 2]
        assumed.append(
            "No cut is known, so the rarer decision is given to about a quarter of the rows. "
            "Set decision_threshold to compare at the real one."
        )
    if gaps and target.favourable is None:
        raise InputError(
            f"The decisions differ by {gaps[0].protected_class}, but whom a fairer model must help "
            f"depends on what people want. Set favourable_label to {' or '.join(target.classes)}."
        )
    references = data.params.reference_groups | {g.protected_class: g.reference for g in gaps}
    params = data.params.model_copy(update={"reference_groups": references})
    sample = replace(data.sample, outcomes=replace(outcomes, decision=decision))
    return replace(data, params=params, sample=sample), assumed


class Steering:
    """Moving one group's share of the approvals. It reads no row of the report's."""

    def __init__(self, learner: Learner, gap: Shortfall) -> None:
        self.learner, self.gap, choose = learner, gap, learner.parts[1]
        target = choose.data.target
        self.sign = 1 if target.favourable == target.positive else -1
        self.is_held = np.zeros_like(learner.is_taught)
        self.is_held[learner.place_of(choose)] = True
        self.group, self.reference = (self._shares(name) for name in (gap.group, gap.reference))
        group = self.group[learner.is_taught]
        weights = learner.weights[learner.is_taught] * ~np.isnan(group)
        share = divide(np.nansum(weights * group), weights.sum())
        self.pull = self.sign * np.nan_to_num(divide(group - share, 1 - share))
        """Towards the positive class, by taught row. Its mean is 0, and its size 1 in the group."""

    def ratio(self, fitted: Fitted, with_taught: bool = True) -> float:
        """On the rows for choosing, which alone are too few to steer by."""
        rows = self.is_held | (self.learner.is_taught & with_taught)
        is_above = fitted.margins[rows] > self.learner.cut(fitted.margins, rows)
        sizes = np.nan_to_num([self.group, self.reference])[:, rows] * self.learner.weights[rows]
        return float(divide(*divide(sizes @ (is_above == (self.sign > 0)), sizes.sum(axis=1))))

    def reaches(self, fitted: Fitted, goal: float) -> bool:
        """The goal lies past the limit, since the rows that were fitted on flatter the ratio."""
        return self.ratio(fitted) >= goal and self.ratio(fitted, False) >= self.gap.limit

    def drivers(self, refit: Fitted) -> list[str]:
        """The features whose SHAP values hold the group back, the most first."""
        learner, rows = self.learner, np.flatnonzero(self.learner.is_taught)
        sizes = np.cumsum(np.abs(self.pull) * learner.weights[rows])
        # Even steps through the sizes give a small group half of the rows.
        drawn = np.searchsorted(sizes, np.linspace(0, sizes[-1], _ROWS_EXPLAINED + 2)[1:-1])
        pool = learner.pool(rows[drawn])
        values = refit.models[0].get_feature_importance(pool, "ShapValues", thread_count=1)[:, :-1]
        parts = -np.sign(self.pull[drawn]) @ (values - values.mean(axis=0))
        return [learner.frame.columns[j] for j in np.argsort(-parts, kind="stable") if parts[j] > 0]

    def path(self, refit: Fitted) -> Iterator[Fitted]:
        """Each step adds a few trees to the last, under a stronger pull for the group.

        The pull is the relabelling of Agarwal and others (2018): a row gains 1/2 for its right
        class, and the pull for the positive one. It is kept to rows near the cut, since moving any
        other spoils the ranking and changes no decision. The refit's probabilities stand in for
        the labels, so that further trees learn no noise, and rows without a label take part.
        """
        learner, is_taught = self.learner, self.learner.is_taught
        probability = special.expit(refit.margins[is_taught])
        chances, right = np.stack([1 - probability, probability]), np.array([[-0.5], [0.5]])
        last, ratio, strength, rise, n_idle = refit, self.ratio(refit), 0.12, 0.12, 0
        end = min(self.gap.limit + _PAST_THE_LIMIT, 1)
        for _ in range(_MOST_FITS):
            is_there = ratio >= end and self.reaches(last, end)
            if is_there or not ratio < 1 / FOUR_FIFTHS or n_idle == _MOST_IDLE_STEPS:
                return
            distance = (last.margins[is_taught] - learner.cut(last.margins, is_taught)) / _NEAR
            nearness = 4 * special.expit(distance) * special.expit(-distance)
            gains = right + strength * self.pull * nearness
            weights = 2 * (chances * np.abs(gains)).sum(axis=0) + 1e-12
            trees = learner.step(last, 2 * (chances * gains.clip(0)).sum(axis=0) / weights, weights)
            in_full = self.ratio(last.plus(trees, 1)) - ratio
            for scale in 0.7 ** np.arange(12):
                if (moved := self.ratio(step := last.plus(trees, scale)) - ratio) <= _LONGEST_STEP:
                    break
            if in_full < _LONGEST_STEP:
                rise = max(rise, strength / 20) * np.clip(_STEP / max(in_full, 1e-9), 0.5, 1.6)
                strength += rise
            last, n_idle = step, 0 if moved >= _LEAST_STEP else n_idle + (strength > _STRONG)
            if moved >= _LEAST_STEP:
                ratio += moved
                yield step

    def _shares(self, group: str) -> np.ndarray:
        key = self.gap.protected_class, group
        return np.concatenate(
            [
                next((s for at, s in shares_in_groups(part) if at == key), np.nan * part.weights)
                for part in self.learner.parts
            ]
        )
