"""Telling the columns that follow from the label or the score, and so were no inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskmon_core.guessing import Contents, contents_of
from riskmon_core.levels import read_levels
from riskmon_core.numbers import parse_numbers
from riskmon_core.tables import Table

_ROWS = 30_000
_LEAST_ROWS = 20
_LEAST_PURITY = 0.98
_LEAST_SHARE_OF_EVENTS, _LEAST_SHARE_IN_A_TAIL = 0.1, 0.75
"""The far end of a strong predictor holds events alone too, but not most of them."""
_LEAST_UNFORESEEN = 0.01
_MOST_OVERRIDES, _WIDEST_GAP = 0.01, 0.05


@dataclass(frozen=True)
class Log:
    """The first rows of a table, with their labels and scores."""

    table: Table
    is_event: np.ndarray | None
    """Whether the label is known, and is not the one that most rows have."""
    is_usual: np.ndarray | None
    scores: np.ndarray | None

    def values(self, name: str, contents: Contents) -> np.ndarray:
        """Numbers, or else the codes of the levels. NaN where there is none."""
        return _values(self.table, name, contents)


def read_log(table: Table, label: str | None, score: str | None) -> Log:
    is_event = is_usual = scores = None
    if label and label in table:
        labels = _values(table, label, contents_of(label, [table]))
        classes, counts = np.unique(labels[~np.isnan(labels)], return_counts=True)
        if len(classes) > 1 and 2 * counts.max() >= counts.sum():
            is_usual = labels == classes[counts.argmax()]
            is_event = ~is_usual & ~np.isnan(labels)
    if score and score in table and (held := contents_of(score, [table])).numbers is not None:
        scores = _values(table, score, held)
    return Log(table, is_event, is_usual, scores)


def tells_the_outcome(name: str, contents: Contents, logs: Sequence[Log]) -> bool:
    """Whether it marks many rows that all had the event, which the score did not foresee.

    The first table with labels decides, so that a fault in the sample is not taken for a leak.
    """
    log = next((log for log in logs if log.is_event is not None), None)
    if log is None or log.is_event is None or log.is_usual is None or name not in log.table:
        return False
    values = log.values(name, contents)
    usual = values[log.is_usual & ~np.isnan(values)]
    is_ordered = contents.numbers is not None
    groups = _groups(values, usual, is_ordered=is_ordered)
    events, rows = np.bincount(groups, log.is_event), np.bincount(groups, log.is_usual)
    is_pure = (events >= _LEAST_ROWS) & (events >= _LEAST_PURITY * (events + rows))
    has_tails = is_ordered and np.count_nonzero(usual) > len(usual) / 100
    least = _LEAST_SHARE_IN_A_TAIL if has_tails else _LEAST_SHARE_OF_EVENTS
    if events[is_pure].sum() < max(least * events.sum(), 1):
        return False
    if log.scores is None or np.isnan(others := log.scores[log.is_usual]).all():
        return True
    # A model that read the column would score none of those rows like an ordinary one.
    marked, middle = log.scores[is_pure[groups] & log.is_event], np.nanmedian(others)
    return bool(min((marked <= middle).mean(), (marked >= middle).mean()) >= _LEAST_UNFORESEEN)


def is_the_score_cut(name: str, contents: Contents, log: Log) -> bool:
    """Whether its two values part the scores at one point, as a logged decision does."""
    if contents.n_distinct != 2 or log.scores is None or name not in log.table:
        return False
    values = log.values(name, contents)
    known = ~np.isnan(values + log.scores)
    order = np.argsort(log.scores[known])
    scores, values = log.scores[known][order], values[known][order]
    for low in np.unique(values):
        n_low = int((values == low).sum())
        if (n_rarer := min(n_low, len(values) - n_low)) < _LEAST_ROWS:
            return False
        if (values[:n_low] != low).sum() <= _MOST_OVERRIDES * n_rarer:
            # An input that outweighs all others parts the scores too, but leaves a gap.
            return bool(scores[n_low] - scores[n_low - 1] < _WIDEST_GAP * np.ptp(scores))
    return False


def _values(table: Table, name: str, contents: Contents) -> np.ndarray:
    cells = table.head(name, _ROWS)
    if contents.numbers is not None:
        return parse_numbers(cells).values
    (levels,) = read_levels([cells])
    return np.where(levels.codes < len(levels.labels), levels.codes, np.nan)


def _groups(values: np.ndarray, usual: np.ndarray, *, is_ordered: bool) -> np.ndarray:
    """0 where there is none. Values that rows without the event do not reach make one group."""
    if not len(usual):
        groups = np.ones(len(values))
    elif is_ordered:
        ends = (len(usual) - 1) // 1000, len(usual) - 1 - (len(usual) - 1) // 1000
        low, high = np.partition(usual, ends)[list(ends)]
        groups = 1 + (values == 0) + 2 * (values < low) + 4 * (values > high)
    else:
        groups = 1 + values
    return np.where(np.isnan(values), 0, groups).astype(np.intp)
