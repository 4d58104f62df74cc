"""Whatever path runs, an explanation adds up to what the user's own object predicts."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from catboost import Pool
from scipy.special import expit
from sklearn import ensemble, preprocessing
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import Pipeline, make_pipeline

from riskmon_core.errors import InputError
from robustness import explain
from robustness.models import load_model
from tests.robustness.references import assert_close, classes_of, fit_catboost, random_table

TABLE, SCORE = random_table(3, 3, 2, rows=240)
TABLE = TABLE.assign(x0=TABLE.x0.mask(SCORE > 1.5))
NUMBERS, LABELS = TABLE[["x1", "x2"]], classes_of(SCORE)
LIGHT = {"n_estimators": 5, "min_data_per_group": 5, "n_jobs": 1, "verbose": -1}


class Capped(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """It claims to be one to one, but caps each column by the row's mean."""

    def fit(self, table, _=None):
        self.n_features_in_ = table.shape[1]
        return self

    def transform(self, table):
        table = np.asarray(table, float)
        return np.minimum(table, table.mean(axis=1, keepdims=True) + 0.5)


class KnocksOut:
    def predict_proba(self, rows):
        is_out = pd.DataFrame(rows.toarray() if hasattr(rows, "toarray") else rows).iloc[:, 0] > 1
        return np.where(is_out.to_numpy()[:, None], [0.0, 1.0], super().predict_proba(rows))


class ForestWithRule(KnocksOut, ensemble.RandomForestClassifier): ...


class PipelineWithRule(Pipeline):
    def predict_proba(self, rows):
        return np.where(rows[["x1"]] > 1, [0.0, 1.0], super().predict_proba(rows))


def random_pipeline(random):
    def one_of(*options):
        return options[random.integers(len(options))]

    numbers = one_of(
        preprocessing.StandardScaler(),
        preprocessing.KBinsDiscretizer(3, strategy="uniform"),
        preprocessing.Normalizer(),
        preprocessing.SplineTransformer(3, 2),
        Capped(),
        "passthrough",
    )
    levels = one_of(
        preprocessing.OneHotEncoder(handle_unknown="ignore"),
        preprocessing.OneHotEncoder(drop="first", min_frequency=20),
        preprocessing.OrdinalEncoder(),
        preprocessing.TargetEncoder(),
    )
    is_sparse = random.random() < 0.4
    fills_late = isinstance(numbers, str | preprocessing.StandardScaler)
    columns = make_column_transformer(
        (numbers, ["x1", "x2"]),
        (levels, ["c0", "c1"]),
        (
            one_of(SimpleImputer(add_indicator=True), "passthrough")
            if fills_late
            else SimpleImputer(),
            ["x0"],
        ),
        sparse_threshold=float(is_sparse),
    )
    later = one_of(preprocessing.MaxAbsScaler(), VarianceThreshold(), TruncatedSVD(3), None, None)
    boosted = xgboost.XGBClassifier(n_estimators=4, max_depth=3, n_jobs=1)
    forest = ensemble.RandomForestClassifier(3, max_depth=3, random_state=0)
    pair = [
        ("trees", one_of(boosted, forest)),
        ("other", one_of(LogisticRegression(), BernoulliNB())),
    ]
    last = one_of(
        boosted,
        boosted,
        forest,
        lightgbm.LGBMClassifier(**LIGHT),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        ForestWithRule(3, max_depth=3, random_state=0),
        LogisticRegression(),
        ensemble.VotingClassifier(pair, voting="soft", weights=[2, 1]),
        ensemble.StackingClassifier(
            pair, LogisticRegression(), cv=2, passthrough=random.random() < 0.3
        ),
    )
    steps = [columns, SimpleImputer(strategy="constant", fill_value=0), later, last]
    model = one_of(Pipeline, Pipeline, Pipeline, PipelineWithRule)(
        [(f"step {at}", step) for at, step in enumerate(steps)]
    )
    wrappers = (
        GridSearchCV(model, {}, cv=2),
        FixedThresholdClassifier(model, threshold=0.3),
        CalibratedClassifierCV(model, cv=2),
    )
    return one_of(model, model, model, *wrappers).fit(TABLE, LABELS)


def totals(found):
    summed = found.values.sum(axis=1) + found.base_values
    return expit(summed) if found.units == "log-odds" else summed


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("seed", range(20))
def test_a_random_pipelines_explanations_add_up_to_its_own_predictions(seed):
    model, rows = random_pipeline(np.random.default_rng(seed)), TABLE[:12]
    methods = ["KernelSHAP", *["TreeSHAP"] * load_model(model).has_trees]

    for method in methods:
        found = explain(model, rows, TABLE[12:20], method)
        assert_close(totals(found), model.predict_proba(rows)[:, 1], 1e-5)


@pytest.mark.parametrize(
    ("steps", "path"),
    [
        ([ForestWithRule(3, random_state=0)], "general"),
        ([Capped(), LogisticRegression()], "general"),
        (
            [make_column_transformer((Capped(), [0]), (Capped(), [1])), LogisticRegression()],
            "additive",
        ),
    ],
)
def test_only_a_known_type_or_a_step_given_one_column_has_a_short_cut(steps, path):
    quiet = NUMBERS[NUMBERS.x1 < 0][:8]

    assert explain(make_pipeline(*steps).fit(NUMBERS, LABELS), quiet, quiet).path == path


