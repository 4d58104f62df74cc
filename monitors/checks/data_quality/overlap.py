"""Rows of the sample that the baseline holds too. A table always passes against itself."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from monitors.checks.check import Counted
from monitors.data.dataset import Dataset
from monitors.data.sampling.draw import LEAST_DRAWN, as_bits, most_telling_first
from monitors.data.sampling.identifiers import combined
from monitors.findings.evidence import Evidence, Impact
from monitors.findings.phrases import percent
from monitors.stats.intervals import Share, difference, p_equal_shares

_TRIFLE = 0.01


def count_overlap(data: Dataset) -> tuple[Share, Share] | None:
    """The share of drawn rows that the baseline holds, and what chance would give. None if few.

    By Good and Turing, a new row is in the baseline as often as a row of it has a twin there.
    """
    sides, rows = [scored.side for scored in data.sides], data.sample.draw.rows[:LEAST_DRAWN]
    before, now = np.zeros(sides[0].size.rows, np.uint64), np.zeros(len(rows), np.uint64)
    # The same account on another day is another row.
    if data.days and data.baseline_days is not None:
        days = np.append(data.days.dates, np.datetime64("NaT", "D"))[data.days.rows.codes[rows]]
        before, now = (
            combined(before, data.baseline_days.view(np.uint64)),
            combined(now, days.view(np.uint64)),
        )
    found = None
    for field in most_telling_first(data.roles):
        bits = as_bits(field, sides, is_exact=False)
        before, now = combined(before, bits[0]), combined(now, bits[1][rows])
        found = Share(int(np.isin(now, before[pd.Series(before).isin(now)]).sum()), len(rows))
        if found.value < _TRIFLE:
            return None
    return found and (
        found,
        Share(int(pd.Series(before).duplicated(keep=False).sum()), len(before)),
    )


def overlap(counted: Counted) -> Iterator[Evidence]:
    if shares := counted.of(count_overlap):
        found, by_chance = shares
        excess = difference(found.estimate(), by_chance.estimate())
        statement = f"{percent(found.value)} of the sample's rows repeat a row of the baseline"
        if by_chance.hits:
            statement += f", where chance would give {percent(by_chance.value)}"
        n_rows = excess.value * counted.overview.sample.rows
        yield Evidence(
            "data_quality",
            "rows",
            "baseline_overlap_share",
            *excess,
            found.n,
            statement,
            p_equal_shares(found, by_chance),
            "listed_if_raised",
            impact=Impact(max(n_rows, 0), "rows of the sample are in the baseline too"),
        )
