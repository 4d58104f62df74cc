"""TreeSHAP's one kernel, on the trees and rows that are awkward for it."""

from copy import copy
from dataclasses import replace
from itertools import product
from math import comb
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shap
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.lib.recfunctions import rename_fields
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeRegressor
from xgboost import DMatrix, XGBRegressor

from riskmon_core.errors import InputError
from robustness import explain
from robustness.explainers.tree_kernels import quadrature
from robustness.models import LightGBMModel, load_model
from robustness.models.catboost_export import reloaded
from robustness.models.trees import LEAF, Forest, Tree
from tests.robustness.references import (
    assert_close,
    classes_of,
    fit_catboost,
    random_table,
    shap_values,
    with_unseen_levels,
)


def tree_shap(model, rows, **settings):
    found = explain(model, rows, method="TreeSHAP", **settings)
    return np.column_stack([found.values, found.base_values])


def by_definition(forest, row):
    """Shapley's sum over all coalitions, of the leaf expected when only those columns are known."""
    holds, count = forest.splits.decide(row[None])[0], len(row)

    def expected(node, known):
        children = forest.children[node]
        if children[0] == LEAF:
            return forest.value[node]
        if known[forest.splits.column[node]]:
            return expected(children[int(holds[node])], known)
        covers = forest.cover[children]
        return covers @ [expected(child, known) for child in children] / covers.sum()

    worth = {
        known: sum(expected(root, known) for root in forest.roots)
        for known in product((0, 1), repeat=count)
    }
    return [
        sum(
            (worth[(*known[:at], 1, *known[at + 1 :])] - without) / comb(count - 1, sum(known))
            for known, without in worth.items()
            if not known[at]
        )
        / count
        for at in range(count)
    ]


def test_trees_with_dozens_of_columns_on_a_path():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((600, 60)) < 0.05, dtype=float).add_prefix("x")
    values, rows = random.normal(size=600), table[:20]
    model = ensemble.ExtraTreesRegressor(2, max_depth=25, random_state=0).fit(table, values)
    assert_close(tree_shap(model, rows)[:, :-1], shap.TreeExplainer(model).shap_values(rows), 1e-9)

    # Any deeper, and shap's own values no longer add up.
    model.set_params(max_depth=None).fit(table, values)
    assert model.estimators_[0].get_depth() > 40
    assert_close(tree_shap(model, rows).sum(axis=1), model.predict(rows), 1e-12)


def test_a_chain_of_two_hundred_splits_on_two_columns():
    table = pd.DataFrame({"a": np.arange(200.0), "b": np.arange(200.0) % 3})
    model = DecisionTreeRegressor().fit(table, np.arange(200) % 2)
    assert model.get_depth() > 100

    theirs = shap.TreeExplainer(model).shap_values(table)
    assert_close(tree_shap(model, table)[:, :-1], theirs, 1e-9)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("given_as", ["category", "codes", "pipeline"])
def test_histogram_boosting_with_categories(classes, given_as):
    table, score = random_table(5, 2, 3, missing=0.1)
    rows, names = with_unseen_levels(table[:3]), ["c0", "c1", "c2"]
    kind = (
        ensemble.HistGradientBoostingClassifier
        if classes
        else ensemble.HistGradientBoostingRegressor
    )
    model = kind(max_iter=4, min_samples_leaf=5, max_leaf_nodes=12)
    if given_as == "codes":
        table = table.assign(**{one: 3 * table[one].cat.codes.replace(-1, np.nan) for one in names})
        rows = table[:3].assign(c1=[1000.0, 3, 6])
        model.set_params(categorical_features=names)
    elif given_as == "pipeline":
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
        columns = make_column_transformer(("passthrough", ["x0", "x1"]), (encoder, names))
        model = make_pipeline(columns, model.set_params(categorical_features=[2, 3, 4]))
    model.fit(table, classes_of(score, classes) if classes else score)
    target = {"target_class": classes - 1} if classes else {}

    ours = tree_shap(model, rows, **target)

    def margins(frame):
        found = model.decision_function(frame) if classes else model.predict(frame)
        return found.reshape(len(frame), -1)[:, -1]

    assert_close(ours.sum(axis=1), margins(rows), 1e-9)
    assert ours[:, -1] == pytest.approx(margins(table).mean(), abs=1e-9)  # so the covers are right
    loaded = load_model(model)
    forest = loaded.trees(2 if classes == 3 else 0)
    assert len(forest.splits.on_category) > 3
    theirs = [by_definition(forest, row) for row in loaded.tree_inputs(rows)]
    assert_close(ours[:, loaded.input_sources(5)], theirs, 1e-9)

    def predict(frame):
        return model.predict_proba(frame)[:, -1] if classes else model.predict(frame)

    if given_as != "codes":
        kernel = explain(model, rows, table[:10], **target)
        assert kernel.path == "tree_walks"
        assert_close(kernel.values, shap_values(predict, rows, table[:10])[0])


