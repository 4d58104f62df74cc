"""Whom the challenger would approve, if it approved as many as the model does."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from monitors.checks.bias.counts import known_groups
from monitors.checks.bias.rates import are_minor
from monitors.checks.challenger.inferred import inferred_ratios
from monitors.checks.challenger.result import (
    ApprovedEventRates,
    GroupRatio,
    SwapCell,
    SwapSet,
    interval_of,
)
from monitors.data.dataset import Dataset
from monitors.data.outcomes.score_bins import POSITIVE, UNLABELLED
from monitors.data.partitions.groups import Groups
from monitors.data.privacy import are_few
from monitors.result_types.rounding import count, rounded
from monitors.stats.intervals import Estimate, Z, divide, exactly, normal_estimate
from monitors.stats.ordered import Ordered
from monitors.stats.parity import against_highest, against_reference
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE, ROWS, SQUARED, WEIGHT
from monitors.stats.tally import Coded
from riskmon_core.levels import find_level

_UNPAIRED = 6
_CELLS = {"both_approve": (1, 1), "swap_in": (0, 1), "swap_out": (1, 0), "both_decline": (0, 0)}


def compare_approvals(risk: np.ndarray, labels: Coded, data: Dataset) -> dict[str, Any]:
    """`risk` is the challenger's, and NaN on rows that lack either score."""
    target, decision, design = data.target, data.sample.outcomes.decision, data.sample.design
    assert decision and target.positive is not None
    approved_class = 1 - target.positive if target.favourable is None else target.favourable
    paired, by_model = ~np.isnan(risk), decision.codes == approved_class
    rate = np.average(by_model[paired], weights=data.sample.side.weights_of(paired))
    demerit = -risk if approved_class == target.positive else risk
    ordered = Ordered.of(demerit, design.weights)
    cut = ordered.quantiles(np.array([rate]))
    below, up_to = ordered.weight_before(cut, "left")[0], ordered.weight_before(cut, "right")[0]
    # Rows that tie at the cut are each approved in part, as a draw among them would on average.
    part = float(np.clip((rate * ordered.total - below) / (up_to - below), 0, 1).round(9))
    place = 3 * by_model + (demerit <= cut[0]) + (demerit < cut[0]).astype(np.uint8)
    places = Coded(np.where(paired, place, _UNPAIRED).astype(np.uint8), _UNPAIRED + 1)
    split = np.array([[1, 1 - part, 0], [0, part, 1]])

    def counts_by(axis: Coded) -> np.ndarray:
        """By the axis, the model's approval and the challenger's."""
        counts = design.undivided.count(axis, places)[0, :, :_UNPAIRED].reshape(-1, 2, 3, 3)
        return np.einsum("amps,cp->amcs", counts, split)

    icc = design.icc_of_shares(places)
    ratios = [
        ratio
        for groups in known_groups(data)
        for ratio in _group_ratios(groups, counts_by(groups.rows)[:-1], icc, data)
    ]
    for inferred in data.memberships:
        ratios += inferred_ratios(inferred, (by_model, split[1].take(place % 3)), paired, icc, data)
    return {
        "approved_class": target.classes[approved_class],
        "approval_rate": rounded(rate),
        "swap_set": _swap_set(counts_by(labels), design.icc_of_shares(labels), data),
        "group_ratios": ratios,
    }


def _swap_set(counts: np.ndarray, icc: float, data: Dataset) -> SwapSet:
    labelled, weights = counts[:UNLABELLED].sum(axis=0), counts[..., WEIGHT].sum(axis=0)
    rates = data.sample.design.whole.share(counts[POSITIVE], labelled, icc).estimate()
    rows = labelled[..., ROWS].round(6)
    # One cell's events would follow from the other three.
    is_telling = are_few(rows).any()
    cells: dict[str, Any] = {
        name: SwapCell(
            n=count(round(weights[at], 2)),
            share=rounded(weights[at] / weights.sum()),
            event_rate=interval_of(rates.at(at)) if rows[at] and not is_telling else None,
        )
        for name, at in _CELLS.items()
    }
    if is_telling or not (rows[1].any() and rows[:, 1].any()):
        return SwapSet(**cells)
    effect = data.sample.design.whole.design_effect(icc)
    return SwapSet(**cells, approved=_approved_event_rates(counts[:UNLABELLED], effect))


