"""Margins of all mixed rows in oblivious trees, without building a mixed row.

For each pattern of a tree, one table row holds the leaf values of the row mixed with every donor.
A coalition's margins are a sum of such rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustness.explainers.tree_kernels.curves import Lines, sum_logistic_across
from robustness.explainers.tree_kernels.lanes import DONORS, is_any_set, load_donors, store
from robustness.explainers.tree_kernels.links import FixedPoint
from robustness.explainers.tree_kernels.scratch import Scratch, aligned
from robustness.explainers.tree_kernels.statistic_bits import StatisticBits
from robustness.explainers.tree_kernels.table_plans import (
    MAX_COALITIONS,
    MAX_TREE_FEATURES,
    TABLE_ROWS,
    Pass,
    Patterns,
    batches,
    distinct_by_row,
    find_patterns,
    group_trees,
    plan_passes,
)
from robustness.models.compiling import kernel
from robustness.models.trees import ObliviousTrees

UNCHANGED = np.uint32(2**32 - 1)


class TablePlan(NamedTuple):
    patterns: Patterns
    own_levels: np.ndarray
    """By pattern: the plain levels at which the row's answer counts, as bits."""
    bit_rows: np.ndarray
    """By pattern: where `StatisticBits` puts the bits of each other level."""
    passes: list[Pass]
    table_rows: int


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
        self._scratch = Scratch()
        self._values = fixed.round(trees.value)
        self._first_leaf = trees.first_leaf.astype(np.uint64)
        self._statistics = StatisticBits(trees, sources)
        self._level_feature = np.append(sources[trees.splits.column], -1)[trees.split]
        self._features = distinct_by_row(
            np.hstack([self._level_feature, self._statistics.features])
        )
        self._groups, self._group_features = group_trees(self._features)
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

    def plan(self, masks: np.ndarray) -> TablePlan:
        taken = np.vstack([masks.T, np.zeros(len(masks), dtype=bool)])  # feature -1 is never taken
        patterns = find_patterns(taken, self._features)
        example = patterns.example
        tree = np.repeat(np.arange(len(self._features)), np.diff(patterns.first))
        own_levels = np.zeros(len(tree), dtype=np.uint16)
        for level, feature in enumerate(self._level_feature.T):
            own_levels |= taken[feature[tree], example].astype(np.uint16) << level
        bit_rows = self._statistics.rows(taken, tree, example)
        passes = plan_passes(self._groups, patterns, find_patterns(taken, self._group_features))
        rows = max(one.tree_rows + len(one.groups.starts) for one in passes)
        return TablePlan(patterns, own_levels, bit_rows, passes, max(rows, TABLE_ROWS + len(masks)))

    def margins(self, plan: TablePlan, row: State) -> np.ndarray:
        shape = (len(self._donors), plan.patterns.of_coalition.shape[1], DONORS)
        margins = aligned(shape, self._values.dtype)
        table = self._scratch.get("table", (plan.table_rows, DONORS), margins.dtype)
        nothing = table[:0]
        for block, donors in zip(margins, self._donors, strict=True):
            bits = self._statistics.bits("new", np.arange(len(row.leaves)), row.parts, donors.parts)
            for number, step in enumerate(plan.passes):
                self._fill(plan, step.trees, donors, (row.leaves, bits), None, table)
                _sum_rows(*step.groups, table, nothing, table[step.tree_rows :])
                _sum_rows(*step.coalitions, table, block if number else nothing, block)
        return margins

    def shift(
        self, plan: TablePlan, row: State, margins: np.ndarray, near: State
    ) -> np.ndarray | None:
        """The neighbour's margins, until the next call: None if no tree has moved."""
        moved = row.leaves != near.leaves
        self._statistics.mark_moved(row.parts, near.parts, moved)
        trees = moved.nonzero()[0]
        if not len(trees):
            return None
        if len(trees) > 1.5 * len(self._groups) + len(moved) / 8:  # afresh is less work
            return self.margins(plan, near)
        first, pattern, _ = plan.patterns
        sizes = first[trees + 1] - first[trees]
        runs = batches(sizes) if sizes.sum() > TABLE_ROWS else [slice(None)]
        shifted = self._scratch.get("shifted", margins.shape, margins.dtype)
        table = self._scratch.get("table", (plan.table_rows, DONORS), margins.dtype)
        starts = np.empty(pattern.shape[1] + 1, dtype=np.uint32)
        for before, after, donors in zip(margins, shifted, self._donors, strict=True):
            new, old = (
                (state.leaves, self._statistics.bits(name, trees, state.parts, donors.parts))
                for name, state in (("new", near), ("old", row))
            )
            for run in runs:
                places = self._fill(plan, trees[run], donors, new, old, table)
                rows = np.empty(len(starts) * len(trees[run]), dtype=np.uint32)
                offsets = sizes[run].cumsum() - sizes[run]
                _list_changes(places, offsets.astype(np.uint32), pattern[trees[run]], starts, rows)
                _sum_rows(starts, rows, table, before, after)
                before = after
        return shifted

    def by_coalition(self, margins: np.ndarray) -> np.ndarray:
        return margins.swapaxes(0, 1).reshape(margins.shape[1], -1)[:, : self._donor_count]

    def sum_logistic(self, margins: np.ndarray, lines: Lines) -> np.ndarray:
        sums = np.zeros(margins.shape[1])
        for block, present in zip(margins, self._present, strict=True):
            sum_logistic_across(block, lines, present, sums)
        return sums

    def _fill(
        self,
        plan: TablePlan,
        trees: np.ndarray,
        donors: State,
        new: tuple[np.ndarray, np.ndarray],
        old: tuple[np.ndarray, np.ndarray] | None,
        table: np.ndarray,
    ) -> np.ndarray:
        """`new` and `old` are a row's leaves and bits. Returns each pattern's row in the table."""
        places = np.empty(len(table), dtype=np.uint32)
        _fill_table(
            trees,
            plan.patterns.first,
            plan.own_levels,
            plan.bit_rows,
            self._statistics.levels_by_tree,
            self._first_leaf,
            self._values,
            donors.leaves,
            *new,
            old is not None,
            *(old or new),
            np.empty((2, DONORS), dtype=np.uint16),
            table,
            places,
        )
        return places


