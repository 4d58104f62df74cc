"""The one number of a model that is explained, and the model's decision."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError, listing
from riskmon_core.levels import find_level, label_of
from riskmon_core.progress import advance
from robustness.features import FeatureSpace
from robustness.models.base import Model, version_advice
from robustness.models.trees import Forest

ROWS_FOR_THE_CUT = 10_000
_ROUNDING = 1e-9


class Predictor:
    """A model on encoded rows.

    `target_class` names the explained class: by default a binary model's second one. With a
    `threshold`, a binary model decides for that class from this probability up.
    """

    def __init__(
        self,
        model: Model,
        space: FeatureSpace,
        target_class: Any = None,
        threshold: float | None = None,
    ) -> None:
        self.model = model
        self.space = space
        self.target = _find_target(model, target_class)
        self.threshold = threshold
        if threshold is None and model.threshold is not None:
            self.threshold = model.threshold if self.target else 1 - model.threshold
        model.check_width(len(space.names))
        if threshold is not None and model.task != "binary":
            raise InputError(
                f"A decision threshold needs a binary classifier, and this is a {model.task} "
                "model. Remove the threshold."
            )

    def outputs(self, matrix: np.ndarray) -> np.ndarray:
        return self.run(self.model, self.space.decode(matrix))

    def output(self, matrix: np.ndarray) -> np.ndarray:
        """The explained class's probability, or the predicted value."""
        return self.outputs(matrix)[:, self.target]

    def decide(self, matrix: np.ndarray) -> np.ndarray | None:
        """Each row's predicted class, as a position in `model.classes`."""
        return self.assess(matrix)[1]

    def assess(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """`output` and `decide` from one call of the model."""
        outputs = self.outputs(matrix)
        output = outputs[:, self.target]
        if self.model.task == "regression":
            return output, None
        if self.threshold is None:
            return output, outputs.argmax(axis=1)
        return output, np.where(output >= self.threshold, self.target, 1 - self.target)

    def own_threshold(self, matrix: np.ndarray) -> float | None:
        """The stored `threshold`, unless the model's own `predict` cuts these rows elsewhere.

        Then it is the roundest number between the rows that `predict` sets apart.
        """
        decided = None
        with suppress(InputError), blaming_the_model(self.space):
            decided = self.model.decisions(self.space.decode(matrix))
        if decided is None or self.model.task != "binary":
            return self.threshold
        output, is_target = self.output(matrix), decided == self.target
        low = output[~is_target].max(initial=-1.0) + _ROUNDING
        high = output[is_target].min(initial=2.0)
        if self.threshold is None and low - 2 * _ROUNDING <= 0.5 <= high + _ROUNDING:
            return None  # the likelier class, which tells nothing of production's cut
        if self.threshold and low < self.threshold <= high:
            return self.threshold
        cuts = (round(float(max(low, 0) + min(high, 1)) / 2, digits) for digits in range(1, 9))
        return next((cut for cut in cuts if low < cut < high - _ROUNDING), self.threshold)

    @property
    def forests(self) -> list[Forest]:
        """All on which the output depends, or none if other kinds of trees are among them."""
        found = [
            member.model.stored_trees(margin)
            for member in self.model.tree_members
            for margin in member.needed_margins(self.target)
        ]
        forests = [trees for trees in found if isinstance(trees, Forest)]
        return forests if len(forests) == len(found) else []

    @property
    def members(self) -> "list[Predictor]":
        """Of a vote or a stack, for their value or second class. Empty for any other model."""
        blend = self.model.blend
        return [Predictor(member, self.space) for member in blend.members] if blend else []

    def blended(self, outputs: Sequence[np.ndarray]) -> np.ndarray:
        """`output`, from those of the `members` in arrays of any one shape."""
        assert self.model.blend
        columns = np.array(outputs).reshape(len(outputs), -1).T
        with blaming_the_model(self.space, self.model):
            whole = self.model.blend.combine(columns).reshape(outputs[0].shape)
        return 1 - whole if self.model.classes and not self.target else whole

    def transform(
        self, step: Callable[[pd.DataFrame], np.ndarray], matrix: np.ndarray
    ) -> np.ndarray:
        """What a part of the model makes of encoded rows."""
        with blaming_the_model(self.space, self.model):
            return step(self.space.decode(matrix))

    def terms(self, matrix: np.ndarray) -> list[np.ndarray]:
        """For each of the model's additive members, (rows, features, units)."""
        terms = [self.transform(member.terms, matrix) for member in self.model.additive]
        if not all(np.isfinite(one).all() for one in terms):
            self.output(matrix)  # the model has its own reason to refuse these rows
            raise InputError("A value is too large for the model. Check the data for infinities.")
        return terms

    def run(self, model: Model, frame: pd.DataFrame) -> np.ndarray:
        """All outputs of the model, or of its last step."""
        shape = (len(frame), len(model.classes) or 1)
        if not len(frame):
            return np.empty(shape)
        advance(0)
        with blaming_the_model(self.space, self.model):
            outputs = np.asarray(model.predict(frame), dtype=float)
        if outputs.shape != shape:
            raise InputError(
                f"The model returned an array of shape {outputs.shape} where {shape} was expected. "
                "It must give one probability for each class, or one value, a row."
            )
        check_finite(outputs)
        if model.classes:
            _check_probabilities(outputs, self.model.saved_version)
        return outputs


def check_finite(outputs: np.ndarray) -> None:
    if not np.isfinite(outputs).all():
        raise InputError(
            "The model predicted NaN or infinity. Check that it accepts the data's missing "
            "and infinite values, and that its file is whole."
        )


def _check_probabilities(outputs: np.ndarray, saved_version: str | None) -> None:
    least, most = outputs.min(), outputs.max()
    # One-against-all models need not add up to 1, but those that scikit-learn saves do.
    adds_up = saved_version is None or np.allclose(outputs.sum(axis=1), 1, atol=1e-3)
    if least < -1e-6 or most > 1 + 1e-6 or not adds_up:
        raise InputError(
            f"The model's probabilities run from {least:.3g} to {most:.3g}, where they must lie "
            "from 0 to 1 and add up to 1. "
            + (
                version_advice(saved_version)
                or "Give a model whose predict_proba gives probabilities."
            )
        )


@contextmanager
def blaming_the_model(space: FeatureSpace, model: Model | None = None) -> Iterator[None]:
    """A library has many ways to refuse rows. Its words may quote one, so they are left out."""
    try:
        yield
    except (InputError, MemoryError, OSError):
        raise
    except Exception as error:
        hints = [version_advice(model.saved_version)] if model and model.saved_version else []
        if space.with_unseen_levels:
            hints.append(
                f"Levels that the baseline lacks occur in {listing(space.with_unseen_levels)}: "
                "give its encoder handle_unknown='ignore', or 'use_encoded_value'."
            )
        if gaps := [name for name, has in zip(space.names, space.has_missing, strict=True) if has]:
            hints.append(f"Values are missing in {listing(gaps)}: impute them in its pipeline.")
        hints.append("Check that the features have the types it was trained on, and are finite.")
        raise InputError(
            f"The model cannot predict these rows ({type(error).__name__}). {' '.join(hints)}"
        ) from None


def _find_target(model: Model, target_class: Any) -> int:
    labels = [label_of(value) for value in model.classes]
    if model.task == "regression":
        if target_class is not None:
            raise InputError("A regression model has no classes. Remove the target class.")
        return 0
    if target_class is None:
        if model.task == "binary":
            return 1
        raise InputError(
            f"The model has {len(labels)} classes. Set target_class to the one to explain: "
            f"{listing(labels)}."
        )
    target = find_level(target_class, labels)
    if target is None:
        raise InputError(
            f"The model has no class {str(target_class)!r}. Its classes are {listing(labels)}."
        )
    return target
