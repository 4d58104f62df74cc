"""The outputs of calibrated or exported trees for very many rows, straight from the trees."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from riskmon_core.progress import advance
from robustness.models import Predictor
from robustness.models.base import TreeMember
from robustness.models.onnx import ONNXModel

MIN_NODES = 10_000
"""A smaller model has predicted the rows itself before the kernel is compiled."""
TOLERANCE = 1e-6

Output = Callable[[np.ndarray], np.ndarray]


def quickest_output(predictor: Predictor, rows: np.ndarray, outputs: np.ndarray) -> Output:
    """`predictor.output`, or a stand-in that gives the model's own `outputs` for these `rows`."""
    members = predictor.model.tree_members
    is_slow = isinstance(predictor.model, ONNXModel) or all(one.calibration for one in members)
    if not members or not is_slow:
        return predictor.output
    with suppress(LookupError, ValueError):
        if sum(len(forest.value) for forest in predictor.forests) >= max(MIN_NODES, 1):
            folds = [_fold(predictor, member, rows[:1]) for member in members]

            def output(matrix: np.ndarray) -> np.ndarray:
                return np.mean([fold(matrix) for fold in folds], axis=0)

            if np.abs(output(rows) - outputs).max() <= TOLERANCE:
                return output
    return predictor.output


def _fold(predictor: Predictor, member: TreeMember, row: np.ndarray) -> Output:
    """Each library has its own rules for the constant beside the trees: `row` measures it."""
    model, needed = member.model, member.needed_margins(predictor.target)

    def sums(matrix: np.ndarray) -> np.ndarray:
        advance(0)
        inputs = predictor.transform(model.tree_inputs, matrix)
        return np.array([model.descent(margin).margins(inputs) for margin in needed])

    constants = predictor.transform(model.margins, row)[:, needed].T - sums(row)
    return lambda matrix: member.outputs(sums(matrix) + constants, predictor.target)
