"""Margins of all mixed rows in trees of any shape, without building a mixed row.

The row and a donor part ways at few nodes of a tree. Each such fork divides a bit set of coalitions
in two, so each leaf that is reached gives one term: a set, and the amount to add to its margins.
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
    differ,
    kernel,
    load_span,
    load_word,
    store,
)
from robustness.explainers.tree_kernels.links import FixedPoint
from robustness.explainers.tree_kernels.scratch import Scratch, aligned
from robustness.models.trees import LEAF, Forest

MAX_DECISIONS = 1 << 32
MAX_SET_BYTES = 1 << 28
TERMS_A_PASS = 64
"""Terms that are summed in one pass, so that their bit sets stay in the fastest cache."""
NODES_A_RUN = 1 << 14
"""Nodes that all donors go through before the next, so that they stay in the cache too."""
EVERYONE = np.uint64(2**64 - 1)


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
        self._runs = np.arange(0, len(nodes) + NODES_A_RUN, NODES_A_RUN)
        self._donor_count = len(donors)
        self._fits = len(donors) * len(nodes) <= MAX_DECISIONS
        # By node, the donors for which its condition holds, in words.
        self._donors = np.zeros((-(-len(donors) // WORD) * self._fits, len(nodes)), dtype=np.uint64)
        for number, ways in enumerate(self.read(donors) if self._fits else ()):
            self._donors[number // WORD] |= ways.astype(np.uint64) << np.uint64(number % WORD)

    def suits(self, coalitions: int) -> bool:
        return self._fits and (self._depth + TERMS_A_PASS) * coalitions // 8 <= MAX_SET_BYTES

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
        width, forks = plan.takes.shape[1], self._depth + 2
        _add_subtrees(
            tops,
            tops.searchsorted(self._runs),
            are_flipped,
            self._nodes,
            self._parent,
            plan.takes,
            row,
            near,
            self._donors,
            margins,
            np.empty(len(tops), dtype=np.uint64),
            self._scratch.get("pending", (forks, width), np.uint64),
            np.empty(forks, dtype=np.int64),
            self._scratch.get("terms", (TERMS_A_PASS, width), np.uint64),
            np.empty(TERMS_A_PASS, dtype=self._dtype),
        )
        return margins


@kernel
def _add_subtrees(
    tops: np.ndarray,
    runs: np.ndarray,
    are_flipped: bool,
    nodes: np.ndarray,
    parent: np.ndarray,
    takes: np.ndarray,
    row: np.ndarray,
    near: np.ndarray,
    donors: np.ndarray,
    margins: np.ndarray,
    reaching: np.ndarray,
    pending: np.ndarray,
    pending_nodes: np.ndarray,
    terms: np.ndarray,
    amounts: np.ndarray,
) -> None:
    """Add the trees under `tops` or, at nodes where `near` leaves `row`, swap one for the other.

    Flips are applied from the top down: above a node the neighbour's ways hold already, and below
    it the row's still do. `pending` is a stack of the sets that have yet to reach a leaf.
    """
    width, one = takes.shape[1], np.uint64(1)
    nobody = load_span(takes, 0) & 0
    for run in range(len(runs) - 1):
        for donor in range(len(margins)):
            ways, bit = donors[donor // WORD], np.uint64(donor % WORD)
            if bit == 0:
                for position in range(runs[run], runs[run + 1]):
                    reaching[position] = _donors_reaching(tops[position], nodes, parent, near, ways)

            count = for_all = 0
            for position in range(runs[run], runs[run + 1]):
                if not reaching[position] >> bit & one:
                    continue
                # The coalitions whose mix with this donor gets to the top, and follows it there.
                node = top = np.uint64(tops[position])
                start = nodes[top].feature * width
                for at in range(0, width, SPAN):
                    at_top = load_span(takes, start + at) if are_flipped else nobody ^ EVERYONE
                    store(pending, at, at_top)
                while parent[node] != LEAF:
                    above = np.uint64(parent[node])
                    if near[above] != ways[above] >> bit & one:
                        is_own = nodes[above].children[near[above]] == np.int64(node)
                        invert = np.uint64(0) if is_own else EVERYONE
                        for at in range(0, width, SPAN):
                            taking = load_span(takes, nodes[above].feature * width + at) ^ invert
                            store(pending, at, load_span(pending, at) & taking)
                    node = above
                pending_nodes[0], level = top, 0
                if are_flipped:  # the same coalitions gain one subtree, and then lose the other
                    for at in range(0, width, SPAN):
                        store(pending, width + at, load_span(pending, at))
                    pending_nodes[0] = nodes[top].children[row[top]]
                    pending_nodes[1], level = nodes[top].children[near[top]], 1

                # Amounts count from the first leaf, so that it and its like need no term.
                reference, has_reference, sign, previous = 0, False, 1, 0
                while level >= 0:
                    if are_flipped and level == 0 and sign == 1:
                        sign, previous = -1, 0
                    node = np.uint64(pending_nodes[level])
                    while nodes[node].children[0] != LEAF:
                        way = ways[node] >> bit & one
                        onward = nodes[node].children[way]
                        if row[node] != way:
                            # The donor's side goes first, and the row's waits underneath.
                            start, here = nodes[node].feature * width, level * width
                            leaving_any = staying_any = nobody
                            for at in range(0, width, SPAN):
                                arrived = load_span(pending, here + at)
                                leaving = arrived & load_span(takes, start + at)
                                store(pending, here + at, leaving)
                                store(pending, here + width + at, arrived ^ leaving)
                                leaving_any = leaving_any | leaving
                                staying_any = staying_any | (arrived ^ leaving)
                            if differ(staying_any, nobody):
                                other = nodes[node].children[row[node]]
                                pending_nodes[level] = (
                                    other if differ(leaving_any, nobody) else LEAF
                                )
                                level += 1
                            else:
                                onward = nodes[node].children[row[node]]
                        node = np.uint64(onward)

                    if not has_reference:
                        reference, has_reference = nodes[node].value, True
                        for_all += 0 if are_flipped else reference
                    amount = sign * (nodes[node].value - reference)
                    if amount:
                        # A subtree's leaves share no coalition, so equal ones can share a term.
                        if amount != previous:
                            if count == TERMS_A_PASS:
                                _add_terms(margins, donor, for_all, terms, amounts, count)
                                count = for_all = 0
                            amounts[count] = amount
                            count += 1
                        for at in range(0, width, SPAN):
                            cell = (count - 1) * width + at
                            held = load_span(terms, cell) if amount == previous else nobody
                            store(terms, cell, held | load_span(pending, level * width + at))
                        previous = amount
                    level -= 1
                    while level >= 0 and pending_nodes[level] == LEAF:
                        level -= 1
            if count or for_all:
                _add_terms(margins, donor, for_all, terms, amounts, count)


@register_jitable(inline="always")
def _donors_reaching(
    top: int, nodes: np.ndarray, parent: np.ndarray, near: np.ndarray, ways: np.ndarray
) -> np.uint64:
    """Of a word of donors, those that go towards `top` wherever `near` does not."""
    node, reach = np.uint64(top), EVERYONE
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
    donor: int,
    for_all: int,
    terms: np.ndarray,
    amounts: np.ndarray,
    count: int,
) -> None:
    for word in range(margins.shape[1] // WORD):
        start = donor * margins.shape[1] + word * WORD
        total = load_word(margins, start) + for_all
        for term in range(count):
            total = add_where(total, terms[term, word], amounts[term])
        store(margins, start, total)
