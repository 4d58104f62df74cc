"""KernelSHAP's fast path: each coalition's mean output, straight from the model's trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustness.explainers.tree_kernels.leaf_tables import LeafTables
from robustness.explainers.tree_kernels.links import FixedPoint, outputs_for
from robustness.explainers.tree_kernels.walks import TreeWalks
from robustness.models import Predictor
from robustness.models.base import TreeMember
from robustness.models.calibration import Isotonic
from robustness.models.trees import Forest, ObliviousTrees

MAX_LEAF = 1e30
MAX_MARGINS = 50_000_000
READ_CELLS = 1 << 20
COST_A_BYTE = 0.002
"""Of a margin, in a tree of one node. A mixed row meets about the square root of a tree's nodes."""
SINGLE_PRECISION = 2e-7

Ensembles = dict[int, Forest | ObliviousTrees]
"""By margin."""


@dataclass(frozen=True, eq=False)
class _MemberWork:
    margins: list[np.ndarray]
    sums: np.ndarray


@dataclass(frozen=True, eq=False)
class _Work:
    members: list[_MemberWork]

    @property
    def nbytes(self) -> int:
        return sum(one.nbytes for member in self.members for one in (*member.margins, member.sums))


class _Member:
    """One model of trees, with an engine for each margin that the explained output depends on."""

    def __init__(
        self, predictor: Predictor, member: TreeMember, background: np.ndarray, ensembles: Ensembles
    ) -> None:
        self._predictor, self._model = predictor, member.model
        self._outputs = outputs_for(member, predictor.target)
        self._margins = list(ensembles)
        self.splits = ensembles[self._margins[0]].splits
        # A steep isotonic curve magnifies the rounding in XGBoost's own probabilities.
        curves = member.calibration.curves if member.calibration else ()
        slopes = [curve.slopes.max() for curve in curves if isinstance(curve, Isotonic)]
        self.rounding: float = SINGLE_PRECISION * max(slopes, default=0)
        reaches = [trees.reach() for trees in ensembles.values()]
        self.trees = sum(map(len, reaches))
        self._fixed = FixedPoint.covering(
            max(reach.sum() for reach in reaches), len(reaches[0]), self._outputs.steepness
        )
        met = np.sqrt(self.trees * sum(trees.value.size for trees in ensembles.values()))
        self.cost: float = COST_A_BYTE * np.dtype(self._fixed.dtype).itemsize * met
        self.cost += self._outputs.cost * len(ensembles)
        """Of one mixed row, as `Evaluator.cost` counts, on average over rows and neighbours."""
        sources = self._model.input_sources(background.shape[1])
        donors = predictor.transform(self._model.tree_inputs, background)
        self.engines: list[Any] = [
            TreeWalks(trees, sources, self._fixed, donors)
            if isinstance(trees, Forest)
            else LeafTables(trees, sources, self._fixed, donors)
            for trees in ensembles.values()
        ]

    def measure_constants(self, background: np.ndarray, by_donor: bool) -> None:
        """Each library has its own rules for the constant beside the trees, so it is measured."""
        nobody = self.plan(np.zeros((1, background.shape[1]), dtype=bool))
        steps = zip(self.engines, nobody, next(self.read(background[:1])), strict=True)
        ours = np.array(
            [engine.by_coalition(engine.margins(*given))[0] for engine, *given in steps]
        )
        theirs = self._predictor.transform(self._model.margins, background)[:, self._margins].T
        outputs = self._outputs.each if by_donor else self._outputs.summing
        self._sum = outputs(self._fixed.unit, (theirs - ours * self._fixed.unit).mean(axis=1))

    def read(self, rows: np.ndarray) -> Iterator[Any]:
        step = max(1, READ_CELLS // rows.shape[1])
        for start in range(0, len(rows), step):
            inputs = self._predictor.transform(self._model.tree_inputs, rows[start : start + step])
            yield from zip(*(engine.read(inputs) for engine in self.engines), strict=True)

    def plan(self, masks: np.ndarray) -> list[Any]:
        return [engine.plan(masks) for engine in self.engines]

    def evaluate(self, plan: list[Any], row: Any) -> _MemberWork:
        steps = zip(self.engines, plan, row, strict=True)
        margins = [engine.margins(*given) for engine, *given in steps]
        return _MemberWork(margins, self._sum(self.engines[0], margins))

    def evaluate_near(
        self, plan: list[Any], row: Any, work: _MemberWork, neighbour: Any
    ) -> _MemberWork:
        steps = zip(self.engines, plan, row, work.margins, neighbour, strict=True)
        shifted = [engine.shift(*given) for engine, *given in steps]
        if all(new is None for new in shifted):
            return work
        margins = [
            old if new is None else new for old, new in zip(work.margins, shifted, strict=True)
        ]
        return _MemberWork(margins, self._sum(self.engines[0], margins))


class TreeSums:
    """The mean over a model's members: itself alone, or the folds of a calibrated one."""

    def __init__(
        self, members: list[_Member], donors: int, coalitions: int, by_donor: bool
    ) -> None:
        self._members, self._summed = members, 1 if by_donor else donors
        self.splits = members[0].splits
        self.path = members[0].engines[0].path
        self.rounding = max(member.rounding for member in members) / len(members)
        self.plan_bytes = 4 * coalitions * sum(member.trees for member in members)
        self.cost = coalitions * donors * sum(member.cost for member in members)

    def read(self, rows: np.ndarray) -> Iterator[Any]:
        return zip(*(member.read(rows) for member in self._members), strict=True)

    def plan(self, masks: np.ndarray) -> tuple[int, list[Any]]:
        return len(masks), [member.plan(masks) for member in self._members]

    def evaluate(self, plan: tuple[int, list[Any]], row: Any) -> tuple[np.ndarray, _Work]:
        return self._mean(list(map(_Member.evaluate, self._members, plan[1], row)), plan[0])

    def evaluate_near(
        self, plan: tuple[int, list[Any]], row: Any, work: _Work, neighbour: Any
    ) -> tuple[np.ndarray, _Work]:
        works = map(_Member.evaluate_near, self._members, plan[1], row, work.members, neighbour)
        return self._mean(list(works), plan[0])

    def _mean(self, works: list[_MemberWork], count: int) -> tuple[np.ndarray, _Work]:
        total = np.add.reduce([work.sums[:count] for work in works])
        return total / (len(works) * self._summed), _Work(works)


def tree_sums(
    predictor: Predictor, background: np.ndarray, coalitions: int, by_donor: bool = False
) -> TreeSums | None:
    """If it can represent the model. `by_donor` leaves out the mean over the background."""
    members = predictor.model.tree_members
    needed = [member.needed_margins(predictor.target) for member in members]
    if not members or sum(map(len, needed)) * coalitions * len(background) > MAX_MARGINS:
        return None
    built = []
    for member, margins in zip(members, needed, strict=True):
        ensembles = {
            margin: trees for margin in margins if (trees := member.model.stored_trees(margin))
        }
        if len(ensembles) < len(margins) or not all(
            np.abs(one.value).max() < MAX_LEAF for one in ensembles.values()
        ):
            return None
        built.append(_Member(predictor, member, background, ensembles))
        if not all(engine.suits(coalitions) for engine in built[-1].engines):
            return None
        built[-1].measure_constants(background, by_donor)
    return TreeSums(built, len(background), coalitions, by_donor)
