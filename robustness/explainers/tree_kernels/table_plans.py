"""Which table rows make up each coalition's margins in oblivious trees.

A tree reads few features, so the coalitions fall into few patterns for it, and each pattern needs
one table row. Trees that read few features between them are first summed into a group's rows, so
that a coalition adds one row for each group.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

MAX_COALITIONS = 2**16
MAX_TREE_FEATURES = 47
GROUP_FEATURES = 8
TABLE_ROWS = 3000
"""Rows that are summed in one pass. More would leave the processor's cache."""
TREES_AT_ONCE = 1000


class Patterns(NamedTuple):
    first: np.ndarray
    """Each tree's first pattern, when they are numbered through all trees, and then their count."""
    of_coalition: np.ndarray
    """(trees, coalitions), counted from the tree's first."""
    example: np.ndarray
    """A coalition of each pattern."""


class Sums(NamedTuple):
    """Sum i adds up the table rows `rows[starts[i] : starts[i + 1]]`."""

    starts: np.ndarray
    rows: np.ndarray


class Pass(NamedTuple):
    """A table holds the rows of `trees`, in order, and after them those of `groups`."""

    trees: np.ndarray
    tree_rows: int
    groups: Sums
    coalitions: Sums


def distinct_by_row(features: np.ndarray) -> np.ndarray:
    """Each row's distinct entries, padded with -1."""
    ordered = np.sort(features, axis=1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = -1
    ordered.sort(axis=1)
    return ordered[:, -max(1, (ordered >= 0).sum(axis=1).max()) :]


def group_trees(features: np.ndarray) -> tuple[list[list[int]], np.ndarray]:
    """The trees and the features of each group. The widest tree left takes in its nearest."""
    reads = np.zeros((features.max() + 2, len(features)), dtype=np.int16)
    reads[features.T, np.arange(len(features))] = 1
    reads[-1] = 0
    sizes = reads.sum(axis=0, dtype=np.int16)
    taken = np.zeros(len(features), dtype=np.int16)
    groups: list[list[int]] = []
    unions = np.full((len(features), max(GROUP_FEATURES, features.shape[1])), -1)
    for tree in np.argsort(-sizes, kind="stable").tolist():
        if taken[tree]:
            continue
        members: list[int] = []
        union: set[int] = set()
        extra = sizes + taken  # how many features each tree would bring in
        while not members or len(union) + extra[tree] <= GROUP_FEATURES:
            members.append(tree)
            for feature in set(features[tree].tolist()) - union - {-1}:
                union.add(feature)
                extra -= reads[feature]
            taken[tree] = extra[tree] = 4 * MAX_TREE_FEATURES
            tree = int(extra.argmin())
        unions[len(groups), : len(union)] = sorted(union)
        groups.append(members)
    return groups, unions[: len(groups)]


def find_patterns(taken: np.ndarray, features: np.ndarray) -> Patterns:
    """`taken` is (features, coalitions), with a last row of False for the padding."""
    dtype: Any = np.uint32 if features.shape[1] <= 16 else np.uint64
    bits = taken.astype(dtype)
    numbers, counts, examples = [], [], []
    for start in range(0, len(features), TREES_AT_ONCE):
        batch = features[start : start + TREES_AT_ONCE]
        # Sorting (pattern, coalition) as one number is the quickest way to rank the patterns.
        keys = np.tile(np.arange(taken.shape[1], dtype=dtype), (len(batch), 1))
        for place, feature in enumerate(batch.T):
            keys |= (bits << (16 + place))[feature]
        keys.sort(axis=1)
        coalition = keys.astype(np.uint16)
        is_new = np.ones(keys.shape, dtype=bool)
        is_new[:, 1:] = (keys[:, 1:] ^ keys[:, :-1]) >= MAX_COALITIONS
        number = np.empty_like(coalition)
        np.put_along_axis(number, coalition, is_new.cumsum(axis=1, dtype=np.uint16) - 1, axis=1)
        numbers.append(number)
        counts.append(is_new.sum(axis=1))
        examples.append(coalition[is_new])
    first = np.append(0, np.concatenate(counts).cumsum())
    return Patterns(first, np.concatenate(numbers), np.concatenate(examples))


def batches(rows: np.ndarray) -> list[slice]:
    """Cut items that need these numbers of table rows into runs that about fill a table."""
    table = (rows.cumsum() - rows) // TABLE_ROWS
    return [
        slice(*ends) for ends in pairwise([0, *(np.flatnonzero(np.diff(table)) + 1), len(rows)])
    ]


def plan_passes(groups: list[list[int]], by_tree: Patterns, by_group: Patterns) -> list[Pass]:
    tree_rows, group_rows = np.diff(by_tree.first), np.diff(by_group.first)
    group_rows[[len(members) == 1 for members in groups]] = 0
    needed = group_rows + [tree_rows[members].sum() for members in groups]
    passes = []
    for batch in batches(needed):
        trees = np.concatenate(groups[batch])
        ends = tree_rows[trees].cumsum()
        offsets = iter((ends - tree_rows[trees]).tolist())
        used = int(ends[-1])
        lists, columns = [], []
        for number, members in enumerate(groups[batch], batch.start):
            starts = np.array([next(offsets) for _ in members], dtype=np.uint32)
            if len(members) == 1:
                columns.append(starts + by_tree.of_coalition[members[0]])
                continue
            examples = by_group.example[by_group.first[number] : by_group.first[number + 1]]
            lists.append(starts + by_tree.of_coalition[members][:, examples].T)
            columns.append(np.uint32(used) + by_group.of_coalition[number])
            used += len(examples)
        passes.append(Pass(trees, int(ends[-1]), _sums(lists), _sums([np.column_stack(columns)])))
    return passes


def _sums(blocks: list[np.ndarray]) -> Sums:
    """One sum for each row of each block."""
    lengths = np.concatenate([[0], *(np.full(len(block), block.shape[1]) for block in blocks)])
    rows = np.concatenate([np.empty(0, dtype=np.uint32), *(block.ravel() for block in blocks)])
    return Sums(lengths.cumsum().astype(np.uint32), rows)
