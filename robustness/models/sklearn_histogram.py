"""The trees of scikit-learn's histogram boosting, with their splits on categories.

scikit-learn has no public way to read them, so this file alone knows where it keeps them. What it
reads is used only after it has reproduced the model's predictions.
"""

from typing import Any

import numpy as np
from sklearn.preprocessing import OrdinalEncoder

from robustness.models.columns import Coder, StoredLevels
from robustness.models.sklearn_parts import parts_of
from robustness.models.trees import LEAF, Tree, check_nodes, set_bits


def is_readable(fitted: Any) -> bool:
    """If a later scikit-learn stores its trees otherwise, the model counts as one without trees."""
    try:
        for margin in range(fitted.n_trees_per_iteration_):
            for tree in histogram_trees(fitted, margin):
                check_nodes(tree.children, tree.column, fitted.n_features_in_)
    except (AttributeError, LookupError, TypeError, ValueError):
        return False
    return len(_encoders(fitted)) == (fitted.is_categorical_ is not None)


def category_coders(fitted: Any) -> dict[int, Coder]:
    """By column, the codes that the model's own encoder gives to the levels."""
    if fitted.is_categorical_ is None:
        return {}
    (encoder,) = _encoders(fitted)
    columns = np.flatnonzero(fitted.is_categorical_).tolist()
    return {
        column: StoredLevels([level for level in levels.tolist() if level == level])
        for column, levels in zip(columns, encoder.categories_, strict=True)
    }


def histogram_trees(fitted: Any, margin: int) -> list[Tree]:
    columns = np.arange(fitted.n_features_in_)
    if fitted.is_categorical_ is not None:  # the model moves these columns to the front
        columns = np.argsort(~fitted.is_categorical_, kind="stable")
    return [_tree(iteration[margin], columns) for iteration in fitted._predictors]


def _encoders(fitted: Any) -> list[OrdinalEncoder]:
    encoders = (part for part in parts_of(fitted) if isinstance(part, OrdinalEncoder))
    return [encoder for encoder in encoders if hasattr(encoder, "categories_")]


def _tree(predictor: Any, columns: np.ndarray) -> Tree:
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"] != 0
    on_category = (nodes["is_categorical"] != 0) & ~is_leaf
    children = np.column_stack([nodes["left"], nodes["right"]]).astype(np.intp)
    children[on_category] = children[on_category, ::-1]  # members go left
    children[is_leaf] = LEAF
    return Tree(
        children=children,
        column=columns[np.where(is_leaf, 0, nodes["feature_idx"])],
        threshold=nodes["num_threshold"],
        if_missing=(nodes["missing_go_to_left"] != 0) == on_category,
        value=nodes["value"],
        cover=nodes["count"],
        categories={
            node: set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(on_category).tolist()
        },
    )
