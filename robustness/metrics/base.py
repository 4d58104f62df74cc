"""A metric measures each batch of rows in a worker, and summarises all rows at the end."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from riskmon_core.settings import Settings
from robustness.metrics.arrays import row_mean
from robustness.metrics.summary import ANY, ValueRange, mean_of, spread
from robustness.study import StudyData

Columns = dict[str, np.ndarray]
"""Numeric arrays with one entry a row. They are checkpointed, so they hold no feature values."""


@dataclass(frozen=True)
class Rows:
    """A batch of n rows with D features. A regression's decisions are all 0."""

    ids: np.ndarray
    features: np.ndarray
    outputs: np.ndarray
    decisions: np.ndarray
    attributions: np.ndarray
    reseeded: np.ndarray
    """The attributions under one other seed."""
    local_fit: np.ndarray | None
    units: str


@dataclass(frozen=True)
class Neighbours:
    """Arrays `(n, k)` or `(n, k, D)`."""

    features: np.ndarray
    outputs: np.ndarray
    decisions: np.ndarray
    attributions: np.ndarray
    changed: np.ndarray
    """Differs from its row."""
    kept: np.ndarray
    """Differs from its row, yet gets the same decision."""


@dataclass(frozen=True)
class Pairs:
    """Arrays that broadcast to `(n, k, D)`."""

    rows: np.ndarray
    neighbours: np.ndarray
    before: np.ndarray
    """The rows' attributions."""
    after: np.ndarray
    """The neighbours' attributions or, for the noise floor, the rows' own under another seed."""
    decisions: np.ndarray
    """The rows' decisions, `(n, 1)`."""


@dataclass(frozen=True)
class Measurements:
    """All explained rows of one explainer, and what one metric measured on them."""

    study: StudyData
    explainer: Any
    ids: np.ndarray
    attributions: np.ndarray
    other_explainers: Mapping[str, np.ndarray]
    """Their attributions for the same rows."""
    columns: Columns


class Metric:
    """Subclasses keep no reference to the study, which workers never get."""

    name: ClassVar[str]
    headlines: ClassVar[tuple[str, ...]] = ("mean",)
    """The endings of the keys that lead a table. They are always there, if only as null."""
    needs_classes: ClassVar[bool] = False
    is_global: ClassVar[bool] = False
    """Also sees rows of the other predicted class, when the sample is one confusion cell."""

    class Params(Settings):
        pass

    def __init__(self, params: Any, study: StudyData) -> None:
        self.params = params

    @staticmethod
    def columns_to_read(params: Any) -> list[str]:
        """Columns of the test data, beyond the features, to find in `study.columns`."""
        return []

    def rows_to_explain(self, explainer: Any) -> int:
        """The most that `summarise_rows` explains, which counts in the time left."""
        return 0

    def declined(self, decisions: np.ndarray) -> np.ndarray | None:
        """For a metric of declined rows, which these are. It then sees more of them."""
        return None

    def measure_rows(self, rows: Rows) -> Columns:
        """What needs no neighbours; called once for all perturbations."""
        return {}

    def measure(self, rows: Rows, neighbours: Neighbours) -> Columns:
        return {}

    def summarise_rows(self, measurements: Measurements) -> dict[str, Any]:
        """JSON values from what `measure_rows` gave; called once for all perturbations."""
        return {}

    def summarise(self, measurements: Measurements) -> dict[str, Any]:
        """JSON values from what `measure_rows` and `measure` gave."""
        return {}

    @classmethod
    def not_measured(cls, reason: str) -> dict[str, Any]:
        nulls: dict[str, Any] = {f"{cls.name}_{key}": None for key in cls.headlines}
        return nulls | {f"{cls.name}_note": reason}


class LocalMetric(Metric):
    """Compares a row's explanation with its neighbours'. Subclasses write `compare`."""

    bounds: ClassVar[ValueRange] = ANY

    def compare(self, pairs: Pairs) -> np.ndarray:
        """A score that broadcasts to `(n, k)`; NaN where it is undefined."""
        raise NotImplementedError

    def over_neighbours(self, scores: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """One value for each row."""
        return row_mean(scores, counted)

    def counted(self, neighbours: Neighbours) -> np.ndarray:
        return neighbours.kept

    def scores(self, rows: Rows, neighbours: Neighbours, after: np.ndarray) -> np.ndarray:
        before, decisions = rows.attributions[:, None], rows.decisions[:, None]
        pairs = Pairs(rows.features[:, None], neighbours.features, before, after, decisions)
        return np.broadcast_to(self.compare(pairs), neighbours.kept.shape).astype(float)

    def measure(self, rows: Rows, neighbours: Neighbours) -> Columns:
        counted, reduce = self.counted(neighbours), self.over_neighbours
        scores = self.scores(rows, neighbours, neighbours.attributions)
        floors = self.scores(rows, neighbours, rows.reseeded[:, None])
        return {
            "value": reduce(scores, counted),
            "floor": reduce(floors, counted & ~np.isnan(scores)),
        }

    def summarise(self, measurements: Measurements) -> dict[str, Any]:
        values = measurements.columns["value"]
        summary = spread(self.name, values, measurements.ids, self.bounds)
        summary[f"{self.name}_noise_floor"] = mean_of(measurements.columns["floor"])
        if np.isnan(values).all():
            summary |= self.not_measured("No row had a changed neighbour that could be compared.")
        return summary
