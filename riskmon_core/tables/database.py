"""The rows of a SQL query, through SQLAlchemy."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from riskmon_core.errors import InputError, missing_extra
from riskmon_core.secrets import expanded, values_in, without_secrets
from riskmon_core.tables.arrow_types import TEXT_AS_CODES, cast_chunk, common_type
from riskmon_core.tables.base import check_width

BATCH_ROWS = 20_000
_KNOWN_TO_ARROW = (int, float, Decimal, str, bytes, date, timedelta, list, dict)


def read_query(database: str, query: str, folder: Path, what: str) -> pa.Table:
    """In a transaction that is rolled back."""
    try:
        import sqlalchemy
    except ImportError:
        raise missing_extra("A database", "SQLAlchemy", "sql") from None

    url = _url(database, folder, what)
    options = [value for values in url.normalized_query.values() for value in values]
    secrets = [*values_in(database), url.password, *options]
    failure = "Cannot connect to the database of {}: {} Check its URL, and that it is running."
    try:
        with _engine(url, what).connect() as connection:
            if url.get_backend_name() == "sqlite":  # It would commit a DROP by itself.
                connection.exec_driver_sql("pragma query_only = on")
            failure = "The database refused the query of {}: {} Correct the query."
            # Without no_parameters, a driver would take the % of a LIKE for a placeholder.
            as_written = connection.execution_options(stream_results=True, no_parameters=True)
            rows = as_written.exec_driver_sql(query)
            names = list(rows.keys())
            check_width(len(names), what)
            batches = [
                list(map(_array, zip(*batch, strict=True))) for batch in rows.partitions(BATCH_ROWS)
            ]
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # Drivers raise errors of any type. Their later lines quote the query, or rows.
        cause = error.orig if isinstance(error, sqlalchemy.exc.DBAPIError) else error
        said = without_secrets(cause, secrets).strip().partition("\n")[0].rstrip(".")
        raise InputError(failure.format(what, f"{said}.")) from None
    columns = [_joined(chunks) for chunks in zip(*batches, strict=True)]
    return pa.table(columns, names) if batches else pa.table({})


def _url(database: str, folder: Path, what: str) -> Any:
    import sqlalchemy

    text = expanded(database, what, is_url=True)
    try:
        url = sqlalchemy.make_url(text)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    # The rest of such a password would be taken for the host, and be shown as that.
    if url is None or (url.password and "@" in text.split(":", 2)[2].partition("@")[2]):
        raise InputError(
            f"The database of {what} is no URL such as postgresql+psycopg://user:${{PASSWORD}}@host"
            "/name. In a variable that holds the whole URL, write a password's @ as %40."
        )
    if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
        if not (file := folder / url.database).is_file():  # SQLite would create it.
            raise InputError(f"Cannot open {what}: its database's file is missing. Check the path.")
        return url.set(database=str(file))
    return url


def _engine(url: Any, what: str) -> Any:
    import sqlalchemy

    try:
        return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    except (ImportError, sqlalchemy.exc.NoSuchModuleError) as error:
        if url.drivername == "postgresql+psycopg":
            raise missing_extra("PostgreSQL", "psycopg", "postgres") from None
        raise InputError(
            f"Cannot open {what}: there is no driver for {url.drivername} ({error}). Install it, "
            "or name one that you have, as in postgresql+psycopg://."
        ) from None


def _array(values: Sequence[Any]) -> pa.Array:
    """What Arrow would refuse or change stays text, as does a time stamp in its own zone."""
    first = next((value for value in values if value is not None), 0)
    array = None
    if isinstance(first, _KNOWN_TO_ARROW) and getattr(first, "tzinfo", None) is None:
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError, TypeError):
            array = pa.array(values)
    if array is None:
        array = pa.array([None if value is None else str(value) for value in values], pa.string())
    return array.dictionary_encode() if array.type == pa.string() else array


def _joined(chunks: Sequence[pa.Array]) -> pa.ChunkedArray:
    if (kind := common_type([chunk.type for chunk in chunks])) is None:
        kind = TEXT_AS_CODES
        chunks = [_array([v if v is None else str(v) for v in c.to_pylist()]) for c in chunks]
    return pa.chunked_array([cast_chunk(chunk, kind) for chunk in chunks], kind)
