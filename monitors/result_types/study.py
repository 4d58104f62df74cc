"""The result of an experiment, and the parts that the monitor's robustness test shares."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from monitors.result_types.part import Part, Task


class ExplainerSettings(Part):
    """The explainer's settings, and what it says of itself."""

    name: str
    units: str
    """Of the attributions, such as probability or log-odds."""
    random_seed: int
    params: dict[str, Any]


class PerturbationSettings(Part):
    name: str
    n_perturbations: int
    """Neighbours drawn for each row."""
    random_seed: int
    params: dict[str, Any]


class Mean(Part):
    """A mean over rows, with its 95% interval."""

    mean: float | None
    mean_low: float | None
    mean_high: float | None
    n_instances: int


class GroupChange(Mean):
    """AttributionChange in one group."""

    column: str
    group: str


class Agreement(Mean):
    """With one other explainer. The mean is the cosine of the two attributions of a row."""

    explainer: str
    rank_biased_overlap: float | None
    feature_agreement: float
    sign_agreement: float


class FeatureDrift(Part):
    feature: str
    baseline_importance: float
    """The mean absolute attribution."""
    sample_importance: float
    score_effect: float
    """The change in the mean attribution: how far this feature's drift moved the score."""
    score_effect_low: float
    score_effect_high: float


class Metrics(Part):
    """Keys are `<Metric>_<statistic>`, for the metrics that the study lists."""

    model_config = ConfigDict(
        json_schema_extra={
            "patternProperties": {
                "_(mean|mean_low|mean_high|std|min|p05|median|p95|max|noise_floor)$": {
                    "type": ["number", "null"]
                },
                "_n_instances$": {"type": "integer"},
                "_note$": {"type": "string"},
                "_with_ids$": {
                    "type": "array",
                    "items": {
                        "properties": {"instance_id": {"type": "integer", "minimum": 0}},
                        "required": ["instance_id"],
                    },
                },
            }
        }
    )

    LocalMetricFilter_total_n: int
    """Neighbours drawn."""
    LocalMetricFilter_unchanged_n: int
    """Neighbours that equal their row."""
    LocalMetricFilter_prediction_changed_n: int
    LocalMetricFilter_prediction_preserving_n: int
    prediction_flip_rate: float | None
    score_change_mean: float | None
    AttributionDrift_features: list[FeatureDrift] = Field(default_factory=list)
    ExplainerAgreement_with: list[Agreement] = Field(default_factory=list)
    GroupInstability_groups: list[GroupChange] = Field(default_factory=list)


class Design(Part):
    """One sample group under one explainer and one perturbation."""

    explainer: ExplainerSettings
    perturbation: PerturbationSettings
    sample_group: str
    n_rows: int
    """Rows explained."""


class Stage(Design):
    stage: str
    explainer_label: str = ""
    """Its name in `ExplainerAgreement_with`. The first release left it out."""
    feature_importance: dict[str, float]
    """The mean absolute attribution, largest first."""
    metrics: Metrics


class ExperimentProvenance(Part):
    train_sha256: str | None
    test_sha256: str | None
    model_sha256: str | None = None
    """Of the model's file."""
    model_predictions_sha256: str | None = None
    """For a fitted object, which has no file."""
    n_train_rows: int
    n_test_rows: int
    n_features: int
    architecture: str
    task: Task
    explained_class: str | None
    decision_threshold: float | None
    random_seed: int
    versions: dict[str, str]
    config: dict[str, Any]
    """The config, with its defaults filled in."""


class Heading(Part):
    format_version: Literal[1]
    experiment_name: str
    experiment_type: str
    run_id: str
    provenance: ExperimentProvenance


class StageResult(Stage, Heading):
    """One stage of an experiment, as in <stage>_result.json."""


class ExperimentResult(Heading):
    """A whole experiment, as in experiment.json."""

    files: dict[str, str]
    stages: dict[str, Stage] = Field(min_length=1)
