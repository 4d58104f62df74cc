"""Each protected group, and each pair of groups, counted once by label and decision."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from monitors.counting.tally import BLOCK, Coded, tally
from monitors.inputs.dataset import Dataset
from monitors.inputs.groups import Groups


@dataclass(frozen=True)
class GroupCounts:
    classes: tuple[str, ...]
    """One protected class, or the two of a pair."""
    groups: list[tuple[str, ...]]
    weights: np.ndarray
    """By group, label and decision, of scored rows. The last label means that there is none yet."""
    squared_weights: np.ndarray
    first_met: list[int]
    """The groups in the order of their first row that counts in ModelOp's tests."""
    daily_weights: np.ndarray | None = None


def count_groups(data: Dataset) -> list[GroupCounts]:
    """For a multiclass model, decisions are 1 for the favourable class and 0 for the others."""
    label, decision = data.sample.outcomes.label, data.sample.outcomes.decision
    target = data.target
    if not decision or (target.task != "binary" and target.favourable is None):
        return []
    if target.task != "binary":
        is_favourable = np.append(np.arange(len(target.classes)) == target.favourable, 2)
        label, decision = None, Coded(is_favourable.astype(np.uint8).take(decision.codes), 3)
    outcome = (label or Coded(np.full(len(decision.codes), 2, np.uint8), 3)).crossed(decision)
    # Where there are labels, ModelOp's tests use only the rows that have one.
    counts = decision.codes < 2
    if label and (with_label := counts & (label.codes < 2)).any():
        counts = with_label

    def count(*classes: Groups) -> GroupCounts:
        def by_group(weights: np.ndarray | None, *first: Coded) -> np.ndarray:
            table = tally(*first, *(own.rows for own in classes), outcome, weights=weights)
            known = table[(slice(-1),) * (table.ndim - 1)]
            return known.reshape(*known.shape[: len(first)], -1, 3, 3)[..., :2]

        weights, is_single = by_group(data.sample.weights), len(classes) == 1
        squares = data.sample.side.squared_weights
        return GroupCounts(
            tuple(own.name for own in classes),
            [
                tuple(own.labels[i] for own, i in zip(classes, cell, strict=True))
                for cell in np.ndindex(*(len(own.labels) for own in classes))
            ],
            weights,
            weights if squares is None else by_group(squares),
            _first_met(classes[0], counts) if is_single else [],
            by_group(data.sample.weights, data.days.rows) if is_single and data.days else None,
        )

    usable = [groups for groups in data.groups if groups.labels]
    return [*map(count, usable), *(count(*pair) for pair in combinations(usable, 2))]


def _first_met(groups: Groups, counts: np.ndarray) -> list[int]:
    met: dict[int, None] = {len(groups.labels): None}
    for start in range(0, len(counts), BLOCK):
        rows = slice(start, start + BLOCK)
        codes, first = np.unique(groups.rows.codes[rows][counts[rows]], return_index=True)
        met |= dict.fromkeys(codes[np.argsort(first)].tolist())
        if len(met) == groups.rows.size:
            break
    return list(met)[1:]
