"""Each protected group, and each pair of groups, counted by label and decision."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from monitors.data.dataset import Dataset
from monitors.data.partitions.groups import Groups
from monitors.data.sampling.design import SamplingDesign
from monitors.stats.ordered import Ordered
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE
from monitors.stats.tally import Coded, tally

MOST_GROUPS_IN_A_PAIR = 100
PLAUSIBLE_RATES = np.array([0.1, 0.25, 0.5])
"""Without a known cut, the rarer decision is given to each of these shares of the rows in turn."""
NO_LABEL = 2


@dataclass(frozen=True)
class GroupCounts:
    classes: tuple[str, ...]
    """One protected class, or the two of a pair."""
    groups: list[tuple[str, ...]]
    counts: np.ndarray
    """Of scored rows, by part, cut, group, label and decision. A pair has the one whole part.

    The first cut gives the decisions as they are. Any others are the plausible ones.
    """
    icc: np.ndarray
    """By group."""
    unknown: tuple[int, ...]
    """Those of the groups that stand for no answer."""


def known_groups(data: Dataset) -> list[Groups]:
    """Bands of a probability are no groups, though ModelOp's keys have them."""
    inferred = {groups.name for groups in data.memberships}
    return [groups for groups in data.groups if groups.labels and groups.name not in inferred]


def protected_classes(data: Dataset) -> list[Groups]:
    """The same, with the values that stand for no answer, whose rates are shown."""
    return [groups.with_unknown for groups in known_groups(data)]


def decisions_by_cut(data: Dataset) -> list[Coded]:
    """For a multiclass model, decisions are 1 for the favourable class and 0 for the others."""
    target, decision = data.target, data.sample.outcomes.decision
    if not decision or (target.task != "binary" and target.favourable is None):
        return []
    if target.task != "binary":
        is_favourable = np.append(np.arange(len(target.classes)) == target.favourable, 2)
        decision = Coded(is_favourable.astype(np.uint8).take(decision.codes), 3)
    return [decision, *_at_plausible_cuts(data)]


def count_groups(data: Dataset) -> list[GroupCounts]:
    design, usable = data.sample.design, known_groups(data)
    if not usable or not (decisions := decisions_by_cut(data)):
        return []
    label = data.sample.outcomes.label if data.target.task == "binary" else None
    label = label or Coded(np.full(design.n_rows, NO_LABEL, np.uint8), 3)
    outcomes = [label.crossed(each) for each in decisions]
    icc = max(map(design.icc_of_shares, decisions))

    def count(rows: Coded, design: SamplingDesign) -> tuple[np.ndarray, np.ndarray]:
        table = np.stack([design.count(rows, outcome) for outcome in outcomes], axis=1)[:, :, :-1]
        table = table.reshape(*table.shape[:3], 3, 3, 3)[..., :2, :]
        return table, icc * design.relative_cluster_sizes(rows)[:-1]

    counted = [
        GroupCounts(
            (groups.name,),
            [(name,) for name in groups.labels],
            *count(groups.rows, design),
            groups.unknown,
        )
        for groups in protected_classes(data)
    ]
    for first, second in combinations(usable, 2):
        names, rows = _largest_pairs(first, second)
        if len(names) > 1:
            counted.append(
                GroupCounts((first.name, second.name), names, *count(rows, design.undivided), ())
            )
    return counted


def _at_plausible_cuts(data: Dataset) -> list[Coded]:
    risk = data.sample.outcomes.risk
    if not data.target.is_cut_assumed or risk is None or np.isnan(risk).all():
        return []
    ordered = Ordered.of(risk, data.sample.weights)
    probability = data.sample.outcomes.probability
    is_rare = probability is None or np.nanmean(probability) < 0.5
    cuts = np.unique(ordered.quantiles(1 - PLAUSIBLE_RATES if is_rare else PLAUSIBLE_RATES))
    # A cut at the highest value would select nobody, so the value itself is selected.
    cuts = np.unique(np.where(cuts < ordered.values[-1], cuts, np.nextafter(cuts, -1)))
    return [
        Coded(
            np.where(np.isnan(risk), 2, (risk > cut) == data.target.positive).astype(np.uint8),
            3,
        )
        for cut in cuts
    ]


def _largest_pairs(first: Groups, second: Groups) -> tuple[list[tuple[str, ...]], Coded]:
    """The names of the pairs that are large enough, and each row's pair or the last code."""
    crossed = first.rows.crossed(second.rows)
    sizes = tally(crossed).reshape(first.rows.size, -1)
    sizes[-1] = sizes[:, -1] = 0
    largest = np.argsort(-sizes, axis=None, kind="stable")[:MOST_GROUPS_IN_A_PAIR]
    kept = np.sort(largest[sizes.flat[largest] >= LEAST_ROWS_TO_JUDGE])
    recode = np.full(crossed.size, len(kept), np.uint8)
    recode[kept] = np.arange(len(kept))
    names: list[tuple[str, ...]] = [
        (first.labels[i], second.labels[j])
        for i, j in zip(*np.unravel_index(kept, sizes.shape), strict=True)
    ]
    return names, Coded(recode.take(crossed.codes), len(kept) + 1)
