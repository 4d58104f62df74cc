"""Conforming a column to float64, however its numbers are written."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.cells import Cells, chunks_of, holds_character, is_among, is_text, matches
from riskmon_core.durations import DAY
from riskmon_core.errors import InputError, listing
from riskmon_core.limits import MAX_WORD_CODES
from riskmon_core.marks import decimal_mark
from riskmon_core.notation import WITH_COMMA, WITH_POINT, Notation

# What software writes for "no value". In a column of numbers, people's own marks mean it too.
NO_VALUE = ("", "null", "NULL", "nan", "NaN", "NaT", "#N/A", "\\N", "<NA>")
NOT_A_NUMBER = (*(word.lower() for word in NO_VALUE), "na", "n/a", "none", "missing", "?", "-", ".")
MOST_UNPARSED_SHARE = 0.05
HUGE = 1e38
"""From here on a number is a stand-in for infinity, and sums of its powers would overflow."""

INFINITIES = tuple(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity"))
_WORDS = {"true": 1.0, "false": 0.0} | {word: float(word) for word in INFINITIES}
# A word, a numbered one such as ND5, or a range. A spreadsheet's #DIV/0! is an accident, and
# "3 kg" a number that we missed.
_WORD_CODE = (
    r"^[^\d#]{1,40}$|^\pL{2,12}[-_,]?\d$|^[^#]{0,12}([<>≤≥]|\d\+|\d%? ?(-|to) ?\d+%?$).{0,24}$"
)
_PROBE_ROWS = 256


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray
    """NaN where a cell is missing or holds no number. It may be the caller's own memory."""
    n_unparsed: int = 0
    """The cells that hold something other than a number, word codes among them."""
    word_codes: pd.Categorical | None = None
    """For each row, the code such as `Exempt` that stands in place of its number, if one does."""
    is_unparsed: np.ndarray | None = None
    """For each row. None where no cell is."""
    has_percent_sign: bool = False

    def __getitem__(self, rows: slice | np.ndarray) -> "Numbers":
        """Those rows, with `n_unparsed` still that of the whole column."""
        codes = None if self.word_codes is None else self.word_codes[rows]
        is_unparsed = None if self.is_unparsed is None else self.is_unparsed[rows]
        return Numbers(
            self.values[rows], self.n_unparsed, codes, is_unparsed, self.has_percent_sign
        )


def read_numbers(cells: Cells) -> Numbers:
    """Word codes, and a few cells of anything else, may stand among the numbers."""
    numbers = parse_numbers(cells)
    n_coded = 0 if numbers.word_codes is None else int(numbers.word_codes.notna().sum())
    is_too_many = numbers.n_unparsed - n_coded > max(1, MOST_UNPARSED_SHARE * len(cells))
    if is_too_many or numbers.n_unparsed == len(cells):
        raise InputError(
            f"Cannot read {cells.where} as numbers: {numbers.n_unparsed:,} of its {len(cells):,} "
            "cells hold something else, such as words or units. Leave only the numbers or, if it "
            "is a category, set its dataClass to categorical."
        )
    return numbers


def parse_numbers(cells: Cells) -> Numbers:
    if (stored := _stored_numbers(cells)) is not None:
        return Numbers(stored)
    if cells.part_of:
        whole, rows = cells.part_of
        return parse_numbers(whole)[rows]
    if "numbers" not in cells.memo:
        plain = plain_numbers(cells)
        cells.memo["numbers"] = _written_numbers(cells) if plain is None else Numbers(plain)
    return cells.memo["numbers"]


def is_stored_as_numbers(cells: Cells) -> bool:
    """Whether its type leaves no room for a word in any row."""
    if isinstance(cells.values, pd.Series):
        return cells.values.dtype.kind in "fiub"
    return bool(pa.types.is_floating(cells.values.type) or pa.types.is_integer(cells.values.type))


