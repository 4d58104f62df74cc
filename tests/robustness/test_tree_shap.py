"""TreeSHAP has each library's own values."""

import numpy as np
import pytest
import shap
from catboost import Pool
from lightgbm import LGBMClassifier
from scipy.special import logit
from sklearn import ensemble, preprocessing
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from xgboost import DMatrix, XGBClassifier

from riskmon_core.errors import InputError
from robustness import explain
from tests.robustness.references import (
    assert_close,
    classes_of,
    fit_catboost,
    for_catboost,
    random_table,
    shap_values,
    with_unseen_levels,
)


def with_base(found):
    return np.column_stack([found.values, found.base_values])


@pytest.mark.parametrize("seed", range(13))
def test_random_catboost_models(seed):
    classes = (2, 2, 3, 0)[seed % 4]
    table, score = random_table(seed, 1 + seed % 5, seed % 3 * 2, missing=seed % 2 / 10)
    model = fit_catboost(
        table,
        classes_of(score, classes) if classes else score,
        regression=not classes,
        depth=1 + seed % 11,
        iterations=3 if seed in (8, 9, 10) else 20,
        max_ctr_complexity=3,
        **{"auto_class_weights": "Balanced"} if classes else {},
    )
    if classes != 3:
        model.set_scale_and_bias(1.0, -0.5)
    rows = with_unseen_levels(table[:40])

    ours = explain(model, rows, method="TreeSHAP", target_class=1 if classes else None)

    pool = Pool(for_catboost(rows), cat_features=model.get_cat_feature_indices())
    theirs = model.get_feature_importance(pool, type="ShapValues", thread_count=1)
    assert_close(with_base(ours), theirs[:, 1] if classes == 3 else theirs, 1e-9)
    assert ours.units == {0: "prediction", 2: "log-odds", 3: "class margin"}[classes]


@pytest.mark.parametrize("policy", ["Depthwise", "Lossguide"])
def test_catboost_trees_that_are_not_symmetric_add_up(policy):
    table, score = random_table(0, 4, 3, missing=0.1)
    model = fit_catboost(table, classes_of(score), grow_policy=policy, depth=6)

    found = explain(model, table[:40], method="TreeSHAP")

    margins = model.predict(for_catboost(table[:40]), prediction_type="RawFormulaVal")
    assert_close(with_base(found).sum(axis=1), margins, 1e-9)


def test_a_scaled_catboost_model_which_catboost_itself_refuses():
    table, score = random_table(0, 3, 2)
    model = fit_catboost(table, classes_of(score))
    plain = explain(model, table[:9], method="TreeSHAP")
    model.set_scale_and_bias(1.5, 0.0)

    assert_close(explain(model, table[:9], method="TreeSHAP").values, 1.5 * plain.values)


@pytest.mark.parametrize("classes", [2, 3])
def test_xgboost_and_lightgbm(classes):
    table, score = random_table(0, 4, 3, missing=0.1)
    labels, size = classes_of(score, classes), {"n_estimators": 10, "n_jobs": 1}
    xgb = XGBClassifier(**size, enable_categorical=True).fit(table, labels)
    lgb = LGBMClassifier(**size, verbose=-1, min_data_per_group=5).fit(table, labels)
    contributions = {
        xgb: xgb.get_booster().predict(DMatrix(table, enable_categorical=True), pred_contribs=True),
        lgb: lgb.predict(table, pred_contrib=True),
    }

    for model, theirs in contributions.items():
        ours = explain(model, table, method="TreeSHAP", target_class=classes - 1)
        assert_close(with_base(ours), theirs.reshape(len(table), -1, 8)[:, -1])


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(8, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=8),
        ensemble.HistGradientBoostingClassifier(max_iter=8),
        ensemble.ExtraTreesRegressor(8, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learn(model):
    table, score = random_table(1, 5, missing=0.1 * hasattr(model, "class_weight"))
    model.fit(table, classes_of(score))

    ours, theirs = explain(model, table[:30], method="TreeSHAP"), shap.TreeExplainer(model)

    assert_close(ours.values, theirs.shap_values(table[:30]).reshape(30, 5, -1)[..., -1])
    assert ours.base_values == pytest.approx(np.ravel(theirs.expected_value)[-1], abs=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(n_estimators=8, n_jobs=1, sigmoid=0.5, verbose=-1),
        LGBMClassifier(
            n_estimators=8, n_jobs=1, boosting_type="rf", colsample_bytree=0.6, verbose=-1
        ),
        ensemble.GradientBoostingClassifier(n_estimators=8, loss="exponential"),
        XGBClassifier(n_estimators=8, booster="dart", rate_drop=0.3, n_jobs=1),
    ],
    ids=["slope", "averaged", "exponential", "dart"],
)
@pytest.mark.parametrize("target", [0, 1])
def test_log_odds_are_those_of_the_explained_class(model, target):
    table, score = random_table(2, 4)
    model.fit(table, classes_of(score))

    found = explain(model, table[:20], method="TreeSHAP", target_class=target)

    expected = logit(model.predict_proba(table[:20])[:, target])
    assert_close(with_base(found).sum(axis=1), expected, 1e-5)


@pytest.mark.parametrize(
    "trees",
    [
        ensemble.GradientBoostingClassifier(n_estimators=10),
        XGBClassifier(n_estimators=10, n_jobs=1),
    ],
    ids=["scikit-learn", "XGBoost"],
)
@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_a_pipelines_columns_add_up_to_their_feature(trees, sparse_threshold):
    table, score = random_table(3, 3, 3, missing=0.1)
    numbers = make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=6)
    columns = make_column_transformer(
        (encoder, make_column_selector("c")),
        (numbers, ["x0", "x2"]),
        remainder=SimpleImputer(),
        sparse_threshold=sparse_threshold,
    )
    model = make_pipeline(columns, trees).fit(table, classes_of(score))
    rows = with_unseen_levels(table[:4])

    ours = explain(model, rows, method="TreeSHAP")

    inputs = columns.transform(rows)
    if isinstance(trees, XGBClassifier):
        by_column = trees.get_booster().predict(DMatrix(inputs), pred_contribs=True)[:, :-1]
    else:
        dense = inputs.toarray() if sparse_threshold else inputs
        by_column = shap.TreeExplainer(trees).shap_values(dense)
    names = columns.get_feature_names_out()
    theirs = [by_column[:, [f"_{name}" in one for one in names]].sum(axis=1) for name in table]
    assert_close(ours.values, np.transpose(theirs))
    kernel = explain(model, rows, table[:10])
    assert kernel.path == "tree_walks"
    assert_close(
        kernel.values, shap_values(lambda f: model.predict_proba(f)[:, 1], rows, table[:10])[0]
    )


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        make_pipeline(PCA(), ensemble.RandomForestClassifier(3)),
        make_pipeline(preprocessing.Normalizer(), ensemble.RandomForestClassifier(3)),
    ],
    ids=["no trees", "components", "normaliser"],
)
def test_a_model_without_trees_over_single_features_is_sent_to_kernel_shap(model):
    table, score = random_table(4, 3)
    model.fit(table, classes_of(score))

    with pytest.raises(InputError, match="Use KernelSHAP"):
        explain(model, table[:1], method="TreeSHAP")
    assert explain(model, table[:1], table[:5]).path in ("additive", "general")
