"""Conforming a column to calendar days.

A time stamp counts on the day that it shows, and a month, quarter or year on its first day.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.cells import Cells, is_among, is_text, matches
from riskmon_core.errors import InputError
from riskmon_core.numbers import NOT_A_NUMBER

_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%y/%m/%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%d. %m. %Y"),
    *("%Y-%m", "%Y/%m", "%Y_%m", "%YM%m", "%m/%Y", "%m-%Y", "%m.%Y"),
)
# For dates that name their month, whatever stood between their parts.
_WORDED_FORMATS = ("%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d", "%Y %b", "%b %Y", "%b %y")
_MONTH = (
    r"(jan|feb)(?:r?uary)?|(mar)(?:ch)?|(apr)(?:il)?|(may)|(jun)e?|(jul)y?|(aug)(?:ust)?"
    r"|(sep)(?:t|tember)?|(oct)(?:ober)?|(nov|dec)(?:ember)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_WORDED = rf"{_WEEKDAY}(?P<before>[-\d./ ]*)(?P<month>{_MONTH})(?P<after>[-\d./,' ]*)"
# SAS joins the time to the day with a colon, and Oracle writes it with points.
_TIME_OF_DAY = r"[T ,]+\d{1,2}:\d\d.*$|(:\d\d){2,3}(\.\d+)?$| \d\d\.\d\d\.\d\d([. ].*)?$|T\d{6}.*$"
_TIME_BEFORE_YEAR = r" \d\d?:\d\d:\d\d(?: [A-Z]{2,5})?( \d{4})$"
# What databases write for "never".
_NO_DAY = r"^(9999\D?12\D?31|(31\W?(12|dec)|12\W31)\W?9999|0000-00-00|0001-01-01|1900-01-01)$"
_EARLIEST, _LATEST = np.datetime64("1900-01-02"), np.datetime64("9999-12-30")
_QUARTERS = (
    r"^(?P<year>\d{4})[-/ :]?[Qq](?P<quarter>[1-4])$",
    r"^[Qq](?P<quarter>[1-4])[-/ ]?(?P<year>\d{4})$",
    r"^(?P<quarter>[1-4])[Qq][- ]?(?P<year>\d{4})$",
)
_YEAR = r"(19[5-9]\d|20\d\d)"
# Trying every format on a column of words would take most of the time of drafting a schema.
_MAY_BE_A_DATE = re.compile(rf"[-\d./:_ qm]+|{_WORDED}", re.I)
_LIKE_A_DATE = (
    rf"^({_YEAR}([-/.]\d\d?){{2}}|(\d\d?[-/.]){{2}}{_YEAR})\b"
    rf"|^{_WEEKDAY}(\d+\W*({_MONTH})|({_MONTH})\W*\d)[\d\W]*$"
    rf"|^((fy ?)?({_YEAR}|\d\d)\W?q[1-4]|([1-4]q|q[1-4]\W)(\d\d|{_YEAR}))$"
    rf"|^{_YEAR}\W?(h[12]|w\d\d)$"
)
_PROBE = 20


class UnclearDates(InputError):
    """They are dates, but fit more than one order of day, month and year."""


def read_days(cells: Cells) -> np.ndarray:
    """`datetime64[D]`, with NaT where the date is missing."""
    plain = _plain_days(cells)
    if plain is not None:
        return np.where((plain < _EARLIEST) | (plain > _LATEST), np.datetime64("NaT", "D"), plain)
    codes, text = cells.distinct()
    text = pc.replace_substring_regex(text.fill_null(""), _TIME_BEFORE_YEAR, r"\1")
    dates = pc.replace_substring_regex(text, _TIME_OF_DAY, "").dictionary_encode()
    lower = pc.ascii_lower(dates.dictionary)
    given = ~is_among(lower, NOT_A_NUMBER) & ~matches(lower, _NO_DAY)
    days = np.full(len(given) + 1, "NaT", dtype="datetime64[D]")
    if given.any():
        days[:-1][given] = _parse(dates.dictionary.filter(given).to_pandas(), cells)
    return days[np.append(dates.indices.to_numpy(), -1)[codes]]


def look_like_dates(cells: Cells) -> bool:
    """Whether most of its values are days or periods, be they readable or not."""
    text = pc.ascii_lower(cells.distinct()[1].drop_null()).unique()
    text = text.filter(~is_among(text, NOT_A_NUMBER))
    return bool(2 * matches(text, _LIKE_A_DATE).sum() > len(text))


def _plain_days(cells: Cells) -> np.ndarray | None:
    """The quick way, for real dates and for ISO 8601 text."""
    if isinstance(getattr(cells.values, "dtype", None), pd.PeriodDtype):
        return cells.values.dt.start_time.to_numpy("datetime64[D]")
    values = None if cells.is_encoded() else cells.arrow()
    if values is None:
        return None
    try:
        if is_text(values.type):
            values = pc.utf8_slice_codeunits(values, 0, 10)
            values[:_PROBE].cast(pa.date32())  # Arrow is slow to fail on a whole column.
        elif pa.types.is_timestamp(values.type):
            values = pc.local_timestamp(values) if values.type.tz else values
        elif not pa.types.is_date(values.type):
            return None
        return values.cast(pa.date32()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _parse(text: pd.Series, cells: Cells) -> np.ndarray:
    """The days under the one reading that fits every date."""
    tried = _readings(text, cells.context.epoch_unit)
    readings = [days.to_numpy("datetime64[D]") for days in tried if days.notna().all()]
    if not readings:
        raise InputError(
            f"Cannot read {cells.where} as dates: it mixes formats, or holds words or a "
            "spreadsheet's serial numbers. Write every date as 2024-01-31."
        )
    if any((reading != readings[0]).any() for reading in readings[1:]):
        raise UnclearDates(
            f"Cannot tell whether the dates in {cells.where} put the day or the month first, "
            "or the year. Write them as 2024-01-31."
        )
    return readings[0]


def _readings(text: pd.Series, epoch_unit: str | None) -> list[pd.Series]:
    def all_are(pattern: str) -> bool:
        return bool(
            text[:_PROBE].str.fullmatch(pattern).all() and text.str.fullmatch(pattern).all()
        )

    def under(*formats: str) -> list[pd.Series]:
        def read(dates: pd.Series, known: str) -> pd.Series:
            return pd.to_datetime(dates, format=known, errors="coerce")

        return [read(text, known) for known in formats if read(text[:_PROBE], known).notna().all()]

    if not all(map(_MAY_BE_A_DATE.fullmatch, text.to_numpy()[:_PROBE])):
        return []
    text = text.str.removesuffix(".0")
    if epoch_unit and all_are(r"-?\d{1,19}"):
        return [pd.to_datetime(pd.to_numeric(text), unit=epoch_unit, errors="coerce")]
    if all_are(_YEAR):
        return under("%Y")
    if all_are(_YEAR + r"\d\d"):
        return under("%Y%m")
    if all_are(r"\d{8}"):
        return under("%Y%m%d")
    if all_are(_YEAR + r"\d{10}"):
        return under("%Y%m%d%H%M%S")
    if all_are(r"\d{10}(\.\d+)?|\d{13}"):
        return [pd.to_datetime(text.str[:10].astype(np.int64), unit="s", errors="coerce")]
    for pattern in filter(all_are, _QUARTERS):
        parts = text.str.extract(pattern).astype(int)
        first = {"year": parts["year"], "month": 3 * parts["quarter"] - 2, "day": 1}
        return [pd.to_datetime(pd.DataFrame(first), errors="coerce")]
    if not re.search("[a-z]{3}", text.iloc[0], re.I):
        return under(*_FORMATS)
    parts = text.str.extract(f"^{_WORDED}$", re.I).fillna("")
    text = parts["before"] + " " + parts["month"].str[:3] + " " + parts["after"]
    text = text.str.replace(r"\W+", " ", regex=True).str.strip()
    return under(*_WORDED_FORMATS)
