"""The scalars at the top of a result, which ModelOp's threshold tables read."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any

from monitors.checks.check import Counted
from monitors.checks.diagnostics.result import DiagnosticsResult
from monitors.checks.performance.result import PerformanceResult
from monitors.checks.robustness.result import RobustnessResult
from monitors.checks.robustness.study import run_study
from monitors.checks.stability.result import StabilityResult
from monitors.result_types.part import Part

# What ModelOp's stock threshold table reads. A key that no test gave gets ModelOp's sentinel.
SENTINELS = dict.fromkeys(
    (
        *(
            "num_PII_violations",
            "auc",
            "CSI_maxCSIValue",
            "Bias_maxPPRDisparityValue",
            "Bias_minPPRDisparityValue",
        ),
        "DataDrift_maxKolmogorov-SmirnovPValue",
        "ConceptDrift_maxKolmogorov-SmirnovPValueValue",
        *("dw_statistic", "ks_p_value", "ad_p_value", "cvm_p_value"),
        *("breusch_pagan_f_p_value", "engle_lm_p_value", "Homoscedasticity_minLjungBoxQPValue"),
        *("Linearity_minPearsonCorrelationValue", "Multicollinearity_maxVIFValue"),
    ),
    -99,
) | {"r2_score": 99}
_ROBUSTNESS_EXTREMES = (
    (max, "RIS", "RelativeInputStability_mean"),
    (min, "RBO", "RankBiasedOverlap_mean"),
    (min, "SCR", "SignConsistencyRate_mean"),
    (max, "FlipRate", "prediction_flip_rate"),
    (min, "Faithfulness", "Faithfulness_mean"),
    (max, "ScoreMismatch", "ScoreReproduction_mismatch_share"),
)
_PREFIXES = {"breusch_pagan": "breusch_pagan_", "engle_lagrange_multiplier": "engle_"}


def extremes(key: str, values: Mapping[str, float | None]) -> dict[str, Any]:
    """The largest and smallest, under `key` with "max" and "min" put in. Ties go to the first."""
    known = {name: value for name, value in values.items() if value is not None}
    flat: dict[str, Any] = {}
    for word, pick in (("max", max), ("min", min)) if known else ():
        name = pick(known, key=known.__getitem__)
        flat |= {key.format(word): known[name], key.format(word) + "Feature": name}
    return flat


@singledispatch
def of(part: Part, counted: Counted) -> dict[str, Any]:
    """The flat keys of one check's result. Most checks have none."""
    return {}


@of.register
def _stability(part: StabilityResult, counted: Counted) -> dict[str, Any]:
    overview = counted.overview
    predictors = {field.name for field in overview.roles.predictors} - {
        overview.params.probability_column
    }
    columns = {name: found for test in part.stability for name, found in test.values.items()}
    csi = {
        f"{name}_CSI": found.stability_index
        for name, found in columns.items()
        if name in predictors
    }
    fine = {f"{name}_fine_CSI": found.fine_stability_index for name, found in columns.items()}
    watched = {field.name for field in overview.roles.watched_classes}
    others = {
        f"{name}_CSI": found.stability_index for name, found in columns.items() if name in watched
    }
    psi = {
        f"{name}_PSI": found.stability_index
        for name, found in columns.items()
        if name not in predictors | watched
    }
    return extremes("CSI_{}CSIValue", csi) | psi | csi | others | fine


@of.register
def _performance(part: PerformanceResult, counted: Counted) -> dict[str, Any]:
    return part.performance[0].values.stored() if part.performance else {}


@of.register
def _diagnostics(part: DiagnosticsResult, counted: Counted) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for test in part.data_drift:
        flat |= extremes("DataDrift_{}Kolmogorov-SmirnovPValue", test.values)
    for test in part.concept_drift:
        flat |= extremes("ConceptDrift_{}Kolmogorov-SmirnovPValueValue", test.values)
    for test in part.linearity:
        predictors = {field.name for field in counted.overview.roles.predictors}
        values = {name: value for name, value in test.values.items() if name in predictors}
        flat |= extremes("Linearity_{}PearsonCorrelationValue", values)
    for test in part.multicollinearity:
        flat |= {f"{name}_vif": value for name, value in test.values.items()}
        flat |= extremes("Multicollinearity_{}VIFValue", test.values)
    for residual in (*part.homoscedasticity, *part.autocorrelation, *part.normality):
        if isinstance(residual.values, list):
            p_values = {f"lag_{row['lag']}": row["lb_p_value"] for row in residual.values}
            flat |= extremes("Homoscedasticity_{}LjungBoxQPValue", p_values)
        elif prefix := _PREFIXES.get(residual.test_type):
            flat |= {prefix + k: v for k, v in residual.values.items() if v is not None}
        else:
            flat |= residual.values
    return flat


@of.register
def _robustness(part: RobustnessResult, counted: Counted) -> dict[str, Any]:
    if not (study := counted.of(run_study)):
        return {}
    metrics = {test.stage: dict(test.values) for test in part.robustness}
    flat = {
        f"Robustness_{stage}_{key}": values.get(key)
        for stage, values in metrics.items()
        for key in (*study.headlines, "prediction_flip_rate")
    }
    for extreme, short, key in _ROBUSTNESS_EXTREMES:
        found = {
            stage: values[key] for stage, values in metrics.items() if values.get(key) is not None
        }
        worst = extreme(found, key=found.__getitem__, default=None)
        name = f"Robustness_{extreme.__name__}{short}Value"
        flat |= {name: None if worst is None else found[worst], f"{name}Feature": worst}
    return flat
