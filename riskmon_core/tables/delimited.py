"""Reading CSV into an Arrow table of text."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from riskmon_core.cells import holds_character
from riskmon_core.errors import InputError
from riskmon_core.tables.base import check_width
from riskmon_core.tables.sheets import (
    EDGE_ROWS,
    RULE_SIGNS,
    count_notes,
    find_header,
    refuse_totals_and_units,
    table_body,
    without_layout,
)
from riskmon_core.text import read_utf8

SEPARATORS = ",;\t|"
BLOCK_BYTES = 1 << 22
PIECE_BYTES = 1 << 25
MOST_BYTES_HELD, MOST_ROWS_HELD = 400 << 20, 2_000_000
_EDGE_BYTES = 1 << 20
_END_OF_FILE = "\x1a"
# What R's write.table writes by default.
_QUOTED_WITH_SPACES = re.compile(r'"[^"]*"( "[^"]*")+\s*')


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    names: list[str]
    n_above: int
    """The lines down to the header, with it."""
    quotes_text: bool
    note_bytes: int
    """At the end of the file."""
    titles: str


def read_csv(path: Path, what: str, expected: Collection[str]) -> pa.Table:
    content = read_utf8(path, what)
    layout = _layout(content[:_EDGE_BYTES], content[-_EDGE_BYTES - 1 :], what, expected)
    body = pa.py_buffer(content)[: len(content) - layout.note_bytes]
    with _options(layout, what, is_checked=True) as options:
        cells = pyarrow.csv.read_csv(pa.BufferReader(body), *options)
    table = table_body(_with_closed_quotes(cells, layout, what), layout.names, what)
    return table.replace_schema_metadata({"titles": layout.titles})


def is_long(files: Sequence[Path]) -> bool:
    """Whether they are too large to hold as text, going by the first one's first lines."""
    with files[0].open("rb") as file:
        top = file.read(_EDGE_BYTES)
    size = sum(file.stat().st_size for file in files)
    return size > MOST_BYTES_HELD or size * top.count(b"\n") > MOST_ROWS_HELD * max(len(top), 1)


