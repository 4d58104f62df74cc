"""The series of a graph over time, without the days that are too thin to show."""

from datetime import date

import numpy as np

from monitors.published.result import Graph, MonitorResult
from monitors.report.privacy import LEAST_ROWS


class Daily:
    def __init__(self, result: MonitorResult, graph: Graph, *, labelled: bool = False) -> None:
        self._graph = graph
        self.days: list[date] = [day for day, _ in next(iter(graph.data.values()), [])]
        rows = {own.day: own.labelled if labelled else own.rows for own in result.rows_by_day}
        self._rows = np.array([rows.get(day, 0) for day in self.days])

    def values(self, series: str, least_rows: float = LEAST_ROWS) -> np.ndarray | None:
        """NaN on a day with fewer rows. None when that leaves no trend."""
        if series not in self._graph.data:
            return None
        values = np.array([value for _, value in self._graph.data[series]], float)
        values[self._rows < least_rows] = np.nan
        return values if np.isfinite(values).sum() > 1 else None
