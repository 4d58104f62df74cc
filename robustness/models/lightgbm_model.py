"""LightGBM models."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from riskmon_core.levels import label_of
from robustness.components.registry import MODELS
from robustness.models.base import (
    LevelsOf,
    Link,
    TreeModel,
    as_outputs,
    require_extra,
    stored_names,
)
from robustness.models.columns import Coder, StoredLevels, to_matrix
from robustness.models.levels import MISSING
from robustness.models.lightgbm_levels import best_columns, evidence, holds_codes
from robustness.models.trees import LEAF, Forest, Tree, check_nodes, set_bits
from robustness.models.trial import try_apart
from robustness.models.versions import too_new

LINKS: dict[str, Link | None] = {
    **dict.fromkeys(("binary", "cross_entropy", "multiclassova"), "logistic"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    "multiclass": "softmax",
    "cross_entropy_lambda": None,
}
# The fields of a split's `decision_type`.
ON_CATEGORY, MISSING_GOES_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8
ZERO = float(np.float32(1e-35))


@MODELS.register_module("LightGBM")
class LightGBMModel(TreeModel):
    suffixes = (".lgb", ".txt")
    signature = rb"(\xef\xbb\xbf)?tree\r?\n"
    package = "lightgbm"

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        booster = fitted if hasattr(fitted, "model_to_string") else fitted.booster_
        super().__init__(booster, missing_category)
        self.feature_names = stored_names(booster.feature_name(), "Column_")
        self.feature_count = booster.num_feature()
        text = booster.model_to_string()
        header, *trees = _blocks(text)
        objective, *options = header.get("objective", "custom").split()
        self._margins = int(header["num_tree_per_iteration"])
        self.link = None if "sqrt" in options else LINKS.get(objective, "identity")
        count = 2 if objective in ("binary", "cross_entropy") else self._margins
        self.classes = tuple(range(count)) if count > 1 else ()
        if hasattr(fitted, "classes_"):
            if objective == "custom":
                raise InputError(
                    "A LightGBM classifier with its own objective gives no probabilities. "
                    "Wrap it in an object whose predict_proba does."
                )
            self.classes = tuple(fitted.classes_.tolist())
        # Raw scores leave out the sigmoid's slope, and a random forest's averaging.
        self.margin_scale = float(
            dict(one.partition(":")[::2] for one in options).get("sigmoid", 1)
        )
        if "average_output" in header:
            self.margin_scale /= len(trees) // self._margins
        self.has_trees = bool(trees) and all(tree.get("is_linear") != "1" for tree in trees)
        # What a zero stands for in each column: with `zero_as_missing`, NaN.
        self._zeros = np.zeros(booster.num_feature())
        for tree in trees:
            kinds = _array(tree, "decision_type") & (ZERO_IS_MISSING | ON_CATEGORY)
            self._zeros[_array(tree, "split_feature")[kinds == ZERO_IS_MISSING]] = np.nan

        declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", text, re.MULTILINE)
        self._ranges = ranges = header["feature_infos"].split()
        listed = {at for at, one in enumerate(ranges) if one != "none" and one[0] != "["}
        self.categorical_positions = tuple(
            sorted(listed.union(map(int, declared[1].split(",")) if declared else ()))
        )
        self._stored = [StoredLevels(levels) for levels in booster.pandas_categorical or ()]
        self._placed: dict[int, StoredLevels] = {}
        """The same by column, once the data has shown which."""

    @classmethod
    def read(cls, path: Path) -> Any:
        require_extra("lightgbm")
        text = path.read_text(encoding="utf-8-sig")
        # LightGBM reads a file that ends early as a smaller model, or one without level names.
        if not re.search(r"end of parameters\s+(pandas_categorical:.*(\]|null)\s*)?$", text):
            raise InputError(f"The model file {path} is damaged: it ends early. Copy it again.")
        # It writes where a feature's number points, without a check and not always with a crash.
        header, *trees = _blocks(text)
        for tree in map(_tree, trees):
            check_nodes(tree.children, tree.column, int(header["max_feature_idx"]) + 1)
        booster = try_apart("lightgbm", path)
        # LightGBM reads a file of any version, and passes over the fields that it does not know.
        kept = _blocks(booster.model_to_string(num_iteration=1))
        is_later = header.get("version", "") > kept[0]["version"]
        if is_later or (trees and set(trees[0]) - set(kept[1]) - {"0"}):
            raise too_new(path, "lightgbm", f"in a later format ({header.get('version')})")
        return booster

    def find_categories(self, levels_of: LevelsOf) -> None:
        if self._placed or not self._stored or not self.feature_names:
            return
        fit = np.full((len(self._stored), len(self._ranges)), -np.inf)
        known = [set(map(label_of, stored.levels)) for stored in self._stored]
        for at, (name, info) in enumerate(zip(self.feature_names, self._ranges, strict=True)):
            possible = [
                n for n, one in enumerate(self._stored) if holds_codes(info, len(one.levels))
            ]
            if not possible:
                continue
            labels, is_declared = levels_of(name) or (set(), False)
            # The values decide. Where they fit alike, a declared type does, and then the model's.
            lean = 1e-3 * is_declared + 1e-6 * (at in self.categorical_positions)
            for number in possible:
                fit[number, at] = evidence(labels, known[number], info) + lean
        choices = best_columns(fit)
        for stored, *columns in zip(self._stored, *choices, strict=True) if choices else ():
            if len(set(columns)) > 1 and stored.levels != list(range(len(stored.levels))):
                first, second = (self.feature_names[at] for at in columns)
                raise InputError(
                    f"The LightGBM model stores levels that fit both {first!r} and {second!r}. "
                    "Declare as categorical the columns that had the type category in training."
                )
        self._placed = dict(zip(choices[0], self._stored, strict=True)) if choices else {}
        self.categorical_positions = tuple(sorted({*self.categorical_positions, *self._placed}))

    def known_levels(self, position: int) -> list[Any]:
        stored = self._stored
        if self._placed:
            stored = [self._placed[position]] if position in self._placed else []
        return [*(level for one in stored for level in one.levels), MISSING]

    def library_column(self, position: int, column: pd.Series) -> Any:
        has_levels = position in self._placed if self._placed else self._stored
        return column if has_levels else column.to_numpy(float)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return as_outputs(self._predict(frame), self)

    def margins(self, frame: pd.DataFrame) -> np.ndarray:
        return self._predict(frame, raw_score=True).reshape(len(frame), -1) * self.margin_scale

    def trees(self, margin: int) -> Forest:
        blocks = _blocks(self.fitted.model_to_string())[1:][margin :: self._margins]
        return Forest.of([_tree(block, self.margin_scale) for block in blocks])

    def tree_inputs(self, frame: pd.DataFrame) -> np.ndarray:
        inputs = to_matrix(frame, self._coders(frame))
        return np.where(np.abs(inputs) <= ZERO, self._zeros, inputs)

    def _predict(self, frame: pd.DataFrame, **options: bool) -> np.ndarray:
        inputs = np.ascontiguousarray(to_matrix(frame, self._coders(frame)))
        return self.fitted.predict(inputs, num_threads=1, **options)

    def _coders(self, frame: pd.DataFrame) -> dict[int, Coder]:
        """At the end of a pipeline, the frame's own types say which columns have the levels."""
        if self._placed:
            return dict(self._placed)
        typed = [at for at, dtype in enumerate(frame.dtypes) if dtype == "category"]
        texts = [at for at in typed if frame.dtypes.iloc[at].categories.dtype == object]
        for positions in (typed, self.categorical_positions, texts):
            if len(positions) == len(self._stored) or not self._stored:
                return dict(zip(positions, self._stored, strict=False))
        raise InputError(
            f"The LightGBM model was trained on {len(self._stored)} columns of type category, and "
            f"the data has {len(typed)}. Mark exactly those columns as categorical."
        )


