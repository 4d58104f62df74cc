"""Predictors that no longer move together as they did, as after a bad join."""

from collections.abc import Iterator

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.stability.counts import ColumnCounts, count_buckets
from monitors.findings.evidence import Cause, Claim, Evidence, not_assessed
from monitors.findings.screening import worst_of
from monitors.stats.association import correlations, rank_scores
from monitors.stats.intervals import magnitude, normal_estimate, p_two_sided
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE

MOST_PREDICTORS = 1_000


def correlation_changes(counted: Counted) -> Iterator[Claim]:
    """Each predictor with the worst of those that follow it, so that a pair is asked about once."""
    columns = sorted(
        (c for c in counted.by_column(count_buckets) if c.cells.field.role == "predictor"),
        key=lambda c: c.name,
    )
    draws = counted.overview.draws
    if len(columns) > MOST_PREDICTORS:
        reason = f"pairs of predictors are compared for at most {MOST_PREDICTORS:,} of them"
        yield not_assessed(
            "stability", 0, reason, measure="correlation_change", standing="can_raise"
        )
        return
    if len(columns) < 2 or min(draw.sampling.size() for draw in draws) < LEAST_ROWS_TO_JUDGE:
        return
    (before, spread), (now, other_spread) = (
        correlations(
            np.stack([_ranks(column, side, draw.weights) for column in columns]), draw.weights
        )
        for side, draw in enumerate(draws)
    )
    iccs = np.array([column.cells.icc for column in columns])
    sizes = [draw.sampling.size(icc=np.maximum.outer(iccs, iccs)) + 0 * before for draw in draws]
    # Two rare flags that never meet in one table look surer there than they are.
    errors = np.sqrt(np.maximum(spread, other_spread) * (1 / sizes[0] + 1 / sizes[1])) + 1e-6
    varies = (np.diagonal(before) > 0.5) & (np.diagonal(now) > 0.5)
    changes = np.abs(now - before) * np.outer(varies, varies)
    p_values = p_two_sided(changes / errors)
    for i, column in enumerate(columns[:-1]):
        criterion = counted.limits.criterion("correlation_change", column.name)
        worst, p_value = worst_of(changes[i, i + 1 :], p_values[i, i + 1 :], criterion)
        pair, other = (i, i + 1 + worst), columns[i + 1 + worst]
        change = float(changes[pair])
        yield Evidence(
            "stability",
            f"{column.name} & {other.name}",
            "correlation_change",
            *magnitude(normal_estimate(change, float(errors[pair]))),
            float(sizes[1][pair]),
            f"The rank correlation of {column.name} and {other.name} went from {before[pair]:.2f} "
            f"to {now[pair]:.2f}, a change of {change:.2f}",
            p_value,
            "listed_if_raised",
            column=column.name,
            topic=column.name,
            cause=Cause("column", (column.name, other.name)),
        )


def _ranks(column: ColumnCounts, side: int, weights: np.ndarray) -> np.ndarray:
    """Levels have no order, but any fixed one shows a pair that has come apart."""
    is_ordinary = column.fine.collect(column.is_ordinary * 1.0) > 0
    return rank_scores(column.drawn[side], np.append(~is_ordinary, True), weights)
