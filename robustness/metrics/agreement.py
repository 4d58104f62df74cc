"""Do the explainers of one study tell the same story about a row?"""

from typing import Any

import numpy as np
from pydantic import Field

from riskmon_core.settings import Settings
from robustness.metrics.arrays import cosine
from robustness.metrics.base import Evidence, Metric
from robustness.metrics.overlap import rank_biased_overlap
from robustness.metrics.summary import SIGNED, statistics
from robustness.ranking import ranks
from robustness.registry import METRICS
from robustness.settings import Whole


@METRICS.register_module("ExplainerAgreement")
class ExplainerAgreement(Metric):
    """The mean is a cosine, since explainers differ in their units."""

    headlines = ("lowest_mean",)

    class Params(Settings):
        top_k: Whole = Field(4, gt=0)
        """How many leading features the feature and sign agreements compare."""

    def summarise_rows(self, evidence: Evidence) -> dict[str, Any]:
        table = [
            {"explainer": name} | self._compare(evidence.attributions, other)
            for name, other in evidence.other_explainers.items()
        ]
        if not table:
            return self.not_measured("It needs a second explainer, listed under `explainers`.")
        lowest = min(entry["mean"] for entry in table)
        return {f"{self.name}_lowest_mean": lowest, f"{self.name}_with": table}

    def _compare(self, own: np.ndarray, other: np.ndarray) -> dict[str, Any]:
        k = min(self.params.top_k, own.shape[1])
        shared = (ranks(own) < k) & (ranks(other) < k)
        same_sign = shared & (np.sign(own) == np.sign(other))
        return statistics(cosine(own, other), SIGNED) | {
            "rank_biased_overlap": float(rank_biased_overlap(own, other).mean()),
            "feature_agreement": float(shared.sum() / k / len(own)),
            "sign_agreement": float(same_sign.sum() / k / len(own)),
        }
