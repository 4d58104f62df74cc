"""A PMML file's model, with all its segments, as one sum of trees and weighted columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from riskmon_core.limits import MAX_CLASSES, MAX_COLUMNS
from robustness.models.pmml.document import (
    EXPRESSIONS,
    MODELS,
    Element,
    child,
    choice,
    damaged,
    number,
    parse,
    text,
    unsupported,
)
from robustness.models.pmml.expressions import ARITHMETIC, Definitions, FieldScope
from robustness.models.pmml.fields import (
    FieldColumns,
    PMMLField,
    feature,
    listed_values,
    literal,
    treated,
)
from robustness.models.pmml.regressions import (
    Margin,
    Prediction,
    general_regression,
    regression,
    scorecard,
    weighted,
)
from robustness.models.pmml.trees import TreeReader
from robustness.models.sums import MarginSums
from robustness.models.trees import LEAF, Forest, Tree

REGRESSIONS = {"RegressionModel": regression, "GeneralRegressionModel": general_regression}
REGRESSIONS["Scorecard"] = scorecard
METHODS = (
    *("sum", "weightedSum", "average", "weightedAverage"),
    *("majorityVote", "weightedMajorityVote", "modelChain"),
)
TREATMENTS = {"missingValueReplacement", "invalidValueTreatment", "outliers"}
_ZERO = np.zeros(1, int)
NO_TREE = Tree(np.full((1, 2), LEAF), _ZERO, _ZERO, _ZERO > 0, _ZERO * 1.0, np.ones(1), {})


class ReadPMML:
    """It reaches another process as the file's bytes."""

    def __reduce__(self) -> tuple[Any, ...]:
        return ReadPMML, (self._content,)

    def __init__(self, content: bytes) -> None:
        self._content, root = content, parse(content)
        self._model = model = child(root, *MODELS)
        self._declared = {text(one, "name"): one for one in child(root, "DataDictionary")}
        roles = {
            choice(one, "name", self._declared): one.get("usageType", "active")
            for one in child(model, "MiningSchema")
        }
        self.names = tuple(name for name, role in roles.items() if role == "active")
        if not 0 < len(self.names) <= MAX_COLUMNS:
            raise damaged(model, f"needs 1 to {MAX_COLUMNS:,} active fields")
        targets = [name for name, role in roles.items() if role in ("target", "predicted")]
        if len(targets) > 1:
            raise unsupported(model, "with several targets")
        self._read_classes(self._declared[targets[0]] if targets else None)

        declared = [self._declared[name] for name in self.names]
        features = [feature(position, one) for position, one in enumerate(declared)]
        self.categorical_positions = tuple(
            at
            for at, one in enumerate(declared)
            if one.get("optype") != "continuous" or features[at].kind == "string"
        )
        self.levels: list[dict[Any, None]] = [
            dict.fromkeys(_typed(one, value) for value in listed_values(one, "valid"))
            for one in declared
        ]
        codes = (pd.to_numeric(listed_values(one, "missing"), "coerce") for one in declared)
        self.special_values = {at: list(one[np.isfinite(one)]) for at, one in enumerate(codes)}
        functions = root.iterfind("TransformationDictionary/DefineFunction")
        shared = Definitions({text(one, "name"): one for one in functions}, self.levels)
        self._scope = FieldScope(shared, None, dict(zip(self.names, features, strict=True)))
        for one in root.iterfind("TransformationDictionary/DerivedField"):
            self._scope.names[text(one, "name")] = one
        self._columns = FieldColumns(self.names)
        self._rules: dict[str, set[tuple[str, str]]] = {}
        self._is_catboost = root.get("exporter") == "CatBoost"
        # CatBoost leaves out half its defaults. Unless one shows nan_mode Max, all are the same.
        self._missing_fails = self._is_catboost and not model.xpath(
            "boolean(.//Node[@defaultChild = Node[1]/@id])"
        )
        self.sums = self._sums()

    def _read_classes(self, target: Element) -> None:
        self._spelt: list[str] = []
        self.classes: tuple[Any, ...] = ()
        if self._model.get("functionName") != "classification":
            return
        spelt = set(() if target is None else listed_values(target, "valid")) or {
            *self._model.xpath(".//@targetCategory|.//@targetReferenceCategory"),
            *self._model.xpath(".//ScoreDistribution/@value"),
            *self._model.xpath(
                "descendant-or-self::*[@functionName='classification']/Node//@score"
            ),
        }
        if not 2 <= len(spelt) <= MAX_CLASSES:
            raise damaged(self._model, f"needs 2 to {MAX_CLASSES} classes")
        typed = {str(one): str(one) if target is None else _typed(target, one) for one in spelt}
        self._spelt = sorted(typed, key=typed.__getitem__)
        self.classes = tuple(typed[one] for one in self._spelt)

    def _sums(self) -> MarginSums:
        margins, link = self._read(self._model, self._scope)
        fields = [part for margin in margins for part in margin if isinstance(part, PMMLField)]
        columns = self._columns
        columns.required.update(map(columns.add, fields))
        if not columns.fields:
            raise damaged(self._model, "reads none of its fields")
        weights = np.zeros((len(columns.fields), len(margins)))
        trees: list[list[Tree]] = [[] for _ in margins]
        for at, margin in enumerate(margins):
            for part, weight in margin.items():
                if isinstance(part, PMMLField):
                    weights[columns.add(part), at] = weight
                elif part:
                    trees[at].append(replace(part, value=part.value * weight))
        forests = [Forest.of(one or [NO_TREE]) for one in trees] if any(trees) else []
        bias = np.array([margin.get(None, 0.0) for margin in margins])
        has_counts = bool(forests) and all(np.isfinite(one.cover).all() for one in forests)
        linear = weights if fields or not forests else None
        return MarginSums(columns, columns.sources, bias, link, linear, forests, has_counts)

    def _read(self, model: Element, scope: FieldScope, is_vote: bool = False) -> Prediction:
        choice(model, "isScorable", ("true",), "true")
        task = choice(model, "functionName", ("regression", "classification"))
        classes = self._spelt if task == "classification" else []
        if task == "classification" and not classes:
            raise unsupported(model, "that classifies inside a regression")
        scope = self._scope_of(model, scope)
        if model.tag == "TreeModel":
            reader = TreeReader(model, scope, self._columns, classes, is_vote, self._missing_fails)
            prediction = Prediction([{tree: 1.0} for tree in reader.trees()])
        elif is_vote:
            raise unsupported(model, "that votes")
        elif model.tag == "MiningModel":
            prediction = self._combine(child(model, "Segmentation"), scope, classes)
        else:
            prediction = REGRESSIONS[model.tag](model, scope, classes)
        return _rescaled(model, prediction, self._is_catboost)

    def _scope_of(self, model: Element, outer: FieldScope) -> FieldScope:
        """Engines differ on an inner model's own rules for a field, so it may only repeat them."""
        scope = outer if model is self._model else FieldScope(outer.shared, outer)
        for mining in child(model, "MiningSchema"):
            name = text(mining, "name")
            if model is self._model and name in self.names:
                scope.names[name] = treated(scope.names[name], self._declared[name], mining)
                self._rules[name] = set(mining.items())
            for key, value in set(mining.items()) - self._rules.get(name, set()):
                if key in TREATMENTS and value not in ("asIs", "returnInvalid"):
                    raise unsupported(mining, f"with its own {key} inside a segment")
        for one in model.iterfind("LocalTransformations/DerivedField"):
            scope.names[text(one, "name")] = one
        return scope

    def _combine(self, segments: Element, scope: FieldScope, classes: Sequence[str]) -> Prediction:
        method = choice(segments, "multipleModelMethod", METHODS)
        if not (models := [child(one, *MODELS) for one in segments]):
            raise damaged(segments, "is empty")
        if method == "modelChain":
            return self._chain(models, scope, classes)
        parts = [self._read(one, scope, method.endswith("Vote")) for one in models]
        for model, part in zip(models, parts, strict=True):
            if part.link != "identity" or len(part.margins) != (len(classes) or 1):
                raise unsupported(model, f"whose outputs are no sums, under {method!r}")
        is_weighted = method.startswith("weighted")
        shares = np.array([number(one, "weight", 1) if is_weighted else 1.0 for one in segments])
        if not method.lower().endswith("sum"):
            if shares.sum() <= 0:
                raise damaged(segments, "has no weight")
            shares /= shares.sum()
        by_margin = zip(*(part.margins for part in parts), strict=True)
        return Prediction([weighted(zip(shares, one, strict=True)) for one in by_margin])

    def _chain(
        self, models: list[Element], scope: FieldScope, classes: Sequence[str]
    ) -> Prediction:
        for model in models[:-1]:
            prediction = self._read(model, scope)
            for output in model.iterfind("Output/OutputField"):
                try:
                    scope.names[text(output, "name")] = self._output(output, prediction, scope)
                except InputError as refusal:  # it does no harm until a later model reads it
                    scope.names[text(output, "name")] = refusal
        if self._is_catboost and classes and len(models) == 2:
            # Its last tree only tells the sign of the log-odds.
            return prediction._replace(link="logistic")
        if models[-1].get("functionName") != ("classification" if classes else "regression"):
            raise damaged(models[-1], "has another functionName than its chain")
        return self._read(models[-1], scope)

    def _output(self, output: Element, prediction: Prediction, scope: FieldScope) -> Margin:
        """What a later model of a chain reads. It must still be a sum."""
        features = ("predictedValue", "transformedValue", "probability")
        kind = choice(output, "feature", features, "predictedValue")
        if kind == "transformedValue":
            return _linear(child(output, *EXPRESSIONS), scope)
        is_classes = len(prediction.margins) > 1
        if prediction.link != "identity" or is_classes != (kind == "probability"):
            raise unsupported(output, "that passes on a class, or an output after its link")
        at = self._spelt.index(choice(output, "value", self._spelt)) if is_classes else 0
        return prediction.margins[at]


