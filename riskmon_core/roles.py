"""The role of each column, from ModelOp's extended Avro schema."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, field_validator, model_validator
from pydantic.alias_generators import to_camel

from riskmon_core.documents import read_json
from riskmon_core.errors import InputError, listing, suggestion
from riskmon_core.limits import MAX_BUCKETS, MAX_COLUMNS, MAX_PROTECTED_CLASSES
from riskmon_core.settings import parse

Role = Literal[
    "predictor", "non_predictor", "identifier", "score", "label", "weight", "prediction_date"
]
AvroType = Literal["boolean", "int", "long", "float", "double", "string"]
WIDEST_LAST: tuple[AvroType, ...] = get_args(AvroType)
Scalar = bool | int | float | str


class SpecialValues(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    values: tuple[Scalar | None, ...]


class Field(BaseModel):
    """One column. `type` and `data_class` are None until the data has settled them."""

    model_config = ConfigDict(frozen=True, defer_build=True, alias_generator=to_camel)

    name: str
    type: AvroType | None = None
    data_class: Literal["numerical", "categorical"] | None = None
    role: Role = "predictor"
    protected_class: bool = False
    drift_candidate: bool = True
    special_values: tuple[SpecialValues, ...] = ()
    positive_class_label: Scalar | None = None

    @model_validator(mode="before")
    @classmethod
    def accept_any_spelling_of_keys(cls, given: Any) -> Any:
        """Other features own other keys, but a near miss would switch a test off in silence."""
        if not isinstance(given, Mapping):
            return given
        known = {name.replace("_", ""): to_camel(name) for name in cls.model_fields}
        accepted: dict[str, Any] = {}
        for key, value in given.items():
            bare = str(key).replace("_", "").replace("-", "").strip().lower()
            if bare in known:
                if value is not None and accepted.setdefault(known[bare], value) != value:
                    raise ValueError(f"{key!r} is given twice, with different values")
            elif near := get_close_matches(bare[:80], known, n=1, cutoff=0.8):
                raise ValueError(f"unknown key {key!r}. Did you mean {known[near[0]]!r}?")
        return accepted

    @field_validator("type", mode="before")
    @classmethod
    def one_type(cls, given: Any) -> Any:
        """Nulls are allowed everywhere, so a union comes down to its widest other member."""
        members = given if isinstance(given, list | tuple) else [given]
        members = [
            str(member.get("type") if isinstance(member, Mapping) else member).lower()
            for member in members
        ]
        for member in members:
            if member not in (*WIDEST_LAST, "null"):
                raise ValueError(f"unknown type {member!r}. {suggestion(member, WIDEST_LAST)}")
        return next((name for name in reversed(WIDEST_LAST) if name in members), None)

    @field_validator("role", "data_class", mode="before")
    @classmethod
    def plain_word(cls, given: Any) -> Any:
        return given.strip().lower().replace("-", "_") if isinstance(given, str) else given

    @field_validator("special_values", mode="before")
    @classmethod
    def bare_values(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            return given
        if len(given) > MAX_BUCKETS:
            raise ValueError(f"there may be at most {MAX_BUCKETS:,} entries")
        return [entry if isinstance(entry, Mapping) else {"values": [entry]} for entry in given]

    @property
    def is_numerical(self) -> bool:
        return self.data_class == "numerical"

    @property
    def kind(self) -> Literal["text", "number", "boolean"]:
        """How its values are spelt as categories."""
        if self.type == "boolean":
            return "boolean"
        return "text" if self.type == "string" else "number"

    @property
    def special_numbers(self) -> list[list[float]]:
        """Each entry of `special_values`, for a numerical column, also as a float32 holds it."""
        try:
            entries = [
                [float(value) for value in entry.values if value is not None]
                for entry in self.special_values
            ]
        except (ValueError, OverflowError):
            raise InputError(
                f"The field {self.name!r} is numerical, so its specialValues must be numbers."
            ) from None
        return [
            entry + [float(np.float32(value)) for value in entry if value % 1 > 0]
            for entry in entries
        ]

    @property
    def all_special_numbers(self) -> list[float]:
        return [value for entry in self.special_numbers for value in entry]


@dataclass(frozen=True)
class Roles:
    fields: tuple[Field, ...]

    def with_role(self, role: Role) -> list[Field]:
        return [field for field in self.fields if field.role == role]

    def only(self, role: Role) -> Field | None:
        """The score, label, weight or date; each is given at most once."""
        return next(iter(self.with_role(role)), None)

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def predictors(self) -> list[Field]:
        """Those tested for drift, in ModelOp's order: the categorical ones first."""
        tested = [field for field in self.with_role("predictor") if field.drift_candidate]
        return sorted(tested, key=lambda field: field.is_numerical)

    @property
    def protected(self) -> list[Field]:
        return [field for field in self.fields if field.protected_class]


def read_roles(schema: Mapping[str, Any] | str | os.PathLike[str]) -> Roles:
    """From an Avro record, ModelOp's wrapper around one, or the path of either."""
    given: Any = schema
    if isinstance(schema, str | os.PathLike):
        given = read_json(os.fspath(schema), "the schema")
    if isinstance(given, Mapping):
        given = given.get("schemaDefinition", given)
    fields = given.get("fields") if isinstance(given, Mapping) else None
    if not isinstance(fields, list | tuple) or not fields:
        raise InputError(
            'The schema must be an Avro record with a list of "fields". '
            "`riskmon schema` drafts one from a data file."
        )
    if len(fields) > MAX_COLUMNS:
        raise InputError(f"The schema has {len(fields):,} fields; the limit is {MAX_COLUMNS:,}.")
    roles = Roles(tuple(_read_field(field, number) for number, field in enumerate(fields, 1)))
    _check(roles)
    return roles


def _read_field(given: Any, number: int) -> Field:
    name = given.get("name", number) if isinstance(given, Mapping) else number
    return parse(Field, given, f"the schema's field {name!r:.80}")


def _check(roles: Roles) -> None:
    repeated = [name for name, count in Counter(roles.names).items() if count > 1]
    if repeated:
        raise InputError(f"The schema has several fields named {listing(repeated)}. Keep one.")
    single: tuple[Role, ...] = ("score", "label", "weight", "prediction_date")
    for role in single:
        if len(found := roles.with_role(role)) > 1:
            raise InputError(
                f"The schema gives the role {role!r} to {listing(f.name for f in found)}. "
                "Keep it on one field, and make the others non_predictor."
            )
    if len(roles.protected) > MAX_PROTECTED_CLASSES:
        raise InputError(
            f"The schema has {len(roles.protected)} protected classes; "
            f"the limit is {MAX_PROTECTED_CLASSES}."
        )
    for field in roles.with_role("identifier"):
        if field.protected_class:
            raise InputError(
                f"The identifier {field.name!r} is marked as a protected class, which would "
                "list people one by one. Set its protectedClass to false."
            )
