"""Rows that are withheld beside a tiny level, which would otherwise be a total less the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from monitors.data.outcomes.rows import Outcomes
from monitors.data.privacy import LEAST_ROWS, are_few
from monitors.data.sampling.draw import content_hashes
from monitors.data.side import Side
from monitors.stats.tally import Coded, tally
from riskmon_core.roles import Roles

_UNSCORED, _SCORED, _LABELLED = range(3)
_ROWS_FOR_EACH_WITHHELD = 100


@dataclass(frozen=True)
class Companions:
    side: Side
    outcomes: Outcomes
    roles: Roles
    partitions: Sequence[Coded] = ()
    """Days and segments, whose totals are published too."""

    def of(self, levels: Coded) -> np.ndarray:
        """The rows of the largest level that must go. The last code is no level."""
        kinds = self._kinds()
        sizes = tally(levels, kinds)
        sizes[-1] = sizes[:, _UNSCORED] = 0
        is_few = are_few(sizes.sum(axis=1, keepdims=True)) & (sizes > 0)
        is_few[:, _LABELLED] |= are_few(sizes[:, _LABELLED])
        if not is_few.any():
            return np.empty(0, np.intp)
        is_withheld, largest = is_few[levels.codes, kinds.codes], sizes.sum(axis=1).argmax()
        is_hidden = is_withheld.copy()
        # Of the predictors alone, so that being chosen says nothing of a row's label.
        hashes = content_hashes(
            self.side, self.roles, np.zeros(len(is_hidden), np.uint64), is_exact=False
        )
        # Companions on every day must not wear the largest level away.
        can_spare = sizes[largest].sum() >= _ROWS_FOR_EACH_WITHHELD * is_withheld.sum()
        for cells in (*map(kinds.crossed, self.partitions if can_spare else ()), kinds):
            wanted = LEAST_ROWS * (tally(cells, weights=is_withheld) > 0)
            wanted = (wanted - tally(cells, weights=is_hidden))[cells.codes]
            rows = np.flatnonzero((levels.codes == largest) & ~is_hidden & (wanted > 0))
            places = pd.Series(hashes[rows]).groupby(cells.codes[rows]).rank("first").to_numpy()
            is_hidden[rows[places <= wanted[rows]]] = True
        return np.flatnonzero(is_hidden & ~is_withheld)

    def _kinds(self) -> Coded:
        """Each has totals of its own: of the decisions or scores, and of the labels."""
        outcomes, kinds = self.outcomes, np.full(self.side.size.rows, _UNSCORED, np.uint8)
        if outcomes.decision:
            kinds[outcomes.decision.codes < outcomes.decision.size - 1] = _SCORED
        elif outcomes.predicted is not None:
            kinds[~np.isnan(outcomes.predicted)] = _SCORED
        if (is_labelled := outcomes.is_labelled) is not None:
            kinds[is_labelled] = _LABELLED
        return Coded(kinds, _LABELLED + 1)
