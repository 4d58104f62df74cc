"""Which explainers, perturbations, metrics and audits the monitor runs."""

from collections.abc import Mapping
from typing import Any

from monitors.checks.robustness.reading import LOGGED, Reading
from monitors.data.overview import Overview
from robustness.components.plan import StudyPlan, plan_study
from robustness.components.registry import EXPLAINERS, METRICS
from robustness.components.settings import ExplainerBlock, MetricBlock, MonitorRobustness
from robustness.explainers.background import BackgroundParams
from robustness.models import Model

Audits = Mapping[str, dict[str, Any]]
"""Parameters by metric."""


def plan(model: Model, settings: MonitorRobustness, audits: Audits) -> StudyPlan:
    """The parameters of an audit that the user lists win over those from the schema."""
    remaining = dict(audits)
    metrics = []
    for block in settings.metrics:
        defaults = remaining.pop(METRICS.get(block.name).name, {})
        # What our column holds says nothing of the user's own.
        params = block.params if "column" in block.params else defaults | block.params
        metrics.append(MetricBlock(name=block.name, params=params))
    default = ExplainerBlock(method="TreeSHAP" if model.has_trees else "KernelSHAP")
    return plan_study(
        [_with_steady_background(block) for block in settings.explainers or [default]],
        settings.perturbations,
        metrics + [MetricBlock(name=name, params=params) for name, params in remaining.items()],
        [settings.sample_group],
        settings.sample_size,
        settings.random_seed,
    )


def _with_steady_background(block: ExplainerBlock) -> ExplainerBlock:
    """Under 100 random rows, a sound model of a rare event is past the limit of `seed_noise`."""
    if not issubclass(EXPLAINERS.get(block.method).Params, BackgroundParams):
        return block
    return block.model_copy(update={"params": {"background_strategy": "balanced", **block.params}})


def standard_audits(settings: MonitorRobustness, overview: Overview, reading: Reading) -> Audits:
    audits: dict[str, dict[str, Any]] = {
        "AdverseReasonStability": {"favourable_class": reading.favourable_class},
        "AttributionChange": {},
        "Faithfulness": {},
        "AttributionDrift": {},
    }
    holds = "scores" if reading.study.columns[LOGGED].dtype == float else "auto"
    if (scale := overview.target.scale) and scale.kind != "probability":
        holds = "ranks"
    audits["ScoreReproduction"] = {"column": LOGGED, "holds": holds}
    if overview.groups:
        audits["GroupInstability"] = {"columns": list(overview.groups)}
    if len(settings.explainers or ()) > 1:
        audits["ExplainerAgreement"] = {}
    return audits
