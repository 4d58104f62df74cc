"""Telling from a column's first rows what kind of values it holds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.cells import Cells, is_among, is_text, matches
from riskmon_core.errors import InputError
from riskmon_core.levels import read_levels
from riskmon_core.notation import Notation
from riskmon_core.numbers import (
    INFINITIES,
    MOST_UNPARSED_SHARE,
    NOT_A_NUMBER,
    are_word_codes,
    parse_numbers,
    plain_numbers,
)
from riskmon_core.roles import WIDEST_LAST, AvroType
from riskmon_core.tables import Table

GUESS_ROWS = 100_000
MOST_LEVELS = 20
"""Up to so many values, such as `36 months` and `60 months`, do well as categories."""
_NUMERIC_KINDS = (pa.types.is_floating, pa.types.is_integer, pa.types.is_duration)
_MAY_BE_A_NUMBER = r"^[^a-zA-Z]*[a-zA-Z]{0,3}[^a-zA-Z]*[\d\x{ff10}-\x{ff19}]"
_ZERO_PADDED = r"^0\d+$"


@dataclass(frozen=True)
class Contents:
    type: AvroType
    n_distinct: int = 0
    n_filled: int = 0
    numbers: np.ndarray | None = None
    """The distinct finite values of a column of numbers, in rising order."""
    is_readable: bool = True

    @property
    def is_compact(self) -> bool:
        """Whole numbers with few gaps between them, as codes and serial numbers have."""
        if self.numbers is None or self.type != "long":
            return False
        return bool(np.ptp(self.numbers) < 2 * self.n_distinct)


def contents_of(name: str, tables: Sequence[Table]) -> Contents:
    """One table may show too little of a column, or nothing yet, to tell its type."""
    try:
        heads = [table.head(name, GUESS_ROWS) for table in reversed(tables) if name in table]
        seen = list(map(_contents, heads))
    except InputError:
        # If a test needs the column, reading it says what is wrong.
        return Contents("string", is_readable=False)
    return max(
        seen,
        key=lambda one: (bool(one.n_filled), WIDEST_LAST.index(one.type), one.n_distinct),
        default=Contents("string"),
    )


def holds_numbers(cells: Cells, *, despite_storage: bool = False) -> bool:
    """Whether a column with no declared type is numerical. Booleans and codes like 007 are not.

    Nor is one that its source stores as text, unless it holds many amounts and we may read those
    `despite_storage`.
    """
    values = cells.values
    if isinstance(values, pd.Series):
        if values.dtype.kind in "fium" or isinstance(values.dtype, pd.CategoricalDtype):
            return bool(values.dtype.kind in "fium")
    elif any(is_of_kind(values.type) for is_of_kind in _NUMERIC_KINDS):
        return True
    head = cells if len(cells) <= GUESS_ROWS else cells.rows(slice(GUESS_ROWS))
    is_stored_as_text = stored_as_text(head)
    if is_stored_as_text and not despite_storage:
        return False
    if cells.untyped and plain_numbers(head) is not None:
        starts = pc.binary_slice(head.values.cast(pa.binary()), 0, 2).unique().drop_null()
        # Fixed-width amounts such as 000012.50 are numbers, and codes such as 01.11 are not.
        if not matches(starts, "^00$").any():
            return not matches(starts, _ZERO_PADDED).any()
    codes, text = head.distinct()
    text = text.fill_null("")
    if not matches(text, _MAY_BE_A_NUMBER).any():
        is_blank = is_among(pc.ascii_lower(text), NOT_A_NUMBER + INFINITIES)
        return bool(is_blank.all()) and not is_stored_as_text
    notation = Notation.of(text)
    if matches(notation.figures, r"^(true|false)$").any() or (
        not notation.has_unit and matches(notation.figures, _ZERO_PADDED).any()
    ):
        return False
    counts = np.bincount(codes[codes >= 0], minlength=len(text))
    is_number = notation.is_number | is_among(notation.figures, INFINITIES)
    unparsed = ~is_number & ~is_among(notation.figures, NOT_A_NUMBER)
    if is_number.sum() > MOST_LEVELS:
        unparsed &= ~are_word_codes(text, unparsed, counts)
        if is_stored_as_text and not notation.has_unit and not notation.signs():
            return False
    elif notation.has_unit or is_stored_as_text:
        return False
    return bool(counts[unparsed].sum() <= MOST_UNPARSED_SHARE * counts[is_number].sum())


def stored_as_text(cells: Cells) -> bool:
    """Whether a source that records types chose text for this column."""
    if cells.untyped:
        return False
    values = cells.rows(slice(GUESS_ROWS)).arrow()
    return values is not None and is_text(values.type)


def _contents(cells: Cells) -> Contents:
    if holds_numbers(cells, despite_storage=True):
        try:
            values = parse_numbers(cells).values
        except InputError:
            # They are numbers all the same, and a test that reads them says how to write them.
            return Contents("double", len(cells), len(cells))
        values = values[np.isfinite(values)]
        distinct = np.unique(values)
        whole = len(distinct) > 0 and bool((distinct == np.round(distinct)).all())
        kind: AvroType = "long" if whole else "double"
        return Contents(kind, len(distinct), len(values), distinct)
    (levels,) = read_levels([cells])
    few = set(levels.labels[:4].to_pylist())
    # R writes NA for a missing boolean.
    is_boolean = few <= {"True", "False", "NA"} and few != {"NA"}
    filled = int((levels.codes < len(levels.labels)).sum())
    return Contents("boolean" if is_boolean else "string", len(levels.labels), filled)
