"""Short cuts for single swaps, votes and stacks, against mixed rows that the model predicts."""

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from robustness import explain
from robustness.features import FeatureSpace
from robustness.models import Predictor, load_model
from robustness.study import occlusion, single_swaps
from tests.robustness.references import assert_close, classes_of, random_table, shap_values

TABLE, SCORE = random_table(1, 3, 2)
GAPS = random_table(1, 3, 2, missing=0.1)[0]
FOREST = ensemble.RandomForestClassifier(4, random_state=0)
BOOSTED = ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0)
MEMBERS = [("boosted", BOOSTED), ("forest", FOREST), ("linear", LogisticRegression())]
REGRESSORS = [("trees", ensemble.ExtraTreesRegressor(3, random_state=0)), ("linear", Ridge())]


def encoded(last):
    steps = make_column_transformer((OneHotEncoder(), ["c0", "c1"]), remainder=StandardScaler())
    return make_pipeline(steps.set_params(sparse_threshold=0), last)


BLENDS = [
    (encoded(ensemble.StackingClassifier(MEMBERS, cv=2)), 2, 0),
    (
        encoded(
            ensemble.VotingClassifier(
                [("no", "drop"), *MEMBERS], voting="soft", weights=[9, 3, 2, 1]
            )
        ),
        2,
        1,
    ),
    (encoded(ensemble.StackingRegressor(REGRESSORS, cv=2)), 0, None),
    (encoded(ensemble.VotingRegressor(REGRESSORS)), 0, None),
]
TREES = [
    (xgboost.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1), 2, 0),
    (lightgbm.LGBMClassifier(n_estimators=5, min_data_per_group=5, n_jobs=1, verbose=-1), 3, 1),
    (encoded(FOREST), 3, 2),
    (encoded(CalibratedClassifierCV(FOREST, cv=2)), 2, 1),
]


def fit(model, classes, target):
    table = TABLE if hasattr(model, "steps") else GAPS
    model.fit(table, classes_of(SCORE, classes) if classes else SCORE)
    return table, (lambda rows: model.predict_proba(rows)[:, target]) if classes else model.predict


@pytest.mark.parametrize(("model", "classes", "target"), BLENDS + TREES)
def test_single_swaps_are_those_that_the_model_predicts(model, classes, target, monkeypatch):
    monkeypatch.setattr(single_swaps, "LEAST_FEATURES", 0)
    monkeypatch.setattr(single_swaps, "LEAST_WORK", 0)
    table, predict = fit(model, classes, target)
    space, loaded = FeatureSpace.fit(list(table), table), load_model(model)
    predictor, matrix = Predictor(loaded, space, target), space.encode(table)
    rows, donors, asked = matrix[:35], matrix[40:44], []
    masks = np.eye(6, 5, k=-1, dtype=bool)[:, None]
    knocked, inserted = (
        predict(space.decode(np.where(taken, donors, rows[:, None, None]).reshape(-1, 5)))
        .reshape(35, 6, 4)
        .mean(axis=2)
        for taken in (masks, ~masks)
    )
    assert not single_swaps.needs_predictions(predictor)
    own = loaded.predict
    loaded.predict = lambda frame: asked.append(len(frame)) or own(frame)

    effects = occlusion.occlusion_effects(predictor, rows, donors)

    assert asked == [35], "one prediction confirms each row"
    assert_close(effects, knocked[:, :1] - knocked[:, 1:])
    assert_close(
        occlusion.insertion_effects(predictor, rows, donors), inserted[:, 1:] - inserted[:, :1]
    )
    np.testing.assert_array_equal(
        occlusion.occlusion_effects(predictor, rows[7:8], donors)[0], effects[7]
    )

    loaded.predict = lambda frame: own(frame)[::-1] if len(frame) == 35 else own(frame)
    assert_close(occlusion.occlusion_effects(predictor, rows, donors), effects)


@pytest.mark.parametrize(("model", "classes", "target"), BLENDS)
def test_a_vote_or_a_stack_gets_shaps_values_from_its_members(model, classes, target):
    table, predict = fit(model, classes, target)

    found = explain(model, table[:2], table[10:30], target_class=target)

    assert found.path == "members"
    assert_close(found.values, shap_values(predict, table[:2], table[10:30])[0])


def test_one_member_without_a_short_cut_leaves_the_whole_without():
    model = encoded(ensemble.VotingClassifier([*MEMBERS, ("bayes", GaussianNB())], voting="soft"))

    assert explain(model.fit(TABLE, classes_of(SCORE)), TABLE[:1], TABLE[:5]).path == "last_step"
