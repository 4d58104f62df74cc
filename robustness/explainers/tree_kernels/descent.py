"""The sum of a forest's leaves for each of many rows.

Rows go down a tree together, a level at a time, so that no branch depends on a row's way.
"""

import numpy as np

from robustness.explainers.tree_kernels.lanes import kernel
from robustness.models.trees import LEAF, Forest

ROWS_A_CALL, ROWS_A_BLOCK = 4096, 256
LEVELS_A_PASS = 6
"""After so many levels, the rows that have reached a leaf are set aside."""
LARGEST = np.finfo(float).max
NODE = np.dtype(
    [("threshold", float), ("children", np.uint32, 2), ("column", np.uint32)], align=True
)


class Descent:
    """For trees without splits on categories."""

    def __init__(self, forest: Forest) -> None:
        splits, is_leaf = forest.splits, forest.children[:, 0] == LEAF
        self._roots, self._value = forest.roots, forest.value
        self._nodes = nodes = np.empty(len(is_leaf), NODE)
        nodes["children"] = forest.children
        nodes["children"][is_leaf] = np.flatnonzero(is_leaf)[:, None]  # a row stays at its leaf
        nodes["threshold"] = splits.threshold.clip(-LARGEST / 2, LARGEST / 2)
        nodes["column"] = 2 * splits.column + splits.if_missing

    def margins(self, inputs: np.ndarray) -> np.ndarray:
        sums, room = np.zeros(len(inputs)), np.empty((3, ROWS_A_BLOCK), np.uint32)
        for start in range(0, len(inputs), ROWS_A_CALL):
            part = slice(start, start + ROWS_A_CALL)
            # Each column comes twice: with its missing values below every threshold, and above.
            both = inputs[part].clip(-LARGEST / 2, LARGEST / 2).repeat(2, axis=1)
            np.copyto(both, np.resize([-LARGEST, LARGEST], both.shape[1]), where=np.isnan(both))
            _descend(self._roots, self._nodes, self._value, both, room, sums[part])
        return sums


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