def csv_pieces(path: Path, what: str, expected: Collection[str]) -> Iterator[pa.Table]:
    """The rows of `read_csv`, a few at a time. Raises UnicodeError for a file that is not UTF-8."""
    if path.suffix.lower() == ".gz" or (size := path.stat().st_size) < PIECE_BYTES:
        yield read_csv(path, what, expected)
        return
    with pa.OSFile(str(path)) as file:
        start = max(size - _EDGE_BYTES - 1, 0)
        top, tail = file.read_at(_EDGE_BYTES, 0), file.read_at(size - start, start)
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(top)
        layout = _layout(text.encode(), tail, what, expected)

    def pieces() -> Iterator[pa.Table]:
        body = pa.OSFile(str(path)).get_stream(0, size - layout.note_bytes)
        with _options(layout, what, is_checked=False) as options:
            batches = pyarrow.csv.open_csv(body, *options)
            while some := list(islice(batches, max(PIECE_BYTES // options[0].block_size, 1))):
                cells = _with_closed_quotes(pa.Table.from_batches(some), layout, what)
                yield without_layout(cells, layout.names)

    def whole(position: int) -> pa.ChunkedArray:
        return pa.chunked_array(part for piece in pieces() for part in piece[position].chunks)

    first = last = None
    for piece in pieces():
        first = first or piece[:EDGE_ROWS]
        last = pa.concat_tables([last[-EDGE_ROWS:], piece]) if last else piece
        yield piece
    if first and last:
        refuse_totals_and_units(first, last, whole, what)


def _layout(start: bytes, end: bytes, what: str, expected: Collection[str]) -> CsvLayout:
    top = start.decode(errors="ignore")
    lines = list(islice(io.StringIO(top, newline=""), EDGE_ROWS))
    _check_is_text(lines, what)
    separators = " " if _QUOTED_WITH_SPACES.fullmatch(lines[0]) else SEPARATORS
    headers = {mark: find_header(list(_rows(lines, mark)), expected) for mark in separators}
    separator = max(separators, key=lambda mark: headers[mark][0])
    reader = _rows(lines, separator)
    names = next(islice(reader, headers[separator][1], None))
    check_width(len(names), what)
    n_above = reader.line_num
    # Only a writer that quotes its text, as R does, tells a missing NA from Namibia's.
    quotes_text = lines[n_above - 1].startswith('"') and top.count('"') > "".join(
        lines[:n_above]
    ).count('"')
    if quotes_text and _has_row_names(lines[n_above:], separator, len(names)):
        names = ["", *names]
    note_bytes = _size_of_notes(end, separator, len(names), n_above, what)
    return CsvLayout(
        separator, names, n_above, quotes_text, note_bytes, "".join(lines[: n_above - 1])
    )


def _with_closed_quotes(cells: pa.Table, layout: CsvLayout, what: str) -> pa.Table:
    if any(_swallows_rows(one, layout.separator, len(layout.names)) for one in cells.columns):
        raise InputError(
            f"Cannot read {what}: a cell holds whole rows, so a quote before it is never closed."
        )
    return cells


@contextmanager
def _options(layout: CsvLayout, what: str, *, is_checked: bool) -> Iterator[tuple[Any, ...]]:
    """Arrow's, with its errors put in our words. `is_checked` for text known to be UTF-8."""
    separator, width = layout.separator, len(layout.names)
    positions = [str(position) for position in range(width)]
    ragged: list[int] = []

    def on_ragged_row(row: Any) -> str:
        if not row.text.strip(SEPARATORS + RULE_SIGNS + ' "' + _END_OF_FILE):
            return "skip"
        ragged.append(row.actual_columns)
        return "error"

    # Sharing a file among threads costs half as much again, and both tables are read at once.
    use_threads = pa.cpu_count() > 4
    try:
        yield (
            pyarrow.csv.ReadOptions(
                use_threads=use_threads,
                # A stream is read many blocks ahead.
                block_size=BLOCK_BYTES if is_checked else BLOCK_BYTES // 4,
                skip_rows=layout.n_above,
                column_names=positions,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged_row
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(positions, pa.string()),
                check_utf8=not is_checked,
                null_values=["NA"],
                strings_can_be_null=layout.quotes_text,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        if not (is_checked or ragged):
            raise UnicodeError from None
        # Arrow's own message quotes the row, which must stay out of logs.
        cause = "it has no rows below the header, or a quote is never closed"
        if ragged:
            cause = (
                f"a row has {ragged[0]} cells where the header has {width}. Complete or remove "
                f"that row, and put quotes directly around text that holds {separator!r}"
            )
        raise InputError(f"Cannot read {what}: {cause}.") from None


def _rows(lines: Sequence[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _check_is_text(lines: Sequence[str], what: str) -> None:
    if not "".join(lines).strip(SEPARATORS + '" \r\n'):
        raise InputError(f"Cannot read {what}: the file is empty.")
    if lines[0].startswith("```"):
        raise InputError(f"Cannot read {what}: it starts with a ``` code fence. Remove the fences.")
    if "\0" in lines[0]:
        raise InputError(
            f"Cannot read {what}: it is not text, or is UTF-16 without a byte-order mark. "
            "Save it as CSV in UTF-8."
        )


def _has_row_names(body: Sequence[str], separator: str, width: int) -> bool:
    """R's write.table starts each row with its quoted name, and the header with nothing."""
    rows = [row for row in _rows(body, separator) if row]
    return (
        bool(rows)
        and body[0].startswith('"')
        and all(len(row) == width + 1 for row in rows[: max(1, len(rows) - 1)])
        and len({row[0] for row in rows}) == len(rows)
        and any(row[-1] for row in rows)
    )


def _size_of_notes(content: bytes, separator: str, width: int, n_above: int, what: str) -> int:
    """The bytes that notes take up at the end of the file."""
    lines = content[-_EDGE_BYTES:].splitlines(keepends=True)
    lines = lines[n_above if len(content) <= _EDGE_BYTES else 1 :][-EDGE_ROWS:]
    # A line with an odd quote is part of a cell that runs over several, so no note.
    odd = [number for number, line in enumerate(lines) if line.count(b'"') % 2]
    lines = lines[odd[-1] + 1 :] if odd else lines
    rows = [next(_rows([line.decode()], separator)) for line in lines]
    return sum(map(len, lines[len(lines) - count_notes(rows, width, what) :]))


def _swallows_rows(column: pa.ChunkedArray, separator: str, width: int) -> bool:
    if not holds_character(column, "\n"):
        return False
    several_lines = column.filter(pc.match_substring_regex(column, r"\n."))
    most = pc.max(pc.count_substring(several_lines, separator)).as_py()
    return most is not None and most >= width - 1
