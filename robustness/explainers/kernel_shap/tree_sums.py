"""KernelSHAP's fast path: each coalition's mean output, straight from the model's trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustness.explainers.kernel_shap.self_check import reproduces
from robustness.explainers.tree_kernels.leaf_tables import LeafTables
from robustness.explainers.tree_kernels.links import FixedPoint, sum_outputs
from robustness.explainers.tree_kernels.walks import TreeWalks
from robustness.models import Predictor, TreeModel
from robustness.models.trees import Forest, ObliviousTrees

MAX_LEAF = 1e30
MAX_MARGINS = 50_000_000
READ_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class _Work:
    margins: list[np.ndarray]
    outputs: np.ndarray

    @property
    def nbytes(self) -> int:
        return sum(margins.nbytes for margins in self.margins)


class TreeSums:
    """One engine for each margin that the explained output depends on."""

    def __init__(
        self,
        predictor: Predictor,
        background: np.ndarray,
        ensembles: dict[int, Forest | ObliviousTrees],
        coalitions: int,
    ) -> None:
        assert isinstance(predictor.model, TreeModel) and predictor.model.link
        self._predictor, self._model, self._link = predictor, predictor.model, predictor.model.link
        self._background = background
        self._margins = list(ensembles)
        reaches = [trees.reach() for trees in ensembles.values()]
        self._fixed = FixedPoint.covering(
            max(reach.sum() for reach in reaches), len(reaches[0]), self._link
        )
        sources = self._model.input_sources(background.shape[1])
        donors = self._inputs(background)
        self._engines: list[Any] = [
            TreeWalks(trees, sources, self._fixed, donors)
            if isinstance(trees, Forest)
            else LeafTables(trees, sources, self._fixed, donors)
            for trees in ensembles.values()
        ]
        self.path = self._engines[0].path
        self.plan_bytes = 4 * coalitions * sum(map(len, reaches))
        self.is_suited = all(engine.suits(coalitions) for engine in self._engines)
        if self.is_suited:
            self._calibrate()

    def read(self, rows: np.ndarray) -> Iterator[Any]:
        step = max(1, READ_CELLS // rows.shape[1])
        for start in range(0, len(rows), step):
            inputs = self._inputs(rows[start : start + step])
            yield from zip(*(engine.read(inputs) for engine in self._engines), strict=True)

    def plan(self, masks: np.ndarray) -> tuple[int, list[Any]]:
        return len(masks), [engine.plan(masks) for engine in self._engines]

    def evaluate(self, plan: tuple[int, list[Any]], row: Any) -> tuple[np.ndarray, _Work]:
        margins = self._sum_trees(plan, row)
        outputs = self._outputs(margins, plan[0])
        return outputs, _Work(margins, outputs)

    def evaluate_near(
        self, plan: tuple[int, list[Any]], row: Any, work: _Work, neighbour: Any
    ) -> tuple[np.ndarray, _Work]:
        steps = zip(self._engines, plan[1], row, work.margins, neighbour, strict=True)
        shifted = [engine.shift(*arguments) for engine, *arguments in steps]
        if all(new is None for new in shifted):
            return work.outputs, work
        margins = [
            old if new is None else new for old, new in zip(work.margins, shifted, strict=True)
        ]
        outputs = self._outputs(margins, plan[0])
        return outputs, _Work(margins, outputs)

    def _inputs(self, rows: np.ndarray) -> np.ndarray:
        return self._predictor.transform(self._model.tree_inputs, rows)

    def _sum_trees(self, plan: tuple[int, list[Any]], row: Any) -> list[np.ndarray]:
        steps = zip(self._engines, plan[1], row, strict=True)
        return [engine.margins(*arguments) for engine, *arguments in steps]

    def _calibrate(self) -> None:
        """Each library has its own rules for the constant beside the trees, so it is measured."""
        nobody = self.plan(np.zeros((1, self._background.shape[1]), dtype=bool))
        sums = self._sum_trees(nobody, next(self.read(self._background[:1])))
        ours = [
            engine.by_coalition(one)[0] for engine, one in zip(self._engines, sums, strict=True)
        ]
        theirs = self._predictor.transform(self._model.margins, self._background)
        self._bias = (theirs[:, self._margins].T - np.array(ours) * self._fixed.unit).mean(axis=1)
        is_first_of_two = self._model.task == "binary" and self._predictor.target == 0
        to_power = (1 if is_first_of_two else -1) / np.log(2)
        self._slope, self._offset = (
            np.float32(to_power * one) for one in (self._fixed.unit, self._bias[0])
        )

    def _outputs(self, margins: list[np.ndarray], count: int) -> np.ndarray:
        if self._link == "logistic":
            sums = self._engines[0].sum_logistic(margins[0], self._slope, self._offset)
        else:
            pairs = zip(self._engines, margins, strict=True)
            views = [engine.by_coalition(one) for engine, one in pairs]
            sums = sum_outputs(
                views, self._link, self._predictor.target, self._fixed.unit, self._bias
            )
        return sums[:count] / len(self._background)


def checked_tree_sums(
    predictor: Predictor, background: np.ndarray, coalitions: int
) -> TreeSums | None:
    """The fast path, if it can represent the model and reproduces the model's own predictions."""
    model = predictor.model
    if not isinstance(model, TreeModel) or model.link is None:
        return None
    if model.link == "softmax":
        margins = list(range(len(model.classes)))
    else:
        is_shared = model.link == "logistic" and model.task == "binary"
        margins = [0 if is_shared else predictor.target]
    if len(margins) * coalitions * len(background) > MAX_MARGINS:
        return None
    ensembles = {margin: trees for margin in margins if (trees := model.trees(margin))}
    if len(ensembles) < len(margins) or not all(
        np.abs(one.value).max() < MAX_LEAF for one in ensembles.values()
    ):
        return None
    sums = TreeSums(predictor, background, ensembles, coalitions)
    splits = ensembles[margins[0]].splits
    return sums if sums.is_suited and reproduces(sums, predictor, background, splits) else None
