"""Small independent noise on every numerical feature."""

from typing import Any

import numpy as np
from pydantic import Field

from riskmon_core.settings import Settings
from robustness.components.registry import PERTURBATIONS
from robustness.perturbations.base import Draws, Perturbation
from robustness.study import StudyData


@PERTURBATIONS.register_module("LocalGaussianNoise")
class LocalGaussianNoise(Perturbation):
    is_small = True

    class Params(Settings):
        strength: float = Field(0.05, alias="lambda", ge=0)
        """The noise's standard deviation, in MADs of each feature."""
        spare_share: float | None = Field(None, gt=0, le=1)
        """A value that this share of the training rows holds, such as 0 for "none", stays put."""

    def __init__(self, params: Any, study: StudyData, n_neighbours: int, seed: int) -> None:
        super().__init__(params, study, n_neighbours, seed)
        self.spared = {}
        if params.spare_share is not None:
            least = max(params.spare_share * len(study.training), 2)
            for column in np.flatnonzero(~self.profile.is_categorical):
                values, counts = np.unique(study.training[:, column], return_counts=True)
                self.spared[column] = values[counts >= least]

    def propose(self, rows: np.ndarray, attributions: np.ndarray, draws: Draws) -> np.ndarray:
        deviation = np.full(rows.shape, self.params.strength * np.nan_to_num(self.profile.scale))
        for column, values in self.spared.items():
            deviation[np.isin(rows[..., column], values), column] = 0
        return np.clip(rows + deviation * draws.normal(rows.shape[-1]), *self.profile.bounds(rows))
