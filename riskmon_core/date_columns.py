"""Finding the columns that hold dates, and the one among them that dates the predictions."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from riskmon_core.dates import UnclearDates, look_like_dates, read_days
from riskmon_core.errors import InputError
from riskmon_core.guessing import GUESS_ROWS, Contents
from riskmon_core.limits import MAX_DAYS
from riskmon_core.tables import Table

# Names are matched in lower case, with a space between their words.
_OF_A_DATE = re.compile(
    r"date|(?<!life)time|day(?!s)|month(?!ly|s)|period|vintage|cohort|yyyy|\bdt\b"
    r"|\b(ts|at|on|d|ym|mth)$"
)
_SURELY_OF_A_DATE = re.compile(r"(?<!\bto )\bdate\b|\bdt$")
_OF_A_YEAR = re.compile(r"\b(year|yr|fy|yyyy|vintage|cohort|period|date|dt)\b")
_MOST_PERIODS = 120
_MOST_YEARS = 15
"""More are those in which houses or cars were built, and describe the row rather than date it."""
_OF_A_PERIOD = re.compile(
    r"((as ?of|calendar|fiscal|report\w*|snapshot|obs\w*|orig\w*|app\w*|issue|book\w*|scor\w*) )?"
    r"(year|quarter|qtr|month|mth|week|period|vintage|cohort)( (no|num|number|index|id))?"
)
_SERIAL_DAYS = (10_000, 60_000)
"""From 1987 as SAS and Stata count days, to 2064 as spreadsheets do."""
_LIKELIEST_FIRST = (
    r"predict|scor",
    r"decision|decid",
    r"\bappl|\bapp\b",
    r"snapshot|\bas ?of\b|report|\bobs|^(date|day|month|quarter|period|time ?stamp|ts|dt)$",
    r"issue|\borig|book|vintage|cohort|disburs|fund|creat",
    r"",
)
_OF_ANOTHER_EVENT = re.compile(
    r"birth|\bdob\b|\bborn\b|matur|expir|\b(next|last|first|prev|previous|due|end|since)\b"
    r"|earliest|default|charge ?d? ?off|clos|death|\bhire|\bjoin"
)
_LEAST_FILLED = 0.9
_PROBE_ROWS = 200
ONE_OF_SEVERAL = "it is one of several dates, and none is named as the date"


def date_roles(
    columns: Mapping[str, Contents], tables: Sequence[Table], *, is_named: bool
) -> dict[str, tuple[str, str]]:
    """The role of each column of dates, with the reason. `is_named` if the user chose the date."""
    roles, ranks, read = {}, {}, {}
    for name, contents in columns.items():
        words = _words(name)
        if _are_years(contents):
            continue
        if not contents.n_filled or (contents.type != "string" and not _OF_A_DATE.search(words)):
            continue
        try:
            days = [_days(table, name) for table in tables if name in table][-1]
        except UnclearDates:
            reason = "its dates fit several orders of day, month and year (2024-01-31 is clear)"
            roles[name] = "non_predictor", reason
        except InputError:
            if _are_serial_days(words, contents) or _look_like_dates(name, contents, tables):
                reason = "it holds dates, of which not all can be read (2024-01-31 can)"
                roles[name] = "non_predictor", reason
        else:
            roles[name] = "non_predictor", "it holds dates"
            if name in tables[-1] and not _OF_ANOTHER_EVENT.search(words) and _can_date_rows(days):
                fits = (bool(re.search(pattern, words)) for pattern in _LIKELIEST_FIRST)
                ranks[name], read[name] = list(fits).index(True), days
    best = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    best = [name for name in best if not any(_are_months_of(read[name], read[b]) for b in best)]
    role = ("non_predictor", ONE_OF_SEVERAL) if best[1:] else ("prediction_date", "it holds dates")
    return roles if is_named else roles | dict.fromkeys(best, role)


def numbers_a_period(name: str, contents: Contents) -> bool:
    """Whether it counts the calendar without giving days: 2023, or 1 to 12 named `month`."""
    words = _words(name)
    if _are_years(contents) and _OF_A_YEAR.search(words) and contents.n_distinct <= _MOST_YEARS:
        return True
    is_few = contents.type != "double" and contents.n_distinct <= _MOST_PERIODS
    return is_few and bool(_OF_A_PERIOD.fullmatch(words))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def _are_years(contents: Contents) -> bool:
    if contents.numbers is None or contents.type != "long":
        return False
    return bool(1950 <= contents.numbers[0] <= contents.numbers[-1] < 2100)


def _days(table: Table, name: str) -> np.ndarray:
    """A few rows are enough to turn most text away."""
    with suppress(UnclearDates):
        read_days(table.head(name, _PROBE_ROWS))
    return read_days(table.head(name, GUESS_ROWS))


def _are_serial_days(words: str, contents: Contents) -> bool:
    if contents.numbers is None or not _SURELY_OF_A_DATE.search(words):
        return False
    return bool(_SERIAL_DAYS[0] <= contents.numbers[0] <= contents.numbers[-1] <= _SERIAL_DAYS[1])


def _look_like_dates(name: str, contents: Contents, tables: Sequence[Table]) -> bool:
    heads = (table.head(name, _PROBE_ROWS) for table in tables if name in table)
    return contents.type == "string" and any(map(look_like_dates, heads))


def _are_months_of(months: np.ndarray, days: np.ndarray) -> bool:
    same = partial(np.array_equal, months, equal_nan=True)
    return same(days.astype("datetime64[M]")) and not same(days)


def _can_date_rows(days: np.ndarray) -> bool:
    known = days[~np.isnat(days)]
    return len(known) >= _LEAST_FILLED * len(days) and len(np.unique(known)) <= MAX_DAYS
