"""From `u + V` to each coalition's mean output over the donors, in the quickest way for a link.

`outside` is a slab of `V`, (coalitions, donors, units), and `inside` is `u`, (rows, coalitions,
units). Whatever could round differently in another batch is done row by row.
"""

from typing import Any

import numpy as np

from robustness.explainers.tree_kernels.scratch import aligned
from robustness.models.additive import Additive
from robustness.models.calibration import Isotonic

# Single precision holds exp(88). Where `u` is within 40 of zero, cutting `V` off at 70 moves a
# logistic function of their sum by exp(-30) at most.
MAX_INSIDE, MAX_OUTSIDE = 40.0, 70.0
MAX_DOUBLE_OUTSIDE = 700.0
DONORS_A_SUM = 34
"""So few single-precision numbers add up to within 1e-7, and their table stays in the cache."""
GRID_CELLS = 4096


class Means:
    """For any link: the model's own formula on every mixed row's units."""

    cell_bytes = 8
    cost_a_unit = 20.0
    reach = np.inf
    """A row with a larger `u` is left to this class."""

    def __init__(self, member: Additive, target: int) -> None:
        self.member, self.target = member, target
        self.cost = self.cost_a_unit * len(member.bias)
        """Of one mixed row, as `Evaluator.cost` counts."""

    def table(self, outside: np.ndarray) -> Any:
        """What `__call__` needs of the slab. None leaves the slab to this class."""
        return outside

    def __call__(self, table: Any, inside: np.ndarray) -> np.ndarray:
        flat = (-1, table.shape[-1])
        margins = (self.member.margins((table + row[:, None]).reshape(flat)) for row in inside)
        return np.array([self.mean(one.reshape(*table.shape[:2], -1)) for one in margins])

    def mean(self, margins: np.ndarray) -> np.ndarray:
        outputs = self.member.outputs(margins)[..., self.target]
        return np.ascontiguousarray(outputs, float).mean(axis=-1)


class LinkMeans(Means):
    """A link such as the probit, whose formula is quicker than a table of its curve."""

    cost_a_unit = 3.0


class IdentityMeans(Means):
    cost_a_unit = 0.0

    def table(self, outside: np.ndarray) -> np.ndarray:
        return outside[..., 0].mean(axis=1)

    def __call__(self, table: np.ndarray, inside: np.ndarray) -> np.ndarray:
        return inside[..., 0] + table


class ExponentialMeans(Means):
    """The mean of exp(u + V) is exp(u + log mean exp V)."""

    cost_a_unit = 0.0

    def table(self, outside: np.ndarray) -> np.ndarray:
        most = outside[..., 0].max(axis=1)
        return most + np.log(np.exp(outside[..., 0] - most[:, None]).mean(axis=1))

    def __call__(self, table: np.ndarray, inside: np.ndarray) -> np.ndarray:
        return np.exp(inside[..., 0] + table)


class OddsMeans(Means):
    """The logistic and softmax links: 1 / (1 + the odds of each other class against the target).

    The odds are exp(u) exp(V), so a table of exp(V) leaves one division for each mixed row. It is
    NumPy's, as compiling a kernel would take longer than a whole study does.
    """

    cell_bytes = 4
    cost_a_unit = 1.0

    def __init__(self, member: Additive, target: int) -> None:
        super().__init__(member, target)
        self.reach = MAX_INSIDE / 2 if member.link == "softmax" else MAX_INSIDE

    def table(self, outside: np.ndarray) -> np.ndarray | None:
        logs = self._log_odds(outside).clip(-MAX_OUTSIDE, MAX_OUTSIDE)
        return np.exp(logs.T).astype(np.float32, order="C")

    def __call__(self, table: np.ndarray, inside: np.ndarray) -> np.ndarray:
        inverses = np.exp(-self._log_odds(inside)).swapaxes(1, 2).astype(np.float32, order="C")
        sums = np.zeros(inside.shape[:2])
        room = np.empty((2, DONORS_A_SUM, inside.shape[1]), np.float32)
        with np.errstate(over="ignore"):
            np.setbufsize(512)  # or NumPy copies short rows into longer ones; errstate restores it
            for start in range(0, table.shape[1], DONORS_A_SUM):
                odds = table[:, start : start + DONORS_A_SUM]
                cells, spare = room[:, : odds.shape[1]]
                for total, inverse in zip(sums, inverses, strict=True):
                    total += self._sum(odds, inverse, cells, spare)
        return sums / table.shape[1]

    def _log_odds(self, margins: np.ndarray) -> np.ndarray:
        if self.member.link == "logistic":
            return -margins if self.target else margins
        return np.delete(margins, self.target, axis=-1) - margins[..., self.target, None]

    def _sum(
        self, odds: np.ndarray, inverse: np.ndarray, cells: np.ndarray, spare: np.ndarray
    ) -> np.ndarray:
        """Times exp(-u) above and below, the first class's odds need no multiplication."""
        np.add(odds[0], inverse[0], out=cells)
        for other in range(1, len(odds)):
            cells += np.multiply(odds[other], inverse[0] / inverse[other], out=spare)
        return np.divide(1, cells, out=cells).sum(axis=0) * inverse[0]


