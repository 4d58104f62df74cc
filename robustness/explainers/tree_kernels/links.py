"""From the trees' margins, held as integers, to each coalition's outputs summed over the donors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustness.explainers.tree_kernels.curves import GRID_BITS, NOT_FLAT, sum_isotonic
from robustness.models.base import TreeMember
from robustness.models.calibration import Isotonic, Sigmoid

# The standard error that rounding the leaves may give a probability. It moves an attribution by
# less than half of that.
MAX_ROUNDING = 1.5e-7

Sum = Callable[[Any, list[np.ndarray]], np.ndarray]
"""Takes an engine, and margins in that engine's layout."""


@dataclass(frozen=True)
class FixedPoint:
    """Margins are multiples of `unit`. Integer sums do not depend on their order, so a neighbour
    that starts from its row's margins gets the very bits that it would get alone."""

    dtype: type
    unit: float

    @classmethod
    def covering(cls, reach: float, trees: int, steepness: float) -> "FixedPoint":
        """`reach` bounds a margin's size. 32 bits are twice as fast, where they are enough."""
        reach = max(reach, 1e-30) * 1.001
        if steepness * reach / 2**31 * np.sqrt(trees / 12) <= MAX_ROUNDING:
            return cls(np.int32, reach / 2**31)
        return cls(np.int64, reach / 2**60)

    def round(self, values: np.ndarray) -> np.ndarray:
        return np.rint(values / self.unit).astype(self.dtype)


class Outputs:
    """For any link and calibration: the model's own formula on every mixed row's margins."""

    cost = 15.0
    """Of one margin of one mixed row, in nominal nanoseconds."""

    def __init__(self, member: TreeMember, target: int) -> None:
        self.member = member
        self.model, self.calibration, self.target = member.model, member.calibration, target
        self.steepness = np.inf
        """The most that the output moves for a unit of margin. Infinite if it has no bound."""
        if self.model.classes and not self.calibration:
            self.steepness = 1.0 if self.model.link == "identity" else 0.25

    def summing(self, unit: float, bias: np.ndarray) -> Sum:
        """A margin's value is its integer times `unit`, plus its `bias`."""

        def total(engine: Any, margins: list[np.ndarray]) -> np.ndarray:
            views = [engine.by_coalition(one) for one in margins]
            if self.model.link == "identity" and not self.calibration:
                return views[0].sum(axis=1, dtype=float) * unit + bias[0] * views[0].shape[1]
            return self.each(unit, bias)(engine, margins).sum(axis=1)

        return total

    def each(self, unit: float, bias: np.ndarray) -> Sum:
        """As `summing`, before the sum over the donors."""

        def outputs(engine: Any, margins: list[np.ndarray]) -> np.ndarray:
            values = np.stack([engine.by_coalition(one) for one in margins]) * unit
            values += bias[:, None, None]
            return self.member.outputs(values, self.target)

        return outputs


class LogisticOutputs(Outputs):
    """One margin under one or two sigmoids: the model's own link, and Platt scaling."""

    cost = 0.4

    def __init__(self, member: TreeMember, target: int, sigmoids: list[Sigmoid]) -> None:
        super().__init__(member, target)
        if self.model.task == "binary" and target == 0:
            sigmoids[-1] = Sigmoid(-sigmoids[-1].slope, -sigmoids[-1].offset)
        self._sigmoids = sigmoids
        self.steepness = float(np.prod([abs(one.slope) / 4 for one in sigmoids]))

    def summing(self, unit: float, bias: np.ndarray) -> Sum:
        first, *rest = self._sigmoids
        sigmoids = [Sigmoid(first.slope * unit, first.slope * bias[0] + first.offset), *rest]
        # The kernels take powers of two, of the negated argument.
        numbers = [number / -np.log(2) for one in sigmoids for number in (one.slope, one.offset)]
        lines = tuple(map(np.float32, numbers))
        return lambda engine, margins: engine.sum_logistic(margins[0], lines)


class IsotonicOutputs(Outputs):
    """One margin, or its logistic function, under an isotonic curve."""

    cost = 2.0

    def __init__(self, member: TreeMember, target: int, curve: Isotonic, is_linked: bool) -> None:
        super().__init__(member, target)
        self._curve, self._is_linked = curve, is_linked
        self._slopes = curve.slopes
        self.steepness = float(self._slopes.max())

    def summing(self, unit: float, bias: np.ndarray) -> Sum:
        """An even grid over the integer margins holds the height of each cell that lies flat."""
        knots, heights = self._curve.knots, self._curve.heights
        margins = knots
        if self._is_linked:
            margins = np.log(np.clip(knots, 1e-300, None) / np.clip(1 - knots, 1e-17, None))
        ends = np.rint(((margins - bias[0]) / unit).clip(-(2.0**61), 2.0**61)).astype(np.int64)
        shift = max(0, int(ends[-1] - ends[0]).bit_length() - GRID_BITS)
        cells = (ends - ends[0]) >> shift
        starts = (np.searchsorted(cells, np.arange(cells[-1] + 1)) - 1).clip(0)
        flat = np.where(self._slopes[starts] == 0, heights[starts], NOT_FLAT)
        flat[cells[1:-1]] = NOT_FLAT
        grid = int(ends[0]), int(ends[-1]), shift, flat, starts
        curve = np.append(knots, np.finfo(float).max), heights, self._slopes

        def total(engine: Any, margins: list[np.ndarray]) -> np.ndarray:
            view = engine.by_coalition(margins[0])
            sums = np.zeros(len(view))
            sum_isotonic(view.T, unit, bias[0], self._is_linked, *grid, *curve, sums)
            return sums if self.target else view.shape[1] - sums

        return total


def outputs_for(member: TreeMember, target: int) -> Outputs:
    model, calibration = member
    sigmoids = [Sigmoid(1.0, 0.0)] if model.link == "logistic" else []
    if not calibration:
        return LogisticOutputs(member, target, sigmoids) if sigmoids else Outputs(member, target)
    if len(calibration.curves) != 1 or model.link == "softmax":
        return Outputs(member, target)
    (curve,), scale = calibration.curves, model.margin_scale if calibration.reads_margins else 1.0
    calibration = calibration.behind(model.link, 1)
    if calibration.takes_logs:
        return Outputs(member, target)
    if calibration.reads_margins:
        sigmoids = []
    if isinstance(curve, Sigmoid):
        return LogisticOutputs(
            member, target, [*sigmoids, Sigmoid(curve.slope / scale, curve.offset)]
        )
    return IsotonicOutputs(
        member, target, Isotonic(curve.knots * scale, curve.heights), bool(sigmoids)
    )
