"""Models as people bring them, and files that must not be trusted."""

import os
import pickle
import re
import shutil
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from riskmon_core.errors import InputError
from robustness import explain
from robustness.features import FeatureSpace
from robustness.models import Predictor, base, load_model, trial
from tests.robustness.model_kinds import TABLE, fitted, own_probabilities, save
from tests.robustness.references import (
    CALIBRATIONS,
    assert_close,
    classes_of,
    fit_catboost,
    random_table,
)

NUMBERS, SCORE = random_table(0, 4)
CLASSES = classes_of(SCORE)
SMALL = {"n_estimators": 4, "n_jobs": 1}


def predicted(model, rows, **settings):
    """The output for each row, by KernelSHAP's values adding up to it."""
    found = explain(model, rows, rows, **settings)
    return found.values.sum(axis=1) + found.base_values


@pytest.mark.parametrize("architecture", ["CatBoost", "XGBoost", "LightGBM", "ScikitLearn"])
def test_a_file_that_ends_early_is_called_damaged(architecture, tmp_path):
    path = save(architecture, tmp_path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])

    with pytest.raises(InputError, match="damaged"):
        load_model(path)


def test_a_file_that_crashes_its_library_does_not_crash_us(tmp_path):
    path = save("LightGBM", tmp_path)
    path.write_text(path.read_text().replace("num_leaves=", "num_loaves=", 1))

    with pytest.raises(InputError, match="it crashes the library"):
        load_model(path)


def test_a_file_that_takes_too_long_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "BASE_SECONDS", 0.0)
    monkeypatch.setattr(trial, "SECONDS_PER_BYTE", 1e-9)

    with pytest.raises(InputError, match="never finishes"):
        load_model(save("CatBoost", tmp_path))


def test_a_tree_that_reads_a_feature_out_of_range_is_refused(tmp_path):
    path = save("LightGBM", tmp_path)
    path.write_text(path.read_text().replace("split_feature=", "split_feature=9", 1))

    with pytest.raises(InputError, match="does not exist"):
        load_model(path)


@pytest.mark.parametrize("field", ["left_child", "right_child", "feature"])
@pytest.mark.parametrize("value", [0, 10**6, -5])
def test_scikit_learn_node_indices_are_checked(field, value, tmp_path):
    model = ensemble.GradientBoostingClassifier(n_estimators=2).fit(NUMBERS, CLASSES)
    tree = model.estimators_[1, 0].tree_
    state = tree.__getstate__()
    state["nodes"][field][0] = 4 if (field, value) == ("feature", 0) else value
    skops.io.dump(model, tmp_path / "model.skops")

    with pytest.raises(InputError, match="does not exist"):
        load_model(tmp_path / "model.skops")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        ensemble.HistGradientBoostingClassifier(max_iter=3),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        *(CalibratedClassifierCV(LinearSVC(), method=method, cv=2) for method in CALIBRATIONS),
        MLPClassifier((4,), max_iter=5),
        make_pipeline(preprocessing.FunctionTransformer(np.tanh), LogisticRegression()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_common_estimators_load_from_skops(model, tmp_path):
    skops.io.dump(model.fit(NUMBERS, CLASSES), tmp_path / "model.skops")

    ours = predicted(tmp_path / "model.skops", NUMBERS[:5])

    assert_close(ours, model.predict_proba(NUMBERS[:5])[:, 1])


def test_a_skops_file_cannot_name_a_function_to_run(tmp_path):
    skops.io.dump(preprocessing.FunctionTransformer(os.getcwd), tmp_path / "model.skops")

    with pytest.raises(InputError, match=r"getcwd.*could run code"):
        load_model(tmp_path / "model.skops")


@pytest.mark.parametrize("name", ["model.pkl", "model.cbm"])
def test_a_pickle_is_refused_unopened_with_the_lines_that_convert_it(name, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "opened"),)

    (tmp_path / name).write_bytes(pickle.dumps(Marker()))

    with pytest.raises(InputError, match=r"(?s)is a pickle.*skops\.io\.dump"):
        load_model(tmp_path / name)
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize(
    ("architecture", "extra"),
    [("XGBoost", "xgboost"), ("LightGBM", "lightgbm"), ("ScikitLearn", "skops")],
)
def test_a_missing_library_gets_its_install_command(architecture, extra, tmp_path, monkeypatch):
    path = save(architecture, tmp_path)
    monkeypatch.setattr(base, "find_spec", lambda name: None)

    with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
        load_model(path)


