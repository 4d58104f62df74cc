"""What deciles hide: tails, spikes, vanished levels and the rest of a mostly constant column."""

from collections.abc import Iterator

import numpy as np

from monitors.checks.stability.counts import ColumnCounts
from monitors.checks.stability.index import Shares
from monitors.data.bins.numerical import TAIL
from monitors.data.bins.spikes import LEAST_SHARE
from monitors.data.buckets import Buckets
from monitors.data.scope import Scope
from monitors.findings.evidence import Evidence, Impact
from monitors.findings.limits import Limits
from monitors.findings.phrases import percent
from monitors.findings.screening import worst_of
from monitors.stats.intervals import Estimate, Share, p_equal_shares, ratio
from monitors.stats.sampling import ROWS

CHECK = "stability"
_LEAST_BASE = 0.01
"""A rise from a smaller share than this is measured from this share."""
_GONE = 0.1


def hidden_changes(
    column: ColumnCounts, by_cell: list[np.ndarray], scope: Scope, limits: Limits
) -> Iterator[Evidence]:
    def shares(buckets: Buckets, among: np.ndarray | slice) -> list[Share]:
        return [
            side.share(buckets.collect(counts), counts[among].sum(axis=0), column.cells.icc)
            for side, counts in zip(scope.sides, by_cell, strict=True)
        ]

    if column.tails and all(counts[column.is_ordinary].any() for counts in by_cell):
        n_rows = by_cell[1][column.is_ordinary, ROWS].sum()
        yield _tail(column, column.tails, n_rows, limits, *shares(column.tails, column.is_ordinary))
    if column.single_values.labels:
        yield from _single_values(
            column, scope.sample.rows, limits, *shares(column.single_values, slice(None))
        )
    if column.other_values:
        found = Shares.of(column.other_values, by_cell, scope, column.cells.icc)
        if min(found.sizes):
            psi, p_value = found.test()
            statement = (
                f"Apart from its usual value, {column.name} has a stability index of "
                f"{psi.value:.3f}, "
                f"chiefly as {found.largest_move(column.other_values.labels)}"
            )
            yield Evidence(
                CHECK,
                column.name,
                "other_values_psi",
                *psi,
                found.sizes[1],
                statement,
                p_value,
                "screen",
            )


def _multiple(top: Share, bottom: Share, least: float) -> Estimate:
    return ratio(top.estimate(), Estimate(*(np.maximum(end, least) for end in bottom.estimate())))


def _tail(
    column: ColumnCounts, tails: Buckets, n_rows: float, limits: Limits, before: Share, now: Share
) -> Evidence:
    multiple = _multiple(now, before, TAIL)
    worst, p_value = worst_of(
        multiple.value, p_equal_shares(now, before), limits.rule("tail_ratio", column.name)
    )
    statement = (
        f"The share of {column.name} {tails.labels[worst]}, the baseline's "
        f"{('1st', '99th')[worst]} percentile, "
        f"went from {percent(before.value[worst])} to {percent(now.value[worst])}, "
        f"or {multiple.value[worst]:.1f} times what is usual"
    )
    return Evidence(
        CHECK,
        column.name,
        "tail_ratio",
        *multiple.at(worst),
        np.max(now.n),
        statement,
        p_value,
        "screen",
        impact=Impact(
            (now.value[worst] - before.value[worst]) * n_rows,
            f"more rows have {column.name} {tails.labels[worst]} than at the baseline's rate",
        ),
    )


def _single_values(
    column: ColumnCounts, n_rows: float, limits: Limits, before: Share, now: Share
) -> Iterator[Evidence]:
    p_values = np.minimum(
        p_equal_shares(now, before) * max(column.n_values_searched / len(now.hits), 1), 1
    )
    p, q = before.value, now.value
    remains = ratio(now.estimate(), before.estimate())
    rise, fall = _multiple(now, before, _LEAST_BASE), _multiple(before, now, _LEAST_BASE)
    spike = Estimate(*np.where(q >= p, rise, fall))
    for measure, estimate, asked in (
        ("spike_ratio", spike, np.flatnonzero(~(remains.value < _GONE))),
        ("vanished_ratio", remains, np.flatnonzero(p >= LEAST_SHARE)),
    ):
        if len(asked):
            worst, p_value = worst_of(
                estimate.value[asked], p_values[asked], limits.rule(measure, column.name)
            )
            i = asked[worst]
            statement = (
                f"In {column.name}, the share of {column.single_values.labels[i]} went from "
                f"{percent(p[i])} to {percent(q[i])}, a ratio of {estimate.value[i]:.2f}"
            )
            yield Evidence(
                CHECK,
                column.name,
                measure,
                *estimate.at(i),
                np.max(now.n),
                statement,
                p_value,
                "screen",
                impact=Impact(
                    abs(q[i] - p[i]) * n_rows,
                    f"{'more' if q[i] > p[i] else 'fewer'} rows have that value of {column.name}",
                ),
            )
