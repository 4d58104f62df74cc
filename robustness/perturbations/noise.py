"""Small independent noise on every numerical feature."""

import numpy as np
from pydantic import Field

from robustness.perturbations.base import Draws, Perturbation
from robustness.registry import PERTURBATIONS
from schemas.settings import Settings


@PERTURBATIONS.register_module("LocalGaussianNoise")
class LocalGaussianNoise(Perturbation):
    is_small = True

    class Params(Settings):
        strength: float = Field(0.05, alias="lambda", ge=0)
        """The noise's standard deviation, in MADs of each feature."""

    def propose(self, rows: np.ndarray, attributions: np.ndarray, draws: Draws) -> np.ndarray:
        deviation = self.params.strength * np.nan_to_num(self.profile.scale)
        return np.clip(rows + deviation * draws.normal(rows.shape[-1]), *self.profile.bounds(rows))
