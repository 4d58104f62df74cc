"""Real results of every kind, each made once."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor

import monitors
import robustness
from monitors.modelop.job import read_job
from monitors.pipeline import run_job
from riskmon_core.documents import read_json
from riskmon_core.drafting import draft_schema
from riskmon_core.tables import open_table
from robustness.components.registry import METRICS

ROOT = Path(__file__).parents[2]
DATA = ROOT / "test_data"
SCRIPT = "<script>alert(1)</script>"
LONG = "months_since_the_most_recent_delinquency_on_any_revolving_account_" * 2 + "capped"
ODD_NAMES = (SCRIPT, "$x^2$ and $\\nosuch$", "収入 Доход دخل", LONG, '"><img src=x> {{ 7*7 }}')
ODD_GROUPS = ("</td><b>bold", "女性", "a_group_whose_name_goes_on_and_on_without_any_space" * 2)


def table(n, seed, names=("a", "b", "c"), groups=("f", "m"), classes=2, shift=0.0):
    """`classes` is 0 for a regression."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n, len(names)))
    features[:, 0] += shift
    signal = features[:, :3].sum(axis=1)
    truth = signal + rng.normal(size=n)
    if classes == 2:
        label, score = (truth > 0).astype(int), 1 / (1 + np.exp(-1.7 * signal))
    elif classes:
        cuts = np.linspace(-2.5, 2.5, classes + 1)[1:-1]
        label, score = (
            [f"grade {i}" for i in np.digitize(values, cuts)] for values in (truth, signal)
        )
    else:
        label, score = 2e5 + 3e4 * truth, 2e5 + 3e4 * signal
    days = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(0, 6, n), "D")
    return pd.DataFrame(features.round(3), columns=names).assign(
        group=rng.choice(groups, n), date=days.strftime("%Y-%m-%d"), label=label, score=score
    )


def run(
    baseline, sample, *, label="label", score="score", protected=("group",), model=None, **params
):
    tables = [open_table(baseline, "the baseline"), open_table(sample, "the sample")]
    drafted = draft_schema(
        tables, label=label, score=score, protected=protected, weight=None, positive_label=None
    )
    return monitors.run(baseline, sample, drafted.schema, model, params)


def fitted(kind, frame, names):
    model = kind(iterations=20, depth=3, verbose=False, allow_writing_files=False, thread_count=1)
    return model.fit(frame[list(names)], frame["label"])


def pair(n=600, **options):
    return table(n, 1, **options), table(n, 2, shift=1.0, **options)


def with_model(names, kind=CatBoostClassifier, n=600, **options):
    baseline, sample = pair(n, names=names, **options)
    model = fitted(kind, baseline, names)
    return run(baseline, sample, model=model, robustness={"sample_size": 20})


def _demo():
    job = read_job(read_json(DATA / "job.json", "the job"))
    return run_job(job, DATA / "baseline.csv", DATA / "sample.csv", folder=DATA)


def _broken():
    with mock.patch("monitors.checks.performance.measures._measure", side_effect=ZeroDivisionError):
        return run(*pair())


def _many_levels():
    baseline, sample = pair(3000)
    for seed, frame in enumerate((baseline, sample)):
        frame["branch"] = [f"b{i}" for i in np.random.default_rng(seed).integers(0, 60, 3000)]
    return run(baseline, sample)


def _crowded():
    """More of everything than the first page has room for, in long names."""
    names = [f"{i}_{LONG}" for i in range(12)]
    classes = [f"{name}_of_the_applicant" for name in ("sex", "race", "age")]
    tables = []
    for seed in (1, 2, 3):
        frame, rng = table(2500, seed, names, ODD_GROUPS), np.random.default_rng(seed)
        for i, name in enumerate(classes):
            frame[name] = np.where(frame[names[i]] + rng.normal(size=2500) > 0, "high", "low")
        if seed > 1:
            frame[names[1 + seed : 7 + 2 * seed]] += 1
            frame["label"] = frame.label.mask(frame.date > "2026-03-04")
        tables.append(frame)
    roles = {"label": "label", "score": "score", "protected": [*classes, "group"]}
    roles["params"] = {"model_name": LONG}
    previous = monitors.run(*tables[:2], **roles)
    return monitors.run(tables[0], tables[2], **roles, previous=previous)


