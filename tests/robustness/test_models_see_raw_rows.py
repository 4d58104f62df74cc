"""Each kind of model, given each kind of column and of missing cell through each kind of table."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import skops.io
import statsmodels.formula.api as smf
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from xgboost import XGBClassifier

from riskmon_core.tables import open_table
from robustness import METRICS, explain
from robustness.components.settings import FeatureLists
from robustness.metrics import Measurements
from robustness.models import Predictor, load_model
from robustness.study import StudyData
from robustness.study.reading import read_features

CATEGORIES = ["home", "padded", "branch", "zip code"]
FEATURES = ["income", "cards", "joint", *CATEGORIES]
MISSING = {"None": None, "NaN": np.nan, "empty": "", "nan": "nan", "NULL": "NULL"}
N_TRAINING = 300


def portfolio(missing):
    """Every level moves the outcome, so that a level that is misread changes the score."""
    rng, n = np.random.default_rng(13), N_TRAINING + 40
    levels = {
        "cards": [1, 2, 3, 4],
        "joint": [False, True],
        "home": ["own", "rent", missing],
        "padded": ["a   ", "bb  ", "cccc"],
        "branch": [0, 2, 10],
        "zip code": ["007", "7", "12"],
    }
    table, margin = pd.DataFrame({"income": rng.normal(size=n).round(3)}), np.zeros(n)
    for name, values in levels.items():
        codes = rng.integers(len(values), size=n)
        table[name] = [values[code] for code in codes]
        margin += np.array([-1.0, 1.0, 0.0, 2.0])[codes]
    return table[FEATURES], (margin + table.income + rng.logistic(size=n) > 0.5).astype(int)


def as_it_is(table):
    return table


def as_categories(table):
    return table.astype(dict.fromkeys(CATEGORIES, "category"))


def as_text(table):
    return table.astype({"home": str})


def encoded(encoder, last):
    return make_pipeline(
        make_column_transformer((encoder, CATEGORIES), remainder="passthrough"), last
    )


def catboost():
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return CatBoostClassifier(25, depth=3, cat_features=CATEGORIES, one_hot_max_size=0, **quiet)


def lightgbm():
    small = {"min_data_per_group": 5, "min_child_samples": 5, "cat_smooth": 1}
    return LGBMClassifier(n_estimators=8, n_jobs=1, verbose=-1, **small)


def xgboost():
    return XGBClassifier(n_estimators=8, enable_categorical=True, n_jobs=1)


class OwnWrapper:
    def fit(self, table, labels):
        self.booster = lightgbm().fit(table, labels)
        return self

    def predict_proba(self, table):
        return self.booster.predict_proba(table)


class Formula:
    def fit(self, table, labels):
        formula = "label ~ income + cards + joint + home + padded + C(branch) + Q('zip code')"
        return smf.logit(formula, table.assign(label=labels)).fit(disp=0)


def one_hot():
    return OneHotEncoder(handle_unknown="ignore")


# By name: the model, what production does to a table first, and the ending of its file.
KINDS = {
    "CatBoost": (catboost, as_text, None),
    "CatBoost in a pipeline": (lambda: make_pipeline(catboost()), as_text, None),
    "LightGBM": (lightgbm, as_categories, None),
    "calibrated LightGBM": (lambda: CalibratedClassifierCV(lightgbm(), cv=2), as_categories, None),
    "LightGBM in one's own class": (OwnWrapper, as_categories, None),
    "XGBoost": (xgboost, as_categories, None),
    "XGBoost in a search": (
        lambda: GridSearchCV(xgboost(), {"max_depth": [3]}, cv=2),
        as_categories,
        None,
    ),
    "one-hot logistic": (lambda: encoded(one_hot(), LogisticRegression()), as_it_is, ".skops"),
    "imputed forest": (
        lambda: encoded(
            make_pipeline(SimpleImputer(strategy="most_frequent"), OrdinalEncoder()),
            RandomForestClassifier(4, random_state=0),
        ),
        as_it_is,
        None,
    ),
    "histogram boosting": (
        lambda: HistGradientBoostingClassifier(max_iter=8, categorical_features=CATEGORIES),
        as_categories,
        ".skops",
    ),
    "statsmodels": (Formula, lambda table: as_text(table).replace("nan", "None"), None),
}


@cache
def trained(kind, spelling):
    """The model, the table as it arrives, and the model's own scores for it."""
    build, prepare, _ = KINDS[kind]
    table, labels = portfolio(MISSING[spelling])
    model = build().fit(prepare(table)[:N_TRAINING], labels[:N_TRAINING])
    if kind == "statsmodels":
        return model, table, model.predict(prepare(table)).to_numpy()
    return model, table, model.predict_proba(prepare(table))[:, 1]


def stored(table, container, path):
    if container == "frame":
        return table
    path = path.with_suffix(f".{container}")
    table.to_csv(path, index=False) if container == "csv" else table.to_parquet(path)
    return path


@pytest.mark.parametrize("spelling", MISSING)
@pytest.mark.parametrize("kind", KINDS)
def test_scores_are_reproduced_and_attributions_add_up_to_them(kind, spelling, tmp_path):
    model, table, scores = trained(kind, spelling)
    if KINDS[kind][2] and spelling == "NaN":
        skops.io.dump(model, model := tmp_path / "model.skops")
    loaded = load_model(model).named_after(FEATURES)
    rows, logged = table[N_TRAINING:], scores[N_TRAINING:]
    assert all(rows[name].astype(str).nunique() > 2 for name in CATEGORIES)

    for container in ("frame", "csv", "parquet"):
        baseline = stored(table[:N_TRAINING], container, tmp_path / "baseline")
        tables = [
            open_table(baseline, "the baseline"),
            open_table(stored(rows, container, tmp_path / "sample"), "the sample"),
        ]
        # A drafted schema calls a small count a category.
        space, profile, *matrices = read_features(loaded, tables, FeatureLists(), {}, ["cards"])
        columns = {"score": pd.Series(logged)}
        study = StudyData(Predictor(loaded, space), profile, *matrices, 0, columns=columns)
        metric = METRICS.get("ScoreReproduction")
        found = metric(metric.Params(tolerance=1e-6), study).summarise_rows(
            Measurements(study, None, np.empty(0), np.empty(0), {}, {})
        )
        assert found["ScoreReproduction_n_mismatched"] == 0, container

        few = stored(rows[:6], container, tmp_path / "rows")
        background = stored(table[:3], container, tmp_path / "background")
        explained = explain(loaded, few, background, n_samples=16)
        total = explained.values.sum(axis=1) + explained.base_values
        np.testing.assert_allclose(total, logged[:6], atol=1e-5, err_msg=container)
