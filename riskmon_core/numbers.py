"""Conforming a column to float64, however its numbers are written."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.cells import Cells, is_text
from riskmon_core.errors import InputError

# What software writes for "no value". In a column of numbers, people's own marks mean it too.
NO_VALUE = ("", "null", "NULL", "nan", "NaN", "NaT", "#N/A", "\\N", "<NA>")
NOT_A_NUMBER = (*(word.lower() for word in NO_VALUE), "na", "n/a", "none", "missing", "?", "-", ".")
MOST_UNPARSED_SHARE = 0.05
HUGE = 1e38
"""From here on a number is a stand-in for infinity, and sums of its powers would overflow."""

_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf}
_WITH_POINT = r"^[-+]?((\d+|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?|\.\d+)(e[-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?((\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?|,\d+)(e[-+]?\d+)?$"


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray
    """NaN where a cell is missing or holds a stray word. It may be the caller's own memory."""
    n_unparsed: int = 0


def read_numbers(cells: Cells) -> Numbers:
    """A few stray words count as missing, and are reported. More than a few are an error."""
    numbers = parse_numbers(cells)
    if numbers.n_unparsed > max(1, MOST_UNPARSED_SHARE * len(cells)) or numbers.n_unparsed == len(
        cells
    ):
        raise InputError(
            f"Cannot read {cells.where} as numbers: {numbers.n_unparsed:,} of its {len(cells):,} "
            "cells hold something else, such as words, units or currency signs. Leave only the "
            "numbers or, if it is a category, set its dataClass to categorical."
        )
    return numbers


def parse_numbers(cells: Cells) -> Numbers:
    plain = _plain_numbers(cells)
    if plain is not None:
        return Numbers(plain)
    codes, text = cells.distinct()
    values, unparsed = parse_text(text, cells)
    return Numbers(np.append(values, np.nan)[codes], int(np.append(unparsed, False)[codes].sum()))


def parse_text(text: pa.Array, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The number that each text stands for, and whether it is a stray word."""
    text = _plain_signs(text)
    point, comma = _matches(text, _WITH_POINT), _matches(text, _WITH_COMMA)
    only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
    either_way = (point & comma & _matches(text, ",")).any()
    if only_point == only_comma and (only_point or (either_way and not cells.decimal_mark)):
        raise InputError(
            f"Cannot tell whether a comma in {cells.where} marks decimals or thousands. "
            "Save the numbers with one decimal mark and without thousands separators."
        )
    with_comma = only_comma or (cells.decimal_mark == "," and not only_point)
    readable = comma if with_comma else point
    digits = pc.replace_substring_regex(
        text.filter(readable), "[. '+]" if with_comma else "[, '+]", ""
    )
    values = np.full(len(text), np.nan)
    values[readable] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
    words = text.filter(~readable).to_pylist()
    values[~readable] = [_WORDS.get(word.replace("infinity", "inf"), np.nan) for word in words]
    return values, np.isnan(values) & ~is_among(text, NOT_A_NUMBER)


def decimal_mark(columns: Sequence[pa.ChunkedArray]) -> str | None:
    """The mark that a file's clear numbers use, which tells how to read its "1.400"."""
    text = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
    text = _plain_signs(pc.utf8_trim_whitespace(text.combine_chunks()))
    point, comma = _matches(text, _WITH_POINT), _matches(text, _WITH_COMMA)
    n_commas, n_points = (comma & ~point).sum(), (point & ~comma).sum()
    return None if n_commas == n_points else "," if n_commas > n_points else "."


def is_among(text: pa.Array, words: Sequence[str]) -> np.ndarray:
    return pc.is_in(text, pa.array(words, pa.string())).to_numpy(zero_copy_only=False)


def _plain_numbers(cells: Cells) -> np.ndarray | None:
    """The quick way, for a column that is numeric already or holds nothing unusual."""
    values = cells.values
    if isinstance(values, pd.Series) and values.dtype.kind in "fiub":
        if isinstance(values.dtype, np.dtype):
            return np.asarray(values, dtype=np.float64)
        return values.to_numpy(dtype=np.float64, na_value=np.nan)
    values = cells.arrow()
    if values is None or pa.types.is_temporal(values.type) or pa.types.is_decimal(values.type):
        return None
    if is_text(values.type):
        if cells.decimal_mark == ",":
            return None
        if pc.min(pc.binary_length(values)).as_py() == 0:
            values = pc.if_else(pc.equal(values, ""), None, values)
    try:
        return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        return None


def _plain_signs(text: pa.Array) -> pa.Array:
    """Lower-case ASCII, with the minus sign in front."""
    text = text.fill_null("")
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\u2212", "-")
    return pc.replace_substring_regex(pc.utf8_lower(text), r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)
