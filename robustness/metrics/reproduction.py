"""Is this the model that produced the logged scores?"""

from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from riskmon_core.settings import Settings
from robustness.components.registry import METRICS
from robustness.components.settings import Name
from robustness.metrics.base import Measurements, Metric
from robustness.metrics.summary import prefixed
from robustness.models.labels import UNLABELLED, class_indices
from robustness.study import StudyData


@METRICS.register_module("ScoreReproduction")
class ScoreReproduction(Metric):
    """Holds the model against every row of the test data, not only the explained ones."""

    headlines = ("mismatch_share",)

    class Params(Settings):
        column: Name = "score"
        """The logged probabilities, values or decisions."""
        holds: Literal["auto", "scores"] = "auto"
        """`auto` takes a column that holds only the model's classes for decisions."""
        tolerance: float = Field(0.001, ge=0)
        """The gap allowed beyond rounding: in probability, or in deviations of a regression."""

    @staticmethod
    def columns_to_read(params: Any) -> list[str]:
        return [params.column]

    def summarise_rows(self, measurements: Measurements) -> dict[str, Any]:
        study = measurements.study
        logged = study.columns[self.params.column]
        if not logged.notna().any():
            return self.not_measured(f"The column {self.params.column!r} is empty.")
        classes = study.predictor.model.classes
        may_be_decisions = classes and self.params.holds == "auto"
        decisions = class_indices(logged, classes) if may_be_decisions else None
        if decisions is not None:
            mismatched = (decisions != study.decisions)[decisions != UNLABELLED]
            return prefixed(self.name, _counts(mismatched) | {"compared": "decisions"})
        if isinstance(logged.dtype, pd.CategoricalDtype):
            return self.not_measured(
                f"The column {self.params.column!r} holds neither numbers nor the model's classes."
            )
        return prefixed(self.name, self._compare_scores(logged.to_numpy(float), study))

    def _compare_scores(self, logged: np.ndarray, study: StudyData) -> dict[str, Any]:
        present = ~np.isnan(logged)
        order = np.lexsort((logged[present], study.outputs[present]))
        logged, outputs = logged[present][order], study.outputs[present][order]
        unit = outputs.std() if study.decisions is None else 1
        tolerance = float(self.params.tolerance * unit + _rounding_step(logged) / 2)
        gaps = np.abs(logged - outputs)
        summary = _counts(gaps > tolerance) | {"compared": "scores", "tolerance": tolerance}
        finite = gaps[np.isfinite(gaps)]
        summary["mean_gap"] = float(finite.mean()) if len(finite) else None
        summary["rank_correlation"] = None
        if summary["n_mismatched"] and logged.min() < logged.max() and outputs[0] < outputs[-1]:
            places = [pd.Series(values).rank() for values in (logged, outputs)]
            summary["rank_correlation"] = float(np.corrcoef(places)[0, 1])
        return summary


def _counts(mismatched: np.ndarray) -> dict[str, Any]:
    return {
        "mismatch_share": float(mismatched.mean()),
        "n_mismatched": int(mismatched.sum()),
        "n_instances": len(mismatched),
    }


def _rounding_step(logged: np.ndarray) -> float:
    for decimals in range(7):
        if np.allclose(logged, logged.round(decimals), rtol=1e-7, atol=0):
            return 10.0**-decimals
    return 0.0
