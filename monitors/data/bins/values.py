"""One side's values of a numerical column, on their way into cells."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitors.data.side import Side
from monitors.stats.ordered import Ordered
from monitors.stats.tally import Coded, cut
from riskmon_core.numbers import Numbers, is_stored_as_numbers

MOST_ROWS_HELD = 2_000_000
_BATCH_ROWS = 1 << 18


class SideValues:
    """A long column of plain numbers is read twice, so that only its sorted copy is ever held."""

    def __init__(self, side: Side, name: str) -> None:
        self._side, self._name = side, name
        self._is_held = side.size.rows <= MOST_ROWS_HELD or not is_stored_as_numbers(
            side.table.for_numbers().head(name, 1)
        )
        self._numbers = side.numbers(name) if self._is_held else Numbers(np.empty(0))
        self.word_codes, self.is_unparsed = self._numbers.word_codes, self._numbers.is_unparsed

    def by_row(self) -> np.ndarray:
        if self._is_held:
            return self._numbers.values
        values = np.empty(self._side.size.rows)
        for rows, (batch,) in self._batches():
            values[rows] = batch
        return values

    def ordered(self, weights: np.ndarray | None = None) -> Ordered:
        return Ordered.of(self.by_row(), weights, overwrite=not self._is_held)

    def cut(self, edges: np.ndarray, specials: Sequence[Sequence[float]]) -> Coded:
        if self._is_held:
            return cut(self._numbers.values, edges, specials)
        parts = [cut(batch, edges, specials) for _, (batch,) in self._batches()]
        return Coded(np.concatenate([part.codes for part in parts]), parts[0].size)

    def _batches(self) -> Iterator[tuple[slice, list[np.ndarray]]]:
        return self._side.number_batches([self._name], _BATCH_ROWS)
