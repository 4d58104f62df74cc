"""Looking through scikit-learn's pipelines, searches and other wrappers."""

from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from robustness.models.calibration import is_misread


def unwrap(fitted: Any) -> tuple[list[Any], Any]:
    """The transformers and the last estimator, through all that only hands predictions on."""
    steps: list[Any] = []
    while True:
        if type(fitted).__name__ == "FrozenEstimator":  # by name, as scikit-learn 1.5 has none
            fitted = fitted.estimator
        elif isinstance(fitted, Pipeline):
            # A resampler acts in training only.
            steps += [step for _, step in fitted.steps[:-1] if hasattr(step, "transform")]
            fitted = fitted.steps[-1][1]
        elif hasattr(fitted, "best_estimator_"):
            fitted = fitted.best_estimator_
        elif isinstance(fitted, FixedThresholdClassifier | TunedThresholdClassifierCV):
            fitted = getattr(fitted, "estimator_", fitted.estimator)
        elif isinstance(fitted, RFE):
            steps.append(fitted)
            fitted = fitted.estimator_
        else:
            return steps, fitted


def has_misread_calibration(fitted: Any, saved_version: str) -> bool:
    last = unwrap(fitted)[1]
    folds = last.calibrated_classifiers_ if isinstance(last, CalibratedClassifierCV) else []
    return any(is_misread(fold, unwrap(fold.estimator)[1], saved_version) for fold in folds)
