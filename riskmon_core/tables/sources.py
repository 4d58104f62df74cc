"""Where a table lives, and which of its rows are wanted."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import Field, GetJsonSchemaHandler, field_validator, model_validator

from riskmon_core.secrets import expanded, holds_a_secret
from riskmon_core.settings import Settings, parse
from riskmon_core.windows import read_window

Value: TypeAlias = bool | int | float | str | date | None


class Between(Settings):
    """Both ends are included, and either may be left out."""

    start: int | float | date | None = Field(None, alias="from")
    end: int | float | date | None = Field(None, alias="to")

    @field_validator("start", "end", mode="before")
    @classmethod
    def number_or_day(cls, given: Any) -> Any:
        if isinstance(bound := _value(given), str | bool):
            raise ValueError("give a number without quotes, or a day such as 2024-01-31")
        return bound

    @model_validator(mode="after")
    def ends_agree(self) -> "Between":
        ends: list[Any] = [end for end in (self.start, self.end) if end is not None]
        if len({isinstance(end, date) for end in ends}) != 1:
            raise ValueError("give from, to or both, as numbers or as days")
        if ends[0] > ends[-1]:
            raise ValueError("from is after to. Swap them")
        return self


Condition: TypeAlias = Between | list[Value] | Value


class TableSource(Settings):
    """A path or URL by itself, or a block. `${NAME}` in `path` or `database` is a variable."""

    path: str | None = None
    """A file, a folder or a Delta table, on this machine or at an object store's URL."""
    database: str | None = None
    """A SQLAlchemy URL."""
    query: str | None = None
    """SQL for that database, which is run as it is written."""
    where: dict[str, Condition] = Field(default_factory=dict)
    """By column, the value, list of values or `{from, to}` that a row must have to be kept."""
    last: str | None = None
    """Keeps this much time, such as `18m`, up to `as_of` or else the table's last date."""

    @model_validator(mode="before")
    @classmethod
    def bare_path(cls, given: Any) -> Any:
        if isinstance(given, str | os.PathLike):
            return {"path": os.fspath(given)}
        if not isinstance(given, Mapping | cls):
            raise ValueError("give a path, a URL, or a block with path or with database and query")
        return given

    _window = field_validator("last", mode="before")(read_window)

    @field_validator("where", mode="before")
    @classmethod
    def conditions(cls, given: Any) -> dict[str, Condition]:
        if not isinstance(given, Mapping):
            raise ValueError("map each column to a value, a list or {from, to}, as in {use: dev}")
        return {str(column): _condition(str(column), wanted) for column, wanted in given.items()}

    @model_validator(mode="after")
    def one_place(self) -> "TableSource":
        if bool(self.path) == bool(self.database) or bool(self.database) != bool(self.query):
            raise ValueError("give either path, or database and query")
        if holds_a_secret(self.database or ""):
            raise ValueError(
                "the database's URL has a password or key written in it. Put that in an "
                "environment variable, and write ${ITS_NAME} in its place"
            )
        if re.search(r"://[^/]*:|://.*\?", self.path or ""):
            raise ValueError(
                "the URL has keys or options. Give those in the store's own environment "
                "variables, such as AWS_ACCESS_KEY_ID, or a database as database and query"
            )
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> Any:
        return {"anyOf": [{"type": "string"}, handler(core)]}

    def local_path(self, folder: Path) -> Path | None:
        """None for a database or an object store."""
        path = expanded(self.path or "", str(self.path))
        return None if not path or "://" in path else folder / path


@dataclass(frozen=True)
class Extract:
    """A source with all else that opening it takes. It travels to a worker without the data."""

    source: TableSource
    folder: Path = Path()
    """Where a relative path starts."""
    date_column: str | None = None
    as_of: date | None = None
    """Later rows are left out, if the table has the date column."""
    columns: tuple[str, ...] | None = None
    """All that the run will read, if that is known. The table may then lack the others."""


def _condition(column: str, wanted: Any) -> Condition:
    if isinstance(wanted, Mapping | Between):
        return parse(Between, wanted, f"the range of {column[:80]!r}")
    if wanted in ([], ()):
        raise ValueError(f"the list for {column[:80]!r} is empty. Give the values to keep")
    return list(map(_value, wanted)) if isinstance(wanted, list | tuple) else _value(wanted)


def _value(given: Any) -> Value:
    """JSON has no days, so text that spells one is one."""
    if isinstance(given, datetime):
        raise ValueError("rows are chosen by their day, so leave out the time")
    if isinstance(given, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", given):
        return date.fromisoformat(given)
    if not isinstance(given, Value):
        raise ValueError("give a value, a list of values or {from, to}")
    return given
