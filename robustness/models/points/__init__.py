"""A scorecard's points table, in CSV or Excel. It predicts the total of the points."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustness.components.registry import MODELS
from robustness.models.levels import MISSING
from robustness.models.points.reading import PointsCard, read_card
from robustness.models.sums import MarginSums, SummedModel

MOST_TOTALS = 4096


@MODELS.register_module("PointsTable")
class PointsTable(SummedModel):
    suffixes = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls")

    def __init__(self, fitted: PointsCard, missing_category: str = "nan") -> None:
        super().__init__(fitted, missing_category)
        parts = fitted.characteristics
        self.feature_names, self.feature_count = tuple(one.name for one in parts), len(parts)
        self.categorical_positions = tuple(at for at, one in enumerate(parts) if not one.ranges)
        self.special_values = {at: one.special_values() for at, one in enumerate(parts)}

    @classmethod
    def read(cls, path: Path) -> Any:
        return read_card(path)

    @cached_property
    def sums(self) -> MarginSums:
        count, base = len(self.fitted.characteristics), np.array([self.fitted.base])
        return MarginSums(self._points, np.arange(count), base, weights=np.ones((count, 1)))

    def known_levels(self, position: int) -> Sequence[Any]:
        return [*self.fitted.characteristics[position].values, MISSING]

    def could_give(self, frame: pd.DataFrame, scores: np.ndarray, slack: np.ndarray) -> np.ndarray:
        """For each row, whether the table could give that score if its edges were not rounded."""
        fits: list[float] = []
        for cells, points in zip(frame.to_numpy(object), self._points(frame), strict=True):
            totals = np.array([self.fitted.base])
            for part, cell, own in zip(self.fitted.characteristics, cells, points, strict=True):
                others = part.near(cell) if isinstance(cell, float) else ()
                totals = np.unique(np.add.outer(totals, [own, *others]))[:MOST_TOTALS]
            fits.append(np.abs(totals - scores[len(fits)]).min())
        return np.array(fits) <= slack

    def _points(self, frame: pd.DataFrame) -> np.ndarray:
        pairs = zip(self.fitted.characteristics, frame.items(), strict=True)
        return np.column_stack([one.points(column) for one, (_, column) in pairs])
