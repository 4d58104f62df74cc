"""Reading CatBoost's trees from its JSON export."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from robustness.models.trees import LEAF, Forest, ObliviousTrees, Splits, Statistics, Tree

MULTIPLIER = 0x4906BA494954CB65
EMPTY_SLOT = 2**64 - 1
CATEGORY = "cat_feature_value"


def export(fitted: Any, pool: Any = None) -> dict[str, Any]:
    """The model as JSON. It lists the hashes of the categories in `pool`."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        fitted.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def reloaded(fitted: Any) -> Any:
    """The model read back from its JSON export."""
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "model.json"))
        fitted.save_model(path, format="json")
        return type(fitted)().load_model(path, format="json")


def signed(category_hash: int) -> int:
    """The export writes some 32-bit hashes unsigned, but CatBoost combines them signed."""
    return (category_hash + 2**31) % 2**32 - 2**31


class Export:
    """The export numbers its splits through: borders, one-hot values, then statistics' borders."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.document = document
        self.is_oblivious = bool(document.get("oblivious_trees"))
        self.scale, self.bias = document["scale_and_bias"]
        info = document["features_info"]
        self._numbers = {one["feature_index"]: one for one in info.get("float_features", [])}
        self._categories = {
            one["feature_index"]: one for one in info.get("categorical_features", [])
        }
        self._ctrs = info.get("ctrs", [])
        self.is_forest = bool(document.get("trees")) and not self._ctrs
        self._plain = [
            self._condition({"float_feature_index": index, "border": border})
            for index, feature in self._numbers.items()
            for border in feature["borders"] or ()
        ] + [
            self._condition({"cat_feature_index": index, "value": value})
            for index, feature in self._categories.items()
            for value in feature.get("values", ())
        ]
        self._ranked = [
            (number, rank)
            for number, ctr in enumerate(self._ctrs)
            for rank in range(len(ctr["borders"]))
        ]

    def credited(self, split: dict[str, Any]) -> frozenset[int]:
        """The features that CatBoost credits with a split: of a combination, its categories."""
        index = split["split_index"]
        if index < len(self._plain):
            return frozenset([self._plain[index][0]])
        ctr = self._ctrs[self._ranked[index - len(self._plain)][0]]
        whole = [one for one in ctr["elements"] if one["combination_element"] == CATEGORY]
        return frozenset(map(self._column, whole))

    def known_hashes(self) -> dict[int, set[int]]:
        """By column, the hashes of the categories that the model can tell from an unseen one."""
        known = {
            one["flat_feature_index"]: {signed(value) for value in one.get("values", ())}
            for one in self._categories.values()
        }
        undo = pow(MULTIPLIER**2, -1, 2**64)
        for ctr in {one["identifier"]: one for one in self._ctrs}.values():
            if len(ctr["elements"]) == 1:
                hashes = self._table(ctr)[0] * np.uint64(undo)
                known[self._column(ctr["elements"][0])].update(hashes.view(np.int64).tolist())
        return known

    def trees(self, margin: int) -> Forest | ObliviousTrees | None:
        if self.is_oblivious:
            return self._oblivious(margin)
        if not self.is_forest:
            return None
        return Forest.of([self._tree(root, margin) for root in self.document["trees"]])

    def _column(self, element: dict[str, Any]) -> int:
        if "float_feature_index" in element:
            return self._numbers[element["float_feature_index"]]["flat_feature_index"]
        return self._categories[element["cat_feature_index"]]["flat_feature_index"]

    def _condition(self, element: dict[str, Any]) -> tuple[int, float, bool, int | None]:
        """Column, threshold, the answer for NaN, and the category that it must equal."""
        if "value" in element:
            return self._column(element), np.inf, False, element["value"]
        treatment = self._numbers[element["float_feature_index"]]["nan_value_treatment"]
        return (
            self._column(element),
            float(np.float32(element["border"])),
            treatment == "AsTrue",
            None,
        )

    def _tree(self, root: dict[str, Any], margin: int) -> Tree:
        nodes, children, conditions, values = [root], [], [], []
        for node in nodes:
            if "split" in node:
                children.append((len(nodes), len(nodes) + 1))
                nodes += [node["left"], node["right"]]
                conditions.append(self._plain[node["split"]["split_index"]])
                values.append(0.0)
            else:
                children.append((LEAF, LEAF))
                conditions.append((0, np.inf, False, None))
                values.append(np.atleast_1d(node["value"])[margin] * self.scale)
        column, threshold, if_missing, categories = _by_field(conditions)
        cover = np.array([node.get("weight", 0) for node in nodes], dtype=float)
        for number, pair in reversed(list(enumerate(children))):
            if pair[0] != LEAF:
                cover[number] = cover[pair[0]] + cover[pair[1]]
        return Tree(
            np.array(children), column, threshold, if_missing, np.array(values), cover, categories
        )

    def _oblivious(self, margin: int) -> ObliviousTrees:
        trees = self.document["oblivious_trees"]
        depths = [len(tree["splits"] or ()) for tree in trees]
        index = np.full((len(trees), max(1, *depths)), -1)
        for row, tree, depth in zip(index, trees, depths, strict=True):
            row[:depth] = [split["split_index"] for split in tree["splits"] or ()]
        ranked = np.array([*self._ranked, (-1, -1)])[np.maximum(index - len(self._plain), -1)]
        values = [
            np.reshape(tree["leaf_values"], (2**depth, -1))[:, margin]
            for tree, depth in zip(trees, depths, strict=True)
        ]
        conditions = list(self._plain)
        statistics = self._statistics(conditions)
        return ObliviousTrees(
            split=np.where(index < len(self._plain), index, -1),
            statistic=ranked[..., 0],
            border=ranked[..., 1],
            first_leaf=np.cumsum([0, *map(len, values[:-1])]),
            value=np.concatenate(values) * self.scale,
            splits=Splits.of(*_by_field(conditions)),
            statistics=statistics,
        )

    def _statistics(self, conditions: list[Any]) -> Statistics:
        """Also appends to `conditions` those inside the combinations."""
        numbers: dict[str, int] = {}
        buckets: list[np.ndarray] = []
        terms, combination, ranks = [], [], []
        tables = {
            name: self._table(ctr)
            for name, ctr in {ctr["identifier"]: ctr for ctr in self._ctrs}.items()
        }
        for ctr in self._ctrs:
            number = numbers.setdefault(ctr["identifier"], len(numbers))
            hashes, counts = tables[ctr["identifier"]]
            combination.append(number)
            ranks.append(self._ranks(ctr, counts))
            if number < len(buckets):
                continue
            buckets.append(hashes)
            # CatBoost folds each value in as hash = M * (hash + M * value), which is linear.
            for place, element in enumerate(ctr["elements"]):
                split = -1
                if element["combination_element"] != CATEGORY:
                    split = len(conditions)
                    conditions.append(self._condition(element))
                multiplier = pow(MULTIPLIER, len(ctr["elements"]) - place + 1, 2**64)
                terms.append((number, self._column(element), split, multiplier))
        table = np.array(terms, dtype=object).reshape(-1, 4)
        return Statistics(
            term_combination=table[:, 0].astype(np.intp),
            term_column=table[:, 1].astype(np.intp),
            term_split=table[:, 2].astype(np.intp),
            term_multiplier=table[:, 3].astype(np.uint64),
            buckets=buckets,
            combination=np.array(combination, dtype=np.intp),
            ranks=ranks,
        )

    def _table(self, ctr: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """A combination's hashes, and its counts with a first row of zeros for unseen hashes."""
        data = self.document["ctr_data"][ctr["identifier"]]
        cells, stride = data["hash_map"], data["hash_stride"]
        hashes = np.array([int(key) for key in cells[::stride]], dtype=np.uint64)
        counts = np.array([cells[at::stride] for at in range(1, stride)], dtype=float).T
        used = hashes != EMPTY_SLOT
        return hashes[used], np.vstack([np.zeros(stride - 1), counts[used]])

    def _ranks(self, ctr: dict[str, Any], counts: np.ndarray) -> np.ndarray:
        kind, target = ctr["ctr_type"], ctr["target_border_idx"]
        if kind in ("Counter", "FeatureFreq"):
            total = self.document["ctr_data"][ctr["identifier"]]["counter_denominator"]
            good, total = counts[:, 0], np.full(len(counts), total)
        elif kind == "Borders":
            good, total = counts[:, target + 1 :].sum(axis=1), counts.sum(axis=1)
        elif kind == "Buckets":
            good, total = counts[:, target], counts.sum(axis=1)
        else:
            good, total = counts[:, 0], counts[:, 1]
        single = np.float32
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = (good.astype(single) + single(ctr["prior_numerator"])) / (
                total.astype(single) + single(ctr["prior_denomerator"])
            )
        value = (ratio + single(ctr["shift"])) * single(ctr["scale"])
        return np.searchsorted(np.array(ctr["borders"], dtype=single), value).astype(np.uint8)


def _by_field(conditions: list[Any]) -> tuple[Any, Any, Any, Any]:
    column, threshold, if_missing = (
        np.array([condition[field] for condition in conditions], dtype=dtype)
        for field, dtype in enumerate((np.intp, float, bool))
    )
    categories = {at: [one[3]] for at, one in enumerate(conditions) if one[3] is not None}
    return column, threshold, if_missing, categories
