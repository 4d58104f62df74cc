"""Each protected group, and each pair of groups, counted once by label and decision."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from monitors.data.dataset import Dataset
from monitors.data.groups import Groups
from monitors.stats.tally import Coded, tally


@dataclass(frozen=True)
class GroupCounts:
    classes: tuple[str, ...]
    """One protected class, or the two of a pair."""
    groups: list[tuple[str, ...]]
    weights: np.ndarray
    """By group, label and decision, of scored rows. The last label means that there is none yet."""
    squared_weights: np.ndarray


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

    def count(*classes: Groups) -> GroupCounts:
        def by_group(weights: np.ndarray | None) -> np.ndarray:
            table = tally(*(groups.rows for groups in classes), outcome, weights=weights)
            return table[(slice(-1),) * len(classes)].reshape(-1, 3, 3)[..., :2]

        weights = by_group(data.sample.weights)
        squares = data.sample.side.squared_weights
        return GroupCounts(
            tuple(own.name for own in classes),
            [
                tuple(own.labels[i] for own, i in zip(classes, cell, strict=True))
                for cell in np.ndindex(*(len(own.labels) for own in classes))
            ],
            weights,
            weights if squares is None else by_group(squares),
        )

    usable = [groups for groups in data.groups if groups.labels]
    return [*map(count, usable), *(count(*pair) for pair in combinations(usable, 2))]
