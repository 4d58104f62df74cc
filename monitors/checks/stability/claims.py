"""The stability index of each column."""

from collections.abc import Iterator

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.stability.counts import ColumnCounts, count_buckets
from monitors.data.buckets import MISSING, OTHER, in_words
from monitors.data.overview import Overview
from monitors.findings.evidence import Claim, Evidence, not_assessed
from monitors.stats import divergence
from monitors.stats.intervals import Estimate
from monitors.stats.multiplicity import ALPHA


def claims(counted: Counted) -> Iterator[Claim]:
    overview, columns = counted.overview, counted.by_column(count_buckets)
    yield from (psi_claim(column, overview) for column in columns)
    score, n = overview.roles.only("score"), overview.sample.rows
    if score and not overview.baseline_has_score:
        yield not_assessed("stability", 0, "the baseline has no scores", score.name)
    if not columns:
        yield not_assessed("stability", n, "the schema has no predictor to test for drift")


def psi_test(column: ColumnCounts, overview: Overview) -> tuple[Estimate, float]:
    p, q, *filled = column.fine.shares(overview)
    sizes = overview.baseline.effective, overview.sample.effective
    p_value = divergence.p_same_distribution(np.column_stack([p, q]) * sizes)
    return divergence.psi_estimate(filled[0], filled[1], *sizes), p_value


def psi_claim(column: ColumnCounts, overview: Overview) -> Claim:
    name, labels = column.field.name, column.fine.labels
    p, q, *filled = column.fine.shares(overview)
    sizes = overview.baseline.effective, overview.sample.effective
    terms, (psi, p_value) = divergence.psi_terms(*filled), psi_test(column, overview)
    if labels == [MISSING]:
        return not_assessed("stability", sizes[1], f"{name} has no value at all", name)
    if column.is_mostly_unique and (psi.value < 0.05 or p_value >= ALPHA):
        reason = (
            f"{name} is mostly unique or rare text, which hides any change. If it holds numbers, "
            "leave only those in it; else group its values, or make it a non_predictor"
        )
        return not_assessed("stability", sizes[1], reason, name)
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
    mostly_pooled |= column.is_mostly_unique
    return Evidence(
        "stability", name, "psi", *psi, sizes[1], statement, p_value, weak=mostly_pooled
    )
