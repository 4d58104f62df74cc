"""The loops of the additive path that are worth their compile time."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from robustness.explainers.tree_kernels.curves import falling_sigmoid
from robustness.explainers.tree_kernels.lanes import (
    BLOCK_BYTES,
    load_block,
    store,
    where_above,
)
from robustness.explainers.tree_kernels.scratch import aligned
from robustness.models.additive import Layer
from robustness.models.compiling import kernel

GROUP = 4
"""The units of a hidden layer that are summed together."""
ROWS_A_TILE = 8
"""So few rows' `u` stay in the cache while the donors pass."""


def in_blocks(cells: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """From (coalitions, a, b) to (blocks, a, b, coalitions of a block). The last one fills up."""
    size = BLOCK_BYTES // dtype.itemsize
    blocks = aligned((-(-len(cells) // size), *cells.shape[1:], size), dtype)
    for block, start in zip(blocks, range(0, len(cells), size), strict=True):
        part = np.moveaxis(cells[start : start + size], 0, -1)
        block[..., : part.shape[-1]], block[..., part.shape[-1] :] = part, part[..., -1:]
    return blocks


def packed(layers: list[Layer], dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """The layers' widths, and their biases and weights in the order that the kernel reads them."""
    *hidden, last = (np.vstack([bias, weights]) for weights, bias in layers)
    padded = (np.pad(one, [(0, 0), (0, -one.shape[1] % GROUP)]) for one in hidden)
    parts = [*(one.reshape(len(one), -1, GROUP).swapaxes(0, 1) for one in padded), last.T]
    widths = np.array([len(weights) for weights, _ in layers])
    return widths, np.concatenate([part.ravel() for part in parts]).astype(dtype)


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


@kernel
def sum_shares(odds: np.ndarray, inverses: np.ndarray, run: int, sums: np.ndarray) -> None:
    """The last class's share in the sum of logistic functions, added over each `run` of donors.

    `odds` is exp(-V) and `inverses` is exp(u), both in blocks. `sums` is (rows, runs, coalitions).
    """
    blocks, donors, classes, size = odds.shape
    rows, runs, _ = sums.shape
    for block in range(blocks):
        for part in range(rows * runs):
            row, first = part // runs, part % runs * run
            total = nothing = load_block(odds, 0) * 0
            for donor in range(first, min(first + run, donors)):
                u, v = (block * rows + row) * classes, (block * donors + donor) * classes
                last = every = nothing
                for at in range(classes):
                    last = _unit(inverses, (u + at) * size, odds, (v + at) * size, False)
                    every = every + last
                total = total + last / every
            store(sums, (part * blocks + block) * size, total)


@kernel
def run_network(
    table: np.ndarray,
    inside: np.ndarray,
    is_rectifier: bool,
    widths: np.ndarray,
    weights: np.ndarray,
    is_squashed: bool,
    room: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Take one block of coalitions at a time, mixed with one donor, through all the layers.

    `table` and `inside` are in blocks, and `margins` is (rows, margins, donors, coalitions).
    The two halves of `room` hold a layer's inputs and its outputs in turn.
    """
    blocks, donors, units, _ = table.shape
    rows, outputs, size = inside.shape[1], margins.shape[1], BLOCK_BYTES // table.itemsize
    is_deep, nothing = len(widths) > 1, load_block(table, 0) * 0
    for tile in range(0, rows, ROWS_A_TILE):
        for pair in range(blocks * donors):
            block, donor, v = pair // donors, pair % donors, pair * units * size
            for row in range(tile, min(tile + ROWS_A_TILE, rows)):
                u = (block * rows + row) * units * size
                for unit in range(units * is_deep):
                    cell = unit * size
                    store(room, cell, _unit(inside, u + cell, table, v + cell, is_rectifier))

                source = at = 0
                for layer in range(len(widths) - 1):
                    inputs, target = widths[layer], len(room) // 2 - source
                    for first in range(0, widths[layer + 1], GROUP):
                        start = target + first * size
                        _sum_group(room, source, inputs, weights, at, is_rectifier, start)
                        at += GROUP * (inputs + 1)
                    if not is_rectifier:
                        _squash(room[target : target + widths[layer + 1] * size])
                    source = target

                for output in range(outputs):
                    total = nothing + weights[np.uint64(at)]
                    for unit in range(widths[-1]):
                        cell = unit * size
                        if is_deep:
                            active = load_block(room, source + cell)
                        else:
                            active = _unit(inside, u + cell, table, v + cell, is_rectifier)
                        total = total + active * weights[np.uint64(at + 1 + unit)]
                    at += widths[-1] + 1
                    line = (row * outputs + output) * donors + donor
                    store(margins, (line * blocks + block) * size, total)
    for row in range(rows * is_squashed):
        _squash(margins[row].reshape(-1))


@register_jitable(forceinline=True)
def _unit(inside: np.ndarray, u: int, table: np.ndarray, v: int, is_rectifier: bool) -> Any:
    from_row = load_block(inside, u)
    both = from_row + load_block(table, v)
    return where_above(both, 0, both) if is_rectifier else from_row / both


@register_jitable(forceinline=True)
def _sum_group(
    room: np.ndarray,
    source: int,
    inputs: int,
    weights: np.ndarray,
    at: int,
    is_rectifier: bool,
    target: int,
) -> None:
    """Four units share each load of an input, and their sums stay in registers."""
    size, nothing = BLOCK_BYTES // room.itemsize, load_block(room, source) * 0
    a, b = nothing + weights[at], nothing + weights[at + 1]
    c, d = nothing + weights[at + 2], nothing + weights[at + 3]
    for unit in range(inputs):
        active, k = load_block(room, source + unit * size), at + GROUP * (unit + 1)
        a, b = a + active * weights[np.uint64(k)], b + active * weights[np.uint64(k + 1)]
        c, d = c + active * weights[np.uint64(k + 2)], d + active * weights[np.uint64(k + 3)]
    if is_rectifier:
        a, b = where_above(a, 0, a), where_above(b, 0, b)
        c, d = where_above(c, 0, c), where_above(d, 0, d)
    store(room, target, a)
    store(room, target + size, b)
    store(room, target + 2 * size, c)
    store(room, target + 3 * size, d)


@register_jitable(error_model="numpy")
def _squash(cells: np.ndarray) -> None:
    """The logistic function, in place."""
    for at in range(len(cells)):
        if cells.itemsize == 4:
            cells[at] = falling_sigmoid(np.float32(cells[at]) * np.float32(-1 / np.log(2)))
        else:
            cells[at] = 1 / (1 + np.exp(min(-cells[at], 700.0)))
