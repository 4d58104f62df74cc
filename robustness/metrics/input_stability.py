"""Relative input stability: the change of explanation per change of input. Lower is steadier."""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from riskmon_core.errors import InputError, suggestion
from riskmon_core.settings import Settings
from robustness.components.registry import METRICS
from robustness.components.settings import Name
from robustness.metrics.arrays import attribution_pair, length, quotient, row_max, row_mean
from robustness.metrics.base import Columns, LocalMetric, Measurements, Neighbours, Pairs, Rows
from robustness.metrics.summary import SIZE, mean_of
from robustness.study import StudyData

Variant = Literal["gower", "norm_ratio", "elementwise"]


def relative_input_stability(
    row: ArrayLike,
    neighbour: ArrayLike,
    before: ArrayLike,
    after: ArrayLike,
    ranges: ArrayLike,
    variant: Variant = "gower",
    epsilon: float = 1e-6,
) -> Any:
    """RIS of one pair or a batch; NaN when the input moved by less than `epsilon`.

    `ranges` holds each feature's maximum less its minimum, and NaN for a categorical one.
    """
    if variant not in get_args(Variant):
        raise InputError(f"Unknown variant {variant!r}. {suggestion(variant, get_args(Variant))}")
    before, after = attribution_pair(before, after)
    row, neighbour, ranges = (np.asarray(array, float) for array in (row, neighbour, ranges))
    differs = (row != neighbour) & ~(np.isnan(row) & np.isnan(neighbour))
    # A level or a missing value has no size: it counts as 1, and so does a change to it.
    sized = np.isfinite(row) & np.isfinite(neighbour) & ~np.isnan(ranges)
    size = np.where(sized, row, 1)
    step = np.where(sized, size - np.where(sized, neighbour, 1), differs)

    if variant == "gower":
        change = length(before - after)
        distance = np.abs(quotient(step, np.where(sized, ranges, 1), 0)).mean(axis=-1)
    elif variant == "norm_ratio":
        change = quotient(length(before - after), length(before))
        distance = quotient(length(step), length(size))
    else:
        change = length(quotient(before - after, np.where(before == 0, epsilon, before)))
        distance = length(quotient(step, np.where(size == 0, epsilon, size)))
    return quotient(change, np.where(distance < epsilon, 0, distance))[()]


@METRICS.register_module("RelativeInputStability")
class RelativeInputStability(LocalMetric):
    bounds = SIZE

    class Params(Settings):
        variant: Variant = "gower"
        epsilon: float = Field(1e-6, ge=0)
        """A smaller input distance counts as no change, and is left out."""
        continuous_ranges: dict[Name, tuple[float, float]] = Field(default_factory=dict)
        """[min, max] by feature, in place of the training data's."""

    def __init__(self, params: Any, study: StudyData) -> None:
        super().__init__(params, study)
        self.profile = profile = study.profile
        self.ranges = profile.maximum - profile.minimum
        profile.mask(params.continuous_ranges, "continuous_ranges")
        for name, (least, most) in params.continuous_ranges.items():
            column = profile.names.index(name)
            if least > most or profile.is_categorical[column]:
                raise InputError(
                    f"continuous_ranges of {name!r} must be [min, max] of a numerical feature."
                )
            self.ranges[column] = most - least

    def compare(self, pairs: Pairs) -> np.ndarray:
        # A code such as -999 is no quantity, and would swell the norm of the row.
        row, neighbour = (
            np.where(self.profile.is_plain(features), features, np.nan)
            for features in (pairs.rows, pairs.neighbours)
        )
        variant, epsilon = self.params.variant, self.params.epsilon
        return relative_input_stability(
            row, neighbour, pairs.before, pairs.after, self.ranges, variant, epsilon
        )

    def over_neighbours(self, scores: np.ndarray, counted: np.ndarray) -> np.ndarray:
        return row_max(scores, counted)

    def measure(self, rows: Rows, neighbours: Neighbours) -> Columns:
        scores = self.scores(rows, neighbours, neighbours.attributions)
        return super().measure(rows, neighbours) | {"mean": row_mean(scores, neighbours.kept)}

    def summarise(self, measurements: Measurements) -> dict[str, Any]:
        mean = mean_of(measurements.columns["mean"])
        return super().summarise(measurements) | {f"{self.name}_neighbour_mean": mean}
