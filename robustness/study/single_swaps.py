"""A model's outputs when one feature at a time is swapped, without a prediction for each swap.

A tree can only change if its path tests that feature, and a vote or a stack only through its
members. All arrays here are `(rows, 1 + features, donors)`, and the first swap is none.
"""

import numpy as np

from robustness.models import Predictor
from robustness.models.base import TreeMember

LEAST_FEATURES, LEAST_WORK = 16, 5_000
"""With fewer features, or features times trees, the model is done before the kernel is compiled."""


def walks_trees(predictor: Predictor) -> bool:
    features = len(predictor.space.names)
    forests = predictor.forests if features >= LEAST_FEATURES else []
    return bool(forests) and features * sum(len(one.roots) for one in forests) >= LEAST_WORK


def needs_predictions(predictor: Predictor) -> bool:
    """Whether the model, or one of its members, must predict every swap."""
    if members := predictor.members:
        return any(map(needs_predictions, members))
    return not predictor.model.additive and not walks_trees(predictor)


def swapped_margins(
    predictor: Predictor, member: TreeMember, rows: np.ndarray, donors: np.ndarray, is_lent: bool
) -> np.ndarray:
    """With the needed margins as a first axis. If `is_lent`, each row lends to the donors."""
    model, needed = member.model, member.needed_margins(predictor.target)
    hosts, lenders = (donors, rows) if is_lent else (rows, donors)
    inputs = predictor.transform(model.tree_inputs, np.vstack([hosts, lenders]))
    given = inputs[: len(hosts)], inputs[len(hosts) :], model.input_sources(rows.shape[1])
    moves = np.array([model.descent(margin).moves(*given, rows.shape[1]) for margin in needed])
    margins = moves + predictor.transform(model.margins, hosts).T[needed, :, None, None]
    return margins.swapaxes(1, 3) if is_lent else margins


def swapped_outputs(
    predictor: Predictor, rows: np.ndarray, donors: np.ndarray, is_lent: bool
) -> np.ndarray:
    outputs = [
        member.outputs(swapped_margins(predictor, member, rows, donors, is_lent), predictor.target)
        for member in predictor.model.tree_members
    ]
    return np.mean(outputs, axis=0)
