"""KernelSHAP for a vote or a stack, whose members give their outputs for every mixed row."""

from collections.abc import Iterator

import numpy as np

from robustness.explainers.kernel_shap.additive_sums import MAX_TABLE_BYTES, Terms
from robustness.explainers.kernel_shap.member_sums import MemberSums
from robustness.explainers.kernel_shap.self_check import Evaluator, reproduces
from robustness.models import Predictor

COST_A_UNIT, COST_A_MEMBER = 10.0, 10.0
"""Of one mixed row, as `Evaluator.cost` counts."""


_Plan = tuple[np.ndarray, list[np.ndarray]]
"""The masks, and each member's sums of the donors' terms outside them."""


class AdditiveOutputs:
    """As `AdditiveSums`, but with the output of each coalition and donor."""

    path, rounding = "additive", 0.0

    def __init__(self, predictor: Predictor, background: np.ndarray, coalitions: int) -> None:
        self._predictor, self._donors = predictor, predictor.terms(background)
        cells = coalitions * len(background) * sum(terms.shape[2] for terms in self._donors)
        self.plan_bytes, self.cost = 8 * cells, COST_A_UNIT * cells
        if self.plan_bytes > MAX_TABLE_BYTES:
            raise ValueError("The table of the donors' terms is too large.")

    def read(self, rows: np.ndarray) -> Iterator[Terms]:
        return zip(*self._predictor.terms(rows), strict=True)

    def plan(self, masks: np.ndarray) -> _Plan:
        taken = masks.astype(float)
        return taken, [np.tensordot(1 - taken, terms, (1, 1)) for terms in self._donors]

    def evaluate(self, plan: _Plan, row: Terms) -> tuple[np.ndarray, None]:
        (taken, tables), model = plan, self._predictor.model
        outputs = [
            member.outputs(member.margins(outside + (taken @ terms + member.bias)[:, None]))
            for member, outside, terms in zip(model.additive, tables, row, strict=True)
        ]
        return np.mean([one[..., self._predictor.target] for one in outputs], axis=0), None

    def evaluate_near(
        self, plan: _Plan, row: Terms, work: None, neighbour: Terms
    ) -> tuple[np.ndarray, None]:
        return self.evaluate(plan, neighbour)


def checked_blend(
    predictor: Predictor, background: np.ndarray, coalitions: int
) -> Evaluator | None:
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
    blend = MemberSums("members", members, lambda outputs: predictor.blended(outputs).mean(axis=1))
    blend.cost += COST_A_MEMBER * len(members) * coalitions * len(background)
    return blend if members and reproduces(blend, predictor, background) else None
