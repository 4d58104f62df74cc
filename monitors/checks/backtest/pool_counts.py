"""A regression's estimates and outcomes by pool, as of a loss given default."""

from dataclasses import dataclass

import numpy as np

from monitors.checks.backtest.counts import graded_sides, pool_grades
from monitors.checks.performance.lift import Labelled
from monitors.data.dataset import Dataset
from monitors.stats.amounts import BinSums
from monitors.stats.backtest import generalised_auc
from monitors.stats.intervals import divide
from monitors.stats.ordered import Ordered
from monitors.stats.tally import Coded, tally
from riskmon_core.errors import InputError

_MOST_RANKS = 1024


@dataclass(frozen=True)
class Pools:
    """Of one table's labelled rows, by part and pool."""

    counts: np.ndarray
    moments: BinSums
    """Of 1, the estimate, and the outcome less the estimate."""
    money: np.ndarray
    """The sums of the last two, each times the row's amount if there are amounts.

    Then the rows' weights without their exposure, as the money is per row and not per unit of it.
    """
    icc: np.ndarray
    """By pool, and last for all together."""
    auc: float
    auc_error: float


@dataclass(frozen=True)
class PoolCounts:
    """The lowest estimate first. A pool with a few labels has joined its neighbour."""

    names: tuple[str, ...]
    baseline: Pools | None
    sample: Pools | None
    n_without_pool: int


def count_pools(data: Dataset) -> PoolCounts | None:
    params = data.params
    if data.target.task != "regression" or not params.has_grades:
        return None
    if params.master_scale or params.previous_grade_column or not params.grade_column:
        raise InputError(
            "master_scale and previous_grade_column are for a label of two classes. A regression's "
            "pools need grade_column alone, and their estimates are the scores."
        )
    pooled, grades = graded_sides(data, params.grade_column)
    n_pools, n_without = len(grades.names), int(tally(grades.rows[-1])[-1])
    tables = [
        Labelled.of(s, rows.codes < n_pools) for s, rows in zip(pooled, grades.rows, strict=True)
    ]
    sums = np.zeros((2, n_pools))
    for each, rows in zip(tables, grades.rows, strict=True):
        if each:
            sums += [tally(rows, weights=x)[:-1] for x in (each.spread(each.predicted), each.rows)]
    grades = grades.ordered(np.lexsort((grades.names, divide(*sums).round(12))))
    if (now := tables[-1]) is None:
        return PoolCounts(grades.names, None, None, n_without)
    names, pool_of = pool_grades(grades.names, tally(grades.rows[-1], weights=now.rows)[:-1])
    *before, counted = (
        _count(table, pool_of.take(rows.codes[table.rows]), len(names)) if table else None
        for table, rows in zip(tables, grades.rows, strict=True)
    )
    return PoolCounts(names, before[0] if before else None, counted, n_without)


def _count(rows: Labelled, codes: np.ndarray, n_pools: int) -> Pools:
    design, amounts = rows.scored.design, rows.scored.side.amounts
    pools, excess = Coded(rows.spread(codes, n_pools), n_pools + 1), rows.actual - rows.predicted
    variables = rows.spread(rows.predicted), rows.spread(excess)
    money = [design.sum(x if amounts is None else x * amounts, pools)[:, :-1] for x in variables]
    exposure = rows.scored.side.exposure
    money.append(design.sum(rows.rows / (1.0 if exposure is None else exposure), pools)[:, :-1])
    whole = design.icc(rows.spread(excess - np.average(excess, weights=rows.weights)))
    return Pools(
        design.count(pools)[:, :-1],
        design.moments(pools, *variables),
        np.stack(money, axis=-1),
        whole * np.append(design.relative_cluster_sizes(pools)[:-1], 1),
        *_ranking(rows),
    )


def _ranking(rows: Labelled) -> tuple[float, float]:
    """The generalised AUC and its standard error."""
    design, estimates, outcomes = rows.scored.design, _ranks(rows.predicted), _ranks(rows.actual)
    ties = np.bincount(np.unique(rows.predicted, return_inverse=True)[1], rows.weights)
    auc, by_cell = generalised_auc(
        tally(estimates, outcomes, weights=rows.weights), float(ties @ ties)
    )
    influence = rows.spread(by_cell[estimates.codes, outcomes.codes])
    variance = (design.weighted(influence) ** 2).sum()
    return auc, float(np.sqrt(variance * design.whole.design_effect(design.icc(influence))))


def _ranks(values: np.ndarray) -> Coded:
    """Exact for up to a thousand values. Beyond that, near neighbours tie."""
    if len(edges := np.unique(values)) > _MOST_RANKS:
        edges = np.unique(Ordered.of(values).quantiles(np.linspace(0, 1, _MOST_RANKS)))
    return Coded(np.searchsorted(edges, values), len(edges))
