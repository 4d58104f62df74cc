"""Matching the model's classes and decisions with those in the monitored data."""

from typing import Any

import numpy as np

from monitors.data.dataset import Dataset
from monitors.data.outcomes.rows import Target
from monitors.stats.classification import implied_cut
from monitors.stats.tally import Coded
from riskmon_core.errors import InputError, listing
from riskmon_core.levels import find_level, label_of
from robustness.features import FeatureSpace, draw_rows
from robustness.models import Model, Predictor
from robustness.models.labels import UNLABELLED

PROBE_ROWS = 2_000


def match_classes(
    model: Model, space: FeatureSpace, test: np.ndarray, rows: np.ndarray, data: Dataset
) -> list[int]:
    """For each class of the data, its position among the model's; empty if either has none.

    `test` holds the features of the sample's `rows`.
    """
    names, positive = data.target.classes, data.target.positive
    if not names or not model.classes:
        return []
    found = [find_level(name, model.classes) for name in names]
    if None not in found:
        return [position for position in found if position is not None]
    if len(names) != len(model.classes):
        raise InputError(
            f"The model predicts {listing(map(label_of, model.classes))}, but the data's classes "
            f"are {listing(names)}. Check that it is the right model file."
        )
    # The model was fitted on codes. Whether they were matched well shows in the reproduction.
    if positive is None:
        return list(range(len(names)))
    probe = draw_rows(test, PROBE_ROWS, 0, "probe")
    rises = _rises_with_positive(Predictor(model, space).output(test[probe]), rows[probe], data)
    second = positive if rises else 1 - positive
    return [int(position == second) for position in range(2)]


def _rises_with_positive(outputs: np.ndarray, rows: np.ndarray, data: Dataset) -> bool:
    outcomes = data.sample.outcomes
    coded = outcomes.decision or outcomes.label
    if coded is None:
        return True
    codes = coded.codes[rows]
    logged = np.where(codes < 2, codes == data.target.positive, np.nan)
    if outcomes.risk is not None:
        logged = outcomes.risk[rows]
    known = ~np.isnan(logged)
    if not known.any():
        return True
    return bool((logged[known] - logged[known].mean()) @ outputs[known] >= 0)


def explained_class(model: Model, target: Target, positions: list[int], asked: Any) -> Any:
    """The positive class; among more than two, the one asked for, the favourable, or the last."""
    if model.task == "binary" and positions and target.positive is not None:
        return model.classes[positions[target.positive]]
    if model.task != "multiclass" or asked is not None:
        return asked
    if positions and target.favourable is not None:
        return model.classes[positions[target.favourable]]
    return model.classes[-1]


def as_model_classes(
    coded: Coded | None, rows: np.ndarray, positions: list[int]
) -> np.ndarray | None:
    if coded is None or not positions:
        return None
    return np.array([*positions, UNLABELLED]).take(coded.codes[rows])


def implied_threshold(outputs: np.ndarray, logged: np.ndarray, target: int) -> float | None:
    """The cut on the model's own probabilities that gives as many positives as were logged."""
    known = logged != UNLABELLED
    outputs, is_target = outputs[known], logged[known] == target
    cut = implied_cut(outputs, is_target)
    if cut is None or outputs.max() == cut:
        return cut
    # Rows that tie at the cut go to one side together: the one that misses the count by less.
    wanted = is_target.sum()
    if wanted - (outputs > cut).sum() < (outputs >= cut).sum() - wanted:
        return float(cut + outputs[outputs > cut].min()) / 2
    return cut
