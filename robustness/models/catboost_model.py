"""CatBoost models."""

from typing import Any

import numpy as np
import pandas as pd

from robustness.models.base import Model, TreeShap
from robustness.registry import MODELS


@MODELS.register_module("CatBoost")
class CatBoostModel(Model):
    suffixes = (".cbm",)
    has_trees = True

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        self.fitted = fitted
        self.missing_category = missing_category
        self.feature_names = tuple(fitted.feature_names_)
        self._categorical = fitted.get_cat_feature_indices()
        self.categorical_features = tuple(self.feature_names[i] for i in self._categorical)
        self.classes = tuple(np.asarray(fitted.classes_).tolist())

    def _pool(self, frame: pd.DataFrame) -> Any:
        from catboost import Pool

        columns = {}
        for position, name in enumerate(frame):
            column = frame[name]
            if position in self._categorical:
                columns[name] = column.astype(object).fillna(self.missing_category).astype(str)
            else:
                columns[name] = column.astype(float)
        return Pool(pd.DataFrame(columns), cat_features=self._categorical, thread_count=1)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        kind = "Probability" if self.classes else "RawFormulaVal"
        outputs = self.fitted.predict(self._pool(frame), prediction_type=kind, thread_count=1)
        return outputs.reshape(len(frame), -1)

    def tree_shap(self, output: int) -> TreeShap:
        return lambda frame: self.fitted.get_feature_importance(
            self._pool(frame), type="ShapValues", thread_count=1
        )
