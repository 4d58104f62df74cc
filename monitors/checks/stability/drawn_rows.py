"""The drawn rows by which findings are traced to the columns behind them."""

from collections.abc import Sequence

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.drawn_columns import draw_column
from monitors.data.dataset import Dataset, Scored
from monitors.findings.attribution import Attribution, DrawnRows
from monitors.findings.concerns import Traced
from monitors.findings.judge import RAISED
from monitors.stats.tally import Coded


def draw_scored_rows(data: Dataset) -> DrawnRows:
    draws = [side.draw for side in data.sides]
    periods = [np.full(len(draw.rows), "NaT", "datetime64[D]") for draw in draws]
    if data.periods:
        starts = np.array([*data.periods.calendar.starts, "NaT"], "datetime64[D]")
        periods[1] = starts[data.periods.rows.codes[draws[1].rows]]
    segments = {}
    for each in data.segments:
        codes = np.concatenate([c.codes[d.rows] for c, d in zip(each.rows, draws, strict=True)])
        for code, label in enumerate(each.column.labels):
            segments[each.column.segment(label)] = codes, code
    has_risks = all(side.outcomes.risk is not None for side in data.sides)
    scores, labels = np.hstack([_outcomes(data, side, has_risks) for side in data.sides])
    return DrawnRows(
        np.repeat([False, True], [len(draw.rows) for draw in draws]),
        np.concatenate([draw.weights / draw.weights.mean() for draw in draws]),
        scores,
        labels,
        np.concatenate(periods),
        segments,
    )


def _outcomes(data: Dataset, side: Scored, has_risks: bool) -> np.ndarray:
    """Scores and labels as numbers. Of several classes, the second stands against the rest."""
    found, rows = side.outcomes, side.draw.rows

    def numbers(values: np.ndarray | None, classes: Coded | None) -> np.ndarray:
        if values is not None:
            return values[rows].astype(float)
        if classes is None:
            return np.full(len(rows), np.nan)
        codes, positive = classes.codes[rows], data.target.positive
        is_positive = codes == (1 if positive is None else positive)
        return np.where(codes == classes.size - 1, np.nan, is_positive)

    scores = numbers(found.risk if has_risks else found.predicted, found.decision)
    return np.stack([scores, numbers(found.actual, found.label)])


def attribution(counted: Counted, traced: Sequence[Traced]) -> Attribution:
    columns = sorted(counted.by_column(draw_column), key=lambda column: column.name)
    predictors = {field.name for field in counted.overview.roles.predictors}
    return Attribution(
        counted.of(draw_scored_rows),
        {column.name: np.concatenate(column.codes) for column in columns},
        {column.name: column.is_ordered for column in columns},
        [column.name for column in columns if column.name in predictors],
        {name for each in traced if each.finding.status in RAISED for name in each.cause.names},
    )
