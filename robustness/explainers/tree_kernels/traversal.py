"""A forest laid out in the order in which TreeSHAP's kernel goes down and up its trees."""

from typing import NamedTuple

import numpy as np

from robustness.models.trees import LEAF, Forest, category_codes

ROOT_SLOT = 0
NUMERICAL = -1
LARGEST = np.finfo(float).max
NODE = np.dtype(
    [
        ("threshold", float),
        # The part of the node's training weight that goes to its first child.
        ("share", float),
        # The product of the shares taken above the node, at splits on the same column.
        ("earlier_share", float),
        ("first_value", float),
        ("second_value", float),
        # The bit of `Traversal.members` at which its categories start, or NUMERICAL.
        ("members", np.int64),
        ("column", np.uint32),
        # The row of `Traversal.readings` that the condition tests.
        ("reading", np.uint32),
        ("inner_children", np.uint32),
        # Working memory has a slot for each depth and side. These are the node's own, those of
        # its children by rank and by answer, and the one under the last split on the same column.
        ("slot", np.uint32),
        ("first", np.uint32),
        ("second", np.uint32),
        ("holds", np.uint32),
        ("fails", np.uint32),
        ("earlier", np.uint32),
    ],
    align=True,
)


class Traversal:
    """The inner nodes, depth first. A node's first child is a leaf only if the second is too."""

    def __init__(self, forest: Forest) -> None:
        levels = forest.levels()
        inner = np.concatenate(levels)
        children, splits = forest.children[inner], forest.splits
        is_inner = forest.children[:, 0] != LEAF
        depth = np.repeat(np.arange(len(levels)), list(map(len, levels)))
        side = (~is_inner[children[:, 0]]).astype(np.intp)
        first, second = np.where(side[:, None], children[:, ::-1], children).T

        slot = np.full(len(is_inner), ROOT_SLOT)
        slot[children] = 2 * depth[:, None] + [1, 2]
        share = np.ones(len(is_inner))
        covers = forest.cover[children]
        covers[covers.sum(axis=1) == 0] = 1  # no weight reaches the node, so any shares will do
        share[children] = covers / covers.sum(axis=1, keepdims=True)
        earlier = _earlier_on_column(forest, inner)
        sums = _sum_up(forest, levels, share, earlier)
        self.expected = float(sums.mean[forest.roots].sum())

        has_splits = is_inner[forest.roots]
        sizes = sums.size[forest.roots[has_splits]]
        self.starts = np.append(0, sizes.cumsum())
        self.points = (sums.columns[forest.roots[has_splits]] + 1) // 2
        self.slots = 2 * len(levels) + 1

        place = np.zeros(len(is_inner), dtype=np.intp)
        place[levels[0]] = self.starts[:-1]
        column_share = share.copy()
        for level in levels:
            fails, holds = forest.children[level].T
            place[fails], place[holds] = place[level] + 1, place[level] + 1 + sums.size[fails]
            column_share[forest.children[level]] *= column_share[earlier[level], None]
        place = place[inner]
        self.steps = np.empty(2 * len(inner), dtype=np.int32)
        self.steps[2 * place - depth] = place
        self.steps[2 * (place + sums.size[inner]) - depth - 1] = ~place

        self._categories, self.members, first_member = _category_tables(forest)
        column = splits.column[inner]
        fields = {
            "threshold": splits.threshold[inner].clip(-LARGEST / 2, LARGEST / 2),
            "share": share[first],
            "earlier_share": column_share[earlier[inner]],
            "first_value": forest.value[first],
            "second_value": forest.value[second],
            "column": column,
            "reading": 3 * column + np.where(first_member[inner] < 0, splits.if_missing[inner], 2),
            "members": first_member[inner],
            "inner_children": is_inner[children].sum(axis=1),
            "slot": slot[inner],
            "first": slot[first],
            "second": slot[second],
            "holds": slot[children[:, 1]],
            "fails": slot[children[:, 0]],
            "earlier": slot[earlier[inner]],
        }
        self.nodes = np.empty(len(inner), dtype=NODE)
        order = np.empty_like(place)
        order[place] = np.arange(len(place))
        for name, values in fields.items():
            self.nodes[name] = values[order]

    def readings(self, inputs: np.ndarray) -> np.ndarray:
        """(rows, 3 * columns), all finite. Each column comes with NaN below every threshold, with
        NaN above every threshold, and as a position in its nodes' tables of categories."""
        missing, finite = np.isnan(inputs), inputs.clip(-LARGEST / 4, LARGEST / 4)
        low, high = np.where(missing, -LARGEST, finite), np.where(missing, LARGEST, finite)
        positions = np.zeros(inputs.shape)
        for column, codes in self._categories.items():
            given = category_codes(inputs[:, column])
            at = codes.searchsorted(given).clip(max=len(codes) - 1)
            positions[:, column] = np.where(missing[:, column], 1, (codes[at] == given) * (at + 2))
        return np.stack([low, high, positions], axis=2).reshape(len(inputs), -1)


