"""Fitting the candidates. Each is one ordinary CatBoost model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoost, Pool, sum_models

from monitors.data.privacy import LEAST_ROWS
from monitors.remedies.rows import Portion
from monitors.stats.ordered import Ordered

TREES = {"depth": 5, "learning_rate": 0.1, "iterations": 600, "early_stopping_rounds": 30}
STUMPS = {"depth": 1, "learning_rate": 0.3, "iterations": 1_500, "early_stopping_rounds": 60}
"""A tree of one split reads one feature, so their sum is a scorecard."""
_A_STEP = {"depth": 4, "learning_rate": 0.15, "iterations": 40, "l2_leaf_reg": 1}
SHARED = {
    "one_hot_max_size": 255,
    "border_count": 128,
    "bootstrap_type": "No",
    "random_strength": 0,
    "thread_count": 1,
    "logging_level": "Silent",
    "allow_writing_files": False,
}
_LEAST_ROWS_A_LEVEL, _MOST_LEVELS, _NAMELESS_LEVELS = 2 * LEAST_ROWS, 200, 50


@dataclass(frozen=True)
class Fitted:
    """A sum of models. Its margins are for all the rows of the learner's frame."""

    models: tuple[Any, ...]
    margins: np.ndarray
    scales: tuple[float, ...] = (1.0,)

    def plus(self, step: "Fitted", scale: float) -> "Fitted":
        margins = self.margins + scale * step.margins
        return Fitted(self.models + step.models, margins, (*self.scales, scale))

    def file(self, intercept: float, slope: float, cut: float | None, classes: list[Any]) -> bytes:
        """Of the recalibrated sum. `classes` has the positive one last."""
        for each in self.models:
            _clear_metadata(each)
        model = sum_models(self.models, [slope * scale for scale in self.scales])
        scale, bias = model.get_scale_and_bias()
        model.set_scale_and_bias(scale, float(np.ravel(bias)[0]) + intercept)
        metadata = _clear_metadata(model)
        if classes:
            kind = "String" if isinstance(classes[0], str) else "Integer"
            about = {"class_label_type": kind, "class_names": classes, "class_to_label": [0, 1]}
            metadata["class_params"] = json.dumps(about | {"classes_count": 0})
            metadata["binclass_probability_threshold"] = str(cut)
        with TemporaryDirectory() as folder:
            model.save_model(str(path := Path(folder, "model.cbm")))
            return path.read_bytes()


@dataclass(frozen=True)
class Learner:
    frame: pd.DataFrame
    """The rows of the parts in turn: to fit on, to choose on, to report on, and the baseline's."""
    parts: Sequence[Portion]
    is_taught: np.ndarray
    """The rows to learn from. Some may have no label."""

    def without(self, features: Sequence[str]) -> "Learner":
        return replace(self, frame=self.frame.drop(columns=list(features)))

    def place_of(self, part: Portion) -> slice:
        ends = np.cumsum([0, *(len(each.positions) for each in self.parts)])
        at = [each is part for each in self.parts].index(True)
        return slice(ends[at], ends[at + 1])

    @cached_property
    def weights(self) -> np.ndarray:
        """A row of the baseline counts as much as one of the sample, on average."""
        return np.concatenate(
            [p.weights / (p.weights.sum() / max(len(p.weights), 1)) for p in self.parts]
        )

    def cut(self, margins: np.ndarray, rows: np.ndarray | slice) -> float:
        """Above it, as many of these rows are predicted positive as the model lately predicted."""
        choose = self.parts[1]
        decision = choose.data.sample.outcomes.decision
        assert decision
        below = np.average(decision.codes != choose.data.target.positive, weights=choose.weights)
        return float(Ordered.of(margins[rows], self.weights[rows]).quantiles(np.array([below]))[0])

    def fit(self, shape: dict[str, Any]) -> Fitted:
        label = np.concatenate([part.label for part in self.parts])
        known, choose = ~np.isnan(label), np.arange(len(label))[self.place_of(self.parts[1])]
        taught, watched = (
            self.pool(rows, label[rows], self.weights[rows])
            for rows in (np.flatnonzero(self.is_taught & known), choose[known[choose]])
        )
        loss = "Logloss" if self.parts[0].is_binary else "RMSE"
        model = CatBoost(SHARED | shape | {"loss_function": loss, "boost_from_average": True})
        model.fit(taught, eval_set=watched)
        return Fitted((model,), self._margins(model))

    def step(self, start: Fitted, chances: np.ndarray, weights: np.ndarray) -> Fitted:
        """A few trees to add, which lead towards each taught row's chance of being positive."""
        rows = np.flatnonzero(self.is_taught)
        pool = self.pool(rows, chances, weights * self.weights[rows], start.margins[rows])
        model = CatBoost(SHARED | _A_STEP | {"loss_function": "CrossEntropy"}).fit(pool)
        return Fitted((model,), self._margins(model))

    def pool(
        self, rows: np.ndarray, label: Any = None, weights: Any = None, start: Any = None
    ) -> Pool:
        frame = self._without_rare_levels.iloc[rows]
        return Pool(frame, label, self._categories, weight=weights, baseline=start, thread_count=1)

    def _margins(self, model: Any) -> np.ndarray:
        return model.predict(self._as_logged, "RawFormulaVal", thread_count=1)

    @cached_property
    def _categories(self) -> list[str]:
        return list(self.frame.select_dtypes("category"))

    @cached_property
    def _as_logged(self) -> Pool:
        return Pool(self.frame, cat_features=self._categories, thread_count=1)

    @cached_property
    def _without_rare_levels(self) -> pd.DataFrame:
        """A file must not tell how a few people fared.

        Their rows are dealt out over meaningless levels, and so teach what an unseen one scores.
        """
        frame = self.frame.copy(deep=False)
        nameless = [f"(rare {i})" for i in range(_NAMELESS_LEVELS)]
        dealt = np.arange(len(frame)) % _NAMELESS_LEVELS
        for name in self._categories:
            sizes = frame[name][self.is_taught].value_counts()[:_MOST_LEVELS]
            common = sorted(sizes.index[sizes >= _LEAST_ROWS_A_LEVEL])
            codes = frame[name].cat.set_categories(common).cat.codes.to_numpy(np.intp)
            codes = np.where(codes < 0, len(common) + dealt, codes)
            frame[name] = pd.Categorical.from_codes(codes, [*common, *nameless])
        return frame


def _clear_metadata(model: Any) -> Any:
    """It holds times and random ids, which would make each run's files differ."""
    metadata = model.get_metadata()
    for key in list(metadata):
        del metadata[key]
    return metadata
