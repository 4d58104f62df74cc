"""From margins to probabilities: links, and the curves of a `CalibratedClassifierCV`'s folds."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from robustness.models.versions import release

Link = Literal["identity", "logistic", "softmax", "exp"]
# What scikit-learn adds to a probability before temperature scaling takes its logarithm.
LOG_GUARD = 1e-12
# From this release on, calibrators prefer `predict_proba`, and all but isotonic ones take its logs.
CALIBRATES_PROBABILITIES_FROM = (1, 10)
MAX_TRACE_ERROR = 5e-8
_EPSILON, _ROUNDING = np.finfo(float).eps, 1e-13


def logistic(margins: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-margins))


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    return _floored_log(probabilities) - _floored_log(1 - probabilities)


def _floored_log(probabilities: np.ndarray) -> np.ndarray:
    """With scikit-learn's floor. Our sum of a forest's leaves may miss its exact 0 by a hair."""
    return np.log(np.where(probabilities < _ROUNDING, _EPSILON, probabilities))


def softmax(margins: np.ndarray) -> np.ndarray:
    powers = np.exp(margins - margins.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def apply_link(link: Link | None, margins: np.ndarray) -> np.ndarray:
    links: dict[Any, Any] = {"logistic": logistic, "softmax": softmax, "exp": np.exp}
    return links.get(link, np.asarray)(margins)


def class_shares(scores: np.ndarray) -> np.ndarray:
    """Probabilities from the second class's alone, or from each class's score against the rest."""
    if scores.shape[-1] == 1:
        return _by_class([1 - scores[..., 0], scores[..., 0]])
    total = scores.sum(axis=-1, keepdims=True)
    even = np.full_like(scores, 1 / scores.shape[-1])
    return np.divide(scores, total, out=even, where=total != 0)


def _by_class(columns: list[np.ndarray]) -> np.ndarray:
    """Classes are the last axis, but lie apart in memory: NumPy is slow along short runs."""
    return np.moveaxis(np.stack(columns), 0, -1)


@dataclass(frozen=True)
class Sigmoid:
    """Platt scaling: the logistic function of `slope * response + offset`."""

    slope: float
    offset: float

    def __call__(self, responses: np.ndarray) -> np.ndarray:
        return logistic(self.slope * responses + self.offset)


@dataclass(frozen=True, eq=False)
class Isotonic:
    """Straight between its knots, and flat beyond them."""

    knots: np.ndarray
    heights: np.ndarray

    @property
    def slopes(self) -> np.ndarray:
        """After each knot."""
        return np.append(np.diff(self.heights) / np.diff(self.knots), 0.0)

    def __call__(self, responses: np.ndarray) -> np.ndarray:
        return np.interp(responses, self.knots, self.heights)

    def over_log_odds(self) -> "Isotonic":
        """This curve of a probability, traced through enough knots to take its log-odds."""
        ends = log_odds(self.knots)
        middle = np.clip(0.5, self.knots[:-1], self.knots[1:])
        bend = self.slopes[:-1] * middle * (1 - middle)
        pieces = np.ceil(np.diff(ends) * np.sqrt(bend / (8 * MAX_TRACE_ERROR))).astype(int)
        knots = np.unique(np.concatenate([ends, *map(np.linspace, ends, ends[1:], pieces + 1)]))
        return Isotonic(knots, self(logistic(knots)))


@dataclass(frozen=True, eq=False)
class Calibration:
    """One fold's. Its responses are (..., classes), or (..., 1) for the second of two classes."""

    reads_margins: bool
    """Whether the responses are those of `decision_function`, or else of `predict_proba`."""
    curves: tuple[Sigmoid | Isotonic, ...] = ()
    """One for each response. Temperature scaling has none, unless it comes down to a sigmoid."""
    inverse_temperature: float = 1.0
    takes_logs: bool = False
    """Whether the sigmoids get the probabilities' log-odds, and a temperature their plain logs."""

    @classmethod
    def of(cls, fold: Any) -> "Calibration | None":
        """From one of `calibrated_classifiers_`. None if it lacks a class or its method is new."""
        if len(fold.estimator.classes_) != len(fold.classes):
            return None
        takes_logs = calibrates_probabilities() and hasattr(fold.estimator, "predict_proba")
        reads_margins = hasattr(fold.estimator, "decision_function") and not takes_logs
        fitted = fold.calibrators
        if fold.method == "sigmoid":
            sigmoids = tuple(Sigmoid(-float(c.a_), -float(c.b_)) for c in fitted)
            return cls(reads_margins, sigmoids, takes_logs=takes_logs)
        if fold.method == "isotonic":
            points = [np.array([c.X_thresholds_, c.y_thresholds_], dtype=float) for c in fitted]
            return cls(reads_margins, tuple(Isotonic(*pair) for pair in points))
        if fold.method != "temperature":
            return None
        beta = float(fitted[0].beta_)
        if reads_margins and len(fold.classes) == 2:  # the softmax of a margin and its negative
            return cls(True, (Sigmoid(2 * beta, 0.0),))
        if takes_logs and len(fold.classes) == 2:
            return cls(False, (Sigmoid(beta, 0.0),), takes_logs=True)
        return cls(reads_margins, (), beta, takes_logs)

    def behind(self, link: Any, n_margins: int) -> "Calibration":
        """The same on a model's margins, where taking logs only undoes its link."""
        is_undone = link == "logistic" and n_margins == 1 if self.curves else link == "softmax"
        if self.takes_logs and is_undone:
            return replace(self, reads_margins=True, takes_logs=False)
        return self

    def __call__(self, responses: np.ndarray) -> np.ndarray:
        """Every class's probability."""
        if self.takes_logs:
            responses = (log_odds if self.curves else _floored_log)(responses)
        elif not self.curves and not self.reads_margins:
            responses = np.log(class_shares(responses) + LOG_GUARD)
        if self.curves:
            scores = [curve(responses[..., at]) for at, curve in enumerate(self.curves)]
            return class_shares(_by_class(scores))
        return softmax(self.inverse_temperature * responses)


def calibrates_probabilities(version: str | None = None) -> bool:
    """By default, the installed scikit-learn."""
    import sklearn

    return release(version or sklearn.__version__) >= CALIBRATES_PROBABILITIES_FROM
