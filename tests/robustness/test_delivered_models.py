"""PMML, ONNX and MLflow folders."""

import base64
import json
import pickle

import numpy as np
import onnx
import pytest
import shap
import yaml
from click.testing import CliRunner
from onnx import TensorProto, helper, numpy_helper
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import monitors
from benchmarks.formats import exported, fuzz, gap_to_engine, our_scores
from monitors.cli import riskmon
from monitors.modelop.job import read_job
from monitors.modelop.model_asset import find_model
from riskmon_core.errors import InputError
from riskmon_core.files import file_sha256
from robustness import explain, run_experiment
from robustness.components.trust import trusting_model_files
from robustness.models import load_model, trial
from tests.monitors.cases import job_for
from tests.robustness.exported import FOLDER, ROWS, TYPED, altered
from tests.robustness.references import fit_catboost

NUMBERS = list(ROWS)[:4]
KNOWN = ROWS.query("region != 'abroad'").dropna(subset="age")
LINEAR = ("logistic", "multinomial", "ridge", "poisson", "ebm", "optbinning", "scorecard", "probit")


@pytest.fixture
def no_trial(monkeypatch):
    """The files are sound, and each trial would start a process."""
    for module in ("onnx.sums", "catboost_model", "xgboost_model", "lightgbm_model"):
        monkeypatch.setattr(f"robustness.models.{module}.try_apart", trial._load)


@pytest.mark.parametrize("path", exported(FOLDER), ids=lambda path: path.name)
def test_an_export_scores_as_its_own_engine_does_and_gets_its_short_cut(path, no_trial):
    model = pickle.loads(pickle.dumps(load_model(path))).named_after(NUMBERS, list(ROWS))

    gap, compared = gap_to_engine(model, path)
    assert gap < 1e-6 and compared > 0.8 * len(ROWS)
    if path.suffix != ".mlflow":
        last = model.classes[-1] if model.classes else None
        found = explain(model, KNOWN[:4], KNOWN[4:14], target_class=last)
        is_linear = path.name.removeprefix("written_").startswith(LINEAR)
        expected = (
            "general" if "network" in path.name else "additive" if is_linear else "tree_walks"
        )
        assert found.path == expected


@pytest.mark.parametrize("name", ["lightgbm.pmml", "logistic_of_bins.pmml", "lightgbm_codes.onnx"])
def test_the_values_are_those_of_shap(name, no_trial):
    model = load_model(FOLDER / name).named_after(NUMBERS, list(ROWS))
    table = KNOWN[list(model.feature_names)].fillna({"home": "own"})

    def predict(ids):
        cells = {
            name: table[name].to_numpy()[at.astype(int)]
            for name, at in zip(table, ids.T, strict=True)
        }
        return our_scores(model, type(table)(cells))[:, 1]

    ids = np.arange(12.0)[:, None].repeat(table.shape[1], axis=1)
    theirs = shap.KernelExplainer(predict, ids[2:]).shap_values(ids[:2], l1_reg=False, silent=True)
    np.testing.assert_allclose(explain(model, table[:2], table[2:12]).values, theirs, atol=1e-6)


def test_tree_shap_needs_counts_of_rows_and_then_equals_the_librarys(no_trial):
    ours = explain(FOLDER / "lightgbm_whole.pmml", KNOWN, method="TreeSHAP")
    theirs = explain(FOLDER / "lightgbm.mlflow", KNOWN, method="TreeSHAP")

    shared = [theirs.feature_names.index(name) for name in ours.feature_names]
    np.testing.assert_allclose(ours.values, theirs.values[:, shared], atol=1e-9)
    # A forest's file gives every leaf the count 1.
    for name in ("forest.pmml", "xgboost.pmml", "forest.onnx"):
        with pytest.raises(InputError, match="Use KernelSHAP"):
            explain(FOLDER / name, KNOWN, method="TreeSHAP")


def test_catboosts_missing_values_are_refused_where_its_file_misplaces_them(tmp_path):
    table = ROWS[["income", "debt ratio"]]
    model = fit_catboost(table, (table.income.fillna(90) > 35) * 1, nan_mode="Max", depth=3)
    model.save_model(str(path := tmp_path / "model.pmml"), format="pmml")

    with pytest.raises(InputError, match="no score where 'income' is missing"):
        our_scores(load_model(path), table)


