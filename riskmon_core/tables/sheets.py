"""Finding the table in a sheet that people edit: below its titles and above its notes."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.cells import PADDING
from riskmon_core.errors import InputError
from riskmon_core.names import fold
from riskmon_core.notation import Notation
from riskmon_core.numbers import NOT_A_NUMBER

log = logging.getLogger("riskmon")

EDGE_ROWS = 50
"""How far from the top the header, and from the bottom the last row, is looked for."""
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|average|avg|mean):?", re.IGNORECASE)
RULE_SIGNS = "-=_+:"
"""What SQL clients and Markdown draw a line with."""
_LEAST_ADDENDS = 5
_PROSE = re.compile(r"[#*].*|(?=.*[^\W\d]{3}).*[ :].*", re.DOTALL)


def find_header(
    rows: Sequence[Sequence[str]], expected: Collection[str]
) -> tuple[tuple[int, ...], int]:
    """How well the best row fits as a header, and which it is. Titles and notes fit worse."""
    wanted = {fold(name) for name in expected}
    usual_width = Counter(len(row) for row in rows if row).most_common(1)[0][0]

    def fit(position: int) -> tuple[int, ...]:
        filled = [fold(cell) for cell in rows[position] if cell.strip()]
        # R leaves the header one short, for its column of row names.
        is_short = position == 0 and len(filled) == len(rows[0]) == usual_width - 1 > 1
        is_as_wide = len(rows[position]) == usual_width > 1 or is_short
        spans_table = is_as_wide and 2 * len(filled) > usual_width
        return len(wanted.intersection(filled)), spans_table, bool(filled), -position, len(filled)

    best = max(range(len(rows)), key=fit)
    return fit(best), best


def count_notes(rows: Sequence[Sequence[str]], width: int, what: str) -> int:
    """How many of these last rows of a sheet are notes below the table, or gaps among those.

    A note starts with words and leaves most columns empty. So may a row that was cut short or has
    few values, so where the rows above start with words too, only a gap sets the notes apart.
    """

    def n_filled(row: Sequence[str]) -> int:
        return sum(bool(cell.strip()) for cell in row)

    def is_prose(row: Sequence[str]) -> bool:
        return bool(_PROSE.fullmatch(row[0].strip()))

    def is_lone_word(row: Sequence[str]) -> bool:
        word = row[0].strip()
        is_word = len(word) > 2 and word.isalpha() and word.lower() not in NOT_A_NUMBER
        return is_word and n_filled(row) == 1 and width > 2

    def may_be_note(row: Sequence[str]) -> bool:
        is_sparse = len(row) != width or 2 * n_filled(row) < width or n_filled(row) == 1 < width
        return not n_filled(row) or (is_sparse and (is_prose(row) or is_lone_word(row)))

    start = len(rows)
    while start and may_be_note(rows[start - 1]):
        start -= 1
    above = [row for row in rows[:start] if n_filled(row)]
    if not above:
        return 0
    is_word_first = start < len(rows) and n_filled(rows[start]) and not is_prose(rows[start])
    if any(is_prose(row) or (is_word_first and row[0].strip().isalpha()) for row in above):
        gaps = (at for at in range(start, len(rows)) if not n_filled(rows[at]))
        start = next(gaps, len(rows))
    if n_notes := sum(n_filled(row) > 0 for row in rows[start:]):
        log.warning("Skipped the notes below the table in %s (lines: %d).", what, n_notes)
    return len(rows) - start


def table_body(cells: pa.Table, names: Sequence[str], what: str) -> pa.Table:
    """Name the columns, drop empty rows, and refuse rows that are not data."""
    body = without_layout(cells, names)
    refuse_totals_and_units(body, body, body.column, what)
    return body


def without_layout(cells: pa.Table, names: Sequence[str]) -> pa.Table:
    """With its columns named, and without empty rows and ruled lines."""
    cells = _without_rows_like(cells, [""] * len(names))
    # Files that were joined end to end repeat their header.
    if len(names) > 1:
        cells = _without_rows_like(cells, [name.strip() for name in names])
        for edge in (0, -1):
            if cells.num_rows and _is_rule(row := [_cell(one, edge) for one in cells.columns]):
                cells = _without_rows_like(cells, row)
    return cells.rename_columns([name.strip() for name in names])


def refuse_totals_and_units(
    top: pa.Table, bottom: pa.Table, whole: Callable[[int], pa.ChunkedArray], what: str
) -> None:
    """From a table's first and last rows. `whole` gives a column, where those leave a doubt."""
    if bottom.num_rows <= 1:
        return
    last = [column[-1].as_py() for column in bottom.columns]
    at, word = next((at, cell or "NA") for at, cell in enumerate(last) if (cell or "NA").strip())
    is_named = TOTAL.fullmatch(word.strip()) and pc.sum(pc.equal(whole(at), word)).as_py() == 1
    sums = (_ends_in_its_sum(one, partial(whole, at)) for at, one in enumerate(bottom.columns))
    if is_named or ("" in last and any(sums)):
        raise InputError(f"Cannot read {what}: its last row is a row of totals. Remove it.")
    if _starts_with_units(top):
        raise InputError(
            f"Cannot read {what}: the row below the header has words above every column of "
            "numbers, as a row of units or a second header does. Remove it."
        )


def _cell(column: pa.ChunkedArray, row: int) -> str:
    return "NA" if (cell := column[row].as_py()) is None else cell.strip(PADDING)


def _is_rule(row: Sequence[str]) -> bool:
    """Single dashes are as good as an empty row, but a single + may be a level."""
    signs = RULE_SIGNS if max(map(len, row)) > 1 else "-"
    return not "".join(row).strip(signs)


def _without_rows_like(cells: pa.Table, row: Sequence[str]) -> pa.Table:
    alike = pa.scalar(True)
    for column, cell in zip(cells.columns, row, strict=True):
        alike = pc.and_(alike, pc.equal(pc.utf8_trim(column, PADDING), cell).fill_null(False))
        if not pc.any(alike).as_py():
            return cells
    return cells.filter(pc.invert(alike))


def _ends_in_its_sum(column: pa.ChunkedArray, whole: Callable[[], pa.ChunkedArray]) -> bool:
    """Only a last cell that is above the sum of its neighbours is held against all the others."""
    tail = Notation.of(pc.utf8_trim(column[-EDGE_ROWS:].combine_chunks(), PADDING))
    mark = (tail.proven_marks() or ["."])[0]
    *above, last = np.nan_to_num(tail.values(mark))
    if np.count_nonzero(above) < _LEAST_ADDENDS or not 0 < 0.99 * sum(above) <= last:
        return False
    values = Notation.of(pc.utf8_trim(whole().combine_chunks(), PADDING)).values(mark)
    return bool(np.isclose(np.nansum(values[:-1]), last, rtol=1e-4, atol=0))


def _starts_with_units(cells: pa.Table) -> bool:
    number = re.compile(r"[-+(]?[\d.,\s]*\d[-+.,\deE)]*")
    tops = [
        head[0]
        for column in cells.columns
        if (head := [(cell or "").strip() for cell in column[:EDGE_ROWS].to_pylist()])
        and (filled := [cell for cell in head[1:] if cell])
        and all(map(number.fullmatch, filled))
    ]
    words = [top for top in tops if top.lower() not in NOT_A_NUMBER]
    return len(tops) > 1 and bool(words) and not any(map(number.fullmatch, words))
