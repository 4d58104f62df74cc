"""The table of grades and the supervisors' statistics. No status rests on these p-values."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from monitors.checks.backtest.counts import GradeCounts, count_grades
from monitors.checks.backtest.pool_counts import count_pools
from monitors.checks.backtest.pool_result import PoolBacktest, PoolOutcome, summarise_pools
from monitors.checks.check import Counted
from monitors.checks.performance.counts import BinaryCounts, count_sample
from monitors.checks.performance.measures import measure_baseline, measure_sample
from monitors.data.outcomes.event_counts import EventTable
from monitors.data.outcomes.score_bins import NEGATIVE, POSITIVE
from monitors.data.privacy import LEAST_ROWS, shown_parts
from monitors.result_types.part import Part
from monitors.result_types.rounding import STABILITY_DIGITS, count, rounded
from monitors.stats import backtest
from monitors.stats.classification import binned_ranking
from monitors.stats.divergence import fill_empty, psi_terms
from monitors.stats.intervals import divide, p_two_sided
from monitors.stats.sampling import ROWS, WEIGHT, kish


class Defaults(Part):
    n: int | float
    """The labelled rows, or their weight. What follows is null for fewer than five rows."""
    events: int | float | None
    pd: float | None
    observed: float | None
    low: float | None
    """With `high`, the 95% interval, which allows for weights and repeated accounts."""
    high: float | None
    jeffreys_p: float | None
    """Small when the PD is too low, as is `binomial_p`."""
    binomial_p: float | None


class Grade(Defaults):
    grade: str
    """Or a pool such as `C to D`, where a grade has fewer than five labelled rows."""
    share: float | None
    """Of all graded rows, labelled or not."""
    baseline_share: float | None


class AucChange(Part):
    initial: float
    initial_source: Literal["expected_auc", "baseline"]
    current: float
    standard_error: float | None
    statistic: float | None
    p_value: float | None


class Move(Part):
    to_grade: str
    share: float | None
    z: float | None
    p_value: float | None
    """Small when the cell is fuller than its neighbour nearer the diagonal."""


class MigrationRow(Part):
    from_grade: str
    n: int | float
    """All who held the grade at the last rating."""
    cells: list[Move]
    left_share: float | None = None
    """Of those who have no grade now, as they defaulted or left."""


class Migration(Part):
    matrix: list[MigrationRow]
    upper_bandwidth: float | None
    """Of downgrades."""
    lower_bandwidth: float | None


class Backtest(Part):
    pd_source: Literal["master_scale", "mean probability", "baseline event rate"] | None
    portfolio: Defaults
    hosmer_lemeshow_p: float | None
    spiegelhalter_z: float | None
    spiegelhalter_p: float | None
    auc_change: AucChange | None
    herfindahl_index: float | None
    coefficient_of_variation: float | None
    baseline_herfindahl_index: float | None = None
    concentration_p: float | None = None
    grade_psi: float | None = None
    migration: Migration | None = None


class BacktestResult(Part):
    grades: list[Grade | PoolOutcome] = Field(default_factory=list)
    """The safest first. A regression has pools."""
    backtest: Backtest | PoolBacktest | None = None


def summarise(counted: Counted) -> BacktestResult:
    if pooled_rows := counted.of(count_pools):
        pools, overall = summarise_pools(pooled_rows, counted.overview.whole)
        return BacktestResult(grades=[*pools], backtest=overall)
    if (found := counted.of(count_grades)) is None:
        return BacktestResult()
    whole = counted.overview.whole
    now = found.sample.within(whole.sample)
    before = found.baseline.within(whole.baseline) if found.baseline else None
    shown, totals = now.rows >= LEAST_ROWS, now.counts.sum(axis=1)
    of_all = divide(now.probability_sums.sum(axis=1), totals[:, WEIGHT])
    pds = np.full(len(shown), np.nan) if found.master_pds is None else found.master_pds
    pds = np.where(shown, now.expected(), np.where(totals[:, ROWS] >= LEAST_ROWS, of_all, pds))
    earlier, shares = (_shares(found.single_counts[table]) for table in (0, -1))
    pooled, n = found.sample.pooled(whole.sample, shown), kish(now.labelled) * shown
    figures = {
        "hosmer_lemeshow_p": backtest.hosmer_lemeshow_p(now.observed().value * n, n, pds),
        "spiegelhalter_z": found.spiegelhalter_z,
        "spiegelhalter_p": p_two_sided(found.spiegelhalter_z),
        "herfindahl_index": backtest.herfindahl_index(shares),
        "coefficient_of_variation": backtest.variation(shares),
    }
    if before and before.counts.any() and now.counts.any():
        filled = fill_empty(earlier, shares, *(t.counts[..., ROWS].sum() for t in (before, now)))
        figures |= {
            "baseline_herfindahl_index": backtest.herfindahl_index(earlier),
            "concentration_p": backtest.concentration_p(shares, earlier),
            "grade_psi": np.nansum(psi_terms(*filled)),
        }
    more: dict[str, Any] = {key: _figure(value) for key, value in figures.items()}
    if found.migration is not None:
        more["migration"] = _migration(found.single_names, found.migration)
    return BacktestResult(
        grades=[
            Grade(grade=name, **defaults, share=_figure(share), baseline_share=_figure(baseline))
            for name, defaults, share, baseline in zip(
                found.names,
                _defaults(now, pds),
                _shares(totals),
                _shares(before.counts.sum(axis=1)) if before else pds * np.nan,
                strict=True,
            )
        ],
        backtest=Backtest(
            pd_source=_pd_source(found, counted, pds),
            portfolio=Defaults(**_defaults(pooled, pooled.expected())[0]),
            auc_change=_auc_change(counted),
            **more,
        ),
    )


def _shares(counts: np.ndarray) -> np.ndarray:
    return divide(counts[:, WEIGHT], counts[:, WEIGHT].sum())


def _pd_source(found: GradeCounts, counted: Counted, pds: np.ndarray) -> Any:
    if found.master_pds is not None:
        return "master_scale"
    if np.isnan(pds).all():
        return None
    return "baseline event rate" if counted.overview.target.is_ranking_only else "mean probability"


def _defaults(table: EventTable, pds: np.ndarray) -> list[dict[str, Any]]:
    """The tests count obligors. With weights, that is the number that would tell as much."""
    observed, n = table.observed().estimate(), kish(table.labelled)
    columns = dict(zip(("observed", "low", "high"), observed, strict=True)) | {
        "jeffreys_p": backtest.jeffreys_p(observed.value * n, n, pds),
        "binomial_p": np.where(
            np.isnan(pds), np.nan, backtest.binomial_p(observed.value * n, n, pds)
        ),
    }
    return [
        {
            "n": count(table.labelled[i, WEIGHT]),
            "events": count(table.counts[i, POSITIVE, WEIGHT]) if is_shown else None,
            "pd": _figure(pds[i]),
        }
        | {key: _figure(values[i]) if is_shown else None for key, values in columns.items()}
        for i, is_shown in enumerate(table.rows >= LEAST_ROWS)
    ]


def _auc_change(counted: Counted) -> AucChange | None:
    before, now = counted.of(measure_baseline), counted.of(measure_sample)
    counts, expected = counted.of(count_sample), counted.overview.params.expected_auc
    initial = expected or (before.auc if before and before.is_ranked else None)
    if initial is None or not now or now.auc is None or not now.is_ranked:
        return None
    assert isinstance(counts, BinaryCounts)
    by_class = counted.overview.whole.sample.total(counts.by_score)[:, [POSITIVE, NEGATIVE]]
    if by_class[..., ROWS].sum() < LEAST_ROWS:
        return None
    error = binned_ranking(*by_class[..., WEIGHT].T).auc_error(*kish(by_class.sum(axis=0)))
    statistic, p_value = backtest.auc_change(initial, now.auc, error)
    return AucChange(
        initial=round(initial, STABILITY_DIGITS),
        initial_source="expected_auc" if expected else "baseline",
        current=round(now.auc, STABILITY_DIGITS),
        standard_error=_figure(error),
        statistic=_figure(statistic),
        p_value=_figure(p_value),
    )


def _migration(names: tuple[str, ...], counts: np.ndarray) -> Migration:
    totals = counts.sum(axis=1)
    is_shown = shown_parts(totals[:, ROWS])[:, None]
    shares = np.where(is_shown, divide(counts[..., WEIGHT], totals[:, WEIGHT, None]), np.nan)
    z, p_values = backtest.migration_test(shares[:, :-1], kish(totals))
    upper, lower = backtest.bandwidths(counts[:, :-1, WEIGHT] * (totals[:, [ROWS]] >= LEAST_ROWS))
    return Migration(
        matrix=[
            MigrationRow(
                from_grade=last,
                n=count(totals[i, WEIGHT]),
                cells=[
                    Move(to_grade=now, share=_figure(share), z=rounded(each), p_value=_figure(p))
                    for now, share, each, p in zip(names, moved, z[i], p_values[i], strict=True)
                ],
                left_share=_figure(left),
            )
            for i, (last, (*moved, left)) in enumerate(zip(names, shares, strict=True))
        ],
        upper_bandwidth=_figure(upper),
        lower_bandwidth=_figure(lower),
    )


def _figure(value: Any) -> float | None:
    return rounded(value, STABILITY_DIGITS)
