"""`robustness.explain`: attributions for the rows of a table."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from riskmon_core.progress import Progress, counting, listening, silent, worth
from riskmon_core.settings import parse
from riskmon_core.tables import Source, open_table
from riskmon_core.thread_limits import one_thread
from robustness.components.registry import EXPLAINERS
from robustness.components.settings import Scoring
from robustness.explainers.base import SEEDS
from robustness.features import FeatureSpace
from robustness.models import Predictor, load_model
from robustness.models.frames import read_model_frames
from robustness.study.reading import with_true_task

if TYPE_CHECKING:
    import shap


@dataclass(frozen=True, eq=False)
class Explanation:
    values: np.ndarray
    """(rows, features), in the order of `feature_names`, which is the model's."""
    base_values: np.ndarray
    feature_names: list[str]
    units: str
    path: str
    """How the values were computed."""
    local_fit: np.ndarray | None
    """Each row's R², for LIME."""
    rows: pd.DataFrame
    """The features as the model read them."""

    def to_shap(self) -> "shap.Explanation":
        """For shap's plots. They colour by a category's code, and print its name."""
        import shap

        numbers = self.rows.apply(_as_numbers).to_numpy(float)
        has_categories = any(dtype == "category" for dtype in self.rows.dtypes)
        return shap.Explanation(
            self.values,
            self.base_values,
            data=numbers,
            display_data=self.rows.to_numpy(object) if has_categories else None,
            feature_names=self.feature_names,
        )


def _as_numbers(column: pd.Series) -> pd.Series:
    return column.cat.codes.where(column.notna()) if column.dtype == "category" else column


def explain(
    model: Any,
    rows: Source,
    background: "Source | None" = None,
    method: str = "KernelSHAP",
    random_seed: int = 0,
    *,
    target_class: Any = None,
    missing_category: str = "nan",
    missing_value: float | None = None,
    offset_column: str | None = None,
    progress: Progress | None = None,
    **params: Any,
) -> Explanation:
    """Explain `rows` for a model file or fitted object, against the whole of `background`.

    The tables are DataFrames or paths. TreeSHAP alone needs no background. `target_class` names
    the class to explain, and `params` are the method's settings.
    """
    kind = EXPLAINERS.get(method)
    settings = parse(kind.Params, params, f"the settings of {method}")
    if not isinstance(random_seed, int | np.integer) or not 0 <= random_seed < SEEDS:
        raise InputError(f"random_seed must be a whole number from 0 to {SEEDS - 1}.")
    if background is None and kind.is_random:
        raise InputError(f"{method} needs a background. Pass rows of the training data.")
    given = {
        "missing_category": missing_category,
        "missing_value": missing_value,
        "offset_column": offset_column,
    }
    loaded = load_model(model, **parse(Scoring, given, "the arguments of explain").scoring)
    sources = {"the background": rows if background is None else background, "the rows": rows}
    expected = loaded.feature_names or ()
    tables = [open_table(source, what, expected) for what, source in sources.items()]
    loaded = loaded.named_after(tables[0].columns)
    names = list(loaded.feature_names or ())
    frames = read_model_frames(loaded, tables)
    codes = {names[at]: values for at, values in loaded.special_values.items()}
    space = FeatureSpace.fit(names, *frames, special_values=codes)
    training, table = map(space.encode, frames)
    predictor = Predictor(with_true_task(loaded, space, training, None), space, target_class)
    if loaded.saved_version:  # TreeSHAP would never look at the probabilities
        predictor.output(table)
    with one_thread("blas"):
        explainer = kind(predictor, training, settings, int(random_seed), None, True)
        count = counting(partial(progress or silent, "Explanations"), len(table))
        with listening(count), worth(len(table)):
            found, about = explainer.explain(table), explainer.describe()
    return Explanation(
        found.values,
        found.base_values,
        names,
        about["units"],
        about["path"],
        found.local_fit,
        space.decode(table),
    )
