"""A TreeModel as binary trees. A node with several children becomes a chain of splits."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from robustness.models.pmml.document import (
    PREDICATES,
    Element,
    child,
    choice,
    damaged,
    number,
    text,
    unsupported,
)
from robustness.models.pmml.expressions import FieldScope
from robustness.models.pmml.fields import FieldColumns, derive, literal, numeric
from robustness.models.trees import LEAF, Tree

STRATEGIES = (
    *("none", "defaultChild", "lastPrediction"),
    *("nullPrediction", "weightedConfidence", "aggregateNodes"),
)
ORDERINGS = ("greaterThan", "greaterOrEqual", "lessThan", "lessOrEqual")


class _Test(NamedTuple):
    column: int
    threshold: float
    codes: tuple[int, ...] | None
    is_negated: bool


class TreeReader:
    def __init__(
        self,
        model: Element,
        scope: FieldScope,
        columns: FieldColumns,
        classes: Sequence[str],
        is_vote: bool,
        missing_fails: bool,
    ) -> None:
        self._scope, self._columns, self._classes, self._is_vote = scope, columns, classes, is_vote
        self._root, self._missing_fails = child(model, "Node"), missing_fails
        self._strategy = choice(model, "missingValueStrategy", STRATEGIES, "none")
        endings = ("returnNullPrediction", "returnLastPrediction")
        self._keeps_last = choice(model, "noTrueChildStrategy", endings, endings[0]) == endings[1]
        self._nodes: list[tuple[Any, ...]] = []
        """Children before their parent: where to go, the split, the values and the cover."""
        self._nothing = [0.0] * (len(classes) or 1)

    def trees(self) -> list[Tree]:
        """One for each class, or just one. NaN is a value or a cover that the file lacks."""
        if (predicate := child(self._root, *PREDICATES)).tag != "True":
            raise unsupported(predicate, "at the root of a tree")
        self._read(self._root)
        fails, holds, tests, if_missing, values, cover = zip(*reversed(self._nodes), strict=True)
        children = np.array([fails, holds]).T
        children = np.where(children == LEAF, LEAF, len(tests) - 1 - children)
        column, threshold, codes, _ = zip(*tests, strict=True)
        splits = np.array(column), np.array(threshold), np.array(if_missing)
        sets = {node: one for node, one in enumerate(codes) if one is not None}
        return [Tree(children, *splits, one, np.array(cover), sets) for one in np.array(values).T]

    def _read(self, node: Element) -> int:
        below = list(node.iterchildren("Node"))
        count = number(node, "recordCount") if "recordCount" in node.attrib else math.nan
        if not below:
            return self._leaf(self._values(node), count)
        ways, otherwise = [], None
        for one in below:
            predicate = child(one, *PREDICATES)
            if predicate.tag == "True":
                otherwise = one
                break
            if predicate.tag != "False":
                ways.append((self._test(predicate), one))
        if otherwise is None and self._ends_in_opposites([test for test, _ in ways]):
            test, otherwise = ways.pop()
            if self._strategy == "none":
                self._columns.required.add(test.column)
        default = self._default(node, [test.column for test, _ in ways], below)
        starts = [self._read(one) for _, one in ways]
        if otherwise is not None:
            rest = self._read(otherwise)
        else:
            left = count - sum(self._nodes[start][-1] for start in starts)
            values = self._values(node) if self._keeps_last else [math.nan] * len(self._nothing)
            rest = self._leaf(values, left if left >= 0 else math.nan)
        for (test, one), start in zip(reversed(ways), reversed(starts), strict=True):
            rest = self._split(test, start, rest, one is default)
            if self._strategy == "lastPrediction":
                is_missing = derive(node, "boolean", pd.isna, self._columns.fields[test.column])
                gap = _Test(self._columns.add(is_missing), 0.5, None, False)
                rest = self._split(gap, self._leaf(self._values(node), 0 * count), rest, False)
        if not math.isclose(self._nodes[rest][-1], count, rel_tol=1e-4):  # they are no counts
            self._nodes[rest] = (*self._nodes[rest][:-1], math.nan)
        return rest

    def _ends_in_opposites(self, tests: list[_Test]) -> bool:
        """Whether every row that comes so far takes one of the last two ways."""
        if len(tests) < 2 or (self._strategy == "none" and self._keeps_last):
            return False
        return tests[-1][:3] == tests[-2][:3] and tests[-1].is_negated != tests[-2].is_negated

    def _default(self, node: Element, columns: list[int], below: list[Element]) -> Element:
        """The child for a missing value, if there is one."""
        if self._strategy == "defaultChild" and "defaultChild" in node.attrib:
            named = [one for one in below if one.get("id") == node.get("defaultChild")]
            if not named:
                raise damaged(node, "has a defaultChild that is none of its children")
            if len(set(columns)) > 1:
                raise unsupported(node, "with a defaultChild among tests of several fields")
            return named[0]
        if self._strategy not in ("none", "lastPrediction") and not self._missing_fails:
            self._columns.required.update(columns)
        return None

    def _test(self, predicate: Element) -> _Test:
        if (operator := predicate.get("operator")) in ORDERINGS:
            of = numeric(predicate, self._scope.named(predicate))
            value = literal(predicate, text(predicate, "value"), of.kind)
            if math.isnan(value):
                raise damaged(predicate, "needs a number as its value")
            if operator in ("greaterOrEqual", "lessThan"):
                value = math.nextafter(value, -math.inf)
            return _Test(self._columns.add(of), value, None, operator.startswith("less"))
        if members := self._scope.members(predicate):
            column, codes = self._columns.add_codes(predicate, *members[:2])
            return _Test(column, 0.0, codes, members[2])
        return _Test(self._columns.add(self._scope.predicate(predicate)), 0.5, None, False)

    def _values(self, node: Element) -> list[float]:
        if not self._classes:
            return [number(node, "score")]
        shares = dict.fromkeys(self._classes, 0.0)
        for one in () if self._is_vote else node.iterchildren("ScoreDistribution"):
            share = number(one, "probability" if "probability" in one.attrib else "recordCount")
            shares[text(one, "value")] = share
        if not any(shares.values()):
            shares[text(node, "score")] = 1.0
        if len(shares) > len(self._classes) or min(shares.values()) < 0:
            raise damaged(node, "has a class that the target lacks, or a share below 0")
        total = sum(shares.values())
        return [share / total for share in shares.values()]

    def _leaf(self, values: list[float], cover: float) -> int:
        self._nodes.append((LEAF, LEAF, (0, 0.0, None, False), False, values, cover))
        return len(self._nodes) - 1

    def _split(self, test: _Test, taken: int, other: int, takes_missing: bool) -> int:
        ways = (taken, other) if test.is_negated else (other, taken)
        cover = self._nodes[taken][-1] + self._nodes[other][-1]
        self._nodes.append((*ways, test, takes_missing != test.is_negated, self._nothing, cover))
        return len(self._nodes) - 1
