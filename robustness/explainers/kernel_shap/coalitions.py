"""KernelSHAP's coalitions, and the regression that turns their outputs into attributions.

The draws are those of `shap.KernelExplainer` after `np.random.seed(seed)`, which the tests hold us
to. They are made here because shap can only draw from NumPy's global generator, which other threads
share, and because importing it takes longer than explaining hundreds of rows.
"""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

NEGLIGIBLE = 1e-10


@dataclass(frozen=True, eq=False)
class Coalitions:
    """The coalitions for rows that differ from the background in the features `varying`."""

    varying: np.ndarray
    masks: np.ndarray
    """(coalitions, features): True takes the row's value. The first is empty, the last full."""
    solver: np.ndarray
    """(varying features, coalitions): the regression as a linear map of the outputs."""

    @classmethod
    def spread(cls, varying: np.ndarray, masks: np.ndarray, solver: np.ndarray) -> "Coalitions":
        """Place a sample over the varying features among all features."""
        wide = np.zeros((len(masks) + 2, len(varying)), dtype=bool)
        wide[1:-1, varying] = masks
        wide[-1] = True
        return cls(varying, wide, solver)

    def attribute(self, outputs: np.ndarray) -> np.ndarray:
        values = np.zeros(len(self.varying))
        # Unlike BLAS, einsum adds in one order whatever the number of threads.
        values[self.varying] = np.einsum("fc,c->f", self.solver, outputs[1:] - outputs[0])
        values[np.abs(values) < NEGLIGIBLE] = 0.0
        return values


def sample_size(players: int, asked: int | None) -> int:
    return max(0, min(asked or 2 * players + 2048, 2**players - 2))


def sample(players: int, asked: int | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The masks of the proper coalitions, and the solver for them and the full one."""
    if players < 2:
        return np.zeros((0, players), dtype=bool), np.ones((players, 1))
    masks, weights = draw(players, sample_size(players, asked), seed)
    order = masks.sum(axis=1).argsort(kind="stable")  # like sizes read the same table rows
    return masks[order], _solver(masks[order], weights[order])


def draw(players: int, budget: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Coalitions and their weights: every one of the extreme sizes, then random ones."""
    sizes = np.arange(1, players // 2 + 1)
    sides = np.where(2 * sizes < players, 2, 1)  # a size stands for its complement too
    mass = (players - 1.0) / (sizes * (players - sizes)) * sides
    mass /= mass.sum()

    masks: list[np.ndarray] = []
    weights: list[float] = []
    done = 0
    for size, side_count in zip(sizes.tolist(), sides.tolist(), strict=True):
        count = comb(players, size) * side_count
        if (budget - len(masks)) * mass[done] / mass[done:].sum() / count < 1 - 1e-8:
            break
        for members in combinations(range(players), size):
            mask = np.zeros(players, dtype=bool)
            mask[list(members)] = True
            masks += [mask, ~mask][:side_count]
        weights += [mass[done] / count] * count
        done += 1

    room = budget - len(masks)
    if done < len(sizes) and room > 0:
        odds = mass[done:] / sides[done:]
        drawn, counts = _draw_at_random(players, sizes[done:], odds / odds.sum(), room, seed)
        masks += drawn
        weights += (counts * mass[done:].sum() / counts.sum()).tolist()
    return np.array(masks), np.array(weights)


def _draw_at_random(
    players: int, sizes: np.ndarray, odds: np.ndarray, room: int, seed: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """Up to `room` distinct coalitions, and how often each came up."""
    random = np.random.RandomState(seed)
    masks: list[np.ndarray] = []
    counts = np.zeros(room)
    first_seen: dict[bytes, int] = {}
    for size in sizes[random.choice(len(sizes), 4 * room, p=odds)].tolist():
        mask = np.zeros(players, dtype=bool)
        mask[random.permutation(players)[:size]] = True
        pair = [mask, ~mask] if 2 * size < players else [mask]
        position = first_seen.setdefault(mask.tobytes(), len(masks))
        counts[position : position + len(pair)] += 1
        if position == len(masks):
            masks += pair
        if len(masks) >= room:
            break
    return masks[:room], counts[: len(masks)]


def _solver(masks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted least squares in which the last player takes what the others leave of the total."""
    last = masks[:, -1].astype(float)
    root = np.sqrt(weights)
    others = np.linalg.pinv((masks[:, :-1] - last[:, None]) * root[:, None], rcond=1e-10) * root
    others = np.column_stack([others, -others @ last])
    remainder = -others.sum(axis=0)
    remainder[-1] += 1.0
    return np.vstack([others, remainder])
