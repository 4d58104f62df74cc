"""Margins of all mixed rows in oblivious trees, without building a mixed row.

A tree reads few features, so the coalitions fall into few patterns for it. For each pattern one
table row holds the leaf values of the row mixed with every donor, and a coalition's margins are the
sum of its patterns' rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustness.explainers.lanes import DONORS, differ, kernel, load_donors, store
from robustness.explainers.statistic_bits import StatisticBits
from robustness.explainers.tree_links import FixedPoint, sum_logistic_across
from robustness.models.trees import ObliviousTrees

MAX_COALITIONS = 2**16
MAX_TREE_FEATURES = 47
TABLE_ROWS = 900
"""Rows that are summed in one pass: with 32-bit leaves they fit a core's own cache."""
MIN_TABLE_TREES = 8
PLANNED_TREES = 500


class Plan(NamedTuple):
    first_pattern: np.ndarray
    """Patterns are numbered through all trees."""
    pattern: np.ndarray
    """(trees, coalitions), counted from the tree's first."""
    own_levels: np.ndarray
    """By pattern: the plain levels at which the row's answer counts, as bits."""
    bit_rows: np.ndarray
    """By pattern: where `StatisticBits` puts the bits of each other level."""


class State(NamedTuple):
    leaves: np.ndarray
    """By tree: the row's answers at the plain levels."""
    parts: np.ndarray
    """What its features add to the hashes of the combinations."""


