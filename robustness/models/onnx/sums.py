"""The trees or the linear model inside an ONNX graph, for the short cuts."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd

from robustness.models.calibration import Link
from robustness.models.onnx.graph import REARRANGING, ONNXGraph, attributes, check_is_plain
from robustness.models.sums import MarginSums
from robustness.models.trees import LEAF, Forest, Tree, check_nodes
from robustness.models.trial import try_apart

LINKS: dict[Any, Link] = {b"NONE": "identity", b"LOGISTIC": "logistic", b"SOFTMAX": "softmax"}
LINKS |= {"Sigmoid": "logistic", "Softmax": "softmax", "Exp": "exp"}
CELL_BY_CELL = REARRANGING | {
    *("Scaler", "Imputer", "Binarizer", "LabelEncoder", "OneHotEncoder", "Where", "Clip"),
    *("Add", "Sub", "Mul", "Div", "Pow", "Neg", "Abs", "Log", "Exp", "Sqrt", "Min", "Max"),
    *("IsNaN", "Not", "And", "Or", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
}
MIXED = -1
"""The source of a column that several features, or an unknown operator, went into."""


class ReadONNX(ONNXGraph):
    """It reaches another process as the file's bytes."""

    def __init__(self, content: bytes, missing_category: str = "nan") -> None:
        super().__init__(onnx.load_model_from_string(content), missing_category)
        self._content = content

    @classmethod
    def of(cls, path: Path) -> "ReadONNX":
        check_is_plain(onnx.load_model_from_string(content := path.read_bytes()))
        try_apart("onnxruntime", path)
        return cls(content)

    def with_missing_category(self, word: str) -> "ReadONNX":
        return self if word == self.missing_category else ReadONNX(self._content, word)

    def __reduce__(self) -> tuple[Any, ...]:
        return ReadONNX, (self._content, self.missing_category)

    @property
    def ends_in_sigmoid(self) -> bool:
        return self._maker(self.output).op_type == "Sigmoid"

    @cached_property
    def sums(self) -> MarginSums | None:
        """Whatever is not as expected only rules out the short cuts."""
        with suppress(Exception):
            return self._read_sums()
        return None

    def _maker(self, name: str) -> onnx.NodeProto:
        while (node := self.makers[name]).op_type in REARRANGING or node.op_type == "Normalizer":
            name = node.input[0]
        return node

    def _read_sums(self) -> MarginSums | None:
        node, last_link, bias = self._maker(self.output), None, np.zeros(1)
        if node.op_type in LINKS:
            node, last_link = self._maker(node.input[0]), LINKS[node.op_type]
        if node.op_type == "Add":
            node, bias = self._maker(node.input[0]), self.constants[node.input[1]].ravel()
        given, weights, forests = attributes(node), None, []
        link = last_link or LINKS[given.get("post_transform", b"NONE")]
        sources = self._sources(node.input[0])
        if node.op_type in ("TreeEnsembleClassifier", "TreeEnsembleRegressor"):
            forests = _forests(given, len(sources), len(self.classes))
            bias = bias + given.get("base_values", 0.0)
        elif node.op_type in ("LinearClassifier", "LinearRegressor"):
            weights = np.reshape(given["coefficients"], (-1, len(sources))).T
            bias = bias + given.get("intercepts", 0.0)
        elif node.op_type in ("MatMul", "Gemm"):
            weights = self.constants[node.input[1]].astype(float)
            weights = (weights.T if given.get("transB") else weights).reshape(len(sources), -1)
            bias = bias + sum(self.constants[name].ravel() for name in node.input[2:])
        if MIXED in sources or (weights is None and not forests):
            return None
        if len(self.classes) == 2 and link == "logistic":  # the first class's margin is opposite
            weights, forests, bias = None if forests else weights[:, -1:], forests[-1:], bias[-1:]  # type: ignore[index]
        elif len(self.classes) == 2 and len(forests) == 1:  # a forest's share of the second class
            forests = [replace(forests[0], value=-forests[0].value), *forests]
            bias = np.array([1 - bias[-1], bias[-1]])
        count = len(forests) if weights is None else weights.shape[1]
        if weights is not None and self.classes and link == "identity":
            return None
        name, compute = node.input[0], self.computing(node.input[:1])

        def columns(frame: pd.DataFrame) -> np.ndarray:
            return compute(self.feed(frame))[name].reshape(len(frame), -1).astype(float)

        return MarginSums(columns, sources, np.broadcast_to(bias, count), link, weights, forests)

    def _sources(self, name: str) -> np.ndarray:
        """The feature behind each column of a tensor, followed node by node from the inputs."""
        nodes = self.before([name])
        tensors = self.computing([one for node in nodes for one in node.output])(self.any_rows())
        features = np.array([one.name for one in self.feature_inputs])
        sources = {one.name: np.flatnonzero(features == one.name) for one in self.inputs}
        for node in nodes:
            if not (read := [sources[one] for one in node.input if one in sources]):
                continue
            first, joined = read[0], np.concatenate(read)
            for output in node.output:
                width = tensors[output].size // 2
                is_aligned = all(np.array_equal(first, one) for one in read)
                found = np.full(width, joined[0] if (joined == joined[0]).all() else MIXED)
                if node.op_type == "Concat":
                    found = joined
                elif node.op_type in ("Gather", "ArrayFeatureExtractor"):
                    found = (
                        first[(self.constants | tensors)[node.input[1]].ravel()]
                        if np.ptp(first)
                        else found
                    )
                elif node.op_type in CELL_BY_CELL and is_aligned:
                    found = first.repeat(width // len(first))
                sources[output] = found if len(found) == width else np.full(width, MIXED)
        return sources[name]


def _forests(given: dict[str, Any], width: int, n_classes: int) -> list[Forest]:
    """One for each class that has weights. The file has no counts of rows."""
    kind = "class" if "class_ids" in given else "target"
    tree_ids, modes = np.array(given["nodes_treeids"]), np.array(given["nodes_modes"], "S")
    index = pd.Index((tree_ids << 32) + given["nodes_nodeids"])

    def places(trees: Any, nodes: Any) -> np.ndarray:
        return index.get_indexer((np.array(trees) << 32) + nodes)

    # Our splits ask whether a value is above a threshold, or is one of some codes.
    is_opposite = np.isin(modes, (b"BRANCH_LEQ", b"BRANCH_LT", b"BRANCH_NEQ"))
    on_code = np.isin(modes, (b"BRANCH_EQ", b"BRANCH_NEQ"))
    threshold = np.array(given["nodes_values"], float)
    includes_it = np.isin(modes, (b"BRANCH_LT", b"BRANCH_GTE"))
    threshold[includes_it] = np.nextafter(threshold[includes_it], -np.inf)
    is_missing_true = np.array(given.get("nodes_missing_value_tracks_true", 0), bool)
    if_missing = (is_missing_true | (modes == b"BRANCH_NEQ")) != is_opposite
    ways = np.column_stack(
        [places(tree_ids, given[f"nodes_{w}nodeids"]) for w in ("false", "true")]
    )
    ways[is_opposite] = ways[is_opposite, ::-1]
    column, margins = np.array(given["nodes_featureids"]), np.array(given[f"{kind}_ids"])
    values = np.zeros((n_classes if n_classes > 2 else margins.max() + 1, len(modes)))
    leaves = places(given[f"{kind}_treeids"], given[f"{kind}_nodeids"])
    np.add.at(values, (margins, leaves), given[f"{kind}_weights"])
    starts = np.flatnonzero(np.diff(tree_ids, prepend=-1))
    if given.get("aggregate_function") == b"AVERAGE":
        values /= len(starts)
    trees: list[list[Tree]] = [[] for _ in values]
    for start, end in zip(starts, [*starts[1:], len(modes)], strict=True):
        at = slice(start, end)
        children = np.where(modes[at, None] == b"LEAF", LEAF, ways[at] - start)
        codes = _joined_sets(children, column[at], threshold[at], on_code[at])
        check_nodes(children, column[at], width)
        splits = column[at], threshold[at], if_missing[at]
        for found, value in zip(trees, values[:, at], strict=True):
            if value.any() or not found:
                found.append(Tree(children, *splits, value, np.ones(end - start), codes))
    return list(map(Forest.of, trees))


def _joined_sets(
    children: np.ndarray, column: np.ndarray, value: np.ndarray, on_code: np.ndarray
) -> dict[int, list[int]]:
    """LightGBM's set of codes is written as a run of tests that lead to one node.

    Each run becomes its first split, and the others become leaves that no row reaches.
    """
    codes = {int(node): [int(value[node])] for node in np.flatnonzero(on_code)}
    for node in reversed(list(codes)):
        after = children[node, 0]
        is_alike = column[after] == column[node] and children[after, 1] == children[node, 1]
        if after in codes and is_alike:
            codes[node] += codes.pop(after)
            children[node, 0], children[after] = children[after, 0], LEAF
    return codes
