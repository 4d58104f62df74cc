"""PMML's fields, each a function of one feature, and the columns that a model makes of them."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from riskmon_core.levels import label_of
from robustness.models.columns import to_float32
from robustness.models.pmml.document import Element, choice, damaged, number, unsupported
from robustness.models.sums import distinct_cells

KINDS = ("boolean", "integer", "float", "double", "string")
MAX_STEPS = 100
CLOSURES = ("closedClosed", "closedOpen", "openClosed", "openOpen")


@dataclass(frozen=True, eq=False)
class PMMLField:
    """Its values are floats, or objects for a string. NaN is missing, or neither true nor false."""

    kind: str
    compute: Callable[..., Any]
    """From the values of `inputs`, or from the feature's cells if it has none."""
    inputs: Sequence["PMMLField"] = ()
    source: int | None = None
    """The feature's position. None for a constant."""
    steps: int = 0

    def values(self, cells: np.ndarray, known: dict["PMMLField", np.ndarray]) -> np.ndarray:
        if self not in known:
            given = [one.values(cells, known) for one in self.inputs] or [cells]
            known[self] = as_kind(self.compute(*given), self.kind)
        return known[self]


def derive(
    element: Element, kind: str, compute: Callable[..., Any], *inputs: PMMLField
) -> PMMLField:
    sources = {one.source for one in inputs} - {None}
    if len(sources) > 1:
        raise unsupported(element, "over several features")
    if (steps := 1 + max(one.steps for one in inputs)) > MAX_STEPS:
        raise unsupported(element, f"after more than {MAX_STEPS} transformations")
    return PMMLField(kind, compute, inputs, next(iter(sources), None), steps)


def constant(value: Any, kind: str) -> PMMLField:
    return PMMLField(kind, lambda cells: np.full(len(cells), value, type_of(kind)))


def type_of(kind: str) -> type:
    return object if kind == "string" else float


def as_kind(values: np.ndarray, kind: str) -> np.ndarray:
    if kind == "string":
        is_text = [isinstance(one, str) or pd.isna(one) for one in values]
        return np.array(
            [v if t else label_of(v) for v, t in zip(values, is_text, strict=True)], "O"
        )
    values = np.asarray(values, float)
    return to_float32(values).astype(float) if kind == "float" else values


def literal(element: Element, spelt: str | None, kind: str) -> Any:
    """A value as a field of this kind holds it, and NaN for none."""
    if spelt is None or kind == "string":
        return math.nan if spelt is None else spelt
    try:
        value = float({"true": 1, "false": 0}.get(spelt.strip().lower(), spelt))
    except ValueError:
        raise damaged(element, f"has {spelt!r:.80} in place of a number") from None
    return float(to_float32(np.array(value))) if kind == "float" else value


def numeric(element: Element, field: PMMLField) -> PMMLField:
    if field.kind == "string":
        raise unsupported(element, "that takes a string for a number")
    return field


def put(values: np.ndarray, where: np.ndarray, other: Any) -> np.ndarray:
    changed = values.astype(object if isinstance(other, str) else values.dtype)
    changed[where] = other
    return changed


def is_among(values: np.ndarray, listed: Collection[Any]) -> np.ndarray:
    if values.dtype != object:
        return np.isin(values, list(listed))
    return np.array([one in listed for one in values], bool)


def looked_up(values: np.ndarray, table: dict[Any, Any], other: Any, kind: str) -> np.ndarray:
    codes, distinct = pd.factorize(values)
    found = [table.get(one, other) for one in distinct.tolist()]
    return np.array([*found, math.nan], type_of(kind))[codes]


def interval(element: Element, kind: str) -> Callable[[np.ndarray], np.ndarray]:
    closure = choice(element, "closure", CLOSURES)
    above = np.greater if closure.startswith("open") else np.greater_equal
    below = np.less if closure.endswith("Open") else np.less_equal
    low = literal(element, element.get("leftMargin", "-inf"), kind)
    high = literal(element, element.get("rightMargin", "inf"), kind)
    return lambda values: above(values, low) & below(values, high)


def no_score(name: str, problem: str) -> InputError:
    return InputError(
        f"The PMML model gives no score where {name!r} {problem}. Leave out those rows, or export "
        "the model with a treatment for them."
    )


def feature(position: int, declared: Element) -> PMMLField:
    kind = choice(declared, "dataType", KINDS)

    def read(cells: np.ndarray) -> np.ndarray:
        if kind == "string" or cells.dtype != object:
            return cells
        try:
            return np.where(is_among(cells, words), np.nan, cells).astype(float)
        except ValueError:
            raise no_score(declared.get("name"), "holds text") from None

    words = set(listed_values(declared, "missing"))
    return PMMLField(kind, read, source=position)


