"""The gains table of both tables, and the predictors' information values."""

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.measures import Measured, measure_baseline, measure_sample
from monitors.checks.scorecard.counts import (
    count_bands,
    information_of,
    weigh_predictor,
)
from monitors.data.outcomes.event_counts import EventTable
from monitors.data.outcomes.score_bins import NEGATIVE, POSITIVE
from monitors.data.privacy import LEAST_ROWS
from monitors.result_types.part import Part
from monitors.result_types.rounding import STABILITY_DIGITS, count, rounded
from monitors.stats.intervals import divide
from monitors.stats.sampling import WEIGHT


class Band(Part):
    band: str
    """In the score's own units."""
    n: int | float
    """Its labelled rows, or their weight."""
    events: int | float
    event_rate: float | None
    low: float | None
    high: float | None
    cumulative_rows: float | None
    """The share of the rows that are in this band or a riskier one."""
    cumulative_events: float | None
    lift: float | None
    ks: float | None
    """The gap between the cumulative shares of events and of other rows."""
    is_rank_order_break: bool
    """Its event rate is below that of the next safer band, be it by chance."""


class Gains(Part):
    gini: float | None
    ks: float | None
    information_value: float | None
    """Of the score, over its bands."""
    rank_order_breaks: int
    bands: list[Band]
    """The riskiest first."""


class InformationValue(Part):
    predictor: str
    baseline: float | None
    sample: float | None


class Scorecard(Part):
    baseline: Gains | None
    """Null for a table without labels or scores."""
    sample: Gains | None
    information_values: list[InformationValue]


class ScorecardResult(Part):
    scorecard: Scorecard | None = None


def summarise(counted: Counted) -> ScorecardResult:
    if (bands := counted.of(count_bands)) is None:
        return ScorecardResult()
    before, now = (
        _gains(bands.names, counts.within(side), counted.of(measure)) if counts else None
        for counts, side, measure in zip(
            (bands.baseline, bands.sample),
            counted.overview.whole.sides,
            (measure_baseline, measure_sample),
            strict=True,
        )
    )
    values = [
        InformationValue(predictor=name, baseline=_figure(baseline), sample=_figure(sample))
        for name, baseline, sample in counted.by_column(weigh_predictor)
    ]
    values.sort(key=lambda each: (-(each.baseline or 0), -(each.sample or 0), each.predictor))
    return ScorecardResult(
        scorecard=Scorecard(baseline=before, sample=now, information_values=values)
    )


def _gains(names: list[str], table: EventTable, measured: Measured | None) -> Gains | None:
    if measured is None or table.rows.sum() < LEAST_ROWS:
        return None
    n, events, others = table.labelled[:, WEIGHT], *table.counts[:, [POSITIVE, NEGATIVE], WEIGHT].T
    of_rows, of_events, of_others = (divide(np.cumsum(x), x.sum()) for x in (n, events, others))
    rates, filled = table.observed().estimate(), np.flatnonzero(n)
    breaks = filled[:-1][np.diff(rates.value[filled]) > 1e-12]
    columns = {
        "event_rate": rates.value,
        "low": np.where(n > 0, rates.low, np.nan),
        "high": np.where(n > 0, rates.high, np.nan),
        "cumulative_rows": of_rows,
        "cumulative_events": of_events,
        "lift": divide(of_events, of_rows),
        "ks": of_events - of_others,
    }
    return Gains(
        gini=None if measured.auc is None else _figure(2 * measured.auc - 1),
        ks=_figure(measured.separation),
        information_value=_figure(information_of(table.counts)),
        rank_order_breaks=len(breaks),
        bands=[
            Band(
                band=name,
                n=count(n[i]),
                events=count(events[i]),
                is_rank_order_break=bool(i in breaks),
                **{key: _figure(values[i]) for key, values in columns.items()},
            )
            for i, name in enumerate(names)
        ],
    )


def _figure(value: float | None) -> float | None:
    return rounded(value, STABILITY_DIGITS)
