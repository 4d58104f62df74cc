"""SAS and Stata files, read by pandas."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from riskmon_core.errors import InputError
from riskmon_core.text import as_utf8

_SAS_EPOCH = "1960-01-01"
_SAS_DAYS = re.compile(
    r"DATE|DAY|DOWNAME|JUL(DAY|IAN)|MON(NAME|TH|YY)|QTRR?|YEAR|YYMON|MINGUO|NENGO|NLDATE[A-Z]*"
    r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|WEEK(DAT[EX]|DAY|[UVW])|WORDDAT[EX]"
    r"|([BE]|IS|ND)8601DA|[A-Z]{3}DF(D[DEN]|DWN|M[NY]|W[DK]X)"
)
_SAS_SECONDS = re.compile(
    r"DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|NLDATM[A-Z]*"
    r"|([BE]|IS|ND)8601(D[NTXZ]|LX)|[A-Z]{3}DFDT"
)
_CARD = 80
"""A transport file is cut into lines of this many bytes, and the last is filled with blanks."""
_MEMBER = b"HEADER RECORD*******MEMBER  HEADER RECORD!!!!!!!"


def read_sas(path: Path, what: str) -> pd.DataFrame:
    with _refusing(what, "SAS", "as .sas7bdat, as a transport file of version 5"):
        if ".xpt" in path.name.lower():
            frame, formats = _read_transport(path, what)
        else:
            with pd.read_sas(path, format="sas7bdat", encoding="infer", iterator=True) as reader:
                frame, formats = reader.read(), reader.column_formats
    for name, stored in zip(frame.columns, formats, strict=False):
        shown_as = _text(stored).upper().rstrip("0123456789.")
        for unit, known in (("D", _SAS_DAYS), ("s", _SAS_SECONDS)):
            if frame[name].dtype.kind == "f" and known.fullmatch(shown_as):
                frame[name] = pd.to_datetime(
                    frame[name], unit=unit, origin=_SAS_EPOCH, errors="coerce"
                )
    return frame


def _read_transport(path: Path, what: str) -> tuple[pd.DataFrame, list[bytes]]:
    with pa.input_stream(path) as stream:
        content = stream.read()
    if (n_members := content.count(_MEMBER)) > 1:
        raise InputError(
            f"Cannot read {what}: it holds {n_members} data sets. Export the right one by itself."
        )
    with pd.read_sas(io.BytesIO(content), format="xport", encoding=None, iterator=True) as reader:
        # pandas takes any blanks in the last line for filling, and so drops short rows.
        end = max(len(content.rstrip(b" ")), len(content) - _CARD + 1)
        reader.nobs = math.ceil((end - reader.record_start) / reader.record_length)
        if len(content) % _CARD or reader.nobs * reader.record_length > (
            len(content) - reader.record_start
        ):
            raise InputError(f"Cannot read {what}: it ends within a row. Copy or export it again.")
        frame = reader.read().rename(columns=_text)
    for name, column in frame.items():
        if column.dtype == object:
            frame[name] = column.map({cell: _text(cell) for cell in column.unique()})
        else:
            # pandas reads a transport file's zero as 5.4e-79.
            frame[name] = column.mask(column.abs() < 1e-78, 0.0)
    return frame, [field["nform"] for field in reader.fields]


def read_stata(path: Path, what: str) -> pd.DataFrame:
    """Labelled values read as their labels, and `.a` to `.z` as word codes."""
    with _refusing(what, "Stata", "again"):
        frame = _with_labels(path)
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


def _with_labels(path: Path) -> pd.DataFrame:
    """Codes that share a label are one level, as with Stata's decode. pandas would refuse them."""
    with pd.read_stata(path, iterator=True) as reader:
        for labels in reader.value_labels().values():
            labels.update({code: f"{label}\0{code}" for code, label in labels.items()})
        frame = reader.read()
    for name, column in frame.select_dtypes("category").items():
        levels = [
            level.partition("\0")[0] if isinstance(level, str) else level
            for level in column.cat.categories
        ]
        recode, merged = pd.factorize(pd.Index(levels))
        codes = np.append(recode, -1)[column.cat.codes]
        frame[name] = pd.Categorical.from_codes(codes, merged, ordered=True)
    return frame


def _text(cell: object) -> str:
    """A transport file names no encoding."""
    return as_utf8(cell, "a SAS file").decode() if isinstance(cell, bytes) else str(cell)


@contextmanager
def _refusing(what: str, program: str, how: str) -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError, InputError):
        raise
    except Exception as error:
        # pandas meets a damaged file with errors of any type, whose text may quote it.
        raise InputError(
            f"Cannot read {what} as a {program} file ({type(error).__name__}). "
            f"Export it from {program} {how}, or as CSV."
        ) from None