def _approved_event_rates(counts: np.ndarray, design_effect: float) -> ApprovedEventRates:
    """From counts by label and both approvals. The rows that both approve cancel out."""
    label, *approvals = np.indices((2, 2, 2))
    is_event, rates, influences = label == POSITIVE, [], []
    for is_approved in approvals:
        weights = counts[..., WEIGHT] * is_approved
        rates.append(weights[is_event].sum() / weights.sum())
        influences.append(is_approved * (is_event - rates[-1]) / weights.sum())
    variance = ((influences[1] - influences[0]) ** 2 * counts[..., SQUARED]).sum() * design_effect
    return ApprovedEventRates(
        score_rate=rounded(rates[0]),
        challenger_rate=rounded(rates[1]),
        difference=interval_of(normal_estimate(rates[1] - rates[0], np.sqrt(variance))),
    )


def _group_ratios(
    groups: Groups, counts: np.ndarray, icc: float, data: Dataset
) -> Iterator[GroupRatio]:
    large = np.flatnonzero(counts[..., ROWS].sum(axis=(1, 2)).round() >= LEAST_ROWS_TO_JUDGE)
    if len(large) < 2:
        return
    candidates = np.flatnonzero(~are_minor(counts[large, ..., WEIGHT].sum(axis=(1, 2))))
    side, names, counts = data.sample.design.whole, [groups.labels[i] for i in large], counts[large]
    totals, declared = counts.sum(axis=(1, 2)), data.params.reference_groups.get(groups.name)
    reference = None if declared is None else find_level(declared, names)
    rates, ratios, influences = [], [], []
    for is_approved in np.indices((2, 2)):
        shares = side.share(counts[:, is_approved == 1].sum(axis=1), totals, icc)
        highest = candidates[shares.value[candidates].round(12).argmax()]
        against = highest if reference is None else reference
        if reference is None:
            estimate = against_highest(shares, candidates).estimate
        else:
            estimate = against_reference(shares, reference).estimate
        rates.append(shares.value)
        ratios.append([exactly(1.0) if i == against else estimate.at(i) for i in range(len(names))])
        influences.append(_ratio_influence(is_approved, shares.value, totals[:, WEIGHT], against))
    variances = np.einsum("rgmc,gmc->r", (influences[1] - influences[0]) ** 2, counts[..., SQUARED])
    margins = Z * np.sqrt(variances * side.design_effect(icc))
    for i, name in enumerate(names):
        gap = ratios[1][i].value - ratios[0][i].value
        yield GroupRatio(
            protected_class=groups.name,
            group=name,
            estimate=None,
            n=round(totals[i, ROWS]),
            score_rate=rounded(rates[0][i]),
            challenger_rate=rounded(rates[1][i]),
            score_ratio=interval_of(ratios[0][i]),
            challenger_ratio=interval_of(ratios[1][i]),
            ratio_difference=interval_of(Estimate(gap, gap - margins[i], gap + margins[i])),
        )


def _ratio_influence(
    is_approved: np.ndarray, rates: np.ndarray, weights: np.ndarray, against: int
) -> np.ndarray:
    """On each group's ratio, of one row in each group and cell: the delta method."""
    on_rate = (is_approved - rates[:, None, None]) / weights[:, None, None]
    slopes = np.eye(len(rates))
    slopes[:, against] -= divide(rates, rates[against])
    return divide(slopes, rates[against])[..., None, None] * on_rate
