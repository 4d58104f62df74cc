"""What each feature cost a declined applicant, under each method that production may have used."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isinf

import numpy as np

from monitors.checks.robustness import budget
from monitors.checks.robustness.matching import match_classes
from monitors.data.dataset import Dataset
from monitors.data.model.loading import predictor_and_rows
from robustness.explainers.kernel_shap import KernelSHAP
from robustness.explainers.tree_shap import TreeSHAP
from robustness.features import draw_rows
from robustness.models import Predictor

MOST_EXPLAINED = 4_000
BANDS_ABOVE_THE_CUT = (0.05, 0.1, 0.2)
"""As shares of the approved rows. Each lender has its own width, so each is tried."""
STANDARD_ERRORS = 1.5
SMALL_BACKGROUND = 50
EXPLAINER_NOISE = 0.05
"""Of a row's largest cost. Two explainers need not even agree on the sign of less."""


@dataclass(frozen=True)
class Costs:
    method: str
    values: np.ndarray
    """(rows, features). A negative cost helped."""
    slack: np.ndarray
    """How far each could be off under the same method. Costs that are so close tie."""
    least_share: float
    """Of the largest cost that was left out, that bears a logged reason out."""


def costs_of(
    data: Dataset, rows: np.ndarray, is_declined: np.ndarray, favourable: int
) -> Iterator[Costs]:
    """For the sample's `rows`, or as many of the first as an explainer can afford."""
    assert data.model
    drawn = [scored.draw.rows for scored in data.sides]
    wanted = [drawn[0], np.concatenate([drawn[1], rows])]
    in_table = [
        some if scored.side.kept is None else np.flatnonzero(scored.side.kept)[some]
        for some, scored in zip(wanted, data.sides, strict=True)
    ]
    tables = [scored.side.table for scored in data.sides]
    predictor, (baseline, both) = predictor_and_rows(
        data.model, data.roles, tables, in_table, data.target.classes
    )
    model, space = predictor.model, predictor.space
    sample, declined = np.split(both, [len(drawn[1])])
    classes = match_classes(model, space, sample, drawn[1], data)
    predictor = Predictor(model, space, model.classes[classes[favourable]] if classes else None)
    outputs, sign = predictor.output(both), 1.0
    if not classes:  # a table of points does not say which end is the good one
        sign = _direction(outputs[: len(sample)], _merit(data, favourable)[drawn[1]])
    weights = [scored.draw.weights for scored in data.sides]
    if (points := _points(predictor, np.vstack([baseline, both]), outputs)) is None:
        training = baseline[draw_rows(baseline, len(baseline), 0, "weights", weights[0])]
        yield _explained(predictor, training, declined, sign)
        return
    *sides, own = np.split(sign * points, np.cumsum([len(baseline), len(sample)]))
    declined_share = np.average(is_declined, weights=data.sample.weights)
    cut = _quantile(sides[1].sum(axis=1), weights[1], declined_share)
    for method, least, most in _references(sides, weights, cut):
        rounding = 1e-9 * np.abs(own).max()
        slack = np.broadcast_to((most - least) / 2 + rounding, own.shape)
        yield Costs(method, (least + most) / 2 - own, slack, least_share=1.0)


def _merit(data: Dataset, favourable: int) -> np.ndarray:
    outcomes = data.sample.outcomes
    assert outcomes.decision
    if outcomes.risk is None:
        return (outcomes.decision.codes == favourable).astype(float)
    return outcomes.risk if favourable == data.target.positive else -outcomes.risk


def _direction(values: np.ndarray, merit: np.ndarray) -> float:
    known = np.isfinite(merit)
    return -1.0 if (merit[known] - merit[known].mean()) @ values[known] < 0 else 1.0


def _points(predictor: Predictor, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray | None:
    """Each feature's term, rising with the output, if the model is a function of their sum.

    `outputs` are the model's own for the last rows.
    """
    if len(members := predictor.model.additive) != 1 or members[0].layers:
        return None
    (terms,) = predictor.terms(rows)
    if terms.shape[-1] > 1 and predictor.model.task != "binary":
        return None
    ours = members[0].outputs(terms[-len(outputs) :].sum(axis=1) + members[0].bias)
    if not np.allclose(ours[:, predictor.target], outputs, rtol=1e-4, atol=1e-5):
        return None
    points = terms[..., 0] - terms[..., 1:].sum(axis=-1)
    return points * _direction(points[-len(outputs) :].sum(axis=1), outputs)


def _references(
    sides: list[np.ndarray], weights: list[np.ndarray], cut: float
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The least and the most that each feature's reference could be.

    Production took it from rows of its own, for which either table may stand.
    """
    nearly_best, best = np.quantile(np.vstack(sides), [0.999, 1], axis=0)
    yield "points below the best attainable", nearly_best, 2 * best - nearly_best
    for points, weight in zip(sides, weights, strict=True):
        least, most = _range_of_mean(points, weight)
        yield "points below the average applicant", least, most
    for points, weight in zip(sides, weights, strict=True):
        totals = points.sum(axis=1)
        if (is_above := totals >= cut).any():
            for width in BANDS_ABOVE_THE_CUT:
                band = is_above & (totals <= _quantile(totals[is_above], weight[is_above], width))
                least, most = _range_of_mean(points[band], weight[band])
                yield "points below the average just above the cut-off", least, most


def _range_of_mean(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = weights / weights.sum()
    mean = shares @ points
    margin = STANDARD_ERRORS * np.sqrt(shares**2 @ (points - mean) ** 2)
    return np.array([mean - margin, mean + margin])


def _quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def _explained(predictor: Predictor, training: np.ndarray, rows: np.ndarray, sign: float) -> Costs:
    rows, width = rows[:MOST_EXPLAINED], rows.shape[1]
    if predictor.model.has_trees:
        explainer: TreeSHAP | KernelSHAP = TreeSHAP(
            predictor, training, TreeSHAP.Params(random_seed=0), 0
        )
    else:
        coalitions = max(budget.FEWEST_COALITIONS, budget.COALITIONS_A_FEATURE * width)
        settings = {"n_samples": coalitions, "background_strategy": "balanced"}
        explainer = KernelSHAP(predictor, training, KernelSHAP.Params.model_validate(settings), 0)
        if isinf(cost := explainer.cost):
            prediction = budget.COST_A_FEATURE * max(width, budget.LEAST_FEATURES)
            cost = min(coalitions, 2**width) * len(explainer.background) * prediction
        rows = rows[: max(int(budget.BUDGET / 2 / max(cost, 1)), 1)]
    values = -sign * explainer.explain(rows).values
    # Production's background is a small sample, which shifts all the values of a feature alike.
    shifts = STANDARD_ERRORS * values.std(axis=0) / np.sqrt(SMALL_BACKGROUND)
    slack = np.hypot(shifts, EXPLAINER_NOISE * values.max(axis=1, keepdims=True))
    return Costs(explainer.name, values, slack, least_share=0.5)
