"""CatBoost models."""

import json
import re
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from riskmon_core.levels import label_of
from robustness.components.registry import MODELS
from robustness.models.base import TreeModel, TreeShap, refuse_several_targets, stored_names
from robustness.models.catboost_export import Export, export, reloaded, signed
from robustness.models.columns import to_float32, to_matrix
from robustness.models.levels import (
    MISSING,
    MISSING_WORDS,
    NONE,
    RawLevels,
    match_levels,
    typed_levels,
)
from robustness.models.trees import Forest, ObliviousTrees
from robustness.models.trial import try_apart
from robustness.models.versions import is_newer, too_new


@MODELS.register_module("CatBoost")
class CatBoostModel(TreeModel):
    suffixes = (".cbm",)
    signature = rb"CBM1"
    package = "catboost"

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        super().__init__(fitted, missing_category)
        if not fitted.is_fitted():
            raise InputError("The CatBoost model is not fitted. Call its fit method first.")
        if fitted.get_text_feature_indices() or fitted.get_embedding_feature_indices():
            raise InputError(
                "The CatBoost model has text or embedding features, which cannot be perturbed. "
                "Give a model of numerical and categorical features."
            )
        self._names = list(fitted.feature_names_)
        self.feature_names = stored_names(self._names, "")
        self.feature_count = len(self._names)
        self.categorical_positions = tuple(fitted.get_cat_feature_indices())
        loss = _loss(fitted)
        self.classes = tuple(np.asarray(fitted.classes_).tolist())
        if not self.classes and loss in ("Logloss", "CrossEntropy"):
            self.classes = (0, 1)
        # This loss predicts the value, then its variance.
        self._n_margins = 1 if loss == "RMSEWithUncertainty" else None
        margins = self._n_margins or np.size(fitted.get_scale_and_bias()[1])
        if loss in ("MultiLogloss", "MultiCrossEntropy") or (margins > 1 and not self.classes):
            raise refuse_several_targets()
        if not self.classes:
            self.link = "exp" if loss in ("Poisson", "Tweedie") else "identity"
        elif loss == "MultiClass" or (len(self.classes) > 2 and loss != "MultiClassOneVsAll"):
            self.link = "softmax"
        else:
            self.link = "logistic"
        cut = float(fitted.get_metadata().get("binclass_probability_threshold", 0.5))
        self.threshold = cut if self.task == "binary" and cut != 0.5 else None
        self._spellings: dict[tuple[int, type, Any], str] = {}
        self._hashes: dict[str, int] = {}

    @classmethod
    def read(cls, path: Path) -> Any:
        tag = re.search(rb"Branch: tags/v([\d.]+)", path.read_bytes())
        if tag and is_newer(tag[1].decode(), "catboost"):
            raise too_new(path, "catboost", tag[1].decode())
        return try_apart("catboost", path)

    def levels_as_trained(self, position: int, tables: Sequence[RawLevels]) -> list[list[Any]]:
        """CatBoost stores hashes, so it is asked about each likely text. See also `_spell`."""
        if position not in self.categorical_positions:
            return super().levels_as_trained(position, tables)
        texts = dict.fromkeys((self.missing_category, *MISSING_WORDS))
        for table, typed in zip(tables, typed_levels(tables), strict=True):
            for level, value in zip(table.levels, typed, strict=True):
                if isinstance(value, str):
                    texts |= dict.fromkeys((level, *_spellings(label_of(value))))
                elif isinstance(level, str) and level not in (NONE, *_spellings(value)):
                    texts[level] = None
        hashes = zip(texts, self._hash(list(texts)), strict=True)
        known: list[Any] = [text for text, one in hashes if one in self._known_hashes[position]]
        if self.missing_category in known or self.missing_category != "nan":
            known = [
                MISSING,
                *(text for text in known if text != "nan" or text != self.missing_category),
            ]
        return match_levels(tables, known)

    def library_column(self, position: int, column: pd.Series) -> Any:
        texts = self._spell(position, column.cat.categories.tolist())
        return np.array(texts, dtype=object)[column.cat.codes]

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        if self.classes:
            return self._predict(frame, "Probability")
        return self._predict(frame, "Exponent" if self.link == "exp" else "RawFormulaVal")

    def margins(self, frame: pd.DataFrame) -> np.ndarray:
        return self._predict(frame, "RawFormulaVal")

    def trees(self, margin: int) -> Forest | ObliviousTrees | None:
        return self._export.trees(margin)

    def tree_inputs(self, frame: pd.DataFrame) -> np.ndarray:
        def hashes(position: int, levels: list[Any]) -> list[int]:
            return self._hash(self._spell(position, levels))

        matrix = to_matrix(frame, {at: partial(hashes, at) for at in self.categorical_positions})
        is_hash = np.isin(np.arange(matrix.shape[1]), self.categorical_positions)
        return np.where(is_hash, matrix, to_float32(matrix))

    def own_tree_shap(self) -> TreeShap | None:
        from robustness.models.catboost_shap import LeafShap

        if self._export.is_forest:
            return None
        if LeafShap.suits(self._export):
            table = LeafShap(self._export, len(self._names))
            return lambda frame: table.values(
                self.fitted.calc_leaf_indexes(self._pool(frame), thread_count=1)
            )[:, : self._n_margins]
        # CatBoost's values for other trees add up to the prediction only after this round trip.
        fitted = self.fitted if self._export.is_oblivious else reloaded(self.fitted)
        return lambda frame: fitted.get_feature_importance(
            self._pool(frame), type="ShapValues", thread_count=1
        ).reshape(len(frame), -1, len(self._names) + 1)[:, : self._n_margins]

    def _predict(self, frame: pd.DataFrame, kind: str) -> np.ndarray:
        outputs = self.fitted.predict(self._pool(frame), prediction_type=kind, thread_count=1)
        return outputs.reshape(len(frame), -1)[:, : self._n_margins]

    def _pool(self, frame: pd.DataFrame) -> Any:
        from catboost import Pool

        texts: dict[int, np.ndarray] = {}

        def codes(position: int, levels: list[Any]) -> np.ndarray:
            spelt = np.array(self._spell(position, levels), dtype=object)
            numbers, texts[position] = pd.factorize(spelt)
            return numbers

        matrix = to_matrix(frame, {at: partial(codes, at) for at in self.categorical_positions})
        if not texts:
            return Pool(to_float32(matrix), thread_count=1)
        columns = {
            name: pd.Categorical.from_codes(column.astype(np.int32), texts[at], validate=False)
            if at in texts
            else to_float32(column)
            for at, (name, column) in enumerate(zip(self._names, matrix.T, strict=True))
        }
        return Pool(pd.DataFrame(columns, copy=False), cat_features=list(texts), thread_count=1)

    @cached_property
    def _export(self) -> Export:
        return Export(export(self.fitted))

    @cached_property
    def _known_hashes(self) -> dict[int, set[int]]:
        return self._export.known_hashes()

    @cached_property
    def _stump(self) -> Any:
        """A copy that is quick to export."""
        stump = self.fitted.copy()
        if self._export.is_oblivious:  # others cannot be cut
            stump.shrink(1)
        return stump

    def _spell(self, position: int, levels: list[Any]) -> list[str]:
        """The text that each level had in training, and the text for missing.

        CatBoost keeps only hashes of texts, and a file does not say whether its 1 was "1" or "1.0"
        there. So a number takes the first of its likely spellings that the model knows.
        """
        keys = [(position, type(level), level) for level in levels]
        options = {
            key: [key[2]] if isinstance(key[2], str) else _spellings(key[2])
            for key in keys
            if key not in self._spellings
        }
        self._hash([text for texts in options.values() for text in texts])
        for key, texts in options.items():
            known = self._known_hashes[position]
            self._spellings[key] = next(
                (one for one in texts if self._hashes[one] in known), texts[0]
            )
        return [*(self._spellings[key] for key in keys), self.missing_category]

    def _hash(self, texts: list[str]) -> list[int]:
        """CatBoost's hash of each text, which only an export reveals."""
        from catboost import Pool

        if new := list({text: None for text in texts if text not in self._hashes}):
            columns = {
                name: new if at in self.categorical_positions else np.zeros(len(new), np.float32)
                for at, name in enumerate(self._names)
            }
            positions = list(self.categorical_positions)
            pool = Pool(pd.DataFrame(columns), cat_features=positions, thread_count=1)
            listed = export(self._stump, pool)["features_info"]["cat_features_hash"]
            found = {one["value"]: signed(one["hash"]) for one in listed}
            # Of two texts with one hash, the export lists only one.
            for text in new:
                self._hashes[text] = found[text] if text in found else self._hash([text])[0]
        return [self._hashes[text] for text in texts]


def _loss(fitted: Any) -> str:
    """Empty for a sum of models, which predicts its raw value or its classes' probabilities."""
    params = json.loads(dict(fitted.get_metadata()).get("params") or "{}")
    return params.get("loss_function", {}).get("type", "")


def _spellings(level: Any) -> list[str]:
    if isinstance(level, float) and level.is_integer():
        level = int(level)
    text = str(int(level) if isinstance(level, bool) else level)
    if isinstance(level, bool) or text in ("True", "False"):
        word = str(level)
        return [text, word, word.lower(), word.upper(), str(int(word == "True"))]
    return [text, f"{text}.0" if text.lstrip("-").isdecimal() else f"{text} ", f" {text}"]
