"""The columns that parameters name, which the schema need not list."""

from collections.abc import Iterable

from monitors.params import Params
from riskmon_core.errors import InputError
from riskmon_core.names import fold
from riskmon_core.roles import Field, Roles
from riskmon_core.tables import Table


def with_named_columns(roles: Roles, params: Params) -> Roles:
    """Each that the schema lacks joins it as a non-predictor.

    A group's probability is no protected class by itself.
    """
    fields, probabilities = list(roles.fields), params.probability_columns_of_groups()
    known = set(map(fold, roles.names))
    for name in (
        *params.segments,
        *params.columns_of_the_sample().values(),
        *filter(None, [params.exposure_column]),
        *params.control_columns,
        *params.reason_columns,
        *probabilities,
    ):
        if fold(name) not in known:
            known.add(fold(name))
            fields.append(Field(name=name, role="non_predictor", drift_candidate=False))
    folded, change = set(map(fold, probabilities)), {"protected_class": False}
    roles = Roles(
        tuple(f.model_copy(update=change) if fold(f.name) in folded else f for f in fields)
    )
    _check(roles, params)
    return roles


def with_named_columns_apart(roles: Roles, params: Params, read: Iterable[str] = ()) -> Roles:
    """A drafted schema takes any column for a predictor, whose drift would change the status.

    A last grade, an exposure or a group's probability stays one only if the model has `read` it.
    """
    others = [params.previous_grade_column or "", params.exposure_column or ""]
    others += params.probability_columns_of_groups()
    unread = set(map(fold, others)) - set(map(fold, read))
    untested: dict[str, object] = {"role": "non_predictor", "drift_candidate": False}
    change: dict[str, dict[str, object]] = {
        **{name: {"role": "non_predictor"} for name in unread},
        fold(params.challenger_column or ""): {"role": "non_predictor"},
        fold(params.probability_column or ""): {"role": "non_predictor"},
        **{fold(name): untested for name in (params.cluster_column or "", *params.reason_columns)},
    }
    return Roles(
        tuple(
            field.model_copy(update=change[fold(field.name)])
            if field.role == "predictor" and fold(field.name) in change
            else field
            for field in roles.fields
        )
    )


def require_named_columns(params: Params, baseline: Table, sample: Table) -> None:
    for table in (sample, baseline):
        table.require(params.segments, "the parameter segments")
        if params.exposure_column:
            table.require([params.exposure_column], "the parameter exposure_column")
    for parameter, name in params.columns_of_the_sample().items():
        sample.require([name], f"the parameter {parameter}")
    sample.require(params.reason_columns, "the parameter reason_columns")
    sample.require(params.control_columns, "the parameter control_columns")
    sample.require(params.probability_columns_of_groups(), "the parameter protected_probabilities")


def _check(roles: Roles, params: Params) -> None:
    for field in roles.protected:
        if fold(field.name) in map(fold, params.protected_probabilities):
            raise InputError(
                f"{field.name!r} is a protected class of the schema, and also one of "
                "protected_probabilities. Give the second another name."
            )
    if params.control_columns and not (roles.protected or params.protected_probabilities):
        raise InputError(
            "The parameter control_columns is for gaps between groups, but there is no protected "
            "class. Name one, or remove the parameter."
        )
    if params.reason_codes and not params.reason_columns:
        raise InputError(
            "reason_codes needs reason_columns. Name the columns that hold the logged reasons."
        )
    _check_is_not_the_label(roles, params)
    if params.exposure_column and roles.named(params.exposure_column).role in ("weight", "score"):
        raise InputError(
            f"The exposure_column {params.exposure_column!r} is also the weight or the score. An "
            "exposure weights the rows by itself: give it the role non_predictor."
        )
    grades = params.grade_column, params.previous_grade_column
    if grades[0] and fold(grades[0]) == fold(grades[1] or ""):
        raise InputError(
            "The parameters grade_column and previous_grade_column name the same column, so no "
            "grade could move. Give the column of the earlier grades, or remove the second."
        )
    scores = [field.name for field in roles.with_role("score")] + [params.probability_column or ""]
    for name in params.control_columns:
        if fold(name) in map(fold, scores):
            raise InputError(
                f"The parameter control_columns names the score {name!r}, which would explain any "
                "gap away. Give legitimate factors, such as income or the term."
            )


def _check_is_not_the_label(roles: Roles, params: Params) -> None:
    labels = {fold(field.name) for field in roles.with_role("label")}
    named = [
        *params.columns_of_the_sample().items(),
        ("probability_column", params.probability_column),
        ("cluster_column", params.cluster_column),
        ("exposure_column", params.exposure_column),
        *(("reason_columns", name) for name in params.reason_columns),
        *(("protected_probabilities", name) for name in params.probability_columns_of_groups()),
    ]
    for parameter, name in named:
        if name and fold(name) in labels:
            raise InputError(
                f"The parameter {parameter} names the label {name!r}, which would be judged "
                "against itself. Give another column, or remove the parameter."
            )
