"""Conforming a column to calendar days.

A time stamp counts on the day that it shows, and a month or a quarter on its first day.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.cells import Cells, is_among, is_text
from riskmon_core.errors import InputError
from riskmon_core.numbers import NOT_A_NUMBER

FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%y/%m/%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y"),
    *("%d%b%y", "%Y-%b-%d", "%Y-%m", "%Y/%m", "%YM%m", "%m/%Y", "%m-%Y", "%Y-%b", "%Y%b"),
    *("%b-%Y", "%b %Y", "%B %Y", "%B-%Y", "%b%Y", "%b-%y", "%b%y"),
)
# SAS joins the time to the day with a colon.
_TIME_OF_DAY = r"[T ,]+\d{1,2}:\d\d.*$|(:\d\d){3}(\.\d+)?$"
_QUARTERS = (
    r"^(?P<year>\d{4})[-/ :]?[Qq](?P<quarter>[1-4])$",
    r"^[Qq](?P<quarter>[1-4])[-/ ]?(?P<year>\d{4})$",
)
_YEAR = r"(19[5-9]\d|20\d\d)"
# Trying every format on a column of words would take most of the time of drafting a schema.
_MAY_BE_A_DATE = re.compile(
    r"[-\d./: qm]+|[-\d ]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-\d, ]+", re.I
)
_PROBE = 20


class UnclearDates(InputError):
    """They are dates, but fit more than one order of day, month and year."""


def read_days(cells: Cells) -> np.ndarray:
    """`datetime64[D]`, with NaT where the date is missing."""
    plain = _plain_days(cells)
    if plain is not None:
        return plain
    codes, text = cells.distinct()
    dates = pc.replace_substring_regex(text.fill_null(""), _TIME_OF_DAY, "").dictionary_encode()
    given = ~is_among(pc.ascii_lower(dates.dictionary), NOT_A_NUMBER)
    days = np.full(len(given) + 1, "NaT", dtype="datetime64[D]")
    if given.any():
        days[:-1][given] = _parse(dates.dictionary.filter(given).to_pandas(), cells)
    return days[np.append(dates.indices.to_numpy(), -1)[codes]]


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
    if all_are(_YEAR + r"\d\d"):
        return under("%Y%m")
    if all_are(r"\d{8}"):
        return under("%Y%m%d")
    if all_are(r"\d{10}(\.\d+)?|\d{13}"):
        return [pd.to_datetime(text.str[:10].astype(np.int64), unit="s", errors="coerce")]
    for pattern in filter(all_are, _QUARTERS):
        parts = text.str.extract(pattern).astype(int)
        first = {"year": parts["year"], "month": 3 * parts["quarter"] - 2, "day": 1}
        return [pd.to_datetime(pd.DataFrame(first), errors="coerce")]
    return under(*FORMATS)
