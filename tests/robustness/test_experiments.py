import errno
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import robustness
from riskmon_core.errors import InputError
from robustness import EXPLAINERS, run_experiment
from robustness.explainers import Attributions, TreeSHAP
from robustness.explainers.checked_calls import explain_neighbours
from tests.robustness import studies
from tests.robustness.studies import FEATURES, TEST, catboost_model, config, metrics_of, saved

ROOT = Path(__file__).parents[2]
NOISE = "treeshap_localgaussiannoise"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return studies.write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def settings(inputs, tmp_path):
    return config(inputs, tmp_path)


def run(settings, **options):
    return run_experiment(settings, **{"model": catboost_model()} | options)


def change(settings, key, value):
    *parents, last = (int(part) if part.isdigit() else part for part in key.split("."))
    block = settings
    for parent in parents:
        block = block[parent] if isinstance(block, list) else block.setdefault(parent, {})
    block[last] = value
    return settings


def chunk_files(out):
    return {path: path.stat().st_ino for path in out.glob("checkpoints/run/*/chunks/*")}


def test_the_files_and_their_columns(settings, tmp_path):
    result = run(settings)
    folder = tmp_path / "checkpoints/run" / NOISE
    manifest = json.loads((folder / "run_manifest.json").read_text())
    stored = json.loads(Path(manifest["result_path"]).read_text())
    assert (manifest["status"], manifest["seed"], manifest["format_version"]) == ("completed", 7, 1)
    assert Path(manifest["result_path"]) == tmp_path / f"results/run/{NOISE}_result.json"
    assert (stored["experiment_name"], stored["metrics"]) == ("Trial", metrics_of(result)[NOISE])
    chunks = pd.read_parquet(folder / "chunk_manifest.parquet")
    assert chunks[["chunk_id", "start_row", "end_row", "status", "attempts"]].values.tolist() == [
        [number, 4 * number, 4 * number + 4, "done", 1] for number in range(6)
    ]
    log = metrics_of(result)["treeshap_topkfeatures"]["PerturbationLog_with_ids"]
    assert len({(entry["instance_id"], entry["neighbour"]) for entry in log}) == len(log) == 12 * 4


@pytest.mark.parametrize(("group", "cell"), {"tp": (1, 1), "FP": (1, 0), "TN": (0, 0)}.items())
def test_the_sample_is_one_cell_with_as_many_rows_of_the_other_class(
    group, cell, settings, tmp_path
):
    change(settings, "model.metadata.decision_threshold", "3e-1")
    metrics = metrics_of(run(change(settings, "experiment.sample_group", group)))[NOISE]
    rows = pd.read_parquet(tmp_path / "checkpoints/run" / NOISE / "sampled_instances.parquet")
    table = TEST.assign(decision=catboost_model().predict_proba(TEST[FEATURES])[:, 1] >= 0.3)
    chosen, others = (table.iloc[group.instance_id] for _, group in rows.groupby("group"))
    assert set(zip(chosen.decision, chosen.label, strict=True)) == {cell}
    assert set(others.decision) == {1 - cell[0]}
    assert len(chosen) == len(others) == 12
    assert {row["instance_id"] for row in metrics["RankBiasedOverlap_with_ids"]} <= {*chosen.index}
    assert metrics["GlobalConsistencyMetric_n_instances"] == 24


def test_local_metrics_equal_a_recomputation_from_the_public_explainer(settings):
    settings["explainer"] = {"method": "TabularLIME", "params": {"num_samples": 300}}
    drift = {"drift_factor": 0.3, "target_features": ["ratio"]}
    settings["perturbations"] = [
        {"name": "DirectionalDrift", "n_perturbations": 2, "params": drift}
    ]
    settings["experiment"] |= {"sample_group": "ALL", "sample_size": 400, "chunk_size": 400}
    del settings["dataset"]["special_values"]
    [found] = metrics_of(run(settings)).values()

    training, model, rows = studies.TRAINING, catboost_model(), TEST[FEATURES]
    low, median, high = training.ratio.quantile([0.05, 0.5, 0.95])
    step = 0.3 * (np.where(rows.ratio > median, low, high) - rows.ratio).clip(
        low - high, high - low
    )
    moved = rows.assign(ratio=rows.ratio + step)
    before, after, reseeded = (
        robustness.explain(model, table, training, "TabularLIME", seed, num_samples=300).values
        for table, seed in ((rows, 7), (moved, 7), (rows, 8))
    )
    kept = model.predict(rows) == model.predict(moved)
    distance = step.abs().to_numpy() / np.ptp(training.ratio) / len(FEATURES)
    for key, other in (("mean", after), ("noise_floor", reseeded)):
        stability = np.linalg.norm(before - other, axis=1) / distance
        assert found[f"RelativeInputStability_{key}"] == pytest.approx(stability[kept].mean())
        signs = np.sign(before) == np.sign(other)
        assert found[f"SignConsistencyRate_{key}"] == pytest.approx(signs[kept].mean(), abs=1e-3)
    assert found["prediction_flip_rate"] == (~kept).mean() > 0
    assert found["RankBiasedOverlap_n_instances"] == kept.sum()


