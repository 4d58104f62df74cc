"""Linear models and networks get shap's values from the terms of their first layer."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import linear_model, preprocessing
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from riskmon_core.errors import InputError
from robustness import explain
from robustness.explainers.kernel_shap import additive_sums
from robustness.features import FeatureSpace
from robustness.models import Predictor, load_model
from robustness.study import additive_probes
from robustness.study.occlusion import assess, knocked_out
from tests.robustness.references import (
    CALIBRATIONS,
    assert_close,
    classes_of,
    random_table,
    shap_values,
    with_unseen_levels,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
NUMBERS, CATEGORIES = ["x0", "x1", "x2", "x3"], ["c0", "c1"]


def check(model, rows, background, path="additive", target=-1, n_samples="auto"):
    """Against shap, and each row alone against the batch."""
    classes = getattr(model, "classes_", None)
    settings = {
        "n_samples": n_samples,
        "target_class": None if classes is None else classes[target],
    }

    def predict(frame):
        return model.predict(frame) if classes is None else model.predict_proba(frame)[:, target]

    ours = explain(model, rows, background, **settings)
    assert ours.path == path
    assert_close(ours.values, shap_values(predict, rows, background, 0, n_samples)[0])
    alone = explain(model, rows[-1:], background, **settings)
    np.testing.assert_array_equal(alone.values[0], ours.values[-1])


def network(layers, activation="relu", kind=MLPClassifier):
    settings = {"max_iter": 15, "learning_rate_init": 0.03, "random_state": 0}
    return kind(hidden_layer_sizes=layers, activation=activation, **settings)


def calibrated(estimator, method):
    return CalibratedClassifierCV(make_pipeline(StandardScaler(), estimator), method=method, cv=2)


ESTIMATORS = {
    "logistic": (LogisticRegression(), 2),
    "softmax": (LogisticRegression(), 4),
    "one against the rest": (linear_model.SGDClassifier("log_loss", alpha=0.1, random_state=0), 3),
    "discriminant": (LinearDiscriminantAnalysis(), 3),
    "ridge": (linear_model.Ridge(), 0),
    "poisson": (linear_model.PoissonRegressor(), 0),
    "tweedie": (linear_model.TweedieRegressor(power=1.5), 0),
    "search": (GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2), 2),
    "sigmoid": (calibrated(LinearSVC(), "sigmoid"), 2),
    "sigmoids": (calibrated(LogisticRegression(), "sigmoid"), 3),
    "isotonic": (calibrated(LogisticRegression(), "isotonic"), 2),
    "isotonics": (calibrated(linear_model.RidgeClassifier(), "isotonic"), 3),
    "rectifiers": (network(13), 2),
    "tanh": (network(9, "tanh"), 3),
    "deep rectifiers": (network((9, 9, 5)), 3),
    "deep tanh": (network((9, 6, 5), "tanh"), 2),
    "no activation": (network((5, 3), "identity"), 2),
    "regression network": (network((7, 4), "logistic", MLPRegressor), 0),
    "sigmoid network": (calibrated(network(8), "sigmoid"), 2),
    "isotonic network": (calibrated(network(8), "isotonic"), 2),
}
if "temperature" in CALIBRATIONS:
    ESTIMATORS["temperature"] = calibrated(LogisticRegression(), "temperature"), 3


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_kind_of_estimator(name):
    model, classes = ESTIMATORS[name]
    table, score = random_table(1, 13)
    model.fit(table, classes_of(score, classes) if classes else 1000 * np.exp(score / 4))
    rows = table[-4:].copy()
    rows.iloc[0] *= 3 if name in ("poisson", "tweedie") else 300  # beyond single precision

    for target in (0, -1) if classes else (0,):
        check(model, rows, table[:41], target=target, n_samples=200)


def by_columns(numbers):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), *numbers)
    levels = OneHotEncoder(handle_unknown="ignore")
    return make_column_transformer((numbers, NUMBERS), (levels, CATEGORIES))


STEPS = {
    "scorecard": [by_columns([preprocessing.KBinsDiscretizer(4, strategy="uniform")])],
    "splines": [by_columns([preprocessing.SplineTransformer()])],
    "union": [by_columns([make_union(StandardScaler(), FunctionTransformer(np.abs))])],
    "components of the numbers": [by_columns([StandardScaler(), PCA(3, whiten=True)])],
    "components of all": [by_columns([]), TruncatedSVD(6), StandardScaler(), SelectKBest(k=4)],
    "frames": [
        make_column_transformer((make_pipeline(SimpleImputer(), PCA(2)), NUMBERS)).set_output(
            transform="pandas"
        ),
        preprocessing.MinMaxScaler(),
    ],
    "any function of one feature": [
        make_column_transformer(
            (FunctionTransformer(lambda x: np.column_stack([x.isna(), x > 0])), ["x1"]),
            (SimpleImputer(), ["x2"]),
        )
    ],
}


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_steps_before_the_estimator(name):
    table, score = random_table(2, 4, 2, missing=0.1)
    model = make_pipeline(*STEPS[name], LogisticRegression()).fit(table, classes_of(score))

    check(model, with_unseen_levels(table[-3:]), table[:20])


@pytest.mark.parametrize(
    ("steps", "path"),
    [
        ([preprocessing.PolynomialFeatures(), LogisticRegression()], "general"),
        ([PCA(2), preprocessing.MinMaxScaler(clip=True), LogisticRegression()], "general"),
        # It is read as logistic, and fails the check against the model's own predictions.
        ([StandardScaler(), linear_model.SGDClassifier("modified_huber", alpha=1)], "last_step"),
    ],
)
def test_what_is_not_additive_takes_another_path(steps, path):
    table, score = random_table(3, 4)
    model = make_pipeline(*steps).fit(table, classes_of(score))

    check(model, table[-2:], table[:10], path)
    predictor = Predictor(load_model(model), FeatureSpace.fit(list(table), table))
    outputs, _ = assess(predictor, table.to_numpy().reshape(30, 10, 4))
    np.testing.assert_allclose(outputs.ravel(), model.predict_proba(table)[:, 1], atol=1e-12)


@pytest.mark.parametrize("last", [LogisticRegression(), network(8), network(8, "tanh")])
def test_features_that_are_not_scaled_and_a_donor_far_out(last):
    table, score = random_table(4, 5)
    table = table * [1, 10, 100, 1e3, 1e4]
    model = last.fit(table, classes_of(score))
    background = table[:20].copy()
    background.iloc[0] *= 500

    check(model, table[-3:], background)


def test_rows_with_coalitions_of_their_own_and_a_table_too_large_to_keep(monkeypatch):
    table, score = random_table(5, 6)
    model = network(40).fit(table, classes_of(score))
    background, rows = table[:250].assign(x1=0.0), table[-4:].assign(x1=[0, 1, 0, 2])
    kept = explain(model, rows, background).values
    monkeypatch.setattr(additive_sums, "MAX_TABLE_BYTES", 0)

    check(model, rows, background)
    np.testing.assert_array_equal(explain(model, rows, background).values, kept)


def test_a_feature_without_a_coefficient_gets_exactly_zero():
    table, score = random_table(6, 6)
    model = LogisticRegression().fit(table, classes_of(score))
    model.coef_[0, 2] = 0

    values = explain(model, table[-20:], table[:100]).values

    assert not values[:, 2].any() and values[:, 3].all()


def test_a_row_that_the_model_refuses_is_refused():
    table, score = random_table(7, 4)
    model = LogisticRegression().fit(table, classes_of(score))

    with pytest.raises(InputError, match="cannot predict these rows"):
        explain(model, table[-2:].assign(x1=[0, np.inf]), table[:10])
    counts = linear_model.PoissonRegressor().fit(table, np.exp(table.x1))
    with pytest.raises(InputError, match="NaN or infinity"), np.errstate(over="ignore"):
        explain(counts, table[-2:].assign(x1=[0, 1e5]), table[:10])


@pytest.mark.parametrize("name", ["softmax", "isotonic", "deep tanh"])
def test_altered_rows_get_the_models_outputs_with_the_same_bits_in_any_batch(name):
    model, classes = ESTIMATORS[name]
    table, score = random_table(8, 6)
    model = clone(model).fit(table.to_numpy(), classes_of(score, classes))
    predictor = Predictor(load_model(model), FeatureSpace.fit(list(table), table), 1)
    rows, donors = table.to_numpy()[:9], table.to_numpy()[-5:]
    masks = np.random.default_rng(0).random((9, 3, 6)) < 0.5
    mixed = np.where(masks[:, :, None], donors, rows[:, None, None]).reshape(9, 15, 6)
    expected = model.predict_proba(mixed.reshape(-1, 6))

    occluded = knocked_out(predictor, rows, donors, masks)
    outputs, decisions = assess(predictor, mixed)

    assert additive_probes.knocked_out(predictor, rows, donors, masks)[1].all()
    np.testing.assert_allclose(occluded.ravel(), expected[:, 1], atol=1e-12)
    log_odds = knocked_out(predictor, rows, donors, masks, "log-odds")
    np.testing.assert_allclose(1 / (1 + np.exp(-log_odds)), occluded, atol=1e-8)
    np.testing.assert_allclose(outputs.ravel(), expected[:, 1], atol=1e-12)
    np.testing.assert_array_equal(decisions.ravel(), expected.argmax(axis=1))
    np.testing.assert_array_equal(
        knocked_out(predictor, rows[4:5], donors, masks[4:5]), occluded[4:5]
    )
    np.testing.assert_array_equal(assess(predictor, mixed[4:5, :1])[0], outputs[4:5, :1])


FORMULA = "y ~ x0 + I(x0**2) + np.tanh(x1) + x2 + x3 + C(c0) + c1"
LINKS = sm.families.links


def binomial(link):
    return partial(smf.glm, family=sm.families.Binomial(link))


@pytest.mark.parametrize(
    ("fit", "formula", "classes", "path"),
    [
        (smf.logit, FORMULA, 2, "additive"),
        (smf.logit, FORMULA + " + x1:c0", 2, "general"),
        (smf.probit, FORMULA, 2, "additive"),
        (binomial(LINKS.CLogLog()), FORMULA, 2, "additive"),
        (binomial(LINKS.Cauchy()), FORMULA, 2, "additive"),
        (smf.mnlogit, FORMULA, 3, "additive"),
        (smf.ols, FORMULA + " - 1", 0, "additive"),
        (smf.negativebinomial, FORMULA, 0, "additive"),
        (partial(smf.glm, family=sm.families.Poisson(LINKS.Sqrt())), FORMULA, 0, "additive"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_statsmodels_formulas(fit, formula, classes, path):
    table, score = random_table(9, 4, 2)
    score = score + np.random.default_rng(0).normal(size=len(score)) * 3
    y = classes_of(score, classes) if classes else np.rint(5 * np.exp(score / 6))
    results = fit(formula, table.assign(y=y)).fit(disp=0)
    rows, background = table[-3:], table[:12]

    ours = explain(results, rows, background, target_class=classes - 1 if classes else None)

    def predict(frame):
        frame = frame.astype(table.dtypes)
        return np.reshape(results.predict(frame), (len(frame), -1))[:, -1]

    assert ours.path == path
    names = ours.feature_names
    assert_close(ours.values, shap_values(predict, rows[names], background[names])[0])


@pytest.mark.parametrize("library", ["statsmodels", "scikit-learn"])
def test_an_offset_is_one_more_term(library):
    table, score = random_table(10, 4)
    counts, exposure = np.rint(np.exp(score / 2)), np.log(np.linspace(0.2, 3, len(table)))
    if library == "statsmodels":
        model = sm.GLM(counts, sm.add_constant(table), sm.families.Poisson(), exposure).fit()
        weights = model.params.to_numpy()
    else:
        model = linear_model.PoissonRegressor().fit(table, counts)
        weights = np.append(model.intercept_, model.coef_)
    table["exposure"] = exposure

    ours = explain(model, table[-3:], table[:12], offset_column="exposure")

    def predict(frame):
        return np.exp(weights[0] + frame.to_numpy() @ np.append(weights[1:], 1))

    assert ours.path == "additive"
    assert_close(ours.values, shap_values(predict, table[-3:], table[:12])[0])
