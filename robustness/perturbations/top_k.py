"""A change to the features that each row's own explanation ranks highest."""

from typing import Any

import numpy as np
from pydantic import Field

from riskmon_core.settings import Settings
from robustness.components.registry import PERTURBATIONS
from robustness.components.settings import Whole
from robustness.features.ranking import ranking
from robustness.perturbations.base import Draws, Perturbation

ATTEMPTS = 6
EMPTY_SLOT = -1


@PERTURBATIONS.register_module("TopKFeatures")
class TopKFeatures(Perturbation):
    class Params(Settings):
        k: Whole = Field(2, ge=0)
        """How many features to change."""
        strength: float = Field(0.2, alias="lambda", gt=0)
        """The noise's standard deviation, in MADs of each feature."""
        flip_probability: float | None = Field(None, ge=0, le=1)
        """The chance that a chosen category changes. By default lambda, capped at 1."""

    def propose(self, rows: np.ndarray, attributions: np.ndarray, draws: Draws) -> np.ndarray:
        slots, _ = self._choose(rows[:, 0], attributions)
        row, slot = np.nonzero(slots != EMPTY_SLOT)
        column = slots[row, slot]
        proposed = np.repeat(rows, self.n_neighbours, axis=1)
        proposed[row, :, column] = self._noisy(rows[:, 0], slots, draws)[row, :, slot]

        chance = self.params.flip_probability
        flips = draws.uniform(slots.shape[1]) < (self.params.strength if chance is None else chance)
        picks = draws.uniform(slots.shape[1])
        for i, j in zip(row, slot, strict=True):
            if (counts := self.profile.level_counts.get(slots[i, j])) is not None:
                level = int(rows[i, 0, slots[i, j]])
                others = _other_levels(counts, level, picks[i, :, j])
                proposed[i, :, slots[i, j]] = np.where(flips[i, :, j], others, level)
        return proposed

    def _choose(self, rows: np.ndarray, attributions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chosen columns `(n, k)`, and how many features of each row were eligible."""
        eligible = self.profile.is_movable & self.profile.is_plain(rows) & (attributions != 0)
        slots = ranking(np.where(eligible, attributions, 0))[:, : self.params.k]
        filled = np.take_along_axis(eligible, slots, axis=1)
        return np.where(filled, slots, EMPTY_SLOT), eligible.sum(axis=1)

    def _noisy(self, rows: np.ndarray, slots: np.ndarray, draws: Draws) -> np.ndarray:
        """Each neighbour's first draw that stays in bounds, or else its last, clipped."""
        values, low, high = (
            np.take_along_axis(np.nan_to_num(array), slots, axis=1)[:, None, None]
            for array in (rows, *self.profile.bounds(rows))
        )
        scale = np.where(slots == EMPTY_SLOT, 0, np.nan_to_num(self.profile.scale)[slots])
        noise = self.params.strength * scale[:, None, None] * draws.normal(ATTEMPTS, slots.shape[1])
        clipped = np.clip(values + noise, low, high)
        accepted = (clipped == values + noise).all(axis=-1)
        accepted[..., -1] = True
        first = accepted.argmax(axis=-1)[..., None, None]
        return np.take_along_axis(clipped, first, axis=2)[:, :, 0]

    def log(
        self, rows: np.ndarray, attributions: np.ndarray, n_moved: np.ndarray
    ) -> dict[str, np.ndarray]:
        slots, n_eligible = self._choose(rows, attributions)
        return {"slots": slots, "n_eligible": n_eligible, "n_moved": n_moved}

    def summarise(self, log: dict[str, np.ndarray], ids: np.ndarray) -> dict[str, Any]:
        entries = []
        for row, instance_id in enumerate(ids.tolist()):
            chosen = [self.profile.names[j] for j in log["slots"][row] if j != EMPTY_SLOT]
            shared = {
                "instance_id": instance_id,
                "strategy": self.name,
                "requested_k": self.params.k,
                "eligible_perturbable": int(log["n_eligible"][row]),
                "realised_k": len(chosen),
                "selected_features": chosen,
                "skipped_no_eligible_features": not log["n_eligible"][row],
            }
            entries += [
                shared | {"neighbour": number, "perturbed_features_count": moved}
                for number, moved in enumerate(log["n_moved"][row].tolist())
            ]
        return {
            "PerturbationLog_with_ids": entries,
            "PerturbationLog_realised_k_mean": float((log["slots"] != EMPTY_SLOT).sum() / len(ids)),
            "PerturbationLog_eligible_perturbable_mean": float(log["n_eligible"].mean()),
        }


def _other_levels(counts: np.ndarray, level: int, uniform: np.ndarray) -> np.ndarray:
    """Levels drawn by training frequency, without `level` unless there is no other."""
    cumulative = np.cumsum(np.where(np.arange(len(counts)) == level, 0, counts))
    if not cumulative[-1]:
        return np.full(len(uniform), level)
    return np.searchsorted(cumulative, uniform * cumulative[-1], side="right")
