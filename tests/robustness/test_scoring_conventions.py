"""The ways in which production calls a model, and files that their own library reads back oddly."""

import json

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from click.testing import CliRunner
from packaging.version import Version
from scipy.special import expit
from sklearn import base, ensemble, linear_model, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import monitors
from monitors.cli import riskmon
from riskmon_core.errors import InputError
from robustness import explain, run_experiment
from robustness.models import load_model
from robustness.models.sklearn_wrappers import has_misread_calibration
from tests.robustness.references import classes_of, random_table
from tests.robustness.studies import config, metrics_of, saved, write_inputs

NUMBERS, SCORE = random_table(0, 3)
CLASSES = classes_of(SCORE)
ROWS = NUMBERS[:8]
RANDOM = np.random.default_rng(0)
OFFSET = np.log(RANDOM.uniform(0.1, 1, len(NUMBERS)))
COUNTS = RANDOM.poisson(np.exp(1 + 0.3 * SCORE / SCORE.std() + OFFSET))
QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
Logistic = linear_model.LogisticRegression


def assert_adds_up(model, rows, expected, background=None, **settings):
    found = explain(model, rows, rows if background is None else background, **settings)
    total = found.values.sum(axis=1) + found.base_values
    np.testing.assert_allclose(total, expected, rtol=1e-5, atol=1e-5)
    return found


def test_a_bare_booster_uses_all_its_trees_after_early_stopping(tmp_path):
    training, held = (xgboost.DMatrix(NUMBERS[at::2], CLASSES[at::2]) for at in (0, 1))
    settings = {"objective": "binary:logistic", "eta": 1, "nthread": 1}
    booster = xgboost.train(
        settings, training, 50, evals=[(held, "held")], early_stopping_rounds=5, verbose_eval=False
    )
    booster.save_model(tmp_path / "model.ubj")

    assert booster.best_iteration + 1 < booster.num_boosted_rounds()
    for model in (booster, tmp_path / "model.ubj"):
        assert_adds_up(model, ROWS, booster.predict(xgboost.DMatrix(ROWS)))


def test_the_number_that_stood_for_missing_is_missing_to_xgboost_and_fills_in_for_others():
    coded = NUMBERS.assign(x0=NUMBERS.x0.mask(CLASSES == 1, -999))
    gaps = coded[:8].replace(-999, np.nan)
    boosted = xgboost.XGBClassifier(missing=-999, n_estimators=5, n_jobs=1).fit(coded, CLASSES)
    forest = ensemble.RandomForestClassifier(3, random_state=0).fit(coded, CLASSES)

    for model, fitted in ((boosted.get_booster(), boosted), (forest, forest)):
        for rows in (coded[:8], gaps):
            assert_adds_up(model, rows, fitted.predict_proba(coded[:8])[:, 1], missing_value=-999)


def _xgboost_counts():
    model = xgboost.XGBRegressor(objective="count:poisson", n_estimators=5, base_score=3, n_jobs=1)
    model.fit(NUMBERS, COUNTS, base_margin=OFFSET)
    return model, model.predict(ROWS, base_margin=OFFSET[:8])


def _lightgbm_counts():
    model = lightgbm.LGBMRegressor(objective="poisson", n_estimators=5, verbose=-1, n_jobs=1)
    model.fit(NUMBERS, COUNTS, init_score=OFFSET)
    return model, model.predict(ROWS) * np.exp(OFFSET[:8])


def _catboost_counts():
    model = catboost.CatBoostRegressor(5, loss_function="Poisson", **QUIET)
    model.fit(NUMBERS, COUNTS, baseline=OFFSET)
    return model, model.predict(catboost.Pool(ROWS, baseline=OFFSET[:8]))


def _rates():
    model = linear_model.PoissonRegressor().fit(NUMBERS, COUNTS / np.exp(OFFSET))
    return model, model.predict(ROWS) * np.exp(OFFSET[:8])


def _glm():
    model = sm.GLM(COUNTS, sm.add_constant(NUMBERS), sm.families.Poisson(), offset=OFFSET).fit()
    return model, model.fittedvalues[:8]


@pytest.mark.parametrize("fit", [_xgboost_counts, _lightgbm_counts, _catboost_counts, _rates, _glm])
def test_an_offset_is_added_to_the_margin(fit):
    (model, expected), rows = fit(), ROWS.assign(exposure=OFFSET[:8])

    found = assert_adds_up(model, rows, expected, offset_column="exposure")

    assert found.feature_names == [*NUMBERS, "exposure"]
    if load_model(model).has_trees:
        found = assert_adds_up(
            model, rows, np.log(expected), method="TreeSHAP", offset_column="exposure"
        )
        np.testing.assert_array_equal(found.values[:, -1], OFFSET[:8])


