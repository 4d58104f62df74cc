"""CatBoost's `ShapValues` as a table by leaf, which the library would rebuild at every call.

In an oblivious tree the leaf fixes the answer to every split, so it fixes the tree's SHAP values.
As in CatBoost, a player is the set of features credited with a split, and they share equally.
"""

from collections import defaultdict
from math import comb
from typing import Any

import numpy as np
from scipy import sparse

from robustness.models.catboost_export import Export

MAX_DEPTH = 10
MAX_CELLS = 50_000_000
BATCH_CELLS = 1 << 20


class LeafShap:
    def __init__(self, export: Export, features: int) -> None:
        trees = export.document["oblivious_trees"]
        by_depth = defaultdict(list)
        for number, tree in enumerate(trees):
            by_depth[len(tree["splits"] or ())].append(number)
        self._first_leaf = np.zeros(len(trees), dtype=np.int64)
        self._base = np.array(export.bias, dtype=float)
        blocks: list[list[Any]] = [[] for _ in self._base]
        leaves = 0
        for depth, numbers in by_depth.items():
            self._first_leaf[numbers] = leaves + np.arange(len(numbers)) * 2**depth
            leaves += len(numbers) * 2**depth
            states, step = _states(depth), max(1, BATCH_CELLS // 4**depth)
            for start in range(0, len(numbers), step):
                batch = [trees[number] for number in numbers[start : start + step]]
                players = [[export.credited(one) for one in tree["splits"] or ()] for tree in batch]
                weights, shares = _shapley_weights(players, depth), _shares(players, features)
                covers = np.array([tree["leaf_weights"] for tree in batch], dtype=float)
                values = np.reshape([tree["leaf_values"] for tree in batch], (*covers.shape, -1))
                for margin, block in enumerate(blocks):
                    scaled, is_empty = values[..., margin] * export.scale, covers == 0
                    expected = _expectations(np.where(is_empty, 0, scaled), covers)
                    self._base[margin] += expected[:, -1].sum()
                    by_leaf = expected.take(states, axis=1) @ weights
                    # Monotone constraints give a value to leaves that no training row reached.
                    # CatBoost skips those, so its values miss the prediction of a row in one.
                    if scaled[is_empty].any():
                        whole = _expectations(scaled, covers).take(states, axis=1) @ weights
                        by_leaf[is_empty] = whole[is_empty]
                    block.append(_by_level(by_leaf) @ shares)
        self._tables = [sparse.vstack(block, format="csr") for block in blocks]

    @staticmethod
    def suits(export: Export) -> bool:
        trees = export.document.get("oblivious_trees") or ()
        depths = [len(tree["splits"] or ()) for tree in trees]
        cells = sum(depth * 2**depth for depth in depths) * len(export.bias)
        return bool(depths) and max(depths) <= MAX_DEPTH and cells <= MAX_CELLS

    def values(self, leaves: np.ndarray) -> np.ndarray:
        """(rows, margins, features + 1) for each row's leaf in each tree."""
        reached = sparse.csr_array(
            (
                np.ones(leaves.size),
                (leaves + self._first_leaf).ravel().astype(np.int32),
                np.arange(0, leaves.size + 1, leaves.shape[1], dtype=np.int32),
            ),
            shape=(len(leaves), self._tables[0].shape[0]),
        )
        values = np.stack([(reached @ table).toarray() for table in self._tables], axis=1)
        return np.dstack([values, np.broadcast_to(self._base, values.shape[:2])])


def _states(depth: int) -> np.ndarray:
    """(leaves, sets of known levels): in base 3, each level's bit, or 2 where it is unknown."""
    bits = np.arange(2**depth)[:, None] >> np.arange(depth) & 1
    powers = 3 ** np.arange(depth)
    return (bits * powers) @ bits.T + 2 * (1 - bits) @ powers


def _expectations(values: np.ndarray, covers: np.ndarray) -> np.ndarray:
    """Each tree's expected value in each state. The highest level is the root."""
    expected = values[:, :, None]
    while covers.shape[1] > 1:
        pairs = covers.reshape(len(covers), -1, 2, 1)
        total = pairs.sum(axis=2, keepdims=True)
        share = np.divide(pairs, total, out=np.zeros_like(pairs), where=total > 0)
        known = expected.reshape(*pairs.shape[:3], -1)
        unknown = (known * share).sum(axis=2, keepdims=True)
        expected = np.concatenate([known, unknown], axis=2).reshape(*pairs.shape[:2], -1)
        covers = total.reshape(len(covers), -1)
    return expected[:, 0]


def _shapley_weights(players: list[list[frozenset[int]]], depth: int) -> np.ndarray:
    """(trees, sets of known levels, levels): the Shapley sum of the player that a level starts."""
    first = np.array([[row.index(one) for one in row] for row in players], dtype=np.intp)
    known = np.arange(2**depth)[:, None] >> np.arange(depth) & 1
    starts = (first == np.arange(depth))[:, None]
    is_coalition = (known[:, first].transpose(1, 0, 2) == known).all(axis=2, keepdims=True)
    others = (known * starts).sum(axis=2, keepdims=True) - known
    weight = np.zeros((depth + 1, depth + 1))
    for count in range(1, depth + 1):
        weight[count, :count] = [1 / (count * comb(count - 1, size)) for size in range(count)]
    return (
        weight[starts.sum(axis=2, keepdims=True), others] * (2 * known - 1) * starts * is_coalition
    )


def _shares(players: list[list[frozenset[int]]], features: int) -> Any:
    """(levels of all trees, features): how a level's value is divided."""
    levels = [sorted(player) for row in players for player in row]
    sizes = np.array([len(level) for level in levels], dtype=np.int32)
    columns = np.array([column for level in levels for column in level], dtype=np.int32)
    starts = np.append(0, sizes.cumsum()).astype(np.int32)
    return sparse.csr_array((np.repeat(1 / sizes, sizes), columns, starts), (len(levels), features))


def _by_level(values: np.ndarray) -> Any:
    """(trees, leaves, levels) as a block-diagonal matrix."""
    trees, leaves, levels = values.shape
    columns = np.arange(trees * levels, dtype=np.int32).reshape(trees, 1, levels)
    starts = np.arange(trees * leaves + 1, dtype=np.int32) * levels
    parts = values.ravel(), np.broadcast_to(columns, values.shape).ravel(), starts
    return sparse.csr_array(parts, shape=(trees * leaves, trees * levels))
