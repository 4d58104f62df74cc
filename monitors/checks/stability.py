"""PSI and CSI: ModelOp's bucket tables, and the fine ones that the findings rest on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from monitors.checks.layout import (
    STABILITY_DIGITS,
    count,
    entry,
    extremes,
    over_time,
    rounded,
    rounded_array,
)
from monitors.counting.buckets import MISSING, OTHER, in_words
from monitors.counting.columns import BucketCounts, ColumnSummary
from monitors.counting.overview import Overview
from monitors.findings.evidence import Evidence, Note, Section, not_assessed
from monitors.stats import divergence
from monitors.stats.intervals import ratio_of


def stability(overview: Overview, columns: Sequence[ColumnSummary]) -> Section:
    values, claims = {}, list[Evidence | Note]()
    for column in columns:
        fine, claim = _fine_analysis(column, overview)
        values[column.field.name] = _analysis(column, overview) | fine
        claims.append(claim)
    score, n = overview.roles.only("score"), overview.sample.rows
    if score and not overview.baseline_has_score:
        claims.append(not_assessed("stability", 0, "the baseline has no scores", score.name))
    if not columns:
        claims.append(not_assessed("stability", n, "the schema has no predictor to test for drift"))
        return Section({}, claims)

    def indices(role: str, suffix: str) -> dict[str, float | None]:
        names = [column.field.name for column in columns if column.field.role == role]
        return {f"{name}_{suffix}": values[name]["stability_index"] for name in names}

    entries = {
        **extremes("CSI_{}CSIValue", indices("predictor", "CSI")),
        **indices("score", "PSI"),
        **indices("predictor", "CSI"),
        "stability": [entry("Stability Analysis", "stability", "stability_analysis", values)],
    }
    if overview.days:
        series = {column.field.name: _daily_index(column, overview) for column in columns}
        entries["stability_over_time"] = over_time(
            "Stability Over Time", overview.days, series, "CSI", STABILITY_DIGITS
        )
    return Section(entries, claims)


def _shares(counts: BucketCounts, overview: Overview) -> tuple[np.ndarray, ...]:
    """Each side's shares, then the same with empty buckets filled."""
    p, q = (counts.weights / counts.weights.sum(axis=0)).T
    return p, q, *divergence.fill_empty(p, q, overview.baseline.rows, overview.sample.rows)


def _table(counts: BucketCounts, columns: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    keys = ("bucket", "train_count", "eval_count", *columns)
    cells = rounded_array(np.column_stack(list(columns.values())), STABILITY_DIGITS).tolist()
    return [
        dict(zip(keys, (label, *map(count, weights), *row), strict=True))
        for label, weights, row in zip(counts.labels, counts.weights.tolist(), cells, strict=True)
    ]


def _total(table: list[dict[str, Any]], key: str) -> float | None:
    """ModelOp adds up cells that are already rounded."""
    return rounded(sum(row[key] or 0 for row in table), STABILITY_DIGITS)


def _analysis(column: ColumnSummary, overview: Overview) -> dict[str, Any]:
    p, q, *filled = _shares(column.coarse, overview)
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
    return {
        "stability_analysis_table": table,
        "stability_index": _total(table, "psi_calc"),
        "stability_chisq": _total(table, "chisq_calc"),
        "stability_ks": max(row["ks_calc"] for row in table),
    }


def _fine_analysis(
    column: ColumnSummary, overview: Overview
) -> tuple[dict[str, Any], Evidence | Note]:
    name, labels = column.field.name, column.fine.labels
    p, q, filled_p, filled_q = _shares(column.fine, overview)
    sizes = overview.baseline.effective, overview.sample.effective
    terms = divergence.psi_terms(filled_p, filled_q)
    psi = divergence.psi_estimate(filled_p, filled_q, *sizes)
    p_value = divergence.p_same_distribution(np.column_stack([p, q]) * sizes)
    values = {
        "fine_stability_table": _table(
            column.fine, {"train_percent": p, "eval_percent": q, "psi_calc": terms}
        ),
        "fine_stability_index": rounded(psi.value, STABILITY_DIGITS),
        "stability_p_value": rounded(p_value, STABILITY_DIGITS),
        "pooled_levels": column.n_pooled,
        "data_class": column.field.data_class,
    }
    if labels == [MISSING]:
        return values, not_assessed("stability", sizes[1], f"{name} has no value at all", name)
    statement = f"{name} has a stability index of {psi.value:.3f}"
    if psi.value >= 0.05:
        moved = int(np.argmax(terms.round(9)))
        statement += (
            f", chiefly as the share of {in_words(labels[moved])} went from "
            f"{p[moved]:.1%} to {q[moved]:.1%}"
        )
    if column.n_pooled:
        statement += f", with {column.n_pooled:,} rare levels pooled"
    mostly_pooled = bool(column.n_pooled) and q[labels.index(OTHER)] > 0.5
    return values, Evidence(
        "stability", name, "psi", *psi, sizes[1], statement, p_value, weak=mostly_pooled
    )


def _daily_index(column: ColumnSummary, overview: Overview) -> np.ndarray:
    assert column.daily_weights is not None
    p = ratio_of(column.coarse.weights[:, :1], column.coarse.weights[:, 0].sum())
    q = ratio_of(column.daily_weights, column.daily_weights.sum(axis=0))
    filled = divergence.fill_empty(p, q, overview.baseline.rows, overview.rows_by_day)
    return np.nansum(divergence.psi_terms(*filled).round(STABILITY_DIGITS), axis=0)
