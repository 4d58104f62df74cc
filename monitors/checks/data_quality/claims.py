"""Data quality. A column is named only where it has the fault in question."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.data_quality.counts import (
    OVER_TIME,
    ColumnQuality,
    count_column_quality,
    count_left_out,
    count_repeats,
    count_stray_dates,
    count_untested_unparsed,
)
from monitors.checks.data_quality.overlap import overlap
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact, Note
from monitors.findings.phrases import percent
from monitors.stats.intervals import Share, difference, magnitude, p_equal_shares, p_within_range
from monitors.stats.sampling import ROWS, Sampling

CHECK = "data_quality"
_TRIFLE = 0.001


def claims(counted: Counted, scope: Scope) -> list[Claim]:
    columns = counted.by_column(count_column_quality)
    columns = [c for c in columns if scope.predictor in (None, c.cells.field.name)]
    found: list[Claim] = [claim for column in columns for claim in _of_column(column, scope)]
    for left_out in counted.of(count_left_out):
        counts = scope.sample.total(left_out.counts)
        what = f"have no {left_out.column} and are left out of {left_out.tests}"
        claim = _counted(
            left_out.column, "left_out_share", counts[1], counts.sum(axis=0), scope.sample, what
        )
        # Rows without a date are in no stretch.
        if scope.is_whole or (not scope.segment and left_out.tests != OVER_TIME):
            found.append(replace(claim, topic=f"{left_out.column}/{left_out.tests}"))
    if scope.is_whole:
        found += [*_of_tables(counted, columns, scope), *overlap(counted)]
    if columns and all(claim.standing == "listed_if_raised" for claim in found):
        message = "No tested column has missing, infinite or unreadable values, or new levels."
        found.append(Note(CHECK, "all", CHECK, "pass", scope.sample.rows, message))
    return found


def _of_tables(
    counted: Counted, columns: Sequence[ColumnQuality], scope: Scope
) -> Iterator[Evidence]:
    overview = counted.overview
    unparsed = overview.unparsed | counted.of(count_untested_unparsed)
    unparsed |= {
        column.cells.field.name: column.unparsed
        for column in columns
        if column.cells.field.is_numerical
    }
    for name, words in unparsed.items():
        if words[ROWS]:
            what = f"of both tables have a word for {name}, which counts as missing"
            total = np.maximum(scope.baseline.counts + scope.sample.counts, words)
            yield _counted(name, "stray_share", words, total, scope.sample, what)
    if (repeats := counted.of(count_repeats)) and repeats[1][1].any():
        name, counts = " & ".join(repeats[0]), repeats[1]
        what = f"repeat an earlier row of the same {name}"
        yield _counted(
            name, "repeated_identifier_share", counts[1], counts.sum(axis=0), scope.sample, what
        )
    if (n := counted.of(count_stray_dates)) and (date := overview.roles.only("prediction_date")):
        what = f"have a date in {date.name} that is far from all the others, and count as undated"
        yield _unweighted(date.name, "stray_date_share", n, overview.sample.rows, what)
    for table, size in (("sample", overview.sample), ("baseline", overview.baseline)):
        if n := size.without_weight:
            what = f"of the {table} have no {size.weighted_by} and are left out of every test"
            claim = _unweighted(size.weighted_by, "left_out_share", n, size.rows + n, what)
            yield replace(claim, topic=f"{size.weighted_by}/{table}")


def _of_column(column: ColumnQuality, scope: Scope) -> Iterator[Evidence]:
    field, kinds, by_cell = column.cells.field, column.kinds, column.cells.within(scope)
    name = field.name

    def share(side: int, cells: np.ndarray, among: np.ndarray | None = None) -> Share:
        """Of all rows for missing values, and else of those in `among`."""
        counts = by_cell[side]
        total, icc = (
            (counts, column.missing_icc) if among is None else (counts[among], column.cells.icc)
        )
        return scope.sides[side].share(counts[cells].sum(axis=0), total.sum(axis=0), icc)

    if not scope.baseline.rows:
        return
    # A stretch is asked what the whole sample is, so that it can show a fault to be absent.
    met = column.is_in_sample if scope.is_stretch else by_cell[1][:, ROWS] > 0
    if by_cell[0][kinds.missing].any() or met[kinds.missing].any():
        before, now = share(0, kinds.missing), share(1, kinds.missing)
        change = magnitude(difference(now.estimate(), before.estimate()))
        statement = (
            f"Missing values in {name} went from {percent(before.value)} to {percent(now.value)}, "
            f"a change of {change.value:.3f}"
        )
        impact = Impact.of_excess(
            (now.value - before.value) * scope.sample.rows, f"rows have no {name}"
        )
        p_value = p_equal_shares(now, before)
        yield Evidence(
            CHECK, name, "missing_change", *change, now.n, statement, p_value, impact=impact
        )
    is_asked = met[kinds.novel].any() and not (scope.is_brief and field.is_numerical)
    if is_asked and all(counts[kinds.ordinary].any() for counts in by_cell):
        novel, met_once = (
            share(1, kinds.novel, kinds.ordinary),
            share(0, kinds.met_once, kinds.ordinary),
        )
        n_novel = by_cell[1][kinds.novel, ROWS].sum()
        impact = Impact(n_novel, f"rows have a value of {name} that the baseline does not cover")
        if field.is_numerical:
            yield replace(_out_of_range(name, novel, met_once.n), impact=impact)
        elif novel.value >= _TRIFLE or scope.is_stretch:
            yield replace(_unseen(name, novel, met_once), impact=impact)
    if not scope.is_whole:
        return
    if (respelt := by_cell[1][kinds.respelt].sum(axis=0)).any():
        what = (
            f"spell a level of {name}, such as {kinds.respelt_example}, in another case or form, "
            "so it is new"
        )
        yield _counted(name, "respelt_share", respelt, scope.sample.counts, scope.sample, what)
    if kinds.new_words:
        cells, words = zip(*kinds.new_words, strict=True)
        what = f"have a word for {name}, such as {words[0]}, that the baseline lacks"
        claim = _counted(
            name,
            "stray_share",
            by_cell[1][list(cells)].sum(axis=0),
            scope.sample.counts,
            scope.sample,
            what,
        )
        yield replace(claim, topic=f"{name} new code")
    if (infinite := (by_cell[0] + by_cell[1])[kinds.infinite].sum(axis=0))[ROWS]:
        what = f"of both tables have an infinite {name}, which counts in its end bucket"
        yield _counted(
            name,
            "infinite_share",
            infinite,
            scope.baseline.counts + scope.sample.counts,
            scope.sample,
            what,
        )


def _out_of_range(name: str, outside: Share, n_before: float) -> Evidence:
    p_value = p_within_range(outside, n_before)
    statement = f"{percent(outside.value)} of the values of {name} are outside the baseline's range"
    return Evidence(
        CHECK,
        name,
        "out_of_range_share",
        *outside.estimate(),
        outside.n,
        statement,
        p_value,
        "listed_if_raised",
    )


def _unseen(name: str, unseen: Share, expected: Share) -> Evidence:
    """By Good and Turing, new levels are as common as those that the baseline has only once."""
    statement = (
        f"{percent(unseen.value)} of the values of {name} are levels that the baseline lacks"
    )
    if expected.hits:
        statement += f", where {percent(expected.value)} is expected"
    excess = difference(unseen.estimate(), expected.estimate())
    return Evidence(
        CHECK, name, "unseen_share", *excess, unseen.n, statement, p_equal_shares(unseen, expected)
    )


def _counted(
    subject: str, measure: str, hits: np.ndarray, total: np.ndarray, side: Sampling, what: str
) -> Evidence:
    # Clusters are left out, or a fault that strikes whole accounts would widen its own interval.
    share = side.share(hits, total)
    statement = f"{hits[ROWS]:,.0f} of {total[ROWS]:,.0f} rows {what}"
    impact = Impact(hits[ROWS], f"rows {what}")
    return Evidence(CHECK, subject, measure, *share.estimate(), share.n, statement, impact=impact)


def _unweighted(subject: str, measure: str, hits: int, n: int, what: str) -> Evidence:
    statement, impact = f"{hits:,} of {n:,} rows {what}", Impact(hits, f"rows {what}")
    return Evidence(
        CHECK, subject, measure, *Share(hits, n).estimate(), n, statement, impact=impact
    )
