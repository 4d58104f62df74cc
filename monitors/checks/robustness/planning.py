"""Which explainers, perturbations, metrics and audits the monitor runs."""

from collections.abc import Mapping
from typing import Any

from monitors.checks.robustness.reading import LOGGED, Reading
from monitors.data.overview import Overview
from robustness.components.plan import StudyPlan, plan_study
from robustness.components.registry import METRICS
from robustness.components.settings import ExplainerBlock, MetricBlock, MonitorRobustness
from robustness.models import Model

Audits = Mapping[str, dict[str, Any]]
"""Parameters by metric."""


def plan(model: Model, settings: MonitorRobustness, audits: Audits) -> StudyPlan:
    """The parameters of an audit that the user lists win over those from the schema."""
    remaining = dict(audits)
    metrics = [
        MetricBlock(
            name=block.name, params=remaining.pop(METRICS.get(block.name).name, {}) | block.params
        )
        for block in settings.metrics
    ]
    return plan_study(
        settings.explainers
        or [ExplainerBlock(method="TreeSHAP" if model.has_trees else "KernelSHAP")],
        settings.perturbations,
        metrics + [MetricBlock(name=name, params=params) for name, params in remaining.items()],
        [settings.sample_group],
        settings.sample_size,
        settings.random_seed,
    )


def standard_audits(settings: MonitorRobustness, overview: Overview, reading: Reading) -> Audits:
    audits: dict[str, dict[str, Any]] = {
        "AdverseReasonStability": {"favourable_class": reading.favourable_class},
        "AttributionChange": {},
        "Faithfulness": {},
        "AttributionDrift": {},
    }
    if (logged := reading.study.columns.get(LOGGED)) is not None:
        holds = "scores" if logged.dtype == float else "auto"
        audits["ScoreReproduction"] = {"column": LOGGED, "holds": holds}
    if overview.groups:
        audits["GroupInstability"] = {"columns": list(overview.groups)}
    if len(settings.explainers or ()) > 1:
        audits["ExplainerAgreement"] = {}
    return audits