class LeafTables:
    """Margins are laid out as (blocks of donors, coalitions, DONORS)."""

    path = "oblivious_trees"

    def __init__(
        self, trees: ObliviousTrees, sources: np.ndarray, fixed: FixedPoint, donors: np.ndarray
    ) -> None:
        self._trees = trees
        self._values = fixed.round(trees.value)
        self._first_leaf = trees.first_leaf.astype(np.uint64)
        self._statistics = StatisticBits(trees, sources)
        self._level_feature = np.append(sources[trees.splits.column], -1)[trees.split]
        self._features = _distinct_by_row(
            np.hstack([self._level_feature, self._statistics.features])
        )
        self._donor_count = len(donors)
        padded = np.resize(donors, (-(-len(donors) // DONORS) * DONORS, donors.shape[1]))
        self._present = (
            (np.arange(len(padded)) < len(donors)).astype(np.float32).reshape(-1, DONORS)
        )
        self._donors = [
            State(*(np.ascontiguousarray(field.T) for field in self._read(block)))
            for block in np.split(padded, len(self._present))
        ]

    def suits(self, coalitions: int) -> bool:
        is_narrow = self._features.shape[1] <= MAX_TREE_FEATURES
        return coalitions <= MAX_COALITIONS and is_narrow and self._statistics.is_small

    def read(self, inputs: np.ndarray) -> Iterator[State]:
        step = max(1, (1 << 18) // self._trees.split.size)
        for start in range(0, len(inputs), step):
            yield from map(State, *self._read(inputs[start : start + step]))

    def _read(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        holds = self._trees.splits.decide(inputs)
        answers = np.zeros((len(inputs), holds.shape[1] + 1), dtype=np.uint16)
        answers[:, :-1] = holds
        leaves = np.zeros((len(inputs), len(self._first_leaf)), dtype=np.uint16)
        for level, split in enumerate(self._trees.split.T):
            leaves |= answers.take(split, axis=1) << level
        return leaves, self._statistics.parts(inputs, holds)

    def plan(self, masks: np.ndarray) -> Plan:
        taken = np.vstack([masks.T, np.zeros(len(masks), dtype=bool)])  # feature -1 is never taken
        pieces = [
            _find_patterns(taken, self._features[start : start + PLANNED_TREES])
            for start in range(0, len(self._features), PLANNED_TREES)
        ]
        pattern, counts, example = (np.concatenate(piece) for piece in zip(*pieces, strict=True))
        tree = np.repeat(np.arange(len(counts)), counts)
        own_levels = np.zeros(len(tree), dtype=np.uint16)
        for level, feature in enumerate(self._level_feature.T):
            own_levels |= taken[feature[tree], example].astype(np.uint16) << level
        bit_rows = self._statistics.rows(taken, tree, example)
        return Plan(np.append(0, counts.cumsum()), pattern, own_levels, bit_rows)

    def margins(self, plan: Plan, row: State) -> np.ndarray:
        shape = (len(self._donors), plan.pattern.shape[1], DONORS)
        margins = np.zeros(shape, dtype=self._values.dtype)
        self._add(plan, np.arange(len(row.leaves)), row, None, margins, margins)
        return margins

    def shift(self, plan: Plan, row: State, margins: np.ndarray, near: State) -> np.ndarray:
        """The neighbour's margins, which are `margins` itself if no tree tells the two apart."""
        moved = row.leaves != near.leaves
        self._statistics.mark_moved(row.parts, near.parts, moved)
        if not len(trees := np.flatnonzero(moved)):
            return margins
        shifted = np.empty_like(margins)
        self._add(plan, trees, near, row, margins, shifted)
        return shifted

    def by_coalition(self, margins: np.ndarray) -> np.ndarray:
        return margins.swapaxes(0, 1).reshape(margins.shape[1], -1)[:, : self._donor_count]

    def sum_logistic(
        self, margins: np.ndarray, slope: np.float32, offset: np.float32
    ) -> np.ndarray:
        sums = np.zeros(margins.shape[1])
        for block, present in zip(margins, self._present, strict=True):
            sum_logistic_across(block, slope, offset, present, sums)
        return sums

    def _add(
        self,
        plan: Plan,
        trees: np.ndarray,
        new: State,
        old: State | None,
        before: np.ndarray,
        after: np.ndarray,
    ) -> None:
        patterns = len(plan.own_levels)
        rows = max(TABLE_ROWS, MIN_TABLE_TREES * patterns // len(plan.pattern))
        table = np.empty((rows + plan.pattern.shape[1], DONORS), dtype=self._values.dtype)
        for block, donors in enumerate(self._donors):
            new_bits = self._statistics.bits(trees, new.parts, donors.parts)
            old_bits = self._statistics.bits(trees, old.parts, donors.parts) if old else new_bits
            _add_trees(
                trees,
                *plan,
                self._first_leaf,
                self._values,
                self._statistics.levels_by_tree,
                donors.leaves,
                new.leaves,
                new_bits,
                old is not None,
                (old or new).leaves,
                old_bits,
                before[block],
                after[block],
                table,
                rows,
                np.empty(patterns, dtype=np.int32),
                np.empty(len(trees) + 1, dtype=np.int32),
                np.empty((2, DONORS), dtype=np.uint16),
            )


def _distinct_by_row(features: np.ndarray) -> np.ndarray:
    """Each row's distinct entries, padded with -1."""
    ordered = np.sort(features, axis=1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = -1
    ordered.sort(axis=1)
    return ordered[:, -max(1, (ordered >= 0).sum(axis=1).max()) :]


def _find_patterns(taken: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each coalition's pattern in each tree, the patterns' number by tree, and a coalition each."""
    dtype = np.uint32 if features.shape[1] <= 16 else np.uint64
    bits = taken.astype(dtype)
    keys = np.tile(np.arange(taken.shape[1], dtype=dtype), (len(features), 1))
    for place, feature in enumerate(features.T):
        keys |= (bits << (16 + place))[feature]
    keys.sort(axis=1)
    coalition = keys.astype(np.uint16)
    is_new = np.ones(keys.shape, dtype=bool)
    is_new[:, 1:] = (keys[:, 1:] ^ keys[:, :-1]) >= MAX_COALITIONS
    pattern = np.empty_like(coalition)
    np.put_along_axis(pattern, coalition, is_new.cumsum(axis=1, dtype=np.uint16) - 1, axis=1)
    return pattern, is_new.sum(axis=1), coalition[is_new]


@kernel
def _add_trees(
    trees: np.ndarray,
    first_pattern: np.ndarray,
    pattern: np.ndarray,
    own_levels: np.ndarray,
    bit_rows: np.ndarray,
    first_leaf: np.ndarray,
    values: np.ndarray,
    statistic_levels: np.ndarray,
    donor_leaves: np.ndarray,
    new_leaves: np.ndarray,
    new_bits: np.ndarray,
    has_old: bool,
    old_leaves: np.ndarray,
    old_bits: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    table: np.ndarray,
    table_rows: int,
    place: np.ndarray,
    picked: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """`after` = `before` + what `trees` give the new row - what they gave the old one."""
    start = 0
    while start < len(trees):
        stop, used = start, 0
        while stop < len(trees) and used < table_rows:
            tree = trees[stop]
            first = first_leaf[tree]
            for number in range(first_pattern[tree], first_pattern[tree + 1]):
                own = own_levels[number]
                shared = load_donors(donor_leaves, tree * DONORS) & ~own
                new, old = shared | (new_leaves[tree] & own), shared | (old_leaves[tree] & own)
                for level in range(statistic_levels[tree]):
                    new = new | load_donors(new_bits, bit_rows[number, level] * DONORS)
                    old = old | load_donors(old_bits, bit_rows[number, level] * DONORS)
                if has_old and not differ(new, old):
                    place[number] = -1
                    continue
                store(leaves, 0, new)
                if has_old:
                    store(leaves, DONORS, old)
                    for donor in range(DONORS):
                        gained = values[first + leaves[0, donor]]
                        table[used, donor] = gained - values[first + leaves[1, donor]]
                else:
                    for donor in range(DONORS):
                        table[used, donor] = values[first + leaves[0, donor]]
                place[number] = used * DONORS
                used += 1
            stop += 1

        for coalition in range(len(after)):
            count = np.uint64(0)
            for position in range(start, stop):  # no branch: it could not be predicted
                tree = trees[np.uint64(position)]
                row = place[
                    np.uint64(first_pattern[np.uint64(tree)] + pattern[np.uint64(tree), coalition])
                ]
                picked[count] = row
                count += np.uint64(row >= 0)
            total = load_donors(before, coalition * DONORS)
            for pick in range(count):
                total = total + load_donors(table, picked[pick])
            store(after, coalition * DONORS, total)
        start, before = stop, after
