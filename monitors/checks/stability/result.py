"""PSI and CSI: ModelOp's bucket tables, and the fine ones that the findings rest on."""

import numpy as np
from pydantic import Field

from monitors.checks.check import Counted
from monitors.checks.stability.counts import ColumnCounts, count_buckets
from monitors.checks.stability.index import Shares
from monitors.data.buckets import Buckets
from monitors.data.overview import Overview
from monitors.result_types.part import Listed, Part, listing_keys
from monitors.result_types.rounding import STABILITY_DIGITS, count, rounded, rounded_array
from monitors.stats import divergence
from monitors.stats.sampling import WEIGHT


class Bucket(Part):
    bucket: str
    train_count: int | float
    """The baseline's rows, or the sum of their weights."""
    eval_count: int | float
    """The same for the sample."""
    train_percent: float
    """A share, from 0 to 1."""
    eval_percent: float
    psi_calc: float | None


class ColumnStability(Part):
    stability_analysis_table: list[Bucket]
    stability_index: float
    """ModelOp's, over two buckets for a numerical column."""
    stability_chisq: float
    stability_ks: float
    fine_stability_table: list[Bucket]
    fine_stability_index: float | None
    """Over the baseline's deciles. Findings use this one."""
    stability_p_value: float | None
    pooled_levels: int
    data_class: str


class StabilityTest(Listed):
    values: dict[str, ColumnStability]


class StabilityResult(Part):
    stability: list[StabilityTest] = Field(default_factory=list)


def summarise(counted: Counted) -> StabilityResult:
    columns = counted.by_column(count_buckets)
    if not columns:
        return StabilityResult()
    values = {column.name: _analysis(column, counted.overview) for column in columns}
    keys = listing_keys("Stability Analysis", "stability", "stability_analysis")
    return StabilityResult(stability=[StabilityTest(**keys, values=values)])


def _table(
    buckets: Buckets, by_cell: list[np.ndarray], columns: dict[str, np.ndarray]
) -> list[Bucket]:
    by_bucket = buckets.collect(np.column_stack([counts[:, WEIGHT] for counts in by_cell]))
    keys = ("bucket", "train_count", "eval_count", *columns)
    cells = rounded_array(np.column_stack(list(columns.values())), STABILITY_DIGITS).tolist()
    return [
        Bucket.model_validate(dict(zip(keys, (label, *map(count, weights), *row), strict=True)))
        for label, weights, row in zip(buckets.labels, by_bucket.tolist(), cells, strict=True)
    ]


def _total(terms: np.ndarray) -> float:
    """ModelOp adds up cells that are already rounded."""
    return round(float(np.nansum(terms.round(STABILITY_DIGITS))), STABILITY_DIGITS)


def _analysis(column: ColumnCounts, overview: Overview) -> ColumnStability:
    by_cell = column.cells.within(overview.whole)
    coarse, fine = (
        Shares.of(list(map(buckets.collect, by_cell)), overview.whole, column.cells.icc)
        for buckets in (column.coarse, column.fine)
    )
    p, q, filled = coarse.p, coarse.q, coarse.filled
    before, now = column.mean_scores.T
    table = _table(
        column.coarse,
        by_cell,
        {
            "train_percent": p,
            "eval_percent": q,
            "train_mean_score": before,
            "eval_mean_score": now,
            "score_mean_diff": now - before,
            "train_cum_percent": p.cumsum(),
            "eval_cum_percent": q.cumsum(),
            "ks_calc": np.abs(p.cumsum() - q.cumsum()),
            "chisq_calc": divergence.chi_square_terms(*filled),
            "psi_calc": divergence.psi_terms(*filled),
        },
    )
    psi, p_value = fine.test()
    return ColumnStability(
        stability_analysis_table=table,
        stability_index=_total(divergence.psi_terms(*filled)),
        stability_chisq=_total(divergence.chi_square_terms(*filled)),
        stability_ks=float(np.abs(p.cumsum() - q.cumsum()).max().round(STABILITY_DIGITS)),
        fine_stability_table=_table(
            column.fine,
            by_cell,
            {"train_percent": fine.p, "eval_percent": fine.q, "psi_calc": fine.terms},
        ),
        fine_stability_index=rounded(psi.value, STABILITY_DIGITS),
        stability_p_value=rounded(p_value, STABILITY_DIGITS),
        pooled_levels=column.n_pooled,
        data_class=str(column.cells.field.data_class),
    )
