"""Invariants that a model architecture or an explainer is held to by being registered."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from robustness import EXPLAINERS, MODELS, explain
from robustness.explainers.kernel_shap import explainer as kernel_shap
from robustness.features import FeatureSpace
from robustness.models import Predictor, load_model
from tests.robustness.model_kinds import LABELS, TABLE, fitted, own_probabilities, save
from tests.robustness.references import assert_close, fit_catboost, with_unseen_levels


def shipped(registry):
    """Other tests register faulty components on purpose."""
    return [n for n in registry.names() if registry.get(n).__module__.startswith("robustness.")]


# These have tests of their own, since they lack a file, or a library that fits them here.
APART = ("Statsmodels", "PMML", "ONNX", "PointsTable", "ExplainableBoosting", "OptBinning")
ARCHITECTURES = [name for name in shipped(MODELS) if name not in APART]
METHODS = shipped(EXPLAINERS)
PAIRS = [(kind, method) for kind in ARCHITECTURES for method in METHODS]
PAIRS += [("without trees", method) for method in METHODS if method != "TreeSHAP"]
SMALL = {
    "KernelSHAP": {"n_samples": 150, "background_samples": 9},
    "TabularLIME": {"num_samples": 200},
}
SPACE = FeatureSpace.fit(list(TABLE), TABLE)
MATRIX = SPACE.encode(TABLE)


def build(architecture, method, training=MATRIX, seed=5):
    kind = EXPLAINERS.get(method)
    predictor = Predictor(load_model(fitted(architecture)), SPACE)
    return kind(predictor, training, kind.Params(**SMALL.get(method, {})), seed)


def neighbours_of(rows):
    """Unchanged, nudged, a category swapped, a value missing, unrelated, drifting."""
    near = np.repeat(rows[:, None], 9, axis=1)
    near[:, 1] += np.random.default_rng(0).normal(0, 0.1, rows.shape) * ~SPACE.is_categorical
    category = list(TABLE).index("c2")
    near[:, 2, category] = (near[:, 2, category] + 1) % 12
    near[:, 3, list(TABLE).index("x1")] = np.nan
    near[:, 4] = MATRIX[-len(rows) :]
    near[:, 5:, list(TABLE).index("x3")] += [2, 1, 1.5, 1.5]
    return near


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_model_predicts_as_its_library_from_object_file_and_pickle(architecture, tmp_path):
    from_file = load_model(save(architecture, tmp_path), architecture)
    rows = TABLE[:60]  # their levels have other codes than in training
    space = FeatureSpace.fit(list(TABLE), rows[:3], rows)

    for model in (
        load_model(fitted(architecture)),
        from_file,
        pickle.loads(pickle.dumps(from_file)),
    ):
        assert (model.name, model.task, model.classes) == (architecture, "binary", (0, 1))
        assert model.feature_names == tuple(TABLE) and model.has_trees
        assert set(model.categorical_features) == {"c0", "c1", "c2"}
        ours = model.predict(space.decode(space.encode(rows)))
        assert_close(ours, own_probabilities(architecture, rows))


@pytest.mark.parametrize(("architecture", "method"), PAIRS)
def test_an_explanation_depends_on_its_row_and_the_seed_alone(architecture, method):
    explainer, rows = build(architecture, method), MATRIX[:4]
    explained = explainer.explain(rows)
    near = explainer.explain_neighbours(explained, neighbours_of(rows))

    assert (
        np.isfinite(explained.values).all()
        and explained.values.any()
        and explained.base_values.shape == (4,)
    )
    assert explainer.explain(rows[:0]).values.shape == (0, 13)
    assert {"units", "path"} <= set(json.loads(json.dumps(explainer.describe())))
    # Another process, other batches, threads, and a baseline in another order.
    other = pickle.loads(pickle.dumps(build(architecture, method, MATRIX[::-1])))

    def alone(position):
        one = other.explain(rows[[position]])
        return one.values[0], other.explain_neighbours(one, neighbours_of(rows)[[position]])[0]

    with ThreadPoolExecutor(2) as pool:
        values, neighbours = zip(*pool.map(alone, range(4)), strict=True)
    np.testing.assert_array_equal(values, explained.values)
    np.testing.assert_array_equal(neighbours, near)
    # Reusing a row's work changes nothing.
    afresh = explainer.explain(neighbours_of(rows).reshape(-1, 13)).values
    np.testing.assert_allclose(near.reshape(-1, 13), afresh, rtol=0, atol=1e-12)
    np.testing.assert_allclose(near[:, 0], explained.values, rtol=0, atol=1e-12)
    reseeded = build(architecture, method, seed=6).explain(rows).values
    assert (reseeded != explained.values).any() == explainer.is_random


@pytest.mark.parametrize(("architecture", "method"), PAIRS)
def test_columns_are_matched_by_name_and_unseen_levels_are_explained(architecture, method):
    rows, settings = with_unseen_levels(TABLE[:2]), SMALL.get(method, {})
    plain = explain(fitted(architecture), rows, TABLE[:20], method, **settings)

    mixed_up = rows.iloc[:, ::-1].astype({"c1": object}).assign(extra="x").set_axis([7, 7])
    found = explain(fitted(architecture), mixed_up, TABLE[:20].iloc[:, ::-1], method, **settings)

    assert found.feature_names == list(TABLE)
    np.testing.assert_array_equal(found.values, plain.values)


@pytest.mark.parametrize("method", METHODS)
def test_a_single_feature_and_a_constant_one(method):
    table = pd.DataFrame({"only": LABELS + np.linspace(0, 1.5, len(LABELS)), "constant": 1.0})
    for columns in (["only"], ["only", "constant"]):
        model = fit_catboost(table[columns], LABELS)

        values = explain(model, table[-1:].assign(only=2.4), table[:100], method).values[0]

        assert values[0] > 0.1 and not values[1:].round(9).any()


def test_neighbours_need_no_kept_work_and_may_have_other_coalitions(monkeypatch):
    monkeypatch.setattr(kernel_shap, "KEPT_WORK_BYTES", 0)
    training, position = MATRIX.copy(), list(TABLE).index("x1")
    training[:, position] = 0.25
    explainer, rows = build("CatBoost", "KernelSHAP", training), training[:2]

    near = explainer.explain_neighbours(explainer.explain(rows), neighbours_of(rows))

    afresh = explainer.explain(neighbours_of(rows).reshape(-1, 13)).values
    np.testing.assert_array_equal(near.reshape(-1, 13), afresh)
    assert not near[:, 2, position].any() and near[:, 3, position].all()