@pytest.mark.parametrize("last", [LinearRegression(), ensemble.RandomForestRegressor(3)])
def test_a_rule_that_only_an_explained_row_meets_ends_the_short_cut(last):
    model = make_pipeline(preprocessing.StandardScaler(), last).fit(NUMBERS, SCORE)
    plain, rows = model.predict, NUMBERS[:1100].copy()
    model.predict = lambda frame: plain(frame) + 5 * (frame.x1.to_numpy() == 7)
    rows.iloc[-1, 0] = 7

    found = explain(model, rows[-3:], NUMBERS[:8])

    assert explain(model, rows[:3], NUMBERS[:8]).path != found.path == "general"
    assert_close(totals(found), model.predict(rows[-3:]))
    if load_model(model).has_trees:
        with pytest.raises(InputError, match="do not add up"):
            explain(model, rows[-3:], NUMBERS[:8], "TreeSHAP")


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("coded", ["auto", ["branch"]])
def test_lightgbms_levels_go_to_the_column_that_had_them(coded, wrapped):
    ratings = np.digitize(SCORE, [-1, 0, 1]) + 1
    table = pd.DataFrame({"branch": np.digitize(TABLE.x1, [-1, 0, 1]), "rating": ratings})
    typed = table.assign(rating=pd.Categorical(ratings, ordered=True))
    model = lightgbm.LGBMClassifier(**LIGHT)
    model = GridSearchCV(model, {}, cv=2) if wrapped else model
    model.fit(typed, LABELS, categorical_feature=coded)

    for given in (typed, table):
        found = explain(model, given[:20], given[:50])
        assert_close(totals(found), model.predict_proba(typed[:20])[:, 1])


def test_monotone_catboost_has_its_own_tree_shap_and_adds_up_in_an_empty_leaf():
    model = fit_catboost(NUMBERS, SCORE, True, depth=6, monotone_constraints=[1, -1])
    new = NUMBERS * [3, -3]

    theirs = model.get_feature_importance(Pool(NUMBERS), type="ShapValues")[:, :-1]
    assert_close(explain(model, NUMBERS, method="TreeSHAP").values, theirs)
    assert_close(totals(explain(model, new, method="TreeSHAP")), model.predict(new))


def test_a_linear_booster_that_stopped_early_keeps_its_last_round():
    model = xgboost.XGBClassifier(booster="gblinear", early_stopping_rounds=1, n_jobs=1)
    model.fit(NUMBERS, LABELS, eval_set=[(NUMBERS, 1 - LABELS)], verbose=0)

    assert_close(totals(explain(model, NUMBERS, NUMBERS[:5])), model.predict_proba(NUMBERS)[:, 1])


def test_an_outlier_detector_is_explained_by_its_anomaly_score():
    model = ensemble.IsolationForest(n_estimators=3, random_state=0).fit(NUMBERS)

    assert_close(
        totals(explain(model, NUMBERS[:3], NUMBERS[:5])), -model.score_samples(NUMBERS[:3])
    )


@pytest.mark.parametrize(
    ("names", "has_formula"), [([1, 2, 3], True), (["early", "late", "lost"], False)]
)
@pytest.mark.parametrize("is_stripped", [False, True])
def test_mnlogit_keeps_its_class_names_and_columns_called_x1(names, has_formula, is_stripped):
    table = NUMBERS.assign(stage=np.array(names, type(names[0]))[classes_of(SCORE, 3)])
    exog = table if has_formula else sm.add_constant(NUMBERS)
    model = smf.mnlogit("stage ~ x1 + x2", table) if has_formula else sm.MNLogit(table.stage, exog)
    fitted = model.fit(disp=0)
    theirs = np.asarray(fitted.predict(exog))[:3, 1]
    if is_stripped:
        fitted.remove_data()

    swapped = NUMBERS[["x2", "x1"]]
    assert_close(totals(explain(fitted, swapped[:3], swapped[:9], target_class=names[1])), theirs)


def test_a_linear_regression_takes_an_offset():
    table = NUMBERS.assign(y=SCORE, shift=TABLE.x1**2)
    fitted = smf.ols("I(y - shift) ~ x1 + x2", table).fit()

    found = explain(fitted, table[:3], table[:9], offset_column="shift")

    assert_close(totals(found), (fitted.predict(table) + table["shift"])[:3])


@pytest.mark.parametrize("method", ["TreeSHAP", "KernelSHAP"])
def test_xgboost_reads_a_stored_zero_as_zero_and_keeps_its_short_cut(method):
    encoder = preprocessing.OneHotEncoder(), ["c0", "c1"]
    columns = make_column_transformer(encoder, remainder="passthrough", sparse_threshold=1)
    filled = SimpleImputer(strategy="constant", fill_value=0)
    model = make_pipeline(columns, filled, xgboost.XGBClassifier(n_estimators=5, n_jobs=1))
    rows = TABLE[TABLE.x0.isna()][:8]

    found = explain(model.fit(TABLE, LABELS), rows, TABLE[:8], method)

    assert found.path.startswith("tree_")
    assert_close(totals(found), model.predict_proba(rows)[:, 1])