class OneAgainstRestMeans(OddsMeans):
    """The target's share in the sum of every class's logistic function."""

    cost_a_unit = 0.4

    def table(self, outside: np.ndarray) -> np.ndarray | None:
        # A share of tiny numbers would notice the cut.
        from robustness.explainers.kernel_shap.additive_kernels import in_blocks

        if outside.min() < -MAX_INSIDE:
            return None
        return in_blocks(np.exp(self._log_odds(outside).clip(-MAX_OUTSIDE)), np.dtype(np.float32))

    def __call__(self, table: np.ndarray, inside: np.ndarray) -> np.ndarray:
        from robustness.explainers.kernel_shap.additive_kernels import in_blocks, sum_shares

        inverses = in_blocks(np.exp(-self._log_odds(inside)).swapaxes(0, 1), table.dtype)
        blocks, donors, _, size = table.shape
        sums = np.empty((len(inside), -(-donors // DONORS_A_SUM), blocks * size), table.dtype)
        sum_shares(table, inverses, DONORS_A_SUM, sums)
        return sums.sum(axis=1, dtype=float)[:, : inside.shape[1]] / donors

    def _log_odds(self, margins: np.ndarray) -> np.ndarray:
        return -np.roll(margins, -1 - self.target, axis=-1)  # the target comes last


class IsotonicMeans(Means):
    """Margins under isotonic curves. An even grid says at which knot each search starts."""

    cost_a_unit = 3.0

    def __init__(self, member: Additive, target: int, curves: list[Isotonic]) -> None:
        super().__init__(member, target)
        self._curves = list(map(self._gridded, curves))

    def table(self, outside: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(outside, -1, 0))

    def __call__(self, table: np.ndarray, inside: np.ndarray) -> np.ndarray:
        from robustness.explainers.kernel_shap.additive_kernels import interpolate

        means, heights = np.empty(inside.shape[:2]), np.empty(table.shape)
        for position, row in enumerate(np.ascontiguousarray(inside.swapaxes(1, 2))):
            for outside, from_row, curve, found in zip(
                table, row, self._curves, heights, strict=True
            ):
                interpolate(outside, from_row, *curve, found)
            if len(heights) == 1:
                means[position] = heights[0].mean(axis=1)
                continue
            total = heights.sum(axis=0)
            even = np.full_like(total, 1 / len(heights))
            shares = np.divide(heights[self.target], total, out=even, where=total != 0)
            means[position] = shares.mean(axis=1)
        return 1 - means if len(heights) == 1 and not self.target else means

    @staticmethod
    def _gridded(curve: Isotonic) -> tuple[Any, ...]:
        knots, heights = curve.knots, curve.heights
        size = max(GRID_CELLS, len(knots))
        scale = size / (knots[-1] - knots[0] or 1.0)
        cells = ((knots - knots[0]) * scale).astype(np.intp)
        starts = (np.searchsorted(cells, np.arange(size + 1)) - 1).clip(0).astype(np.uint32)
        return np.append(knots, np.finfo(float).max), heights, curve.slopes, starts, scale


class NetworkMeans(Means):
    """A rectifier is max(u + V, 0), and a logistic unit exp(u) / (exp(u) + exp(-V)).

    Single precision is twice as fast. It is exact enough for a probability, unless the units are
    large, as they are without scaling, or an isotonic curve magnifies its error.
    """

    def __init__(self, member: Additive, target: int, donors: np.ndarray) -> None:
        from robustness.explainers.kernel_shap.additive_kernels import packed

        super().__init__(member, target)
        self._is_rectifier = member.activation == "relu"
        curves = member.calibration.curves if member.calibration else ()
        is_smooth = member.is_classifier and not any(isinstance(c, Isotonic) for c in curves)
        is_single = is_smooth and np.abs(donors).max(axis=0).mean() < MAX_INSIDE / 4
        self._dtype = np.dtype(np.float32 if is_single else float)
        self._cut = MAX_OUTSIDE if is_single else MAX_DOUBLE_OUTSIDE
        if is_single or not self._is_rectifier:
            self.reach = self._cut - (MAX_OUTSIDE - MAX_INSIDE)
        self._widths, self._weights = packed(list(member.layers), self._dtype)
        is_binary = member.is_classifier and len(member.layers[-1][1]) == 1
        self._is_squashed = is_binary and member.link == "logistic" and not member.calibration
        self.cell_bytes = self._dtype.itemsize
        units = sum(len(weights) for weights, _ in member.layers)
        products = sum(weights.size for weights, _ in member.layers[:-1])
        self.cost = self.cell_bytes * (
            units * (0.05 if self._is_rectifier else 0.13) + products / 200
        )

    def table(self, outside: np.ndarray) -> np.ndarray:
        from robustness.explainers.kernel_shap.additive_kernels import in_blocks

        if not self._is_rectifier:
            outside = np.exp(-outside.clip(-self._cut, self._cut))
        return in_blocks(outside, self._dtype)

    def __call__(self, table: np.ndarray, inside: np.ndarray) -> np.ndarray:
        from robustness.explainers.kernel_shap.additive_kernels import GROUP, in_blocks, run_network

        (rows, coalitions, _), (blocks, donors, _, size) = inside.shape, table.shape
        inside = in_blocks(
            (inside if self._is_rectifier else np.exp(inside)).swapaxes(0, 1), self._dtype
        )
        room = aligned((2 * (self._widths.max() + GROUP) * size,), self._dtype)
        outputs = len(self.member.layers[-1][1])
        found = np.empty((rows, outputs, donors, blocks * size), self._dtype)
        layers = self._is_rectifier, self._widths, self._weights, self._is_squashed
        run_network(table, inside, *layers, room, found)
        if not self._is_squashed:
            return self.mean(found[..., :coalitions].transpose(0, 3, 2, 1))
        means = found[:, 0].mean(axis=1, dtype=float)[:, :coalitions]
        return means if self.target else 1 - means


def means_for(member: Additive, target: int, donors: np.ndarray) -> Means:
    """`donors` are the background's centred terms."""
    if member.layers:
        return NetworkMeans(member, target, donors.sum(axis=1))
    if calibration := member.calibration:
        curves = [curve for curve in calibration.curves if isinstance(curve, Isotonic)]
        if curves and calibration.reads_margins:
            return IsotonicMeans(member, target, curves)
        if len(curves) == 1 and member.link == "logistic":
            return IsotonicMeans(member, target, [curves[0].over_log_odds()])
        return Means(member, target)
    if callable(member.link):
        return (LinkMeans if member.is_classifier else Means)(member, target)
    kinds: dict[str, type[Means]] = {"identity": IdentityMeans, "exp": ExponentialMeans}
    if member.is_classifier:
        is_binary = len(member.bias) == 1
        kinds = {"softmax": OddsMeans, "logistic": OddsMeans if is_binary else OneAgainstRestMeans}
    return kinds.get(member.link, Means)(member, target)
