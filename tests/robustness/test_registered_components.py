"""Invariants that a perturbation, metric or experiment is held to by being registered."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from robustness import EXPERIMENTS, METRICS, PERTURBATIONS, run_experiment
from tests.robustness import studies
from tests.robustness.studies import FEATURES, TEST, catboost_model, config, metrics_of

PARAMS = {"GroupInstability": {"columns": ["sex"], "min_rows": 2}}


def shipped(registry):
    """Other tests register faulty components on purpose."""
    names = [n for n in registry.names() if registry.get(n).__module__.startswith("robustness.")]
    return pytest.mark.parametrize("name", names)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return studies.write_inputs(tmp_path_factory.mktemp("inputs"))


@shipped(PERTURBATIONS)
def test_a_perturbation_moves_only_what_may_move(name):
    awkward = TEST.assign(D4=TEST.D4.mask(TEST.index < 9, np.inf), card=TEST.card.mask(TEST.D4 < 0))
    data, kind = studies.study(awkward, immutable_features=["visits"]), PERTURBATIONS.get(name)
    rows, attributions = data.test.copy(), np.random.default_rng(0).normal(size=data.test.shape)
    moved = kind(kind.Params(), data, 5, 0).neighbours(rows, attributions)

    frame = awkward[FEATURES]
    fixed = (frame.isna() | frame.isin([-999, np.inf])).assign(visits=True).to_numpy()
    for neighbour in moved.swapaxes(0, 1):
        np.testing.assert_array_equal(neighbour[fixed], data.test[fixed])
        assert np.isfinite(neighbour[~fixed]).all()
        assert (neighbour != data.test)[~fixed].any()
    np.testing.assert_array_equal(rows, data.test)


@shipped(PERTURBATIONS)
def test_a_neighbour_depends_on_its_row_its_number_and_the_seed_alone(name):
    data, kind = studies.study(), PERTURBATIONS.get(name)
    attributions = np.random.default_rng(0).normal(size=data.test.shape)

    def draw(rows, count, seed):
        perturbation = pickle.loads(pickle.dumps(kind(kind.Params(), data, count, seed)))
        return perturbation.neighbours(data.test[rows], attributions[rows])

    whole = draw(slice(None), 5, 0)
    np.testing.assert_array_equal(draw([9, 2], 3, 0), whole[[9, 2], :3])
    if not np.array_equal(whole[:, 0], whole[:, 1], equal_nan=True):
        assert not np.array_equal(draw(slice(None), 5, 1), whole, equal_nan=True)


def measure(name, inputs, out, model=None, **experiment):
    settings = config(inputs, out, **{"sample_group": "ALL", "sample_size": 16} | experiment)
    del settings["explainer"]
    settings["explainers"] = [
        {"method": "TreeSHAP"},
        {"method": "TabularLIME", "params": {"num_samples": 200}},
    ]
    settings["perturbations"] = settings["perturbations"][:1]
    settings["metrics"] = [{"name": name, "params": PARAMS.get(name)}]
    return metrics_of(run_experiment(settings, model=model or catboost_model()))


def without_ids(found):
    return json.loads(json.dumps(found), object_hook=lambda entry: entry | {"instance_id": None})


@shipped(METRICS)
def test_a_metric_is_measured_whatever_the_chunks_and_the_order_of_rows_and_columns(
    name, inputs, tmp_path
):
    found = measure(name, inputs, tmp_path / "plain", chunk_size=50)
    for metrics in found.values():
        assert all(isinstance(metrics[f"{name}_{h}"], float) for h in METRICS.get(name).headlines)
    assert measure(name, inputs, tmp_path / "single", chunk_size=1) == found

    for file in ("train.parquet", "test.parquet"):
        shuffled = pd.read_parquet(inputs / file).sample(frac=1, random_state=0).iloc[:, ::-1]
        shuffled.to_parquet(tmp_path / file, index=False)
    assert without_ids(measure(name, tmp_path, tmp_path / "shuffled")) == without_ids(found)


@shipped(METRICS)
@pytest.mark.parametrize("case", ["one row", "regression"])
def test_a_metric_has_a_value_or_says_why_not(name, case, inputs, tmp_path):
    if case == "one row":
        found = measure(name, inputs, tmp_path, sample_size=1)
    else:
        found = measure(name, inputs, tmp_path, catboost_model("amount"))
    kind = METRICS.get(name)
    for metrics in found.values():
        json.dumps(metrics, allow_nan=False)
        is_null = metrics[f"{name}_{kind.headlines[0]}"] is None
        assert is_null == (f"{name}_note" in metrics)
        assert case == "one row" or is_null == kind.needs_classes


@shipped(EXPERIMENTS)
def test_an_experiment_returns_what_it_stores_and_repeats_itself(name, inputs, tmp_path):
    settings = config(inputs, tmp_path, name=name, type=None)
    result = run_experiment(settings, model=catboost_model())
    assert result == json.loads((tmp_path / "results/run/experiment.json").read_text())
    assert (result["experiment_type"], result["format_version"]) == (name, 1)
    assert run_experiment(settings, model=catboost_model()) == result
    assert run_experiment(settings, model=catboost_model(), restart=True) == result
