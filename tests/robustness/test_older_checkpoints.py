"""Checkpoints from before a fix resume, and their numbers are never mixed with later ones."""

import json
from pathlib import Path

import pandas as pd
import pytest

from robustness import run_experiment
from robustness.experiments.chunk_files import read_chunk, write_chunk
from tests.robustness.studies import catboost_model, config, write_inputs


def as_released(out, change=0.0):
    """Rewrite the chunks as format 1 first had them, without a revision."""
    paths = sorted(out.glob("checkpoints/run/*/chunks/*.json"))
    for path in paths:
        stored, columns = json.loads(path.read_bytes()), read_chunk(path, {})
        keys = ("format_version", "config_hash", "chunk_id", "instance_ids")
        columns["rows/attributions"] += change
        write_chunk(path, {key: stored[key] for key in keys}, columns)
    return paths


@pytest.mark.parametrize(
    ("change", "padding", "are_kept"), [(0, "", True), (1e-9, "", False), (0, " ", False)]
)
def test_older_chunks_are_kept_only_if_no_fix_changes_them(change, padding, are_kept, tmp_path):
    settings = config(write_inputs(tmp_path), tmp_path)
    training = pd.read_parquet(tmp_path / "train.parquet")
    training.loc[0, "card"] += padding
    training.to_parquet(tmp_path / "train.parquet")
    fresh = run_experiment(settings, model=catboost_model())
    *older, unfinished = as_released(tmp_path, change)
    unfinished.unlink()

    resumed = run_experiment(settings, model=catboost_model())

    assert resumed["stages"] == fresh["stages"]
    assert {"revision" not in json.loads(path.read_bytes()) for path in older} == {are_kept}


def test_a_stage_has_the_identity_that_the_first_release_gave_it(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    settings = {
        "dataset": {
            "train_file_path": "test_data/baseline.csv",
            "test_file_path": "test_data/sample.csv",
        },
        "model": {"file_path": "test_data/model.cbm"},
        "explainer": {"method": "TreeSHAP"},
        "perturbations": [{"name": "LocalGaussianNoise"}],
        "metrics": [{"name": "Faithfulness"}, {"name": "AdverseReasonStability"}],
        "experiment": config(tmp_path, tmp_path, sample_group="ALL")["experiment"],
    }
    run_experiment(settings)

    (manifest,) = tmp_path.glob("checkpoints/run/*/run_manifest.json")
    stored = json.loads(manifest.read_bytes())["settings"]
    # The files' hashes aside, as the synthetic data may be made again.
    assert {key: value for key, value in stored.items() if not key.endswith("_sha256")} == RELEASED


RELEASED = {
    "dataset": {
        "categorical_features": [],
        "immutable_features": [],
        "integer_features": [],
        "non_negative_features": [],
        "non_negative_prefixes": [],
        "perturbable_categorical_features": [],
        "perturbable_numerical_features": [],
        "target_label": None,
        "positive_label": None,
        "drop_columns": [],
        "special_values": {},
    },
    "model": {"target_class": None, "missing_category": "nan", "decision_threshold": None},
    "explainer": {"name": "TreeSHAP", "random_seed": 7, "params": {}},
    "perturbation": {
        "name": "LocalGaussianNoise",
        "n_perturbations": 10,
        "random_seed": 7,
        "params": {"lambda": 0.05, "spare_share": None},
    },
    "metrics": {
        "Faithfulness": {"name": "Faithfulness", "params": {"top_k": None}},
        "AdverseReasonStability": {
            "name": "AdverseReasonStability",
            "params": {"n_reasons": 4, "favourable_class": None},
        },
    },
    "experiment": {
        "sample_size": 12,
        "random_seed": 7,
        "type": "BaselineExperiment",
        "sample_group": "ALL",
        "params": {},
    },
}
