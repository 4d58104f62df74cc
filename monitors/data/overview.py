"""What the client needs to know of tables that it may never hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monitors.data.calendar.periods import Calendar
from monitors.data.calendar.seasons import Seasons
from monitors.data.dataset import Dataset
from monitors.data.outcomes.maturity import Maturity
from monitors.data.outcomes.rows import Target
from monitors.data.outcomes.strata import UNKNOWN
from monitors.data.partitions.segments import SegmentColumn, slots_of_steps
from monitors.data.sampling.design import PartSizes
from monitors.data.sampling.draw import Draw
from monitors.data.sampling.scope import Scope
from monitors.data.side import Size
from monitors.params import Params
from monitors.stats.tally import Coded, tally
from riskmon_core.roles import Roles
from riskmon_core.tables.extended import ExtendedTable


@dataclass(frozen=True)
class Overview:
    roles: Roles
    params: Params
    target: Target
    baseline: Size
    sample: Size
    baseline_has_score: bool
    groups: dict[str, tuple[str, ...]]
    days: tuple[str, ...]
    rows_by_day: np.ndarray
    labelled_by_day: np.ndarray
    """The rows that have both a label and a score."""
    calendar: Calendar | None
    seasons: Seasons | None
    maturity: Maturity | None
    unparsed: dict[str, np.ndarray]
    has_model: bool
    """Whether explanations are to be tested."""
    table_rows: tuple[int, int]
    is_file: tuple[bool, bool]
    sizes: tuple[PartSizes, PartSizes]
    least_sizes: tuple[float, float]
    draws: tuple[Draw, Draw]
    baseline_scored_by_model: bool
    cluster_column: str | None
    segments: tuple[SegmentColumn, ...]
    withheld_groups: dict[str, tuple[str | None, ...]]

    @cached_property
    def whole(self) -> Scope:
        return Scope(self.sizes[0].sampling(), self.sizes[1].sampling(), is_whole=True)

    def scope_of_steps(self, steps: Sequence[int]) -> Scope:
        """Some of the calendar's steps, against the whole baseline."""
        return Scope(self.whole.baseline, self.sizes[1].sampling(steps), steps=steps)

    def segment_scopes(self) -> Iterator[Scope]:
        """Each level that is large enough, against the same level of the baseline."""
        n_steps, n_slots = self._n_steps, self._slots[-1] + 1
        first, offset = 0, n_steps + 1 if self.calendar else 0
        for column in self.segments:
            for part, label in enumerate(column.labels, first):
                baseline = self.sizes[0].sampling([part])
                sample = self.sizes[1].sampling(offset + part * n_slots + np.arange(n_slots))
                yield Scope(baseline, sample, column.segment(label), column.name)
            first += len(column.labels) + 1

    def steps_of_segment(self, segment: Scope, steps: Sequence[int]) -> Scope | None:
        """None for a stretch that would part steps which the segment counts together."""
        slots = np.unique(self._slots[steps])
        if np.isin(self._slots, slots).sum() > len(steps):
            return None
        sample = self.sizes[1].sampling(segment.sample.parts[slots])
        return replace(segment, sample=sample, steps=steps)

    @property
    def _n_steps(self) -> int:
        return len(self.calendar.step_starts) if self.calendar else 0

    @cached_property
    def _slots(self) -> np.ndarray:
        return slots_of_steps(self._n_steps, self.segments)


def take_overview(data: Dataset) -> Overview:
    score = data.roles.only("score")
    by_verdict = np.empty((0, UNKNOWN + 1))
    if data.days:
        verdicts = Coded(data.sample.strata.codes % (UNKNOWN + 1), UNKNOWN + 1)
        by_verdict = tally(data.days.rows, verdicts)[:-1]
    tables = data.baseline.side.table, data.sample.side.table
    return Overview(
        data.roles,
        data.params,
        data.target,
        data.baseline.side.size,
        data.sample.side.size,
        score is not None and score.name not in data.scores_not_in_baseline,
        {groups.name: groups.labels for groups in data.groups},
        data.days.labels if data.days else (),
        by_verdict.sum(axis=1),
        by_verdict[:, :UNKNOWN].sum(axis=1),
        data.periods.calendar if data.periods else None,
        data.seasons,
        data.maturity,
        data.unparsed,
        data.model is not None and data.params.robustness is not False,
        (tables[0].n_rows, tables[1].n_rows),
        (bool(tables[0].files), bool(tables[1].files)),
        (data.baseline.design.sizes, data.sample.design.sizes),
        (data.baseline.design.least_size, data.sample.design.least_size),
        (data.baseline.draw, data.sample.draw),
        isinstance(tables[0], ExtendedTable),
        data.cluster_column,
        tuple(each.column for each in data.segments),
        {groups.name: groups.withheld for groups in data.groups},
    )
