"""What the explainers need of a model."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

Task = Literal["binary", "multiclass", "regression"]
TreeShap = Callable[[pd.DataFrame], np.ndarray]


class Model:
    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    feature_names: tuple[str, ...] | None = None
    categorical_features: tuple[str, ...] = ()
    classes: tuple[Any, ...] = ()
    has_trees: bool = False

    @property
    def task(self) -> Task:
        if not self.classes:
            return "regression"
        return "binary" if len(self.classes) == 2 else "multiclass"

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError
