"""Both tables with all that the tests share, opened once on whichever worker needs them."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from monitors.data.calendar.days import Days, group_by_day
from monitors.data.calendar.periods import Periods, read_periods
from monitors.data.calendar.seasons import Seasons, read_seasons
from monitors.data.model.baseline_scores import with_scores
from monitors.data.named_columns import require_named_columns, with_named_columns
from monitors.data.outcomes.bands import Bands, cut_bands
from monitors.data.outcomes.maturity import (
    Maturity,
    blanked,
    read_maturity,
    without_labels,
    without_scores,
    young_rows,
)
from monitors.data.outcomes.resampling import at_event_rate
from monitors.data.outcomes.rows import Outcomes, Target, read_outcomes
from monitors.data.outcomes.score_bins import (
    Expectation,
    bin_scores,
    expectation,
    with_baseline_rates,
)
from monitors.data.outcomes.strata import strata
from monitors.data.outcomes.task import has_column
from monitors.data.partitions.companions import Companions
from monitors.data.partitions.groups import Groups, read_groups
from monitors.data.partitions.memberships import Memberships, read_memberships
from monitors.data.partitions.segments import Segments, read_segments, sample_partitions
from monitors.data.privacy import are_few
from monitors.data.sampling.design import SamplingDesign
from monitors.data.sampling.draw import Draw, draw_rows
from monitors.data.sampling.identifiers import clusters_of, find_cluster_column, hash_column
from monitors.data.side import Side
from monitors.params import Params
from monitors.stats.tally import Coded
from riskmon_core.drafting import settle
from riskmon_core.errors import InputError, listing, suggestion
from riskmon_core.roles import Roles
from riskmon_core.tables import Source, Table, open_tables

if TYPE_CHECKING:
    from robustness.models import Model


@dataclass(frozen=True)
class Scored:
    """A side with the model's outcomes on it."""

    side: Side
    outcomes: Outcomes
    strata: Coded
    strata_shape: list[int]
    design: SamplingDesign
    score_bins: Coded | None
    draw: Draw
    is_young: np.ndarray | None = None
    """The rows whose outcome window is still open. They have no label."""

    @property
    def mature(self) -> "Scored":
        """For counts by score, in which young rows would look like labels that never come."""
        if self.is_young is None:
            return self
        outcomes = without_scores(self.outcomes, self.is_young)
        return replace(self, outcomes=outcomes, score_bins=blanked(self.score_bins, self.is_young))

    @property
    def weights(self) -> np.ndarray | None:
        return self.side.weights


@dataclass(frozen=True)
class Dataset:
    roles: Roles
    """With every field's type and data class settled."""
    params: Params
    target: Target
    baseline: Scored
    sample: Scored
    groups: tuple[Groups, ...]
    """Of the sample's rows, as are the memberships and the days."""
    memberships: tuple[Memberships, ...]
    days: Days | None
    periods: Periods | None
    maturity: Maturity | None
    """With it, the outcomes of both sides hold mature labels only."""
    scores_not_in_baseline: frozenset[str]
    """Of the score and the probability column."""
    unparsed: dict[str, np.ndarray]
    """The counts of words for numbers in the weights, outcomes and groups, over both tables."""
    model: "Model | None"
    cluster_column: str | None
    segments: tuple[Segments, ...]
    expectation: Expectation | None
    """Of the sample's rows."""
    is_modelop_job: bool
    baseline_days: np.ndarray | None
    seasons: Seasons | None
    by_season: SamplingDesign | None
    """Counts the baseline's rows by its seasons."""

    @property
    def side_for_clusters(self) -> int:
        """Whose correlation within clusters a change is held to. A fault must not widen its own
        interval, so it is the baseline's if that has repeats."""
        return 0 if self.baseline.design.clusters else 1

    @cached_property
    def bands(self) -> Bands | None:
        return cut_bands(self.target, [(side.outcomes, side.design) for side in self.sides])

    @cached_property
    def baseline_expectation(self) -> Expectation | None:
        scored = self.baseline
        return expectation(scored.outcomes, scored.score_bins, scored.design, self.target)

    @property
    def graphed_days(self) -> Days | None:
        return self.days if self.params.wants_daily_graphs(self.is_modelop_job) else None

    @property
    def sides(self) -> tuple[Scored, Scored]:
        return self.baseline, self.sample


