"""Sign consistency: does each feature still push the same way?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from riskmon_core.settings import Settings
from robustness.components.registry import METRICS
from robustness.metrics.arrays import attribution_pair, quotient, row_mean
from robustness.metrics.base import Columns, LocalMetric, Measurements, Neighbours, Pairs, Rows
from robustness.metrics.summary import SHARE, mean_of


def sign_consistency(
    a: ArrayLike, b: ArrayLike, epsilon: float = 1e-6, active_only: bool = False
) -> Any:
    """The share of features with equal sign, where a size under `epsilon` has sign 0.

    `active_only` leaves out features that are 0 in both, and gives NaN when none remains.
    """
    first, second = (np.sign(e) * (np.abs(e) >= epsilon) for e in attribution_pair(a, b))
    counted = (first != 0) | (second != 0) | (not active_only)
    return quotient((counted & (first == second)).sum(axis=-1), counted.sum(axis=-1))[()]


@METRICS.register_module("SignConsistencyRate")
class SignConsistencyRate(LocalMetric):
    bounds = SHARE

    class Params(Settings):
        epsilon: float = Field(1e-6, ge=0)
        """Smaller attributions count as zero."""

    def compare(self, pairs: Pairs) -> np.ndarray:
        return sign_consistency(pairs.before, pairs.after, self.params.epsilon)

    def measure(self, rows: Rows, neighbours: Neighbours) -> Columns:
        active = sign_consistency(
            rows.attributions[:, None], neighbours.attributions, self.params.epsilon, True
        )
        return super().measure(rows, neighbours) | {"active": row_mean(active, neighbours.kept)}

    def summarise(self, measurements: Measurements) -> dict[str, Any]:
        active = mean_of(measurements.columns["active"])
        return super().summarise(measurements) | {f"{self.name}_active_mean": active}