def test_rows_that_the_engine_does_not_score_are_refused_by_their_feature(tmp_path):
    with pytest.raises(InputError, match="no score where 'region' has a value that the file does"):
        our_scores(load_model(FOLDER / "logistic_of_woe.pmml"), ROWS)
    without = altered("written_probit.pmml", tmp_path, ' missingValueReplacement="45"', "")
    with pytest.raises(InputError, match="no score where 'age' is missing"):
        our_scores(load_model(without), ROWS)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("ebm", "<RegressionTable", "<NeuralLayer/><RegressionTable", "<NeuralLayer> inside"),
        ("logistic", 'function="-"', 'function="erf"', "<Apply> with function 'erf'"),
        ("logistic", '"logit"', '"simplemax"', "normalizationMethod 'simplemax'"),
        ("logistic", '<Constant dataType="double">', '<FieldRef field="age"/><Constant>', "argu"),
        ("written_scorecard", 'income" operator="lessT', 'enquiries" operator="lessT', "several f"),
        ("written_probit", '<FieldRef field="age"/>', '<FieldRef field="decades"/>', "circular"),
        ("written_trees", '"weightedAverage"', '"selectFirst"', "'selectFirst'"),
        ("written_trees", "rescaleFactor", 'max="3" rescaleFactor', "<Target> with max"),
        ("written_trees", "<Segment><True/>", "<Segment><False/>", "<False> inside <Segment>"),
        ("written_trees", '"home"/></MiningS',
         '"home" missingValueReplacement="own"/></MiningS', "inside a segment"),
        ("written_trees", "<Header/>", "<Extension>" * 300 + "</Extension>" * 300, "too deeply"),
        ("written_trees", "</PMML>", "", "damaged"),
    ],
    ids=lambda value: value[:20],
)  # fmt: skip
def test_pmml_that_is_not_read_is_refused_by_name(name, old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_model(altered(f"{name}.pmml", tmp_path, old, new))


def test_an_entity_is_not_followed(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("0.5")
    doctype = f'<!DOCTYPE PMML [<!ENTITY x SYSTEM "{secret.as_uri()}">]><PMML'
    with pytest.raises(InputError, match="DOCTYPE"):
        load_model(altered("written_scorecard.pmml", tmp_path, "<PMML", doctype, ">0.5<", ">&x;<"))


@pytest.mark.parametrize("suffix", [".pmml", ".csv"])
def test_a_damaged_file_is_scored_or_clearly_refused(suffix):
    paths = [path for path in (*exported(FOLDER), TYPED) if path.suffix == suffix]
    assert {outcome for outcome, _ in fuzz(paths, KNOWN[:8], 120)} == {"scored", "refused"}


def save_graph(path, nodes, weights, width=4):
    """As PyTorch writes it: a matrix of one row."""
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, width])]
    outputs = [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    tensors = [numpy_helper.from_array(np.float32(value), name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "model", inputs, outputs, tensors)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path
    )
    return path


def test_a_bare_matrix_takes_the_predictors_in_their_order(tmp_path):
    weights, table = np.array([[0.03, -0.02, 2.0]]), KNOWN.dropna()
    layers = [
        helper.make_node("Gemm", ["x", "w"], ["m"], transB=1),
        helper.make_node("Sigmoid", ["m"], ["y"]),
    ]
    path = save_graph(tmp_path / "model.onnx", layers, {"w": weights}, 3)
    names = ["age", "income", "debt ratio"]
    table = table.assign(p=expit(table[names] @ weights[0]), bad=np.arange(len(table)) % 2)
    params = {"robustness": {"sample_size": 10}}

    result = monitors.run(
        table, table, label="bad", score="p", model=path, predictors=names, params=params
    )

    assert reproduction(result)["value"] == 0


def test_an_exposure_multiplies_a_poisson_models_counts(no_trial):
    rows = KNOWN.assign(offset=np.log(2))
    for name in ("poisson.pmml", "poisson.onnx"):
        plain, exposed = (load_model(FOLDER / name, offset_column=one) for one in (None, "offset"))
        np.testing.assert_allclose(our_scores(exposed, rows), 2 * our_scores(plain, rows))


def reproduction(result):
    return next(one for one in result["findings"] if "mismatch_share" in one["id"])


def test_onnx_that_reads_other_files_or_loops_is_refused(tmp_path):
    path = save_graph(
        tmp_path / "model.onnx",
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        {"w": np.ones((4, 1))},
    )
    onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0)
    with pytest.raises(InputError, match="other files"):
        load_model(path)
    loop = helper.make_node("Loop", ["", ""], ["y"], body=helper.make_graph([], "body", [], []))
    with pytest.raises(InputError, match="'Loop'"):
        load_model(save_graph(path, [loop], {}))


