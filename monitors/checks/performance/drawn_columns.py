"""Each column's buckets on the drawn rows, for the models that learn from many columns at once."""

from dataclasses import dataclass

import numpy as np

from monitors.data.bins.column import Column
from monitors.data.dataset import Dataset
from monitors.stats.tally import Coded, tally

MOST_BUCKETS = 30


@dataclass(frozen=True)
class DrawnColumn:
    name: str
    codes: tuple[np.ndarray, ...]
    """For each side, the bucket of each row of its draw."""
    is_ordered: np.ndarray


def draw_column(data: Dataset, column: Column) -> DrawnColumn:
    """In buckets as fine as any that a test uses, so that a shift far out can be seen."""
    bins = column.bins
    views = [view.of_cell for view in (bins.fine, bins.tails, bins.other_values) if view]
    keys = np.column_stack([*views, bins.kinds.novel])
    _, first, bucket = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    rank = np.argsort(np.argsort(first))
    bucket, first = rank[bucket.ravel()], np.sort(first)
    sizes = tally(
        Coded(bucket, len(first)), weights=(column.weights / column.weights.sum(axis=0)).sum(axis=1)
    )
    kept = sizes > (np.sort(sizes)[-MOST_BUCKETS] if len(sizes) > MOST_BUCKETS else 0)
    of_cell = np.where(kept, np.cumsum(kept) - 1, kept.sum())[bucket].astype(np.uint8)
    return DrawnColumn(
        column.field.name,
        tuple(
            of_cell[cells.codes[side.draw.rows]]
            for cells, side in zip(bins.cells, data.sides, strict=True)
        ),
        np.append(bins.kinds.ordinary[first[kept]] & column.field.is_numerical, False),
    )
