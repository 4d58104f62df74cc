"""KernelSHAP for a vote or a stack, whose members give their outputs for every mixed row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustness.explainers.kernel_shap.additive_sums import MAX_TABLE_BYTES
from robustness.explainers.kernel_shap.self_check import Evaluator, reproduces
from robustness.models import Predictor

COST_A_UNIT, COST_A_MEMBER = 10.0, 10.0
"""Of one mixed row, as `Evaluator.cost` counts."""


@dataclass(frozen=True, eq=False)
class _Works:
    members: list[Any]

    @property
    def nbytes(self) -> int:
        return sum(work.nbytes for work in self.members if work is not None)


class AdditiveOutputs:
    """As `AdditiveSums`, but with the output of each coalition and donor."""

    path, rounding = "additive", 0.0

    def __init__(self, predictor: Predictor, background: np.ndarray, coalitions: int) -> None:
        self._predictor, self._donors = predictor, predictor.terms(background)
        cells = coalitions * len(background) * sum(terms.shape[2] for terms in self._donors)
        self.plan_bytes, self.cost = 8 * cells, COST_A_UNIT * cells
        if self.plan_bytes > MAX_TABLE_BYTES:
            raise ValueError("The table of the donors' terms is too large.")

    def read(self, rows: np.ndarray) -> Iterator[Any]:
        return zip(*self._predictor.terms(rows), strict=True)

    def plan(self, masks: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        taken = masks.astype(float)
        return taken, [np.tensordot(1 - taken, terms, (1, 1)) for terms in self._donors]

    def evaluate(self, plan: Any, row: Any) -> tuple[np.ndarray, None]:
        (taken, tables), model = plan, self._predictor.model
        outputs = [
            member.outputs(member.margins(outside + (taken @ terms + member.bias)[:, None]))
            for member, outside, terms in zip(model.additive, tables, row, strict=True)
        ]
        return np.mean([one[..., self._predictor.target] for one in outputs], axis=0), None

    def evaluate_near(self, plan: Any, row: Any, work: Any, neighbour: Any) -> tuple[Any, None]:
        return self.evaluate(plan, neighbour)


class BlendSums:
    path = "members"

    def __init__(self, predictor: Predictor, members: list[Evaluator], mixed_rows: int) -> None:
        self._predictor, self._members = predictor, members
        self.plan_bytes = sum(member.plan_bytes for member in members)
        self.rounding = sum(member.rounding for member in members)
        self.cost = sum(member.cost + COST_A_MEMBER * mixed_rows for member in members)

    def read(self, rows: np.ndarray) -> Iterator[Any]:
        return zip(*(member.read(rows) for member in self._members), strict=True)

    def plan(self, masks: np.ndarray) -> list[Any]:
        return [member.plan(masks) for member in self._members]

    def evaluate(self, plan: list[Any], row: Any) -> tuple[np.ndarray, _Works]:
        steps = zip(self._members, plan, row, strict=True)
        return self._mean([member.evaluate(*given) for member, *given in steps])

    def evaluate_near(
        self, plan: list[Any], row: Any, work: _Works, neighbour: Any
    ) -> tuple[np.ndarray, _Works]:
        steps = zip(self._members, plan, row, work.members, neighbour, strict=True)
        return self._mean([member.evaluate_near(*given) for member, *given in steps])

    def _mean(self, found: list[tuple[np.ndarray, Any]]) -> tuple[np.ndarray, _Works]:
        outputs, works = zip(*found, strict=True)
        return self._predictor.blended(outputs).mean(axis=1), _Works(list(works))


def checked_blend(
    predictor: Predictor, background: np.ndarray, coalitions: int
) -> BlendSums | None:
    """If every member has a short cut, and together they reproduce the model's predictions."""
    members: list[Evaluator] = []
    for member in predictor.members:
        if member.model.additive:
            members.append(AdditiveOutputs(member, background, coalitions))
            continue
        from robustness.explainers.kernel_shap.tree_sums import tree_sums

        if not (sums := tree_sums(member, background, coalitions, by_donor=True)):
            return None
        members.append(sums)
    blend = BlendSums(predictor, members, coalitions * len(background))
    return blend if members and reproduces(blend, predictor, background) else None