def test_an_exposure_given_in_place_of_its_logarithm_is_named():
    model, _ = _xgboost_counts()
    rows = NUMBERS.assign(years=np.exp(OFFSET), score=model.predict(NUMBERS, base_margin=OFFSET))
    params = {"robustness": {"offset_column": "years", "sample_size": 10}}

    result = monitors.run(rows.assign(y=SCORE), rows, None, model, params, label="y", score="score")

    assert any("give its logarithm" in found["message"] for found in result["findings"])


def test_an_offset_that_cannot_be_used_says_why():
    forest = ensemble.RandomForestClassifier(2).fit(NUMBERS, CLASSES)
    for model, offset, name, message in [
        (forest, 0.0, "exposure", "known margin"),
        (_rates()[0], -np.inf, "exposure", "finite number in every row"),
        (_rates()[0], 0.0, "x0", "is a feature of the model"),
        (_rates()[0], 0.0, "exposur", "Did you mean 'exposure'"),
    ]:
        rows = ROWS.assign(exposure=offset)
        with pytest.raises(InputError, match=message):
            explain(model, rows, rows, offset_column=name)


def test_an_experiment_takes_an_offset_and_never_moves_it(tmp_path):
    model, _ = _xgboost_counts()
    table = NUMBERS.assign(exposure=OFFSET, score=model.predict(NUMBERS, base_margin=OFFSET))
    for name in ("train", "test"):
        table.to_parquet(tmp_path / f"{name}.parquet")
    settings = config(tmp_path, tmp_path) | {"model": {"offset_column": "exposure"}}
    del settings["dataset"]["target_label"], settings["dataset"]["special_values"]
    settings["dataset"]["immutable_features"] = list(NUMBERS)
    settings["perturbations"] = [{"name": "LocalGaussianNoise"}]
    settings["metrics"] = [{"name": "ScoreReproduction"}]

    (found,) = metrics_of(run_experiment(settings, model=model)).values()

    assert found["ScoreReproduction_n_mismatched"] == 0
    assert found["LocalMetricFilter_unchanged_n"] == found["LocalMetricFilter_total_n"]


@pytest.mark.parametrize("method", ["TreeSHAP", "KernelSHAP"])
def test_sums_of_catboost_models_and_values_with_uncertainty(method, tmp_path):
    parts = [
        catboost.CatBoostRegressor(5, random_seed=seed, **QUIET).fit(NUMBERS, SCORE + 3)
        for seed in (0, 1)
    ]
    total = catboost.sum_models(parts, weights=[0.25, 0.75])
    total.save_model(tmp_path / "sum.cbm")
    uncertain = catboost.CatBoostRegressor(5, loss_function="RMSEWithUncertainty", **QUIET)
    uncertain.fit(NUMBERS, SCORE)

    assert_adds_up(tmp_path / "sum.cbm", ROWS, total.predict(ROWS), method=method)
    assert_adds_up(uncertain, ROWS, uncertain.predict(ROWS)[:, 0], method=method)


@pytest.mark.parametrize("levels", [(0, 1, 5), (10, 20, 30), ("a", "b", "c")])
def test_xgboost_without_stored_levels_gets_pandas_codes_or_refuses(levels, tmp_path):
    """Before 3.1, a file held the trees alone."""
    codes = RANDOM.integers(3, size=len(NUMBERS))
    table = NUMBERS.assign(kind=pd.Categorical.from_codes(codes, levels))
    model = xgboost.XGBRegressor(n_estimators=8, enable_categorical=True, max_cat_to_onehot=9)
    model.fit(table, SCORE + np.array([4, -4, 8])[codes])
    document = json.loads(model.get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    old = xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))
    plain, rows = table.astype({"kind": type(levels[0])}), np.flatnonzero(codes)[:6]

    expected = model.predict(table.iloc[rows])
    assert_adds_up(old, table.iloc[rows], expected)
    assert_adds_up(old, plain.iloc[rows], expected, plain[:100])
    with pytest.raises(InputError, match="cannot be matched"):
        explain(old, plain.iloc[rows], plain.iloc[rows])


