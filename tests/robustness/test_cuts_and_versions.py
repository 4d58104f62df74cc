"""What a model stores beside its predictions: its cut-off, and the release that saved it."""

import json
import pickle

import numpy as np
import pytest
import skops.io
import xgboost
from sklearn import base
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import monitors
from riskmon_core.errors import InputError
from robustness.features import FeatureSpace
from robustness.models import Predictor, load_model
from robustness.models.versions import check_pickled_xgboost, check_xgboost
from tests.robustness.model_kinds import save
from tests.robustness.references import classes_of, fit_catboost, random_table

TABLE, SCORE = random_table(0, 2)
LABELS = np.where(np.quantile(SCORE, 0.2) < SCORE, "good", "bad")


@pytest.mark.parametrize("label", ["bad", "good"])
@pytest.mark.parametrize("response", ["auto", "decision_function"])
@pytest.mark.parametrize("is_tuned", [False, True])
def test_a_stored_cut_gives_the_models_own_decisions(is_tuned, response, label):
    inner, scoring = LogisticRegression(), make_scorer(f1_score, pos_label=label)
    cut = FixedThresholdClassifier(inner, threshold=0.7, pos_label=label, response_method=response)
    if is_tuned:
        cut = TunedThresholdClassifierCV(
            inner, scoring=scoring, response_method=response, cv=2, thresholds=6
        )
    model = GridSearchCV(make_pipeline(StandardScaler(), cut), {}, cv=2).fit(TABLE, LABELS)

    predictor = Predictor(load_model(model), FeatureSpace.fit(list(TABLE), TABLE))
    is_second = model.predict_proba(TABLE)[:, 1] >= predictor.own_threshold(TABLE.to_numpy())

    np.testing.assert_array_equal(model.classes_[is_second * 1], model.predict(TABLE))


class Cautious(LogisticRegression):
    def predict(self, rows):
        return self.classes_[(self.predict_proba(rows)[:, 1] > 0.9) * 1]


FOREST = RandomForestClassifier(5, random_state=0, max_samples=0.1)
AT_THE_END = FixedThresholdClassifier(LogisticRegression(), threshold=0.9)


@pytest.mark.parametrize(
    ("model", "source"),
    [
        (LogisticRegression(), "assumed"),
        (Cautious(), "model"),
        (FixedThresholdClassifier(FOREST, threshold=0.6), "model"),
        (StackingClassifier([("forest", FOREST)], AT_THE_END, cv=2), "model"),
    ],
    ids=["no cut", "in a subclass", "rows on the cut", "in a stack"],
)
def test_the_reported_recall_is_that_of_the_models_own_predict(model, source):
    rows = TABLE.assign(label=LABELS, score=model.fit(TABLE, LABELS).predict_proba(TABLE)[:, 0])
    named = {"label": "label", "score": "score", "positive_label": "bad"}

    result = monitors.run(rows, rows, model=model, params={"robustness": False}, **named)

    recall = (model.predict(TABLE) == "bad")[LABELS == "bad"].mean()
    assert result["recall"] == pytest.approx(recall, abs=1e-4)
    assert result["provenance"]["decision_threshold_source"] == source


def test_catboosts_cut_is_found_at_the_end_of_a_pipeline():
    last = fit_catboost(TABLE, classes_of(SCORE), iterations=2)
    last.set_probability_threshold(0.2)
    scaler = StandardScaler().set_output(transform="pandas").fit(TABLE)

    assert load_model(make_pipeline(scaler, last)).threshold == 0.2


def test_a_newer_xgboost_is_refused_only_if_a_field_would_be_lost(tmp_path):
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(TABLE, SCORE), 2)
    document, path = json.loads(booster.save_raw("json")) | {"version": [9, 1, 0]}, tmp_path / "m"
    check_xgboost(path, json.dumps(document).encode())
    document["learner"]["gradient_booster"]["model"]["tree_weights"] = [0.5, 0.5]
    path.write_text(json.dumps(document))
    both = f"xgboost 9.1.0, and the installed xgboost {xgboost.__version__}"

    with pytest.raises(InputError, match=both):
        load_model(path)

    release = b"".join(b"i" + bytes([int(part)]) for part in xgboost.__version__.split("."))
    newer = pickle.dumps(booster).replace(release, b"i\x09i\x01i\x00")
    path.write_bytes(newer)
    check_pickled_xgboost(path)
    path.write_bytes(newer.replace(b"iteration_indptr", b"iteration_weight"))
    with pytest.raises(InputError, match=both):
        check_pickled_xgboost(path)


@pytest.mark.parametrize(
    ("library", "old", "new", "words"),
    [
        ("CatBoost", b"Branch: tags/v1.", b"Branch: tags/v9.", r"catboost 9\..*catboost 1\."),
        ("LightGBM", b"version=v4", b"version=v9", r"\(v9\).*lightgbm 4\."),
    ],
)
def test_a_booster_in_a_later_format_is_refused(library, old, new, words, tmp_path):
    path = save(library, tmp_path)
    path.write_bytes(path.read_bytes().replace(old, new))

    with pytest.raises(InputError, match=words):
        load_model(path)


def test_a_file_from_a_newer_scikit_learn_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(base, "__version__", "9.1.0")
        skops.io.dump(LogisticRegression().fit(TABLE, LABELS), tmp_path / "model.skops")

    with pytest.raises(InputError, match=f"scikit-learn 9.1.0.*scikit-learn {base.__version__}"):
        load_model(tmp_path / "model.skops")
