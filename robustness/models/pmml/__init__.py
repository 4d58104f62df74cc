"""PMML, read without Java. The XML library is imported when a file is opened."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from robustness.components.registry import MODELS
from robustness.models.levels import MISSING
from robustness.models.sums import MarginSums, SummedModel
from robustness.models.trees import Forest


@MODELS.register_module("PMML", "pmml")
class PMMLModel(SummedModel):
    suffixes = (".pmml", ".xml")
    signature = rb"(\xef\xbb\xbf)?\s*<[?!\w]|\xff\xfe<\0|\xfe\xff\0<"

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        super().__init__(fitted, missing_category)
        self.feature_names, self.feature_count = fitted.names, len(fitted.names)
        self.categorical_positions, self.classes = fitted.categorical_positions, fitted.classes
        self.special_values = fitted.special_values

    @classmethod
    def read(cls, path: Path) -> Any:
        from robustness.models.pmml.document import read_bytes
        from robustness.models.pmml.models import ReadPMML

        return ReadPMML(read_bytes(path))

    @property
    def sums(self) -> MarginSums:
        return self.fitted.sums

    def trees(self, margin: int) -> Forest:
        """A leaf without a score is for rows that no node takes, and `predict` refuses those."""
        forest = super().trees(margin)
        return replace(forest, value=np.nan_to_num(forest.value))

    def known_levels(self, position: int) -> Sequence[Any]:
        return [*self.fitted.levels[position], MISSING]
