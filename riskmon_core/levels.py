"""Conforming a column to categories, with one spelling for each."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.cells import PADDING, Cells, is_among, spell
from riskmon_core.numbers import NO_VALUE, NOT_A_NUMBER, parse_text

Kind = Literal["text", "number", "boolean"]

BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), "True"),
    **dict.fromkeys(("false", "f", "no", "n", "0"), "False"),
}
_BLOCK = 1 << 16
_WHOLE_WITH_POINT = r"^(-?(?:0|[1-9]\d*))\.0$"


@dataclass(frozen=True)
class Levels:
    codes: np.ndarray
    """For each row, a position in `labels`; `len(labels)` where the value is missing."""
    labels: pa.Array


def read_levels(columns: Sequence[Cells], kind: Kind = "text") -> list[Levels]:
    """Encode the same column of several tables against one list of labels, in no set order."""
    found = [cells.distinct() for cells in columns]
    spelt = [_labels(text, kind, cells) for (_, text), cells in zip(found, columns, strict=True)]
    encoded = pa.concat_arrays(spelt).dictionary_encode()
    missing = len(encoded.dictionary)
    positions = encoded.indices.fill_null(missing).to_numpy()
    ends = np.cumsum([len(labels) for labels in spelt])
    return [
        Levels(
            recoded(codes, np.append(recode, missing).astype(np.min_scalar_type(missing))),
            encoded.dictionary,
        )
        for (codes, _), recode in zip(found, np.split(positions, ends[:-1]), strict=True)
    ]


def recoded(codes: np.ndarray, new_codes: np.ndarray) -> np.ndarray:
    """`new_codes[codes]`, in blocks, since NumPy first widens every code to eight bytes."""
    found = np.empty(len(codes), new_codes.dtype)
    for start in range(0, len(codes), _BLOCK):
        found[start : start + _BLOCK] = new_codes.take(codes[start : start + _BLOCK])
    return found


def label_of(value: object) -> str:
    """The spelling that `read_levels` gives a value: 1, 1.0 and "1.0" are all "1"."""
    text = unicodedata.normalize("NFC", spell(value).strip(PADDING))
    if text.lower() in ("true", "false"):
        return text.capitalize()
    return re.sub(_WHOLE_WITH_POINT, r"\1", text)


def find_level(value: object, labels: Sequence[object]) -> int | None:
    """Where a value that a person typed stands among `labels`. YAML reads `yes` as true."""
    wanted, spelt = label_of(value), [label_of(label) for label in labels]
    if wanted in spelt:
        return spelt.index(wanted)
    # A typed F is a group's name sooner than it is "false".
    meanings = {} if wanted.isalpha() and len(wanted) == 1 else BOOLEANS
    loose = [meanings.get(label.casefold(), label.casefold()) for label in (wanted, *spelt)]
    return loose.index(loose[0], 1) - 1 if loose.count(loose[0]) == 2 else None


def bare_spelling(labels: pa.Array) -> pa.Array:
    """Without what people vary when they type a word: its case and width, and a full stop."""
    return pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(labels, "NFKC")), ".")


def level_order(labels: Sequence[str], kind: Kind) -> list[int]:
    """Positions that sort the labels: numbers by value, and text by its characters."""

    def key(position: int) -> tuple[float, str]:
        label = labels[position]
        is_number = kind == "number" and re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", label)
        return (float(label) if is_number else np.inf), label

    return sorted(range(len(labels)), key=key)


def _labels(text: pa.Array, kind: Kind, cells: Cells) -> pa.Array:
    """The label of each distinct text, null where it means a missing value."""
    missing = is_among(text, NO_VALUE)
    if pc.any(pc.ends_with(text, ".0")).as_py():
        text = pc.replace_substring_regex(text, _WHOLE_WITH_POINT, r"\1")
    lower = pc.ascii_lower(text)
    if kind != "text":
        missing |= is_among(lower, NOT_A_NUMBER)
    if kind == "number":
        values, _ = parse_text(text, cells)
        # A float cannot hold a long code exactly, so that stays as it is written.
        exact = np.abs(values) < 2**53
        # Seven digits are all that survive a float32, so more would split one level in two.
        kept = [v if v.is_integer() else float(f"{v:.7g}") for v in values[exact].tolist()]
        text = _replaced(text, exact, list(map(spell, kept)))
    else:
        is_boolean = is_among(lower, tuple(BOOLEANS) if kind == "boolean" else ("true", "false"))
        words = lower.filter(is_boolean).to_pylist()
        text = _replaced(text, is_boolean, [BOOLEANS[word] for word in words])
    return _replaced(text, missing, [None] * int(missing.sum()))


def _replaced(text: pa.Array, where: np.ndarray, others: Sequence[str | None]) -> pa.Array:
    if not others:
        return text
    return pc.replace_with_mask(text, pa.array(where), pa.array(others, pa.string()))
