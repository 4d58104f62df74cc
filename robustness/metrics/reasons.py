"""Would a declined applicant be given the same reasons again?"""

from typing import Any

import numpy as np
from pydantic import Field

from riskmon_core.errors import InputError, suggestion
from riskmon_core.levels import find_level
from riskmon_core.settings import Settings
from robustness.components.registry import METRICS
from robustness.components.settings import Label, Whole
from robustness.features.ranking import ranks
from robustness.metrics.arrays import quotient, row_mean
from robustness.metrics.base import Columns, LocalMetric, Measurements, Neighbours, Pairs, Rows
from robustness.metrics.summary import SHARE, estimate, mean_of
from robustness.study import StudyData


def reason_survival(before: np.ndarray, after: np.ndarray, n_reasons: int) -> np.ndarray:
    """The share of the leading positive attributions that still lead; NaN if there are none."""
    given, again = ((e > 0) & (ranks(np.maximum(e, 0)) < n_reasons) for e in (before, after))
    return quotient((given & again).sum(axis=-1), given.sum(axis=-1))


@METRICS.register_module("AdverseReasonStability")
class AdverseReasonStability(LocalMetric):
    bounds = SHARE
    needs_classes = True

    class Params(Settings):
        n_reasons: Whole = Field(4, gt=0)
        favourable_class: Label | None = None
        """Rows with this decision need no reasons. Without it, every row's reasons count."""

    def __init__(self, params: Any, study: StudyData) -> None:
        super().__init__(params, study)
        self.target = study.predictor.target
        self.favourable = None
        if params.favourable_class is not None:
            classes = study.predictor.model.classes
            self.favourable = find_level(params.favourable_class, classes)
            if self.favourable is None:
                raise InputError(
                    f"favourable_class {params.favourable_class!r} is no class of the model. "
                    + suggestion(params.favourable_class, classes)
                )

    def _survival(self, before: np.ndarray, after: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        on_target = decisions == self.target
        # Attributions push towards the explained class; a reason pushes towards the decision.
        sign = np.where(on_target, 1.0, -1.0)[..., None]
        survival = reason_survival(sign * before, sign * after, self.params.n_reasons)
        declined = self.declined(decisions)
        return survival if declined is None else np.where(declined, survival, np.nan)

    def declined(self, decisions: np.ndarray) -> np.ndarray | None:
        if self.favourable is None:
            return None
        return (decisions == self.target) != (self.favourable == self.target)

    def compare(self, pairs: Pairs) -> np.ndarray:
        return self._survival(pairs.before, pairs.after, pairs.decisions)

    def measure_rows(self, rows: Rows) -> Columns:
        return {"reseeded": self._survival(rows.attributions, rows.reseeded, rows.decisions)}

    def measure(self, rows: Rows, neighbours: Neighbours) -> Columns:
        scores = self.scores(rows, neighbours, neighbours.attributions)
        intact = row_mean(np.floor(scores), neighbours.kept)
        return super().measure(rows, neighbours) | {"intact": intact}

    def summarise_rows(self, measurements: Measurements) -> dict[str, Any]:
        rows = {f"{self.name}_rows": "all" if self.favourable is None else "declined"}
        return rows | estimate(f"{self.name}_reseeded", measurements.columns["reseeded"], SHARE)

    def summarise(self, measurements: Measurements) -> dict[str, Any]:
        intact = mean_of(measurements.columns["intact"])
        return super().summarise(measurements) | {f"{self.name}_all_survive_share": intact}
