"""XGBoost models."""

import json
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from robustness.components.registry import MODELS
from robustness.models.base import (
    Link,
    Model,
    TreeModel,
    apply_link,
    as_outputs,
    refuse_several_targets,
    require_extra,
)
from robustness.models.columns import Coder, StoredLevels, to_float32, to_matrix
from robustness.models.levels import MISSING, RawLevels, match_levels
from robustness.models.trees import Forest, Tree, check_nodes
from robustness.models.trial import try_apart
from robustness.models.versions import check_xgboost, is_newer, too_new, xgboost_release
from robustness.models.xgboost_codes import training_codes

LINKS: dict[str, Link] = {
    **dict.fromkeys(("binary:logistic", "binary:logitraw", "reg:logistic"), "logistic"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(("survival:cox", "survival:aft"), "exp"),
}


@MODELS.register_module("XGBoost")
class XGBoostModel(TreeModel):
    suffixes = (".ubj", ".json")
    signature = rb'\{(\s*"|L\x00{7}\x07)learner'
    package = "xgboost"

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        booster = fitted.get_booster() if hasattr(fitted, "get_booster") else fitted
        # XGBoost's estimators stop at the round that early stopping chose, and mark their files.
        # A bare Booster predicts with all its trees.
        is_estimator = booster is not fitted or booster.attr("scikit_learn") is not None
        best = booster.attr("best_iteration")
        ways = [booster.copy()]
        # A linear booster keeps only its last round.
        kind = json.loads(booster.save_config())["learner"]["gradient_booster"]["name"]
        if best is not None and kind != "gblinear" and int(best) + 1 < booster.num_boosted_rounds():
            ways.insert(0 if is_estimator else 1, booster[: int(best) + 1])
        super().__init__(ways[0], missing_category)
        self._other_rounds = ways[1:]
        self.fitted.set_param({"nthread": 1, "device": "cpu"})
        missing = getattr(fitted, "missing", None)
        self.missing_value = None if missing is None or np.isnan(missing) else float(missing)
        self.feature_names = tuple(booster.feature_names or ()) or None
        self.feature_count = booster.num_features()
        kinds = booster.feature_types or ()
        self.categorical_positions = tuple(at for at, kind in enumerate(kinds) if kind == "c")

        self._objective = self._learner["objective"]["name"]
        if self._objective == "binary:hinge":
            raise InputError("The XGBoost model gives no probabilities. Use binary:logistic.")
        sizes = self._learner["learner_model_param"]
        if int(sizes.get("num_target", 1)) > 1:
            raise refuse_several_targets()
        self.link = LINKS.get(self._objective, "identity")
        count = 2 if self._objective.startswith("binary:") else int(sizes["num_class"])
        self.classes = tuple(range(count))
        if hasattr(fitted, "classes_") and not count:  # a classifier with its own objective
            self.classes, self.link = (0, 1), "logistic"
        trees = self._ensemble.get("trees", ())
        # A tree with a vector in each leaf belongs to no one margin.
        self.has_trees = bool(trees) and int(trees[0]["tree_param"]["size_leaf_vector"]) <= 1
        for tree in trees:
            children = np.column_stack([tree["left_children"], tree["right_children"]])
            check_nodes(children, np.array(tree["split_indices"]), booster.num_features())
        self._coders = {at: self._coder(at) for at in self.categorical_positions}

    @classmethod
    def read(cls, path: Path) -> Any:
        require_extra("xgboost")
        document = path.read_bytes()
        try:
            booster = try_apart("xgboost", path)
        except InputError:
            if is_newer(saved := xgboost_release(document), "xgboost"):
                raise too_new(path, "xgboost", saved) from None
            raise
        check_xgboost(path, document)
        return booster

    def levels_as_trained(self, position: int, tables: Sequence[RawLevels]) -> list[list[Any]]:
        coder = self._coders.get(position)
        if coder is _as_codes:
            name = self.feature_names[position] if self.feature_names else position
            from_array = self.fitted.feature_names is None
            return training_codes(name, tables, self._used_codes(position), from_array)
        stored = coder.levels if isinstance(coder, StoredLevels) else []
        return match_levels(tables, [*stored, MISSING])

    def library_column(self, position: int, column: pd.Series) -> Any:
        coder = self._coders[position]
        if isinstance(coder, StoredLevels):  # XGBoost refuses a level that it has not stored
            return column.cat.set_categories(coder.levels)
        return column.cat.set_categories(range(max(column.cat.categories, default=0) + 1))

    def scorings_to_try(self) -> dict[str, Model]:
        others: dict[str, Model] = {}
        for booster in self._other_rounds:
            other = copy(self)
            other.fitted, rounds = booster, booster.num_boosted_rounds()
            advice = (
                f"stopped at the best round: save booster[:{rounds}]"
                if rounds < self.fitted.num_boosted_rounds()
                else f"used all {rounds} rounds: save the estimator's get_booster()"
            )
            others[f"production {advice}"] = other
        return others

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """The link is applied here, since some objectives give labels or margins instead."""
        return as_outputs(apply_link(self.link, self.margins(frame)), self)

    @cached_property
    def replaced_intercept(self) -> float:  # type: ignore[override]
        """XGBoost's `base_margin` takes the place of its `base_score`."""
        from xgboost import DMatrix

        row = np.full((1, self.fitted.num_features()), np.nan)
        with_it, without = (
            self.fitted.predict(rows, output_margin=True, validate_features=False).item()
            for rows in (DMatrix(row), DMatrix(row, base_margin=[0.0]))
        )
        return with_it - without

    def margins(self, frame: pd.DataFrame) -> np.ndarray:
        if self.has_trees:
            inputs = np.ascontiguousarray(self._inputs(frame))
            margins = self.fitted.inplace_predict(
                inputs, predict_type="margin", validate_features=False
            )
        else:
            from xgboost import DMatrix

            rows = DMatrix(self._inputs(frame), nthread=1)
            margins = self.fitted.predict(rows, validate_features=False, output_margin=True)
        return margins.reshape(len(frame), -1).astype(float)

    def trees(self, margin: int) -> Forest:
        trees, owners = self._ensemble["trees"], self._ensemble["tree_info"]
        # XGBoost 3.2 keeps the weights of dropout beside the ensemble, and later releases in it.
        stored = self._learner["gradient_booster"] | self._ensemble
        weights = stored.get("weight_drop") or [1.0] * len(trees)
        chosen = zip(trees, owners, weights, strict=True)
        return Forest.of([_tree(tree, weight) for tree, owner, weight in chosen if owner == margin])

    def tree_inputs(self, frame: pd.DataFrame) -> np.ndarray:
        return self._inputs(frame).astype(float)

    def _inputs(self, frame: pd.DataFrame) -> np.ndarray:
        inputs = to_float32(to_matrix(frame, self._coders))
        if self.missing_value is not None:
            inputs[inputs == np.float32(self.missing_value)] = np.nan
        # XGBoost refuses infinity, which every split treats as it does the largest number.
        largest = np.finfo(np.float32).max
        return inputs.clip(-largest, largest, out=inputs)

    @cached_property
    def _learner(self) -> dict[str, Any]:
        # Category names are stored as bytes, which need not be valid text.
        return json.loads(self.fitted.save_raw("json").decode(errors="replace"))["learner"]

    @property
    def _ensemble(self) -> dict[str, Any]:
        booster = self._learner["gradient_booster"]
        return booster.get("gbtree", booster)["model"]

    def _coder(self, position: int) -> Coder:
        stored = self._ensemble.get("cats", {}).get("enc")
        if not stored or not stored[position]["values"]:
            return _as_codes
        values = stored[position]["values"]
        if "offsets" not in stored[position]:
            return StoredLevels(values)
        text = bytes(value % 256 for value in values)
        try:
            names = [
                text[start:end].decode() for start, end in pairwise(stored[position]["offsets"])
            ]
        except UnicodeDecodeError:
            names = []
        if "".join(names).encode() != text or not text.isascii():
            raise InputError(
                f"XGBoost has stored the category names of feature {position} cut short, as it "
                "does when they are not ASCII. Train the model on ASCII names or integer codes."
            )
        return StoredLevels(names)

    def _used_codes(self, position: int) -> set[int]:
        return {
            code
            for tree in self._ensemble.get("trees", ())
            for node, codes in _categories(tree).items()
            if tree["split_indices"][node] == position
            for code in codes
        }


def _as_codes(levels: list[Any]) -> list[float]:
    return [*levels, np.nan]


def _categories(tree: dict[str, Any]) -> dict[int, Any]:
    """By node, the codes that go right."""
    fields = ("categories_nodes", "categories_segments", "categories_sizes")
    return {
        node: tree["categories"][start : start + size]
        for node, start, size in zip(*(tree[field] for field in fields), strict=True)
    }


def _tree(tree: dict[str, Any], weight: float) -> Tree:
    conditions = np.array(tree["split_conditions"], dtype=np.float32).astype(float)
    return Tree(
        children=np.column_stack([tree["left_children"], tree["right_children"]]),
        column=np.array(tree["split_indices"]),
        threshold=np.nextafter(conditions, -np.inf),  # XGBoost goes right on equality
        if_missing=~np.array(tree["default_left"], dtype=bool),
        value=conditions * weight,
        cover=np.array(tree["sum_hessian"]),
        categories=_categories(tree),
    )
