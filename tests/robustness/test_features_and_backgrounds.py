from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from riskmon_core.errors import InputError
from robustness import explain
from robustness.explainers.background import BackgroundParams, draw_background
from robustness.features import FeatureSpace, draw_rows, row_hashes
from robustness.metrics.change import relative_change
from robustness.models import Predictor, load_model


def test_codes_follow_training_levels_then_missing_then_unseen_and_round_trip():
    training = pd.DataFrame({"kind": pd.Categorical(["m", "c"], ["m", "a", "c"]), "size": 1.5})
    test = pd.DataFrame({"kind": pd.Categorical(["a", None, "m"]), "size": [np.nan, 0, 1]})
    space = FeatureSpace.fit(["size", "kind"], training, test)

    matrix = space.encode(test)

    assert space.levels == {1: ("c", "m", None, "a")}
    np.testing.assert_array_equal(matrix, [[np.nan, 3], [0, 2], [1, 1]])
    pd.testing.assert_frame_equal(
        space.decode(matrix)[["kind", "size"]].astype(object), test.astype(object)
    )
    with pytest.raises(InputError, match="'kind' holds a level"):
        space.encode(test.assign(kind="new"))


def test_a_rows_hash_sees_values_and_their_columns_but_not_their_bits():
    hashes = row_hashes(np.array([[0.0, np.nan], [-0.0, -np.nan], [np.nan, 0.0]]))

    assert hashes[0] == hashes[1] != hashes[2]


def test_a_draw_ignores_row_order_and_is_fair_to_repeated_rows():
    matrix = (np.arange(10_000)[:, None] < 3000).astype(float)
    shuffled = np.random.default_rng(0).permutation(matrix)

    drawn = matrix[draw_rows(matrix, 1000, 1, "test")]

    np.testing.assert_array_equal(drawn, shuffled[draw_rows(shuffled, 1000, 1, "test")])
    assert drawn.mean() == pytest.approx(0.3, abs=0.05)
    assert (drawn != matrix[draw_rows(matrix, 1000, 2, "test")]).any()


@pytest.mark.parametrize("strategy", ["stratified", "kmeans"])
def test_a_background_by_label_keeps_the_natural_mix_of_real_rows(strategy):
    random = np.random.default_rng(0)
    labels = (np.arange(500) < 50).astype(int)
    table = pd.DataFrame({"label": labels * 1.0, "x": random.normal(size=500), "empty": np.nan})
    predictor, matrix, order = (
        SimpleNamespace(space=FeatureSpace.fit(list(table), table)),
        table.to_numpy(),
        random.permutation(500),
    )
    params = BackgroundParams(background_samples=20, background_strategy=strategy, kmeans_n_init=1)

    drawn = draw_background(matrix, labels, predictor, params, 0)

    assert len(drawn) == 20 and drawn[:, 0].sum() == 2 and np.isin(drawn[:, 1], table.x).all()
    np.testing.assert_array_equal(
        drawn, draw_background(matrix[order], labels[order], predictor, params, 0)
    )


def test_a_balanced_background_is_nearer_the_whole_baseline_and_still_left_to_the_seed():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(8000, 6))).add_prefix("x")
    model = LogisticRegression().fit(table, random.random(8000) < expit(table.sum(axis=1) - 8))
    predictor = Predictor(load_model(model), FeatureSpace.fit(list(table), table))
    whole = explain(model, table[:20], table).values

    def drawn(strategy, seed, rows=table):
        params = BackgroundParams(background_strategy=strategy)
        matrix = draw_background(rows.to_numpy(), None, predictor, params, seed)
        return pd.DataFrame(matrix, columns=table.columns)

    def error(strategy):
        found = (explain(model, table[:20], drawn(strategy, seed)).values for seed in range(5))
        return np.mean([relative_change(values, whole) for values in found])

    assert error("balanced") < min(0.1, error("random") / 2)
    first = drawn("balanced", 0)
    assert first.x0.nunique() == 100 and first.x0.isin(table.x0).all()
    assert first.x0.isin(drawn("balanced", 1).x0).sum() < 10
    assert first.equals(drawn("balanced", 0, table[::-1]))


def test_more_clustering_than_anyone_needs_is_refused():
    table = pd.DataFrame({"x": np.arange(5000.0)})
    params = BackgroundParams(background_samples=2000, background_strategy="kmeans")

    predictor = SimpleNamespace(space=FeatureSpace.fit(["x"], table))

    with pytest.raises(InputError, match="Lower one of them"):
        draw_background(table.to_numpy(), None, predictor, params, 0)
