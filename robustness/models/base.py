"""What the explainers need of a model."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cache, cached_property
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from robustness.models.additive import Additive
from robustness.models.calibration import Calibration, Link, apply_link
from robustness.models.levels import RawLevels, match_levels
from robustness.models.trees import Forest, ObliviousTrees

if TYPE_CHECKING:
    from robustness.models.descent import Descent

Task = Literal["binary", "multiclass", "regression"]
TreeShap = Callable[[pd.DataFrame], np.ndarray]
LevelsOf = Callable[[str], tuple[set[str], bool] | None]
"""By a column's name, its values as labels, and whether it is declared a category."""


class Model:
    """A fitted model. A subclass writes `read` and `predict`, and sets what the model stores."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    signature: ClassVar[bytes | None] = None
    """A pattern that matches the start of this architecture's files."""
    package: ClassVar[str | None] = None
    """The package whose fitted objects belong to this architecture."""
    class_names: ClassVar[tuple[str, ...]] = ()
    """The classes of that package that do, if not all."""

    feature_names: tuple[str, ...] | None = None
    stores_names: bool = True
    """False once it has been named after a table's columns, by their order."""
    feature_count: int | None = None
    categorical_positions: tuple[int, ...] = ()
    classes: tuple[Any, ...] = ()
    """Empty for regression."""
    threshold: float | None = None
    """The cut for the second of two classes, where the model stores one."""
    has_trees: bool = False
    missing_value: float | None = None
    """The number that stood for a missing one in training."""
    special_values: Mapping[int, Sequence[float]] = {}
    """By position, the numbers that it reads as codes, such as -9. They are never perturbed."""
    was_fitted_with_offset: bool = False
    """As far as the model remembers."""
    saved_version: str | None = None
    """Of the scikit-learn that wrote the file, where it is not the installed one."""

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        self.fitted = fitted
        self.missing_category = missing_category

    @classmethod
    def read(cls, path: Path) -> Any:
        """The fitted object in the file."""
        raise NotImplementedError

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """A column of probabilities for each class, or one of values. Features are in order."""
        raise NotImplementedError

    def decisions(self, frame: pd.DataFrame) -> np.ndarray | None:
        """Positions in `classes`, if it has a way of its own to choose from its probabilities."""
        return None

    def margins(self, frame: pd.DataFrame) -> np.ndarray:
        """If it `has_trees`: a column for each class, or one for a regression or two classes."""
        raise NotImplementedError

    def predict_with_offset(self, frame: pd.DataFrame, offsets: np.ndarray) -> np.ndarray:
        """`predict`, with a number added to each row's margin."""
        raise InputError(
            "offset_column needs a model with a known margin: boosted trees, a linear model or "
            "statsmodels results. Give an object whose predict adds the offset itself."
        )

    def as_classifier(self, frame: pd.DataFrame, classes: Sequence[Any] | None) -> "Model":
        """This model or, if it only looked like a regression, the classifier that it is.

        `frame` holds some rows, and `classes` those of the data, where they are known.
        """
        return self

    def find_categories(self, levels_of: LevelsOf) -> None:
        """Settle which columns hold the stored levels, if the model does not say."""

    def known_levels(self, position: int) -> Sequence[Any]:
        """The levels of a feature that the model met in training, as far as it stores them."""
        return ()

    def levels_as_trained(self, position: int, tables: Sequence[RawLevels]) -> list[list[Any]]:
        """For each level of a feature in each table, what `predict` is to be given."""
        return match_levels(tables, self.known_levels(position))

    def library_column(self, position: int, column: pd.Series) -> Any:
        """A `category` column as the library's own `predict` takes it, for a wrapper around it."""
        return column

    def scorings_to_try(self) -> dict[str, "Model"]:
        """Other ways in which production may have called this model, by what to tell the user."""
        return {}

    def last_step(self) -> "LastStep | None":
        """The model in two parts, if it starts with steps that transform each feature apart."""
        return None

    @property
    def tree_members(self) -> "list[TreeMember]":
        """The models of trees whose mean this one predicts, if it is such a mean."""
        return []

    @cached_property
    def additive(self) -> Sequence[Additive]:
        """The linear models or networks whose mean it predicts, if it is made of such."""
        return ()

    @cached_property
    def blend(self) -> "Blend | None":
        """Its members, if it is a vote or a stack with one output to explain."""
        return None

    @property
    def task(self) -> Task:
        if not self.classes:
            return "regression"
        return "binary" if len(self.classes) == 2 else "multiclass"

    @property
    def categorical_features(self) -> tuple[str, ...]:
        names = self.feature_names
        return tuple(names[position] for position in self.categorical_positions) if names else ()

    def named_after(self, columns: Sequence[str], others: Sequence[str] = ()) -> "Model":
        """This model, with its features called as in a table that has these candidate columns.

        A model that stores no names takes all the columns, in their order. One that stores names
        may also read the table's `others`.
        """
        if self.feature_names is None:
            self.check_width(len(columns))
            names = tuple(columns)
        else:
            # LightGBM stores a space in a name as an underscore, and ONNX any sign.
            offered, signs = [*others, *columns], (r"\W", " ")
            spelt = {re.sub(sign, "_", name): name for sign in signs for name in offered}
            names = tuple(n if n in offered else spelt.get(n, n) for n in self.feature_names)
        named = copy(self)
        named.feature_names = names
        named.stores_names = self.stores_names and self.feature_names is not None
        return named

    def check_width(self, count: int) -> None:
        if self.feature_count not in (None, count):
            raise InputError(
                f"The model takes {self.feature_count} features and the data offers {count}. A "
                "model that stores no names needs exactly its own columns, in training order. For "
                "a run, list them with --predictor, or as a plan's predictors."
            )

    def __getstate__(self) -> dict[str, Any]:
        """What is cached is rebuilt in each process."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


class LastStep(NamedTuple):
    transform: Callable[[pd.DataFrame], np.ndarray]
    sources: np.ndarray
    """The feature behind each transformed column."""
    model: Model


class Blend(NamedTuple):
    members: list[Model]
    combine: Callable[[np.ndarray], np.ndarray]
    """From (rows, members) to the whole's value, or probability of the second class."""


