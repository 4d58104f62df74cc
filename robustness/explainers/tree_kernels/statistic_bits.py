"""The answers of CatBoost's splits on category statistics, for a row mixed with each donor.

Such a split depends on a combination of features, so it has one row of bits for each subset of
them that is taken from the explained row.
"""

import numpy as np

from robustness.explainers.tree_kernels.lanes import DONORS
from robustness.explainers.tree_kernels.scratch import Scratch
from robustness.features import scramble
from robustness.models.compiling import kernel
from robustness.models.trees import ObliviousTrees

MAX_BIT_ROWS = 1 << 20


class StatisticBits:
    def __init__(self, trees: ObliviousTrees, sources: np.ndarray) -> None:
        self._scratch = Scratch()
        self._given = given = trees.statistics
        count = len(given.buckets)
        # A part is what one feature adds to one combination's hash.
        pairs = np.column_stack([given.term_combination, sources[given.term_column]])
        parts, part_of_term = np.unique(pairs, axis=0, return_inverse=True)
        self._terms = np.argsort(part_of_term.ravel(), kind="stable")
        self._first_term = np.searchsorted(part_of_term.ravel()[self._terms], np.arange(len(parts)))
        self._first_part = np.searchsorted(parts[:, 0], np.arange(count + 1))
        widths = np.diff(self._first_part)
        members = np.full((count + 1, widths.max(initial=0)), -1)
        members[parts[:, 0], np.arange(len(parts)) - self._first_part[parts[:, 0]]] = parts[:, 1]
        subsets = np.append(2**widths, 0)
        self._first_subset = np.append(0, subsets[:-1].cumsum())

        # Each tree's levels with a statistic, moved to the front.
        self.levels_by_tree = (trees.statistic >= 0).sum(axis=1)
        order = np.argsort(trees.statistic < 0, axis=1, kind="stable")
        self._level = np.ascontiguousarray(order[:, : self.levels_by_tree.max()])
        statistic = np.take_along_axis(trees.statistic, self._level, axis=1)
        self._border = np.take_along_axis(trees.border, self._level, axis=1)
        self._combination = np.append(given.combination, count)[statistic]
        self._first_rank = np.cumsum([0, *map(len, given.ranks)])[statistic]
        self._ranks = np.concatenate([*given.ranks, np.zeros(1, dtype=np.uint8)])
        sizes = subsets[self._combination]
        self._first_row = sizes.cumsum().reshape(sizes.shape) - sizes
        self._row_count = int(sizes.sum())
        self._members = members[self._combination]
        self.features = self._members.reshape(len(sizes), -1)
        self.is_small = self._row_count <= MAX_BIT_ROWS

        # One sorted list holds the hashes of all combinations, each offset by a salt of its own.
        self._salt = scramble(np.arange(1, count + 1, dtype=np.uint64))
        salted = [hashes + salt for hashes, salt in zip(given.buckets, self._salt, strict=True)]
        keys = np.concatenate([*salted, np.array([2**64 - 1], dtype=np.uint64)])
        buckets = np.concatenate([*(np.arange(1, len(one) + 1) for one in salted), [0]])
        self._keys, self._buckets = np.sort(keys), buckets[keys.argsort()].astype(np.uint32)
        bits = len(keys).bit_length() + 1
        self._shift = np.uint64(64 - bits)
        starts = np.arange(2**bits, dtype=np.uint64) << self._shift
        self._first_key = self._keys.searchsorted(starts).astype(np.uint32)

    def parts(self, inputs: np.ndarray, holds: np.ndarray) -> np.ndarray:
        """(rows, parts). `holds` answers the plain conditions."""
        given = self._given
        is_hash = given.term_split < 0
        terms = np.empty((len(inputs), len(is_hash)), dtype=np.int64)
        terms[:, is_hash] = inputs[:, given.term_column[is_hash]]
        terms[:, ~is_hash] = holds[:, given.term_split[~is_hash]]
        products = (terms.view(np.uint64) * given.term_multiplier).take(self._terms, axis=1)
        return np.add.reduceat(products, self._first_term, axis=1)

    def rows(self, taken: np.ndarray, tree: np.ndarray, example: np.ndarray) -> np.ndarray:
        """(patterns, levels): the row of `bits`, for patterns given by a tree and a coalition."""
        rows = self._first_row.astype(np.int32)[tree]
        for level, place in np.ndindex(self._members.shape[1:]):
            feature = self._members[:, level, place]
            if (feature >= 0).any():
                rows[:, level] += taken[feature[tree], example].astype(np.int32) << place
        return rows

    def mark_moved(self, parts: np.ndarray, others: np.ndarray, moved: np.ndarray) -> None:
        """Set `moved` for the trees whose statistics may tell two rows apart."""
        if len(parts) and (differs := parts != others).any():
            combinations = np.logical_or.reduceat(differs, self._first_part[:-1])
            moved |= np.append(combinations, False)[self._combination].any(axis=1)

    def bits(
        self, name: str, trees: np.ndarray, parts: np.ndarray, donor_parts: np.ndarray
    ) -> np.ndarray:
        """Each bit stands where it belongs in the leaf's number. Only `trees` are filled in,
        and they stay until the next call with this `name`."""
        bits = self._scratch.get(name, (self._row_count, DONORS), np.uint16)
        if not self._row_count:
            return bits
        buckets = self._scratch.get("buckets", (self._first_subset[-1], DONORS), np.uint32)
        needed = np.zeros(len(self._salt) + 1, dtype=bool)
        needed[self._combination[trees]] = True
        _find_buckets(
            np.flatnonzero(needed[:-1]),
            self._first_part,
            self._first_subset,
            self._salt,
            parts,
            donor_parts,
            self._shift,
            self._first_key,
            self._keys,
            self._buckets,
            np.empty(DONORS, dtype=np.uint64),
            buckets,
        )
        _compare_ranks(
            trees,
            self.levels_by_tree,
            self._level,
            self._combination,
            self._border,
            self._first_rank,
            self._first_row,
            self._first_subset,
            self._ranks,
            buckets,
            bits,
        )
        return bits


