"""Reading an Excel workbook into an Arrow table of text, as if it had been saved as CSV."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from riskmon_core.cells import spell
from riskmon_core.errors import InputError, listing
from riskmon_core.numbers import decimal_mark
from riskmon_core.tables.sheets import HEAD_ROWS, find_header, table_body


def read_workbook(path: Path, what: str, expected: Collection[str]) -> pa.Table:
    try:
        workbook = CalamineWorkbook.from_path(path)
        sheets = {name: rows for name in workbook.sheet_names if (rows := _rows(workbook, name))}
    except CalamineError as error:
        raise InputError(f"Cannot read {what} as a workbook: {error}") from None
    if not sheets:
        raise InputError(f"Cannot read {what}: the workbook is empty.")
    headers = {
        name: find_header([list(map(spell, row)) for row in rows[:HEAD_ROWS]], expected)
        for name, rows in sheets.items()
    }
    best = max(fit[:2] for fit, _ in headers.values())
    fitting = [name for name, (fit, _) in headers.items() if fit[:2] == best]
    if len(fitting) > 1:
        raise InputError(
            f"Cannot read {what}: the sheets {listing(fitting)} could each be the table. "
            "Save the right one in a file of its own."
        )
    names, *body = sheets[fitting[0]][headers[fitting[0]][1] :]
    # Real numbers take the decimal mark of those that were typed as text beside them.
    typed = [cell for row in body[:1_000] for cell in row if isinstance(cell, str)]
    mark = decimal_mark([pa.chunked_array([typed], pa.string())]) or "."
    columns = {
        str(position): pa.array([_text(row[position], mark) for row in body], pa.string())
        for position in range(len(names))
    }
    return table_body(pa.table(columns), list(map(spell, names)), what)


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


def _text(cell: object, mark: str) -> str:
    return spell(cell).replace(".", mark) if isinstance(cell, float) else spell(cell)
