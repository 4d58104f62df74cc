"""Margins of all mixed rows in trees of any shape, without building a mixed row.

The row and a donor part ways at few nodes of a tree. Each such fork divides a bit set of coalitions
in two, so each leaf that is reached gives one term: a set, and the amount to add to its margins.
A word of donors goes through a tree together, and a node costs only those that leave the row.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from robustness.explainers.tree_kernels.curves import Lines, sum_logistic_down
from robustness.explainers.tree_kernels.lanes import (
    SPAN,
    WORD,
    add_where,
    is_any_set,
    load_span,
    load_word,
    lowest_bit,
    store,
)
from robustness.explainers.tree_kernels.links import FixedPoint
from robustness.explainers.tree_kernels.scratch import Scratch, aligned
from robustness.models.compiling import kernel
from robustness.models.trees import LEAF, Forest

MAX_DECISIONS = 1 << 32
MAX_SET_BYTES = 1 << 28
TERMS_A_PASS = 16
"""A donor's terms that are summed in one pass. More would push the bit sets out of the cache."""
EVERYONE, NOBODY, ONE = np.uint64(2**64 - 1), np.uint64(0), np.uint64(1)


class WalkPlan(NamedTuple):
    takes: np.ndarray
    """For each feature, the coalitions that take it from the row, as a bit set of whole spans."""
    words: int
    """Those that hold a coalition."""


def _node_type(value: type) -> np.dtype:
    return np.dtype(
        [("children", np.int32, 2), ("feature", np.uint32), ("value", value)], align=True
    )


