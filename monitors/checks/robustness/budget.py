"""The default study, cut down to a budget of predictions that holds at any width.

Costs are nominal nanoseconds: fixed estimates from sizes, so every machine decides alike.
"""

from dataclasses import dataclass
from math import ceil, isinf
from typing import Any, Literal

from riskmon_core.errors import InputError
from robustness.components.registry import PERTURBATIONS
from robustness.components.settings import ExplainerBlock, MonitorRobustness
from robustness.explainers.balanced_background import predictions_to_balance
from robustness.explainers.kernel_shap import KernelSHAP
from robustness.explainers.kernel_shap.coalitions import sample_size
from robustness.study import StudyData
from robustness.study.data import DONORS, IMPORTANCE_ROWS
from robustness.study.single_swaps import needs_predictions

BUDGET = 3e10
MAX_REDUCED_COST = 8e6
"""Of one explanation. A costlier one is spent on findings only."""
COST_A_FEATURE, LEAST_FEATURES = 20.0, 25
"""Of one prediction, where nothing is known of the model. A short pipeline takes about this."""
FEWEST_COALITIONS, COALITIONS_A_FEATURE = 512, 16
ROWS, BACKGROUND = 200, 100

Work = Literal["full", "reduced", "findings only", "fewer rows", "smaller background", "none"]


@dataclass(frozen=True)
class StudySize:
    work: Work
    rows: int = ROWS
    background: int = BACKGROUND


# The findings' intervals come from the rows, and the noise between seeds from the background, so
# they go last. Fewer rows only widen an interval, which is why they go before the background.
SIZES = (
    StudySize("full"),
    StudySize("reduced"),
    StudySize("findings only"),
    *(StudySize("fewer rows", rows) for rows in (150, 100, 70, 50)),
    *(StudySize("smaller background", *pair) for pair in ((50, 50), (50, 25), (50, 10), (20, 10))),
)


@dataclass(frozen=True)
class Budget:
    """In predictions. A mixed row on a short cut counts as its share of one."""

    work: Work
    predictions: int
    planned: int = 0
    rows: int = ROWS
    """To explain from each table for the drift."""
    explanations: int | None = None
    """As many as the whole budget buys, where they are limited."""

    @property
    def recorded(self) -> dict[str, object]:
        figures = {"prediction_budget": self.predictions, "predictions_planned": self.planned}
        return {**figures} if self.work == "full" else {**figures, "work": self.work}


def within_budget(
    settings: MonitorRobustness, study: StudyData, most_rows: int, adds_declined: bool
) -> tuple[MonitorRobustness, Budget | None]:
    """The largest study that fits. What the user has set stays, and counts as the default would."""
    if settings.explainers:
        return settings.model_copy(update={"sample_size": most_rows}), None
    features = len(study.profile.names)
    prediction = COST_A_FEATURE * max(features, LEAST_FEATURES)
    budget = Budget("none", int(BUDGET / prediction))
    if (mixed_row := _mixed_row_cost(study, prediction)) is None:
        return settings, budget
    is_kernel = not study.predictor.model.has_trees
    full = sample_size(features, None)
    few = min(max(FEWEST_COALITIONS, COALITIONS_A_FEATURE * features), full)
    swaps = (features + 1) * DONORS * needs_predictions(study.predictor) * (1 + is_kernel)
    for size in SIZES:
        background = min(size.background, len(study.training))
        coalitions = 2 + (full if size.work == "full" else few)  # with the empty and the full one
        explanation = coalitions * background * mixed_row / prediction
        if size.work == "reduced" and explanation * prediction > MAX_REDUCED_COST:
            continue
        neighbours = {"full": 30, "reduced": 4}.get(size.work, 1)
        fixed = len(study.test) + 2 * is_kernel * predictions_to_balance(study.training, background)
        fixed += (neighbours > 1) * IMPORTANCE_ROWS * swaps
        # A row is explained under two seeds, and beside one from the baseline for the drift.
        a_row = (2 + neighbours) * (explanation + 2) + swaps + 2 * DONORS
        a_row = a_row * (1 + adds_declined / 2) + explanation
        if fixed + size.rows * a_row <= budget.predictions:
            break
    else:
        return settings, budget
    rows = most_rows if "sample_size" in settings.model_fields_set else min(size.rows, most_rows)
    settings = settings.model_copy(update={"sample_size": rows})
    planned = ceil(fixed + min(rows, len(study.test)) * a_row)
    work = size.work
    if work == "smaller background" and not is_kernel:
        work = "fewer rows"
    if work == "findings only" and "perturbations" in settings.model_fields_set:
        work = "reduced"
    if work == "full":
        return settings, Budget(work, budget.predictions, planned)
    explanations = int(budget.predictions / max(explanation, 1)) if is_kernel else None
    lighter = _lightened(settings, size, few if few < full else None, is_kernel)
    return lighter, Budget(work, budget.predictions, planned, size.rows, explanations)


def _lightened(
    settings: MonitorRobustness, size: StudySize, coalitions: int | None, is_kernel: bool
) -> MonitorRobustness:
    changes: dict[str, Any] = {}
    if is_kernel:
        params = {"n_samples": coalitions or "auto", "background_samples": size.background}
        changes["explainers"] = [ExplainerBlock(method="KernelSHAP", params=params)]
    if "perturbations" not in settings.model_fields_set:
        # Only the small perturbation feeds a finding.
        small, large = (2, 1) if size.work == "reduced" else (1, 0)
        changes["perturbations"] = [
            block.model_copy(update={"n_perturbations": neighbours})
            for block in settings.perturbations
            if (neighbours := small if PERTURBATIONS.get(block.name).is_small else large)
        ]
    return settings.model_copy(update=changes)


def _mixed_row_cost(study: StudyData, prediction: float) -> float | None:
    """On the path that would run. None if the table is too wide for KernelSHAP."""
    if study.predictor.model.has_trees:
        return 0.0
    # The cost does not depend on which rows the background holds, and random ones are free.
    defaults = KernelSHAP.Params.model_validate({})
    try:
        explainer = KernelSHAP(study.predictor, study.training, defaults, study.seed)
    except InputError:
        return None
    mixed_rows = (sample_size(len(study.profile.names), None) + 2) * len(explainer.background)
    return prediction if isinf(explainer.cost) else explainer.cost / mixed_rows