class _Subtrees(NamedTuple):
    """By node, for the subtree under it."""

    size: np.ndarray
    """Its inner nodes."""
    mean: np.ndarray
    columns: np.ndarray
    """The most columns that one of its paths is the first to split on."""


def _earlier_on_column(forest: Forest, inner: np.ndarray) -> np.ndarray:
    """By node: the child through which its path left the last split on its column, else a root."""
    parent = np.full(len(forest.value), LEAF, dtype=np.int32)
    parent[forest.children[inner]] = inner[:, None]
    column = forest.splits.column.astype(np.int32)
    column_above = np.where(parent == LEAF, -1, column[parent])
    earlier = np.zeros(len(parent), dtype=np.intp)
    asking, at, wanted = inner, inner, column[inner]
    while len(asking):
        earlier[asking] = at
        above = column_above[at]
        goes_on = np.flatnonzero((above != wanted) & (above >= 0))
        asking, at, wanted = asking[goes_on], parent[at[goes_on]], wanted[goes_on]
    return earlier


def _sum_up(
    forest: Forest, levels: list[np.ndarray], share: np.ndarray, earlier: np.ndarray
) -> _Subtrees:
    size, columns = np.zeros((2, len(share)), dtype=np.intp)
    mean = forest.value.copy()
    is_root = np.zeros(len(share), dtype=bool)
    is_root[forest.roots] = True
    for level in reversed(levels):
        fails, holds = forest.children[level].T
        size[level] = 1 + size[fails] + size[holds]
        mean[level] = share[fails] * mean[fails] + share[holds] * mean[holds]
        columns[level] = is_root[earlier[level]] + np.maximum(columns[fails], columns[holds])
    return _Subtrees(size, mean, columns)


def _category_tables(forest: Forest) -> tuple[dict[int, np.ndarray], np.ndarray, np.ndarray]:
    """The codes that each column's splits name, all splits' tables of answers, and by node where
    its table starts. A table has a bit for any other code, for NaN, and for each named code."""
    splits = forest.splits
    split, code = splits.memberships()
    codes, position = {}, np.empty(len(code), dtype=np.intp)
    widths = np.full(splits.column.max() + 1, 2)
    for column in np.unique(splits.column[splits.on_category]).tolist():
        in_column = splits.column[split] == column
        codes[column] = np.union1d(code[in_column], [0])
        position[in_column] = 2 + codes[column].searchsorted(code[in_column])
        widths[column] += len(codes[column])
    sizes = widths[splits.column[splits.on_category]]
    start = np.full(len(forest.value), NUMERICAL)
    start[splits.on_category] = sizes.cumsum() - sizes
    missing = start[splits.on_category[splits.if_missing[splits.on_category]]] + 1
    holding = np.append(missing, start[split] + position)
    tables = np.zeros(sizes.sum() // 8 + 1, dtype=np.uint8)
    np.bitwise_or.at(tables, holding >> 3, (1 << (holding & 7)).astype(np.uint8))
    return codes, tables, start
