"""What the two global metrics of Dasgupta, Frost and Moshkovitz (2022) share."""

from typing import Any

import numpy as np
from pydantic import Field, model_validator

from riskmon_core.settings import Settings
from robustness.components.settings import Whole
from robustness.metrics.base import Measurements, Metric
from robustness.metrics.summary import prefixed


class DepthParams(Settings):
    top_k_depth: Whole = Field(5, gt=0)
    """How many leading features make up an explanation. `k` is accepted too."""

    @model_validator(mode="wrap")
    @classmethod
    def accept_k(cls, given: Any, validate: Any) -> Any:
        if isinstance(given, dict) and "top_k_depth" not in given:
            given = {"top_k_depth" if key == "k" else key: value for key, value in given.items()}
        return validate(given)


class GlobalMetric(Metric):
    """Scores each row, then each changed neighbour, by the share of its peers that agree."""

    headlines = ("baseline", "perturbed")
    needs_classes = True
    is_global = True

    def support(self, measurements: Measurements, side: str) -> tuple[np.ndarray, np.ndarray]:
        """For each item of one side: its peers with the same decision, and all its peers."""
        raise NotImplementedError

    def summarise(self, measurements: Measurements) -> dict[str, Any]:
        decisions = measurements.study.decisions
        if decisions is None or len(np.unique(decisions[measurements.ids])) < 2:
            return self.not_measured("All explained rows have the same predicted class.")
        summary: dict[str, Any] = {"n_instances": len(measurements.ids)}
        for side in self.headlines:
            agreeing, peers = self.support(measurements, side)
            summary[side] = mean_support(agreeing, peers) if len(peers) else None
            summary[f"{side}_singleton_share"] = float((peers == 0).mean()) if len(peers) else None
        return prefixed(self.name, summary)


def mean_support(agreeing: np.ndarray, peers: np.ndarray) -> float:
    """An item without peers scores 0: nothing vouches for it."""
    return float((agreeing / np.maximum(peers, 1)).mean())
