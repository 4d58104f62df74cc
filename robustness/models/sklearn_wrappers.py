"""Looking through scikit-learn's pipelines, searches and other wrappers."""

from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from robustness.models.calibration import calibrates_probabilities
from robustness.models.sklearn_parts import is_built_in


def inner_estimator(fitted: Any) -> Any:
    """The estimator to which a wrapper hands its rows on, or None."""
    if isinstance(fitted, FrozenEstimator):
        return fitted.estimator
    if isinstance(fitted, Pipeline):
        return fitted.steps[-1][1]
    if isinstance(fitted, FixedThresholdClassifier | TunedThresholdClassifierCV | RFE):
        return getattr(fitted, "estimator_", fitted.estimator)
    return getattr(fitted, "best_estimator_", None)


def unwrap(fitted: Any) -> tuple[list[Any], Any]:
    """The transformers and the last estimator, through all that only hands predictions on."""
    steps: list[Any] = []
    while is_built_in(fitted) or type(fitted).__module__ == "imblearn.pipeline":
        if (inner := inner_estimator(fitted)) is None:
            break
        if isinstance(fitted, Pipeline):
            # A resampler acts in training only.
            steps += [step for _, step in fitted.steps[:-1] if hasattr(step, "transform")]
        elif isinstance(fitted, RFE):
            steps.append(fitted)
        fitted = inner
    return steps, fitted


def has_misread_calibration(fitted: Any, saved_version: str) -> bool:
    """Whether its curves were fitted on other responses than the installed version gives them."""
    calibrated = unwrap(fitted)[1]
    is_across = calibrates_probabilities(saved_version) != calibrates_probabilities()
    if not is_across or not isinstance(calibrated, CalibratedClassifierCV):
        return False
    last = unwrap(calibrated.calibrated_classifiers_[0].estimator)[1]
    if not hasattr(last, "predict_proba"):
        return False
    if calibrated.method == "isotonic":
        return hasattr(last, "decision_function")
    margin_is_log_odds = isinstance(last, LogisticRegression) and len(calibrated.classes_) == 2
    return not (calibrated.method == "sigmoid" and margin_is_log_odds)