def listed_values(declared: Element, role: str) -> list[str]:
    values = declared.iterchildren("Value")
    return [one.get("value", "") for one in values if one.get("property", "valid") == role]


def treated(field: PMMLField, declared: Element, mining: Element) -> PMMLField:
    """After a MiningField's rules for missing, invalid and outlying values.

    A number outside the declared intervals is scored even where an engine would refuse it, since
    those are often just the training range, and a perturbed row may step outside it.
    """
    kind, name = field.kind, mining.get("name")

    def marked(role: str) -> set[Any]:
        spelt = listed_values(declared, role)
        if kind in ("string", "boolean"):
            return {literal(declared, one, kind) for one in spelt}
        return set(as_kind(pd.to_numeric(spelt, errors="coerce"), kind).tolist())

    valid, invalid, missing = map(marked, ("valid", "invalid", "missing"))
    treatments = ("returnInvalid", "asIs", "asMissing", "asValue")
    if_invalid = choice(mining, "invalidValueTreatment", treatments, "returnInvalid")
    ranges = [interval(one, kind) for one in declared.iterchildren("Interval")]
    if_outlier = choice(mining, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
    if ranges or if_outlier != "asIs":
        numeric(mining, field)
    low, high = number(mining, "lowValue", -math.inf), number(mining, "highValue", math.inf)
    for_invalid = literal(mining, mining.get("invalidValueReplacement"), kind)
    for_missing = literal(mining, mining.get("missingValueReplacement"), kind)
    refuses_missing = mining.get("missingValueTreatment") == "returnInvalid"

    def treat(values: np.ndarray) -> np.ndarray:
        if missing:
            values = put(values, is_among(values, missing), math.nan)
        if if_invalid != "asIs" and (valid or invalid or ranges):
            is_valid = is_among(values, valid) | (not valid and not ranges)
            for holds in ranges:
                is_valid |= holds(values) | (if_invalid == "returnInvalid")
            is_invalid = (~is_valid | is_among(values, invalid)) & pd.notna(values)
            if if_invalid == "returnInvalid" and is_invalid.any():
                raise no_score(name, "has a value that the file does not list")
            values = put(values, is_invalid, for_invalid if if_invalid == "asValue" else math.nan)
        if if_outlier == "asExtremeValues":
            values = values.clip(low, high)
        elif if_outlier == "asMissingValues":
            values = put(values, (values < low) | (values > high), math.nan)
        if refuses_missing and pd.isna(values).any():
            raise no_score(name, "is missing")
        return put(values, pd.isna(values), for_missing)

    return derive(mining, kind, treat, field)


class FieldColumns:
    """The numbers that the trees and the weights read."""

    def __init__(self, names: Sequence[str]) -> None:
        self.fields: list[PMMLField] = []
        self.required: set[int] = set()
        """The columns that leave the model without a score if they are missing."""
        self._names = names
        self._positions: dict[PMMLField, int] = {}
        self._codes: dict[PMMLField, tuple[int, dict[Hashable, int]]] = {}

    def add(self, field: PMMLField) -> int:
        if (position := self._positions.setdefault(field, len(self.fields))) == len(self.fields):
            self.fields.append(field)
        return position

    def add_codes(
        self, element: Element, field: PMMLField, values: Sequence[Any]
    ) -> tuple[int, tuple[int, ...]]:
        """The column of a field's category codes, and the codes of these values. 0 is any other."""
        if field not in self._codes:
            table: dict[Hashable, int] = {}
            coded = derive(element, "double", lambda x: looked_up(x, table, 0, "double"), field)
            self._codes[field] = self.add(coded), table
        column, codes = self._codes[field]
        return column, tuple(sorted({codes.setdefault(one, len(codes) + 1) for one in values}))

    @property
    def sources(self) -> np.ndarray:
        return np.array([field.source or 0 for field in self.fields], np.intp)

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        matrix = np.empty((len(frame), len(self.fields)), order="F")
        by_source = defaultdict(list)
        for position, field in enumerate(self.fields):
            by_source[field.source or 0].append(position)
        with np.errstate(all="ignore"):
            for source, (_, column) in enumerate(frame.items()):
                (cells, rows), known = distinct_cells(column), dict[PMMLField, np.ndarray]()
                for position in by_source[source]:
                    values = self.fields[position].values(cells, known)
                    if position in self.required and np.isnan(values).any():
                        raise no_score(self._names[source], "is missing, or fits no bin or formula")
                    matrix[:, position] = values[rows]
        return matrix
