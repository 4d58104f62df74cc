"""Searches, wrappers and calibrations come apart into members that predict as the whole does."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from robustness.models.sklearn_steps import members, take_apart
from tests.robustness.references import CALIBRATIONS, classes_of, random_table

TABLE, SCORE = random_table(0, 5)


@pytest.mark.parametrize("method", CALIBRATIONS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("last", [LogisticRegression(), RandomForestClassifier(3, random_state=0)])
def test_the_calibrated_members_mean_is_the_models_prediction(last, classes, method):
    calibrated = CalibratedClassifierCV(make_pipeline(MinMaxScaler(), last), method=method, cv=2)
    model = make_pipeline(StandardScaler(), calibrated).fit(TABLE, classes_of(SCORE, classes))

    found = []
    for (outer, inner), estimator, calibration in members(model):
        respond = "decision_function" if calibration.reads_margins else "predict_proba"
        responses = getattr(estimator, respond)(inner.transform(outer.transform(TABLE * 2)))
        responses = responses.reshape(len(TABLE), -1)
        found.append(calibration(responses[:, -1:] if classes == 2 else responses))

    assert len(found) == 2
    np.testing.assert_allclose(np.mean(found, axis=0), model.predict_proba(TABLE * 2), atol=1e-12)


def test_wrappers_that_hand_predictions_on_are_seen_through():
    search = GridSearchCV(RFE(LogisticRegression()), {"n_features_to_select": [3]}, cv=2)
    model = FixedThresholdClassifier(make_pipeline(StandardScaler(), search), threshold=0.3)
    model.fit(TABLE, classes_of(SCORE))

    (scaler, selector), last, sources = take_apart(model)

    scaled = scaler.transform(TABLE)
    np.testing.assert_array_equal(selector.transform(scaled), scaled[:, sources])
    np.testing.assert_allclose(last.predict_proba(scaled[:, sources]), model.predict_proba(TABLE))
