"""The cut-off that an estimator stores, wherever it sits and whichever class it belongs to."""

from copy import copy
from typing import Any

from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from robustness.models.calibration import logistic
from robustness.models.loading import architecture_of
from robustness.models.sklearn_wrappers import inner_estimator, unwrap

GIVE_LOG_ODDS = (LogisticRegression, GradientBoostingClassifier, HistGradientBoostingClassifier)


def stored_threshold(fitted: Any) -> float | None:
    """As a probability of the second class. The outermost cut is the one that decides."""
    while not isinstance(fitted, FixedThresholdClassifier | TunedThresholdClassifierCV):
        if (inner := inner_estimator(fitted)) is None:
            kind = architecture_of(fitted)
            return kind(fitted).threshold if kind.package == "catboost" else None
        fitted = inner
    cut = getattr(fitted, "best_threshold_", getattr(fitted, "threshold", "auto"))
    if isinstance(cut, str):
        return None
    is_of_second = _is_second_at_a_half(fitted) == (cut <= 0.5)
    if fitted.response_method == "decision_function":
        last = unwrap(inner_estimator(fitted))[1]
        if not isinstance(last, GIVE_LOG_ODDS):
            return None
        cut = logistic(cut * (2.0 if getattr(last, "loss", "") == "exponential" else 1.0))
    return float(cut if is_of_second else 1 - cut)


def _is_second_at_a_half(fitted: Any) -> bool:
    """What it decides for a response of 0.5. A tuned cut keeps its class in a private scorer."""
    classes, probe = fitted.classes_, copy(fitted)
    probe.estimator_ = DummyClassifier(strategy="uniform").fit([[0], [0]], classes)
    probe.response_method = "predict_proba"
    return bool(probe.predict([[0]])[0] == classes[1])