def _linear(element: Element, scope: FieldScope) -> Margin:
    """An expression that shifts, scales or adds the outputs of earlier models."""
    if element.tag == "Constant":
        return {None: literal(element, element.text or "", "double")}
    if element.tag == "FieldRef":
        if isinstance(read := scope.find(element, text(element, "field")), dict):
            return read
    elif element.tag == "Apply" and len(element) == 2:
        function = choice(element, "function", ARITHMETIC)
        left, right = (_linear(one, scope) for one in element)
        if function in "+-":
            return weighted([(1.0, left), (1.0 if function == "+" else -1.0, right)])
        if function == "*" and set(left) == {None}:
            left, right = right, left
        if set(right) == {None} and right[None]:
            return weighted([(right[None] if function == "*" else 1 / right[None], left)])
    raise unsupported(element, "that is not linear in an earlier model's output")


def _rescaled(model: Element, prediction: Prediction, is_catboost: bool) -> Prediction:
    """CatBoost puts the constant of its log-odds here."""
    for target in model.iterfind("Targets/Target"):
        if limits := {"min", "max", "castInteger"} & set(target.attrib):
            raise unsupported(target, f"with {min(limits)}")
        factor, shift = number(target, "rescaleFactor", 1), number(target, "rescaleConstant", 0)
        if (factor, shift) == (1, 0):
            continue
        is_margin = prediction.link == "identity" or is_catboost
        if not is_margin or len(prediction.margins) > 1:
            raise unsupported(target, "that rescales classes, or an output after its link")
        margin = weighted([(factor, prediction.margins[0]), (shift, {None: 1.0})])
        prediction = prediction._replace(margins=[margin])
    return prediction


def _typed(declared: Element, spelt: str) -> Any:
    kind = declared.get("dataType")
    value = literal(declared, spelt, "string" if kind == "string" else "double")
    if kind == "boolean":
        return bool(value)
    return int(value) if kind != "string" and value.is_integer() else value
