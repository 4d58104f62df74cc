"""A Delta table as its log has it now, of which only the wanted columns and rows are read."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.cells import is_text
from riskmon_core.errors import InputError, missing_extra
from riskmon_core.names import ColumnIndex
from riskmon_core.secrets import without_secrets
from riskmon_core.tables.arrow_types import plain_type
from riskmon_core.tables.base import Table
from riskmon_core.tables.filters import filtered
from riskmon_core.tables.memory import MemoryTable
from riskmon_core.tables.sources import Extract

_MOST_LISTED = 200


def open_delta(place: str, options: Mapping[str, str], extract: Extract, what: str) -> Table:
    try:
        import deltalake
    except ImportError:
        raise missing_extra("A Delta table", "deltalake", "delta") from None
    try:
        return _extracted(deltalake.DeltaTable(place, storage_options=dict(options)), extract, what)
    except deltalake.exceptions.DeltaError as error:
        raise InputError(f"Cannot read {what} as a Delta table: {without_secrets(error)}") from None


def _extracted(snapshot: Any, extract: Extract, what: str) -> Table:
    """Our filter runs on its own columns first. The values that it keeps then make a predicate.

    So `dev`, `20240131` and a day's last hour mean just what they mean in any other table.
    """
    names = [field.name for field in snapshot.schema().fields]
    index = ColumnIndex(names)

    def stored(wanted: Sequence[str]) -> list[str]:
        return [names[at] for at in sorted({at for n in wanted for at in index.positions(n)})]

    asked = list(extract.source.where)
    if extract.date_column and (extract.as_of or extract.source.last):
        asked.append(extract.date_column)
    if not all(map(index.positions, extract.source.where)):
        MemoryTable(pd.DataFrame(index=[0], columns=names), what).require(asked, "its filter")
    columns = stored([*extract.columns, *asked] if extract.columns else names) or names
    if not (keys := stored(asked)):
        return filtered(_in_one_order(_scan(snapshot, columns), what), extract)
    kept = filtered(MemoryTable(_scan(snapshot, keys), what), extract)
    clauses = filter(None, (_clause(key, kept.column(key).values) for key in keys))
    rows = _scan(snapshot, columns, " AND ".join(clauses) or None)
    if len(rows) < kept.n_rows:  # SQL compares some values, such as NaN, in its own way.
        rows = _scan(snapshot, columns)
    table = _in_one_order(rows, what)
    return table if len(rows) == kept.n_rows else filtered(table, extract)


def _scan(snapshot: Any, columns: Sequence[str], predicate: str | None = None) -> pa.Table:
    reader = pa.RecordBatchReader.from_stream(snapshot.scan(list(columns), predicate))
    schema = pa.schema([(field.name, plain_type(field.type)) for field in reader.schema])
    return pa.Table.from_batches([batch.cast(schema) for batch in reader], schema)


def _in_one_order(rows: pa.Table, what: str) -> Table:
    """A scan's order differs from run to run, and with it would the hash and a sum's last bit."""
    names, columns = rows.column_names, rows.columns
    keys = [field for field in rows.schema if not pa.types.is_nested(field.type)]
    keys = [field for field in keys if not pa.types.is_dictionary(field.type)]
    keys.sort(key=lambda field: not pa.types.is_floating(field.type))  # They settle most ties.
    order = pc.sort_indices(rows, [(field.name, "ascending") for field in keys])
    for position, column in enumerate(columns):
        coded = column.dictionary_encode().combine_chunks() if is_text(column.type) else column
        columns[position] = coded.take(order)
    return MemoryTable(pa.table(columns, names), what)


def _clause(name: str, values: pa.ChunkedArray) -> str | None:
    """SQL that holds for all of these values, and for few others."""
    column, distinct = '"{}"'.format(name.replace('"', '""')), values.drop_null().unique()
    if pa.types.is_dictionary(distinct.type):
        distinct = distinct.dictionary_decode()
    kind, tests = distinct.type, [f"{column} IS NULL"] if values.null_count else []
    if not (is_text(kind) or pa.types.is_primitive(kind)):
        return None
    if len(distinct) > _MOST_LISTED or pa.types.is_floating(kind):
        ends = pa.array(pc.min_max(distinct).values(), kind)
        tests.append("{} BETWEEN {} AND {}".format(column, *_literals(ends)))
    elif len(distinct):
        tests.append(f"{column} IN ({', '.join(_literals(distinct))})")
    return f"({' OR '.join(tests)})"


def _literals(values: pa.Array) -> list[str]:
    """As text, which the engine casts to the column's type. Booleans it does not."""
    texts = values.cast(pa.string()).fill_null("NaN").to_pylist()
    if pa.types.is_boolean(values.type):
        return texts
    return ["'{}'".format(text.replace("'", "''")) for text in texts]