@pytest.mark.parametrize("method", ["TreeSHAP", "KernelSHAP"])
def test_a_forest_from_an_older_scikit_learn_is_refused_with_its_version(
    method, tmp_path, monkeypatch
):
    forest = ensemble.RandomForestClassifier(3, max_depth=2, random_state=0).fit(NUMBERS, CLASSES)
    for tree in (member.tree_ for member in forest.estimators_):  # 1.3 stored counts
        tree.value[:] *= tree.weighted_n_node_samples[:, None, None]
    with monkeypatch.context() as patch:
        patch.setattr(base, "__version__", "1.3.2")
        skops.io.dump(forest, tmp_path / "model.skops")

    with pytest.raises(InputError, match=r"probabilities run from.*saved by scikit-learn 1\.3\.2"):
        explain(tmp_path / "model.skops", ROWS, ROWS, method)


@pytest.mark.parametrize(
    ("last", "method", "is_refused"),
    [
        (linear_model.LogisticRegression(), "isotonic", True),
        (linear_model.LogisticRegression(), "sigmoid", False),
        (GaussianNB(), "sigmoid", True),
        (GaussianNB(), "isotonic", False),
        (LinearSVC(), "isotonic", False),
    ],
)
def test_a_calibration_from_across_scikit_learns_change_is_refused(last, method, is_refused):
    model = CalibratedClassifierCV(last, method=method, cv=2).fit(NUMBERS, CLASSES)
    other = "1.9.0" if Version(base.__version__) >= Version("1.10") else "1.10rc1"

    assert has_misread_calibration(model, other) == is_refused


@pytest.mark.parametrize(
    "model",
    [
        model_selection.GridSearchCV(Logistic(), {"C": [1, 2]}, cv=2, scoring="roc_auc"),
        ensemble.VotingClassifier([("a", Logistic()), ("b", Logistic(C=0.1))], voting="soft"),
        make_pipeline(SelectKBest(k=2), Logistic()),
        model_selection.TunedThresholdClassifierCV(Logistic(), cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_searches_votes_selectors_and_tuned_cuts_load_from_skops(model, tmp_path):
    skops.io.dump(model.fit(NUMBERS, CLASSES), path := tmp_path / "model.skops")

    assert_adds_up(path, ROWS, model.predict_proba(ROWS)[:, 1])
    assert load_model(path).threshold == getattr(model, "best_threshold_", None)


def test_an_object_whose_predict_gives_words_is_a_classifier():
    class Criterion:
        def predict(self, frame):
            return np.where(frame.x0 > 0, "refer", "accept")

    found = assert_adds_up(Criterion(), ROWS, ROWS.x0 > 0)

    assert found.units == "probability"


def test_statsmodels_results_from_arrays_tables_and_formulas():
    table = NUMBERS.assign(label=CLASSES, grade=classes_of(SCORE + RANDOM.normal(size=300), 3))
    table["label"] = (RANDOM.random(300) < expit(SCORE / SCORE.std())).astype(int)
    design = sm.add_constant(NUMBERS)
    for model, expected in [
        (fit := sm.OLS(SCORE, design.to_numpy()).fit(), fit.fittedvalues),
        (fit := sm.Probit(table.label, design).fit(disp=0), fit.predict()),
        (fit := smf.logit("label ~ np.abs(x1) + I(x0 ** 2):x2", table).fit(disp=0), fit.predict()),
    ]:
        assert_adds_up(model, ROWS, np.asarray(expected)[:8])
    grades = sm.MNLogit(table.grade, design).fit(disp=0)
    assert_adds_up(grades, ROWS, grades.predict()[:8, 2], target_class=2)


def test_only_the_command_line_opens_a_pickle(tmp_path):
    from tests.robustness.studies import catboost_model

    joblib.dump(catboost_model(), path := tmp_path / "model.joblib", compress=3)
    settings = config(write_inputs(tmp_path), tmp_path) | {"model": {"file_path": str(path)}}
    study = ["experiment", "--config", str(saved(settings, tmp_path, tmp_path / "study.yaml"))]
    run = ["run", "--baseline", tmp_path / "test.parquet", "--sample", tmp_path / "test.parquet"]
    run += ["--label", "label", "--score", "score", "--model", path, "--params", tmp_path / "p.yml"]
    (tmp_path / "p.yml").write_text("robustness: {sample_size: 5}")

    for command in (study, list(map(str, run))):
        trusted = CliRunner().invoke(riskmon, [*command, "--trust-model"])
        assert trusted.exit_code == 0, trusted.output
        assert "is a pickle" in CliRunner().invoke(riskmon, command).output
    assert "reproduces all 400" in trusted.stdout
    with pytest.raises(InputError, match="trust_model"):
        run_experiment(settings | {"model": {"file_path": str(path), "trust_model": True}})
