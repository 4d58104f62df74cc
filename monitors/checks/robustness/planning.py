"""Which explainers, perturbations, metrics and audits the monitor runs."""

from collections.abc import Mapping
from math import isinf
from typing import Any, Literal

from monitors.checks.robustness.reading import LOGGED, Reading
from monitors.data.overview import Overview
from robustness.components.plan import StudyPlan, plan_study
from robustness.components.registry import EXPLAINERS, METRICS, PERTURBATIONS
from robustness.components.settings import ExplainerBlock, MetricBlock, MonitorRobustness
from robustness.explainers.background import BackgroundParams
from robustness.explainers.kernel_shap import KernelSHAP
from robustness.explainers.kernel_shap.coalitions import sample_size
from robustness.models import Model
from robustness.study import StudyData

MAX_COST = 5e6
"""Of one explanation. The default study has about 6,000, which this keeps near half a minute."""
MAX_REDUCED_COST = 8e6
"""The same for the reduced study, which has about 1,400."""
OPAQUE_COST = 500.0
"""Of one mixed row, where nothing is known of the model. A short pipeline takes about this."""
FEWEST_COALITIONS, COALITIONS_A_FEATURE = 512, 16

Work = Literal["reduced", "findings only"]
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


def reduced(settings: MonitorRobustness, study: StudyData) -> tuple[MonitorRobustness, Work | None]:
    """The default study cut down to what the findings need, if its explanations are costly.

    The findings' intervals come from the rows, and the noise between seeds from the background,
    so both stay. Only the small perturbation feeds a finding. What the user has set also stays.
    """
    if settings.explainers or study.predictor.model.has_trees:
        return settings, None
    # The cost does not depend on which rows the background holds, and random ones are free.
    defaults = KernelSHAP.Params.model_validate({})
    explainer = KernelSHAP(study.predictor, study.training, defaults, study.seed)
    if explainer.cost <= MAX_COST:
        return settings, None
    features = len(study.profile.names)
    full = sample_size(features, None)
    count = min(max(FEWEST_COALITIONS, COALITIONS_A_FEATURE * features), full)
    params = {"n_samples": count} if count < full else {}
    lighter = settings.model_copy(
        update={"explainers": [ExplainerBlock(method="KernelSHAP", params=params)]}
    )
    if "perturbations" in settings.model_fields_set:
        return lighter, "reduced"
    if isinf(explainer.cost):
        cost = OPAQUE_COST * count * len(explainer.background)
    else:
        cost = explainer.cost * count / max(full, 1)
    work: Work = "reduced" if cost <= MAX_REDUCED_COST else "findings only"
    blocks = [
        block.model_copy(update={"n_perturbations": neighbours})
        for block in settings.perturbations
        if (neighbours := PERTURBATIONS.get(block.name).is_small + (work == "reduced"))
    ]
    return lighter.model_copy(update={"perturbations": blocks}), work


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
