"""Reading CSV into an Arrow table of text, and finding the table in a sheet that people edit."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from riskmon_core.cells import PADDING
from riskmon_core.errors import InputError
from riskmon_core.limits import MAX_COLUMNS
from riskmon_core.names import fold
from riskmon_core.numbers import NOT_A_NUMBER

SEPARATORS = ",;\t|"
HEAD_ROWS = 50
HEAD_CHARACTERS = 1 << 20
TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)


def read_csv(path: Path, what: str, expected: Collection[str]) -> pa.Table:
    with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig", newline="") as file:
        lines = list(islice(io.StringIO(file.read(HEAD_CHARACTERS), newline=""), HEAD_ROWS))
    if not "".join(lines).strip():
        raise InputError(f"Cannot read {what}: the file is empty.")
    if lines[0].startswith("```"):
        raise InputError(f"Cannot read {what}: it starts with a ``` code fence. Remove the fences.")
    heads = {
        mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in SEPARATORS
    }
    headers = {mark: find_header(rows, expected) for mark, rows in heads.items()}
    separator = max(SEPARATORS, key=lambda mark: headers[mark][0])
    header_row = headers[separator][1]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    names = next(islice(reader, header_row, None))
    if len(names) > MAX_COLUMNS:
        raise InputError(too_wide(what, len(names)))
    ragged: list[int] = []

    def on_ragged_row(row: Any) -> str:
        if not row.text.strip(SEPARATORS + ' "'):
            return "skip"
        ragged.append(row.actual_columns)
        return "error"

    positions = [str(position) for position in range(len(names))]
    try:
        cells = pyarrow.csv.read_csv(
            pa.input_stream(path),
            pyarrow.csv.ReadOptions(column_names=positions, skip_rows=reader.line_num),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
        )
    except pa.ArrowInvalid as error:
        # Arrow's own message quotes the row, which must stay out of logs.
        if ragged:
            cause = (
                f"a row has {ragged[0]} cells where the header has {len(names)}. Remove notes "
                f"below the table, and put quotes directly around text that holds {separator!r}"
            )
        elif "UTF8" in str(error):
            cause = "it is not UTF-8. Save it as UTF-8"
        else:
            cause = "it has no rows below the header, or a quote is never closed"
        raise InputError(f"Cannot read {what}: {cause}.") from None
    if any(_swallows_rows(column, separator, len(names)) for column in cells.columns):
        raise InputError(
            f"Cannot read {what}: a cell holds whole rows, so a quote before it is never closed."
        )
    return table_body(cells, names, what)


def _swallows_rows(column: pa.ChunkedArray, separator: str, width: int) -> bool:
    # One scan of the raw bytes clears nearly every column.
    texts = (chunk.buffers()[2] for chunk in column.chunks)
    if not any((np.frombuffer(text, np.uint8) == ord("\n")).any() for text in texts if text):
        return False
    several_lines = column.filter(pc.match_substring_regex(column, r"\n."))
    most = pc.max(pc.count_substring(several_lines, separator)).as_py()
    return most is not None and most >= width - 1


def too_wide(what: str, width: int) -> str:
    return f"Cannot read {what}: it has {width:,} columns, and the limit is {MAX_COLUMNS:,}."


def find_header(
    rows: Sequence[Sequence[str]], expected: Collection[str]
) -> tuple[tuple[int, ...], int]:
    """How well the best row fits as a header, and which it is. Titles and notes fit worse."""
    wanted = {fold(name) for name in expected}
    usual_width = Counter(len(row) for row in rows if row).most_common(1)[0][0]

    def fit(position: int) -> tuple[int, ...]:
        filled = [fold(cell) for cell in rows[position] if cell.strip()]
        spans_table = len(rows[position]) == usual_width > 1 and 2 * len(filled) > usual_width
        return len(wanted.intersection(filled)), spans_table, bool(filled), -position, len(filled)

    best = max(range(len(rows)), key=fit)
    return fit(best), best


def table_body(cells: pa.Table, names: Sequence[str], what: str) -> pa.Table:
    """Name the columns, drop empty rows, and refuse rows that are not data."""
    cells = _without_rows_like(cells, [""] * len(names))
    # Files that were joined end to end repeat their header.
    if len(names) > 1:
        cells = _without_rows_like(cells, [name.strip() for name in names])
    if cells.num_rows > 1:
        last = [(column, column[-1].as_py()) for column in cells.columns]
        column, word = next((column, cell) for column, cell in last if cell.strip())
        if TOTAL.fullmatch(word.strip()) and pc.sum(pc.equal(column, word)).as_py() == 1:
            raise InputError(f"Cannot read {what}: its last row is a row of totals. Remove it.")
        if _starts_with_units(cells):
            raise InputError(
                f"Cannot read {what}: the row below the header has words above every column of "
                "numbers, as a row of units or a second header does. Remove it."
            )
    return cells.rename_columns([name.strip() for name in names])


def _without_rows_like(cells: pa.Table, row: Sequence[str]) -> pa.Table:
    alike = pa.scalar(True)
    for column, cell in zip(cells.columns, row, strict=True):
        alike = pc.and_(alike, pc.equal(pc.utf8_trim(column, PADDING), cell))
        if not pc.any(alike).as_py():
            return cells
    return cells.filter(pc.invert(alike))


def _starts_with_units(cells: pa.Table) -> bool:
    number = re.compile(r"[-+(]?[\d.,\s]*\d[-+.,\deE)]*")
    tops = [
        head[0]
        for column in cells.columns
        if (head := [cell.strip() for cell in column[:HEAD_ROWS].to_pylist()])
        and (filled := [cell for cell in head[1:] if cell])
        and all(map(number.fullmatch, filled))
    ]
    words = [top for top in tops if top.lower() not in NOT_A_NUMBER]
    return len(tops) > 1 and bool(words) and not any(map(number.fullmatch, words))
