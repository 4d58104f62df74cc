"""Reading an Excel workbook into an Arrow table of text, as if it had been saved as CSV."""

from collections.abc import Collection
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from riskmon_core.cells import spell
from riskmon_core.errors import InputError, listing
from riskmon_core.notation import Notation
from riskmon_core.tables.sheets import EDGE_ROWS, count_notes, find_header, table_body


def read_workbook(path: Path, what: str, expected: Collection[str]) -> pa.Table:
    try:
        workbook = CalamineWorkbook.from_path(path)
        sheets = {name: rows for name in workbook.sheet_names if (rows := _rows(workbook, name))}
    except CalamineError as error:
        raise InputError(f"Cannot read {what} as a workbook: {error}") from None
    if not sheets:
        raise InputError(f"Cannot read {what}: the workbook is empty.")
    headers = {
        name: find_header([list(map(spell, row)) for row in rows[:EDGE_ROWS]], expected)
        for name, rows in sheets.items()
    }
    best = max(fit[:2] for fit, _ in headers.values())
    fitting = [name for name, (fit, _) in headers.items() if fit[:2] == best]
    if len(fitting) > 1:
        raise InputError(
            f"Cannot read {what}: the sheets {listing(fitting)} could each be the table. "
            "Save the right one in a file of its own."
        )
    rows, n_above = sheets[fitting[0]], headers[fitting[0]][1]
    names, *body = rows[n_above:]
    last = [list(map(spell, row)) for row in body[-EDGE_ROWS:]]
    body = body[: len(body) - count_notes(last, len(names), what)]
    typed = {cell.strip() for row in body for cell in row if isinstance(cell, str) and "," in cell}
    has_commas = Notation.of(pa.array(list(typed), pa.string())).proving(",").any()
    as_text = _without_mark if has_commas else spell
    columns = {
        str(position): pa.array([as_text(row[position]) for row in body], pa.string())
        for position in range(len(names))
    }
    titles = "\n".join(" ".join(map(spell, row)) for row in rows[:n_above])
    return table_body(pa.table(columns), list(map(spell, names)), what).replace_schema_metadata(
        {"titles": titles}
    )


def _rows(workbook: CalamineWorkbook, name: str) -> list[list[Any]]:
    """A value in cells that are merged down a column belongs to each of their rows."""
    # Python 3.10's release has no load_merged_cells, so requirements.txt holds its default.
    sheet = workbook.get_sheet_by_name(name)
    rows, (first_row, first_column) = sheet.to_python(), sheet.start or (0, 0)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        top, column = top - first_row, left - first_column
        if top >= 0 and 0 <= column < sheet.width:
            for row in rows[top + 1 : bottom - first_row + 1]:
                row[column] = rows[top][column]
    return rows


def _without_mark(cell: object) -> str:
    """4.125 as 4125e-3, which reads the same beside numbers that were typed with a comma."""
    if not isinstance(cell, float) or "." not in spell(cell):
        return spell(cell)
    sign, digits, exponent = Decimal(spell(cell)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
