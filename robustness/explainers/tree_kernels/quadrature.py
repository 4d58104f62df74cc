"""Path-dependent TreeSHAP for trees of any shape, by quadrature (see docs/tree-kernels.md).

Let each column be known with probability t. A row then takes a node's first child with probability
`share + known * surprise`: `known` is the chance that the node's column is known, given the path
so far, and `surprise` is how far the row's own answer lies from the training share. A Shapley value
is the integral over t of the expected leaf's derivative by its own column's t.
"""

from itertools import pairwise

import numpy as np
from numpy.polynomial.legendre import leggauss

from riskmon_core.progress import advance
from robustness.explainers.tree_kernels.lanes import (
    ROWS,
    load_rows,
    repeat_rows,
    store,
    where_above,
)
from robustness.explainers.tree_kernels.scratch import aligned
from robustness.explainers.tree_kernels.traversal import NUMERICAL, ROOT_SLOT, Traversal
from robustness.models.compiling import kernel
from robustness.models.trees import Forest

ROWS_AT_ONCE = 1024
CELLS_AT_ONCE = 1 << 20
# A run can stop only between calls of a kernel. With the rows above, one takes under a second.
NODES_AT_ONCE = 50_000


class QuadratureShap:
    def __init__(self, forest: Forest) -> None:
        self._traversal = traversal = Traversal(forest)
        self.base_value = traversal.expected
        most = traversal.points.max(initial=1)
        self._rules = np.zeros((most + 1, 2, most))
        for count in np.unique(traversal.points).tolist():
            points, weights = leggauss(count)
            self._rules[count, :, :count] = (points + 1) / 2, weights / 2
        self._largest = np.diff(traversal.starts).max(initial=0)
        runs = np.flatnonzero(np.diff(traversal.starts[:-1] // NODES_AT_ONCE)) + 1
        self._runs = list(pairwise([0, *runs.tolist(), len(traversal.points)]))

    def values(self, inputs: np.ndarray) -> np.ndarray:
        """(rows, columns + 1), with the base value last."""
        values = np.full((len(inputs), inputs.shape[1] + 1), self.base_value)
        step = min(ROWS_AT_ONCE, ROWS * (1 + CELLS_AT_ONCE // (ROWS * inputs.shape[1])))
        for start in range(0, len(inputs), step):
            batch = slice(start, start + step)
            values[batch, :-1] = self._batch(inputs[batch])
        return values

    def _batch(self, inputs: np.ndarray) -> np.ndarray:
        traversal, (rows, columns) = self._traversal, inputs.shape
        blocks, most = -(-rows // ROWS), self._rules.shape[-1]
        padded = np.resize(traversal.readings(inputs), (blocks, ROWS, 3 * columns))
        readings = np.ascontiguousarray(padded.swapaxes(1, 2))
        values = aligned((blocks, columns, ROWS), float)
        on_path, surprises = aligned((2, traversal.slots, ROWS), float)
        values[:], on_path[ROOT_SLOT] = 0, 1
        factors = np.empty(self._largest * most * 2)
        flows = aligned((traversal.slots * most * ROWS,), float)
        for first, end in self._runs:
            _add_trees(
                traversal.starts[first : end + 1],
                traversal.points[first:end],
                traversal.steps,
                traversal.nodes,
                traversal.members,
                self._rules,
                readings,
                factors,
                on_path,
                surprises,
                flows,
                values,
            )
            advance(0)
        return values.swapaxes(1, 2).reshape(-1, columns)[:rows]


@kernel
def _add_trees(
    starts: np.ndarray,
    points_by_tree: np.ndarray,
    steps: np.ndarray,
    nodes: np.ndarray,
    members: np.ndarray,
    rules: np.ndarray,
    readings: np.ndarray,
    factors: np.ndarray,
    on_path: np.ndarray,
    surprises: np.ndarray,
    flows: np.ndarray,
    values: np.ndarray,
) -> None:
    """On the way down, a slot of `flows` holds the chance of reaching its node at each point. On
    the way up it holds the expected leaf under that node. `on_path` is 1 for the rows whose own
    answers lead into the slot at every split on its parent's column."""
    for tree in range(len(points_by_tree)):
        start, end, points = starts[tree], starts[tree + 1], points_by_tree[tree]
        width = points * ROWS
        for number in range(start, end):
            earlier = nodes[number].earlier_share
            for point in range(points):
                t, at = rules[points, 0, point], np.uint64(2 * ((number - start) * points + point))
                inverse = 1 / (t + (1 - t) * earlier)
                factors[at] = t * inverse  # `known`, and then its weighted derivative
                factors[at + np.uint64(1)] = rules[points, 1, point] * earlier * inverse * inverse

        for block in range(len(readings)):
            for point in range(points):
                store(flows, point * ROWS, repeat_rows(1.0))
            for step in range(2 * start, 2 * end):
                number = steps[np.uint64(step)]
                is_down = number >= 0
                number = number if is_down else ~number
                node = nodes[np.uint64(number)]
                here, first, second = node.slot * width, node.first * width, node.second * width
                share, at = node.share, 2 * (number - start) * points

                if is_down:
                    arrived = load_rows(on_path, node.earlier * ROWS)
                    if node.members == NUMERICAL:
                        reading = (block * readings.shape[1] + node.reading) * ROWS
                        holds = where_above(load_rows(readings, reading), node.threshold, arrived)
                    else:
                        for row in range(ROWS):
                            member = node.members + np.intp(readings[block, node.reading, row])
                            on_path[node.holds, row] = members[member >> 3] >> (member & 7) & 1
                        holds = load_rows(on_path, node.holds * ROWS) * arrived
                    store(on_path, node.holds * ROWS, holds)
                    store(on_path, node.fails * ROWS, arrived - holds)
                    surprise = load_rows(on_path, node.first * ROWS) - arrived * share
                    store(surprises, node.slot * ROWS, surprise)
                    if node.inner_children:
                        for point in range(points):
                            reach = load_rows(flows, here + point * ROWS)
                            taken = reach * (surprise * factors[np.uint64(at + 2 * point)] + share)
                            store(flows, first + point * ROWS, taken)
                            if node.inner_children == 2:
                                store(flows, second + point * ROWS, reach - taken)
                    continue

                surprise = load_rows(surprises, node.slot * ROWS)
                total = repeat_rows(0.0)
                if node.inner_children:
                    leaf = repeat_rows(node.second_value)
                    for point in range(points):
                        other = leaf
                        if node.inner_children == 2:
                            other = load_rows(flows, second + point * ROWS)
                        gap = load_rows(flows, first + point * ROWS) - other
                        slope = factors[np.uint64(at + 2 * point + 1)]
                        total = total + load_rows(flows, here + point * ROWS) * gap * slope
                        chance = surprise * factors[np.uint64(at + 2 * point)] + share
                        store(flows, here + point * ROWS, other + chance * gap)
                else:
                    difference = node.first_value - node.second_value
                    surprise, mean = surprise * difference, node.second_value + share * difference
                    for point in range(points):
                        slope = factors[np.uint64(at + 2 * point + 1)]
                        total = total + load_rows(flows, here + point * ROWS) * slope
                        known = factors[np.uint64(at + 2 * point)]
                        store(flows, here + point * ROWS, surprise * known + mean)
                cell = (block * values.shape[1] + node.column) * ROWS
                store(values, cell, load_rows(values, cell) + total * surprise)
