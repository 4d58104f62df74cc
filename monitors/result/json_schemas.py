"""The published JSON Schemas, by the name of their file in schemas/json."""

import ast
import inspect
from itertools import pairwise
from textwrap import dedent
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from monitors.checks import CRITERIA
from monitors.params import Params
from monitors.plan_file import Plan
from monitors.remedies.result import Alternatives
from monitors.result.whole import MonitorResult
from monitors.result_types.study import ExperimentResult, StageResult
from robustness.components.registry import EXPLAINERS, METRICS, PERTURBATIONS
from robustness.experiments.config import ExperimentConfig

Schema = dict[str, Any]

_OUR_PACKAGES = ("monitors", "robustness", "riskmon_core")
_BLOCKS = (
    ("ExplainerBlock", "method", EXPLAINERS, "robustness.explainers."),
    ("PerturbationBlock", "name", PERTURBATIONS, "robustness.perturbations."),
    ("MetricBlock", "name", METRICS, "robustness.metrics."),
)


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Schema:
        """pydantic's `use_attribute_docstrings` would parse the source at every start."""
        described, model = super().model_schema(schema), schema["cls"]
        for name, text in _field_docstrings(model).items():
            described["properties"][model.model_fields[name].alias or name]["description"] = text
        return described


def _field_docstrings(model: type[BaseModel]) -> dict[str, str]:
    found = {}
    for base in reversed(model.__mro__):
        # MonitorResult is put together at import, and has no source.
        if base.__module__.partition(".")[0] in _OUR_PACKAGES and base is not MonitorResult:
            (definition,) = ast.parse(dedent(inspect.getsource(base))).body
            for statements in pairwise(ast.iter_child_nodes(definition)):
                match statements:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
    return {name: text for name, text in found.items() if name in model.model_fields}


def json_schemas() -> dict[str, Schema]:
    return {
        "result.schema.json": _result(),
        "experiment-result.schema.json": _published(ExperimentResult),
        "stage-result.schema.json": _published(StageResult),
        "parameters.schema.json": _parameters(),
        "alternatives.schema.json": _published(Alternatives),
        "plan.schema.json": _plan(),
        "experiment-config.schema.json": _with_component_params(_published(ExperimentConfig)),
    }


def _generated(model: type[BaseModel]) -> Schema:
    return model.model_json_schema(schema_generator=_Generator)


def _published(model: type[BaseModel]) -> Schema:
    return {"$schema": _Generator.schema_dialect, **_generated(model)}


def _result() -> Schema:
    """With the graphs, whose keys hold the names of classes and groups."""
    graphs = "^(bias_(disparity|group)_.+_over_time.*|[a-z_]+_over_time(_1)?)$"
    return _published(MonitorResult) | {"patternProperties": {graphs: {"$ref": "#/$defs/Graph"}}}


def _parameters() -> Schema:
    """With the rules that validators apply, which the types alone do not show."""
    schema = _with_component_params(_published(Params))
    # Other keys belong to the platform.
    schema["additionalProperties"] = True
    schema["properties"]["limits"]["propertyNames"] = {"enum": list(CRITERIA)}
    schema["properties"]["robustness"]["anyOf"].append({"const": True})
    lists = schema["$defs"]["MonitorRobustness"]["properties"]
    for blocks in (lists["explainers"]["anyOf"][0], lists["perturbations"], lists["metrics"]):
        blocks["items"] = {"anyOf": [blocks["items"], {"type": "string"}]}
    return schema


def _plan() -> Schema:
    """Its parameters are riskmon's alone, and a list of one column may be that column."""
    schema, params = _published(Plan), _parameters()
    del params["$schema"]
    schema["$defs"] |= params.pop("$defs") | {"Params": params | {"additionalProperties": False}}
    keys = schema["properties"]
    keys["params"] = {"anyOf": [{"$ref": "#/$defs/Params"}, {"type": "null"}]}
    for name in ("protected", "predictors", "ignore"):
        keys[name]["type"] = ["array", "string", "null"]
    for name in ("name", "tier"):
        keys[name]["anyOf"].append({"type": "number"})
    return schema


def _with_component_params(schema: Schema) -> Schema:
    """The `params` of each built-in component. Those of a plug-in stay free."""
    for block, key, registry, package in _BLOCKS:
        schema["$defs"][block]["properties"]["params"]["type"] = ["object", "null"]
        schema["$defs"][block]["allOf"] = [
            {
                "if": {"properties": {key: {"const": component.name}}},
                "then": {"properties": {"params": _params(component.Params)}},
            }
            for component in map(registry.get, registry.names())
            if component.__module__.startswith(package)
        ]
    return schema


def _params(model: type[BaseModel]) -> Schema:
    params: Schema = _generated(model) | {"type": ["object", "null"]}
    if depth := params["properties"].get("top_k_depth"):
        params["properties"]["k"] = depth
    return params
