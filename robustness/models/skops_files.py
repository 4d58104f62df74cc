"""Reading a skops file without trusting it."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from riskmon_core.errors import InputError, listing
from robustness.components.trust import allow_imports_for, is_trusting
from robustness.models.base import require_extra
from robustness.models.sklearn_parts import parts_of
from robustness.models.trees import LEAF, check_nodes

MAX_UNPACKED_BYTES = 4 << 30
TREE = "sklearn.tree._tree.Tree"
BINNED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
# Beyond what skops trusts by itself. None of these runs code that a file could choose: a partial's
# function, like a scorer's, must itself be trusted.
TRUSTED = (
    re.escape(TREE),
    re.escape(BINNED_TREE),
    r"numpy\.dtype",
    r"functools\.partial",
    r"sklearn\._loss\.loss\.\w+",
    r"sklearn\.calibration\.(_CalibratedClassifier|_SigmoidCalibration|_TemperatureScaling)",
    r"sklearn\.compose\._column_transformer\.(make_column_selector|_RemainderColsList)",
    r"sklearn\.feature_selection\._univariate_selection\.(chi2|f_classif|[fr]_regression)",
    r"sklearn\.feature_selection\._mutual_info\.mutual_info_(classif|regression)",
    r"sklearn\.metrics\._(classification|ranking|regression)\.[a-z]\w*_(score|loss|error|deviance)",
    r"sklearn\.metrics\._scorer\._(Curve|Multimetric|Passthrough)?Scorer",
    r"sklearn\.model_selection\._classification_threshold\._CurveScorer",
    r"sklearn\.model_selection\._split\.\w*(KFold|ShuffleSplit|TimeSeriesSplit)",
    r"sklearn\.neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer",
    r"sklearn\.utils\._bunch\.Bunch",
    r"sklearn\.utils\._metadata_requests\.(Method)?MetadataRequest",
    r"sklearn\.utils\.validation\.check_array",
)


def read_skops(path: Path) -> Any:
    require_extra("skops")
    import skops.io

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"The model file {path} unpacks to over 4 GB. Give a smaller model.")
    asked = skops.io.get_untrusted_types(file=path)
    if is_trusting():
        allow_imports_for(path)
    elif untrusted := [name for name in asked if not re.fullmatch("|".join(TRUSTED), name)]:
        raise InputError(
            f"The model file {path} holds {listing(untrusted)}, which could run code and is not "
            "loaded. If you trust it, add --trust-model on the command line, or load it yourself "
            "and pass the fitted object in Python."
        )
    fitted = skops.io.load(path, trusted=asked)
    _check_trees(fitted)
    return fitted


def _check_trees(fitted: Any) -> None:
    """scikit-learn follows a tree's indices unchecked."""
    for owner in parts_of(fitted):
        # Boosting hands its own input to its trees, whatever width they claim.
        is_owner = hasattr(owner, "tree_") or "GradientBoosting" in type(owner).__name__
        for part in parts_of(owner) if is_owner else ():
            kind = f"{type(part).__module__}.{type(part).__name__}"
            if kind == TREE:
                if not 0 < part.node_count <= part.capacity:
                    check_nodes(np.empty((0, 2)), np.empty(0), 0)
                children = np.column_stack([part.children_left, part.children_right])
                check_nodes(children, part.feature, owner.n_features_in_)
            elif kind == BINNED_TREE:
                _check_binned(part, owner.n_features_in_)


def _check_binned(tree: Any, columns: int) -> None:
    nodes = tree.nodes
    children = np.column_stack([nodes["left"], nodes["right"]]).astype(np.int64)
    children[nodes["is_leaf"] != 0] = LEAF
    lacks_set = (nodes["is_categorical"] != 0) & (
        nodes["bitset_idx"] >= len(tree.raw_left_cat_bitsets)
    )
    check_nodes(children, np.where(lacks_set, -1, nodes["feature_idx"]), columns)
