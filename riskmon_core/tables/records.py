"""JSON lines, or one JSON array of objects."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pydantic_core import from_json

from riskmon_core.errors import InputError
from riskmon_core.tables.base import check_width
from riskmon_core.tables.folders import Spellings, partition_of, with_partition
from riskmon_core.text import read_utf8

_PROBE_LINES = 100
_PIECE_BYTES = 1 << 23


def read_records(files: Sequence[Path], folder: Path | None, what: str) -> pa.Table | pd.DataFrame:
    """Values keep their own types. Arrow reads them, unless a column mixes several."""
    contents = [read_utf8(file, what) for file in files]
    spellings = Spellings()
    try:
        parts = [
            with_partition(_of_one_type_a_column(content, what), file, folder)
            for content, file in zip(contents, files, strict=True)
        ]
        parts = [part.rename_columns(spellings.of(part.column_names)) for part in parts]
        return pa.concat_tables(parts, promote_options="permissive")
    except pa.ArrowException:
        by_file = [_records(content, what) for content in contents]
    check_width(len(set().union(*chain(*by_file))), what)
    frames = [pd.DataFrame(records, dtype=object) for records in by_file]
    frames = [
        frame.assign(**partition_of(file, folder, frame.columns))
        for frame, file in zip(frames, files, strict=True)
    ]
    return pd.concat(
        [frame.set_axis(spellings.of(frame.columns), axis=1) for frame in frames], ignore_index=True
    )


def _of_one_type_a_column(content: bytes, what: str) -> pa.Table:
    def read(text_columns: set[str]) -> pa.Table:
        schema = pa.schema([(name, pa.string()) for name in text_columns])
        options = pyarrow.json.ReadOptions(use_threads=False), pyarrow.json.ParseOptions(schema)
        pieces = [pyarrow.json.read_json(piece, *options) for piece in _pieces(content)]
        return pa.concat_tables(pieces, promote_options="permissive")

    if _is_array(content):
        raise pa.ArrowInvalid("Arrow reads no array of objects")
    probe = _records(b"".join(islice(io.BytesIO(content), _PROBE_LINES)), what)
    names = list(dict.fromkeys(name for record in probe for name in record))
    check_width(len(names), what)
    # Left to itself, Arrow would move time stamps to UTC, and so some to another day.
    text = {name for record in probe for name, value in record.items() if isinstance(value, str)}
    table = read(text)
    if stamps := {field.name for field in table.schema if pa.types.is_timestamp(field.type)}:
        table = read(text | stamps)
    for column in table.columns:
        if pa.types.is_floating(column.type) and (pc.max(column).as_py() or 0) >= 2**63:
            raise pa.ArrowInvalid("Arrow rounds whole numbers this long")
    return table.select(list(dict.fromkeys(names + table.column_names)))


def _pieces(content: bytes) -> Iterator[pa.BufferReader]:
    """Whole lines. Arrow holds all of its input a second time until it has settled the types."""
    start = 0
    while start == 0 or start < len(content):
        end = content.find(b"\n", start + _PIECE_BYTES) + 1 or len(content) + 1
        yield pa.BufferReader(pa.py_buffer(content)[start:end])
        start = end


def _is_array(content: bytes) -> bool:
    return bool(re.match(rb"\s*\[", content))


def _records(content: bytes, what: str) -> list[dict[str, Any]]:
    is_array = _is_array(content)
    records: list[Any] = []
    for number, line in enumerate([content] if is_array else content.splitlines(), start=1):
        try:
            if line.strip():
                records.extend(from_json(line) if is_array else [from_json(line)])
        except ValueError as error:
            place = str(error) if is_array else f"line {number}"
            raise InputError(
                f"Cannot read {what} as JSON: {place}. Give one object a line, with no comments, "
                "code fences or trailing commas."
            ) from None
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"Cannot read {what}: each row must be a JSON object.")
    return records
