"""The loops of the additive path that are worth their compile time."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from robustness.explainers.tree_kernels.lanes import kernel


@kernel
def interpolate(
    outside: np.ndarray,
    inside: np.ndarray,
    knots: np.ndarray,
    heights: np.ndarray,
    slopes: np.ndarray,
    starts: np.ndarray,
    scale: float,
    found: np.ndarray,
) -> None:
    """A curve's height for each coalition and donor. No margin reaches the last of `knots`."""
    low, high, one = knots[0], knots[len(knots) - 2], np.uint64(1)
    for coalition in range(len(outside)):
        from_row = inside[coalition]
        for donor in range(outside.shape[1]):
            margin = min(max(from_row + outside[coalition, donor], low), high)
            knot = np.uint64(starts[np.uint64(np.int64((margin - low) * scale))])
            while margin >= knots[knot + one]:
                knot += one
            found[coalition, donor] = heights[knot] + slopes[knot] * (margin - knots[knot])


@register_jitable(error_model="numpy", fastmath={"contract", "nnan", "ninf", "nsz"})
def _unit(from_row: Any, other: Any, is_rectifier: bool) -> Any:
    return max(from_row + other, np.float32(0)) if is_rectifier else from_row / (from_row + other)


@kernel
def activate(table: np.ndarray, row: np.ndarray, is_rectifier: bool, found: np.ndarray) -> None:
    for coalition in range(len(table)):
        for donor in range(table.shape[1]):
            for unit in range(table.shape[2]):
                other = table[coalition, donor, unit]
                found[coalition, donor, unit] = _unit(row[coalition, unit], other, is_rectifier)


@kernel
def weigh_units(
    table: np.ndarray,
    inside: np.ndarray,
    is_rectifier: bool,
    weights: np.ndarray,
    bias: float,
    margins: np.ndarray,
) -> None:
    """`margins` is (rows, coalitions, donors). Four donors share each load of `u` and a weight."""
    last = table.shape[1] - 1
    for coalition in range(len(table)):
        for row in range(len(inside)):
            for a in range(0, last + 1, 4):
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                sum_a = sum_b = sum_c = sum_d = bias
                for unit in range(len(weights)):
                    from_row, weight = inside[row, coalition, unit], weights[unit]
                    sum_a += weight * _unit(from_row, table[coalition, a, unit], is_rectifier)
                    sum_b += weight * _unit(from_row, table[coalition, b, unit], is_rectifier)
                    sum_c += weight * _unit(from_row, table[coalition, c, unit], is_rectifier)
                    sum_d += weight * _unit(from_row, table[coalition, d, unit], is_rectifier)
                margins[row, coalition, d], margins[row, coalition, c] = sum_d, sum_c
                margins[row, coalition, b], margins[row, coalition, a] = sum_b, sum_a
