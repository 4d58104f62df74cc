"""How numbers, dates and our own keywords read in a report."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from typing import Any

import numpy as np

from monitors.data.calendar.periods import UNITS, first_days, period_name
from monitors.result_types.run import Finding, MainMeasure, PeriodUnit, RunResult

NOTHING = "\N{EN DASH}"


def task_title(task: str) -> str:
    return "Regression" if task == "regression" else f"{task.capitalize()} classification"


def words(keyword: str) -> str:
    return keyword.replace("_", " ")


def _signed(text: str) -> str:
    is_zero = not text.strip("-0.%")
    return text.removeprefix("-") if is_zero else text.replace("-", "\N{MINUS SIGN}")


def _abbreviated(value: float) -> str:
    # The terminal uses this module too, and should not wait for Matplotlib.
    from matplotlib.ticker import EngFormatter

    return EngFormatter(sep="", usetex=False, useMathText=False)(value).replace("G", "B")


def fixed(value: float | None, digits: int = 3) -> str:
    """For shares and indices, whose decimal points should line up."""
    if value is None:
        return NOTHING
    return number(value) if abs(value) >= 100 else _signed(f"{value:.{digits}f}")


def number(value: float | None) -> str:
    """For a quantity of any size: at least three significant digits."""
    if value is None:
        return NOTHING
    if 100 <= abs(value) < 1e9:
        return _signed(f"{value:,.0f}")
    if value and not 1e-4 <= abs(value) < 1e9:
        return _signed(f"{value:.1e}")
    return _signed(f"{value:#.3g}".removesuffix(".")) if value else "0"


def beside(value: float | None, largest: float) -> str:
    """With the decimals that show three digits of its column's largest value."""
    digits = min(max(2 - math.floor(math.log10(largest or 1)), 0), 8)
    return NOTHING if value is None else _signed(f"{value:,.{digits}f}")


def with_plus(text: str) -> str:
    return f"+{text}" if text[0].isdigit() and text.strip("0.") else text


def bound(value: float | None) -> str:
    """A limit or a threshold, as a person would type it."""
    return NOTHING if value is None else _signed(f"{value:.4g}")


def tick(value: float, is_share: bool = False) -> str:
    if is_share:
        return _signed(f"{value * 100:.4g}%")
    return _abbreviated(value) if abs(value) >= 1e4 else _signed(f"{value:.6g}")


def rows(value: float | None) -> str:
    """A count, or a sum of weights."""
    return f"{value:,.0f}" if value is not None and value % 1 == 0 else number(value)


def short(value: float) -> str:
    """The same in a narrow column, such as 1.23M."""
    return _abbreviated(float(f"{value:.3g}")) if value >= 1e5 else rows(value)


def percent(share: float | None) -> str:
    if share is None:
        return NOTHING
    return "<0.1%" if 0 < share < 0.0005 else _signed(f"{share:.1%}")


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else fixed(value)


def day(value: date) -> str:
    return f"{value.day} {value:%B %Y}"


def sample_day(value: date, result: RunResult) -> str:
    """A column of months is read as their first days, which are not to be taken at their word."""
    days = [each.day for each in result.rows_by_day]
    has_long_periods = result.period_unit in ("month", "quarter", "year")
    are_months = has_long_periods and all(d.day == 1 for d in (value, *days))
    return period_name(value, "month") if are_months else day(value)


def days_between(first: date, last: date, result: RunResult | None = None) -> str:
    """With `result`, they are dates of its sample."""
    ends = [sample_day(end, result) if result else day(end) for end in (first, last)]
    return " to ".join(dict.fromkeys(ends))


def onset(since: date, unit: PeriodUnit | None) -> str:
    """It is known to a period. One that an earlier run found may begin none of this run's."""
    begins_one = unit and first_days(np.array([since], "datetime64[D]"), unit).item() == since
    return period_name(since, unit) if unit and begins_one else day(since)


def duration(window: str) -> str:
    """Such as "12 months" for `12m`."""
    return counted(int(window[:-1]), next(unit for unit in UNITS if unit[0] == window[-1]))


def period_label(first_day: date, unit: PeriodUnit) -> str:
    """For an axis or a narrow column."""
    if unit in ("day", "week"):
        return f"{first_day.day} {first_day:%b}"
    return f"{first_day:%b} {first_day.year}" if unit == "month" else period_name(first_day, unit)


def when(finding: Finding | MainMeasure, unit: PeriodUnit) -> str:
    """Such as "since March 2024". Nothing for a finding without an onset."""
    if not finding.since:
        return ""
    first = period_name(finding.since, unit)
    if not finding.until:
        return f"since {first}"
    last = period_name(finding.until, unit)
    return f"only {first}" if first == last else f"from {first} to {last}"


def thousands(n: int) -> str:
    """In a very narrow column, such as 5.2k."""
    return _abbreviated(float(f"{n:.2g}")) if n >= 1000 else str(n)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def joined(names: Iterable[str]) -> str:
    *rest, last = names
    return f"{', '.join(rest)} and {last}" if rest else last


def setting(value: Any) -> str:
    if isinstance(value, list) and value:
        return ", ".join(map(setting, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def settings(block: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings as dotted names and values, without those that are empty."""
    for key, value in block.items():
        if isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
            value = dict(enumerate(value, 1))
        if isinstance(value, Mapping):
            yield from settings(value, f"{prefix}{key}.")
        elif value != []:
            yield f"{prefix}{key}", setting(value)


_FILTERS: tuple[Callable[..., Any], ...] = (
    *(task_title, words, day, period_label, when, thousands, days_between, counted, settings),
    *(sample_day, duration),
    *(fixed, number, beside, with_plus, bound, tick, rows, short, percent, p_value),
)
FILTERS = {function.__name__: function for function in _FILTERS}
