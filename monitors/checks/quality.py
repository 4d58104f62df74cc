"""Data quality. A column is named only where it has the oddity in question."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import stats

from monitors.checks.layout import percent
from monitors.counting.columns import ColumnSummary
from monitors.counting.overview import Overview
from monitors.findings.evidence import Evidence, Note, Section
from monitors.findings.judge import ALPHA
from monitors.stats.intervals import Share, difference, magnitude, p_equal_shares

CHECK = "data_quality"
_TRIFLE = 0.001


def data_quality(
    overview: Overview,
    columns: Sequence[ColumnSummary],
    repeats: tuple[list[str], Share] | None,
    untested_strays: dict[str, int],
) -> Section:
    claims: list[Evidence | Note] = [
        evidence for column in columns for evidence in _of_column(column, overview, len(columns))
    ]
    strays = (
        overview.strays
        | untested_strays
        | {own.field.name: own.oddities.n_unparsed for own in columns if own.oddities.n_unparsed}
    )
    claims += _stray_words(strays, overview)
    if repeats and repeats[1].hits:
        name = " & ".join(repeats[0])
        what = f"repeat an earlier {name}, though every interval assumes that rows are independent"
        claims.append(_counted(name, "repeated_identifier_share", repeats[1], what))
    n_rows = overview.sample.rows + overview.sample.without_weight
    left_out = [(column, tests, n) for column, tests, n in overview.left_out if n]
    for column, tests, n in left_out:
        what = f"have no {column} and are left out of {tests}"
        claims.append(_counted(column, "left_out_share", Share(n, n_rows), what))
    table = [
        {"table": "sample", "column": c, "tests": tests, "rows": n} for c, tests, n in left_out
    ]
    if (n := overview.baseline.without_weight) and (weight := overview.roles.only("weight")):
        what = f"of the baseline have no {weight.name} and are left out of every test"
        share = Share(n, overview.baseline.rows + n)
        claims.append(_counted(weight.name, "left_out_share", share, what))
        table.append({"table": "baseline", "column": weight.name, "tests": "every test", "rows": n})
    if not claims and columns:
        message = (
            "No tested column has missing, new, infinite or unreadable values worth a finding."
        )
        claims.append(Note(CHECK, "all", CHECK, "pass", overview.sample.rows, message))
    return Section({"rows_left_out": table}, claims)


def _of_column(column: ColumnSummary, overview: Overview, n_columns: int) -> Iterator[Evidence]:
    name, odd = column.field.name, column.oddities
    if column.missing.any():
        sizes = overview.baseline.effective, overview.sample.effective
        before, now = (Share(share * n, n) for share, n in zip(column.missing, sizes, strict=True))
        change = magnitude(difference(now.estimate(), before.estimate()))
        statement = (
            f"Missing values in {name} went from {percent(before.value)} to {percent(now.value)}, "
            f"a change of {change.value:.3f}"
        )
        p_value = p_equal_shares(now, before)
        yield Evidence(CHECK, name, "missing_change", *change, now.n, statement, p_value)
    n_before, n_now = odd.n_compared
    novel = Share(odd.n_novel, n_now)
    if n_before and novel.value >= _TRIFLE:
        is_numerical = column.field.is_numerical
        found = _out_of_range(name, novel, n_before) if is_numerical else _unseen(column)
        # A few values beyond the baseline's ends are the rule, not an oddity.
        if not is_numerical or (found.p_value or 0) * n_columns < ALPHA:
            yield found
    if odd.respelt:
        level, n_rows = odd.respelt
        what = f"spell a level of {name}, such as {level}, in another case or form, so it is new"
        yield _counted(name, "respelt_share", Share(n_rows, overview.sample.rows), what)
    n_both = overview.baseline.rows + overview.sample.rows
    if odd.n_infinite:
        what = f"of both tables have an infinite {name}, which counts in its end bucket"
        yield _counted(name, "infinite_share", Share(odd.n_infinite, n_both), what)


def _out_of_range(name: str, outside: Share, n_before: int) -> Evidence:
    # Without drift, the share beyond the ends of n values follows Beta(2, n - 1).
    fewer = stats.betabinom.pmf(np.arange(outside.hits), outside.n, 2, max(n_before - 1, 1e-9))
    p_value = max(1 - float(fewer.sum()), 0.0)
    statement = f"{percent(outside.value)} of the values of {name} are outside the baseline's range"
    return Evidence(
        CHECK, name, "out_of_range_share", *outside.estimate(), outside.n, statement, p_value
    )


def _unseen(column: ColumnSummary) -> Evidence:
    """By Good and Turing, levels that the baseline has once foretell the share of new ones."""
    name, odd = column.field.name, column.oddities
    unseen, foretold = (
        Share(odd.n_novel, odd.n_compared[1]),
        Share(odd.n_met_once, odd.n_compared[0]),
    )
    excess = difference(unseen.estimate(), foretold.estimate())
    statement = (
        f"{percent(unseen.value)} of the values of {name} are levels that the baseline lacks"
    )
    if odd.n_met_once:
        statement += f", where {percent(foretold.value)} is expected"
    p_value = p_equal_shares(unseen, foretold)
    return Evidence(CHECK, name, "unseen_share", *excess, unseen.n, statement, p_value)


def _stray_words(strays: Mapping[str, int], overview: Overview) -> list[Evidence]:
    n_rows = sum(size.rows + size.without_weight for size in (overview.baseline, overview.sample))
    what = "of both tables have a word for {}, which counts as missing"
    return [
        _counted(name, "stray_share", Share(n, max(n, n_rows)), what.format(name))
        for name, n in strays.items()
        if n
    ]


def _counted(subject: str, measure: str, share: Share, what: str) -> Evidence:
    statement = f"{share.hits:,.0f} of {share.n:,.0f} rows {what}"
    return Evidence(CHECK, subject, measure, *share.estimate(), share.n, statement)
