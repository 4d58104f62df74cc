"""How far an explanation moves, on a scale that every explainer shares, and for whom."""

from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from riskmon_core.levels import label_of
from riskmon_core.settings import Settings
from robustness.components.registry import METRICS
from robustness.components.settings import Names, Whole
from robustness.metrics.arrays import length, quotient, row_mean
from robustness.metrics.base import (
    Columns,
    LocalMetric,
    Measurements,
    Metric,
    Neighbours,
    Pairs,
    Rows,
)
from robustness.metrics.summary import SHARE, SIGNED, estimate, statistics


def relative_change(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """0 for equal vectors, about 0.7 for unrelated ones, and 1 for opposite ones."""
    return quotient(length(before - after), length(before) + length(after), 0)


@METRICS.register_module("AttributionChange")
class AttributionChange(LocalMetric):
    bounds = SHARE

    def counted(self, neighbours: Neighbours) -> np.ndarray:
        # Neighbours that flip the decision are often the worst, so they count here.
        return neighbours.changed

    def compare(self, pairs: Pairs) -> np.ndarray:
        return relative_change(pairs.before, pairs.after)

    def measure_rows(self, rows: Rows) -> Columns:
        return {"reseeded": relative_change(rows.attributions, rows.reseeded)}

    def summarise_rows(self, measurements: Measurements) -> dict[str, Any]:
        return estimate(f"{self.name}_reseeded", measurements.columns["reseeded"], SHARE)

    def summarise(self, measurements: Measurements) -> dict[str, Any]:
        excess = measurements.columns["value"] - measurements.columns["floor"]
        return super().summarise(measurements) | estimate(f"{self.name}_excess", excess, SIGNED)


@METRICS.register_module("GroupInstability")
class GroupInstability(Metric):
    """AttributionChange for each group of some columns."""

    headlines = ("largest_gap",)

    class Params(Settings):
        columns: Names = Field(default_factory=list)
        """The protected classes."""
        min_rows: Whole = Field(5, ge=2)
        """Smaller groups are counted, but neither named nor compared."""

    @staticmethod
    def columns_to_read(params: Any) -> list[str]:
        return params.columns

    def measure(self, rows: Rows, neighbours: Neighbours) -> Columns:
        change = relative_change(rows.attributions[:, None], neighbours.attributions)
        return {"change": row_mean(change, neighbours.changed)}

    def summarise(self, measurements: Measurements) -> dict[str, Any]:
        change = measurements.columns["change"]
        measured = ~np.isnan(change)
        table, gaps, left_out = [], [], {}
        for column in self.params.columns:
            codes, levels = pd.factorize(
                measurements.study.columns[column].iloc[measurements.ids], True
            )
            sizes = np.bincount(codes[measured & (codes >= 0)])
            groups = [
                {"column": column, "group": label_of(levels[code])}
                | statistics(change[codes == code], SHARE)
                for code in np.flatnonzero(sizes >= self.params.min_rows)
            ]
            table += groups
            left_out[column] = int(measured.sum()) - sum(group["n_instances"] for group in groups)
            if len(groups) > 1:
                gaps.append(float(np.ptp([group["mean"] for group in groups])))
        summary = {f"{self.name}_groups": table, f"{self.name}_n_left_out": left_out}
        if not gaps:
            return summary | self.not_measured(
                f"None of `columns` has two groups with {self.params.min_rows} measured rows each."
            )
        return summary | {f"{self.name}_largest_gap": max(gaps)}
