"""The cut-off that an estimator stores, wherever it sits and whichever class it belongs to."""

from copy import copy
from typing import Any

from sklearn.dummy import DummyClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from robustness.models.loading import architecture_of
from robustness.models.sklearn_wrappers import inner_estimator


def stored_threshold(fitted: Any) -> float | None:
    """As a probability of the second class. The outermost cut is the one that decides."""
    while not isinstance(fitted, FixedThresholdClassifier | TunedThresholdClassifierCV):
        if (inner := inner_estimator(fitted)) is None:
            kind = architecture_of(fitted)
            return kind(fitted).threshold if kind.package == "catboost" else None
        fitted = inner
    cut = getattr(fitted, "best_threshold_", getattr(fitted, "threshold", "auto"))
    if isinstance(cut, str) or fitted.response_method == "decision_function":
        return None
    is_of_second = _is_second_at_a_half(fitted) == (cut <= 0.5)
    return float(cut if is_of_second else 1 - cut)


def _is_second_at_a_half(fitted: Any) -> bool:
    """What it decides for a response of 0.5. A tuned cut keeps its class in a private scorer."""
    classes, probe = fitted.classes_, copy(fitted)
    probe.estimator_ = DummyClassifier(strategy="uniform").fit([[0], [0]], classes)
    return bool(probe.predict([[0]])[0] == classes[1])
