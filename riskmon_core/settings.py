"""Blocks of user settings, validated by pydantic and refused in our own words."""

from collections.abc import Mapping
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
        use_attribute_docstrings=True,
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
        return block.model_validate(given)
    except ValidationError as error:
        # The input itself stays out of the message: a job can hold credentials.
        problems = [
            ".".join(map(str, problem["loc"]))
            + (": " if problem["loc"] else "")
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()[:5]
        ]
        raise InputError(f"In {where}: {'; '.join(problems)}") from None