def test_files_that_are_absent_empty_or_of_another_architecture(tmp_path):
    (tmp_path / "empty.cbm").touch()
    for source, architecture, message in [
        (tmp_path / "absent.cbm", None, "does not exist"),
        (tmp_path / "empty.cbm", None, "none of the formats"),
        (save("XGBoost", tmp_path), "CatBoost", "holds a XGBoost model"),
        (save("XGBoost", tmp_path), "xgboos", "Did you mean 'XGBoost'"),
    ]:
        with pytest.raises(InputError, match=message):
            load_model(source, architecture)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(), "not fitted"),
        (XGBClassifier(), "not fitted"),
        (LinearSVC().fit(NUMBERS, CLASSES), "no predict_proba"),
        (object(), "no predict_proba"),
        (LinearRegression().fit(NUMBERS, np.c_[SCORE, SCORE]), "shape"),
        (ensemble.RandomForestClassifier(2).fit(NUMBERS, np.c_[CLASSES, CLASSES]), "several"),
        (LogisticRegression().fit(NUMBERS, classes_of(SCORE, 3)), "Set target_class"),
        (LogisticRegression().fit(NUMBERS.to_numpy()[:, :3], CLASSES), "takes 3 features"),
    ],
)
def test_objects_that_cannot_be_explained_say_why(model, message):
    with pytest.raises(InputError, match=message):
        explain(model, NUMBERS[:1], NUMBERS[:5])


def test_rows_that_the_model_cannot_take_say_why():
    model = LogisticRegression().fit(NUMBERS, CLASSES)
    with pytest.raises(InputError, match="missing in 'x0'"):
        explain(model, NUMBERS[:1].assign(x0=np.nan), NUMBERS[:5])
    words = NUMBERS[:5].assign(x0="high")
    with pytest.raises(InputError, match="reads 'x0' as numbers"):
        explain(fit_catboost(NUMBERS, CLASSES), words, words)


@pytest.mark.parametrize("method", ["KernelSHAP", "TabularLIME", "TreeSHAP"])
def test_a_refusal_names_the_column_and_quotes_no_rows_value(method):
    table = NUMBERS.assign(owner=np.where(CLASSES, "a", "b"))
    encoder = make_column_transformer((preprocessing.OneHotEncoder(), ["owner"]))
    model = make_pipeline(encoder, ensemble.RandomForestClassifier(2)).fit(table, CLASSES)
    rows = table[:1].assign(owner="private name")

    with pytest.raises(InputError, match=r"occur in 'owner'.*handle_unknown") as refusal:
        explain(model, rows, table[:9], method)

    assert "private name" not in "".join(traceback.format_exception(refusal.value))


def test_lightgbm_text_with_windows_line_ends_and_a_byte_order_mark(tmp_path):
    path = save("LightGBM", tmp_path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")

    assert_close(predicted(path, TABLE[:3]), own_probabilities("LightGBM", TABLE[:3])[:, 1])


def test_lightgbm_names_with_spaces_and_categories_that_are_codes_or_ordered():
    grade = pd.Categorical(np.array(list("cba"))[classes_of(SCORE, 3)], list("cba"), ordered=True)
    table = NUMBERS.add_prefix("the ")
    for extra, settings in [(grade, {}), (grade.codes + 3, {"categorical_feature": [4]})]:
        rows = table.assign(grade=extra)
        model = LGBMClassifier(**SMALL, verbose=-1).fit(rows, CLASSES, **settings)

        assert_close(predicted(model, rows[:6]), model.predict_proba(rows[:6])[:, 1])


def test_xgboost_stops_where_early_stopping_did(tmp_path):
    model = XGBClassifier(n_estimators=50, learning_rate=1, early_stopping_rounds=5, n_jobs=1)
    model.fit(NUMBERS[:200], CLASSES[:200], eval_set=[(NUMBERS[200:], CLASSES[200:])], verbose=0)
    model.save_model(tmp_path / "model.json")

    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_close(
        predicted(tmp_path / "model.json", NUMBERS[:5]), model.predict_proba(NUMBERS[:5])[:, 1]
    )


@pytest.mark.parametrize("levels", [(10, 20, 30), ("bäcker", "müller", "zoë")])
def test_xgboost_categories_are_matched_by_their_stored_names(levels):
    table = NUMBERS.assign(kind=pd.Categorical(np.array(levels)[classes_of(SCORE, 3)]))
    model = XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1).fit(table, CLASSES)
    rows = table[table.kind != levels[0]][:8]

    if isinstance(levels[0], int):
        assert_close(predicted(model, rows), model.predict_proba(rows)[:, 1])
    else:
        with pytest.raises(InputError, match="cut short"):
            load_model(model)