MONITOR_RUNS = {
    "crowded": _crowded,
    "demo": _demo,
    "odd names": lambda: with_model(ODD_NAMES, groups=ODD_GROUPS),
    "200 features": lambda: with_model([f"feature_{i}" for i in range(200)], n=300),
    "regression": lambda: with_model(["a", "b", "c"], CatBoostRegressor, classes=0),
    "4 classes": lambda: run(*pair(classes=4), favourable_label="grade 0"),
    "12 classes": lambda: run(*pair(classes=12)),
    "15 classes": lambda: run(*pair(classes=15)),
    "no labels yet": lambda: run(table(600, 1), table(600, 2).assign(label=np.nan)),
    "no label column": lambda: run(*(table.drop(columns="label") for table in pair()), label=None),
    "predictors only": lambda: run(
        *(table.drop(columns=["label", "score"]) for table in pair()), label=None, score=None
    ),
    "no dates or groups": lambda: run(
        *(table.drop(columns=["date", "group"]) for table in pair()), protected=()
    ),
    "predicted classes": lambda: run(
        *(table.assign(score=table.score.round()) for table in pair())
    ),
    "many levels": _many_levels,
    "one row": lambda: run(table(600, 1), table(1, 2)),
    "broken test": _broken,
}


def experiment_config(folder, metrics=None, **experiment):
    built_in = ["RelativeInputStability", "RankBiasedOverlap", "SignConsistencyRate"]
    built_in += ["GlobalConsistencyMetric", "GlobalSufficiencyMetric", "AttributionChange"]
    return {
        "dataset": {
            "train_file_path": str(DATA / "baseline.csv"),
            "test_file_path": str(DATA / "sample.csv"),
            "target_label": "defaulted",
        },
        "model": {"file_path": str(DATA / "model.cbm")},
        "explainer": {"method": "TreeSHAP"},
        "perturbations": [{"name": "LocalGaussianNoise"}, {"name": "TopKFeatures"}],
        "metrics": [{"name": name} for name in built_in] if metrics is None else metrics,
        "experiment": {
            "sample_size": 20,
            "random_seed": 0,
            "run_id": "first",
            "results_dir": str(Path(folder) / "results"),
            "checkpoint_dir": str(Path(folder) / "checkpoints"),
            **experiment,
        },
    }


def _every_metric(folder):
    """Two explainers and two sample groups, on columns with odd names."""
    baseline, sample = pair(names=ODD_NAMES, groups=ODD_GROUPS)
    params = {"GroupInstability": {"columns": ["group"]}, "AttributionDrift": {"n_rows": 20}}
    metrics = [
        {"name": name, "params": params.get(name, {})}
        for name in METRICS.names()
        if METRICS.get(name).__module__.startswith("robustness.")
    ]
    config = experiment_config(
        folder, metrics, sample_group=["TP", "FP"], name=SCRIPT, type="BaselineExperiment"
    )
    for key, frame in (("train_file_path", baseline), ("test_file_path", sample)):
        config["dataset"][key] = f"{folder}/{key}.csv"
        frame.to_csv(config["dataset"][key], index=False)
    config["dataset"]["target_label"] = "label"
    config["explainers"] = [
        config.pop("explainer"),
        {"method": "TabularLIME", "params": {"num_samples": 200}},
    ]
    config["perturbations"].append({"name": "TopKFeatures", "params": {"k": 0}})
    del config["model"]
    return robustness.run_experiment(config, model=fitted(CatBoostClassifier, baseline, ODD_NAMES))


EXPERIMENTS = {
    "experiment": lambda folder: robustness.run_experiment(experiment_config(folder)),
    "every metric": _every_metric,
}
KINDS = [*MONITOR_RUNS, *EXPERIMENTS]


@cache
def result_of(kind):
    """Shared between tests, so copy it before changing it."""
    if kind in MONITOR_RUNS:
        return MONITOR_RUNS[kind]()
    with TemporaryDirectory() as folder:
        return EXPERIMENTS[kind](folder)
