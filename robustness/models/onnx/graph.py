"""An ONNX graph: its inputs, its scores, and a way to get any of its tensors."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from google.protobuf.message import Message

from riskmon_core.errors import InputError
from riskmon_core.levels import label_of
from riskmon_core.limits import MAX_COLUMNS
from robustness.models.base import refuse_several_targets
from robustness.models.columns import to_matrix
from robustness.models.sums import distinct_cells

Feed = dict[str, np.ndarray]
LISTS_OF_LEVELS = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s")
LISTS_OF_CLASSES = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")
REARRANGING = {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}


class GraphInput(NamedTuple):
    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    """Of one row."""


class ONNXGraph:
    def __init__(self, model: onnx.ModelProto, missing_category: str) -> None:
        self._model, graph = model, model.graph
        self.missing_category = missing_category
        self.makers = {name: node for node in graph.node for name in node.output}
        self.constants = {one.name: onnx.numpy_helper.to_array(one) for one in graph.initializer}
        self.inputs = [_input(one) for one in graph.input if one.name not in self.constants]
        self.feature_inputs = [one for one in self.inputs for _ in range(int(np.prod(one.shape)))]
        is_named = len(self.feature_inputs) == len(self.inputs) > 1
        self.names = tuple(one.name for one in self.inputs) if is_named else None
        self.levels = self._find_levels()
        self.output = self._find_output()
        self._scores = self.computing([self.output])
        self.classes = self._find_classes()

    def scores(self, frame: pd.DataFrame) -> np.ndarray:
        return self._scores(self.feed(frame))[self.output]

    def feed(self, frame: pd.DataFrame) -> Feed:
        feed, start = {}, 0
        for name, dtype, shape in self.inputs:
            part = frame.iloc[:, start : (start := start + int(np.prod(shape)))]
            if dtype.kind == "O":
                cells = np.column_stack([self._words(column) for _, column in part.items()])
            else:
                cells = to_matrix(part, {})
            if dtype.kind in "iub":
                if np.isnan(cells).any():
                    raise InputError(
                        f"The ONNX input {name!r} takes whole numbers, and some are missing. Set "
                        "missing_value to the number that production puts in their place."
                    )
                cells = np.rint(cells)
            with np.errstate(over="ignore"):
                feed[name] = cells.astype(dtype, order="C").reshape(-1, *shape)
        return feed

    def any_rows(self) -> Feed:
        """Two rows that the graph takes, from which the shapes of its tensors can be seen."""
        cells = [(self.levels.get(at) or [0])[0] for at in range(len(self.feature_inputs))]
        return self.feed(pd.DataFrame([cells] * 2))

    def before(self, names: Sequence[str]) -> list[onnx.NodeProto]:
        """The nodes that these tensors need, in order."""
        needed, nodes = set(names), []
        for node in reversed(self._model.graph.node):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        return nodes[::-1]

    def computing(self, names: Sequence[str]) -> Callable[[Feed], Feed]:
        """A function from the inputs to the inputs and these tensors."""
        if not (names := [name for name in names if name in self.makers]):
            return lambda feed: feed
        whole = self._model.graph
        outputs = [onnx.ValueInfoProto(name=name) for name in names]
        graph = onnx.helper.make_graph(
            self.before(names), "part", whole.input, outputs, whole.initializer
        )
        for one in graph.input:
            if one.name not in self.constants:  # some exporters fix the number of rows at 1
                one.type.tensor_type.shape.dim[0].dim_param = "rows"
        model = onnx.ModelProto(
            graph=graph,
            ir_version=self._model.ir_version,
            opset_import=self._model.opset_import,
            functions=self._model.functions,
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        return lambda feed: feed | dict(zip(names, session.run(None, feed), strict=True))

    def _words(self, column: pd.Series) -> np.ndarray:
        cells, rows = distinct_cells(column)
        words = (c if isinstance(c, str) or pd.isna(c) else label_of(c) for c in cells.tolist())
        return np.array([self.missing_category if pd.isna(w) else w for w in words], "O")[rows]

    def _find_levels(self) -> dict[int, list[Any]]:
        """By feature, for text and for whatever goes straight into an encoder."""
        features = {one.name: at for at, one in enumerate(self.feature_inputs) if self.names}
        levels: dict[int, list[Any]] = {
            at: [] for at, one in enumerate(self.feature_inputs) if one.dtype.kind == "O"
        }
        for node in self._model.graph.node:
            if node.input and node.input[0] in features:
                position = features[node.input[0]]
                if node.op_type in REARRANGING or node.op_type in ("Gather", "LabelEncoder"):
                    features |= dict.fromkeys(node.output, position)
                if listed := _listed(node, LISTS_OF_LEVELS):
                    levels.setdefault(position, []).extend(listed)
                    features = {n: at for n, at in features.items() if n not in node.output}
        return dict(sorted(levels.items()))

    def _find_output(self) -> str:
        """The probabilities, before a ZipMap makes a dictionary of each row, or the one value."""
        found = []
        for output in self._model.graph.output:
            maker, kind = self.makers.get(output.name), output.type.tensor_type.elem_type
            if maker is not None and maker.op_type == "ZipMap":
                found.append(maker.input[0])
            elif kind in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE):
                found.append(output.name)
        if len(found) != 1:
            raise InputError(
                f"The ONNX model has {len(found)} outputs of scores. Export it with one: the "
                "classes' probabilities, or the predicted value."
            )
        return found[0]

    def _find_classes(self) -> tuple[Any, ...]:
        scores = self._scores(self.any_rows())[self.output].reshape(2, -1)
        if (count := scores.shape[1]) == 1:
            return ()
        for node in reversed(self._model.graph.node):
            if len(labels := _listed(node, LISTS_OF_CLASSES)) == count:
                return tuple(labels)
        if not np.allclose(scores.sum(axis=1), 1, atol=1e-3):
            raise refuse_several_targets()
        return tuple(range(count))


def check_is_plain(model: onnx.ModelProto) -> None:
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL:
            raise InputError(
                "The ONNX model keeps weights in other files, which are not followed. Save it as "
                "one file."
            )
        if isinstance(part, onnx.NodeProto) and any(a.HasField("g") for a in part.attribute):
            raise InputError(
                f"The ONNX model has the operator {part.op_type!r:.80}, which holds a graph of its "
                "own and may never end. Export the model without it."
            )


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    """A list that is stored as a tensor, for its double precision, gets its usual name."""
    found = {}
    for one in node.attribute:
        value = onnx.helper.get_attribute_value(one)
        is_tensor = isinstance(value, onnx.TensorProto)
        found[one.name.removesuffix("_as_tensor")] = (
            onnx.numpy_helper.to_array(value) if is_tensor else value
        )
    return found


def _listed(node: onnx.NodeProto, names: Sequence[str]) -> list[Any]:
    lists = (one for one in node.attribute if one.name in names)
    return [value for one in lists for value in (*one.ints, *map(bytes.decode, one.strings))]


def _parts(message: Any) -> Iterator[Any]:
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _parts(part)


def _input(declared: onnx.ValueInfoProto) -> GraphInput:
    tensor = declared.type.tensor_type
    shape = tuple(one.dim_value for one in tensor.shape.dim)
    if not 0 < len(shape) <= 2 or not all(0 < width <= MAX_COLUMNS for width in shape[1:]):
        raise InputError(
            f"The ONNX input {declared.name!r:.80} is no column, and no matrix of a stated width "
            f"up to {MAX_COLUMNS:,}. Export the model with inputs of shape [None, columns]."
        )
    return GraphInput(
        declared.name, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape[1:]
    )
