"""Deciles of its own for a segment whose values crowd into few of the whole baseline's."""

from collections.abc import Callable

import numpy as np

from monitors.data import buckets
from monitors.data.dataset import Dataset
from monitors.stats.ordered import Ordered
from monitors.stats.tally import cut, tally

_CROWDED = 0.15
"""One bucket holds this much more of the segment than of the whole baseline."""


def segment_edges(
    data: Dataset, read: Callable[[], np.ndarray], specials: list[float], edges: np.ndarray
) -> dict[str, tuple[np.ndarray, Ordered]]:
    """By crowded segment, its edges and its ordinary values. `read` gives the baseline's.

    Large loans can all lie in the top decile of all loans, where no change in them would show.
    """
    if not data.segments:
        return {}
    values = read()
    found, bucket = {}, cut(values, edges, [specials])
    for segments in data.segments:
        table = tally(segments.rows[0], bucket)[:, : len(edges) + 1]
        shares = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
        excess = (shares - table.sum(axis=0) / max(table.sum(), 1)).max(axis=1)
        for level in np.flatnonzero(excess[:-1] > _CROWDED):
            rows = np.flatnonzero(segments.rows[0].codes == level)
            ordinary = Ordered.of(values[rows], data.baseline.side.weights_of(rows)).without(
                specials
            )
            size = min(len(rows), int(np.count_nonzero(segments.rows[1].codes == level)))
            segment = segments.column.segment(segments.column.labels[level])
            found[segment] = buckets.fine_edges(ordinary, size), ordinary
    return found
