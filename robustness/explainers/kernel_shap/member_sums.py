"""An evaluator made of others: the folds of a calibrated model, or the members of a vote."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic

import numpy as np

from robustness.explainers.kernel_shap.self_check import Evaluator, Plan, Row, Work


class Works(list[Work]):
    @property
    def nbytes(self) -> int:
        return sum(getattr(work, "nbytes", 0) for work in self)


class MemberSums(Generic[Plan, Row, Work]):
    def __init__(
        self,
        path: str,
        members: Sequence[Evaluator[Plan, Row, Work]],
        combine: Callable[[Sequence[np.ndarray]], np.ndarray],
    ) -> None:
        self.path, self._members, self._combine = path, members, combine
        self.plan_bytes = sum(member.plan_bytes for member in members)
        self.rounding = sum(member.rounding for member in members)
        self.cost = sum(member.cost for member in members)

    def read(self, rows: np.ndarray) -> Iterator[Sequence[Row]]:
        return zip(*(member.read(rows) for member in self._members), strict=True)

    def plan(self, masks: np.ndarray) -> list[Plan]:
        return [member.plan(masks) for member in self._members]

    def evaluate(self, plan: list[Plan], row: Sequence[Row]) -> tuple[np.ndarray, Works[Work]]:
        steps = zip(self._members, zip(plan, row, strict=True), strict=True)
        outputs, works = zip(*(one.evaluate(*given) for one, given in steps), strict=True)
        return self._combine(outputs), Works(works)

    def evaluate_near(
        self, plan: list[Plan], row: Sequence[Row], work: Works[Work], neighbour: Sequence[Row]
    ) -> tuple[np.ndarray, Works[Work]]:
        steps = zip(self._members, zip(plan, row, work, neighbour, strict=True), strict=True)
        outputs, works = zip(*(one.evaluate_near(*given) for one, given in steps), strict=True)
        return self._combine(outputs), Works(works)
