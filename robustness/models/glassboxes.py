"""InterpretML's explainable boosting machines and optbinning's scorecards, as fitted objects.

Each predicts by its own code. Its terms serve the short cuts.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from robustness.components.registry import MODELS
from robustness.models.base import as_outputs, stored_names
from robustness.models.calibration import Link
from robustness.models.columns import plain_column
from robustness.models.levels import MISSING, as_known
from robustness.models.sums import MarginSums, SummedModel, distinct_cells
from robustness.models.trees import LEAF, Forest, Tree

EBM_LINKS: dict[str, Link] = {
    "identity": "identity",
    "log": "exp",
    "logit": "logistic",
    "mlogit": "softmax",
}


class Glassbox(SummedModel):
    _names: list[str]

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        predict = self.fitted.predict_proba if self.classes else self.fitted.predict
        return as_outputs(predict(self._as_trained(frame)), self)

    def _as_trained(self, frame: pd.DataFrame) -> pd.DataFrame:
        columns = (
            plain_column(c) if c.dtype == "category" else c.to_numpy() for _, c in frame.items()
        )
        return pd.DataFrame(dict(zip(self._names, columns, strict=True)))


@MODELS.register_module("ExplainableBoosting", "EBM")
class ExplainableBoosting(Glassbox):
    """Main effects are additive terms. With pairs, each term becomes a tree over the bins."""

    package = "interpret"
    class_names = ("ExplainableBoostingClassifier", "ExplainableBoostingRegressor")

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        super().__init__(fitted, missing_category)
        self._names = list(fitted.feature_names_in_)
        self.feature_names = stored_names(self._names, "feature_0*")
        self.feature_count = len(self._names)
        self.classes = tuple(np.asarray(getattr(fitted, "classes_", ())).tolist())
        kinds = enumerate(fitted.feature_types_in_)
        self.categorical_positions = tuple(at for at, kind in kinds if kind != "continuous")

    def known_levels(self, position: int) -> Sequence[Any]:
        bins = self.fitted.bins_[position]
        return [*(bins[0] if bins and isinstance(bins[0], dict) else ()), MISSING]

    @cached_property
    def sums(self) -> MarginSums | None:
        fitted = self.fitted
        if (link := EBM_LINKS.get(fitted.link_)) is None:
            return None
        bias = np.ravel(fitted.intercept_)
        # A term of n features uses each one's nth set of bins, or its last.
        binnings = [
            [(at, min(len(term), len(fitted.bins_[at])) - 1) for at in term]
            for term in fitted.term_features_
        ]
        binned = sorted({one for term in binnings for one in term})
        tables = [
            scores.reshape(*scores.shape[: len(term)], len(bias))
            for term, scores in zip(binnings, fitted.term_scores_, strict=True)
        ]

        def numbers(frame: pd.DataFrame) -> np.ndarray:
            parts = [_bin_numbers(frame.iloc[:, at], fitted.bins_[at][n]) for at, n in binned]
            return np.column_stack(parts)

        terms = [[binned.index(one) for one in term] for term in binnings]
        sources = np.array([at for at, _ in binned])
        if any(len(term) > 1 for term in terms):
            forests = [
                Forest.of(
                    [_tree(table[..., at], term) for table, term in zip(tables, terms, strict=True)]
                )
                for at in range(len(bias))
            ]
            return MarginSums(
                lambda frame: numbers(frame) * 1.0, sources, bias, link, forests=forests
            )
        order = [column for (column,) in terms]

        def scores(frame: pd.DataFrame) -> np.ndarray:
            pairs = zip(tables, numbers(frame).T[order], strict=True)
            return np.hstack([table[bins] for table, bins in pairs])

        weights = np.tile(np.eye(len(bias)), (len(terms), 1))
        return MarginSums(scores, sources[order].repeat(len(bias)), bias, link, weights)


def _bin_numbers(column: pd.Series, bins: dict[str, int] | np.ndarray) -> np.ndarray:
    """Missing is the first bin, and an unseen level the last."""
    cells, rows = distinct_cells(column)
    if isinstance(bins, dict):
        unseen = max(bins.values(), default=0) + 1
        found = np.array([bins.get(str(cell), unseen) for cell in cells.tolist()])
    else:
        found = np.searchsorted(bins, cells.astype(float), "right") + 1
    return np.where(pd.isna(cells), 0, found)[rows]


def _tree(table: np.ndarray, columns: Sequence[int]) -> Tree:
    """A term's table, cut until each part holds one value."""
    nodes: list[tuple[Any, ...]] = []
    parts = [(table, np.zeros(table.ndim))]
    for part, corner in parts:
        steps = [np.diff(part, axis=at) for at in range(part.ndim)]
        # Along each axis, the share of the cells that change at each cut.
        changes = [
            (step != 0).mean(axis=tuple(np.delete(range(part.ndim), at)))
            for at, step in enumerate(steps)
        ]
        most = [change.max(initial=0) for change in changes]
        if not max(most):
            nodes.append((LEAF, LEAF, 0, 0.0, part.flat[0]))
            continue
        axis = int(np.argmax(most))
        cuts = np.flatnonzero(changes[axis] == most[axis])
        cut = cuts[len(cuts) // 2] + 1
        nodes.append((len(parts), len(parts) + 1, columns[axis], corner[axis] + cut - 0.5, 0.0))
        below, above = np.split(part, [cut], axis)
        parts += [(below, corner), (above, corner + cut * np.eye(part.ndim)[axis])]
    fails, holds, column, threshold, value = map(np.array, zip(*nodes, strict=True))
    never, ones = np.zeros(len(nodes), bool), np.ones(len(nodes))
    return Tree(np.column_stack([fails, holds]), column, threshold, never, value, ones, {})


@MODELS.register_module("OptBinning", "optbinning")
class OptBinningScorecard(Glassbox):
    package = "optbinning"
    class_names = ("Scorecard",)

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        super().__init__(fitted, missing_category)
        process = fitted.binning_process_
        self._names = list(process.variable_names)
        self.feature_names, self.feature_count = tuple(self._names), len(self._names)
        self.classes = tuple(np.asarray(getattr(fitted.estimator_, "classes_", ())).tolist())
        self._binnings = list(map(process.get_binned_variable, self._names))
        kinds = enumerate(binning.dtype for binning in self._binnings)
        self.categorical_positions = tuple(at for at, kind in kinds if kind == "categorical")

    def known_levels(self, position: int) -> Sequence[Any]:
        groups = self._binnings[position].splits if position in self.categorical_positions else ()
        return [*(as_known(level) for group in groups for level in group), MISSING]

    @cached_property
    def sums(self) -> MarginSums | None:
        from robustness.models.sklearn_additive import link_of

        if (link := link_of(self.fitted.estimator_)) not in ("identity", "logistic"):
            return None
        count = len(self._names)
        bias = self._margins(pd.DataFrame(np.nan, range(1), self._names))
        return MarginSums(
            lambda frame: self._terms(frame, bias),
            np.arange(count),
            bias,
            link,
            np.ones((count, 1)),
        )

    def _margins(self, table: pd.DataFrame) -> np.ndarray:
        return (self.fitted.decision_function if self.classes else self.fitted.predict)(table)

    def _terms(self, frame: pd.DataFrame, bias: np.ndarray) -> np.ndarray:
        """How far each cell alone moves the margin of a row in which all are missing.

        The scorecard does not show how it was told to treat special and missing values.
        """
        table = self._as_trained(frame)
        found = [pd.factorize(column, use_na_sentinel=False) for _, column in table.items()]
        alone = [pd.DataFrame({name: cells}) for name, (_, cells) in zip(table, found, strict=True)]
        moves = self._margins(pd.concat(alone, ignore_index=True)) - bias
        starts = np.cumsum([0, *map(len, alone[:-1])])
        return moves[starts + np.column_stack([codes for codes, _ in found])]
