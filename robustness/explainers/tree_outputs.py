"""The outputs of calibrated trees for very many rows, straight from the trees."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from riskmon_core.progress import advance
from robustness.models import Predictor
from robustness.models.base import TreeMember

MIN_NODES = 10_000
"""A smaller model has predicted the rows itself before the kernel is compiled."""
TOLERANCE = 1e-6

Output = Callable[[np.ndarray], np.ndarray]


def quickest_output(predictor: Predictor, rows: np.ndarray, outputs: np.ndarray) -> Output:
    """`predictor.output`, or a stand-in that gives the model's own `outputs` for these `rows`."""
    members = predictor.model.tree_members
    if not members or not all(member.calibration for member in members):
        return predictor.output
    with suppress(LookupError, ValueError):
        folds = [_Fold(predictor, member) for member in members]
        if sum(fold.nodes for fold in folds) >= MIN_NODES:
            parts = [fold.output(rows[:1]) for fold in folds]

            def output(matrix: np.ndarray) -> np.ndarray:
                return np.mean([part(matrix) for part in parts], axis=0)

            if np.abs(output(rows) - outputs).max() <= TOLERANCE:
                return output
    return predictor.output


class _Fold:
    def __init__(self, predictor: Predictor, member: TreeMember) -> None:
        self._predictor, self._member, self._model = predictor, member, member.model
        self._margins = member.needed_margins(predictor.target)
        self._forests = [one for one in map(self._model.forest, self._margins) if one]
        if len(self._forests) < len(self._margins):
            raise ValueError("The kernel reads no oblivious trees.")
        self.nodes = sum(len(forest.value) for forest in self._forests)

    def output(self, row: np.ndarray) -> Output:
        """Each library has its own rules for the constant beside the trees: `row` measures it."""
        descents, transform = (
            list(map(self._model.descent, self._margins)),
            self._predictor.transform,
        )

        def sums(matrix: np.ndarray) -> np.ndarray:
            advance(0)
            inputs = transform(self._model.tree_inputs, matrix)
            return np.array([descent.margins(inputs) for descent in descents])

        constants = transform(self._model.margins, row)[:, self._margins].T - sums(row)
        return lambda matrix: self._member.outputs(sums(matrix) + constants, self._predictor.target)
