"""Models whose first layer is a sum of one term for each feature: linear ones and networks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from robustness.models.calibration import (
    Calibration,
    Link,
    Sigmoid,
    apply_link,
    class_shares,
    logistic,
)

Layer = tuple[np.ndarray, np.ndarray]
"""Weights (inputs, outputs) and biases."""


@dataclass(frozen=True, eq=False)
class Additive:
    """`columns(rows) @ weights + bias` are the units of the first layer.

    In a linear model they are the margins. In a network `layers` make the margins of them.
    """

    columns: Callable[[pd.DataFrame], Any]
    """Gives a dense or sparse matrix, in which each column is made from one feature."""
    sources: np.ndarray
    """That feature's position, where -1 is the last."""
    weights: np.ndarray
    bias: np.ndarray
    link: Link | Callable[[np.ndarray], np.ndarray]
    """With several margins, `logistic` is each class against the rest. A function works on each
    margin alone, and gives a regression's value or a binary model's second class."""
    is_classifier: bool
    activation: Literal["relu", "logistic"] = "relu"
    layers: tuple[Layer, ...] = ()
    calibration: Calibration | None = None

    def calibrated(self, calibration: Calibration | None) -> "Additive":
        """A sigmoid or a temperature rescales a linear model's margins, and so its weights."""
        if not calibration:
            return self
        n_margins = len(self.layers[-1][1] if self.layers else self.bias)
        calibration = calibration.behind(self.link, n_margins)
        if self.layers or not calibration.reads_margins:
            return replace(self, calibration=calibration)
        if not calibration.curves:
            beta = calibration.inverse_temperature
            return replace(self, weights=self.weights * beta, bias=self.bias * beta, link="softmax")
        sigmoids = [curve for curve in calibration.curves if isinstance(curve, Sigmoid)]
        if not sigmoids:
            return replace(self, calibration=calibration)
        slopes, offsets = np.array([(one.slope, one.offset) for one in sigmoids]).T
        weights, bias = self.weights * slopes, self.bias * slopes + offsets
        return replace(self, weights=weights, bias=bias, link="logistic")

    def with_offset(self) -> "Additive":
        """A linear model of one margin, to which one more feature, the last, is added."""

        def columns(frame: pd.DataFrame) -> Any:
            from scipy import sparse

            parts = self.columns(frame.iloc[:, :-1]), frame.iloc[:, -1:].to_numpy(float)
            return sparse.hstack(list(map(sparse.coo_array, parts)))

        weights = np.vstack([self.weights, [1.0]])
        return replace(self, columns=columns, sources=np.append(self.sources, -1), weights=weights)

    def terms(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows, features, units). Unlike BLAS, a sparse product adds each row's in one order."""
        from scipy import sparse

        rows, features = frame.shape
        cells = sparse.coo_array(self.columns(frame))
        places = cells.row.astype(np.intp) * features + self.sources[cells.col] % features
        by_feature = sparse.csr_array(
            (cells.data.astype(float), (places, cells.col)), (rows * features, len(self.sources))
        )
        return (by_feature @ self.weights).reshape(rows, features, -1)

    def margins(self, units: np.ndarray) -> np.ndarray:
        """From (..., rows, units)."""
        for weights, bias in self.layers:
            active = np.maximum(units, 0) if self.activation == "relu" else logistic(units)
            units = active @ weights + bias
        return units

    def outputs(self, margins: np.ndarray) -> np.ndarray:
        """From (..., margins) to each class's probability, or the one value."""
        if self.calibration and self.calibration.reads_margins:
            return self.calibration(margins)
        if self.calibration and self.calibration.takes_logs:
            margins = margins.astype(float)  # single precision would lose 1 - p
        responses = self.link(margins) if callable(self.link) else apply_link(self.link, margins)
        if not self.is_classifier:
            return responses
        if self.calibration:
            return self.calibration(responses)
        return responses if self.link == "softmax" else class_shares(responses)


def exactly_summable(terms: np.ndarray) -> np.ndarray:
    """Round (rows, features, units) in their last bit or so, so that no sum of features rounds.

    A product with a matrix of 0 and 1 then has the same bits for any BLAS, batch and thread count.
    """
    _, exponents = np.frexp(np.abs(terms).max(axis=1, keepdims=True) * terms.shape[1])
    return np.ldexp(np.rint(np.ldexp(terms, 53 - exponents)), exponents - 53)
