"""KernelSHAP runs on the trees inside `CalibratedClassifierCV`, with shap's values."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from robustness import explain
from robustness.explainers import KernelSHAP, tree_outputs
from robustness.features import FeatureSpace
from robustness.models import Predictor, load_model
from tests.robustness.references import (
    CALIBRATIONS,
    assert_close,
    classes_of,
    random_table,
    shap_values,
)

TREES = {
    "forest": lambda: ensemble.RandomForestClassifier(6, random_state=0),
    "exponential": lambda: ensemble.GradientBoostingClassifier(n_estimators=8, loss="exponential"),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(max_iter=8),
    "XGBoost": lambda: XGBClassifier(n_estimators=8, n_jobs=1),
    "LightGBM": lambda: LGBMClassifier(n_estimators=8, sigmoid=0.7, n_jobs=1, verbose=-1),
    "CatBoost": lambda: CatBoostClassifier(
        8, depth=3, verbose=0, thread_count=1, allow_writing_files=False
    ),
}


def assert_as_shap(model, table, target=1, path="tree_walks"):
    rows, background = table[:3], table[10:22]
    ours = explain(model, rows, background, target_class=target)
    theirs, base = shap_values(
        lambda frame: model.predict_proba(frame)[:, target], rows, background
    )
    assert ours.path == path
    assert_close(ours.values, theirs)
    assert ours.base_values == pytest.approx(base, abs=1e-6)


@pytest.mark.parametrize("method", CALIBRATIONS)
@pytest.mark.parametrize("kind", TREES)
def test_two_classes(kind, method):
    table, score = random_table(0, 5)
    model = CalibratedClassifierCV(TREES[kind](), method=method, cv=2).fit(table, classes_of(score))

    for target in (0, 1):
        assert_as_shap(
            model, table, target, "oblivious_trees" if kind == "CatBoost" else "tree_walks"
        )


@pytest.mark.parametrize("method", CALIBRATIONS)
@pytest.mark.parametrize("kind", ["forest", "histogram", "XGBoost"])
def test_three_classes(kind, method):
    table, score = random_table(1, 4)
    model = CalibratedClassifierCV(TREES[kind](), method=method, cv=2)

    assert_as_shap(model.fit(table, classes_of(score, 3)), table, 2)


@pytest.mark.parametrize("where", ["around the steps", "after the steps", "frozen", "no steps"])
def test_with_categories_and_steps(where):
    table, score = random_table(2, 3, 2, missing=0.1)
    labels, trees = classes_of(score), TREES["histogram"]()
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((encoder, ["c0", "c1"]), remainder=StandardScaler())
    if where == "after the steps":
        model = make_pipeline(steps, CalibratedClassifierCV(trees, cv=2))
    elif where == "frozen":
        inner = FrozenEstimator(make_pipeline(steps, trees).fit(table, labels))
        model = CalibratedClassifierCV(inner, method="isotonic")
    else:
        inner = trees if where == "no steps" else make_pipeline(steps, trees)
        model = CalibratedClassifierCV(inner, cv=2)

    assert_as_shap(model.fit(table, labels), table)


@pytest.mark.parametrize(("kind", "method"), [("XGBoost", "isotonic"), ("forest", "sigmoid")])
def test_neighbours_with_several_words_of_donors(kind, method):
    table, score = random_table(3, 6)
    fitted = CalibratedClassifierCV(TREES[kind](), method=method, cv=3)
    model = load_model(fitted.fit(table, classes_of(score)))
    space = FeatureSpace.fit(list(table), table, table)
    rows = space.encode(table)
    explainer = KernelSHAP(Predictor(model, space), rows[:70], KernelSHAP.Params(), 0, None, True)
    neighbours = rows[70:74, None] + np.random.default_rng(0).normal(size=(4, 5, 6)) / 5

    near = explainer.explain_neighbours(explainer.explain(rows[70:74]), neighbours)

    alone = explainer.explain(neighbours.reshape(-1, 6)).values
    np.testing.assert_array_equal(near.reshape(-1, 6), alone)
    first = pd.DataFrame(neighbours[0], columns=table.columns)
    assert_close(
        near[0], shap_values(lambda f: fitted.predict_proba(f)[:, 1], first, table[:70])[0]
    )


def test_a_steep_isotonic_step_does_not_fail_xgboost_for_its_own_rounding():
    level, place = np.divmod(np.arange(400), 40)
    table, labels = pd.DataFrame({"x": level * 1.0}), place < 4 * level  # every level is a knot
    trees = XGBClassifier(n_estimators=1, learning_rate=1e-3, n_jobs=1).fit(table, labels)
    model = CalibratedClassifierCV(FrozenEstimator(trees), method="isotonic").fit(table, labels)
    assert np.ptp(trees.predict_proba(table)[:, 1]) < 1e-2

    assert explain(model, table[:1], table[::40]).path == "tree_walks"


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", ["forest", "histogram", "LightGBM", "CatBoost"])
def test_the_trials_of_a_background_get_the_models_outputs_from_its_trees(
    kind, classes, monkeypatch
):
    monkeypatch.setattr(tree_outputs, "MIN_NODES", 0)
    table, score = random_table(11, 5, missing=0.1)
    fitted = CalibratedClassifierCV(TREES[kind](), cv=2).fit(table, classes_of(score, classes))
    space = FeatureSpace.fit(list(table), table)
    predictor, rows = Predictor(load_model(fitted), space, 0), space.encode(table)
    mixed = np.random.default_rng(0).permuted(rows.repeat(15, axis=0), axis=0)
    outputs = predictor.output(rows)

    output = tree_outputs.quickest_output(predictor, rows, outputs)

    assert (output == predictor.output) == (kind == "CatBoost")
    expected = fitted.predict_proba(pd.DataFrame(mixed, columns=table.columns))[:, 0]
    assert_close(output(mixed), expected, 1e-9)
    assert tree_outputs.quickest_output(predictor, rows, outputs + 1e-4) == predictor.output
