"""LIME, with the values of a new `LimeTabularExplainer`'s first explanation over all features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from riskmon_core.errors import InputError
from robustness.components.registry import EXPLAINERS
from robustness.explainers.background import Imputation
from robustness.explainers.base import Attributions, Explainer
from robustness.explainers.tabular_lime.bins import (
    FeatureDistribution,
    Spread,
    draw_neighbourhood,
    summarise_feature,
)
from robustness.explainers.tabular_lime.ridge import Neighbourhood
from robustness.study.occlusion import assess

MAX_SAMPLE_CELLS = 25_000_000
# Below this total weight the ridge penalty, not the model, decides the attributions.
MIN_TOTAL_WEIGHT = 5.0


@dataclass(frozen=True, eq=False)
class _Baseline:
    features: list[FeatureDistribution]
    rows: int
    kernel_width: float


@EXPLAINERS.register_module("TabularLIME")
class TabularLIME(Explainer):
    class Params(Explainer.Params):
        num_samples: int = Field(5000, ge=10, le=1_000_000)
        kernel_width: float | None = Field(None, ge=1e-6, le=1e6)
        """By default 0.75 times the square root of the number of features."""
        discretize_continuous: bool = True
        auto_detect_binary: bool = False
        """Treat numerical features that hold only 0 and 1 as categories."""
        impute_strategy: Imputation = "none"
        """Without bins, where the surrogate places a missing value. The model sees it missing."""
        class_names: list[str | int] | None = None
        """Accepted for existing configs. The model's own class names are used."""
        categorical_features: list[str | int] | None = None
        """Accepted for existing configs. The dataset's categorical features are used."""

    def summarise(self, training: np.ndarray, labels: np.ndarray | None, whole: bool) -> _Baseline:
        params, count = self.params, training.shape[1]
        if params.num_samples * count > MAX_SAMPLE_CELLS:
            raise InputError(
                f"TabularLIME cannot take {params.num_samples:,} samples of {count:,} features. "
                f"Lower num_samples to {MAX_SAMPLE_CELLS // count:,} or fewer."
            )
        features = [
            summarise_feature(
                training[:, position],
                self.predictor.space,
                position,
                params.discretize_continuous,
                params.auto_detect_binary,
                params.impute_strategy,
            )
            for position in range(count)
        ]
        usual = 0.75 * float(np.sqrt(count))
        width = params.kernel_width or usual
        weight = params.num_samples * np.prod([_mean_weight(one, width) for one in features])
        if weight < MIN_TOTAL_WEIGHT:
            raise InputError(
                f"With kernel_width {width:.3g} and {count} features, TabularLIME's weights "
                f"vanish: all {params.num_samples:,} samples together weigh about {weight:.1g}, so "
                f"attributions would be noise near 0. Leave kernel_width out to get {usual:.3g}, "
                "or raise num_samples."
            )
        return _Baseline(features, len(training), width)

    def explain(self, rows: np.ndarray) -> Attributions:
        return self._fit(rows[:, None])

    def explain_neighbours(self, explained: Attributions, neighbours: np.ndarray) -> np.ndarray:
        return self._fit(neighbours).values.reshape(neighbours.shape)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "path": "shared_neighbourhood",
            "background_size": self.background.rows,
            "num_samples": self.params.num_samples,
            "kernel_width": self.background.kernel_width,
        }

    def _fit(self, groups: np.ndarray) -> Attributions:
        rows = groups.reshape(-1, groups.shape[-1])
        outputs = assess(self.predictor, groups)[0].ravel()
        neighbourhood = self.set_up.get(self.seed, self._draw)
        return Attributions(*neighbourhood.fit(self._locate(rows), outputs))

    def _draw(self) -> Neighbourhood:
        features = self.background.features
        samples = draw_neighbourhood(
            features, self.params.discretize_continuous, self.params.num_samples, self.seed
        )
        is_binned = np.array([not isinstance(one, Spread) for one in features])
        outputs = self.predictor.output(samples)
        return Neighbourhood(
            self._locate(samples), is_binned, outputs, self.background.kernel_width
        )

    def _locate(self, rows: np.ndarray) -> np.ndarray:
        """Each cell's bin or, for a feature without bins, its standard score."""
        pairs = zip(self.background.features, rows.T, strict=True)
        return np.column_stack([feature.locate(column) for feature, column in pairs]).astype(float)


def _mean_weight(feature: FeatureDistribution, width: float) -> float:
    """The kernel is a product over the features. This is one factor's mean for a typical row."""
    if isinstance(feature, Spread):
        return (1 + 2 / width**2) ** -0.5
    same_bin = np.square(feature.counts / feature.counts.sum()).sum()
    return same_bin + (1 - same_bin) * np.exp(-0.5 / width**2)
