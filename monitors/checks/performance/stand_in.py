"""A stand-in model, by which to tell training rows where the score states no probabilities.

It is fitted on the baseline's predictors, and only ever scored on rows that it has not seen. A
model that has seen the baseline beats it there and nowhere else. A model that broke follows it
less closely in the sample, and where the outcomes changed the stand-in loses too. What the
stand-in learns badly, such as a column of many levels, could hide either, so each predictor is
also asked alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from monitors.checks.check import Counted
from monitors.checks.performance.drawn_columns import DrawnColumn, draw_column
from monitors.data.dataset import Dataset, Scored
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.draw import Draw
from monitors.stats.classification import Ranking
from monitors.stats.divergence import p_same_distribution
from monitors.stats.intervals import UNKNOWN, Estimate, difference, scaled
from monitors.stats.ordered import Ordered

_LEAST_ROWS_A_CLASS = 30
_MOST_CLASSES, _MOST_COLUMNS = 4, 200
_LEAST_DROP, _LEAST_LEAD = 0.04, 0.04
_MOST_LOSS_OF_LIFT, _MOST_LOSS_OF_AGREEMENT = 0.1, 0.01
_MOVED = 0.001
_LEAST_LIFT_ALONE, _PRIOR_ROWS = 0.05, 5


@dataclass(frozen=True)
class DrawnOutcomes:
    """For each row of a table's draw. NaN is missing."""

    labels: np.ndarray
    scores: np.ndarray
    """What ranks the rows, or else the predicted class."""
    is_ranked: bool

    def of_class(self, code: int) -> tuple[np.ndarray, np.ndarray]:
        """The labels and scores of one class against the rest."""

        def is_class(codes: np.ndarray) -> np.ndarray:
            return np.where(np.isnan(codes), np.nan, codes == code)

        return is_class(self.labels), self.scores if self.is_ranked else is_class(self.scores)


def draw_outcomes(data: Dataset) -> list[DrawnOutcomes] | None:
    """None where the scores are amounts or probabilities, which show training rows themselves."""
    target, before = data.target, data.baseline.outcomes
    if not before.label or not before.decision or not data.sample.outcomes.decision:
        return None
    is_ranked = all(side.outcomes.risk is not None for side in data.sides)
    if is_ranked and not target.is_ranking_only:
        return None

    def drawn(side: Scored) -> DrawnOutcomes:
        found, rows = side.outcomes, side.draw.rows
        as_numbers = np.append(np.arange(len(target.classes)), np.nan)
        labels, decisions = (
            as_numbers[coded.codes[rows]] if coded else np.full(len(rows), np.nan)
            for coded in (found.label, found.decision)
        )
        scores = found.risk[rows] if is_ranked and found.risk is not None else decisions
        return DrawnOutcomes(np.where(np.isnan(scores), np.nan, labels), scores, is_ranked)

    return list(map(drawn, data.sides))


def has_seen_the_baseline(counted: Counted) -> bool:
    if (sides := counted.of(draw_outcomes)) is None:
        return False
    overview = counted.overview
    predictors = {field.name for field in overview.roles.predictors}
    predictors -= {overview.params.probability_column}
    columns = [c for c in counted.by_column(draw_column) if c.name in predictors][:_MOST_COLUMNS]
    pairs = [[side.of_class(code) for side in sides] for code in _classes(counted, sides[0])]
    if not columns or not pairs:
        return False
    draws = overview.draws
    model = [_mean([_auc(*pair[side], draws[side]) for pair in pairs]) for side in (0, 1)]
    drop = difference(*model)
    has_labels = not np.isnan(drop.value)
    # Nothing is fitted unless there is a change to explain.
    if not (drop.value > _LEAST_DROP if has_labels else _scores_have_moved(sides)):
        return False

    features = [np.column_stack([column.codes[side] for column in columns]) for side in (0, 1)]
    is_category = [not column.is_ordered.any() for column in columns]
    skill, agreement = [], []
    for pair in pairs:
        outputs = _held_out_outputs(features, is_category, pair[0][0], draws)
        by_side = list(zip(pair, outputs, draws, strict=True))
        skill.append([_auc(y, _in_levels_of(s, out), draw) for (y, s), out, draw in by_side])
        agreement.append([_auc(_is_high(s), out, draw) for (_, s), out, draw in by_side])
    before, now = map(_mean, zip(*skill, strict=True))
    # A class that the model never predicts says nothing of whom it gives that class to.
    gains = [difference(later, earlier) for earlier, later in agreement]
    closer = _mean([gain for gain in gains if not np.isnan(gain.value)] or [UNKNOWN])
    lead = difference(model[0], before)
    if not (before.low > 0.5 and lead.value > _LEAST_LEAD and lead.low > 0):
        return False
    targets = [[y for y, _ in pair] for pair in pairs]
    targets += [[_is_high(s) for _, s in pair] for pair in pairs]
    if any(_no_longer_tells(column, target, draws) for target in targets for column in columns):
        return False
    if not has_labels:
        return bool(closer.low > 0 and lead.low > 2 * _LEAST_LEAD)
    # Each one's loss is taken as a share of its lift over chance.
    loss = scaled(difference(before, now), 1 / (before.value - 0.5))
    has_held = (
        loss.low < _MOST_LOSS_OF_LIFT and loss.value < drop.value / (model[0].value - 0.5) / 2
    )
    is_intact = closer.high > -_MOST_LOSS_OF_AGREEMENT
    has_lost_its_lead = model[1].value - now.value < lead.value / 2
    return bool(has_held and is_intact and has_lost_its_lead and lead.value > drop.value / 2)


