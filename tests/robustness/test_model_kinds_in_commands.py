"""Each kind of model file through both `riskmon experiment` and `riskmon run`."""

import json

import pytest
import yaml
from click.testing import CliRunner

from monitors.cli import riskmon
from tests.robustness import studies
from tests.robustness.monitored import schema
from tests.robustness.studies import FEATURES, NUMERICAL, TEST, TRAINING


def typed(table):
    return table[FEATURES].astype({"card": "category"})


def catboost(folder):
    model = studies.catboost_model()
    model.save_model(str(folder / "model.cbm"))
    return "model.cbm", model.predict_proba(TEST[FEATURES])


def xgboost(folder):
    kind = pytest.importorskip("xgboost").XGBClassifier
    model = kind(n_estimators=20, max_depth=3, enable_categorical=True, n_jobs=1)
    model.fit(typed(TRAINING), TRAINING.label).save_model(folder / "model.ubj")
    return "model.ubj", model.predict_proba(typed(TEST))


def lightgbm(folder):
    kind = pytest.importorskip("lightgbm").LGBMClassifier
    model = kind(n_estimators=20, num_leaves=8, verbose=-1, n_jobs=1)
    model.fit(typed(TRAINING), TRAINING.label).booster_.save_model(folder / "model.txt")
    return "model.txt", model.predict_proba(typed(TEST))


def in_skops(model, folder):
    pytest.importorskip("skops.io").dump(model, folder / "model.skops")
    return "model.skops", model.predict_proba(TEST[NUMERICAL])


def forest(folder):
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(20, max_depth=4, random_state=0)
    return in_skops(model.fit(TRAINING[NUMERICAL], TRAINING.label), folder)


def linear_pipeline(folder):
    return in_skops(studies.linear_model(), folder)


def invoke(*arguments):
    done = CliRunner().invoke(riskmon, list(map(str, arguments)))
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.mark.parametrize("save", [catboost, xgboost, lightgbm, forest, linear_pipeline])
def test_a_model_file_runs_through_both_commands(save, tmp_path):
    name, probabilities = save(studies.write_inputs(tmp_path))
    explainer = {"method": "TreeSHAP"}
    if save is linear_pipeline:
        # The two commands' default backgrounds differ.
        background = {"background_samples": 10, "background_strategy": "balanced"}
        explainer = {"method": "KernelSHAP", "params": background}
    shared = {"sample_size": 40, "sample_group": "ALL", "random_seed": 7}
    settings = studies.config(tmp_path, tmp_path, chunk_size=40, **shared)
    settings["dataset"]["integer_features"] = ["visits"]
    settings |= {"explainer": explainer, "model": {"file_path": str(tmp_path / name)}}
    del settings["perturbations"][1:]
    robustness = shared | {"explainers": [explainer], "perturbations": settings["perturbations"]}
    documents = {"config": settings, "params": {"robustness": robustness}}
    for document, content in documents.items():
        (tmp_path / f"{document}.yaml").write_text(yaml.safe_dump(content))
    (tmp_path / "schema.avsc").write_text(json.dumps(schema()))
    TEST.assign(score=probabilities[:, 1]).to_parquet(tmp_path / "scored.parquet")

    files = invoke("experiment", "--config", tmp_path / "config.yaml")["files"]
    result = invoke(
        *("run", "--baseline", tmp_path / "train.parquet", "--sample", tmp_path / "scored.parquet"),
        *("--schema", tmp_path / "schema.avsc", "--params", tmp_path / "params.yaml"),
        *("--model", tmp_path / name),
    )
    [metrics] = studies.metrics_of(
        json.loads((tmp_path / files["experiment"]).read_text())
    ).values()
    assert metrics.items() <= result["robustness"][0]["values"].items()
    assert result["Robustness_maxScoreMismatchValue"] == 0
    assert result["robustness_status"] == "pass"
