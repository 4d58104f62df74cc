"""What deciles hide: tails, spikes, vanished levels and the rest of a mostly constant column."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.stability.counts import ColumnCounts, count_buckets
from monitors.checks.stability.index import Shares
from monitors.data.bins.numerical import TAIL
from monitors.data.bins.spikes import LEAST_SHARE
from monitors.data.buckets import Buckets
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Evidence, Impact
from monitors.findings.limits import Limits
from monitors.findings.phrases import percent
from monitors.findings.screening import worst_of
from monitors.stats.intervals import Estimate, Share, p_equal_shares, ratio
from monitors.stats.sampling import ROWS

CHECK = "stability"
_LEAST_BASE = 0.005
"""A rise from a smaller share than this is measured from this share."""
_GONE = 0.1


def hidden_changes(column: ColumnCounts, scope: Scope, counted: Counted) -> list[Evidence]:
    if scope.segment and not scope.is_stretch and scope.season is None:
        return counted.derived(_of_segments)[column.name][scope.segment]
    return _of_scopes(column, [scope], counted.limits)[0]


def _of_segments(counted: Counted) -> dict[str, dict[str | None, list[Evidence]]]:
    """All at once, since the tables are so small that NumPy's calls cost more than their work."""
    scopes = [scope for scope in counted.overview.segment_scopes() if scope.baseline.rows]
    names = [scope.segment for scope in scopes]
    return {
        column.name: dict(zip(names, _of_scopes(column, scopes, counted.limits), strict=True))
        for column in counted.by_column(count_buckets)
    }


def _of_scopes(column: ColumnCounts, scopes: list[Scope], limits: Limits) -> list[list[Evidence]]:
    by_cell = [column.cells.within(scope) for scope in scopes]
    found: list[list[Evidence]] = [[] for _ in scopes]

    def shares(
        buckets: Buckets, among: np.ndarray | slice, asked: Sequence[int]
    ) -> Iterator[Share]:
        """For each side, by scope and bucket."""
        for side in (0, 1):
            counts = np.stack([by_cell[i][side] for i in asked], axis=1)
            hits, totals = buckets.collect(counts).swapaxes(0, 1), counts[among].sum(axis=0)
            each = [
                scopes[i].sides[side].share(of_buckets, total, column.cells.icc)
                for i, of_buckets, total in zip(asked, hits, totals, strict=True)
            ]
            sizes = np.array([share.n for share in each]).reshape(len(each), -1)
            yield Share(*np.broadcast_arrays([share.hits for share in each], sizes))

    ordinary = column.is_ordinary
    filled = [i for i, sides in enumerate(by_cell) if all(c[ordinary].any() for c in sides)]
    if column.tails and filled:
        n_rows = [by_cell[i][1][ordinary, ROWS].sum() for i in filled]
        tails = _tails(
            column, column.tails, n_rows, limits, *shares(column.tails, ordinary, filled)
        )
        for i, claim in zip(filled, tails, strict=True):
            found[i].append(claim)
    if column.single_values.labels:
        sides = shares(column.single_values, slice(None), range(len(scopes)))
        for i, claim in _single_values(column, [s.sample.rows for s in scopes], limits, *sides):
            found[i].append(claim)
    for claims, counts, scope in zip(found, by_cell, scopes, strict=True):
        claims += _other_values(column, counts, scope)
    return found


def _other_values(
    column: ColumnCounts, by_cell: list[np.ndarray], scope: Scope
) -> Iterator[Evidence]:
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
                "listed_if_raised",
            )


def _multiple(top: Share, bottom: Share, least: float) -> Estimate:
    return ratio(top.estimate(), Estimate(*(np.maximum(end, least) for end in bottom.estimate())))


def _tails(
    column: ColumnCounts,
    tails: Buckets,
    n_rows: Sequence[float],
    limits: Limits,
    before: Share,
    now: Share,
) -> Iterator[Evidence]:
    """One for each scope."""
    multiple, p_values = _multiple(now, before, TAIL), p_equal_shares(now, before)
    rule, sizes = limits.rule("tail_ratio", column.name), now.n.max(axis=1)
    for at, (p, q) in enumerate(zip(before.value.tolist(), now.value.tolist(), strict=True)):
        worst, p_value = worst_of(multiple.value[at], p_values[at], rule)
        statement = (
            f"The share of {column.name} {tails.labels[worst]}, the baseline's "
            f"{('1st', '99th')[worst]} percentile, "
            f"went from {percent(p[worst])} to {percent(q[worst])}, "
            f"or {multiple.value[at, worst]:.1f} times what is usual"
        )
        yield Evidence(
            CHECK,
            column.name,
            "tail_ratio",
            *multiple.at((at, worst)),
            sizes[at],
            statement,
            p_value,
            "listed_if_raised",
            impact=Impact(
                (q[worst] - p[worst]) * n_rows[at],
                f"more rows have {column.name} {tails.labels[worst]} than at the baseline's rate",
            ),
        )


def _single_values(
    column: ColumnCounts, n_rows: Sequence[float], limits: Limits, before: Share, now: Share
) -> Iterator[tuple[int, Evidence]]:
    """Each with the position of its scope."""
    searched = max(column.n_values_searched / now.hits.shape[1], 1)
    p_values = np.minimum(p_equal_shares(now, before) * searched, 1)
    earlier, later, sizes = before.value, now.value, now.n.max(axis=1)
    remains = ratio(now.estimate(), before.estimate())
    rise, fall = _multiple(now, before, _LEAST_BASE), _multiple(before, now, _LEAST_BASE)
    spike = Estimate(*np.where(later >= earlier, rise, fall))
    for measure, estimate, is_asked in (
        ("spike_ratio", spike, ~(remains.value < _GONE)),
        ("vanished_ratio", remains, earlier >= LEAST_SHARE),
    ):
        rule = limits.rule(measure, column.name)
        for at in np.flatnonzero(is_asked.any(axis=1)).tolist():
            asked = np.flatnonzero(is_asked[at])
            worst, p_value = worst_of(estimate.value[at, asked], p_values[at, asked], rule)
            i = asked[worst]
            p, q = earlier[at, i], later[at, i]
            label, times = column.single_values.labels[i], estimate.value[at, i]
            statement = (
                f"In {column.name}, {label} went from {percent(p)} to {percent(q)} of the rows"
            )
            if measure == "spike_ratio" and min(p, q) < _LEAST_BASE:
                statement += f", which counts as a ratio of {times:.1f}"
            else:
                statement += f", a ratio of {times:.2f}"
            impact = Impact.of_excess((q - p) * n_rows[at], f"rows have {label} in {column.name}")
            claim = Evidence(
                CHECK,
                column.name,
                measure,
                *estimate.at((at, i)),
                sizes[at],
                statement,
                p_value,
                "listed_if_raised",
                impact=impact,
            )
            yield at, claim
