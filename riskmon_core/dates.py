"""Conforming a column to calendar days. A time stamp counts on the day that it shows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.cells import Cells, is_text
from riskmon_core.errors import InputError
from riskmon_core.numbers import NOT_A_NUMBER, is_among

FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%y/%m/%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y"),
)
_TIME_OF_DAY = r"[T ,]+\d{1,2}:\d\d.*$"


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
        days[:-1][given] = _parse(dates.dictionary.filter(given).to_pandas(), cells.where)
    return days[np.append(dates.indices.to_numpy(), -1)[codes]]


def _plain_days(cells: Cells) -> np.ndarray | None:
    """The quick way, for real dates and for ISO 8601 text."""
    values = None if cells.is_encoded() else cells.arrow()
    if values is None:
        return None
    try:
        if is_text(values.type):
            values = pc.utf8_slice_codeunits(values, 0, 10)
        elif pa.types.is_timestamp(values.type):
            values = pc.local_timestamp(values) if values.type.tz else values
        elif not pa.types.is_date(values.type):
            return None
        return values.cast(pa.date32()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _parse(text: pd.Series, where: str) -> np.ndarray:
    """The days under the one reading that fits every date."""
    if text.str.fullmatch(r"\d{8}").all():
        tried = [pd.to_datetime(text, format="%Y%m%d", errors="coerce")]
    elif text.str.fullmatch(r"\d{10}(\.\d+)?|\d{13}").all():
        tried = [pd.to_datetime(text.str[:10].astype(np.int64), unit="s", errors="coerce")]
    else:
        tried = [pd.to_datetime(text, format=known, errors="coerce") for known in FORMATS]
    readings = [days.to_numpy("datetime64[D]") for days in tried if days.notna().all()]
    if not readings:
        raise InputError(
            f"Cannot read {where} as dates: it mixes formats, or holds words or a spreadsheet's "
            "serial numbers. Write every date as 2024-01-31."
        )
    if any((reading != readings[0]).any() for reading in readings[1:]):
        raise InputError(
            f"Cannot tell whether the dates in {where} put the day or the month first, "
            "or the year. Write them as 2024-01-31."
        )
    return readings[0]
