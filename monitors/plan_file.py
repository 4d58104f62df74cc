"""The plan: one YAML file with all that a model's runs need."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from riskmon_core.documents import read_yaml
from riskmon_core.errors import InputError
from riskmon_core.roles import Scalar
from riskmon_core.settings import Settings, parse
from riskmon_core.tables import TableSource

Text = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
Title = Annotated[Text, Field(max_length=200)]


class Plan(Settings):
    """Its paths start from the folder that it is in."""

    name: Title | None = None
    """Titles the report, and the model's row in a portfolio. By default, the file's name."""
    owner: Title | None = None
    """Who answers for the model."""
    tier: Title | None = None
    """The model's risk tier."""
    baseline: TableSource
    """What the model was built or validated on."""
    sample: TableSource
    """What it met in production."""
    model: Text | None = None
    """The model's file."""
    schema_file: Text | None = Field(None, alias="schema")
    """An extended Avro schema, in place of the keys that name columns. `date` can join it."""
    label: Text | None = None
    """The column of what really happened."""
    score: Text | None = None
    """The column of what the model said."""
    protected: list[Text] = Field(default_factory=list)
    """The columns of the protected classes."""
    date: Text | None = None
    """The column of the day on which each row was scored."""
    weight: Text | None = None
    """The column of row weights."""
    positive_label: Scalar | None = None
    """The label that is the event, unless that is 1, true or yes."""
    predictors: list[Text] = Field(default_factory=list)
    """By default the model's inputs, or else a guess."""
    ignore: list[Text] = Field(default_factory=list)
    """Columns that are no predictors."""
    params: dict[str, Any] = Field(default_factory=dict)
    """The parameters."""
    results: Text | None = None
    """The folder of its results and reports. By default, results/ and the file's name."""
    fail_on: Literal["fail", "warn", "inconclusive"] | None = None
    """The command exits with 1 from this status."""

    @field_validator("protected", "predictors", "ignore", mode="before")
    @classmethod
    def one_or_several(cls, given: Any) -> Any:
        return [] if given is None else [given] if isinstance(given, str) else given

    @field_validator("params", mode="before")
    @classmethod
    def may_be_empty(cls, given: Any) -> Any:
        return {} if given is None else given


PLAN_KEYS = tuple(field.alias or name for name, field in Plan.model_fields.items())


def read_plan(path: Path) -> Plan:
    return plan_of(read_yaml(path, "the plan"), path)


def plan_of(given: object, path: Path) -> Plan:
    """With its name and its folder of results filled in."""
    from monitors.params import Params

    where = f"the plan {path}"
    if not isinstance(given, Mapping):
        raise InputError(
            f"{path} is no plan: it has no keys such as baseline. `riskmon init` writes one."
        )
    for key in given.keys() & Params.model_fields.keys():
        raise InputError(f"In {where}: {key} is a parameter. Move it under params, indented.")
    plan = parse(Plan, given, where)
    refuse_plan_keys(plan.params)
    # A plan has no platform whose keys could be among ours.
    filled = {key: value for key, value in plan.params.items() if value is not None}
    params = parse(Params, filled, f"the params of {where}")
    name = plan.name or params.model_name or path.stem
    return plan.model_copy(update={"name": name, "results": plan.results or f"results/{path.stem}"})


def refuse_plan_keys(params: Mapping[str, Any]) -> None:
    """Ignored, `protected` would leave fairness untested, and `fail_on` a failure unnoticed."""
    for key in params:
        if (known := str(key).lower().replace("-", "_")) in PLAN_KEYS:
            option = "predictor" if known == "predictors" else known.replace("_", "-")
            has_option = known not in ("owner", "tier", "results", "params")
            raise InputError(
                f"{key!r} is no parameter, and would have no effect there. Give it at the top "
                f"level of a plan{f', or as the option --{option}' if has_option else ''}."
            )
