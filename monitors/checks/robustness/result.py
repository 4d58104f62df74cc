"""The study's results, as a monitor's result holds them."""

from typing import Any

import numpy as np
from pydantic import Field

from monitors.checks.check import Counted
from monitors.checks.robustness.study import Results, run_study
from monitors.result_types.part import Listed, Part
from monitors.result_types.study import Design, FeatureDrift, Metrics

# Long lists that the monitor shows elsewhere, or that only a researcher needs.
_LEFT_OUT = (
    "AttributionDrift_features",
    "AdverseReasonStability_with_ids",
    "AttributionChange_with_ids",
    "PerturbationLog_with_ids",
)
_MODELOP_NAMES = {"KernelSHAP": "SHAP", "TreeSHAP": "SHAP", "TabularLIME": "LIME"}


class RobustnessTest(Design, Listed):
    stage: str
    explainer_label: str
    """Its name in `attribution_drift`."""
    values: Metrics


class ImportanceTest(Listed):
    explainer: str
    units: str
    values: dict[str, float]
    """The mean absolute attribution, largest first."""


class ExplainerFeatureDrift(FeatureDrift):
    explainer: str
    units: str


class RobustnessResult(Part):
    robustness: list[RobustnessTest] = Field(default_factory=list)
    interpretability: list[ImportanceTest] = Field(default_factory=list)
    attribution_drift: list[ExplainerFeatureDrift] = Field(default_factory=list)


def summarise(counted: Counted) -> RobustnessResult:
    if not (study := counted.of(run_study)):
        return RobustnessResult()
    stages = [(stage.explainer, study.results[stage.name]) for stage in study.engine.stages]
    by_explainer = dict(stages)
    return RobustnessResult(
        robustness=[_test(label, result, study.positions) for label, result in stages],
        interpretability=_interpretability(by_explainer),
        attribution_drift=[
            ExplainerFeatureDrift(explainer=label, units=result["explainer"]["units"], **feature)
            for label, result in by_explainer.items()
            for feature in result["metrics"].get("AttributionDrift_features", ())
        ],
    )


def _test(label: str, result: dict[str, Any], positions: np.ndarray) -> RobustnessTest:
    values = {key: value for key, value in result["metrics"].items() if key not in _LEFT_OUT}
    for key, entries in values.items():
        if key.endswith("_with_ids"):
            values[key] = [
                entry | {"instance_id": int(positions[entry["instance_id"]])} for entry in entries
            ]
    return RobustnessTest(
        test_name="Explanation Robustness",
        test_category="robustness",
        test_type="explanation_robustness",
        test_id=f"robustness_{result['stage']}",
        explainer_label=label,
        **{
            key: result[key]
            for key in ("stage", "explainer", "perturbation", "sample_group", "n_rows")
        },
        values=Metrics(**values),
    )


def _interpretability(by_explainer: Results) -> list[ImportanceTest]:
    tests: dict[str, dict[str, Any]] = {}
    for label, result in by_explainer.items():
        explainer = result["explainer"]
        name = _MODELOP_NAMES.get(explainer["name"], explainer["name"])
        key = label if name.lower() in tests else name.lower()
        tests[key] = {
            "test_name": name,
            "test_category": "interpretability",
            "test_type": name.lower(),
            "metric": "feature_importance",
            "test_id": f"interpretability_{key}_feature_importance",
            "explainer": explainer["name"],
            "units": explainer["units"],
            "values": result["feature_importance"],
        }
    return [ImportanceTest(**test) for test in tests.values()]
