"""Refusing a previous result that is of another model."""

from collections.abc import Mapping

from monitors.result_types.run import Provenance
from riskmon_core.errors import InputError
from riskmon_core.names import fold
from riskmon_core.roles import Roles


def require_same_columns(before: Provenance, name: str, schema: Roles) -> None:
    """What can be told before any work. One name is one model, even if it was retrained."""
    if before.model_name and name:
        if fold(before.model_name) != fold(name):
            raise _another_model(f"it is named {before.model_name!r}, and this one {name!r}")
        return
    roles = {field.name: field.role for field in schema.fields}
    for role in ("label", "score"):
        old, new = _columns(before.roles, role), _columns(roles, role)
        if old and new and old != new:
            raise _another_model(f"its {role} is {min(old)!r}, and this one's {min(new)!r}")
    old, new = _columns(before.roles, "predictor"), _columns(roles, "predictor")
    # A draft's predictors may yet be narrowed to the inputs of a model.
    if 2 * len(old & new) < min(len(old), len(new)):
        raise _another_model(f"the two share {len(old & new)} of {len(old | new)} predictors")


def require_same_model(before: Provenance, now: Provenance) -> None:
    """What is known only once the tables and the model are read."""
    if have_different_tasks(before, now):
        raise _another_model(f"its task is {before.task}, and this one's {now.task}")
    if has_another_file(before, now) and not (before.model_name and now.model_name):
        raise _another_model("its model file is another, and the two runs share no name")


def have_different_tasks(*runs: Provenance) -> bool:
    return len({about.task for about in runs if about.task}) > 1


def has_another_file(*runs: Provenance) -> bool:
    return len({about.model.sha256 for about in runs if about.model and about.model.sha256}) > 1


def changes(before: Provenance, now: Provenance) -> list[str]:
    """What else a run was given differently. Any of it can end an issue with nothing mended."""
    one, other = before.baseline, now.baseline
    # A file's hash and that of its rows always differ.
    is_rebased = one.hash_of == other.hash_of and one.sha256 != other.sha256
    # An extract may gain a column that plays no part.
    was, is_now = (
        (
            {item for item in about.roles.items() if item[1] != "non_predictor"},
            {*about.protected_classes},
        )
        for about in (before, now)
    )
    names = {*before.parameters, *now.parameters} - {"as_of", "accepted", "model_name"}
    edited = sorted(n for n in names if before.parameters.get(n) != now.parameters.get(n))
    return ["baseline"] * is_rebased + ["roles"] * (was != is_now) + edited


def _columns(roles: Mapping[str, str], role: str) -> set[str]:
    return {fold(name) for name, held in roles.items() if held == role}


def _another_model(reason: str) -> InputError:
    return InputError(
        f"The previous result is of another model: {reason}. Give an earlier result of this "
        "model, or run without a previous one."
    )
