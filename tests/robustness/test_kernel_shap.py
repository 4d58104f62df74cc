"""KernelSHAP has shap's values, on every path."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from shap import KernelExplainer
from sklearn import ensemble
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from riskmon_core.errors import InputError
from robustness import explain
from robustness.explainers.kernel_shap.coalitions import draw, sample_size
from robustness.models.catboost_model import CatBoostModel
from tests.robustness.references import (
    assert_close,
    classes_of,
    fit_catboost,
    for_catboost,
    random_table,
    shap_values,
    with_unseen_levels,
)


def check(model, predict, rows, background, path, seed=3, n_samples="auto", **settings):
    ours = explain(model, rows, background, random_seed=seed, n_samples=n_samples, **settings)
    values, base = shap_values(predict, rows, background, seed, n_samples)
    assert ours.path == path
    assert_close(ours.values, values)
    np.testing.assert_allclose(ours.base_values, base, atol=1e-6)


def probability(model, column=1):
    return lambda frame: model.predict_proba(for_catboost(frame), thread_count=1)[:, column]


@pytest.mark.parametrize(
    ("players", "asked"),
    [(2, None), (3, None), (11, None), (12, None), (12, 101), (13, 4000), (6, 60), (250, None)],
)
def test_the_coalitions_and_their_weights_are_shaps(players, asked):
    theirs = KernelExplainer(lambda rows: rows.sum(axis=1), np.zeros((1, players)))
    np.random.seed(7)
    theirs.shap_values(np.ones(players), l1_reg=False, nsamples=asked or "auto")

    masks, weights = draw(players, sample_size(players, asked), 7)

    np.testing.assert_array_equal(masks, theirs.maskMatrix[: theirs.nsamplesAdded])
    np.testing.assert_allclose(weights, theirs.kernelWeights[: theirs.nsamplesAdded], rtol=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_random_catboost_models(seed):
    random = np.random.default_rng(seed)
    features, depth = (1, 2, 5, 13, 30, 8, 250)[seed % 7], 1 + seed % 10
    categorical = int(random.integers(min(features, 5) + 1))
    table, score = random_table(seed, features - categorical, categorical, missing=seed % 3 / 10)
    model = fit_catboost(
        table,
        classes_of(score),
        depth=depth,
        iterations=4 if features > 100 else 12,
        border_count=8 if features > 100 else 32,
        one_hot_max_size=int(random.choice([1, 3, 20])),
        nan_mode=str(random.choice(["Min", "Max"])),
        class_weights=[1, random.uniform(0.3, 5)],
    )
    model.set_scale_and_bias(random.uniform(0.5, 2), random.normal())
    rows = with_unseen_levels(table[-3:])
    for position, borders in model.get_borders().items():
        if borders := [border for border in borders if abs(border) < 1e30]:
            rows.iloc[1, position] = random.choice(borders)
    rows.iloc[2, int(random.integers(features))] = np.nan

    check(model, probability(model), rows, table[: 2 + seed % 9], "oblivious_trees", seed)


@pytest.mark.parametrize("kind", ["Borders", "Buckets", "BinarizedTargetMeanValue", "Counter"])
def test_each_kind_of_category_statistic(kind):
    table, score = random_table(0, 2, 4, rows=600)
    statistic = [f"{kind}:Prior=0.5" + ":TargetBorderCount=3" * (kind != "Counter")]
    settings = {"simple_ctr": statistic, "combinations_ctr": statistic, "max_ctr_complexity": 3}
    model = fit_catboost(table, score, regression=True, iterations=30, depth=6, **settings)

    rows = with_unseen_levels(table[-3:])
    check(model, lambda f: model.predict(for_catboost(f)), rows, table[:20], "oblivious_trees")


@pytest.mark.parametrize(
    ("policy", "one_hot", "path"),
    [("Depthwise", 20, "tree_walks"), ("Lossguide", 20, "tree_walks"), ("Depthwise", 2, "general")],
)
def test_catboost_trees_that_are_not_symmetric(policy, one_hot, path):
    table, score = random_table(1, 4, 2, missing=0.1)
    model = fit_catboost(table, classes_of(score), grow_policy=policy, one_hot_max_size=one_hot)

    check(model, probability(model), with_unseen_levels(table[-3:]), table[:10], path)


@pytest.mark.parametrize(
    ("loss", "classes", "target"),
    [("MultiClass", 3, 2), ("MultiClass", 2, 1), ("MultiClassOneVsAll", 3, 0), ("Logloss", 2, 0)],
)
def test_a_named_class_of_a_catboost_model(loss, classes, target):
    table, score = random_table(2, 4, 2)
    model = fit_catboost(table, classes_of(score, classes), loss_function=loss)

    predict = probability(model, target)
    check(model, predict, table[-2:], table[:10], "oblivious_trees", target_class=target)


@pytest.mark.parametrize(("loss", "scale"), [("RMSE", 1e5), ("Poisson", 1)])
def test_a_catboost_regression_is_exact_in_its_own_units(loss, scale):
    table, score = random_table(3, 5, 1)
    model = fit_catboost(table, np.abs(score) * scale, regression=True, loss_function=loss)

    check(
        model, lambda f: model.predict(for_catboost(f)), table[-2:], table[:10], "oblivious_trees"
    )


def test_a_background_of_several_blocks_and_margins_too_wide_for_32_bits():
    table, score = random_table(4, 5, 2)
    model = fit_catboost(table, classes_of(score))
    check(model, probability(model), table[-2:], table[:250], "oblivious_trees")
    model.set_scale_and_bias(400.0, 0.0)
    check(model, probability(model), table[-2:], table[:110], "oblivious_trees")


def test_many_trees_take_several_passes():
    table, score = random_table(5, 25, 2)
    model = fit_catboost(table, classes_of(score), iterations=150, depth=6, border_count=8)

    check(model, probability(model), table[-2:], table[:8], "oblivious_trees")


def boosters(seed, depth):
    common = {"n_estimators": 12, "max_depth": depth, "n_jobs": 1, "random_state": seed}
    return {
        "XGBoost": XGBClassifier(**common, enable_categorical=True, scale_pos_weight=2),
        "LightGBM": LGBMClassifier(
            **common, min_child_samples=3, min_data_per_group=5, sigmoid=0.7, verbose=-1
        ),
    }


@pytest.mark.parametrize("library", ["XGBoost", "LightGBM"])
@pytest.mark.parametrize("seed", range(6))
def test_random_xgboost_and_lightgbm_models(library, seed):
    features, depth = (1, 3, 6, 14, 250, 20)[seed], (1, 10, 3, 6, 4, 8)[seed]
    table, score = random_table(seed, features, seed % 4, missing=seed % 2 / 10)
    model = boosters(seed, depth)[library].fit(table, classes_of(score))
    rows = table[-3:].copy()
    if library == "XGBoost":
        splits = model.get_booster().trees_to_dataframe()[["Feature", "Split"]]
    else:
        splits = model.booster_.trees_to_dataframe()[["split_feature", "threshold"]]
    for name, cut in splits.dropna().to_numpy():
        if name.startswith("x") and abs(cut) < 1e30:
            rows.loc[rows.index[0], name] = cut
    rows.iloc[1, ::2] = np.nan

    def predict(frame):
        return model.predict_proba(frame.astype(table.dtypes))[:, 1]

    check(model, predict, rows, table[:4], "tree_walks", seed)


QUICK = {"n_estimators": 10, "random_state": 0}
LIGHT = QUICK | {"n_jobs": 1, "verbose": -1}
ESTIMATORS = {
    "tree": (DecisionTreeClassifier(random_state=0), 2, "tree_walks"),
    "forest": (ensemble.RandomForestClassifier(**QUICK, class_weight="balanced"), 3, "tree_walks"),
    "extra trees": (ensemble.ExtraTreesRegressor(**QUICK), 0, "tree_walks"),
    "boosting": (ensemble.GradientBoostingClassifier(**QUICK), 3, "tree_walks"),
    "exponential": (
        ensemble.GradientBoostingClassifier(**QUICK, loss="exponential"),
        2,
        "tree_walks",
    ),
    "histograms": (ensemble.HistGradientBoostingClassifier(max_iter=10), 2, "tree_walks"),
    "gamma": (ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=10), 0, "tree_walks"),
    "xgb classes": (XGBClassifier(**QUICK, n_jobs=1), 3, "tree_walks"),
    "xgb dart": (XGBClassifier(**QUICK, n_jobs=1, booster="dart", rate_drop=0.3), 2, "tree_walks"),
    "xgb zero": (XGBClassifier(**QUICK, n_jobs=1, missing=0.0), 2, "tree_walks"),
    "xgb counts": (XGBRegressor(**QUICK, n_jobs=1, objective="count:poisson"), 0, "tree_walks"),
    "xgb linear": (XGBClassifier(**QUICK, n_jobs=1, booster="gblinear"), 2, "general"),
    "lgb classes": (LGBMClassifier(**LIGHT), 3, "tree_walks"),
    "lgb one against all": (LGBMClassifier(**LIGHT, objective="multiclassova"), 3, "tree_walks"),
    "lgb forest": (
        LGBMClassifier(**LIGHT, boosting_type="rf", colsample_bytree=0.6),
        2,
        "tree_walks",
    ),
    "lgb root": (LGBMRegressor(**LIGHT, reg_sqrt=True), 0, "general"),
    "lgb zero": (LGBMClassifier(**LIGHT, zero_as_missing=True), 2, "tree_walks"),
    "lgb linear": (LGBMRegressor(**LIGHT, linear_tree=True), 0, "general"),
    "logistic": (LogisticRegression(), 3, "additive"),
    "adaboost": (ensemble.AdaBoostClassifier(**QUICK), 2, "general"),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_other_estimators(name):
    model, classes, path = ESTIMATORS[name]
    takes_nan = name not in ("boosting", "exponential", "logistic", "adaboost")
    table, score = random_table(6, 6, missing=0.1 * takes_nan)
    model.fit(table, classes_of(score, classes) if classes else np.abs(score) + 0.1)

    def predict(frame):
        return model.predict_proba(frame)[:, -1] if classes else model.predict(frame)

    target = classes - 1 if classes else None
    check(model, predict, table[-3:], table[:12], path, target_class=target)


@pytest.mark.parametrize("categorical", [0, 8])
def test_the_general_path_predicts_each_distinct_mixed_row_once(categorical):
    table, _ = random_table(7, 12 - categorical, categorical)
    table = table + np.random.default_rng(0).random(table.shape) if not categorical else table
    seen = []

    class Scorecard:
        def predict_proba(self, frame):
            seen.append(frame)
            numbers = frame.select_dtypes("number")
            points = np.sin(numbers.to_numpy().prod(axis=1)) + (frame == "level 1").sum(axis=1)
            return np.column_stack([1 - np.exp(-1 - points), np.exp(-1 - points)])

    explain(Scorecard(), table[-1:], table[:30])
    mixed = pd.concat(seen[1:])
    assert not mixed.duplicated().any() if categorical else len(mixed) == (2072 + 2) * 30
    check(
        Scorecard(), lambda f: Scorecard().predict_proba(f)[:, 1], table[-2:], table[:30], "general"
    )


@pytest.mark.parametrize("categorical", [0, 3])
def test_a_pipelines_rows_are_mixed_after_its_steps(categorical):
    table, score = random_table(13, 5, categorical, missing=0.1 * bool(categorical))
    encoder = OneHotEncoder(handle_unknown="ignore", drop="if_binary"), make_column_selector("c")
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    model = make_pipeline(
        make_column_transformer(encoder, remainder=numbers, sparse_threshold=0),
        GaussianNB(var_smoothing=0.1),
    )
    model.fit(table, classes_of(score))

    check(model, lambda f: model.predict_proba(f)[:, 1], table[-3:], table[:30], "last_step")


def test_features_that_equal_the_whole_background_take_no_part():
    table, score = random_table(8, 14)
    model = fit_catboost(table, classes_of(score))
    background = table[:10].assign(x1=0.5, x2=np.nan, x3=1.0)
    rows = table[-3:].assign(x1=[0.5, 0.500001, 2], x2=[np.nan, 1, np.nan], x3=1.0)

    check(model, probability(model), rows, background, "oblivious_trees", n_samples=300)
    assert not explain(model, table[:1], table[:1]).values.any()


def test_a_feature_that_no_tree_reads_gets_exactly_zero():
    table, score = random_table(9, 6)
    model = fit_catboost(table, classes_of(score), ignored_features=["x2"])

    found = explain(model, table[-20:], table[:100])

    assert not found.values[:, found.feature_names.index("x2")].any()


def test_trees_that_disagree_with_the_models_predictions_are_not_used():
    table, score = random_table(10, 5)
    fitted = fit_catboost(table, classes_of(score))

    class Recalibrated(CatBoostModel):
        def predict(self, frame):
            return super().predict(frame) ** 1.001

    def predict(frame):
        return probability(fitted)(frame) ** 1.001

    check(Recalibrated(fitted), predict, table[-2:], table[:10], "general")


def test_numpys_global_generator_is_left_alone():
    table, score = random_table(11, 13)
    model = fit_catboost(table, classes_of(score))
    np.random.seed(5)

    for method in ("KernelSHAP", "TabularLIME"):
        explain(model, table[-1:], table[:10], method)

    assert np.random.random() == np.random.RandomState(5).random_sample()


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"n_samples": 10**9}, 10, "n_samples"),
        ({"n_samples": 900_000}, 100, "Lower n_samples or background_samples"),
        ({"n_samples": 20}, 10, "cannot tell 25 features apart"),
        ({}, 10_001, "Pass a sample"),
        ({"nsamples": 100}, 10, "Did you mean 'n_samples'"),
        ({"random_seed": -1}, 10, "random_seed must be"),
    ],
)
def test_settings_that_ask_too_much_or_too_little_are_refused(settings, rows, message):
    table, score = random_table(12, 25, rows=10_001)
    model = LogisticRegression().fit(table[:100], classes_of(score[:100]))

    with pytest.raises(InputError, match=message):
        explain(model, table[:1], table[:rows], **settings)
