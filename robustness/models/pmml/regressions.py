"""The margins of PMML's regressions and scorecards."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from robustness.models.pmml.document import (
    EXPRESSIONS,
    PREDICATES,
    Element,
    child,
    choice,
    damaged,
    number,
    text,
    unsupported,
)
from robustness.models.pmml.expressions import FieldScope, indicator
from robustness.models.pmml.fields import PMMLField, constant, derive, numeric
from robustness.models.sums import AnyLink
from robustness.models.trees import Tree

Margin = dict[Tree | PMMLField | None, float]
"""The weight of each tree and field. None's is the constant."""
LINKS: dict[str, AnyLink] = {
    "none": "identity",
    "identity": "identity",
    "logit": "logistic",
    "softmax": "logistic",
    "exp": "exp",
    "log": "exp",
    "probit": ndtr,
    "cloglog": lambda x: -np.expm1(-np.exp(x)),
    "loglog": lambda x: np.exp(-np.exp(-x)),
    "cauchit": lambda x: 0.5 + np.arctan(x) / np.pi,
}


class Prediction(NamedTuple):
    margins: list[Margin]
    """One for each class, or one for a value or for the second of two classes."""
    link: AnyLink = "identity"


def weighted(parts: Iterable[tuple[float, Margin]]) -> Margin:
    total: Margin = defaultdict(float)
    for factor, margin in parts:
        for part, weight in margin.items():
            total[part] += factor * weight
    return total


def regression(model: Element, scope: FieldScope, classes: Sequence[str]) -> Prediction:
    method = choice(model, "normalizationMethod", LINKS, "none")
    tables = model.findall("RegressionTable") if classes else [child(model, "RegressionTable")]
    margins = {table.get("targetCategory"): _table(table, scope) for table in tables}
    if not classes:
        return Prediction(list(margins.values()), LINKS[method])
    if len(tables) != len(classes) or set(margins) != set(classes):
        raise damaged(model, "needs one RegressionTable for each class")
    return _of_classes(model, margins, classes, method)


def general_regression(model: Element, scope: FieldScope, classes: Sequence[str]) -> Prediction:
    kinds = {"regression": "none", "generalLinear": "none", "multinomialLogistic": "softmax"}
    kind = choice(model, "modelType", (*kinds, "generalizedLinear"))
    method = kinds.get(kind) or choice(model, "linkFunction", LINKS)
    if {"trialsVariable", "trialsValue"} & set(model.attrib):
        raise unsupported(model, "with trials")
    factors = {one.get("name") for one in model.iterfind("FactorList/Predictor")}
    terms: dict[str, list[PMMLField]] = {
        text(one, "name"): [] for one in model.iterfind("ParameterList/Parameter")
    }
    for cell in model.iterfind("PPMatrix/PPCell"):
        if "targetCategory" in cell.attrib:
            raise unsupported(cell, "for one class alone")
        if cell.get("predictorName") in factors:
            term = indicator(scope, cell, "predictorName")
        else:
            term = _power(cell, scope.named(cell, "predictorName"), number(cell, "value"))
        terms[choice(cell, "parameterName", terms)].append(term)
    parts: dict[Any, list[tuple[float, Margin]]] = defaultdict(list)
    for cell in model.iterfind("ParamMatrix/PCell"):
        read = terms[choice(cell, "parameterName", terms)]
        margin: Margin = {_product(cell, read) if read else None: 1.0}
        parts[cell.get("targetCategory") if classes else None].append(
            (number(cell, "beta"), margin)
        )
    offset: Margin = {None: number(model, "offsetValue", 0)}
    if "offsetVariable" in model.attrib:
        offset = {numeric(model, scope.named(model, "offsetVariable")): 1.0}
    margins = {name: weighted([*found, (1.0, offset)]) for name, found in parts.items()}
    if not classes:
        return Prediction([margins.get(None, offset)], LINKS[method])
    if not margins or not set(margins) < set(classes):
        raise unsupported(model, "whose cells do not name each class but the reference")
    return _of_classes(
        model, margins | {c: {} for c in classes if c not in margins}, classes, method
    )


def scorecard(model: Element, scope: FieldScope, classes: Sequence[str]) -> Prediction:
    if classes:
        raise unsupported(model, "that classifies")
    margin: Margin = {None: number(model, "initialScore", 0)}
    for characteristic in child(model, "Characteristics"):
        parts = []
        for attribute in characteristic:
            if (formula := attribute.find("ComplexPartialScore")) is None:
                points = constant(number(attribute, "partialScore"), "double")
            else:
                points = numeric(formula, scope.expression(child(formula, *EXPRESSIONS)))
            parts += [scope.predicate(child(attribute, *PREDICATES)), points]
        if not parts:
            raise damaged(characteristic, "is empty")
        margin[derive(characteristic, "double", _first_that_holds, *parts)] = 1.0
    return Prediction([margin])


def _first_that_holds(*parts: np.ndarray) -> np.ndarray:
    return np.select([holds == 1 for holds in parts[::2]], parts[1::2], math.nan)


def _table(table: Element, scope: FieldScope) -> Margin:
    parts: list[tuple[float, Margin]] = [(number(table, "intercept"), {None: 1.0})]
    for term in table:
        key = "name" if "name" in term.attrib else "field"
        if term.tag == "PredictorTerm":
            read = _product(term, [scope.expression(one) for one in term])
        elif term.tag == "CategoricalPredictor":
            read = scope.equals(term, scope.named(term, key), text(term, "value"))
        elif (exponent := number(term, "exponent", 1)) != 1:
            read = _power(term, scope.named(term, key), exponent)
        else:
            read = scope.find(term, text(term, key))
        margin: Margin = {numeric(term, read): 1.0} if isinstance(read, PMMLField) else read
        parts.append((number(term, "coefficient"), margin))
    return weighted(parts)


def _power(element: Element, of: PMMLField, exponent: float) -> PMMLField:
    return derive(element, "double", lambda x: x**exponent, numeric(element, of))


def _product(element: Element, factors: list[PMMLField]) -> PMMLField:
    if not factors:
        raise damaged(element, "is empty")
    numbers = (numeric(element, one) for one in factors)
    return derive(element, "double", lambda *x: reduce(np.multiply, x), *numbers)


def _of_classes(
    model: Element, margins: dict[str, Margin], classes: Sequence[str], method: str
) -> Prediction:
    """With two classes, the link gives the probability of the first in `margins`."""
    if len(classes) > 2:
        if method != "softmax":
            raise unsupported(model, f"with more than two classes under {method!r}")
        return Prediction([margins[name] for name in classes], "softmax")
    (event, margin), (_, other) = margins.items()
    if method == "softmax":
        margin = weighted([(1.0, margin), (-1.0, other)])
    link, is_second = LINKS[method], event == classes[1]
    if link == "logistic":
        return Prediction([weighted([(1.0 if is_second else -1.0, margin)])], link)
    if link == "exp":
        raise unsupported(model, f"that classifies under {method!r}")
    chance = link if callable(link) else lambda x: x.clip(0, 1)
    return Prediction([margin], chance if is_second else lambda x: 1 - chance(x))
