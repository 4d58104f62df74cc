"""The role of each column, from ModelOp's extended Avro schema."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, field_validator, model_validator
from pydantic.alias_generators import to_camel

from riskmon_core.documents import read_json
from riskmon_core.errors import InputError, listing, suggestion
from riskmon_core.limits import MAX_BUCKETS, MAX_COLUMNS, MAX_PROTECTED_CLASSES
from riskmon_core.names import fold
from riskmon_core.settings import parse

Role = Literal[
    "predictor", "non_predictor", "identifier", "score", "label", "weight", "prediction_date"
]
AvroType = Literal["boolean", "int", "long", "float", "double", "string"]
WIDEST_LAST: tuple[AvroType, ...] = get_args(AvroType)
Scalar = bool | int | float | str
# Avro's other types. Any other name is a slip, unless the schema defines it.
_AS_TEXT = ("enum", "fixed", "bytes")
_NESTED = ("array", "map", "record", "error")
_EPOCH_UNITS = {"date": "D"} | {
    f"{zone}timestamp-{name}": unit
    for zone in ("", "local-")
    for name, unit in (("millis", "ms"), ("micros", "us"), ("nanos", "ns"))
}


def with_float32_twins(codes: list[float]) -> list[float]:
    """The codes, and what a float32 column makes of those that it cannot hold."""
    with np.errstate(over="ignore"):
        twins = np.array(codes, np.float32).tolist()
    return codes + [twin for twin in twins if twin not in codes and np.isfinite(twin)]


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
    shows_the_cut: bool = False
    """It holds the two decisions that the score was cut into."""
    logical_type: str | None = None
    """Avro's, such as `date`, or the kind of a nested type."""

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
        accepted["type"], logical = _one_type(accepted.get("type"), accepted.get("logicalType"))
        accepted["logicalType"] = logical
        if logical in (*_EPOCH_UNITS, *_NESTED):
            accepted.setdefault("role", "non_predictor")
        return accepted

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
    def epoch_unit(self) -> str | None:
        """The NumPy unit in which a date of this type counts from 1970."""
        return _EPOCH_UNITS.get(self.logical_type or "")

    @property
    def kind(self) -> Literal["text", "number", "boolean"]:
        """How its values are spelt as categories."""
        if self.type == "boolean":
            return "boolean"
        return "text" if self.type == "string" else "number"

    @property
    def special_numbers(self) -> list[list[float]]:
        """Each entry of `special_values`, for a numerical column, also as a float32 holds it."""
        entries = [
            [number for value in entry.values if (number := as_number(value)) is not None]
            for entry in self.special_values
        ]
        return [with_float32_twins(entry) for entry in entries]

    @property
    def all_special_numbers(self) -> list[float]:
        return [value for entry in self.special_numbers for value in entry]


def as_number(special_value: Scalar | None) -> float | None:
    """None for a word code, such as `Exempt`."""
    try:
        return None if special_value is None else float(special_value)
    except (ValueError, OverflowError):
        if re.fullmatch(r"[-+\u2212$ ]*\d[\d.,' ]*%?", str(special_value)):
            raise InputError(
                f"The special value {str(special_value)[:40]!r} is no plain number. "
                "Write it with a decimal point, and without separators or units."
            ) from None
        return None


def _one_type(given: Any, logical: Any = None) -> tuple[AvroType | None, str | None]:
    """Nulls are allowed everywhere, so a union comes down to its widest other member."""
    if isinstance(given, list | tuple):
        members = [found for member in given if (found := _one_type(member, logical))[0]]
        return max(members, key=lambda found: WIDEST_LAST.index(found[0]), default=(None, None))
    if isinstance(given, Mapping):
        return _one_type(given.get("type"), given.get("logicalType", logical))
    name = "null" if given is None else str(given).lower()
    if logical in ("decimal", "big-decimal"):
        return "double", logical
    if name in _AS_TEXT + _NESTED:
        return "string", name if name in _NESTED else logical
    if name not in (*WIDEST_LAST, "null"):
        raise ValueError(f"unknown type {name[:80]!r}. {suggestion(name, WIDEST_LAST + _AS_TEXT)}")
    return next((known for known in WIDEST_LAST if known == name), None), logical


@dataclass(frozen=True)
class Roles:
    fields: tuple[Field, ...]

    def with_role(self, role: Role) -> list[Field]:
        return [field for field in self.fields if field.role == role]

    def only(self, role: Role) -> Field | None:
        """The score, label, weight or date; each is given at most once."""
        return next(iter(self.with_role(role)), None)

    def named(self, name: str) -> Field:
        """A column that only a parameter names need not be in the schema."""
        alike = [field for field in self.fields if fold(field.name) == fold(name)]
        return min(alike, key=lambda field: field.name != name, default=Field(name=name))

    def dated_by(self, name: str | None) -> "Roles":
        """With this column as the date of each row. The schema need not list it."""
        if not name:
            return self
        field, dated = self.named(name), self.only("prediction_date")
        if dated and dated.name != field.name:
            raise InputError(
                f"The date is given as {name!r}, but the schema's prediction_date is "
                f"{dated.name!r}. Keep one of the two."
            )
        if field.protected_class or field.role in ("score", "label", "weight"):
            role = "protected class" if field.protected_class else field.role
            raise InputError(f"{name!r} is the schema's {role}. Name another column as the date.")
        date = field.model_copy(update={"role": "prediction_date"})
        fields = self.fields if field in self.fields else (*self.fields, field)
        return Roles(tuple(date if each is field else each for each in fields))

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def predictors(self) -> list[Field]:
        """Those tested for drift, in ModelOp's order: the categorical ones first."""
        tested = [field for field in self.with_role("predictor") if field.drift_candidate]
        return sorted(tested, key=lambda field: field.is_numerical)

    @property
    def watched_classes(self) -> list[Field]:
        """Protected classes that are no predictors, but that the schema wants tested for drift."""
        asked = [field for field in self.protected if "drift_candidate" in field.model_fields_set]
        return [field for field in asked if field.drift_candidate and field.role == "non_predictor"]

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
    defined = dict(_named_types(given))
    roles = Roles(tuple(_read_field(field, at, defined) for at, field in enumerate(fields, 1)))
    _check(roles)
    return roles


def _named_types(node: Any) -> Iterator[tuple[str, Any]]:
    """The records, enums and fixed types, which later fields may refer to by name."""
    if isinstance(node, Mapping):
        if node.get("type") in ("record", "error", "enum", "fixed") and "name" in node:
            yield str(node["name"]).rpartition(".")[2], node
        node = [node.get(key) for key in ("type", "fields", "items", "values")]
    for child in node if isinstance(node, list | tuple) else ():
        yield from _named_types(child)


def _read_field(given: Any, number: int, defined: Mapping[str, Any]) -> Field:
    def resolved(kind: Any) -> Any:
        if isinstance(kind, list | tuple):
            return list(map(resolved, kind))
        is_name = isinstance(kind, str) and kind not in WIDEST_LAST
        return defined.get(kind.rpartition(".")[2], kind) if is_name else kind

    name = number
    if isinstance(given, Mapping):
        name, given = given.get("name", number), {**given, "type": resolved(given.get("type"))}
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
