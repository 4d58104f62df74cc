"""Each predictor's buckets against the protected groups."""

from dataclasses import dataclass

import numpy as np

from monitors.checks.bias.counts import known_groups
from monitors.data.bins.column import Column
from monitors.data.dataset import Dataset
from monitors.stats.tally import tally


@dataclass(frozen=True)
class ByGroup:
    predictor: str
    tables: dict[str, np.ndarray]
    """For each protected class, the sample's share by fine bucket and known group."""
    icc: float
    drawn: np.ndarray


def count_by_group(data: Dataset, column: Column) -> ByGroup | None:
    if column.field.role != "predictor":
        return None
    cells, total = column.bins.cells[1], column.weights[:, 1].sum()
    tables = {
        groups.name: column.bins.fine.collect(
            tally(cells, groups.rows, weights=data.sample.weights)[:, :-1]
        )
        / total
        for groups in known_groups(data)
        if groups.name != column.field.name
    }
    return ByGroup(column.field.name, tables, column.counts.icc, column.drawn[1])


def drawn_groups(data: Dataset) -> dict[str, np.ndarray]:
    return {groups.name: groups.rows.codes[data.sample.draw.rows] for groups in data.groups}
