"""TreeSHAP as the model's library defines it: path-dependent, on the sum of the trees."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from riskmon_core.progress import paced_batches
from robustness.components.registry import EXPLAINERS
from robustness.explainers.base import Attributions, Explainer
from robustness.explainers.guard import adds_up
from robustness.explainers.probes import CHECKED_ROWS, awkward_rows
from robustness.features import draw_rows
from robustness.models.base import TreeModel
from robustness.models.calibration import apply_link
from robustness.models.offset import OffsetModel
from robustness.models.predictor import Predictor, blaming_the_model
from robustness.models.trees import Forest

FIRST_ROWS_AT_ONCE, ROWS_AT_ONCE = 128, 2048
UNITS = {"logistic": "log-odds", "softmax": "class margin", "exp": "log-prediction", None: "margin"}

MarginShap = Callable[[pd.DataFrame], np.ndarray]
"""Gives one margin's (rows, inputs + 1) values, the base value last."""


@EXPLAINERS.register_module("TreeSHAP")
class TreeSHAP(Explainer):
    is_random = False

    def summarise(self, training: np.ndarray, labels: np.ndarray | None, whole: bool) -> np.ndarray:
        """TreeSHAP needs no background. A few rows are kept to check it on."""
        if not self.predictor.model.has_trees:
            raise InputError(
                "TreeSHAP needs a model that is a sum of trees over single features, and this one "
                "is not, or does not show its trees. Use KernelSHAP."
            )
        head = training[:1000]
        return head[draw_rows(head, CHECKED_ROWS, 0, "check")]

    def explain(self, rows: np.ndarray) -> Attributions:
        if isinstance(self.predictor.model, OffsetModel):
            return self._with_offset(rows)
        values = np.empty((len(rows), rows.shape[1] + 1))
        with blaming_the_model(self.predictor.space, self.predictor.model):
            shap, scale = self.set_up.get("shap", self._checked)
        for batch in paced_batches(len(rows), FIRST_ROWS_AT_ONCE, ROWS_AT_ONCE):
            with blaming_the_model(self.predictor.space, self.predictor.model):
                values[batch] = self._by_feature(shap(self.predictor.space.decode(rows[batch])))
                self._check(rows[batch], values[batch], scale)
        return Attributions(values[:, :-1], values[:, -1])

    def describe(self) -> dict[str, Any]:
        about = super().describe()
        return {"units": UNITS.get(self._model.link, about["units"]), "path": "tree_paths"}

    @property
    def _model(self) -> TreeModel:
        model = self.predictor.model
        trees = model.inner if isinstance(model, OffsetModel) else model
        assert isinstance(trees, TreeModel)
        return trees

    def _with_offset(self, rows: np.ndarray) -> Attributions:
        """The offset is added to the trees' sum, so it is its own attribution."""
        whole, model = self.predictor, self._model

        def without_offset() -> TreeSHAP:
            space = whole.space
            space = replace(space, names=space.names[:-1], has_missing=space.has_missing[:-1])
            target = model.classes[whole.target] if model.classes else None
            return TreeSHAP(
                Predictor(model, space, target), self.background[:, :-1], self.params, 0
            )

        whole.output(rows)  # refuses an offset that is no number, or a model without a margin
        trees = self.set_up.get("without offset", without_offset).explain(rows[:, :-1])
        sign = -1 if model.classes and not whole.target else 1
        return Attributions(
            np.column_stack([trees.values, sign * rows[:, -1]]),
            trees.base_values - sign * model.replaced_intercept,
        )

    def _checked(self) -> tuple[MarginShap, float]:
        """Tried on rows made to be awkward, which also give the size of its values."""
        model, space, target = self._model, self.predictor.space, self.predictor.target
        # A binary model's only margin speaks for the second class.
        is_shared = model.margins(space.decode(self.background[:1])).shape[1] == 1
        margin, is_opposite = (
            (0, bool(model.classes) and not target) if is_shared else (target, False)
        )
        library_shap = model.own_tree_shap()
        forest = None if library_shap else model.stored_trees(margin)
        splits = forest.splits if forest else None
        random = np.random.default_rng(0)
        probes = awkward_rows(self.predictor, self.background, splits, random)
        frame = space.decode(probes)
        margins = model.margins(frame)[:, margin]
        if library_shap:
            shap: MarginShap = lambda rows: library_shap(rows)[:, margin]  # noqa: E731
        else:
            assert isinstance(forest, Forest)
            shap = self._by_quadrature(forest, frame, margins)
        signed: MarginShap = (lambda rows: -shap(rows)) if is_opposite else shap
        values = signed(frame)
        scale = float(np.abs(values).sum(axis=1).max())
        self._check(probes, values, scale)
        return signed, scale

    def _check(self, rows: np.ndarray, values: np.ndarray, scale: float) -> None:
        """The last of each row's `values` is the base value."""
        model, target = self._model, self.predictor.target
        link: Callable[[np.ndarray], np.ndarray] = partial(apply_link, model.link)
        own = None
        if model.link is None:  # only the library's own margin is left to compare
            own = self.predictor.transform(model.margins, rows)[:, 0]
            own = -own if model.classes and not target else own
        elif model.link == "softmax":
            from scipy.special import logsumexp

            others = np.delete(self.predictor.transform(model.margins, rows), target, axis=1)
            link = lambda margins: apply_link("logistic", margins - logsumexp(others, axis=1))  # noqa: E731
        if not adds_up(self.predictor, rows, values, 0.0, scale, link=link, outputs=own):
            raise InputError(
                "TreeSHAP's values do not add up to this model's output, so they would be wrong. "
                "Use KernelSHAP."
            )

    def _by_quadrature(
        self, forest: Forest, frame: pd.DataFrame, margins: np.ndarray
    ) -> MarginShap:
        from robustness.explainers.tree_kernels.quadrature import QuadratureShap

        kernel, inputs = QuadratureShap(forest), self._model.tree_inputs
        # Each library has its own rules for the constant beside the trees, so it is measured.
        kernel.base_value += (margins - kernel.values(inputs(frame)).sum(axis=1)).mean()
        return lambda rows: kernel.values(inputs(rows))

    def _by_feature(self, values: np.ndarray) -> np.ndarray:
        """The values of a feature's several inputs, added up."""
        features = len(self.predictor.space.names)
        totals = np.zeros((features + 1, len(values)))
        np.add.at(totals, np.append(self._model.input_sources(features), features), values.T)
        return totals.T