def _blocks(text: str) -> list[dict[str, str]]:
    """The header's fields, then each tree's."""
    return [
        dict(line.partition("=")[::2] for line in block.splitlines())
        for block in text.partition("\nend of trees")[0].split("\nTree=")
    ]


def _array(block: dict[str, str], name: str, dtype: type = np.int64) -> np.ndarray:
    return np.array(block.get(name, "").split(), dtype=dtype)


def _tree(block: dict[str, str], scale: float = 1.0) -> Tree:
    """Inner nodes, then leaves. LightGBM numbers leaf n as the child ~n."""
    values, kinds = _array(block, "leaf_value", float), _array(block, "decision_type")
    threshold = _array(block, "threshold", float)
    children = np.column_stack([_array(block, "left_child"), _array(block, "right_child")])
    children = np.where(children < 0, len(children) + ~children, children)
    # Without a rule for missing values, NaN counts as 0.
    has_rule = kinds & (NAN_IS_MISSING | ZERO_IS_MISSING)
    if_missing = np.where(has_rule, kinds & MISSING_GOES_LEFT == 0, threshold < 0)
    words, bounds = _array(block, "cat_threshold", np.uint32), _array(block, "cat_boundaries")
    categories = {}
    for node in np.flatnonzero(kinds & ON_CATEGORY).tolist():
        start, end = bounds[int(threshold[node])], bounds[int(threshold[node]) + 1]
        categories[node] = set_bits(words[start:end])
        children[node], if_missing[node] = children[node, ::-1], False  # members go left
    leaves, counts = np.zeros(len(values), dtype=np.int64), _array(block, "leaf_count")
    return Tree(
        children=np.vstack([children, np.full((len(values), 2), LEAF)]),
        column=np.append(_array(block, "split_feature"), leaves),
        threshold=np.append(threshold, leaves),
        if_missing=np.append(if_missing, leaves).astype(bool),
        value=np.append(np.zeros(len(kinds)), values * scale),
        cover=np.append(_array(block, "internal_count"), counts if len(kinds) else 1),
        categories=categories,
    )
