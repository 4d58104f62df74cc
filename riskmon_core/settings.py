"""Blocks of user settings, validated by pydantic and refused in our own words."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from riskmon_core.errors import InputError, suggestion

Block = TypeVar("Block", bound=BaseModel)


class Settings(BaseModel):
    """A frozen block of settings in which an unknown key is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        populate_by_name=True,
        allow_inf_nan=False,
        protected_namespaces=(),
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            spelt = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in spelt and key not in cls.model_fields:
                    raise ValueError(f"unknown key {str(key)[:80]!r}. {suggestion(key, spelt)}")
        return given


def parse(block: type[Block], given: object, where: str) -> Block:
    """Validate `given` as `block`. `where` starts the message, as in "the config"."""
    try:
        parsed = block.model_validate(given)
    except ValidationError as error:
        # The input itself stays out of the message: a job can hold credentials.
        problems = [
            ".".join(map(str, problem["loc"]))
            + (": " if problem["loc"] else "")
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()[:5]
        ]
        raise InputError(f"In {where}: {'; '.join(problems)}") from None
    for path in _booleans_taken_for_numbers(given, parsed):
        raise InputError(
            f"In {where}: {'.'.join(path)[:200]} takes a number, and not yes, no, on, off, true "
            "or false. Give a number, or leave it out."
            + " A limit is switched off by {watch: null, fail: null}."
            * (path[:1] == ("limits",))
        )
    return parsed


def _booleans_taken_for_numbers(given: object, parsed: object) -> Iterator[tuple[str, ...]]:
    """pydantic makes 0 of YAML's `off`, which as a limit would fail everything."""
    pairs: list[tuple[object, object, object]] = []
    if isinstance(given, bool) and type(parsed) in (int, float):
        yield ()
    elif isinstance(given, Mapping) and isinstance(parsed, BaseModel):
        values = dict(parsed)
        pairs = [(key, value, values.get(key)) for key, value in given.items()]
    elif isinstance(given, Mapping) and isinstance(parsed, Mapping):
        pairs = list(zip(given, given.values(), parsed.values(), strict=False))
    elif isinstance(given, list | tuple) and isinstance(parsed, list | tuple):
        pairs = list(zip(range(len(given)), given, parsed, strict=False))
    for key, one, other in pairs:
        yield from ((str(key), *path) for path in _booleans_taken_for_numbers(one, other))