def awkward_numbers(seed):
    table, score = random_table(seed, 5, rows=600, missing=0.1)
    table = table.mask(np.random.default_rng(seed).random(table.shape) < 0.2, 0.0)
    rows = table[:60].copy()
    for at, number in enumerate([np.inf, -np.inf, 1e38, -1e-40, np.nan]):
        rows.iloc[at::10, at] = number
    return table, score + 2 * table.x1.isna() - (table.x2 == 0), rows


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"subsample": 0.5, "subsample_freq": 1},
        {"boosting_type": "dart"},
        {"min_split_gain": 1e9},
    ],
    ids=str,
)
def test_lightgbm_on_zeros_gaps_and_infinities(settings):
    table, score, rows = awkward_numbers(0)
    model = LGBMRegressor(n_estimators=8, min_child_samples=3, n_jobs=1, verbose=-1, **settings)
    model.fit(table, score)

    assert_close(tree_shap(model, rows), model.predict(rows, pred_contrib=True), 1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 10},
        {"tree_method": "exact", "gamma": 8},
        {"num_parallel_tree": 3, "subsample": 0.5},
        {"booster": "dart", "rate_drop": 0.3},
        {"gamma": 60, "n_estimators": 15},
    ],
    ids=str,
)
def test_xgboost_with_pruned_trees_and_trees_of_one_leaf(settings):
    table, score, rows = awkward_numbers(1)
    model = XGBRegressor(**{"n_estimators": 6, "n_jobs": 1} | settings).fit(table, score / 4)

    theirs = model.get_booster().predict(DMatrix(rows.clip(-3e38, 3e38)), pred_contribs=True)
    assert_close(tree_shap(model, rows), theirs)


@pytest.mark.parametrize("policy", ["Depthwise", "Lossguide"])
def test_catboost_trees_of_any_shape(policy):
    from catboost import Pool

    table, score, rows = awkward_numbers(2)
    model = fit_catboost(table, classes_of(score), grow_policy=policy, depth=7)

    theirs = reloaded(model).get_feature_importance(Pool(rows), type="ShapValues", thread_count=1)
    assert_close(tree_shap(model, rows), theirs, 1e-9)


def test_a_branch_that_no_training_row_took():
    leaves = [[LEAF, LEAF]] * 3
    tree = Tree(
        children=np.array([[1, 2], [3, 4], *leaves]),
        column=np.array([0, 1, 0, 0, 0]),
        threshold=np.zeros(5),
        if_missing=np.zeros(5, dtype=bool),
        value=np.array([0, 0, 1.0, 5, -3]),
        cover=np.array([9, 4, 5, 0, 4]),
        categories={},
    )
    forest, rows = Forest.of([tree]), np.array(list(product((-1.0, 1.0), repeat=2)))

    ours = quadrature.QuadratureShap(forest).values(rows)

    assert_close(ours[:, :-1], [by_definition(forest, row) for row in rows], 1e-12)


def test_a_row_has_the_same_bits_in_any_batch(monkeypatch):
    table, score = random_table(6, 6, 2, missing=0.1)
    model = LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1, min_data_per_group=5)
    model.fit(table, classes_of(score))
    whole = tree_shap(model, table, background=table)

    monkeypatch.setattr(quadrature, "ROWS_AT_ONCE", 23)
    monkeypatch.setattr(quadrature, "NODES_AT_ONCE", 30)
    for part in (slice(7, 8), slice(3, 100), slice(None, None, -1)):
        np.testing.assert_array_equal(tree_shap(model, table[part], background=table), whole[part])


def test_trees_that_were_misread_are_refused(monkeypatch):
    table, score = random_table(7, 4, missing=0.1)
    model = LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1).fit(table, score)
    read = LightGBMModel.trees

    def misread(self, margin):
        forest = read(self, margin)
        return replace(forest, splits=replace(forest.splits, if_missing=~forest.splits.if_missing))

    monkeypatch.setattr(LightGBMModel, "trees", misread)
    with pytest.raises(InputError, match="do not add up"):
        tree_shap(model, table.dropna()[:1], background=table)


@pytest.mark.parametrize(
    "levels",
    [
        [True, False],
        [10, -3, 7],
        [0.5, 2.0, 1e6],
        ["1", "01", "1.0"],
        ["nan", "b", None],
        [" a", "a"],
    ],
    ids=str,
)
def test_histogram_boosting_with_levels_of_any_type(levels):
    table, score = random_table(8, 2)
    codes = np.arange(len(table)) % len(levels)
    table["c"] = pd.Categorical([levels[code] for code in codes])
    model = ensemble.HistGradientBoostingRegressor(max_iter=5).fit(table, score + 9 * (codes == 1))

    ours = tree_shap(model, table[:9])

    assert_close(ours.sum(axis=1), model.predict(table[:9]), 1e-9)
    assert ours[1, 2] > 1


def with_nodes(change):
    return lambda trees: [[SimpleNamespace(nodes=change(one.nodes.copy()))] for (one,) in trees]


def with_field(name, change):
    def changed(nodes):
        nodes[name] = change(nodes[name])
        return nodes

    return with_nodes(changed)


LAYOUTS = {
    "gone": (lambda trees: None, False),
    "not nested": (lambda trees: [one for (one,) in trees], False),
    "other objects": (lambda trees: [[one.nodes] for (one,) in trees], False),
    "other fields": (with_nodes(lambda nodes: rename_fields(nodes, {"left": "first"})), False),
    "other numbering": (with_field("right", lambda right: right + 1), False),
    "other meaning": (with_field("value", lambda value: 10 * value), True),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_histogram_boosting_in_another_private_layout_is_explained_through_its_predictions(layout):
    change, seems_readable = LAYOUTS[layout]
    table, score = random_table(9, 4)
    original = ensemble.HistGradientBoostingRegressor(max_iter=4).fit(table, score)
    model = copy(original)
    vars(model).update(predict=original.predict, _predictors=change(original._predictors))

    ours = explain(model, table[:2], table[10:20])

    assert ours.path == "general" and load_model(model).has_trees == seems_readable
    assert_close(ours.values, shap_values(original.predict, table[:2], table[10:20])[0])
    with pytest.raises(InputError, match="Use KernelSHAP"):
        tree_shap(model, table[:2])
