"""KernelSHAP's fast path: each coalition's mean output, straight from the model's trees."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from robustness.explainers.kernel_shap.member_sums import MemberSums, Works
from robustness.explainers.tree_kernels.leaf_tables import LeafTables, State, TablePlan
from robustness.explainers.tree_kernels.links import FixedPoint, outputs_for
from robustness.explainers.tree_kernels.walks import TreeWalks, WalkPlan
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


_Plan = tuple[int, list[WalkPlan | TablePlan]]
"""The number of coalitions, and each engine's plan."""
_Row = tuple[np.ndarray | State, ...]
_Work = Works[np.ndarray]
"""Each engine's margins, and last the sums of the outputs."""


class _Member:
    """One model of trees, with an engine for each margin that the explained output depends on."""

    def __init__(
        self,
        predictor: Predictor,
        member: TreeMember,
        background: np.ndarray,
        ensembles: Ensembles,
        coalitions: int,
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
        n_trees = sum(map(len, reaches))
        self.plan_bytes = 4 * coalitions * n_trees
        self._fixed = FixedPoint.covering(
            max(reach.sum() for reach in reaches), len(reaches[0]), self._outputs.steepness
        )
        met = np.sqrt(n_trees * sum(trees.value.size for trees in ensembles.values()))
        # On average over rows and neighbours.
        a_mixed_row = COST_A_BYTE * np.dtype(self._fixed.dtype).itemsize * met
        a_mixed_row += self._outputs.cost * len(ensembles)
        self.cost: float = coalitions * len(background) * a_mixed_row
        sources = self._model.input_sources(background.shape[1])
        donors = predictor.transform(self._model.tree_inputs, background)
        self.engines: list[Any] = [
            TreeWalks(trees, sources, self._fixed, donors)
            if isinstance(trees, Forest)
            else LeafTables(trees, sources, self._fixed, donors)
            for trees in ensembles.values()
        ]
        self.path: str = self.engines[0].path

    def measure_constants(self, background: np.ndarray, by_donor: bool) -> None:
        """Each library has its own rules for the constant beside the trees, so it is measured."""
        nobody = self.plan(np.zeros((1, background.shape[1]), dtype=bool))[1]
        steps = zip(self.engines, nobody, next(self.read(background[:1])), strict=True)
        ours = np.array(
            [engine.by_coalition(engine.margins(*given))[0] for engine, *given in steps]
        )
        theirs = self._predictor.transform(self._model.margins, background)[:, self._margins].T
        outputs = self._outputs.each if by_donor else self._outputs.summing
        self._sum = outputs(self._fixed.unit, (theirs - ours * self._fixed.unit).mean(axis=1))

    def read(self, rows: np.ndarray) -> Iterator[_Row]:
        step = max(1, READ_CELLS // rows.shape[1])
        for start in range(0, len(rows), step):
            inputs = self._predictor.transform(self._model.tree_inputs, rows[start : start + step])
            yield from zip(*(engine.read(inputs) for engine in self.engines), strict=True)

    def plan(self, masks: np.ndarray) -> _Plan:
        return len(masks), [engine.plan(masks) for engine in self.engines]

    def evaluate(self, plan: _Plan, row: _Row) -> tuple[np.ndarray, _Work]:
        steps = zip(self.engines, plan[1], row, strict=True)
        return self._summed([engine.margins(*given) for engine, *given in steps], plan[0])

    def evaluate_near(
        self, plan: _Plan, row: _Row, work: _Work, neighbour: _Row
    ) -> tuple[np.ndarray, _Work]:
        *margins, sums = work
        steps = zip(self.engines, plan[1], row, margins, neighbour, strict=True)
        shifted = [engine.shift(*given) for engine, *given in steps]
        if all(new is None for new in shifted):
            return sums, work
        pairs = zip(margins, shifted, strict=True)
        return self._summed([old if new is None else new for old, new in pairs], plan[0])

    def _summed(self, margins: list[np.ndarray], count: int) -> tuple[np.ndarray, _Work]:
        sums = self._sum(self.engines[0], margins)[:count]
        return sums, Works([*margins, sums])


class TreeSums(MemberSums[_Plan, _Row, _Work]):
    """The mean over a model's members: itself alone, or the folds of a calibrated one."""

    def __init__(self, members: list[_Member], summed_donors: int) -> None:
        count = len(members) * summed_donors
        super().__init__(members[0].path, members, lambda sums: np.add.reduce(sums) / count)
        self.splits = members[0].splits
        self.rounding = max(member.rounding for member in members) / len(members)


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
        built.append(_Member(predictor, member, background, ensembles, coalitions))
        if not all(engine.suits(coalitions) for engine in built[-1].engines):
            return None
        built[-1].measure_constants(background, by_donor)
    return TreeSums(built, 1 if by_donor else len(background))
