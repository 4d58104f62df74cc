"""ONNX, predicted by onnxruntime. Both libraries are imported when a file is opened."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustness.components.registry import MODELS
from robustness.models.base import Model, as_outputs, require_extra
from robustness.models.calibration import apply_link, log_odds
from robustness.models.sums import MarginSums, SummedModel


@MODELS.register_module("ONNX", "onnx")
class ONNXModel(SummedModel):
    suffixes = (".onnx",)
    # The format's version is the first field, and one of the model's own follows.
    signature = rb"\x08[\x01-\x40][\x12\x1a\x22\x28\x32\x3a\x42]"

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        super().__init__(fitted.with_missing_category(missing_category), missing_category)
        self.feature_names, self.feature_count = fitted.names, len(fitted.feature_inputs)
        self.categorical_positions, self.classes = tuple(fitted.levels), fitted.classes

    @classmethod
    def read(cls, path: Path) -> Any:
        require_extra("onnx")
        from robustness.models.onnx.sums import ReadONNX

        return ReadONNX.of(path)

    @property
    def sums(self) -> MarginSums | None:
        return self.fitted.sums

    def known_levels(self, position: int) -> Sequence[Any]:
        return self.fitted.levels.get(position, ())

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return as_outputs(self.fitted.scores(frame), self)

    def predict_with_offset(self, frame: pd.DataFrame, offsets: np.ndarray) -> np.ndarray:
        """From onnxruntime's own scores, since nothing would check our reading of the trees."""
        if self.link not in ("logistic", "exp") and (self.classes or self.link != "identity"):
            return Model.predict_with_offset(self, frame, offsets)
        undo: Any = {"logistic": log_odds, "exp": np.log}.get(self.link or "", np.asarray)
        return as_outputs(apply_link(self.link, undo(self.predict(frame)[:, -1]) + offsets), self)

    def as_classifier(self, frame: pd.DataFrame, classes: Sequence[Any] | None) -> Model:
        """A network may end in one sigmoid, with no word of its classes."""
        if self.classes or len(classes or ()) != 2 or not self.fitted.ends_in_sigmoid:
            return super().as_classifier(frame, classes)
        classifier = copy(self)
        classifier.classes = (0, 1)
        return classifier
