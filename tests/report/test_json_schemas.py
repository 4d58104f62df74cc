import copy
import json
import re
from functools import cache

import pytest
import yaml
from jsonschema import Draft202012Validator

from monitors.params import read_params
from monitors.result.json_schemas import json_schemas
from monitors.result.whole import MonitorResult
from robustness.experiments.config import read_config
from tests.report.results import (
    DATA,
    EXPERIMENTS,
    MONITOR_RUNS,
    ROOT,
    experiment_config,
    result_of,
)

FOLDER = ROOT / "schemas" / "json"


@cache
def validator(name):
    schema = json.loads((FOLDER / f"{name}.schema.json").read_bytes())
    return Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)


def test_the_files_are_valid_schemas_of_todays_types():
    stored = {file.name: json.loads(file.read_bytes()) for file in FOLDER.iterdir()}
    assert stored == json_schemas(), "Run `python -m monitors.result`."
    for schema in stored.values():
        Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize("kind", MONITOR_RUNS)
def test_a_monitors_result_fits_its_schema_and_only_scalars_are_undeclared(kind):
    result, checker = result_of(kind), validator("result")
    checker.validate(result)
    (graphs,) = checker.schema["patternProperties"]
    assert not [
        key
        for key, value in result.items()
        if isinstance(value, list | dict)
        and key not in checker.schema["properties"]
        and not re.search(graphs, key)
    ]


@pytest.mark.parametrize("kind", EXPERIMENTS)
def test_an_experiments_result_and_stages_fit_their_schemas(kind):
    result = result_of(kind)
    validator("experiment-result").validate(result)
    heading = {key: value for key, value in result.items() if key not in ("files", "stages")}
    for stage in result["stages"].values():
        validator("stage-result").validate(heading | stage)


@pytest.mark.parametrize(
    ("path", "wrong"),
    [
        (["status"], "fine"),
        (["format_version"], 4),
        (["findings", 0, "n"], "many"),
        (["bias_group_sex_over_time", "data"], []),
        (["robustness", 0, "values", "RankBiasedOverlap_mean"], "0.9"),
    ],
)
def test_a_damaged_result_does_not_fit(path, wrong):
    part = result = copy.deepcopy(result_of("demo"))
    for step in path[:-1]:
        part = part[step]
    part[path[-1]] = wrong
    assert not validator("result").is_valid(result)


@pytest.mark.parametrize(
    "params",
    [
        json.loads((DATA / "job.json").read_bytes())["jobParameters"],
        {"a_platform_key": 1, "robustness": True},
        {"robustness": False, "limits": {"psi": {"fail": 0.3, "features": {"a": 0.5}}, "auc": 0.6}},
        {"robustness": {"explainers": ["TreeSHAP"], "metrics": ["RankBiasedOverlap"]}},
        {"robustness": {"metrics": [{"name": "GlobalConsistencyMetric", "params": {"k": 3}}]}},
    ],
)
def test_parameters_that_riskmon_takes_fit(params):
    read_params(params)
    validator("parameters").validate(params)


@pytest.mark.parametrize(
    "params",
    [
        {"decision_threshold": [3]},
        {"limits": {"pis": 0.1}},
        {"robustness": {"sample_sise": 10}},
        {"robustness": {"perturbations": [{"name": "TopKFeatures", "params": {"lamda": 1}}]}},
    ],
)
def test_wrong_parameters_do_not_fit(params):
    assert not validator("parameters").is_valid(params)


@pytest.mark.parametrize(
    "file", sorted((DATA / "experiments").glob("*.yaml")), ids=lambda file: file.name
)
def test_a_shipped_config_fits_as_typed_and_as_recorded(file):
    validator("experiment-config").validate(yaml.safe_load(file.read_bytes()))
    recorded = read_config(file, {}).model_dump(mode="json", exclude_none=True)
    validator("experiment-config").validate(recorded)


def test_a_plug_ins_params_are_free_but_a_built_ins_are_not():
    config = experiment_config(".")
    for method, fits in (("Mine", True), ("KernelSHAP", False)):
        config["explainer"] = {"method": method, "params": {"depth": 1}}
        assert validator("experiment-config").is_valid(config) == fits


def test_the_reference_page_names_every_key():
    page = (ROOT / "docs" / "result.md").read_text(encoding="utf-8")
    assert [key for key in MonitorResult.model_fields if f"`{key}`" not in page] == []
