"""One of the two tables, with its weights, read through the schema's types."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from monitors.stats.tally import Coded
from riskmon_core.dates import read_days
from riskmon_core.errors import InputError
from riskmon_core.levels import Levels, read_levels
from riskmon_core.numbers import HUGE, Numbers, parse_numbers, read_numbers
from riskmon_core.roles import Field
from riskmon_core.tables import Table


@dataclass(frozen=True)
class Size:
    rows: int
    """Those that count: with a weight above zero."""
    without_weight: int = 0


@dataclass(frozen=True)
class Side:
    table: Table
    size: Size
    weights: np.ndarray | None = None
    kept: np.ndarray | None = None
    """Which of the table's rows count, when not all do. Every array here is of those alone."""
    unparsed: dict[str, np.ndarray] = field(default_factory=dict)
    """By column read so far, the counts of the rows that held a word in place of a number."""
    clusters: Coded | None = None

    @classmethod
    def of(cls, table: Table, weight: Field | None) -> "Side":
        if weight is None:
            return cls(table, Size(table.n_rows))
        cells = table.column(weight.name)
        numbers = read_numbers(cells)
        weights = numbers.values
        if (n_bad := int(((weights < 0) | (weights >= HUGE)).sum())) > 0:
            raise InputError(
                f"There are {n_bad:,} negative or infinite weights in {cells.where}. "
                "Correct them, or leave those rows out."
            )
        kept = weights > 1 / HUGE
        if not kept.any():
            raise InputError(f"No weight in {cells.where} is above zero, so no row would count.")
        counted = weights[kept]
        size = Size(len(counted), int(np.isnan(weights).sum()))
        # A row with a word for its weight has none, so it counts as an average row.
        words = numbers.n_unparsed * counted.mean() ** np.arange(3)
        return cls(table, size, counted, None if kept.all() else kept, {weight.name: words})

    def count(self, rows: np.ndarray | None) -> np.ndarray:
        """The rows that are marked, their weights and their squared weights."""
        if rows is None or self.weights is None:
            return np.full(3, 0.0 if rows is None else float(rows.sum()))
        return (self.weights[rows, None] ** np.arange(3)).sum(axis=0)

    def keep(self, values: np.ndarray) -> np.ndarray:
        return values if self.kept is None else values[self.kept]

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def numbers(self, name: str) -> Numbers:
        numbers = read_numbers(self.table.column(name))
        numbers = numbers if self.kept is None else numbers[self.kept]
        self.unparsed[name] = self.count(numbers.is_unparsed)
        # Arrow would keep the memory of the column as it was read, for each thread apart.
        pa.default_memory_pool().release_unused()
        return numbers

    def days(self, name: str) -> np.ndarray:
        return self.keep(read_days(self.table.column(name)))

    def number_batches(
        self, names: Sequence[str], n_rows: int
    ) -> Iterator[tuple[slice, list[np.ndarray]]]:
        """Several columns a batch at a time, each with its place among the rows that count."""
        read = counted = 0
        for batch in self.table.batches(names, n_rows):
            rows = slice(None) if self.kept is None else self.kept[read : read + len(batch[0])]
            columns = [parse_numbers(cells).values[rows] for cells in batch]
            yield slice(counted, counted + len(columns[0])), columns
            read, counted = read + len(batch[0]), counted + len(columns[0])


def levels_of(column: Field, sides: Sequence[Side]) -> list[Levels]:
    """The column of each side, with one list of labels."""
    encoded = read_levels([side.table.column(column.name) for side in sides], column.kind)
    return [
        replace(levels, codes=side.keep(levels.codes))
        for side, levels in zip(sides, encoded, strict=True)
    ]
