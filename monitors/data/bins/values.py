"""One side's values of a numerical column, on their way into cells."""

from collections.abc import Sequence

import numpy as np

from monitors.data.side import BATCH_ROWS, Side
from monitors.stats.ordered import Ordered
from monitors.stats.tally import Coded, cut


class SideValues:
    """A long column of plain numbers is read twice, so that only its sorted copy is ever held."""

    def __init__(self, side: Side, name: str) -> None:
        self._side, self._name = side, name
        self._held = None if side.is_streamed(name) else side.numbers(name)
        self.word_codes = self._held.word_codes if self._held else None
        self.is_unparsed = self._held.is_unparsed if self._held else None

    def by_row(self) -> np.ndarray:
        return (self._held or self._side.numbers(self._name)).values

    def ordered(self, weights: np.ndarray | None = None) -> Ordered:
        return Ordered.of(self.by_row(), weights, overwrite=not self._held)

    def cut(self, edges: np.ndarray, specials: Sequence[Sequence[float]]) -> Coded:
        if self._held:
            return cut(self._held.values, edges, specials)
        batches = self._side.number_batches([self._name], BATCH_ROWS)
        parts = [cut(batch, edges, specials) for _, (batch,) in batches]
        return Coded(np.concatenate([part.codes for part in parts]), parts[0].size)
