"""Measures of explanations: plain functions of arrays, and the registered metrics around them."""

from robustness.metrics import (
    agreement,
    attribution_drift,
    change,
    faithfulness,
    reasons,
    reproduction,
)
from robustness.metrics.base import LocalMetric, Measurements, Metric, Neighbours, Pairs, Rows
from robustness.metrics.global_consistency import consistency
from robustness.metrics.global_sufficiency import sufficiency
from robustness.metrics.input_stability import relative_input_stability
from robustness.metrics.overlap import persistence, rank_biased_overlap
from robustness.metrics.signs import sign_consistency

__all__ = [
    "LocalMetric",
    "Measurements",
    "Metric",
    "Neighbours",
    "Pairs",
    "Rows",
    "agreement",
    "attribution_drift",
    "change",
    "consistency",
    "faithfulness",
    "persistence",
    "rank_biased_overlap",
    "reasons",
    "relative_input_stability",
    "reproduction",
    "sign_consistency",
    "sufficiency",
]