@pytest.mark.parametrize(
    "levels",
    [(False, True), ("False", "True"), ("false", "true"), ("1.0", "2.0"), (" a", " b"), (1, 2)],
)
def test_levels_read_from_a_file_reach_the_model_as_it_was_trained(levels, tmp_path):
    table = NUMBERS.assign(kind=pd.Categorical(np.array(levels)[CLASSES]))
    table[:6].to_csv(tmp_path / "rows.csv", index=False)
    encoder = make_column_transformer((preprocessing.OneHotEncoder(), ["kind"]))

    for model in (
        fit_catboost(table, CLASSES, iterations=3),
        fit_catboost(table, CLASSES, iterations=3, one_hot_max_size=0),
        make_pipeline(encoder, LogisticRegression()).fit(table, CLASSES),
        LGBMClassifier(**SMALL, verbose=-1).fit(table, CLASSES),
    ):
        assert_close(predicted(model, tmp_path / "rows.csv"), model.predict_proba(table[:6])[:, 1])


def test_catboost_sees_a_missing_level_as_the_stated_token():
    table = NUMBERS.assign(kind=pd.Categorical(np.where(CLASSES, "unknown", "known")))
    model = fit_catboost(table, CLASSES, one_hot_max_size=0)
    rows = table[:6].assign(kind=table.kind.cat.remove_categories("unknown"))

    ours = predicted(model, rows, missing_category="unknown")

    assert_close(ours, model.predict_proba(table[:6])[:, 1])


def test_a_model_without_names_takes_the_columns_in_order():
    matrix = NUMBERS.to_numpy()
    for model in (
        LogisticRegression(),
        XGBClassifier(**SMALL),
        LGBMClassifier(**SMALL, verbose=-1),
    ):
        model.fit(matrix, CLASSES)

        assert load_model(model).feature_names is None
        assert_close(predicted(model, NUMBERS[:4]), model.predict_proba(matrix[:4])[:, 1])


def test_decisions_follow_the_given_threshold_or_else_the_models_own():
    space = FeatureSpace.fit(list(NUMBERS), NUMBERS)
    catboost = fit_catboost(NUMBERS, np.where(CLASSES, "good", "bad"))
    catboost.set_probability_threshold(0.8)
    fixed = FixedThresholdClassifier(LogisticRegression(), threshold=0.2).fit(NUMBERS, CLASSES)

    for model in (catboost, fixed):
        for target in model.classes_:
            decided = Predictor(load_model(model), space, target).decide(NUMBERS.to_numpy())
            np.testing.assert_array_equal(model.classes_[decided], model.predict(NUMBERS))
    decided = Predictor(load_model(catboost), space, "bad", 0.3).decide(NUMBERS.to_numpy())
    np.testing.assert_array_equal(decided == 0, catboost.predict_proba(NUMBERS)[:, 0] >= 0.3)


def test_the_fast_path_leaves_nothing_behind_and_needs_nowhere_to_cache(tmp_path):
    project, home, temporary = (tmp_path / name for name in ("project", "home", "temporary"))
    for package in ("robustness", "riskmon_core"):
        source = Path(__file__).parents[2] / package
        shutil.copytree(source, project / package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file where each cache folder would go stops even a user who may write anywhere.
    for folder in {path.parent for path in project.rglob("*.py")}:
        (folder / "__pycache__").touch()
    home.touch()
    temporary.mkdir()
    fitted("CatBoost").save_model(project / "model.cbm")
    TABLE[:5].to_parquet(project / "rows.parquet")
    before = set(tmp_path.rglob("*"))
    code = "import robustness; print(robustness.explain('model.cbm', *['rows.parquet'] * 2).path)"

    printed = subprocess.run(
        [sys.executable, "-c", code],
        cwd=project,
        env={"HOME": str(home), "TMPDIR": str(temporary)},
        capture_output=True,
        text=True,
    )

    assert (printed.stdout, printed.stderr) == ("oblivious_trees\n", "")
    assert set(tmp_path.rglob("*")) == before


def test_the_examples_in_the_docs_run(tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    monkeypatch.chdir(root)
    names = {"__name__": "docs"}
    for code in re.findall(
        r"```python\n(.*?)```", (root / "docs/models.md").read_text(), re.DOTALL
    ):
        exec(code, names)
    (tmp_path / "model.card").write_text('{"x1": 2, "x0": -1}')

    assert names["found"].path == "oblivious_trees"
    expected = 1 / (1 + np.exp(NUMBERS.x0[:5] - 2 * NUMBERS.x1[:5]))
    assert_close(predicted(tmp_path / "model.card", NUMBERS[:5]), expected)
