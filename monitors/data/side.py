"""One of the two tables, with its weights, read through the schema's types."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from monitors.params import Params
from monitors.stats.tally import Coded
from riskmon_core.cells import Cells
from riskmon_core.dates import read_days
from riskmon_core.errors import InputError
from riskmon_core.levels import Levels, read_levels
from riskmon_core.numbers import (
    HUGE,
    MOST_UNPARSED_SHARE,
    Numbers,
    is_stored_as_numbers,
    parse_numbers,
    read_numbers,
)
from riskmon_core.roles import Field, Roles
from riskmon_core.tables import Table

MOST_ROWS_READ_WHOLE = 2_000_000
BATCH_ROWS = 1 << 18


@dataclass(frozen=True)
class Size:
    rows: int
    """Those that count: with a weight above zero."""
    without_weight: int = 0
    weighted_by: str = ""
    """The columns in which those rows lack a value."""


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
    exposure: np.ndarray | None = None
    """It is a factor of the weights, and a regression's label is divided by it."""
    amounts: np.ndarray | None = None
    """The money at stake in each row."""

    @classmethod
    def of(cls, table: Table, roles: Roles, params: Params) -> "Side":
        named = {"weight": roles.only("weight")}
        named["exposure"] = roles.named(params.exposure_column) if params.exposure_column else None
        names = {what: column.name for what, column in named.items() if column}
        side = cls(table, Size(table.n_rows))
        if names:
            factors = {what: _read_factor(table, name, what) for what, name in names.items()}
            weights = np.prod([numbers.values for numbers in factors.values()], axis=0)
            kept = weights > 1 / HUGE
            if not kept.any():
                raise InputError(f"No row of {table.what} has {' and '.join(names)} above zero.")
            counted = weights[kept]
            size = Size(len(counted), int(np.isnan(weights).sum()), " or ".join(names.values()))
            # A row with a word for its weight has none, so it counts as an average row.
            average = counted.mean() ** np.arange(3)
            words = {names[what]: each.n_unparsed * average for what, each in factors.items()}
            side = cls(table, size, counted, None if kept.all() else kept, words)
            if "exposure" in factors:
                side = replace(side, exposure=side.keep(factors["exposure"].values))
        if params.amount_column and params.amount_column in table:
            side = replace(side, amounts=side._amounts(roles.named(params.amount_column)))
        return side

    def _amounts(self, column: Field) -> np.ndarray:
        """Nothing is at stake where the amount is missing or negative, as on a card in credit."""
        cells = self.table.for_numbers().column(column.name)
        _require_numbers(cells, "amount")
        values = self.numbers(column.name).values
        counts = (values > 0) & (values < HUGE) & ~np.isin(values, column.all_special_numbers)
        if counts.sum() <= (values < 0).sum():
            raise InputError(
                f"The amounts in {cells.where} are mostly not above zero. Give the money at stake "
                "as positive numbers, or remove amount_column."
            )
        return np.where(counts, values, 0)

    def count(self, rows: np.ndarray | None) -> np.ndarray:
        """The rows that are marked, their weights and their squared weights."""
        if rows is None or self.weights is None:
            return np.full(3, 0.0 if rows is None else float(rows.sum()))
        return (self.weights[rows, None] ** np.arange(3)).sum(axis=0)

    def keep(self, values: np.ndarray) -> np.ndarray:
        return values if self.kept is None else values[self.kept]

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def is_streamed(self, name: str) -> bool:
        """Whether the column is long and of plain numbers. Each reading then makes a new array."""
        return self.size.rows > MOST_ROWS_READ_WHOLE and is_stored_as_numbers(
            self.table.for_numbers().head(name, 1)
        )

    def numbers(self, name: str) -> Numbers:
        if self.is_streamed(name):
            numbers = Numbers(np.empty(self.size.rows))
            for rows, (batch,) in self.number_batches([name], BATCH_ROWS):
                numbers.values[rows] = batch
        else:
            numbers = read_numbers(self.table.for_numbers().column(name))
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
        for batch in self.table.for_numbers().batches(names, n_rows):
            rows = slice(None) if self.kept is None else self.kept[read : read + len(batch[0])]
            columns = [parse_numbers(cells).values[rows] for cells in batch]
            yield slice(counted, counted + len(columns[0])), columns
            read, counted = read + len(batch[0]), counted + len(columns[0])


def _read_factor(table: Table, name: str, what: str) -> Numbers:
    cells = table.for_numbers().column(name)
    if what == "exposure":
        _require_numbers(cells, what)
    numbers = read_numbers(cells)
    if n_bad := int(((numbers.values < 0) | (numbers.values >= HUGE)).sum()):
        raise InputError(
            f"There are {n_bad:,} negative or infinite {what}s in {cells.where}. "
            "Correct them, or leave those rows out."
        )
    if not (numbers.values > 1 / HUGE).any():
        raise InputError(f"No {what} in {cells.where} is above zero, so no row would count.")
    return numbers


def _require_numbers(cells: Cells, what: str) -> None:
    """Such a column is never a category, and has no use for word codes."""
    if (n_words := parse_numbers(cells).n_unparsed) > max(1, MOST_UNPARSED_SHARE * len(cells)):
        raise InputError(
            f"Cannot read {cells.where} as {what}s: {n_words:,} of its {len(cells):,} cells hold "
            "text in place of a number. Leave only the numbers, or name another column."
        )


def levels_of(column: Field, sides: Sequence[Side]) -> list[Levels]:
    """The column of each side, with one list of labels."""
    encoded = read_levels([side.table.column(column.name) for side in sides], column.kind)
    return [
        replace(levels, codes=side.keep(levels.codes))
        for side, levels in zip(sides, encoded, strict=True)
    ]
