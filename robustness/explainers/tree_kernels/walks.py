"""Margins of all mixed rows in trees of any shape, without building a mixed row.

The row and a donor part ways at few nodes of a tree. Each such fork is one term: the coalitions
that follow the row there, as a bit set, and how much their leaf differs from the donor's way.
"""

from collections.abc import Iterator

import numpy as np

from robustness.explainers.tree_kernels.curves import Lines, sum_logistic_down
from robustness.explainers.tree_kernels.lanes import WORD, add_where, kernel, load_word, store
from robustness.explainers.tree_kernels.links import FixedPoint
from robustness.explainers.tree_kernels.scratch import Scratch
from robustness.models.trees import LEAF, Forest

MAX_DECISIONS = 1 << 29
MAX_TERM_BYTES = 1 << 28
TERMS_A_PASS = 64
"""Terms that are summed in one pass, so that their bit sets stay in the fastest cache."""
NODE, SIGN, AMOUNT = range(3)


class TreeWalks:
    """Margins are laid out as (donors, coalitions rounded up to whole words)."""

    path = "tree_walks"

    def __init__(
        self, forest: Forest, sources: np.ndarray, fixed: FixedPoint, donors: np.ndarray
    ) -> None:
        self._forest = forest
        self._scratch = Scratch()
        self._values = fixed.round(forest.value)
        self._children = forest.children.astype(np.int32)
        self._feature = sources[forest.splits.column].astype(np.uint32)
        self._parent = np.full(len(forest.value), LEAF, dtype=np.int32)
        inner = np.flatnonzero(forest.children[:, 0] != LEAF)
        self._parent[forest.children[inner]] = inner[:, None]
        self._terms = TERMS_A_PASS + int(np.diff(forest.roots, append=len(forest.value)).max()) + 2
        self._fits = len(donors) * len(forest.value) <= MAX_DECISIONS
        self._donors = np.array(list(self.read(donors)) if self._fits else [])

    def suits(self, coalitions: int) -> bool:
        return self._fits and self._terms * coalitions // 8 <= MAX_TERM_BYTES

    def read(self, inputs: np.ndarray) -> Iterator[np.ndarray]:
        """For each row, the way that it takes at every node."""
        step = max(1, (1 << 17) // len(self._values))
        for start in range(0, len(inputs), step):
            yield from self._forest.splits.decide(inputs[start : start + step]).view(np.uint8)

    def plan(self, masks: np.ndarray) -> np.ndarray:
        """For each feature, the coalitions that take it from the row, as a bit set."""
        padded = np.pad(masks.T, [(0, 0), (0, -len(masks) % WORD)], mode="edge")
        return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view(np.uint64)

    def margins(self, plan: np.ndarray, row: np.ndarray) -> np.ndarray:
        margins = np.zeros((len(self._donors), plan.shape[1] * WORD), dtype=self._values.dtype)
        return self._add(plan, self._forest.roots, False, row, row, margins)

    def shift(
        self, plan: np.ndarray, row: np.ndarray, margins: np.ndarray, near: np.ndarray
    ) -> np.ndarray | None:
        """The neighbour's margins, until the next call: None if no node has flipped."""
        flipped = np.flatnonzero(row != near)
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
        plan: np.ndarray,
        nodes: np.ndarray,
        are_flipped: bool,
        row: np.ndarray,
        near: np.ndarray,
        margins: np.ndarray,
    ) -> np.ndarray:
        _add_subtrees(
            nodes,
            are_flipped,
            self._children,
            self._parent,
            self._feature,
            self._values,
            plan,
            row,
            near,
            self._donors,
            margins,
            np.empty((self._terms, plan.shape[1]), dtype=np.uint64),
            np.empty(plan.shape[1], dtype=np.uint64),
            np.empty((self._terms, 3), dtype=np.int64),
        )
        return margins


@kernel
def _add_subtrees(
    nodes: np.ndarray,
    are_flipped: bool,
    children: np.ndarray,
    parent: np.ndarray,
    feature: np.ndarray,
    values: np.ndarray,
    takes: np.ndarray,
    row: np.ndarray,
    near: np.ndarray,
    donors: np.ndarray,
    margins: np.ndarray,
    sets: np.ndarray,
    staying: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Add the trees under `nodes` or, at nodes where `near` leaves `row`, swap one for the other.

    Flips are applied from the top down: above a node the neighbour's ways hold already, and below
    it the row's still do.
    """
    words = len(staying)
    for donor in range(len(donors)):
        count = for_all = 0
        for position in range(len(nodes)):
            top = nodes[position]
            # Whether any mixed row gets here is settled before any bit set is touched.
            node = top
            while parent[node] != LEAF:
                above = parent[node]
                way = children[above, 1] == node
                if near[above] != way and donors[donor, above] != way:
                    break
                node = above
            if parent[node] == LEAF:
                for word in range(words):
                    sets[count, word] = takes[feature[top], word] if are_flipped else ~np.uint64(0)
                node = top
                while parent[node] != LEAF:
                    above = parent[node]
                    if near[above] != donors[donor, above]:
                        is_own = children[above, near[above]] == node
                        invert = np.uint64(0) if is_own else ~np.uint64(0)
                        for word in range(words):
                            sets[count, word] &= takes[feature[above], word] ^ invert
                    node = above
                terms[count, NODE] = children[top, near[top]] if are_flipped else top
                terms[count, SIGN], terms[count, AMOUNT] = 1, 0
                first = term = count
                count += 1
                owes_old = are_flipped
                while term < count:
                    node, sign, forks = terms[term, NODE], terms[term, SIGN], count
                    for word in range(words):
                        staying[word] = sets[term, word]
                    while children[node, 0] != LEAF:
                        way = donors[donor, node]
                        if row[node] != way:
                            any_left, column = np.uint64(0), feature[node]
                            for word in range(words):
                                leaving = staying[word] & takes[column, word]
                                sets[count, word] = leaving
                                staying[word] ^= leaving
                                any_left |= leaving
                            terms[count, NODE], terms[count, SIGN] = children[node, row[node]], sign
                            count += any_left != 0
                        node = children[node, way]
                    terms[term, AMOUNT] += sign * values[node]
                    for fork in range(forks, count):
                        terms[fork, AMOUNT] = -sign * values[node]
                    if owes_old:  # the same coalitions lose the subtree that they leave
                        terms[first, NODE], terms[first, SIGN] = children[top, row[top]], -1
                        owes_old = False
                    else:
                        term += 1
                if not are_flipped:  # a root's term holds every coalition, and needs no bit set
                    count -= 1
                    for_all += terms[first, AMOUNT]
                    terms[first, AMOUNT] = terms[count, AMOUNT]
                    for word in range(words):
                        sets[first, word] = sets[count, word]

            if count >= TERMS_A_PASS or position == len(nodes) - 1:
                for word in range(words):
                    start = (donor * words + word) * WORD
                    total = load_word(margins, start) + for_all
                    for term in range(count):
                        total = add_where(total, sets[term, word], terms[term, AMOUNT])
                    store(margins, start, total)
                count = for_all = 0