class TreeWalks:
    """Margins are laid out as (donors, coalitions rounded up to whole words)."""

    path = "tree_walks"

    def __init__(
        self, forest: Forest, sources: np.ndarray, fixed: FixedPoint, donors: np.ndarray
    ) -> None:
        self._forest = forest
        self._scratch = Scratch()
        self._dtype = fixed.dtype
        self._nodes = nodes = np.empty(len(forest.value), dtype=_node_type(fixed.dtype))
        nodes["children"], nodes["value"] = forest.children, fixed.round(forest.value)
        nodes["feature"] = sources[forest.splits.column]
        levels = forest.levels()
        inner = np.concatenate(levels)
        self._parent = np.full(len(nodes), LEAF, dtype=np.int32)
        self._parent[forest.children[inner]] = inner[:, None]
        self._is_in_tree = np.zeros(len(nodes), dtype=bool)  # a file may hold loose nodes
        self._is_in_tree[inner] = True
        self._depth = len(levels)
        self._donor_count = len(donors)
        self._fits = len(donors) * len(nodes) <= MAX_DECISIONS
        # By node, the donors for which its condition holds, in words.
        self._donors = np.zeros((-(-len(donors) // WORD) * self._fits, len(nodes)), dtype=np.uint64)
        for number, ways in enumerate(self.read(donors) if self._fits else ()):
            self._donors[number // WORD] |= ways.astype(np.uint64) << np.uint64(number % WORD)

    def suits(self, coalitions: int) -> bool:
        sets = (self._depth + TERMS_A_PASS) * min(self._donor_count, WORD)
        return self._fits and sets * coalitions // 8 <= MAX_SET_BYTES

    def read(self, inputs: np.ndarray) -> Iterator[np.ndarray]:
        """For each row, the way that it takes at every node."""
        step = max(1, (1 << 17) // len(self._nodes))
        for start in range(0, len(inputs), step):
            yield from self._forest.splits.decide(inputs[start : start + step]).view(np.uint8)

    def plan(self, masks: np.ndarray) -> WalkPlan:
        words = -(-len(masks) // WORD)
        padded = np.pad(masks.T, [(0, 0), (0, -len(masks) % (WORD * SPAN))], mode="edge")
        takes = aligned((len(padded), padded.shape[1] // WORD), np.uint64)
        takes.view(np.uint8)[:] = np.packbits(padded, axis=1, bitorder="little")
        return WalkPlan(takes, words)

    def margins(self, plan: WalkPlan, row: np.ndarray) -> np.ndarray:
        margins = aligned((self._donor_count, plan.words * WORD), self._dtype)
        margins[:] = 0
        return self._add(plan, self._forest.roots, False, row, row, margins)

    def shift(
        self, plan: WalkPlan, row: np.ndarray, margins: np.ndarray, near: np.ndarray
    ) -> np.ndarray | None:
        """The neighbour's margins, until the next call: None if no node has flipped."""
        flipped = np.flatnonzero(row != near)
        flipped = flipped[self._is_in_tree[flipped]]
        if not len(flipped):
            return None
        shifted = self._scratch.get("shifted", margins.shape, margins.dtype)
        shifted[:] = margins
        return self._add(plan, flipped, True, row, near, shifted)

    def by_coalition(self, margins: np.ndarray) -> np.ndarray:
        return margins.T

    def sum_logistic(self, margins: np.ndarray, lines: Lines) -> np.ndarray:
        sums = np.zeros(margins.shape[1])
        sum_logistic_down(margins, lines, sums)
        return sums

    def _add(
        self,
        plan: WalkPlan,
        tops: np.ndarray,
        are_flipped: bool,
        row: np.ndarray,
        near: np.ndarray,
        margins: np.ndarray,
    ) -> np.ndarray:
        width, forks, together = plan.takes.shape[1], self._depth + 2, min(len(margins), WORD)
        for word, ways in enumerate(self._donors):
            _add_subtrees(
                tops,
                are_flipped,
                self._nodes,
                self._parent,
                plan.takes,
                row,
                near,
                ways,
                margins[word * WORD : (word + 1) * WORD],
                self._scratch.get("sets", (forks, together, width), np.uint64),
                np.empty((forks, 2), dtype=np.uint64),
                self._scratch.get("terms", (together, TERMS_A_PASS + 1, width), np.uint64),
                np.zeros((together, TERMS_A_PASS + 1), dtype=self._dtype),
                np.zeros((4, WORD), dtype=np.int64),
            )
        return margins


@kernel
def _add_subtrees(
    tops: np.ndarray,
    are_flipped: bool,
    nodes: np.ndarray,
    parent: np.ndarray,
    takes: np.ndarray,
    row: np.ndarray,
    near: np.ndarray,
    ways: np.ndarray,
    margins: np.ndarray,
    sets: np.ndarray,
    pending: np.ndarray,
    terms: np.ndarray,
    amounts: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Add the trees under `tops` or, at nodes where `near` leaves `row`, swap one for the other.

    Flips are applied from the top down: above a node the neighbour's ways hold already, and below
    it the row's still do. `pending` is a stack of nodes, each with the donors that have yet to go
    on from it, and `sets` has their coalitions. A donor's first term takes what is not needed.
    """
    _, together, width = sets.shape
    counts, for_all, references, previous = tallies[0], tallies[1], tallies[2], tallies[3]
    nobody, floor = load_span(takes, 0) & 0, together * width
    for position in range(len(tops)):
        top = np.uint64(tops[position])
        donors = _donors_reaching(top, nodes, parent, near, ways) & EVERYONE >> np.uint64(
            WORD - len(margins)
        )
        if not donors:
            continue
        # The coalitions whose mix with each donor gets to the top, and follows the row there.
        node, left = top, donors
        while left:
            here, left = np.int64(lowest_bit(left)) * width, left & left - ONE
            for at in range(0, width, SPAN):
                at_top = load_span(takes, nodes[top].feature * width + at)
                store(sets, here + at, at_top | (NOBODY if are_flipped else EVERYONE))
        while parent[node] != LEAF:
            above = np.uint64(parent[node])
            left = donors & (~ways[above] if near[above] else ways[above])
            invert = NOBODY if nodes[above].children[near[above]] == np.int64(node) else EVERYONE
            while left:
                here, left = np.int64(lowest_bit(left)) * width, left & left - ONE
                for at in range(0, width, SPAN):
                    taking = load_span(takes, nodes[above].feature * width + at) ^ invert
                    store(sets, here + at, load_span(sets, here + at) & taking)
            node = above
        pending[0, 0], pending[0, 1], level = top, donors, 0
        if are_flipped:  # the same coalitions gain one subtree, and then lose the other
            left = donors
            while left:
                here, left = np.int64(lowest_bit(left)) * width, left & left - ONE
                for at in range(0, width, SPAN):
                    store(sets, floor + here + at, load_span(sets, here + at))
            pending[0, 0] = nodes[top].children[row[top]]
            pending[1, 0], pending[1, 1], level = nodes[top].children[near[top]], donors, 1

        without_reference, from_zero, with_term, sign = donors, NOBODY, NOBODY, 1
        while level >= 0:
            if are_flipped and level == 0 and sign == 1:
                sign, with_term = -1, NOBODY
            node, donors = pending[level, 0], pending[level, 1]
            while donors and nodes[node].children[0] != LEAF:
                # Those that leave the row go first, and the row's side waits underneath.
                way, start = row[node], nodes[node].feature * width
                left = donors & (ways[node] ^ (NOBODY - np.uint64(way)))
                with_row, apart = donors ^ left, NOBODY
                while left:
                    donor, left = lowest_bit(left), left & left - ONE
                    here = level * floor + np.int64(donor) * width
                    taking_any = staying_any = nobody
                    for at in range(0, width, SPAN):
                        arrived = load_span(sets, here + at)
                        taking = arrived & load_span(takes, start + at)
                        store(sets, here + at, taking)
                        store(sets, here + floor + at, arrived ^ taking)
                        taking_any = taking_any | taking
                        staying_any = staying_any | (arrived ^ taking)
                    with_row |= np.uint64(is_any_set(taking_any)) << donor
                    apart |= np.uint64(is_any_set(staying_any)) << donor
                pending[level, 0], pending[level, 1] = nodes[node].children[way], with_row
                is_fork = apart != NOBODY
                node = np.uint64(nodes[node].children[way ^ is_fork])
                donors = apart if is_fork else with_row
                level += is_fork

            # Amounts count from a donor's first leaf, so that it and its like need no term.
            value, left = np.int64(nodes[node].value), donors & without_reference
            donors, without_reference = donors ^ left, without_reference ^ left
            if value == 0:  # as half of a forest's leaves are
                from_zero |= left
                donors &= ~from_zero
            while left:
                donor, left = lowest_bit(left), left & left - ONE
                references[donor] = value
                for_all[donor] += 0 if are_flipped else value
            while donors:
                donor, donors = lowest_bit(donors), donors & donors - ONE
                if counts[donor] == TERMS_A_PASS:
                    _add_terms(margins, np.int64(donor), 0, terms, amounts, TERMS_A_PASS)
                    counts[donor], with_term = 0, with_term & ~(ONE << donor)
                # A subtree's leaves share no coalition, so equal ones can share a term.
                amount = sign * (value - references[donor])
                is_shared = (amount == previous[donor]) & np.bool_(with_term >> donor & ONE)
                is_needed = amount != 0
                counts[donor] += is_needed & ~is_shared
                term = counts[donor] * is_needed
                amounts[donor, np.uint64(term)] = amount
                previous[donor] = amounts[donor, np.uint64(counts[donor])]
                with_term |= np.uint64(is_needed) << donor
                cell = (np.int64(donor) * (TERMS_A_PASS + 1) + term) * width
                here, kept = level * floor + np.int64(donor) * width, NOBODY - np.uint64(is_shared)
                for at in range(0, width, SPAN):
                    held = load_span(terms, cell + at) & kept
                    store(terms, cell + at, held | load_span(sets, here + at))
            level -= 1
    for number in range(len(margins)):
        _add_terms(margins, number, for_all[number], terms, amounts, counts[number])


@register_jitable(inline="always")
def _donors_reaching(
    top: np.uint64, nodes: np.ndarray, parent: np.ndarray, near: np.ndarray, ways: np.ndarray
) -> np.uint64:
    """Of a word of donors, those that go towards `top` wherever `near` does not."""
    node, reach = top, EVERYONE
    while parent[node] != LEAF and reach:
        above = np.uint64(parent[node])
        way = nodes[above].children[1] == np.int64(node)
        if near[above] != way:
            reach &= ways[above] if way else ~ways[above]
        node = above
    return reach


@register_jitable
def _add_terms(
    margins: np.ndarray,
    donor: int | np.int64,
    for_all: int,
    terms: np.ndarray,
    amounts: np.ndarray,
    count: int,
) -> None:
    for word in range(margins.shape[1] // WORD):
        start = donor * margins.shape[1] + word * WORD
        total = load_word(margins, start) + for_all
        for term in range(1, count + 1):
            total = add_where(total, terms[donor, term, word], amounts[donor, term])
        store(margins, start, total)
