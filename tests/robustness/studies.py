"""Small seeded data, models and configs for the tests of studies."""

from functools import cache

import numpy as np
import pandas as pd
import yaml

from riskmon_core.tables import open_table
from robustness.components.settings import FeatureLists
from robustness.models import Predictor, load_model
from robustness.study import StudyData
from robustness.study.reading import read_features

NUMERICAL = ["income", "ratio", "visits", "gain", "bureau", "D4"]
FEATURES = [*NUMERICAL, "card"]
FIVE_METRICS = [
    "RelativeInputStability",
    "RankBiasedOverlap",
    "SignConsistencyRate",
    "GlobalConsistencyMetric",
    "GlobalSufficiencyMetric",
]
PERTURBATION_NAMES = ["LocalGaussianNoise", "DirectionalDrift", "TopKFeatures"]


def table(n, seed):
    """Missing values, a special code, a column that is mostly zero, a count and a category."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.5, n).round(2),
            "ratio": rng.normal(size=n).round(6),
            "visits": rng.poisson(6, n),
            "gain": np.where(rng.random(n) < 0.8, 0, rng.exponential(100, n)).round(2),
            "bureau": np.where(rng.random(n) < 0.1, -999, rng.normal(650, 50, n)).round(1),
            "D4": rng.normal(2, 2, n).round(6),
            "card": rng.choice(["visa", "amex", "other"], n, p=[0.6, 0.3, 0.1]),
            "sex": rng.choice(["f", "m"], n),
        }
    )
    frame["amount"] = (
        1.5 * frame.ratio - 2 * (np.log(frame.income) - 10) + (frame.card == "amex")
    ) + (0.3 * (frame.visits - 6) + 0.3 * (frame.D4 - 2) + rng.logistic(size=n) - 1)
    frame["label"] = (frame.amount > 0).astype(int)
    frame["grade"] = pd.cut(frame.amount, [-np.inf, -2, 1, np.inf], labels=list("abc")).astype(str)
    frame.loc[rng.random(n) < 0.05, "income"] = np.nan
    return frame


TRAINING, TEST = table(600, 0), table(400, 1)


@cache
def catboost_model(target="label", seed=0):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostRegressor if target == "amount" else CatBoostClassifier
    model = kind(
        iterations=40,
        depth=4,
        learning_rate=0.2,
        random_seed=seed,
        cat_features=["card"],
        verbose=0,
        thread_count=1,
        allow_writing_files=False,
    )
    return model.fit(TRAINING[FEATURES], TRAINING[target])


@cache
def linear_model():
    """Has no trees, so its last bits depend on the batch."""
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
    return model.fit(TRAINING[NUMERICAL], TRAINING.label)


def study(test=TEST, model=None, **lists):
    loaded = load_model(model or catboost_model())
    tables = [open_table(TRAINING, "the training data"), open_table(test, "the test data")]
    space, profile, *encoded = read_features(
        loaded, tables, FeatureLists(**lists), {"bureau": [-999]}
    )
    return StudyData(Predictor(loaded, space), profile, *encoded, 0, None, test.label.to_numpy())


def write_inputs(folder):
    TRAINING.to_parquet(folder / "train.parquet")
    scores = catboost_model().predict_proba(TEST[FEATURES])[:, 1]
    TEST.assign(score=scores).to_parquet(folder / "test.parquet")
    catboost_model().save_model(str(folder / "model.cbm"))
    return folder


def config(inputs, out, **experiment):
    """For a fitted model; `saved` adds the model's file."""
    return {
        "dataset": {
            "train_file_path": str(inputs / "train.parquet"),
            "test_file_path": str(inputs / "test.parquet"),
            "target_label": "label",
            "special_values": {"bureau": [-999]},
        },
        "explainer": {"method": "TreeSHAP"},
        "perturbations": [{"name": name, "n_perturbations": 4} for name in PERTURBATION_NAMES],
        "metrics": [{"name": name} for name in FIVE_METRICS],
        "experiment": {
            "name": "Trial",
            "type": "BaselineExperiment",
            "sample_size": 12,
            "random_seed": 7,
            "chunk_size": 4,
            "run_id": "run",
            "checkpoint_dir": str(out / "checkpoints"),
            "results_dir": str(out / "results"),
        }
        | experiment,
    }


def saved(settings, inputs, path):
    path.write_text(yaml.safe_dump({"model": {"file_path": str(inputs / "model.cbm")}} | settings))
    return path


def metrics_of(result):
    return {name: stage["metrics"] for name, stage in result["stages"].items()}
