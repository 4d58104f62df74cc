"""One tested column with its bins, which all checks share. This is the unit of parallel work."""

from dataclasses import dataclass, replace

import numpy as np

from monitors.data.bins.binned import Binned
from monitors.data.bins.categorical import bin_levels
from monitors.data.bins.numerical import bin_numbers
from monitors.data.buckets import OTHER
from monitors.data.dataset import Dataset, Scored
from monitors.data.outcomes.strata import UNKNOWN
from monitors.data.privacy import are_few
from monitors.data.sampling.scope import Scope
from monitors.params import Params
from monitors.stats.tally import Coded, select, tally
from riskmon_core.roles import Field, Roles


@dataclass(frozen=True)
class CellCounts:
    """A column without its rows."""

    field: Field
    by_part: tuple[np.ndarray, ...]
    """For each side, the counts by part and cell."""
    icc: float
    by_season: np.ndarray | None
    """The baseline's."""

    def within(self, scope: Scope) -> list[np.ndarray]:
        """For each side, the counts by cell."""
        return scope.totals(self.by_part, self.by_season)


@dataclass(frozen=True)
class Column:
    field: Field
    bins: Binned
    by_stratum: list[np.ndarray]
    """For each side, the weight by cell, band of the score, predicted class and verdict."""
    rows_by_stratum: list[np.ndarray]
    """The same without the weights."""
    weights: np.ndarray
    """By cell and side."""
    counts: CellCounts
    drawn: tuple[np.ndarray, ...]
    """For each side, the fine bucket of each row of its draw."""
    by_day: np.ndarray | None
    """The sample's weight by day and cell. The last day is that of the rows without one."""

    def labelled_rows(self, side: int) -> np.ndarray:
        """Those with a label and a score, by fine bucket."""
        return self.bins.fine.collect(self.rows_by_stratum[side][..., :UNKNOWN].sum(axis=(1, 2, 3)))

    def may_slice(self, params: Params) -> bool:
        """Beside a tiny group, segment or grade, a slice less its other figures tells of a few."""
        field = self.field
        is_published = field.protected_class or params.divides_rows_by(field.name)
        is_telling = is_published and are_few(self.labelled_rows(1)).any()
        return field.role == "predictor" and not is_telling


def tested_columns(roles: Roles, params: Params) -> list[str]:
    names = [
        field.name
        for field in (*roles.predictors, *roles.watched_classes, *roles.with_role("score"))
    ]
    return list(dict.fromkeys([*names, *filter(None, [params.probability_column])]))


def bin_column(name: str, data: Dataset) -> Column | None:
    """None for a score or a protected class that the baseline lacks."""
    if name in data.scores_not_in_baseline or name not in data.baseline.side.table:
        return None
    field = _field(name, data)
    bins = (bin_numbers if field.is_numerical else bin_levels)(data, field)
    by_stratum = [
        tally(cells, scored.strata, weights=scored.weights).reshape(-1, *scored.strata_shape)
        for cells, scored in zip(bins.cells, (data.baseline, data.sample), strict=True)
    ]
    weights = np.column_stack([side.sum(axis=(1, 2, 3)) for side in by_stratum])
    has_missing = bins.coarse.collect(weights)[0].any()
    bins = replace(
        bins,
        coarse=bins.coarse.only(np.append(has_missing, np.ones(len(bins.coarse.labels) - 1, bool))),
        fine=bins.fine.only(bins.fine.collect(weights).sum(axis=1) > 0),
    )
    sides = list(zip(data.sides, bins.cells, strict=True))
    rows_by_stratum = [
        found if scored.weights is None else tally(cells, scored.strata).reshape(found.shape)
        for found, (scored, cells) in zip(by_stratum, sides, strict=True)
    ]
    days, by_day = data.days, None
    if days:
        by_day = tally(days.rows, bins.cells[1], weights=data.sample.weights)
    by_part = tuple(
        _by_part(data, scored, cells, weights[:, position], by_day)
        for position, (scored, cells) in enumerate(sides)
    )
    # Pooling hides how each level keeps to its clusters, and single levels are tested too.
    scored, cells = sides[data.side_for_clusters]
    icc = 0.0
    if scored.design.clusters:
        tested = (bins.fine.of_rows(cells), cells)[: 1 + (OTHER in bins.fine.labels)]
        icc = max(map(scored.design.icc_of_shares, tested))
    by_season = data.by_season.count(bins.cells[0]) if data.by_season else None
    drawn = tuple(
        bins.fine.of_rows(select(cells, scored.draw.rows)).codes for scored, cells in sides
    )
    return Column(
        field,
        bins,
        by_stratum,
        rows_by_stratum,
        weights,
        CellCounts(field, by_part, icc, by_season),
        drawn,
        by_day,
    )


def _by_part(
    data: Dataset, scored: Scored, cells: Coded, whole: np.ndarray, by_day: np.ndarray | None
) -> np.ndarray:
    """Without weights and segments, the strata or the days have already counted the rows."""
    if scored.weights is not None or data.segments:
        return scored.design.count(cells)
    rows = whole[None]
    if scored is data.sample and data.periods and by_day is not None:
        step_of_day = data.periods.calendar.step_of_day
        firsts = np.flatnonzero(np.diff(step_of_day, prepend=-1, append=-1))
        rows = np.add.reduceat(by_day, firsts)
    return np.repeat(rows[..., None], 3, axis=-1)


def _field(name: str, data: Dataset) -> Field:
    field = next((each for each in data.roles.fields if each.name == name), Field(name=name))
    if (scale := data.target.scale) and scale.grades and name == scale.column:
        return field.model_copy(update={"role": "score", "data_class": "categorical"})
    is_probability = name == data.params.probability_column
    if is_probability or (field.role == "score" and data.target.score_is_number):
        return field.model_copy(
            update={"role": "score", "type": "double", "data_class": "numerical"}
        )
    return field