def _classes(counted: Counted, baseline: DrawnOutcomes) -> list[int]:
    """The positive class or else the commonest, if each half of the draw can learn it."""
    target, halves = counted.overview.target, counted.overview.draws[0].halves
    rows = np.array(
        [
            [(baseline.labels[half] == code).sum() for code in range(len(target.classes))]
            for half in (halves, ~halves)
        ]
    )
    least = np.minimum(rows, rows.sum(axis=1, keepdims=True) - rows).min(axis=0)
    codes = (
        [target.positive]
        if target.positive is not None
        else np.argsort(-least, kind="stable")[:_MOST_CLASSES]
    )
    return [int(code) for code in codes if least[code] >= _LEAST_ROWS_A_CLASS]


def _scores_have_moved(sides: list[DrawnOutcomes]) -> bool:
    scores = [side.scores[~np.isnan(side.scores)] for side in sides]
    edges = np.unique(np.quantile(scores[0], np.arange(1, 10) / 10, method="lower"))
    table = np.column_stack(
        [np.bincount(np.searchsorted(edges, each), minlength=len(edges) + 1) for each in scores]
    )
    return (
        len(scores[1]) >= _LEAST_ROWS_A_CLASS
        and p_same_distribution(table[table.any(axis=1)]) < _MOVED
    )


def _held_out_outputs(
    features: list[np.ndarray],
    is_category: list[bool],
    labels: np.ndarray,
    draws: tuple[Draw, Draw],
) -> list[np.ndarray]:
    """Each half of the baseline's draw teaches a model for the other half of both tables."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    outputs = [np.zeros(len(table)) for table in features]
    for half in (False, True):
        rows = (draws[0].halves == half) & ~np.isnan(labels)
        model = HistGradientBoostingClassifier(
            max_iter=int(np.clip(rows.sum() // 30, 30, 100)),
            max_depth=3 if rows.sum() < 2_000 else 4,
            l2_regularization=10,
            categorical_features=is_category,
            early_stopping=False,
            random_state=0,
        )
        weights = draws[0].weights[rows]
        with threadpool_limits(1, user_api="openmp"):
            model.fit(features[0][rows], labels[rows], weights / weights.mean())
            for output, table, draw in zip(outputs, features, draws, strict=True):
                if (others := draw.halves != half).any():
                    output[others] = model.decision_function(table[others])
    return outputs


def _no_longer_tells(
    column: DrawnColumn, target: list[np.ndarray], draws: tuple[Draw, Draw]
) -> bool:
    """Whether the baseline's mean target by bucket has surely lost half its lift in the sample."""
    codes = column.fine_codes
    n_buckets = max(int(side.max()) for side in codes) + 1
    means = np.zeros((2, n_buckets))
    for half in (0, 1):
        rows = (draws[0].halves != half) & ~np.isnan(target[0])
        if not rows.any():
            return False
        weights = draws[0].weights[rows] / draws[0].weights[rows].mean()
        centred = target[0][rows] - np.average(target[0][rows], weights=weights)
        totals, sizes = (
            np.bincount(codes[0][rows], each, n_buckets) for each in (weights * centred, weights)
        )
        means[half] = totals / (sizes + _PRIOR_ROWS)

    def auc(side: int) -> Estimate:
        return _auc(target[side], means[draws[side].halves.astype(int), codes[side]], draws[side])

    lift = auc(0).low - 0.5
    return bool(lift > _LEAST_LIFT_ALONE and auc(1).high - 0.5 < lift / 2)


def _in_levels_of(scores: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The same scores, dealt out in the order of the outputs."""
    dealt, rows = scores.copy(), np.flatnonzero(~np.isnan(scores))
    dealt[rows[np.argsort(outputs[rows], kind="stable")]] = np.sort(scores[rows])
    return dealt


def _is_high(scores: np.ndarray) -> np.ndarray:
    middle = min(np.nanmedian(scores), np.nextafter(np.nanmax(scores), -np.inf))
    return np.where(np.isnan(scores), np.nan, scores > middle)


def _auc(labels: np.ndarray, scores: np.ndarray, draw: Draw) -> Estimate:
    classes = [labels == 1, labels == 0]
    if min(map(np.sum, classes)) < LEAST_ROWS:
        return UNKNOWN
    weights = [draw.weights[rows] for rows in classes]
    ranking = Ranking(
        *(Ordered.of(scores[rows], w) for rows, w in zip(classes, weights, strict=True))
    )
    return ranking.auc_estimate(
        *(draw.sampling.size(np.array([len(w), w.sum(), w @ w])) for w in weights)
    )


def _mean(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(*np.mean(estimates, axis=0))
