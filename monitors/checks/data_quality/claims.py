"""Data quality. A column is named only where it has the oddity in question."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy import stats

from monitors.checks.check import Counted
from monitors.checks.data_quality.counts import (
    ColumnQuality,
    count_column_quality,
    count_repeats,
    count_untested_unparsed,
)
from monitors.data.overview import Overview
from monitors.findings.evidence import Claim, Evidence, Note
from monitors.findings.phrases import percent
from monitors.stats.intervals import Share, difference, magnitude, p_equal_shares
from monitors.stats.multiplicity import ALPHA

CHECK = "data_quality"
_TRIFLE = 0.001


def claims(counted: Counted) -> list[Claim]:
    overview, columns = counted.overview, counted.by_column(count_column_quality)
    repeats, untested_unparsed = counted.of(count_repeats), counted.of(count_untested_unparsed)
    claims: list[Evidence | Note] = [
        evidence for column in columns for evidence in _of_column(column, overview, len(columns))
    ]
    unparsed = (
        overview.unparsed
        | untested_unparsed
        | {own.field.name: own.quality.n_unparsed for own in columns if own.quality.n_unparsed}
    )
    claims += _unparsed_words(unparsed, overview)
    if repeats and repeats[1].hits:
        name = " & ".join(repeats[0])
        what = f"repeat an earlier {name}, though every interval assumes that rows are independent"
        claims.append(_counted(name, "repeated_identifier_share", repeats[1], what))
    n_rows = overview.sample.rows + overview.sample.without_weight
    left_out = [(column, tests, n) for column, tests, n in overview.left_out if n]
    for column, tests, n in left_out:
        what = f"have no {column} and are left out of {tests}"
        claims.append(_counted(column, "left_out_share", Share(n, n_rows), what))
    if (n := overview.baseline.without_weight) and (weight := overview.roles.only("weight")):
        what = f"of the baseline have no {weight.name} and are left out of every test"
        share = Share(n, overview.baseline.rows + n)
        claims.append(_counted(weight.name, "left_out_share", share, what))
    if not claims and columns:
        message = (
            "No tested column has missing, new, infinite or unreadable values worth a finding."
        )
        claims.append(Note(CHECK, "all", CHECK, "pass", overview.sample.rows, message))
    return claims


def _of_column(column: ColumnQuality, overview: Overview, n_columns: int) -> Iterator[Evidence]:
    name, odd = column.field.name, column.quality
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
    if odd.new_word_code:
        code, n_rows = odd.new_word_code
        what = f"have a word for {name}, such as {code}, that the baseline lacks"
        share = Share(n_rows, overview.sample.rows)
        yield replace(_counted(name, "stray_share", share, what), topic=f"{name} new code")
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


def _unseen(column: ColumnQuality) -> Evidence:
    """By Good and Turing, levels that the baseline has once foretell the share of new ones."""
    name, odd = column.field.name, column.quality
    unseen, expected_unseen = (
        Share(odd.n_novel, odd.n_compared[1]),
        Share(odd.n_met_once, odd.n_compared[0]),
    )
    excess = difference(unseen.estimate(), expected_unseen.estimate())
    statement = (
        f"{percent(unseen.value)} of the values of {name} are levels that the baseline lacks"
    )
    if odd.n_met_once:
        statement += f", where {percent(expected_unseen.value)} is expected"
    p_value = p_equal_shares(unseen, expected_unseen)
    return Evidence(CHECK, name, "unseen_share", *excess, unseen.n, statement, p_value)


def _unparsed_words(unparsed: Mapping[str, int], overview: Overview) -> list[Evidence]:
    n_rows = sum(size.rows + size.without_weight for size in (overview.baseline, overview.sample))
    what = "of both tables have a word for {}, which counts as missing"
    return [
        _counted(name, "stray_share", Share(n, max(n, n_rows)), what.format(name))
        for name, n in unparsed.items()
        if n
    ]


def _counted(subject: str, measure: str, share: Share, what: str) -> Evidence:
    statement = f"{share.hits:,.0f} of {share.n:,.0f} rows {what}"
    return Evidence(CHECK, subject, measure, *share.estimate(), share.n, statement)
