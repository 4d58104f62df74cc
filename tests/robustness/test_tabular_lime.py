"""TabularLIME has lime's values, and our stated departures from it."""

import numpy as np
import pandas as pd
import pytest

from riskmon_core.errors import InputError
from robustness import explain
from robustness.explainers import TabularLIME
from robustness.features import FeatureSpace
from robustness.models import Predictor, load_model
from tests.robustness.references import (
    assert_close,
    classes_of,
    fit_catboost,
    for_catboost,
    lime_values,
    random_table,
    with_unseen_levels,
)


class Recorder:
    """A regression that keeps what it is asked."""

    def __init__(self, function):
        self.function, self.seen = function, []

    def predict(self, frame):
        self.seen.append(frame)
        return np.asarray(self.function(frame), dtype=float)

    @property
    def samples(self):
        return max(self.seen, key=len)


@pytest.mark.parametrize("seed", range(10))
def test_random_models(seed):
    numerical, categorical = ((1, 0), (0, 2), (4, 3), (12, 0), (247, 3))[seed % 5]
    table, score = random_table(seed, numerical, categorical)
    for name in table.select_dtypes("category"):
        table.loc[:20, name] = np.nan
    model = fit_catboost(table, classes_of(score), iterations=5, border_count=8)
    rows = with_unseen_levels(table[19:21])
    settings = {"num_samples": 700, "discretize_continuous": seed < 5}
    settings |= {"kernel_width": 9.5} if seed % 2 else {}

    ours = explain(model, rows, table, "TabularLIME", seed, **settings)

    def predict(frame):
        return model.predict_proba(for_catboost(frame))[:, 1]

    values, intercepts, fits = lime_values(predict, rows, table, seed, **settings)
    assert_close(ours.values, values)
    assert_close(ours.base_values, intercepts)
    assert_close(ours.local_fit, fits)


def test_an_untouched_lime_agrees_where_no_bin_is_one_value():
    from lime.lime_tabular import LimeTabularExplainer

    table, score = random_table(0, 8)
    model = fit_catboost(table, classes_of(score))
    theirs = LimeTabularExplainer(table.to_numpy(), random_state=4)
    weights = theirs.explain_instance(table.to_numpy()[0], model.predict_proba).local_exp[1]

    ours = explain(model, table[:1], table, "TabularLIME", 4)

    assert_close(ours.values[0], [weight for _, weight in sorted(weights)])


def test_a_bin_of_one_value_is_sampled_as_that_value():
    table = pd.DataFrame({"mostly": [7.0] * 90 + list(range(8, 18)), "constant": 3.0})
    model = Recorder(lambda frame: frame.mostly)

    found = explain(model, table[:1], table, "TabularLIME")

    assert model.samples.mostly.min() == 7 and (model.samples.constant == 3).all()
    assert (model.samples.mostly == 7).mean() == pytest.approx(0.9, abs=0.02)
    assert found.values[0] == pytest.approx([-5.5, 0], abs=0.3)


def test_missing_is_a_bin_of_its_own_and_reaches_the_model():
    table, _ = random_table(1, 2, rows=1000)
    table = table[["x0", "x1"]].assign(x1=table.x1.mask(table.index < 300))
    model = Recorder(lambda frame: frame.x1.isna())

    found = explain(model, table[:1], table, "TabularLIME")

    assert model.samples.x1.isna().mean() == pytest.approx(0.3, abs=0.02)
    assert found.values[0] == pytest.approx([0, 1], abs=0.005)


@pytest.mark.parametrize("binned", [True, False])
def test_special_values_stay_out_of_the_quartiles_and_the_spread(binned):
    table = pd.DataFrame({"score": [-999.0] * 400 + list(np.linspace(300, 800, 600))})
    model = Recorder(lambda frame: frame.score)
    space = FeatureSpace.fit(["score"], table, special_values={"score": [-999]})
    params = TabularLIME.Params(discretize_continuous=binned)

    TabularLIME(Predictor(load_model(model), space), space.encode(table), params, 0).explain(
        space.encode(table[:1])
    )

    scores = model.samples.score
    assert (scores == -999).mean() == pytest.approx(0.4 * binned, abs=0.02)
    assert scores[scores != -999].mean() == pytest.approx(550, abs=10)
    assert not binned or scores[scores != -999].between(300, 800).all()


def test_without_bins_the_model_still_sees_the_row_that_it_scored():
    table, _ = random_table(2, 2, missing=0.2)
    row = table[:1].assign(x0=np.nan)
    model = Recorder(lambda frame: frame.x0.fillna(3))

    found = explain(model, row, table, "TabularLIME", discretize_continuous=False)

    assert any(frame.x0.isna().all() for frame in model.seen)
    assert found.values[0, found.feature_names.index("x0")] == pytest.approx(1, abs=0.15)


def test_columns_of_zeros_and_ones_can_be_detected_as_categories():
    table, _ = random_table(3, 3)
    table["flag"] = (table.x0 > 0.5).astype(float)
    model = Recorder(lambda frame: frame.flag * frame.x1 + frame.flag)

    ours = explain(model, table[:2], table, "TabularLIME", auto_detect_binary=True)

    assert set(model.samples.flag) == {0, 1}
    assert_close(ours.values, lime_values(model.predict, table[:2], table, categorical=["flag"])[0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel_width": 2.0, "num_samples": 500}, "weights vanish"),
        ({"kernel_width": 0.75, "discretize_continuous": False}, "weights vanish"),
        ({"num_samples": 1_000_000}, "Lower num_samples"),
    ],
)
def test_a_vanishing_kernel_and_too_many_samples_are_refused(settings, message):
    table, _ = random_table(4, 227)

    with pytest.raises(InputError, match=message):
        explain(Recorder(lambda frame: frame.x0), table[:1], table, "TabularLIME", **settings)