def test_unchanged_neighbours_are_counted_and_never_score(settings):
    settings["perturbations"] = [{"name": "LocalGaussianNoise", "params": {"lambda": 0}}]
    [found] = metrics_of(run(settings)).values()
    assert found["LocalMetricFilter_unchanged_n"] == found["LocalMetricFilter_total_n"] == 120
    assert found["RankBiasedOverlap_mean"] is found["GlobalConsistencyMetric_perturbed"] is None


class BatchSensitive:
    """Does on every processor what a matrix product does on some: its last bits follow the size of
    the batch, and a row's place in it."""

    feature_names_in_ = studies.NUMERICAL

    def predict_proba(self, frame):
        margin = (frame.ratio + 0.3 * frame.visits * np.tanh(frame.D4) - 1).to_numpy()
        rounding = 1e-14 * np.sin(len(frame) + np.arange(len(frame)))
        chance = 1 / (1 + np.exp(rounding - margin))
        return np.column_stack([1 - chance, chance])


@pytest.mark.parametrize("method", ["KernelSHAP", "TabularLIME"])
@pytest.mark.parametrize("model", [catboost_model, studies.linear_model, BatchSensitive])
def test_metrics_are_bit_identical_across_chunk_sizes_and_orders(method, model, settings):
    small = {"background_samples": 5, "n_samples": 40} if "SHAP" in method else {"num_samples": 99}
    settings["explainer"] = {"method": method, "params": small}
    settings["metrics"].append({"name": "Faithfulness"})
    # Small moves of a count give each row its own number of distinct neighbours.
    settings["dataset"]["integer_features"] = ["visits"]
    drift = {"target_features": ["visits"], "drift_factor_range": [0.05, 0.6]}
    settings["perturbations"][1]["params"] = drift
    settings["experiment"] |= {"sample_size": 4, "resume": False, "chunk_size": 50}
    whole = metrics_of(run(settings, model=model()))
    settings["perturbations"].reverse()
    assert metrics_of(run(change(settings, "experiment.chunk_size", 1), model=model())) == whole


@EXPLAINERS.register_module("CountingSHAP")
class CountingSHAP(TreeSHAP):
    own_rows = 0
    spoilt = False

    def explain(self, rows):
        CountingSHAP.own_rows += len(rows)
        found = super().explain(rows)
        return Attributions(found.values * (np.nan if self.spoilt else 1), found.base_values)

    def explain_neighbours(self, explained, neighbours):
        flat = neighbours.reshape(-1, neighbours.shape[-1])
        return super().explain(flat).values.reshape(neighbours.shape)


def test_a_row_is_explained_once_for_all_perturbations(settings, monkeypatch):
    monkeypatch.setattr(CountingSHAP, "own_rows", 0)
    run(change(settings, "explainer.method", "CountingSHAP"))
    assert CountingSHAP.own_rows == 24


def test_equal_neighbours_are_explained_once():
    class Doubling:
        def explain_neighbours(self, explained, neighbours):
            self.shape = neighbours.shape
            return 2 * neighbours

    neighbours, explainer = (
        np.array([[5, 5, 7, 5, 7], [1, 2, 1, 3, 3]], float)[..., None],
        Doubling(),
    )
    np.testing.assert_array_equal(explain_neighbours(explainer, None, neighbours), 2 * neighbours)
    assert explainer.shape == (2, 3, 1)