def test_an_mlflow_folder_runs_none_of_its_code(tmp_path):
    def manifest(**flavours):
        columns = json.dumps([{"name": name} for name in ("enquiries", "debt ratio")])
        document = {"flavors": flavours, "signature": {"inputs": columns}}
        (folder / "MLmodel").write_text(yaml.safe_dump(document))

    (folder := tmp_path / "model").mkdir()
    table = KNOWN[["enquiries", "debt ratio"]].to_numpy()
    fitted = LogisticRegression().fit(table, KNOWN.age > 40)
    for path in (folder / "model.pkl", tmp_path / "outside.pkl"):
        path.write_bytes(pickle.dumps(fitted))
    manifest(python_function={"loader_module": "loader"})
    with pytest.raises(InputError, match="'python_function', and its code is not run"):
        load_model(folder)
    manifest(sklearn={"pickled_model": "../outside.pkl"})
    with pytest.raises(InputError, match="no file inside it"):
        load_model(folder)
    manifest(sklearn={"pickled_model": "model.pkl"})
    with pytest.raises(InputError, match="--trust-model"):
        load_model(folder)
    with trusting_model_files(True):
        np.testing.assert_allclose(
            our_scores(load_model(folder), KNOWN), fitted.predict_proba(table)
        )
        (folder / "beside.py").write_text("class Model: ...")
        (folder / "model.pkl").write_bytes(b"cbeside\nModel\n.")
        with pytest.raises(InputError, match="needs code that is not here"):
            load_model(folder)


@pytest.mark.parametrize(
    "name", ["xgboost.pmml", "logistic.onnx", "xgboost.mlflow", "scorecardpy.csv"]
)
def test_each_format_goes_through_the_command_and_an_experiment(name, tmp_path, no_trial):
    scores = np.array(json.loads((FOLDER / f"{name}.json").read_text()))[:, -1]
    is_bad = (scores > np.median(scores)) == (scores.max() <= 1)
    ROWS.assign(score=scores, bad=is_bad * 1).to_csv(table := tmp_path / "rows.csv", index=False)
    (params := tmp_path / "params.yaml").write_text("robustness: {sample_size: 6}")
    options = {"baseline": table, "sample": table, "label": "bad", "score": "score"}
    options |= {
        "model": FOLDER / name,
        "params": params,
        "out": tmp_path / "out.json",
        "workers": 1,
    }

    ran = CliRunner().invoke(
        riskmon, ["run", *(f"--{key}={value}" for key, value in options.items())]
    )

    assert ran.exit_code == 0, ran.output
    result = json.loads(options["out"].read_text())
    assert reproduction(result)["value"] == 0
    file = FOLDER / name / "model.ubj" if "mlflow" in name else FOLDER / name
    assert file_sha256(file) in json.dumps(result)
    config = {
        "model": {"file_path": str(FOLDER / name)},
        "dataset": {
            "train_file_path": str(table),
            "test_file_path": str(table),
            "target_label": "bad",
        },
        "explainer": {"method": "KernelSHAP"},
        "perturbations": [{"name": "LocalGaussianNoise", "n_perturbations": 2}],
        "metrics": [{"name": "ScoreReproduction"}],
        "experiment": {
            "name": "Trial",
            "type": "BaselineExperiment",
            "sample_size": 4,
            "random_seed": 0,
        }
        | {"checkpoint_dir": str(tmp_path / "kept"), "results_dir": str(tmp_path / "results")},
    }
    stored = json.dumps(run_experiment(config, max_workers=1))
    assert file_sha256(file) in stored and '"ScoreReproduction_mismatch_share": 0.0' in stored


@pytest.mark.parametrize("name", ["xgboost.pmml", "logistic.onnx", "scorecardpy.csv"])
def test_a_job_attaches_the_file_as_its_weights(name, tmp_path, no_trial):
    content = base64.b64encode((FOLDER / name).read_bytes()).decode()
    asset = {"filename": name, "assetRole": "WEIGHTS_FILE", "fileContent": content}
    job = read_job(
        job_for({"fields": [{"name": "score", "role": "score"}]}, additionalAssets=[asset])
    )

    with find_model(job, tmp_path) as path:
        assert gap_to_engine(load_model(path), FOLDER / name)[0] < 1e-6
