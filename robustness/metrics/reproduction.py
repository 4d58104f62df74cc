"""Is this the model that produced the logged scores?"""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from riskmon_core.settings import Settings
from robustness.components.registry import METRICS
from robustness.components.settings import Name
from robustness.metrics.base import Measurements, Metric
from robustness.metrics.mismatch_causes import (
    MismatchCause,
    cause_in_decisions,
    cause_in_scores,
    rank_correlation,
)
from robustness.metrics.order import out_of_order
from robustness.metrics.summary import prefixed
from robustness.models.labels import UNLABELLED, class_indices
from robustness.study import StudyData


class Reproduction(NamedTuple):
    summary: dict[str, Any]
    compared: np.ndarray = np.empty(0, np.intp)
    """Positions among the test rows."""
    missed: np.ndarray = np.empty(0, bool)
    """For each of those."""


@METRICS.register_module("ScoreReproduction")
class ScoreReproduction(Metric):
    """Holds the model against every row of the test data, not only the explained ones."""

    headlines = ("mismatch_share",)

    class Params(Settings):
        column: Name = "score"
        """The logged probabilities, values or decisions."""
        holds: Literal["auto", "scores", "ranks"] = "auto"
        """`auto` takes a column that holds only the model's classes for decisions.

        `ranks` is for points or grades, which need only rise with the model's output.
        """
        tolerance: float = Field(0.001, ge=0)
        """The gap allowed beyond rounding: in probability, or in deviations of a regression.

        Unless it is set, it shrinks with probabilities that are all near 0 or 1.
        """

    @staticmethod
    def columns_to_read(params: Any) -> list[str]:
        return [params.column]

    def summarise_rows(self, measurements: Measurements) -> dict[str, Any]:
        return self.reproduce(measurements.study).summary

    def reproduce(self, study: StudyData, among: np.ndarray | None = None) -> Reproduction:
        """`among` marks the test rows to compare, if not all."""
        logged = study.columns[self.params.column]
        logged = logged if among is None else logged.where(among)
        if not logged.notna().any():
            return Reproduction(self.not_measured(f"The column {self.params.column!r} is empty."))
        classes = study.predictor.model.classes
        may_be_decisions = classes and self.params.holds == "auto"
        decisions = class_indices(logged, classes) if may_be_decisions else None
        if decisions is not None:
            return self._compare_decisions(decisions, study)
        if isinstance(logged.dtype, pd.CategoricalDtype):
            reason = "holds neither numbers nor the model's classes"
            return Reproduction(self.not_measured(f"The column {self.params.column!r} {reason}."))
        if self.params.holds == "ranks":
            return self._compare_ranks(logged.to_numpy(float), study)
        return self._compare_scores(logged.to_numpy(float), study)

    def _compare_decisions(self, logged: np.ndarray, study: StudyData) -> Reproduction:
        ids = _by_output(study, logged, logged != UNLABELLED)
        missed = (logged != study.decisions)[ids]
        if not missed.any() and np.ptp(logged[ids]) == 0:
            reason = "The logged decisions are all alike, so any model could reproduce them."
            return Reproduction(self.not_measured(reason) | {f"{self.name}_compared": "decisions"})
        summary = _counts(missed) | {"compared": "decisions"}
        if missed.any():
            summary |= _stated(cause_in_decisions(study, ids, logged[ids]))
        return Reproduction(prefixed(self.name, summary), ids, missed)

    def _compare_ranks(self, logged: np.ndarray, study: StudyData) -> Reproduction:
        if study.decisions is None:  # the model may give the points themselves, which may fall
            exact = self._compare_scores(logged, study)
            if exact.missed.mean() < 0.5:
                return exact
            ids = exact.compared
            logged = np.copysign(1, rank_correlation(study.outputs[ids], logged[ids]) or 1) * logged
        ids = _by_output(study, logged, ~np.isnan(logged))
        logged, outputs = logged[ids], study.outputs[ids]
        if np.ptp(logged) == 0 or np.ptp(outputs) == 0:
            reason = "The scores are all alike, so they have no order to compare."
            return Reproduction(self.not_measured(reason))
        missed = out_of_order(logged, _rounding_step(logged), self.params.tolerance)
        summary = _counts(missed) | {"compared": "ranks"}
        if missed.any():
            correlation = rank_correlation(outputs, logged)
            summary |= {
                "rank_correlation": correlation,
                "reason": "no rising map leads from its output to them",
            }
        return Reproduction(prefixed(self.name, summary), ids, missed)

    def _compare_scores(self, logged: np.ndarray, study: StudyData) -> Reproduction:
        ids = _by_output(study, logged, ~np.isnan(logged))
        logged, outputs = logged[ids], study.outputs[ids]
        unit = np.full(len(ids), outputs.std() if study.decisions is None else 1.0)
        if study.decisions is not None and "tolerance" not in self.params.model_fields_set:
            # Every model of a rare event is within 0.001 of every other.
            unit = np.minimum(
                unit, 10 * np.maximum(outputs.std(), np.minimum(outputs, 1 - outputs))
            )
        # A model that adds in single precision is no closer to itself than this.
        tolerance = np.maximum(self.params.tolerance * unit, 1e-6 * np.abs(outputs))
        tolerance += _rounding_step(logged) / 2
        gaps = np.abs(logged - outputs)
        finite = gaps[np.isfinite(gaps)]
        summary = _counts(gaps > tolerance) | {
            "compared": "scores",
            "tolerance": float(tolerance.max()),
            "mean_gap": float(finite.mean()) if len(finite) else None,
            "rank_correlation": None,
        }
        if summary["n_mismatched"]:
            summary["rank_correlation"] = rank_correlation(outputs, logged)
            summary |= _stated(cause_in_scores(study, ids, logged, tolerance))
        return Reproduction(prefixed(self.name, summary), ids, gaps > tolerance)


def _by_output(study: StudyData, logged: np.ndarray, present: np.ndarray) -> np.ndarray:
    ids = np.flatnonzero(present)
    return ids[np.lexsort((logged[ids], study.outputs[ids]))]


def _counts(mismatched: np.ndarray) -> dict[str, Any]:
    return {
        "mismatch_share": float(mismatched.mean()),
        "n_mismatched": int(mismatched.sum()),
        "n_instances": len(mismatched),
    }


def _stated(cause: MismatchCause) -> dict[str, Any]:
    return {"cause": cause.name, "reason": cause.phrase, "is_same_model": cause.is_same_model}


def _rounding_step(logged: np.ndarray) -> float:
    """A dead column, or one of decisions, is round too. So it takes three values to show any."""
    if len(np.unique(logged)) < 3:
        return 0.0
    for decimals in range(10):
        if np.allclose(logged, logged.round(decimals), rtol=1e-7, atol=0):
            return 10.0**-decimals
    return 0.0
