"""Models that come without a library: margins that add up trees and weighted columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from robustness.models.additive import Additive
from robustness.models.base import TreeMember, TreeModel, as_outputs
from robustness.models.calibration import Link, apply_link
from robustness.models.trees import Forest

AnyLink = Link | Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class MarginSums:
    columns: Callable[[pd.DataFrame], np.ndarray]
    """Each is made from one feature."""
    sources: np.ndarray
    """That feature's position."""
    bias: np.ndarray
    """For each margin."""
    link: AnyLink = "identity"
    weights: np.ndarray | None = None
    """(columns, margins)."""
    forests: Sequence[Forest] = ()
    """One for each margin, or none."""
    has_counts: bool = False
    """Whether the trees say how many rows reached each node, which TreeSHAP needs."""

    def margins(self, frame: pd.DataFrame) -> np.ndarray:
        columns = self.columns(frame)
        margins = np.tile(self.bias, (len(frame), 1))
        if self.weights is not None:
            read = self.weights.any(axis=1)  # a tree's column may be missing
            margins += columns[:, read] @ self.weights[read]
        for margin, descent in zip(margins.T, self._descents, strict=False):
            margin += descent.margins(columns)
        return margins

    @cached_property
    def _descents(self) -> list[Any]:
        if not self.forests:
            return []
        from robustness.models.descent import Descent

        return list(map(Descent, self.forests))


class SummedModel(TreeModel):
    """A subclass gives `sums`, and so gets the short cuts of trees or of linear models."""

    @property
    def sums(self) -> MarginSums | None:
        """None if the model is no such sum, and predicts in its own way."""
        raise NotImplementedError

    @property
    def link(self) -> Link | None:  # type: ignore[override]
        return None if not self.sums or callable(self.sums.link) else self.sums.link

    @property
    def has_trees(self) -> bool:  # type: ignore[override]
        return bool(self.sums and self.sums.has_counts and self.sums.weights is None)

    @property
    def tree_members(self) -> list[TreeMember]:
        is_trees = self.sums and self.sums.weights is None and self.link
        return [TreeMember(self, None)] if is_trees else []

    @cached_property
    def additive(self) -> Sequence[Additive]:
        if not (sums := self.sums) or sums.forests or sums.weights is None:
            return ()
        is_classifier = bool(self.classes)
        return [
            Additive(sums.columns, sums.sources, sums.weights, sums.bias, sums.link, is_classifier)
        ]

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        link, margins = self._sums.link, self.margins(frame)
        return as_outputs(link(margins) if callable(link) else apply_link(link, margins), self)

    def margins(self, frame: pd.DataFrame) -> np.ndarray:
        return self._sums.margins(frame)

    def trees(self, margin: int) -> Forest:
        return self._sums.forests[margin]

    def tree_inputs(self, frame: pd.DataFrame) -> np.ndarray:
        return self._sums.columns(frame)

    def input_sources(self, features: int) -> np.ndarray:
        return self._sums.sources

    @property
    def _sums(self) -> MarginSums:
        assert self.sums is not None
        return self.sums


def distinct_cells(column: pd.Series) -> tuple[np.ndarray, np.ndarray | slice]:
    """Numbers as they are, or else the levels that the rows hold, with NaN for missing.

    What is worked out from them is spread over the rows by the second value.
    """
    if column.dtype.kind in "fiub":
        return column.to_numpy(float), slice(None)
    values = column.array if column.dtype == "category" else pd.Categorical(column)
    levels = np.array([np.nan, *values.categories], dtype=object)
    codes = values.codes.astype(np.intp) + 1
    is_held = np.bincount(codes, minlength=len(levels)) > 0
    return levels[is_held], (is_held.cumsum() - 1)[codes]
