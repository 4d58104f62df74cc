"""Holding logged reasons against the costs of the features."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from monitors.checks.reasons.codes import UNKNOWN, Logged

if TYPE_CHECKING:
    from monitors.checks.reasons.costs import Costs


@dataclass(frozen=True)
class Held:
    """Each array is (rows, reasons)."""

    method: str
    is_cited: np.ndarray
    is_mismatch: np.ndarray
    has_helped: np.ndarray
    decides: np.ndarray
    """It is among the model's own leading reasons, by more than a tie."""


def hold(logged: Logged, rows: np.ndarray, costs: "Costs", adds_up: bool) -> Held:
    """Each logged reason is held against the costliest one that its row was not given.

    A code for several features costs their sum if `adds_up`, and otherwise as much as the worst.
    """
    cells = logged.cells[rows[: len(costs.values)]]
    is_cited = np.zeros((len(cells), len(logged.names)), bool)
    is_cited[np.nonzero(cells >= 0)[0], cells[cells >= 0]] = True
    least, most = (
        _by_reason(costs.values + side * costs.slack, logged.members, adds_up) for side in (-1, 1)
    )
    is_rival = np.isin(np.arange(len(logged.names)), logged.rivals)
    is_left_out = is_rival & ~is_cited
    unknown = (cells == UNKNOWN).sum(axis=1, keepdims=True)
    # An unknown code, or one that overlaps others, may stand for any one that seems left out.
    excused = unknown + (is_cited & ~is_rival).sum(axis=1, keepdims=True)
    passed_over = _kth_largest(np.where(is_left_out, least, -np.inf), excused + 1)
    needed = passed_over * np.where(passed_over > 0, costs.least_share, 2 - costs.least_share)
    given = is_cited.sum(axis=1, keepdims=True) + unknown
    runner_up = _kth_largest(most[:, is_rival], given + 1)
    return Held(
        costs.method,
        is_cited,
        is_cited & ((most < needed) | ~logged.members.any(axis=1)),
        is_cited & (most < 0),
        least > np.maximum(runner_up, 0),
    )


def _by_reason(costs: np.ndarray, members: np.ndarray, adds_up: bool) -> np.ndarray:
    combine = np.sum if adds_up else np.max
    nothing = np.zeros(len(costs))
    return np.column_stack([combine(costs[:, m], axis=1) if m.any() else nothing for m in members])


def _kth_largest(costs: np.ndarray, k: np.ndarray) -> np.ndarray:
    """Past the last, one that is less than any."""
    falling = -np.sort(-costs, axis=1)
    falling = np.column_stack([falling, np.nextafter(falling[:, -1], -np.inf)])
    return np.take_along_axis(falling, np.minimum(k, falling.shape[1]) - 1, axis=1)
