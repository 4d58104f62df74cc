"""The trees of every library as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from riskmon_core.errors import InputError

LEAF = -1


@dataclass(frozen=True, eq=False)
class Splits:
    """Conditions on one input column each: above a threshold, or in a set of category codes."""

    column: np.ndarray
    threshold: np.ndarray
    if_missing: np.ndarray
    on_category: np.ndarray
    """The splits that test membership."""
    members: np.ndarray
    """Sorted keys of (split, code)."""

    @classmethod
    def of(
        cls,
        column: np.ndarray,
        threshold: np.ndarray,
        if_missing: np.ndarray,
        categories: Mapping[int, Sequence[int] | np.ndarray],
    ) -> "Splits":
        sizes = [len(codes) for codes in categories.values()]
        splits = np.array(list(categories), dtype=np.int64)
        codes = category_codes(np.concatenate([[], *categories.values()]))
        return cls(
            np.asarray(column, dtype=np.intp),
            np.asarray(threshold, dtype=float),
            np.asarray(if_missing, dtype=bool),
            splits,
            np.sort(np.append(np.repeat(splits << 32, sizes) + codes, np.iinfo(np.int64).max)),
        )

    def decide(self, inputs: np.ndarray) -> np.ndarray:
        """(rows, splits): whether each condition holds."""
        values = inputs.take(self.column, axis=1)
        holds = values > self.threshold
        if len(self.on_category):
            codes = category_codes(inputs).take(self.column[self.on_category], axis=1)
            keys = (self.on_category << 32) + codes
            holds[:, self.on_category] = self.members[self.members.searchsorted(keys)] == keys
        if np.isnan(inputs).any():
            np.copyto(holds, self.if_missing, where=np.isnan(values))
        return holds

    def memberships(self) -> tuple[np.ndarray, np.ndarray]:
        """The split and the code of each pair in `members`."""
        return np.divmod(self.members[:-1], 1 << 32)


def category_codes(inputs: np.ndarray) -> np.ndarray:
    """The 32 bits by which a split knows a category."""
    finite = np.nan_to_num(inputs, nan=-1, posinf=-1, neginf=-1).clip(-(2**31), 2**32 - 1)
    return finite.astype(np.int64) & 0xFFFFFFFF


def set_bits(words: np.ndarray) -> np.ndarray:
    """The codes in a library's bit set of categories."""
    return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))


@dataclass(frozen=True, eq=False)
class Tree:
    """One binary tree, by node, with the root first."""

    children: np.ndarray
    """(nodes, 2): where to go when the condition fails, and when it holds. LEAF at a leaf."""
    column: np.ndarray
    threshold: np.ndarray
    if_missing: np.ndarray
    value: np.ndarray
    cover: np.ndarray
    """The weight of the training rows that reached the node."""
    categories: Mapping[int, Sequence[int] | np.ndarray]


@dataclass(frozen=True, eq=False)
class Forest:
    """Binary trees of any shape, with their nodes numbered through. Split n is node n's."""

    roots: np.ndarray
    children: np.ndarray
    value: np.ndarray
    cover: np.ndarray
    splits: Splits

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Forest":
        sizes = [len(tree.value) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children, column, threshold, if_missing, value, cover = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children", "column", "threshold", "if_missing", "value", "cover")
        )
        is_leaf = children[:, 0] == LEAF
        categories = {
            root + node: codes
            for root, tree in zip(roots.tolist(), trees, strict=True)
            for node, codes in tree.categories.items()
        }
        return cls(
            roots,
            np.where(is_leaf[:, None], LEAF, children + np.repeat(roots, sizes)[:, None]),
            np.where(is_leaf, value, 0.0),
            cover.astype(float),
            Splits.of(
                np.where(is_leaf, 0, column),
                np.where(is_leaf, np.inf, threshold),
                if_missing & ~is_leaf,
                categories,
            ),
        )

    def levels(self) -> list[np.ndarray]:
        """The inner nodes at each depth. The last level is empty."""
        levels, nodes = [], self.roots
        while len(nodes):
            levels.append(nodes[self.children[nodes, 0] != LEAF])
            nodes = self.children[levels[-1]].ravel()
        return levels

    def reach(self) -> np.ndarray:
        """Each tree's largest leaf, by size."""
        return np.maximum.reduceat(np.abs(self.value), self.roots)


def check_nodes(children: np.ndarray, column: np.ndarray, columns: int) -> None:
    """Refuse a tree that would lead a library outside its arrays, or round in a circle."""
    inner = children[:, 0] != LEAF
    reached = children[inner].ravel()
    # With one parent a node and none for the root, no circle can be reached from the root.
    if not (
        len(children) == len(column) > 0
        and ((reached > 0) & (reached < len(children))).all()
        and len(np.unique(reached)) == len(reached)
        and ((column[inner] >= 0) & (column[inner] < columns)).all()
    ):
        raise InputError(
            "The model is damaged: a tree points to a node or feature that does not exist. "
            "Save it again from the fitted model."
        )


@dataclass(frozen=True, eq=False)
class Statistics:
    """CatBoost's splits on statistics (CTRs) of a combination of columns.

    A combination's hash is a sum of terms, each a multiplier times a category's hash or a
    condition's bit. The hash finds a bucket, and the bucket the statistic's rank among its borders.
    """

    term_combination: np.ndarray
    term_column: np.ndarray
    term_split: np.ndarray
    """The condition that gives the term's bit, or -1 for the column's own hash."""
    term_multiplier: np.ndarray
    buckets: list[np.ndarray]
    """For each combination, the hashes of buckets 1 and up. Bucket 0 is for all others."""
    combination: np.ndarray
    """Of each statistic."""
    ranks: list[np.ndarray]
    """For each statistic, its rank in each bucket."""


@dataclass(frozen=True, eq=False)
class ObliviousTrees:
    """Trees that ask one question a level. Level l sets bit l of the leaf's number."""

    split: np.ndarray
    """(trees, levels): the level's plain condition, or -1."""
    statistic: np.ndarray
    """(trees, levels): the level's statistic, or -1."""
    border: np.ndarray
    """(trees, levels): the bit is set when the statistic's rank is above this."""
    first_leaf: np.ndarray
    value: np.ndarray
    splits: Splits
    statistics: Statistics

    def reach(self) -> np.ndarray:
        """Each tree's largest leaf, by size."""
        return np.maximum.reduceat(np.abs(self.value), self.first_leaf)
