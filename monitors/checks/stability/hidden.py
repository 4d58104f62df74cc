"""What deciles hide: tails, spikes, vanished levels and the rest of a mostly constant column."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.stability.blocks import Block, blocks
from monitors.checks.stability.counts import ColumnCounts
from monitors.checks.stability.index import Shares
from monitors.data.bins.numerical import TAIL
from monitors.data.bins.spikes import LEAST_SHARE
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


def hidden_changes(
    counted: Counted, columns: Sequence[ColumnCounts], scope: Scope
) -> Iterator[Evidence]:
    for block in blocks(counted, columns, _tails_of_ordinary):
        yield from _tails(block, scope, counted.limits)
    for block in blocks(counted, columns, _values_of_all):
        yield from _single_values(block, scope, counted.limits)
    for block in blocks(counted, columns, _apart_from_usual):
        yield from _other_values(block, scope)


def _tails_of_ordinary(column: ColumnCounts) -> np.ndarray | None:
    return np.vstack([column.is_ordinary, column.tails.membership]) if column.tails else None


def _values_of_all(column: ColumnCounts) -> np.ndarray | None:
    # The decision rate says the same of a score of two classes.
    is_decision = (
        column.is_score and not column.cells.field.is_numerical and len(column.fine.labels) <= 2
    )
    if is_decision or not column.single_values.labels:
        return None
    return np.vstack([np.ones_like(column.is_ordinary), column.single_values.membership])


def _apart_from_usual(column: ColumnCounts) -> np.ndarray | None:
    return column.other_values.membership if column.other_values else None


def _shares_of_first(block: Block, scope: Scope) -> Iterator[Share]:
    """For each side, by column: the later buckets as shares of the first."""
    for side, counts in zip(scope.sides, block.within(scope), strict=True):
        yield Share(
            *np.broadcast_arrays(*side.share(counts[:, 1:], counts[:, :1], block.icc[:, None]))
        )


def _other_values(block: Block, scope: Scope) -> Iterator[Evidence]:
    found = Shares.of(block.within(scope), scope, block.icc)
    psi, p_values = found.test()
    for at, column in enumerate(block.columns):
        if column.other_values and found.sizes[0][at] and found.sizes[1][at]:
            move = found.largest_move(at, column.other_values.labels)
            statement = (
                f"Apart from its usual value, {column.name} has a stability index of "
                f"{psi.value[at]:.3f}, chiefly as {move}"
            )
            yield Evidence(
                CHECK,
                column.name,
                "other_values_psi",
                *psi.at(at),
                found.sizes[1][at],
                statement,
                p_values[at],
                "listed_if_raised",
            )


def _multiple(top: Share, bottom: Share, least: float) -> Estimate:
    return ratio(top.estimate(), Estimate(*(np.maximum(end, least) for end in bottom.estimate())))


def _tails(block: Block, scope: Scope, limits: Limits) -> Iterator[Evidence]:
    before, now = _shares_of_first(block, scope)
    multiple, p_values = _multiple(now, before, TAIL), p_equal_shares(now, before)
    sizes, n_rows = now.n.max(axis=1), block.within(scope)[1][:, 0, ROWS]
    for at, (p, q) in enumerate(zip(before.value.tolist(), now.value.tolist(), strict=True)):
        column = block.columns[at]
        if not ((tails := column.tails) and n_rows[at] and before.n[at, 0]):
            continue
        criterion = limits.criterion("tail_ratio", column.name)
        worst, p_value = worst_of(multiple.value[at], p_values[at], criterion)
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


def _single_values(block: Block, scope: Scope, limits: Limits) -> Iterator[Evidence]:
    before, now = _shares_of_first(block, scope)
    n_values = np.array([[len(column.single_values.labels)] for column in block.columns])
    searched = np.maximum([[column.n_values_searched] for column in block.columns] / n_values, 1)
    is_value = np.arange(now.hits.shape[1]) < n_values
    p_values = np.minimum(p_equal_shares(now, before) * searched, 1)
    earlier, later, sizes = before.value, now.value, now.n.max(axis=1)
    remains = ratio(now.estimate(), before.estimate())
    rise, fall = _multiple(now, before, _LEAST_BASE), _multiple(before, now, _LEAST_BASE)
    spike = Estimate(*np.where(later >= earlier, rise, fall))
    for measure, estimate, is_asked in (
        ("spike_ratio", spike, is_value & ~(remains.value < _GONE)),
        ("vanished_ratio", remains, earlier >= LEAST_SHARE),
    ):
        for at in np.flatnonzero(is_asked.any(axis=1)).tolist():
            column, asked = block.columns[at], np.flatnonzero(is_asked[at])
            criterion = limits.criterion(measure, column.name)
            worst, p_value = worst_of(estimate.value[at, asked], p_values[at, asked], criterion)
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
            impact = Impact.of_excess(
                (q - p) * scope.sample.rows, f"rows have {label} in {column.name}"
            )
            yield Evidence(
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