def test_a_tilde_is_the_home_folder(settings, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run(change(settings, "experiment.results_dir", "~/out"))
    assert (tmp_path / "out/run/experiment.json").exists()


def test_a_chunk_that_raises_fails_the_run(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(CountingSHAP, "spoilt", True)
    with pytest.raises(RuntimeError, match="finite"):
        run(change(settings, "explainer.method", "CountingSHAP"))
    folder = tmp_path / "checkpoints/run/countingshap_topkfeatures"
    assert json.loads((folder / "run_manifest.json").read_text())["status"] == "failed"
    assert pd.read_parquet(folder / "chunk_manifest.parquet").status[0] == "failed"


def test_two_perturbations_of_one_name_get_stages_of_their_own(settings):
    settings["perturbations"] = [
        {"name": "LocalGaussianNoise", "params": {"lambda": size}} for size in (0.05, 0.5)
    ]
    found = metrics_of(run(settings))
    small, large = (metrics["score_change_mean"] for metrics in found.values())
    assert small < large
    settings["perturbations"].reverse()
    assert metrics_of(run(settings)) == found


def test_only_damaged_chunks_are_redone(settings, tmp_path):
    whole, folder = run(settings), tmp_path / "checkpoints/run" / NOISE
    files = [folder / f"chunks/chunk_{number}.json" for number in range(5)]
    files[0].write_bytes(files[0].read_bytes()[:200])
    altered = json.loads(files[1].read_text())
    altered["columns"]["RankBiasedOverlap/value"]["values"][0] = 0.123
    files[1].write_text(json.dumps(altered))
    files[2].write_text("[]")
    shutil.copy(files[4], files[3])
    for name in ("run_manifest.json", "chunk_manifest.parquet", "sampled_instances.parquet"):
        (folder / name).write_text("damaged")
    before = chunk_files(tmp_path)
    assert run(settings) == whole
    assert {path for path, _ in chunk_files(tmp_path).items() - before.items()} == {*files[:4]}


def test_a_full_disk_loses_nothing(settings, inputs, tmp_path, monkeypatch):
    whole, writes = metrics_of(run(config(inputs, tmp_path / "elsewhere"))), iter(range(25))

    def fsync(descriptor):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        run(settings)
    before = chunk_files(tmp_path)
    assert 0 < len(before) < 18
    assert metrics_of(run(settings)) == whole
    assert before.items() <= chunk_files(tmp_path).items()


def test_harmless_changes_resume(settings, tmp_path):
    whole, before = metrics_of(run(settings)), chunk_files(tmp_path)
    moved = shutil.copy(settings["dataset"]["test_file_path"], tmp_path / "moved.parquet")
    settings["dataset"] |= {"test_file_path": moved, "metadata": {"owner": "risk"}}
    settings["experiment"] |= {"name": "Renamed", "chunk_size": 5, "max_workers": 2}
    settings["metrics"].reverse()
    settings["perturbations"][0]["params"] = {"lambda": 0.05}
    assert metrics_of(run(settings)) == whole
    assert chunk_files(tmp_path) == before


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("experiment.random_seed", 8, "random_seed was 7 and is now 8"),
        ("perturbations.2.params", {"k": 1}, "perturbation.params.k was 2 and is now 1"),
        ("model.metadata.decision_threshold", 0.4, "decision_threshold was None and is now 0.4"),
        ("dataset.immutable_features", ["D4"], "immutable_features"),
        ("metrics.0", {"name": "Faithfulness"}, "metrics.Faithfulness was added"),
    ],
)
def test_a_changed_setting_is_refused_until_restart(key, value, message, settings, tmp_path):
    first, before = run(settings), chunk_files(tmp_path)
    with pytest.raises(InputError, match=f"{message}.*--restart"):
        run(change(settings, key, value))
    assert chunk_files(tmp_path) == before
    assert metrics_of(run(settings, restart=True)) != metrics_of(first)


def test_a_changed_model_or_table_is_refused(tmp_path):
    inputs = studies.write_inputs(tmp_path)
    path = saved(config(inputs, tmp_path), inputs, tmp_path / "config.yaml")
    run_experiment(path)
    catboost_model(seed=1).save_model(str(inputs / "model.cbm"))
    TEST[1:].to_parquet(inputs / "test.parquet")
    with pytest.raises(InputError, match=r"the model changed.*the test data changed"):
        run_experiment(path)