@kernel
def _fill_table(
    trees: np.ndarray,
    first_pattern: np.ndarray,
    own_levels: np.ndarray,
    bit_rows: np.ndarray,
    statistic_levels: np.ndarray,
    first_leaf: np.ndarray,
    values: np.ndarray,
    donor_leaves: np.ndarray,
    new_leaves: np.ndarray,
    new_bits: np.ndarray,
    has_old: bool,
    old_leaves: np.ndarray,
    old_bits: np.ndarray,
    leaves: np.ndarray,
    table: np.ndarray,
    places: np.ndarray,
) -> None:
    """One row a pattern: the new row's leaf values, less the old row's. No change takes no row."""
    seen = used = 0
    for tree in trees:
        first = first_leaf[tree]
        for pattern in range(first_pattern[tree], first_pattern[tree + 1]):
            from_row = own_levels[pattern]
            shared = load_donors(donor_leaves, tree * DONORS) & ~from_row
            new, old = (
                shared | (new_leaves[tree] & from_row),
                shared | (old_leaves[tree] & from_row),
            )
            for level in range(statistic_levels[tree]):
                new = new | load_donors(new_bits, bit_rows[pattern, level] * DONORS)
                old = old | load_donors(old_bits, bit_rows[pattern, level] * DONORS)
            seen += 1
            if has_old and not is_any_set(new ^ old):
                places[seen - 1] = UNCHANGED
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
            places[seen - 1] = used
            used += 1


@kernel
def _list_changes(
    places: np.ndarray,
    offsets: np.ndarray,
    pattern: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
) -> None:
    count = np.uint64(0)
    starts[0] = 0
    for coalition in range(pattern.shape[1]):
        for tree in range(len(pattern)):
            row = places[offsets[tree] + pattern[tree, coalition]]
            rows[count] = row
            count += np.uint64(row != UNCHANGED)  # a branch here could not be predicted
        starts[coalition + 1] = count


@kernel
def _sum_rows(
    starts: np.ndarray, rows: np.ndarray, table: np.ndarray, before: np.ndarray, after: np.ndarray
) -> None:
    """Each row of `after` is a sum of table rows, on top of `before` unless that is empty."""
    for number in range(len(starts) - 1):
        start = np.uint64(starts[number])
        if len(before):
            total = load_donors(before, number * DONORS)
        else:
            total = load_donors(table, rows[start] * DONORS)
            start += np.uint64(1)
        for at in range(start, np.uint64(starts[number + 1])):
            total = total + load_donors(table, rows[at] * DONORS)
        store(after, number * DONORS, total)
