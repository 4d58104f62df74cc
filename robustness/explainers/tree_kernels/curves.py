"""The kernels that put each mixed row's margin through a curve, and add up the donors."""

import numpy as np
from numba.extending import register_jitable

from robustness.explainers.tree_kernels.lanes import DONORS
from robustness.models.compiling import kernel

# 2 ** x on [0, 1], to the last bit of a float32.
_POWER = np.polynomial.Chebyshev.interpolate(np.exp2, 5, [0, 1])
P0, P1, P2, P3, P4, P5 = _POWER.convert(kind=np.polynomial.Polynomial).coef.astype(np.float32)
GRID_BITS = 12
NOT_FLAT = -1.0

Lines = tuple[np.float32, ...]
"""The slope and the offset inside a sigmoid, and perhaps those of a second one around it."""


@register_jitable
def falling_sigmoid(z: np.float32) -> np.float32:
    """1 / (1 + 2 ** z), in steps that can be vectorised."""
    z = min(max(z, np.float32(-100)), np.float32(100))
    whole = np.floor(z)
    x = z - whole
    power = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return np.float32(1) / (
        np.float32(1) + power * (P0 + x * (P1 + x * (P2 + x * (P3 + x * (P4 + x * P5)))))
    )


@register_jitable(inline="always")
def _sigmoids(margin: int, lines: Lines) -> np.float32:
    inner = falling_sigmoid(np.float32(margin) * lines[0] + lines[1])
    return inner if len(lines) == 2 else falling_sigmoid(inner * lines[-2] + lines[-1])


@kernel
def sum_logistic_across(
    margins: np.ndarray, lines: Lines, present: np.ndarray, sums: np.ndarray
) -> None:
    """`margins` is (coalitions, DONORS), and `present` is 1 for the lanes that hold a donor."""
    for coalition in range(len(sums)):
        total = np.float32(0)
        for donor in range(DONORS):
            total += present[donor] * _sigmoids(margins[coalition, donor], lines)
        sums[coalition] += total


@kernel
def sum_logistic_down(margins: np.ndarray, lines: Lines, sums: np.ndarray) -> None:
    """`margins` is (donors, coalitions)."""
    for donor in range(len(margins)):
        for coalition in range(len(sums)):
            sums[coalition] += _sigmoids(margins[donor, coalition], lines)


@kernel
def sum_isotonic(
    margins: np.ndarray,
    unit: float,
    bias: float,
    is_linked: bool,
    low: int,
    high: int,
    shift: int,
    flat: np.ndarray,
    starts: np.ndarray,
    knots: np.ndarray,
    heights: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`margins` is (donors, coalitions). Few lie on a slope, and only those are worked out."""
    for donor in range(len(margins)):
        for coalition in range(len(sums)):
            margin = margins[donor, coalition]
            cell = np.uint64((min(max(margin, low), high) - low) >> shift)
            height = flat[cell]
            if height == NOT_FLAT:
                response = margin * unit + bias
                if is_linked:
                    response = 1 / (1 + np.exp(min(-response, 700.0)))
                knot = starts[cell]
                while response >= knots[knot + 1]:
                    knot += 1
                height = heights[knot] + slopes[knot] * max(response - knots[knot], 0.0)
            sums[coalition] += height
