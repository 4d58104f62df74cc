"""`robustness.explain`: attributions for the rows of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from robustness.features import FeatureSpace
from robustness.models import Predictor, load_model
from robustness.registry import EXPLAINERS
from schemas.frames import read_frames
from schemas.settings import parse


@dataclass(frozen=True, eq=False)
class Explanation:
    values: np.ndarray
    base_values: np.ndarray
    feature_names: list[str]
    units: str
    path: str


def explain(
    model: Any,
    rows: pd.DataFrame,
    background: pd.DataFrame,
    method: str = "KernelSHAP",
    random_seed: int = 0,
    **params: Any,
) -> Explanation:
    loaded = load_model(model)
    kind = EXPLAINERS.get(method)
    names = list(loaded.feature_names or background.columns)
    training, table = read_frames(
        {"the background": background, "the rows": rows}, names, loaded.categorical_features
    )
    space = FeatureSpace.fit(names, training, table)
    settings = parse(kind.Params, params, f"the settings of {method}")
    explainer = kind(
        Predictor(loaded, space), space.encode(training), settings, random_seed, None, True
    )
    result, about = explainer.explain(space.encode(table)), explainer.describe()
    return Explanation(result.values, result.base_values, names, about["units"], about["path"])
