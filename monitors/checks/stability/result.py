"""PSI and CSI: ModelOp's bucket tables, and the fine ones that the findings rest on."""

import numpy as np
from pydantic import Field

from monitors.checks.check import Counted
from monitors.checks.stability.claims import psi_test
from monitors.checks.stability.counts import BucketCounts, ColumnCounts, count_buckets
from monitors.data.overview import Overview
from monitors.stats import divergence
from monitors.stored.part import Listed, Part, listing_keys
from monitors.stored.rounding import STABILITY_DIGITS, count, rounded, rounded_array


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
    values = {column.field.name: _analysis(column, counted.overview) for column in columns}
    keys = listing_keys("Stability Analysis", "stability", "stability_analysis")
    return StabilityResult(stability=[StabilityTest(**keys, values=values)])


def _table(counts: BucketCounts, columns: dict[str, np.ndarray]) -> list[Bucket]:
    keys = ("bucket", "train_count", "eval_count", *columns)
    cells = rounded_array(np.column_stack(list(columns.values())), STABILITY_DIGITS).tolist()
    return [
        Bucket.model_validate(dict(zip(keys, (label, *map(count, weights), *row), strict=True)))
        for label, weights, row in zip(counts.labels, counts.weights.tolist(), cells, strict=True)
    ]


def _total(terms: np.ndarray) -> float:
    """ModelOp adds up cells that are already rounded."""
    return round(float(np.nansum(terms.round(STABILITY_DIGITS))), STABILITY_DIGITS)


def _analysis(column: ColumnCounts, overview: Overview) -> ColumnStability:
    p, q, *filled = column.coarse.shares(overview)
    before, now = column.mean_scores.T
    table = _table(
        column.coarse,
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
    fine_p, fine_q, *fine_filled = column.fine.shares(overview)
    fine = {
        "train_percent": fine_p,
        "eval_percent": fine_q,
        "psi_calc": divergence.psi_terms(*fine_filled),
    }
    psi, p_value = psi_test(column, overview)
    return ColumnStability(
        stability_analysis_table=table,
        stability_index=_total(divergence.psi_terms(*filled)),
        stability_chisq=_total(divergence.chi_square_terms(*filled)),
        stability_ks=float(np.abs(p.cumsum() - q.cumsum()).max().round(STABILITY_DIGITS)),
        fine_stability_table=_table(column.fine, fine),
        fine_stability_index=rounded(psi.value, STABILITY_DIGITS),
        stability_p_value=rounded(p_value, STABILITY_DIGITS),
        pooled_levels=column.n_pooled,
        data_class=str(column.field.data_class),
    )
