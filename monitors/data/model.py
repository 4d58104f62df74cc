"""The model as a run sees it, and what it declares about the data."""

from typing import TYPE_CHECKING

from monitors.params import Params
from riskmon_core.levels import find_level
from riskmon_core.names import fold
from riskmon_core.roles import Roles

if TYPE_CHECKING:
    from robustness.models import Model


def read_model(source: object, roles: Roles, params: Params) -> "Model | None":
    """From a path or a fitted object. Without one, nothing that explains a model is imported."""
    if source is None or params.robustness is False:
        return None
    from robustness.components.plugins import load_plugins
    from robustness.models import load_model

    load_plugins()
    predictors = [field.name for field in roles.with_role("predictor")]
    return load_model(source, **params.robustness.scoring).named_after(predictors, roles.names)


def with_declared_categories(roles: Roles, model: "Model | None", is_drafted: bool) -> Roles:
    """Codes that the model reads as categories are categorical, unless a person said otherwise."""
    declared = set(map(fold, model.categorical_features if model else ()))
    return Roles(
        tuple(
            field.model_copy(update={"data_class": "categorical"})
            if fold(field.name) in declared and (is_drafted or field.data_class is None)
            else field
            for field in roles.fields
        )
    )


def stored_cut(model: "Model | None", positive_class: str) -> float | None:
    """The model's own threshold, as a probability of the data's positive class."""
    if model is None or model.threshold is None:
        return None
    is_first = find_level(positive_class, model.classes) == 0
    return 1 - model.threshold if is_first else model.threshold