@kernel
def _find_buckets(
    combinations: np.ndarray,
    first_part: np.ndarray,
    first_subset: np.ndarray,
    salt: np.ndarray,
    parts: np.ndarray,
    donor_parts: np.ndarray,
    shift: np.uint64,
    first_key: np.ndarray,
    keys: np.ndarray,
    bucket_of_key: np.ndarray,
    hashes: np.ndarray,
    buckets: np.ndarray,
) -> None:
    for combination in combinations:
        first, end = first_part[combination], first_part[combination + 1]
        for subset in range(1 << (end - first)):
            row_key = salt[combination]
            for donor in range(DONORS):
                hashes[donor] = 0
            for part in range(first, end):
                if subset >> (part - first) & 1:
                    row_key += parts[part]
                else:
                    for donor in range(DONORS):
                        hashes[donor] += donor_parts[part, donor]
            row = np.uint64(first_subset[combination] + subset)
            for donor in range(DONORS):
                key = row_key + hashes[donor]
                at = np.uint64(first_key[key >> shift])
                while keys[at] < key:
                    at += np.uint64(1)
                buckets[row, donor] = bucket_of_key[at] * (keys[at] == key)


@kernel
def _compare_ranks(
    trees: np.ndarray,
    levels_by_tree: np.ndarray,
    level: np.ndarray,
    combination: np.ndarray,
    border: np.ndarray,
    first_rank: np.ndarray,
    first_row: np.ndarray,
    first_subset: np.ndarray,
    ranks: np.ndarray,
    buckets: np.ndarray,
    bits: np.ndarray,
) -> None:
    for tree in trees:
        for at in range(levels_by_tree[tree]):
            first = first_subset[combination[tree, at]]
            table, limit, shift = np.uint64(first_rank[tree, at]), border[tree, at], level[tree, at]
            for subset in range(first_subset[combination[tree, at] + 1] - first):
                source, row = np.uint64(first + subset), np.uint64(first_row[tree, at] + subset)
                for donor in range(DONORS):
                    bits[row, donor] = (ranks[table + buckets[source, donor]] > limit) << shift
