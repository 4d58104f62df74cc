"""Stretches of the calendar, such as `18m`, and single days, as people write them in settings."""

import re
from datetime import date
from typing import Any

import numpy as np

_DAYS, _MONTHS = {"d": 1, "w": 7}, {"m": 1, "q": 3, "y": 12}
_A_DAY, _A_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
_MOST_STRAY_SHARE, _LEAST_GAP = 0.01, 45


def read_window(given: Any) -> str | None:
    """As a number and the first letter of its unit."""
    if given is None:
        return None
    pattern = r"(\d{1,4}) *(d|w|m|q|y|(?:day|week|month|quarter|year)s?)"
    if not (found := re.fullmatch(pattern, str(given).strip().lower())):
        raise ValueError("give a whole number and its unit, such as 90d, 6w, 12m or 2y")
    return f"{int(found[1])}{found[2][0]}"


def read_day(given: Any) -> date | None:
    """Through its text, since 20240131 would otherwise be seconds since 1970."""
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", str(given).strip())
    try:
        return None if given is None else date.fromisoformat(text[:10])
    except ValueError:
        raise ValueError("write the day as 2024-01-31") from None


def day_before_window(end: np.datetime64, window: str) -> np.datetime64:
    """The last day that is a whole window old at `end`. January's is, at the end of February."""
    length, unit = int(window[:-1]), window[-1]
    if unit in _DAYS:
        return end - length * _DAYS[unit] * _A_DAY
    month = end.astype("datetime64[M]")
    earlier = month - length * _MONTHS[unit] * _A_MONTH
    last = (earlier + _A_MONTH).astype("datetime64[D]") - _A_DAY
    if (end + _A_DAY).astype("datetime64[M]") > month:
        return last
    return min(earlier + (end - month), last)


def are_stray(days: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
    """A few rows beyond a gap far longer than any among the rest, as with a mistyped year.

    Old accounts thin out by nature, so an early gap must also be longer than the rest's span.
    """
    shares = np.cumsum(n_rows) / n_rows.sum()
    start, stop = np.searchsorted(shares, [_MOST_STRAY_SHARE + 1e-9, 1 - _MOST_STRAY_SHARE - 1e-9])
    gaps = np.diff(days, prepend=days[0])
    longest = max(3 * gaps[start + 1 : stop + 1].max(initial=0), _LEAST_GAP)
    is_early = np.arange(len(days)) <= start
    is_break = gaps > np.where(is_early, max(longest, days[stop] - days[start]), longest)
    stretch = np.cumsum(is_break)
    return stretch != stretch[start]


def last_day(days: np.ndarray) -> date | None:
    """Of those that are neither missing nor stray."""
    known, n_rows = np.unique(days[~np.isnat(days)], return_counts=True)
    return known[~are_stray(known.astype(np.int64), n_rows)][-1].item() if len(known) else None
