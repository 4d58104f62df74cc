"""A larger move of a few numerical features, across their range."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from riskmon_core.errors import InputError
from riskmon_core.settings import Settings
from robustness.components.registry import PERTURBATIONS
from robustness.components.settings import Name
from robustness.features.ranking import ranking
from robustness.perturbations.base import Draws, Perturbation
from robustness.study import StudyData

Factor = Annotated[float, Field(gt=0, le=1)]
DEFAULT_TARGETS = 3


@PERTURBATIONS.register_module("DirectionalDrift")
class DirectionalDrift(Perturbation):
    class Params(Settings):
        drift_factor: Factor = 0.1
        """The share of the way that a value moves."""
        drift_factor_range: tuple[Factor, Factor] | None = None
        """Draw each neighbour's factor from this range instead."""
        target_features: Annotated[list[Name], Field(min_length=1)] | None = None
        """By default, the three perturbable numerical features that matter most."""
        direction: Literal["opposite_tail", "up", "down"] = "opposite_tail"
        """`up` and `down` move every row the same way, as a shift of the population does."""

        @field_validator("drift_factor_range")
        @classmethod
        def ascends(cls, given: tuple[float, float] | None) -> tuple[float, float] | None:
            if given and given[0] > given[1]:
                raise ValueError("put the lower end first")
            return given

    def __init__(self, params: Any, study: StudyData, n_neighbours: int, seed: int) -> None:
        super().__init__(params, study, n_neighbours, seed)
        profile = self.profile
        eligible = profile.is_movable & ~profile.is_categorical
        if params.target_features is None:
            order = ranking(study.importance)
            self.targets = np.sort(order[(eligible & (profile.scale > 0))[order]][:DEFAULT_TARGETS])
            return
        self.targets = np.flatnonzero(profile.mask(params.target_features, "target_features"))
        for column in self.targets[~eligible[self.targets]]:
            raise InputError(
                f"target_features names {profile.names[column]!r}, which is categorical, "
                "protected or not perturbable. Drift moves perturbable numerical features only."
            )

    def describe(self) -> dict[str, Any]:
        targets = [self.profile.names[column] for column in self.targets]
        return super().describe() | {"target_features": targets}

    def propose(self, rows: np.ndarray, attributions: np.ndarray, draws: Draws) -> np.ndarray:
        profile, targets = self.profile, self.targets
        values = rows[..., targets]
        low, median, high = profile.low[targets], profile.median[targets], profile.high[targets]
        least, most = self.params.drift_factor_range or (self.params.drift_factor,) * 2
        factor = least + (most - least) * draws.uniform(1)

        if self.params.direction == "opposite_tail":
            coin = draws.uniform(len(targets)) < 0.5
            downwards = np.where(values == median, coin, values > median)
            way = np.clip(np.where(downwards, low, high) - values, low - high, high - low)
        else:
            way = high - low if self.params.direction == "up" else low - high

        proposed = np.repeat(rows, self.n_neighbours, axis=1)
        proposed[..., targets] = np.clip(
            values + factor * way,
            np.fmin(profile.minimum[targets], values),
            np.fmax(profile.maximum[targets], values),
        )
        return proposed
