"""SAS and Stata files, read by pandas."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from riskmon_core.errors import InputError
from riskmon_core.text import as_utf8

_SAS_EPOCH = "1960-01-01"
_SAS_DAYS = ("DATE", "YYMM", "MMDDYY", "DDMMYY", "MONYY", "YYQ", "E8601DA", "IS8601DA", "B8601DA")
_SAS_SECONDS = ("DATETIME", "E8601DT", "IS8601DT", "B8601DT")


def read_sas(path: Path, what: str) -> pd.DataFrame:
    with _refusing(what, "SAS", "as .sas7bdat, as a transport file of version 5"):
        if ".xpt" not in path.name.lower():
            return pd.read_sas(path, format="sas7bdat", encoding="infer")
        with pd.read_sas(path, format="xport", encoding=None, iterator=True) as reader:
            frame = reader.read().rename(columns=_text)
            formats = [_text(field["nform"]).upper() for field in reader.fields]
    for name, shown_as in zip(frame.columns, formats, strict=True):
        column = frame[name]
        if column.dtype == object:
            frame[name] = column.map({cell: _text(cell) for cell in column.unique()})
            continue
        # pandas reads a transport file's zero as 5.4e-79.
        frame[name] = column = column.mask(column.abs() < 1e-78, 0.0)
        if shown_as.startswith(_SAS_DAYS + _SAS_SECONDS):
            unit = "s" if shown_as.startswith(_SAS_SECONDS) else "D"
            frame[name] = pd.to_datetime(column, unit=unit, origin=_SAS_EPOCH, errors="coerce")
    return frame


def read_stata(path: Path, what: str) -> pd.DataFrame:
    """Labelled values read as their labels, and `.a` to `.z` as word codes."""
    with _refusing(what, "Stata", "again"):
        frame = pd.read_stata(path)
        gaps = [name for name, column in frame.items() if column.isna().any()]
        # pandas cannot keep the codes in the same reading in which it converts labels and dates.
        as_stored = {"convert_missing": True, "convert_dates": False, "convert_categoricals": False}
        stored = pd.read_stata(path, columns=gaps, **as_stored) if gaps else pd.DataFrame()
    for name, column in frame.items():
        is_partly_labelled = column.dtype == "category" and any(
            not isinstance(level, str) for level in column.cat.categories
        )
        if is_partly_labelled:
            frame[name] = column.astype(object)
        if name in gaps and column.dtype.kind != "M":
            codes = stored[name][column.isna()].map(str).loc[lambda codes: codes != "."]
            if len(codes):
                frame[name] = column.astype(object).fillna(codes)
    return frame


def _text(cell: object) -> str:
    """A transport file names no encoding."""
    return as_utf8(cell, "a SAS file").decode() if isinstance(cell, bytes) else str(cell)


@contextmanager
def _refusing(what: str, program: str, how: str) -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:
        # pandas meets a damaged file with errors of any type, whose text may quote it.
        raise InputError(
            f"Cannot read {what} as a {program} file ({type(error).__name__}). "
            f"Export it from {program} {how}, or as CSV."
        ) from None
