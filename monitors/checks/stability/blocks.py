"""Many columns' counts side by side. One column's are so few that NumPy's calls outweigh them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.stability.counts import ColumnCounts
from monitors.data.sampling.scope import Scope

View = Callable[[ColumnCounts], np.ndarray | None]
"""Gives a column's buckets as a matrix by bucket and cell, or None to leave the column out."""


@dataclass(frozen=True)
class Block:
    columns: list[ColumnCounts]
    by_part: tuple[np.ndarray, np.ndarray]
    """For each side, by part, column and bucket. A column with fewer buckets has zeros."""
    by_season: np.ndarray | None
    icc: np.ndarray

    @classmethod
    def of(cls, columns: list[ColumnCounts], buckets: Sequence[np.ndarray]) -> "Block":
        def stacked(by_cell: Sequence[np.ndarray]) -> np.ndarray:
            counts = np.zeros((len(by_cell[0]), len(columns), max(map(len, buckets)), 3))
            for i, (matrix, cells) in enumerate(zip(buckets, by_cell, strict=True)):
                counts[:, i, : len(matrix)] = matrix @ cells
            return counts

        before, now = (stacked([c.cells.by_part[side] for c in columns]) for side in (0, 1))
        seasons = [c.cells.by_season for c in columns if c.cells.by_season is not None]
        icc = np.array([column.cells.icc for column in columns])
        return cls(columns, (before, now), stacked(seasons) if seasons else None, icc)

    def within(self, scope: Scope) -> list[np.ndarray]:
        return scope.totals(self.by_part, self.by_season)


def blocks(counted: Counted, columns: Sequence[ColumnCounts], view: View) -> list[Block]:
    """Columns with about as many buckets go together."""
    made, key = counted.derived(_made), (view, *(column.name for column in columns))
    if key not in made:
        alike = defaultdict[int, list[tuple[ColumnCounts, np.ndarray]]](list)
        for column in columns:
            if (buckets := view(column)) is not None:
                alike[(len(buckets) // 16).bit_length()].append((column, buckets))
        made[key] = [
            Block.of([column for column, _ in pairs], [buckets for _, buckets in pairs])
            for pairs in alike.values()
        ]
    return made[key]


def _made(counted: Counted) -> dict[tuple[object, ...], list[Block]]:
    return {}