class TreeModel(Model):
    """A model that, if `has_trees`, applies `link` to one or more margins: sums of trees."""

    has_trees = True
    link: Link | None = "identity"
    """None for a transformation that the fast path does not know."""
    margin_scale = 1.0
    """A margin over the library's own raw score."""

    @property
    def tree_members(self) -> "list[TreeMember]":
        return [TreeMember(self, None)] if self.has_trees and self.link else []

    replaced_intercept = 0.0
    """The part of the margin that the library leaves out when it is given an offset."""

    def predict_with_offset(self, frame: pd.DataFrame, offsets: np.ndarray) -> np.ndarray:
        if self.link is None or (self.link == "identity" and self.classes):
            return super().predict_with_offset(frame, offsets)
        margins = self.margins(frame) + (offsets - self.replaced_intercept)[:, None]
        return as_outputs(apply_link(self.link, margins), self)

    def as_classifier(self, frame: pd.DataFrame, classes: Sequence[Any] | None) -> Model:
        if self.classes or self.link != "logistic" or len(classes or ()) != 2:
            return self
        classifier = copy(self)
        classifier.classes = (0, 1)
        return classifier

    def trees(self, margin: int) -> Forest | ObliviousTrees | None:
        """The trees of one margin, up to a constant. None if they cannot be represented."""
        raise NotImplementedError

    @cached_property
    def stored_trees(self) -> Callable[[int], Forest | ObliviousTrees | None]:
        """`trees`, read once."""
        return cache(self.trees)

    @cached_property
    def descent(self) -> "Callable[[int], Descent]":
        """For each margin whose trees are a `Forest`."""
        from robustness.models.descent import Descent

        return cache(lambda margin: Descent(self.stored_trees(margin)))  # type: ignore[arg-type]

    def tree_inputs(self, frame: pd.DataFrame) -> np.ndarray:
        """The float64 columns that the trees' splits read."""
        raise NotImplementedError

    def input_sources(self, features: int) -> np.ndarray:
        """For each column of `tree_inputs`, the feature that it is made from."""
        return np.arange(features)

    def own_tree_shap(self) -> TreeShap | None:
        """For trees that are no `Forest`: a function that gives (rows, margins, inputs + 1)
        values, the base value last."""
        return None


class TreeMember(NamedTuple):
    model: TreeModel
    calibration: Calibration | None

    def needed_margins(self, target: int) -> list[int]:
        model = self.model
        if model.link == "softmax" or (self.calibration and model.task == "multiclass"):
            return list(range(len(model.classes)))
        if model.link == "logistic" and model.task == "binary":
            return [0]
        return [1 if self.calibration else target]

    def outputs(self, margins: np.ndarray, target: int) -> np.ndarray:
        """The explained output. `margins` has the needed margins as its first axis."""
        link = self.model.link
        if not self.calibration and link == "softmax":
            with np.errstate(over="ignore"):
                return 1 / np.exp(margins - margins[target]).sum(axis=0)
        if not self.calibration:
            is_opposite = link == "logistic" and self.model.task == "binary" and not target
            return apply_link(link, -margins[0] if is_opposite else margins[0])
        responses = np.moveaxis(margins, 0, -1)
        if self.calibration.reads_margins:
            responses = responses / self.model.margin_scale
        else:
            responses = apply_link(link, responses)[..., 1 if len(margins) == 2 else 0 :]
        return self.calibration(responses)[..., target]


def version_advice(saved_version: str | None) -> str:
    if saved_version is None:
        return ""
    return (
        f"It was saved by scikit-learn {saved_version}, and {version('scikit-learn')} is "
        "installed, which can misread it. Fit and save it again with the installed version."
    )


def require_extra(package: str) -> None:
    if find_spec(package) is None:
        raise InputError(
            f"This model needs {package}, which is not installed. "
            f'In the riskmon checkout, run: pip install ".[{package}]"'
        )


def stored_names(names: Sequence[str] | None, placeholder: str) -> tuple[str, ...] | None:
    """The model's feature names, unless they are those that its library makes up."""
    if not names or all(re.fullmatch(f"{placeholder}{at}", name) for at, name in enumerate(names)):
        return None
    return tuple(names)


def as_outputs(predicted: np.ndarray, model: Model) -> np.ndarray:
    """Give a binary model's one probability the other class's beside it."""
    outputs = np.asarray(predicted, dtype=float).reshape(len(predicted), -1)
    if model.task == "binary" and outputs.shape[1] == 1:
        return np.column_stack([1 - outputs, outputs])
    return outputs


def refuse_several_targets() -> InputError:
    return InputError(
        "The model predicts several targets at once. Give a model of one label or one value."
    )
