"""Tables as an Excel workbook, a sheet each. Text is never read as a formula, link or number."""

import io
from collections.abc import Mapping
from datetime import date
from typing import Any

import pandas as pd
import xlsxwriter

from riskmon_core.errors import InputError

MOST_ROWS, LONGEST_SHEET_NAME, WIDEST_COLUMN = 1_048_575, 31, 70


def workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
    for name, frame in tables.items():
        if len(frame) > MOST_ROWS:
            raise InputError(
                f"The table {name} has {len(frame):,} rows, and a sheet holds {MOST_ROWS:,}. "
                "Read it with monitors.tables in Python."
            )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        # The quote keeps a cell text even after someone edits it.
        text = book.add_format({"quote_prefix": True})
        heading = book.add_format({"quote_prefix": True, "bold": True, "bottom": 1})
        day = book.add_format({"num_format": "yyyy-mm-dd", "align": "left"})
        for name, frame in tables.items():
            sheet = book.add_worksheet(name[-LONGEST_SHEET_NAME:])
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(frame), len(frame.columns) - 1)
            for column, (title, values) in enumerate(frame.reset_index(drop=True).items()):
                _write_text(sheet, 0, column, str(title), heading)
                width = max(len(str(title)) + 3, 11)
                for row, value in values.dropna().astype(object).items():
                    if isinstance(value, date):
                        sheet.write_datetime(row + 1, column, value, day)
                    elif isinstance(value, int | float):
                        sheet.write(row + 1, column, value)
                    else:
                        _write_text(sheet, row + 1, column, str(value), text)
                        width = max(width, len(str(value)) + 1)
                sheet.set_column(column, column, min(width, WIDEST_COLUMN))
    return content.getvalue()


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, but escapes it in pieces.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)
