"""The sum of a forest's leaves for each of many rows.

Rows go down a tree together, a level at a time, so that no branch depends on a row's way.
"""

import numpy as np

from robustness.models.compiling import kernel
from robustness.models.trees import LEAF, Forest, Splits

ROWS_A_CALL, CELLS_A_CALL, ROWS_A_BLOCK = 4096, 1 << 20, 256
LENDERS_A_WORD = 32
LEVELS_A_PASS = 6
"""After so many levels, the rows that have reached a leaf are set aside."""
LARGEST = np.finfo(float).max
NODE = np.dtype(
    [("threshold", float), ("children", np.uint32, 2), ("column", np.uint32)], align=True
)


class Descent:
    """A split on categories is decided first, and becomes a column of 0 and 1."""

    def __init__(self, forest: Forest) -> None:
        splits, is_leaf = forest.splits, forest.children[:, 0] == LEAF
        self._roots, self._value = forest.roots, forest.value
        self._nodes = nodes = np.empty(len(is_leaf), NODE)
        nodes["children"] = forest.children
        nodes["children"][is_leaf] = np.flatnonzero(is_leaf)[:, None]  # a row stays at its leaf
        nodes["threshold"] = splits.threshold.clip(-LARGEST / 2, LARGEST / 2)
        nodes["column"] = 2 * splits.column + splits.if_missing
        self._column = splits.column
        self._width, self._sets = splits.column.max() + 1, _by_column(splits)
        on_sets = np.concatenate([np.empty(0, int), *(ids for ids, _ in self._sets.values())])
        nodes["column"][on_sets] = 2 * (self._width + np.arange(len(on_sets)))
        nodes["threshold"][on_sets] = 0.5
        self._step = int(np.clip(CELLS_A_CALL // (self._width + len(on_sets)), 1, ROWS_A_CALL))

    def margins(self, inputs: np.ndarray) -> np.ndarray:
        sums, room = np.zeros(len(inputs)), np.empty((3, ROWS_A_BLOCK), np.uint32)
        for start in range(0, len(inputs), self._step):
            part = slice(start, start + self._step)
            both = self._read(inputs[part])
            _descend(self._roots, self._nodes, self._value, both, room, sums[part])
        return sums

    def moves(
        self, hosts: np.ndarray, lenders: np.ndarray, sources: np.ndarray, features: int
    ) -> np.ndarray:
        """(hosts, 1 + features, lenders): how a host's sum moves with one feature of a lender.

        `sources` names the feature behind each input. The first move is none.
        """
        read, swaps, parts = self._read(hosts), sources[self._column] + 1, []
        for start in range(0, len(lenders), LENDERS_A_WORD):
            lent = np.ascontiguousarray(self._read(lenders[start : start + LENDERS_A_WORD]).T)
            parts.append(np.zeros((len(hosts), 1 + features, lent.shape[1])))
            seen, pending = np.full(1 + features, -1), np.empty((LENDERS_A_WORD + 1, 2), np.int64)
            _add_moves(
                self._roots, self._nodes, self._value, swaps, read, lent, seen, pending, parts[-1]
            )
        return np.concatenate(parts, axis=2)

    def _read(self, inputs: np.ndarray) -> np.ndarray:
        columns = [inputs[:, : self._width]]
        for column, (_, sets) in self._sets.items():
            codes, which = np.unique(inputs[:, column], return_inverse=True)
            columns.append(sets.decide(codes[:, None])[which])
        # Each column comes twice: with its missing values below every threshold, and above.
        both = np.hstack(columns).clip(-LARGEST / 2, LARGEST / 2).repeat(2, axis=1)
        np.copyto(both, np.resize([-LARGEST, LARGEST], both.shape[1]), where=np.isnan(both))
        return both


def _by_column(splits: Splits) -> dict[int, tuple[np.ndarray, Splits]]:
    """Each column's splits on categories: their nodes, and those splits alone."""
    owners, codes = splits.memberships()
    found, columns = {}, splits.column[splits.on_category]
    for column in np.unique(columns).tolist():
        ids = splits.on_category[columns == column]
        bounds = zip(owners.searchsorted(ids), owners.searchsorted(ids, "right"), strict=True)
        sets = {at: codes[start:end] for at, (start, end) in enumerate(bounds)}
        found[column] = ids, Splits.of(0 * ids, 0 * ids, splits.if_missing[ids], sets)
    return found


@kernel
def _descend(
    roots: np.ndarray,
    nodes: np.ndarray,
    value: np.ndarray,
    inputs: np.ndarray,
    room: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`room` lists the rows that are still on their way, and the node at which each stands."""
    moving, places, is_inner = room[0], room[1], room[2]
    for start in range(0, len(sums), ROWS_A_BLOCK):
        for root in roots:
            count = min(ROWS_A_BLOCK, len(sums) - start)
            for at in range(count):
                moving[at], places[at] = start + at, root
            while count:
                for _ in range(LEVELS_A_PASS):
                    for at in range(count):
                        node = nodes[places[at]]
                        holds = inputs[moving[at], node.column] > node.threshold
                        places[at] = node.children[np.uint64(holds)]
                for at in range(count):  # an inner node has no value
                    sums[moving[at]] += value[places[at]]
                    is_inner[at] = nodes[places[at]].children[0] != places[at]
                before, count = count, 0
                for at in range(before):
                    moving[np.uint64(count)], places[np.uint64(count)] = moving[at], places[at]
                    count += is_inner[at] != 0


@kernel
def _add_moves(
    roots: np.ndarray,
    nodes: np.ndarray,
    value: np.ndarray,
    swaps: np.ndarray,
    hosts: np.ndarray,
    lent: np.ndarray,
    seen: np.ndarray,
    pending: np.ndarray,
    moves: np.ndarray,
) -> None:
    """From the first node of a host's path that tests a feature, the lenders go down together.

    They part only at that feature's nodes. `pending` is a stack of nodes, each with its lenders
    as bits.
    """
    count = lent.shape[1]
    for root in roots:
        for host in range(len(hosts)):
            leaf = top = root
            while nodes[leaf].children[0] != leaf:
                node = nodes[leaf]
                leaf = node.children[np.uint64(hosts[host, node.column] > node.threshold)]
            while top != leaf:
                swap, level = swaps[top], 0
                if seen[swap] != root * len(hosts) + host:
                    seen[swap], level = root * len(hosts) + host, 1
                    pending[0, 0], pending[0, 1] = top, (1 << count) - 1
                while level:
                    level -= 1
                    at, lenders = pending[level, 0], pending[level, 1]
                    while nodes[at].children[0] != at:
                        node = nodes[at]
                        holds = hosts[host, node.column] > node.threshold
                        if swaps[at] == swap:
                            above = np.int64(0)
                            for one in range(count):
                                above |= np.int64(lent[node.column, one] > node.threshold) << one
                            holds = (lenders & above) != 0
                            if holds and lenders & ~above:
                                pending[level, 0] = node.children[0]
                                pending[level, 1] = lenders & ~above
                                level, lenders = level + 1, lenders & above
                        at = node.children[np.uint64(holds)]
                    if at != leaf:
                        move = value[at] - value[leaf]
                        for one in range(count):
                            moves[host, swap, one] += move if lenders >> one & 1 else 0.0
                node = nodes[top]
                top = node.children[np.uint64(hosts[host, node.column] > node.threshold)]
