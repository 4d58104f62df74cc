"""PMML's transformations and predicates, as fields."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from robustness.models.pmml.document import (
    EXPRESSIONS,
    Element,
    array_items,
    child,
    choice,
    damaged,
    number,
    text,
    unsupported,
)
from robustness.models.pmml.fields import (
    KINDS,
    MAX_STEPS,
    PMMLField,
    constant,
    derive,
    interval,
    is_among,
    literal,
    looked_up,
    numeric,
    put,
    type_of,
)

MAX_EXPRESSIONS = 50_000
COMPARISONS = {
    "equal": np.equal,
    "notEqual": np.not_equal,
    "lessThan": np.less,
    "lessOrEqual": np.less_equal,
    "greaterThan": np.greater,
    "greaterOrEqual": np.greater_equal,
}
ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_AS_IN_NUMPY = ("log10", "exp", "expm1", "sqrt", "abs", "floor", "ceil", "rint", "tanh")
OF_ONE: dict[str, Any] = {name: getattr(np, name) for name in _AS_IN_NUMPY}
OF_ONE |= {"ln": np.log, "ln1p": np.log1p, "round": lambda x: np.floor(x + 0.5)}
OF_ONE["not"] = lambda x: 1 - x
OF_TWO = ARITHMETIC | COMPARISONS | {"pow": np.power, "threshold": np.greater}
OF_MANY: dict[str, Any] = {"min": np.fmin, "max": np.fmax, "and": np.minimum, "or": np.maximum}
OF_TEXT: dict[str, Any] = {"lowercase": str.lower, "uppercase": str.upper, "trimBlanks": str.strip}
OTHERS = ("if", "isMissing", "isNotMissing", "isIn", "isNotIn")


@dataclass
class Definitions:
    """What all the scopes of one file share."""

    functions: dict[str, Element]
    levels: list[dict[Any, None]]
    """For each feature, the values that the file names."""
    built: int = 0
    depth: int = 0


@dataclass
class FieldScope:
    """The names that a model can read. A DerivedField is built when it is first read."""

    shared: Definitions
    parent: "FieldScope | None" = None
    names: dict[str, Any] = field(default_factory=dict)

    def find(self, element: Element, name: str) -> Any:
        if name not in self.names:
            if self.parent is None:
                raise damaged(element, f"reads {name!r:.80}, which is no input or derived field")
            return self.parent.find(element, name)
        if isinstance(derived := self.names[name], InputError):
            raise derived
        if getattr(derived, "tag", None) == "DerivedField":
            self.names[name] = _cast(derived, self.expression(child(derived, *EXPRESSIONS)))
        return self.names[name]

    def named(self, element: Element, attribute: str = "field") -> PMMLField:
        found = self.find(element, text(element, attribute))
        if not isinstance(found, PMMLField):
            raise unsupported(element, "that reads another model's output")
        return found

    def literals(self, element: Element, of: PMMLField, spelt: list[str]) -> list[Any]:
        values = [literal(element, one, of.kind) for one in spelt]
        if of.source is not None and of.kind == "string":
            self.shared.levels[of.source] |= dict.fromkeys(values)
        return values

    def equals(self, element: Element, of: PMMLField, spelt: str) -> PMMLField:
        """1 or 0, also where the field is missing."""
        values = self.literals(element, of, [spelt])
        return derive(element, "double", lambda x: is_among(x, values), of)

    def expression(self, element: Element) -> PMMLField:
        shared = self.shared
        shared.built, shared.depth = shared.built + 1, shared.depth + 1
        if shared.built > MAX_EXPRESSIONS or shared.depth > MAX_STEPS:
            limits = f"{MAX_STEPS} in a row or {MAX_EXPRESSIONS:,} in all"
            raise unsupported(element, f"among transformations that are circular or over {limits}")
        built = BUILDERS[element.tag](self, element)
        shared.depth -= 1
        return built

    def members(self, element: Element) -> tuple[PMMLField, list[Any], bool] | None:
        """Of a test for membership: the field, the values, and whether it must be none of them."""
        if element.tag == "SimpleSetPredicate":
            spelt = array_items(child(element, "Array"))
            is_negated = choice(element, "booleanOperator", ("isIn", "isNotIn")) == "isNotIn"
        elif element.get("operator") in ("equal", "notEqual"):
            spelt, is_negated = [text(element, "value")], element.get("operator") == "notEqual"
        else:
            return None
        of = self.named(element)
        return of, self.literals(element, of, spelt), is_negated

    def predicate(self, element: Element) -> PMMLField:
        if element.tag in ("True", "False"):
            return constant(element.tag == "True", "boolean")
        if element.tag == "CompoundPredicate":
            operator = choice(element, "booleanOperator", ("and", "or", "surrogate"))
            if not (parts := [self.predicate(one) for one in element]):
                raise damaged(element, "is empty")
            return derive(element, "boolean", lambda *x: _combined(operator, np.array(x)), *parts)
        if members := self.members(element):
            of, values, is_negated = members
            listed = set(values)
            return _strict(element, "boolean", lambda x: is_among(x, listed) != is_negated, of)
        operator = choice(element, "operator", (*COMPARISONS, "isMissing", "isNotMissing"))
        of = self.named(element)
        if operator not in COMPARISONS:
            return derive(element, "boolean", pd.isna if operator == "isMissing" else pd.notna, of)
        value = literal(element, text(element, "value"), numeric(element, of).kind)
        return _strict(element, "boolean", lambda x: COMPARISONS[operator](x, value), of)


def _combined(operator: str, truths: np.ndarray) -> np.ndarray:
    """In three-valued logic."""
    if operator == "surrogate":
        return reduce(lambda first, other: np.where(np.isnan(first), other, first), truths)
    decisive = float(operator == "or")
    return np.where((truths == decisive).any(axis=0), decisive, truths.max(axis=0))


def _strict(
    element: Element, kind: str, compute: Callable[..., Any], *inputs: PMMLField
) -> PMMLField:
    """Missing if an input is, unless the element has a value for that."""
    for_missing = literal(element, element.get("mapMissingTo"), kind)

    def strictly(*values: np.ndarray) -> np.ndarray:
        is_missing = reduce(np.logical_or, map(pd.isna, values))
        return put(np.asarray(compute(*values), type_of(kind)), is_missing, for_missing)

    return derive(element, kind, strictly, *inputs)


def _cast(element: Element, inner: PMMLField) -> PMMLField:
    kind = choice(element, "dataType", KINDS, inner.kind)
    if kind == inner.kind:
        return inner
    if inner.kind == "string":  # a table or a bin need not say that it gives numbers
        return derive(element, kind, lambda x: pd.to_numeric(x, errors="coerce"), inner)
    return derive(element, kind, lambda x: x, inner)


def _kind_of(element: Element, spelt: list[str | None]) -> str:
    """As declared, or else as the values look."""
    given = [one.strip() for one in spelt if one is not None]
    parent = element.getparent()
    if element.tag != "Constant" and parent.tag == "DerivedField" and parent.get("dataType"):
        return choice(element, "dataType", KINDS, parent.get("dataType"))
    is_whole = all(re.fullmatch(r"[-+]?\d+", one) for one in given)
    is_number = pd.notna(pd.to_numeric(given, errors="coerce")).all()
    looks = "integer" if is_whole else "double" if is_number else "string"
    return choice(element, "dataType", KINDS, looks)


def _constant(scope: FieldScope, element: Element) -> PMMLField:
    spelt = None if element.get("missing") == "true" else element.text or ""
    kind = _kind_of(element, [spelt])
    return constant(literal(element, spelt, kind), kind)


def _reference(scope: FieldScope, element: Element) -> PMMLField:
    of = scope.named(element)
    return _strict(element, of.kind, lambda x: x, of) if "mapMissingTo" in element.attrib else of


def indicator(scope: FieldScope, element: Element, attribute: str = "field") -> PMMLField:
    of = scope.named(element, attribute)
    equals = scope.equals(element, of, text(element, "value"))
    return _strict(element, "double", lambda _, is_equal: is_equal, of, equals)


def _line(scope: FieldScope, element: Element) -> PMMLField:
    knots, heights = (np.array([number(one, key) for one in element]) for key in ("orig", "norm"))
    if len(knots) < 2 or (np.diff(knots) <= 0).any():
        raise damaged(element, "needs two rising LinearNorm or more")
    outliers = choice(element, "outliers", ("asIs", "asMissingValues", "asExtremeValues"), "asIs")
    slopes = (np.diff(heights) / np.diff(knots))[[0, -1]]

    def line(values: np.ndarray) -> np.ndarray:
        beyond = values - values.clip(knots[0], knots[-1])
        inside = np.interp(values, knots, heights)
        if outliers == "asIs":
            return inside + beyond * slopes[(beyond > 0).astype(int)]
        return np.where((beyond != 0) & (outliers == "asMissingValues"), math.nan, inside)

    return _strict(element, "double", line, numeric(element, scope.named(element)))


def _bins(scope: FieldScope, element: Element) -> PMMLField:
    of = numeric(element, scope.named(element))
    spelt = [*(text(one, "binValue") for one in element), element.get("defaultValue")]
    kind = _kind_of(element, [*spelt, element.get("mapMissingTo")])
    values: np.ndarray = np.array([literal(element, one, kind) for one in spelt], type_of(kind))
    ranges = [interval(child(one, "Interval"), of.kind) for one in element]

    def binned(x: np.ndarray) -> np.ndarray:
        return values[np.argmax([*(holds(x) for holds in ranges), np.ones(len(x), bool)], axis=0)]

    return _strict(element, kind, binned, of)


def _mapping(scope: FieldScope, element: Element) -> PMMLField:
    if len(element.findall("FieldColumnPair")) > 1:
        raise unsupported(element, "over several fields")
    pair = child(element, "FieldColumnPair")
    of, rows = scope.named(pair), element.findall("InlineTable/row")

    def cells(column: str) -> list[str]:
        return [child(row, column.rpartition(":")[2]).text or "" for row in rows]

    outputs = cells(text(element, "outputColumn"))
    kind = _kind_of(element, [*outputs, element.get("defaultValue"), element.get("mapMissingTo")])
    keys = scope.literals(element, of, cells(text(pair, "column")))
    table = {key: literal(element, one, kind) for key, one in zip(keys, outputs, strict=True)}
    other = literal(element, element.get("defaultValue"), kind)
    return _strict(element, kind, lambda x: looked_up(x, table, other, kind), of)


def _application(scope: FieldScope, element: Element) -> PMMLField:
    given = [scope.expression(one) for one in element]
    if (defined := scope.shared.functions.get(text(element, "function"))) is None:
        result = _built_in(scope, element, given)
    else:
        parameters = defined.findall("ParameterField")
        if len(parameters) != len(given):
            raise damaged(element, f"needs {len(parameters)} arguments")
        pairs = zip(parameters, given, strict=True)
        inside = FieldScope(scope.shared, None, {text(p, "name"): _cast(p, x) for p, x in pairs})
        result = _cast(defined, inside.expression(child(defined, *EXPRESSIONS)))
    if "mapMissingTo" in element.attrib:
        for_missing = literal(element, element.get("mapMissingTo"), result.kind)

        def mapped(values: np.ndarray, *inputs: np.ndarray) -> np.ndarray:
            return put(values, np.any([pd.isna(x) for x in inputs], axis=0), for_missing)

        watched = given[:1] if element.get("function") == "if" else given
        result = derive(element, result.kind, mapped, result, *watched)
    if "defaultValue" in element.attrib:
        other = literal(element, element.get("defaultValue"), result.kind)
        result = derive(element, result.kind, lambda x: put(x, pd.isna(x), other), result)
    return result


def _built_in(scope: FieldScope, element: Element, given: list[PMMLField]) -> PMMLField:
    name = choice(element, "function", (*OF_ONE, *OF_TWO, *OF_MANY, *OF_TEXT, *OTHERS))
    is_unary = name in OF_ONE or name in OF_TEXT or name.endswith("Missing")
    counts = (1,) if is_unary else (2,) if name in OF_TWO else (2, 3) if name == "if" else ()
    if not given or (counts and len(given) not in counts):
        raise damaged(element, f"has the wrong number of arguments for {name}")
    if name.endswith("Missing"):
        return derive(element, "boolean", pd.isna if name == "isMissing" else pd.notna, *given)
    if name == "if":
        _, first, second = given = [*given, constant(math.nan, given[1].kind)][:3]
        kind = max(first.kind, second.kind, key=KINDS.index)

        def either(holds: np.ndarray, *branches: np.ndarray) -> np.ndarray:
            return put(np.where(holds == 1, *branches), pd.isna(holds), math.nan)

        return derive(element, kind, either, *given)
    if name in ("isIn", "isNotIn", "equal", "notEqual"):
        words = [one.text or "" for one in element[1:] if one.tag == "Constant"]
        if given[0].kind == "string" and len(words) == len(given) - 1:
            given[1:] = (
                constant(one, "string") for one in scope.literals(element, given[0], words)
            )
        is_negated = "not" in name.lower()

        def is_in(values: np.ndarray, *others: np.ndarray) -> np.ndarray:
            return np.any([values == other for other in others], axis=0) != is_negated

        return _strict(element, "boolean", is_in, *given)
    if name in OF_TEXT:
        return _strict(element, "string", lambda x: [OF_TEXT[name](str(v)) for v in x], *given)
    kind = max("integer", *(numeric(element, one).kind for one in given), key=KINDS.index)
    if name in OF_MANY:
        combine = OF_MANY[name]
        return derive(element, kind, lambda *x: reduce(combine, x), *given)
    if name == "/" and kind == "integer":
        return _strict(element, kind, lambda x, y: np.trunc(x / y), *given)
    keeps_kind = name in (*ARITHMETIC, "abs") or kind == "float"
    return _strict(element, kind if keeps_kind else "double", (OF_ONE | OF_TWO)[name], *given)


BUILDERS: dict[str, Callable[[FieldScope, Element], PMMLField]] = {
    "Constant": _constant,
    "FieldRef": _reference,
    "Apply": _application,
    "MapValues": _mapping,
    "Discretize": _bins,
    "NormContinuous": _line,
    "NormDiscrete": indicator,
}
