"""The model as a run sees it, and what it declares about the data."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from monitors.params import Params
from riskmon_core.errors import InputError
from riskmon_core.levels import find_level
from riskmon_core.names import fold
from riskmon_core.roles import Field, Roles
from riskmon_core.set_aside import SetAside
from riskmon_core.tables import Table

if TYPE_CHECKING:
    from robustness.models import Model, Predictor


def read_model(source: object, roles: Roles, params: Params) -> "Model | None":
    """From a path or a fitted object. Without one, nothing that explains a model is imported."""
    if source is None:
        return None
    from robustness.components.plugins import load_plugins
    from robustness.models import load_model

    load_plugins()
    model = load_model(source, **(params.robustness.scoring if params.robustness else {}))
    predictors = [field.name for field in roles.with_role("predictor")]
    # A drafted schema leaves it to the model to say whether it reads the protected classes.
    offered = {*predictors, *(field.name for field in roles.watched_classes)}
    if model.feature_names is None and model.feature_count == len(offered):
        predictors = [name for name in roles.names if name in offered]
    return model.named_after(predictors, roles.names)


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


def with_classes_read(roles: Roles, model: "Model | None") -> Roles:
    """A protected class that the model reads is a predictor."""
    read = set(map(fold, model.feature_names or () if model else ()))
    return Roles(
        tuple(
            field.model_copy(update={"role": "predictor"})
            if field in roles.watched_classes and fold(field.name) in read
            else field
            for field in roles.fields
        )
    )


def with_inputs_as_predictors(
    roles: Roles, model: "Model", set_aside: Mapping[str, SetAside]
) -> Roles:
    """In place of a draft's guesses. A column that the user ignores is none of those."""
    inputs = set(map(fold, model.feature_names or ()))

    def settled(field: Field) -> Field:
        guess = set_aside.get(field.name)
        if field.role == "predictor" and fold(field.name) not in inputs:
            return field.model_copy(update={"role": "non_predictor"})
        if guess and guess.may_be_input and fold(field.name) in inputs:
            return field.model_copy(update={"role": "predictor", "drift_candidate": True})
        return field

    return Roles(tuple(map(settled, roles.fields)))


def predictor_and_rows(
    model: "Model",
    roles: Roles,
    tables: Sequence[Table],
    rows: Sequence[np.ndarray | slice],
    classes: Sequence[str] | None = None,
) -> "tuple[Predictor, list[np.ndarray]]":
    """The model on encoded rows, and those rows of each table."""
    from robustness.features import FeatureSpace
    from robustness.models import Predictor
    from robustness.models.frames import read_model_frames
    from robustness.study.reading import with_true_task

    numerical = [field.name for field in roles.fields if field.is_numerical]
    frames = read_model_frames(model, tables, set(roles.names) - set(numerical), numerical, rows)
    space = FeatureSpace.fit(model.feature_names or (), *frames)
    matrices = list(map(space.encode, frames))
    model = with_true_task(model, space, max(matrices, key=len), classes)
    return Predictor(model, space, model.classes[-1] if model.classes else None), matrices


def own_cut(model: "Model", roles: Roles, tables: Sequence[Table], positive: str) -> float | None:
    """The model's own threshold, as a probability of the data's positive class."""
    from robustness.models import Predictor
    from robustness.models.predictor import ROWS_FOR_THE_CUT

    if model.task != "binary":
        return None
    is_first = find_level(positive, model.classes) == 0
    if model.package == "sklearn":  # any other's `predict` is its library's
        rows = [slice(0, None, -(-table.n_rows // ROWS_FOR_THE_CUT)) for table in tables]
        with suppress(InputError):  # the checks that need these rows say why
            found, matrices = predictor_and_rows(model, roles, tables, rows)
            predictor = Predictor(model, found.space, model.classes[not is_first])
            return predictor.own_threshold(np.vstack(matrices))
    return 1 - model.threshold if is_first and model.threshold else model.threshold