def test_another_fitted_model_is_refused(settings):
    run(settings)
    with pytest.raises(InputError, match="the model changed"):
        run(settings, model=catboost_model(seed=1))


def test_checkpoints_and_results_hold_no_feature_values(settings, tmp_path):
    run(change(settings, "experiment.sample_size", 400))
    text = "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert "RankBiasedOverlap" in text
    assert not any(str(value) in text for value in TEST.income.dropna()[:100])


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("experiment.sample_sise", 5, "Did you mean 'sample_size'"),
        ("experiment.sample_size", True, "give a number"),
        ("experiment.sample_size", 10**9, "sample_size"),
        ("experiment.max_workers", 10**4, "max_workers"),
        ("experiment.random_seed", None, "random_seed"),
        ("experiment.sample_group", "XP", "TP, TN, FP, FN and ALL"),
        ("experiment.type", "BaselineExperimnt", "Did you mean 'BaselineExperiment'"),
        ("experiment.type", None, "add `type: BaselineExperiment`"),
        *[("experiment.run_id", bad, "names a folder") for bad in ("../up", "/abs", "..", "a\\b")],
        ("explainer.method", "TreeShap", "Did you mean 'TreeSHAP'"),
        ("explainer", {"method": "KernelSHAP", "params": {"nsamples": 9}}, "'n_samples'"),
        ("explainer", {"method": "TabularLIME", "params": {"kernel_width": 0.01}}, "kernel"),
        ("explainers", [{"method": "TreeSHAP"}], "either"),
        ("perturbations.0.params", {"lamda": 1}, "Did you mean 'lambda'"),
        ("perturbations.0.n_perturbations", 10**6, "n_perturbations"),
        ("perturbations.1.params", {"lambda": 1}, "unknown key 'lambda'"),
        ("perturbations.1.params", {"target_features": ["incom"]}, "Did you mean 'income'"),
        ("perturbations.1.params", {"target_features": ["card"]}, "perturbable numerical"),
        ("perturbations.1.params", {"drift_factor_range": [0.4, 0.2]}, "lower end first"),
        ("perturbations.1.name", "LocalGaussianNoise", "listed twice"),
        ("metrics.0.name", "GlobalConsistency", "listed 2 times"),
        ("metrics.0.params", {"continuous_ranges": {"rato": [0, 1]}}, "Did you mean 'ratio'"),
        ("metrics.3.params", {"k": 0}, "top_k_depth"),
        ("dataset.integer_features", ["visit"], "Did you mean 'visits'"),
        ("dataset.categorical_features", ["cards"], "Did you mean 'card'"),
        ("dataset.perturbable_numerical_features", ["card"], "not numerical"),
        ("dataset.drop_columns", ["income"], "The model needs 'income'"),
        ("dataset.target_label", "labl", "Did you mean 'label'"),
        ("dataset.target_label", "grade", "the model's classes are '0', '1'"),
        ("dataset.target_label", None, "Set dataset.target_label"),
        ("dataset.test_file_path", "nowhere.csv", "nowhere.csv"),
        ("model.file_path", "model.cbm", "Give the model once"),
        ("model.metadata.decision_treshold", 0.2, "Did you mean 'decision_threshold'"),
        ("model.metadata.decision_threshold", 2, "from 0 to 1"),
        ("model.metadata.decision_threshold", 1, r"TP has no rows \(TP 0, TN \d+, FP 0, FN \d+\)"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(key, value, message, settings, tmp_path):
    with pytest.raises(InputError, match=message):
        run(change(settings, key, value))
    assert not list(tmp_path.iterdir())


def test_too_much_work_is_refused(settings):
    settings["explainers"] = [
        settings["explainer"] | {"params": {"random_seed": seed}} for seed in range(6)
    ]
    settings["perturbations"] = [
        {"name": "TopKFeatures", "n_perturbations": 1000, "random_seed": seed} for seed in range(32)
    ]
    settings["experiment"] |= {"sample_size": 400, "sample_group": "ALL"}
    with pytest.raises(InputError, match="76,800,000 explanations"):
        run(change(settings, "explainer", None))


@pytest.mark.parametrize(
    "place", ["results/run/experiment.json", f"checkpoints/run/{NOISE}/a.json"]
)
def test_an_input_is_never_overwritten(place, settings, tmp_path):
    path = tmp_path / place
    path.parent.mkdir(parents=True)
    TEST.to_json(path, orient="records", lines=True)
    content = path.read_bytes()
    with pytest.raises(InputError, match="Choose another"):
        run(change(settings, "dataset.test_file_path", path), restart=True)
    assert path.read_bytes() == content


def test_the_default_run_id_is_the_name_made_safe(settings, tmp_path):
    settings["experiment"] |= {"name": "../My study", "run_id": None}
    run_id = run(settings)["run_id"]
    assert pd.to_datetime(run_id, format="_My_study_run_%Y%m%d_%H%M%S")
    assert (tmp_path / "results" / run_id / "experiment.json").exists()


def test_labels_spelt_otherwise_than_the_models_classes(settings, tmp_path):
    plain = metrics_of(run(settings))
    TEST.assign(label=TEST.label.map({1: "bad", 0: "good"})).to_csv(tmp_path / "words.csv")
    settings["dataset"] |= {"test_file_path": tmp_path / "words.csv", "positive_label": "bad"}
    assert metrics_of(run(settings, restart=True)) == plain


def test_a_multiclass_model_is_explained_for_a_named_class(settings, tmp_path):
    model = catboost_model("grade")
    change(settings, "dataset.target_label", "grade")
    with pytest.raises(InputError, match="target_class"):
        run(settings, model=model)
    found = metrics_of(run(change(settings, "model.target_class", "c"), model=model))[NOISE]
    rows = TEST.iloc[[row["instance_id"] for row in found["RankBiasedOverlap_with_ids"]]]
    assert set(rows.grade) == set(model.predict(rows[FEATURES]).ravel()) == {"c"}


def test_an_entry_point_registers_its_components(settings, tmp_path, monkeypatch):
    site = tmp_path / "site"
    (site / "extra-1.0.dist-info").mkdir(parents=True)
    (site / "extra-1.0.dist-info/METADATA").write_text("Name: extra\nVersion: 1.0\n")
    (site / "extra-1.0.dist-info/entry_points.txt").write_text("[riskmon.plugins]\nx = extra\n")
    (site / "extra.py").write_text(
        "from robustness import EXPERIMENTS, experiments\n"
        "@EXPERIMENTS.register_module('Unsaved')\n"
        "class Unsaved(experiments.Experiment): pass\n"
    )
    monkeypatch.syspath_prepend(site)
    whole = run(settings)
    settings["experiment"] |= {"name": "Unsaved", "type": None, "run_id": "other"}
    result = run(settings)
    assert (result["experiment_type"], result["stages"]) == ("Unsaved", whole["stages"])


@pytest.mark.parametrize("plugin", ["no_such_module", "missing.py", "json.py"])
def test_a_missing_plugin_is_bad_input(plugin, settings, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(InputError, match="plug-in"):
        run(settings, plugins=[plugin])


@pytest.mark.parametrize(("name", "n_stages"), [("default", 3), ("grid", 12)])
def test_the_shipped_configs_run(name, n_stages, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    settings = yaml.safe_load((ROOT / f"test_data/experiments/{name}.yaml").read_text())
    settings["experiment"] |= {
        "sample_size": 2,
        "checkpoint_dir": tmp_path,
        "results_dir": tmp_path,
    }
    found = metrics_of(run_experiment(settings))
    assert len(found) == n_stages
    assert all(metrics["GlobalSufficiencyMetric_baseline"] > 0 for metrics in found.values())


@pytest.mark.skipif(not (ROOT.parent / "shared/spec").exists(), reason="needs ../shared")
def test_the_specs_minimal_example_runs_with_only_paths_and_label_changed(
    inputs, tmp_path, monkeypatch
):
    spec = (ROOT.parent / "shared/spec/explanation-robustness.txt").read_text()
    settings = yaml.safe_load(spec.split("Minimal Config Example")[1].split("\nRun\n")[0])
    settings["dataset"] = config(inputs, tmp_path)["dataset"]
    monkeypatch.chdir(tmp_path)
    result = run_experiment(change(settings, "model.file_path", inputs / "model.cbm"))
    assert metrics_of(result)["kernelshap_topkfeatures"]["LocalMetricFilter_total_n"] == 100
