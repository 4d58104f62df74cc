"""From the trees' margins, held as integers, to each coalition's mean output."""

from dataclasses import dataclass

import numpy as np
from numba.extending import register_jitable

from robustness.explainers.tree_kernels.lanes import DONORS, kernel
from robustness.models.base import Link

# The standard error that rounding the leaves may give a margin. It moves an attribution by a
# tenth of that or less.
MAX_ROUNDING = 6e-7
# 2 ** x on [0, 1], to the last bit of a float32.
_POWER = np.polynomial.Chebyshev.interpolate(np.exp2, 5, [0, 1])
P0, P1, P2, P3, P4, P5 = _POWER.convert(kind=np.polynomial.Polynomial).coef.astype(np.float32)


@dataclass(frozen=True)
class FixedPoint:
    """Margins are multiples of `unit`. Integer sums do not depend on their order, so a neighbour
    that starts from its row's margins gets the very bits that it would get alone."""

    dtype: type
    unit: float

    @classmethod
    def covering(cls, reach: float, trees: int, link: Link) -> "FixedPoint":
        """`reach` bounds a margin's size. 32 bits are twice as fast, where they are enough."""
        reach = max(reach, 1e-30) * 1.001
        if link in ("logistic", "softmax") and reach / 2**31 * np.sqrt(trees / 12) <= MAX_ROUNDING:
            return cls(np.int32, reach / 2**31)
        return cls(np.int64, reach / 2**60)

    def round(self, values: np.ndarray) -> np.ndarray:
        return np.rint(values / self.unit).astype(self.dtype)


def sum_outputs(
    margins: list[np.ndarray], link: Link, target: int, unit: float, bias: np.ndarray
) -> np.ndarray:
    """Each coalition's outputs, summed over the donors. A margin is (coalitions, donors)."""
    if link == "identity":
        return margins[0].sum(axis=1, dtype=float) * unit + bias[0] * margins[0].shape[1]
    if link == "exp":
        return np.exp(margins[0] * unit + bias[0]).sum(axis=1)
    target_margin = margins[target] * unit + bias[target]
    total = np.ones_like(target_margin)
    with np.errstate(over="ignore"):
        for number, other in enumerate(margins):
            if number != target:
                total += np.exp(other * unit + bias[number] - target_margin)
    return (1 / total).sum(axis=1)


@register_jitable(inline="always")
def _logistic(margin: int, slope: np.float32, offset: np.float32) -> np.float32:
    """1 / (1 + 2 ** z) for z = slope * margin + offset, in steps that can be vectorised."""
    z = min(max(np.float32(margin) * slope + offset, np.float32(-100)), np.float32(100))
    whole = np.floor(z)
    x = z - whole
    power = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return np.float32(1) / (
        np.float32(1) + power * (P0 + x * (P1 + x * (P2 + x * (P3 + x * (P4 + x * P5)))))
    )


@kernel
def sum_logistic_across(
    margins: np.ndarray,
    slope: np.float32,
    offset: np.float32,
    present: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`margins` is (coalitions, DONORS), and `present` is 1 for the lanes that hold a donor."""
    for coalition in range(len(sums)):
        total = np.float32(0)
        for donor in range(DONORS):
            total += present[donor] * _logistic(margins[coalition, donor], slope, offset)
        sums[coalition] += total


@kernel
def sum_logistic_down(
    margins: np.ndarray, slope: np.float32, offset: np.float32, sums: np.ndarray
) -> None:
    """`margins` is (donors, coalitions)."""
    for donor in range(len(margins)):
        for coalition in range(len(sums)):
            sums[coalition] += _logistic(margins[donor, coalition], slope, offset)
