"""Does an explanation describe what the model does? A constant one is steady, but empty."""

from math import ceil
from typing import Any

import numpy as np
from pydantic import Field

from riskmon_core.settings import Settings
from robustness.components.registry import METRICS
from robustness.components.settings import Whole
from robustness.features.ranking import ranks
from robustness.metrics.arrays import cosine, length, quotient
from robustness.metrics.base import Columns, Measurements, Metric, Rows
from robustness.metrics.summary import SIGNED, SIZE, estimate
from robustness.study import StudyData
from robustness.study.occlusion import insertion_effects, knocked_out, occlusion_effects


def faithfulness(attributions: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """For each row, the cosine of its attributions and the effects of knocking features out.

    Both are centred over the rows, so an explainer earns nothing for what it tells everyone.
    NaN where the model itself treats the row just as it does the average one.
    """
    # For a rare event, one risky row would otherwise be the centre, and decide every cosine.
    sizes = length(effects)
    weights = np.minimum(quotient(np.quantile(sizes, 0.75), sizes, 1), 1)
    claimed, measured = _particular(attributions, weights), _particular(effects, weights)
    return np.where(length(measured) > 0, cosine(claimed, measured), np.nan)


def _particular(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = values - np.average(values, axis=0, weights=weights)
    return np.where(np.abs(centred) > 1e-9 * np.abs(values).max(), centred, 0)


@METRICS.register_module("Faithfulness")
class Faithfulness(Metric):
    class Params(Settings):
        top_k: Whole | None = Field(None, gt=0)
        """How many features PGI knocks out, and PGU keeps. By default a quarter."""

    def __init__(self, params: Any, study: StudyData) -> None:
        super().__init__(params, study)
        self.predictor, self.donors = study.predictor, study.donors
        self.top_k = params.top_k or ceil(len(study.profile.names) / 4)

    def measure_rows(self, rows: Rows) -> Columns:
        leading = ranks(rows.attributions) < self.top_k
        masks = np.stack([leading, ~leading], axis=1)
        outputs = knocked_out(self.predictor, rows.features, self.donors, masks)
        gaps = np.abs(outputs - rows.outputs[:, None, None]).mean(axis=-1)
        effects = occlusion_effects(self.predictor, rows.features, self.donors, rows.units)
        if rows.units == "probability":
            # Near 0 or 1, a row's many reasons cover for each other, and no knock-out shows one.
            effects = (effects + insertion_effects(self.predictor, rows.features, self.donors)) / 2
        columns = {"effects": effects, "pgi": gaps[:, 0], "pgu": gaps[:, 1]}
        return columns if rows.local_fit is None else columns | {"local_fit": rows.local_fit}

    def summarise_rows(self, measurements: Measurements) -> dict[str, Any]:
        scores = faithfulness(measurements.attributions, measurements.columns["effects"])
        summary = estimate(self.name, scores, SIGNED) | {f"{self.name}_top_k": self.top_k}
        for key, bounds in {"pgi": SIZE, "pgu": SIZE, "local_fit": (-np.inf, 1.0)}.items():
            if key in measurements.columns:
                summary |= estimate(f"{self.name}_{key}", measurements.columns[key], bounds)
        if np.isnan(scores).all():
            summary |= self.not_measured("The model treats all the explained rows alike.")
        return summary
