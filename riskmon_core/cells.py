"""One column as its source holds it, before any type is applied."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.errors import InputError

# Unicode's spaces, and the NUL that fixed-width exports pad with.
PADDING = " \t\r\n\x00\u00a0\u2007\u202f\u3000\ufeff"
_PROBE_ROWS = 1 << 15
_LONG = 1 << 21


@dataclass(frozen=True)
class Context:
    """What a cell's own text may leave open, asked for only when it does."""

    decimal_mark: Callable[[], str | None] = lambda: None
    """The mark that the file's columns of numbers show, if they show any."""
    counterparts: Callable[[], list["Cells"]] = list
    """The first rows of this column in each table of the run."""
    epoch_unit: str | None = None
    """The NumPy unit in which the schema says that the column counts time since 1970."""


@dataclass(frozen=True)
class Cells:
    values: Any
    """A pandas Series or an Arrow array."""
    where: str
    """Names the column and its table in messages."""
    untyped: bool = False
    """From a source that does not record one type for it, so that "1" may be a number."""
    context: Context = Context()
    part_of: "tuple[Cells, slice] | None" = None
    """For a batch of a column that is in memory, that column and the batch's rows."""
    memo: dict[str, Any] = field(default_factory=dict, repr=False)
    """What has been worked out from the values."""

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, rows: slice) -> "Cells":
        values = self.values.iloc[rows] if isinstance(self.values, pd.Series) else self.values[rows]
        return Cells(values, self.where, self.untyped, self.context)

    def arrow(self) -> pa.Array | pa.ChunkedArray | None:
        """The column in Arrow; None when its values are of several types."""
        try:
            values = self.values
            values = pa.array(values) if isinstance(values, pd.Series) else values
            is_coded = pa.types.is_dictionary(values.type)
            return values.cast(values.type.value_type) if is_coded else values
        except (pa.ArrowException, OverflowError, UnicodeError):
            return None

    def distinct(self) -> tuple[np.ndarray, pa.Array]:
        """A code for each row, and the text of each code, which need not be unique.

        A null has the code -1, or a text that is null or that software writes for one.
        """
        if "distinct" not in self.memo:
            self.memo["distinct"] = self._distinct()
            if len(self) > _LONG:
                pa.default_memory_pool().release_unused()
        return self.memo["distinct"]

    def _distinct(self) -> tuple[np.ndarray, pa.Array]:
        try:
            codes, values = self._factorize()
            if isinstance(values, pa.Array):
                text = values if is_text(values.type) else _spell(values.to_pylist())
            else:
                text = _as_text(values)
        except (TypeError, UnicodeError, pa.ArrowException):
            raise InputError(
                f"Cannot use {self.where}: it holds lists, objects or bytes that are not UTF-8. "
                "Give one plain value a cell, or give the column the role non_predictor."
            ) from None
        return codes.astype(np.min_scalar_type(-1 - len(text)), copy=False), tidy(
            text.cast(pa.string())
        )

    def is_encoded(self) -> bool:
        """Whether `distinct` is nearly free."""
        if isinstance(self.values, pd.Series):
            return isinstance(self.values.dtype, pd.CategoricalDtype) or self._shares_objects()
        return bool(pa.types.is_dictionary(self.values.type))

    def _shares_objects(self) -> bool:
        """Whether equal cells are mostly one object, as pandas' readers leave them."""
        if not isinstance(self.values, pd.Series) or self.values.dtype != object:
            return False
        probe = _addresses(self.values.to_numpy()[:_PROBE_ROWS])
        return len(probe) == _PROBE_ROWS and len(pd.unique(probe)) < 0.95 * _PROBE_ROWS

    def _factorize(self) -> tuple[np.ndarray, Any]:
        values = self.values
        if self._shares_objects():
            # Comparing addresses is several times as quick as hashing each string again.
            objects = values.to_numpy()
            codes, addresses = pd.factorize(_addresses(objects), size_hint=_PROBE_ROWS)
            holders = np.empty(len(addresses), np.intp)
            holders[codes] = np.arange(len(codes))
            return codes, objects[holders]
        if isinstance(values, pd.Series):
            codes, distinct = pd.factorize(values, size_hint=1024)
            return codes, np.asarray(distinct, dtype=object)
        encoded = pc.dictionary_encode(values)
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.unify_dictionaries() if len(encoded) else encoded.combine_chunks()
        chunks = chunks_of(encoded)
        small = np.min_scalar_type(-1 - len(chunks[0].dictionary))
        codes = [c.indices.cast(pa.int32()).fill_null(-1).to_numpy().astype(small) for c in chunks]
        return np.concatenate(codes), chunks[0].dictionary


def _addresses(objects: np.ndarray) -> np.ndarray:
    return np.frombuffer(objects.tobytes(), np.intp)


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_among(text: pa.Array, words: Sequence[str]) -> np.ndarray:
    return pc.is_in(text, pa.array(words, pa.string())).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def chunks_of(values: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    return values.chunks if isinstance(values, pa.ChunkedArray) else [values]


def holds_character(text: pa.Array | pa.ChunkedArray, character: str) -> bool:
    """One quick scan of the raw bytes, which for a slice may include those of its neighbours."""
    buffers = (chunk.buffers()[2] for chunk in chunks_of(text))
    return any(character.encode() in raw.to_pybytes() for raw in buffers if raw)


def tidy(text: pa.Array) -> pa.Array:
    """Text without padding, and with one encoding of each accent."""
    text = pc.utf8_trim(text, PADDING)
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    return pa.array(text.to_pandas().str.normalize("NFC"), pa.string())


def spell(value: object) -> str:
    """A value as text, with no trace of whether a whole number was stored as a float."""
    if isinstance(value, float | np.floating | Decimal) and math.isfinite(value):
        return str(int(value)) if value == int(value) else repr(float(value))
    if not isinstance(value, Hashable):
        raise TypeError("not a plain value")
    return value.decode() if isinstance(value, bytes) else str(value)


def _as_text(objects: np.ndarray) -> pa.Array:
    try:
        return pa.array(objects, pa.string(), from_pandas=True)
    except pa.ArrowTypeError:
        return _spell(objects)


def _spell(values: Any) -> pa.Array:
    return pa.array([None if value is None else spell(value) for value in values], pa.string())