class Sources:
    """What a worker is sent. Given paths, it travels without any of the data."""

    def __init__(
        self,
        baseline: Source,
        sample: Source,
        roles: Roles,
        params: Params,
        model: "Model | None",
        is_modelop_job: bool,
    ) -> None:
        roles = with_named_columns(roles, params)
        _check_names(roles, params)
        self.sources = (baseline, sample)
        self.roles = roles
        self.params = params
        self.model = model
        self.is_modelop_job = is_modelop_job
        self._lock = threading.Lock()
        self._opened: Dataset | InputError | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Sources, (*self.sources, self.roles, self.params, self.model, self.is_modelop_job)

    def open(self) -> Dataset:
        with self._lock:
            if self._opened is None:
                try:
                    self._opened = self._read()
                except InputError as error:
                    self._opened = error
        if isinstance(self._opened, InputError):
            raise self._opened
        return self._opened

    def _read(self) -> Dataset:
        named = dict(zip(("the baseline", "the sample"), self.sources, strict=True))
        tables = open_tables(named, self.roles.names)
        require_named_columns(self.params, *tables)
        _require_columns(self.roles, self.params, *tables)
        roles = settle(self.roles, tables)
        cluster_column = find_cluster_column(roles, self.params, tables)
        sides = [
            _with_clusters(Side.of(table, roles, self.params), cluster_column) for table in tables
        ]
        memberships = read_memberships(roles, self.params, sides[1])
        scores = [field.name for field in roles.with_role("score")]
        scores += filter(None, [self.params.probability_column])
        lacking = [name for name in scores if not has_column(sides[0], name, sides)]
        if lacking and self.model:
            sides[0] = replace(sides[0], table=with_scores(self.model, roles, tables, lacking))
        target, outcomes = read_outcomes(roles, self.params, sides, self.model)
        if (rate := self.params.baseline_event_rate) is not None:
            sides[0] = at_event_rate(sides[0], outcomes[0], target, rate)
            target, outcomes = read_outcomes(roles, self.params, sides, self.model)
        date = roles.only("prediction_date")
        days = group_by_day(date, sides[1]) if date else None
        periods = read_periods(days, self.params.period) if days else None
        young: Sequence[np.ndarray | None] = None, None
        if (maturity := read_maturity(self.params, days)) and date and days:
            young = young_rows(maturity, sides[0], date, days)
            outcomes = list(map(without_labels, outcomes, young))
        outcomes = list(map(_without_a_few_labels, outcomes))
        score_bins = bin_scores(outcomes, target)
        companions = Companions(sides[1], outcomes[1], roles)
        segments = read_segments(roles, self.params, sides, companions)
        parts = [*([days.rows] if days else []), *(each.rows[1] for each in segments)]
        companions = replace(companions, partitions=parts)
        groups = tuple(read_groups(f, sides[1], self.params, companions) for f in roles.protected)
        partitions = (
            [each.rows[0] for each in segments],
            sample_partitions(segments, periods.steps if periods else None),
        )
        designs = [
            SamplingDesign(side.size.rows, side.weights, side.clusters, tuple(parts))
            for side, parts in zip(sides, partitions, strict=True)
        ]
        outcomes = with_baseline_rates(outcomes, score_bins[0], designs[0], target)
        baseline, sample = (
            Scored(
                side,
                found,
                *strata(found, side.size.rows, side.weights),
                design,
                bins,
                draw_rows(side, design, roles),
                is_young,
            )
            for side, found, design, bins, is_young in zip(
                sides, outcomes, designs, score_bins, young, strict=True
            )
        )
        baseline_days = seasons = by_season = None
        if date and days and periods and date.name in tables[0]:
            # Dates that cannot be read show no season, which excuses nothing.
            with suppress(InputError):
                baseline_days = sides[0].days(date.name)
                seasons, by_season = read_seasons(baseline_days, designs[0], days, periods.calendar)
        absent = frozenset(name for name in lacking if not has_column(sides[0], name, sides))
        unparsed = {
            name: np.sum([side.unparsed[name] for side in sides if name in side.unparsed], axis=0)
            for name in sides[0].unparsed | sides[1].unparsed
        }
        return Dataset(
            roles,
            self.params,
            target,
            baseline,
            sample,
            groups,
            memberships,
            days,
            periods,
            maturity,
            absent,
            unparsed,
            self.model,
            cluster_column,
            segments,
            expectation(sample.outcomes, sample.score_bins, sample.design, target),
            self.is_modelop_job,
            baseline_days,
            seasons,
            by_season,
        )


def _without_a_few_labels(outcomes: Outcomes) -> Outcomes:
    """No check ever sees the first labels to come in, so none can tell how those people fared."""
    if (is_labelled := outcomes.is_labelled) is not None and are_few(is_labelled.sum()):
        return without_labels(outcomes, np.ones_like(is_labelled))
    return outcomes


def _with_clusters(side: Side, column: str | None) -> Side:
    if not column or column not in side.table:
        return side
    return replace(side, clusters=clusters_of(side.keep(hash_column(side.table, column))))


def _require_columns(roles: Roles, params: Params, baseline: Table, sample: Table) -> None:
    """Labels may come later, and training data has no scores, so those may be absent."""
    in_both = [field.name for field in (*roles.predictors, *roles.with_role("weight"))]
    in_sample = (*roles.with_role("score"), *roles.protected, *roles.with_role("prediction_date"))
    baseline.require(in_both, "the schema")
    sample.require(list(dict.fromkeys(in_both + [field.name for field in in_sample])), "the schema")
    if params.probability_column:
        sample.require([params.probability_column], "the parameter probability_column")


def _check_names(roles: Roles, params: Params) -> None:
    known = [*roles.names, *filter(None, [params.probability_column])]
    for parameter, names in params.named_columns().items():
        for name in names:
            if name not in known:
                raise InputError(
                    f"The parameter {parameter} names {name!r}, which is not in the schema. "
                    + suggestion(name, known)
                )
    known = [field.name for field in roles.protected]
    for parameter, protected in (
        ("reference_groups", [*known, *params.protected_probabilities]),
        ("unknown_groups", known),
    ):
        for name in getattr(params, parameter):
            if name not in protected:
                raise InputError(
                    f"The parameter {parameter} names {name!r}, which is not a protected class. "
                    + suggestion(name, protected)
                )
    if both := params.n_groups.keys() & params.group_cuts.keys():
        raise InputError(f"Give n_groups or group_cuts for {listing(sorted(both))}, not both.")
