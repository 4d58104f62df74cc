"""Do the explainers of one study tell the same story about a row?"""

from typing import Any

import numpy as np
from pydantic import Field

from riskmon_core.settings import Settings
from robustness.components.registry import METRICS
from robustness.components.settings import Whole
from robustness.features.ranking import ranks
from robustness.metrics.arrays import cosine
from robustness.metrics.base import Measurements, Metric
from robustness.metrics.overlap import rank_biased_overlap
from robustness.metrics.summary import SIGNED, statistics


@METRICS.register_module("ExplainerAgreement")
class ExplainerAgreement(Metric):
    """The mean is a cosine, since explainers differ in their units."""

    headlines = ("lowest_mean",)

    class Params(Settings):
        top_k: Whole = Field(4, gt=0)
        """How many leading features the feature and sign agreements compare."""

    def summarise_rows(self, measurements: Measurements) -> dict[str, Any]:
        table = [
            {"explainer": name} | self._compare(measurements.attributions, other)
            for name, other in measurements.other_explainers.items()
        ]
        if not table:
            return self.not_measured("It needs a second explainer, listed under `explainers`.")
        lowest = min(entry["mean"] for entry in table)
        return {f"{self.name}_lowest_mean": lowest, f"{self.name}_with": table}

    def _compare(self, first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
        k = min(self.params.top_k, first.shape[1])
        shared = (ranks(first) < k) & (ranks(second) < k)
        same_sign = shared & (np.sign(first) == np.sign(second))
        return statistics(cosine(first, second), SIGNED) | {
            "rank_biased_overlap": float(rank_biased_overlap(first, second).mean()),
            "feature_agreement": float(shared.sum() / k / len(first)),
            "sign_agreement": float(same_sign.sum() / k / len(first)),
        }
