"""The engine's results in the shapes that ModelOp draws and its threshold tables read."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robustness.engine import Engine

Results = Mapping[str, dict[str, Any]]

# Long lists that the monitor shows elsewhere, or that only a researcher needs.
_LEFT_OUT = (
    "AttributionDrift_features",
    "AdverseReasonStability_with_ids",
    "AttributionChange_with_ids",
    "PerturbationLog_with_ids",
)
_EXTREMES = (
    (max, "RIS", "RelativeInputStability_mean"),
    (min, "RBO", "RankBiasedOverlap_mean"),
    (min, "SCR", "SignConsistencyRate_mean"),
    (max, "FlipRate", "prediction_flip_rate"),
    (min, "Faithfulness", "Faithfulness_mean"),
    (max, "ScoreMismatch", "ScoreReproduction_mismatch_share"),
)
_MODELOP_NAMES = {"KernelSHAP": "SHAP", "TreeSHAP": "SHAP", "TabularLIME": "LIME"}


def lay_out(engine: Engine, results: Results, positions: np.ndarray) -> dict[str, Any]:
    """`positions` says where each of the study's rows stands in the sample."""
    by_explainer = {stage.explainer: results[stage.name] for stage in engine.stages}
    return {
        "robustness": [_test(result, positions) for result in results.values()],
        "interpretability": _interpretability(by_explainer),
        "attribution_drift": [
            {"explainer": label, "units": result["explainer"]["units"], **feature}
            for label, result in by_explainer.items()
            for feature in result["metrics"].get("AttributionDrift_features", ())
        ],
        **_flat_keys(engine, results),
    }


def _test(result: dict[str, Any], positions: np.ndarray) -> dict[str, Any]:
    values = {key: value for key, value in result["metrics"].items() if key not in _LEFT_OUT}
    for key, entries in values.items():
        if key.endswith("_with_ids"):
            values[key] = [
                entry | {"instance_id": int(positions[entry["instance_id"]])} for entry in entries
            ]
    return {
        "test_name": "Explanation Robustness",
        "test_category": "robustness",
        "test_type": "explanation_robustness",
        "test_id": f"robustness_{result['stage']}",
        **{key: result[key] for key in ("explainer", "perturbation", "sample_group", "n_rows")},
        "values": values,
    }


def _interpretability(by_explainer: Results) -> list[dict[str, Any]]:
    tests: dict[str, dict[str, Any]] = {}
    for label, result in by_explainer.items():
        explainer = result["explainer"]
        name = _MODELOP_NAMES.get(explainer["name"], explainer["name"])
        own_id = label if name.lower() in tests else name.lower()
        tests[own_id] = {
            "test_name": name,
            "test_category": "interpretability",
            "test_type": name.lower(),
            "metric": "feature_importance",
            "test_id": f"interpretability_{own_id}_feature_importance",
            "explainer": explainer["name"],
            "units": explainer["units"],
            "values": result["feature_importance"],
        }
    return list(tests.values())


def _flat_keys(engine: Engine, results: Results) -> dict[str, Any]:
    headlines = [
        f"{choice.name}_{ending}"
        for choice in engine.plan.metrics
        for ending in choice.component.headlines
    ]
    flat = {
        f"Robustness_{stage}_{key}": result["metrics"].get(key)
        for stage, result in results.items()
        for key in (*headlines, "prediction_flip_rate")
    }
    for extreme, short, key in _EXTREMES:
        found = {
            stage: value
            for stage, result in results.items()
            if (value := result["metrics"].get(key)) is not None
        }
        worst = extreme(found, key=found.__getitem__, default=None)
        name = f"Robustness_{extreme.__name__}{short}Value"
        flat |= {name: None if worst is None else found[worst], f"{name}Feature": worst}
    return flat
