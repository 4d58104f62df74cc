"""What the two global metrics of Dasgupta, Frost and Moshkovitz (2022) share."""

from typing import Any

import numpy as np
from pydantic import Field, model_validator

from riskmon_core.settings import Settings
from robustness.metrics.base import Evidence, Metric
from robustness.metrics.summary import prefixed
from robustness.settings import Whole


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

    def support(self, evidence: Evidence, side: str) -> tuple[np.ndarray, np.ndarray]:
        """For each item of one side: its peers with the same decision, and all its peers."""
        raise NotImplementedError

    def summarise(self, evidence: Evidence) -> dict[str, Any]:
        decisions = evidence.study.decisions
        if decisions is None or len(np.unique(decisions[evidence.ids])) < 2:
            return self.not_measured("All explained rows have the same predicted class.")
        summary: dict[str, Any] = {"n_instances": len(evidence.ids)}
        for side in self.headlines:
            agreeing, peers = self.support(evidence, side)
            summary[side] = mean_support(agreeing, peers) if len(peers) else None
            summary[f"{side}_singleton_share"] = float((peers == 0).mean()) if len(peers) else None
        return prefixed(self.name, summary)


def mean_support(agreeing: np.ndarray, peers: np.ndarray) -> float:
    """An item without peers scores 0: nothing vouches for it."""
    return float((agreeing / np.maximum(peers, 1)).mean())
