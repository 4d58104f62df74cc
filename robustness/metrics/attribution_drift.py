"""Has the model's reasoning moved between the training and the test data, and through what?"""

from statistics import NormalDist
from typing import Any

import numpy as np
from pydantic import Field

from riskmon_core.settings import Settings
from robustness.components.registry import METRICS
from robustness.components.settings import Whole
from robustness.explainers.checked_calls import explain_rows
from robustness.features import draw_rows
from robustness.features.ranking import ranking
from robustness.metrics.arrays import quotient
from robustness.metrics.base import Measurements, Metric
from robustness.metrics.summary import prefixed
from robustness.study.occlusion import ROWS_PER_BATCH

RESAMPLES = 200


def importance_shares(importance: np.ndarray) -> np.ndarray:
    return quotient(importance, importance.sum(axis=-1, keepdims=True), 0)


def ndcg(baseline: np.ndarray, current: np.ndarray) -> float:
    """The current ranking's discounted gain, with the baseline importances as gains."""
    discounts = 1 / np.log2(np.arange(len(baseline)) + 2)
    earned, best = ((baseline[ranking(by)] * discounts).sum() for by in (current, baseline))
    return float(earned / best)


@METRICS.register_module("AttributionDrift")
class AttributionDrift(Metric):
    """Draws rows from each whole table, whatever the study's sample group."""

    headlines = ("importance_shift",)

    class Params(Settings):
        n_rows: Whole | None = Field(None, ge=2, le=20_000)
        """Rows to explain from each table: 1,000, or 200 for an explainer that samples."""

    def rows_to_explain(self, explainer: Any) -> int:
        return 2 * (self.params.n_rows or (200 if explainer.is_random else 1000))

    def summarise_rows(self, measurements: Measurements) -> dict[str, Any]:
        study, explainer = measurements.study, measurements.explainer
        size = self.rows_to_explain(explainer) // 2
        # An explainer that samples is costly, so it gets the draw that the study has explained.
        purpose = "sample" if explainer.is_random else "drift"
        before = _explain(explainer, study.training_rows(size, purpose))
        drawn = draw_rows(study.test, size, study.seed, purpose, study.test_weights)
        if explainer.is_random and np.array_equal(drawn, measurements.ids[: len(drawn)]):
            after = measurements.attributions[: len(drawn)]
        else:
            after = _explain(explainer, study.test[drawn])
        if min(len(before), len(after)) < 2 or not (before.any() and after.any()):
            return self.not_measured("Each table needs two rows, and attributions other than 0.")

        was, now = np.abs(before).mean(axis=0), np.abs(after).mean(axis=0)
        moved = importance_shares(now) - importance_shares(was)
        shift = float(np.abs(moved).sum() / 2)
        # Chance alone gives a positive distance. By the triangle inequality, the distance
        # between a resampled move and the observed one bounds the estimate's error.
        rng = np.random.default_rng(study.seed)
        errors = np.abs(_resampled(after, rng) - _resampled(before, rng) - moved).sum(axis=1) / 2
        margin = float(np.quantile(errors, 0.95))
        chance = NormalDist(errors.mean() ** 0.5, max(np.sqrt(errors).std(), 1e-12))

        effects = after.mean(axis=0) - before.mean(axis=0)
        margins = 1.96 * np.sqrt(sum(e.var(axis=0, ddof=1) / len(e) for e in (before, after)))
        features = [
            {
                "feature": study.profile.names[column],
                "baseline_importance": float(was[column]),
                "sample_importance": float(now[column]),
                "score_effect": float(effects[column]),
                "score_effect_low": float(effects[column] - margins[column]),
                "score_effect_high": float(effects[column] + margins[column]),
            }
            for column in ranking(effects)
        ]
        summary = {
            "importance_shift": shift,
            "importance_shift_low": max(shift - margin, 0.0),
            "importance_shift_high": min(shift + margin, 1.0),
            "p_value": 1 - chance.cdf(shift**0.5),
            "score_deviation": float(before.sum(axis=1).std()),
            "ndcg": ndcg(was, now),
            "n_instances": len(after),
            "n_baseline_instances": len(before),
            "features": features,
        }
        return prefixed(self.name, summary)


def _explain(explainer: Any, rows: np.ndarray) -> np.ndarray:
    step = 8 * ROWS_PER_BATCH
    batches = (rows[start : start + step] for start in range(0, len(rows), step))
    return np.concatenate([explain_rows(explainer, batch).values for batch in batches])


def _resampled(attributions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n = len(attributions)
    counts = rng.multinomial(n, np.full(n, 1 / n), RESAMPLES)
    return importance_shares(counts @ np.abs(attributions))