def parse_text(text: pa.Array, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The number that each text stands for, and whether it is neither a number nor missing."""
    notation = Notation.of(text)
    values = notation.values(decimal_mark(notation, cells))
    if notation.has_unit:
        values = _in_one_unit(values, notation, cells)
    is_word = is_among(notation.figures, tuple(_WORDS))
    values[is_word] = [_WORDS[word] for word in notation.figures.filter(is_word).to_pylist()]
    return values, np.isnan(values) & ~is_among(notation.figures, NOT_A_NUMBER)


def are_word_codes(text: pa.Array, unparsed: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Which unparsed texts are codes. Among very many words, the rare ones are not."""
    is_code = unparsed & matches(text.fill_null(""), _WORD_CODE)
    if is_code.sum() > MAX_WORD_CODES:
        is_code &= counts > np.sort(counts[is_code])[-MAX_WORD_CODES - 1]
    return is_code


def plain_numbers(cells: Cells) -> np.ndarray | None:
    """The quick way, for text that holds bare numbers without thousands separators."""
    values = None if cells.is_encoded() else cells.arrow()
    if values is None or not is_text(values.type):
        return None
    probe = values[:_PROBE_ROWS].drop_null().to_pylist()
    if not any(re.search("[.,]", cell) for cell in probe):
        if not all(re.fullmatch(r"[-+\de]*|na", cell, re.IGNORECASE) for cell in probe):
            return None
        probe = _first_with_a_sign(values)
    mark = _mark_of_probe(probe, cells)
    if mark is None or (mark == "," and holds_character(values, ".")):
        return None
    if pc.min(pc.binary_length(values)).as_py() == 0:
        values = pc.if_else(pc.equal(values, ""), None, values)
    if holds_character(values, "A"):
        values = pc.if_else(pc.is_in(values, pa.array(["NA", "N/A", "#N/A"])), None, values)
    if mark == ",":
        values = pa.chunked_array(map(_with_points, chunks_of(values)), values.type)
    try:
        return values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _stored_numbers(cells: Cells) -> np.ndarray | None:
    """For a column whose type is a number already, or a length of time, which counts in days."""
    values = cells.values
    if isinstance(values, pd.Series):
        if values.dtype.kind in "fiub":
            if isinstance(values.dtype, np.dtype):
                return np.asarray(values, dtype=np.float64)
            return values.to_numpy(dtype=np.float64, na_value=np.nan)
        if cells.part_of and "numbers" in cells.part_of[0].memo:
            return None
    elif pa.types.is_dictionary(values.type) and is_text(values.type.value_type):
        return None
    values = None if "numbers" in cells.memo else cells.arrow()
    if values is None:
        return None
    kind, scale = values.type, 1
    if pa.types.is_duration(kind):
        values = values.cast(pa.int64())
        scale = int(np.timedelta64(DAY, "s") / np.timedelta64(1, kind.unit))
    elif pa.types.is_decimal(kind):
        values = values.cast(pa.string())  # Cast directly, 1.15 misses the nearest float.
    elif not pa.types.is_primitive(kind) or pa.types.is_temporal(kind):
        return None
    numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return numbers if scale == 1 else numbers / scale


def _written_numbers(cells: Cells) -> Numbers:
    codes, text = cells.distinct()
    values, unparsed = parse_text(text, cells)
    by_row = np.append(values, np.nan)[codes]
    has_sign = bool(pc.any(pc.match_substring(text.filter(~unparsed), "%")).as_py())
    if not unparsed.any():
        return Numbers(by_row, has_percent_sign=has_sign)
    counts = np.bincount(codes[codes >= 0], minlength=len(text))
    is_code, word_codes = are_word_codes(text, unparsed, counts), None
    if is_code.any():
        words = pd.Categorical(text.filter(is_code).to_pylist())
        recode = np.full(len(text) + 1, -1, np.int8)
        recode[:-1][is_code] = words.codes
        word_codes = pd.Categorical.from_codes(recode[codes], words.categories)
    is_unparsed = np.append(unparsed, False)[codes]
    return Numbers(by_row, int(counts[unparsed].sum()), word_codes, is_unparsed, has_sign)


def _in_one_unit(values: np.ndarray, notation: Notation, cells: Cells) -> np.ndarray:
    """Durations in the smallest unit that either table names. Units that clash are refused."""
    others = [Notation.of(other.distinct()[1]) for other in cells.context.counterparts()]
    currencies = notation.currencies.union(*(other.currencies for other in others))
    if len(currencies) > 1:
        raise InputError(
            f"Cannot read {cells.where} as numbers: the amounts are in "
            f"{listing(sorted(currencies))}. Convert both tables to one currency."
        )
    if notation.is_percent.any():
        unsigned = [values[~notation.is_percent]]
        unsigned += [one.values(".")[~one.is_percent] for one in others]
        unsigned += [one.values(",")[~one.is_percent & one.proving(",")] for one in others]
        if any(seem_to_lack_percent_sign(plain, values[notation.is_percent]) for plain in unsigned):
            raise InputError(
                f"Some percentages in {cells.where} have a percent sign, but others there or in "
                "the other table seem to lack it. Write all of them with the sign, or all without."
            )
    if units := [one.durations.unit for one in (notation, *others) if one.durations.unit]:
        return np.where(np.isnan(values), notation.durations.seconds / min(units), values)
    return values


def seem_to_lack_percent_sign(plain: np.ndarray, fractions: np.ndarray) -> bool:
    """Whether numbers are about a hundred times those that were written as percentages."""
    size = _typical_size(fractions)
    return bool(10 * size < _typical_size(plain) < 1_000 * size)


def _typical_size(values: np.ndarray) -> float:
    positive = values[values > 0]
    return float(np.median(positive)) if len(positive) else np.nan


def _mark_of_probe(probe: list[str], cells: Cells) -> str | None:
    """None unless the cells are bare numbers whose one sign is their decimal mark."""
    text = " ".join(probe)
    if re.search(r"[^-+.,\deE NnAa]", text) or ("." in text and "," in text):
        return None
    sign, other = (",", WITH_POINT) if "," in text else (".", WITH_COMMA)
    signed = [cell for cell in probe if sign in cell and re.search(r"\d", cell)]
    if not signed or not all(re.match(other, cell) for cell in signed):
        return sign
    try:
        return sign if decimal_mark(Notation.of(pa.array(probe)), cells) == sign else None
    except InputError:
        return None  # The rest of the column may settle it.


def _first_with_a_sign(values: pa.Array | pa.ChunkedArray) -> list[str]:
    for sign in ",.":
        if holds_character(values, sign):
            signed = values.filter(pc.match_substring(values, sign))
            return signed[:_PROBE_ROWS].to_pylist() + values[:_PROBE_ROWS].drop_null().to_pylist()
    return []


def _with_points(text: pa.Array) -> pa.Array:
    validity, offsets, raw = text.buffers()
    letters = np.frombuffer(raw or b"", np.uint8)
    swapped = letters + (letters == ord(",")) * np.uint8(ord(".") - ord(","))
    buffers = [validity, offsets, pa.py_buffer(swapped)]
    return pa.Array.from_buffers(text.type, len(text), buffers, offset=text.offset)
