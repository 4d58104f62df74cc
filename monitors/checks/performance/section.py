"""How well the model predicts: its measures, curves and confusions."""

from dataclasses import dataclass

import numpy as np

from monitors.checks.performance.lift import DEVIANCES, Fit
from monitors.checks.performance.result import Decile, Performance, PerformanceResult
from monitors.drawing import charts
from monitors.drawing.privacy import LEAST_ROWS, is_tiny, sample_rows
from monitors.result_types.run import RunResult

TITLES = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1_score": "F1 score",
    "r2_score": "R²",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
}


@dataclass(frozen=True)
class Measure:
    title: str
    baseline: float | None
    sample: float | None

    @property
    def change(self) -> float | None:
        return None if self.baseline is None or self.sample is None else self.sample - self.baseline


@dataclass(frozen=True)
class ActualClass:
    """One row of the confusion matrix, in shares of all labelled rows."""

    name: str
    predicted: dict[str, float]
    precision: float | None

    @property
    def share(self) -> float:
        return sum(self.predicted.values())

    @property
    def recall(self) -> float | None:
        return self.predicted[self.name] / self.share if self.share else None

    @property
    def mistaken_for(self) -> str | None:
        wrong = [name for name, share in self.predicted.items() if share and name != self.name]
        return max(wrong, key=self.predicted.__getitem__, default=None)


@dataclass(frozen=True)
class PerformanceView:
    measures: list[Measure]
    confusion: list[ActualClass]
    deciles: list[Decile]
    roc: charts.Chart | None
    calibration: charts.Chart | None
    precision_recall: charts.Chart | None


def view(result: PerformanceResult, run: RunResult) -> PerformanceView | None:
    n = round(sample_rows(run) * (result.labelled_share or 0))
    if not result.performance or n < LEAST_ROWS or is_tiny(run):
        return None
    sample = result.performance[0].values
    measures = _measures(result, sample)
    deciles = result.calibration if n >= LEAST_ROWS * len(result.calibration) else []
    return PerformanceView(
        list(measures.values()),
        _confusion(sample.confusion_matrix),
        deciles,
        charts.roc([p.fpr for p in result.roc], [p.tpr for p in result.roc])
        if result.roc
        else None,
        charts.calibration(*np.array([(d.predicted, d.observed, d.low, d.high) for d in deciles]).T)
        if deciles
        else None,
        charts.precision_recall(*np.array([(p.recall, p.precision) for p in curve]).T)
        if (curve := result.precision_recall)
        else None,
    )


def _measures(result: PerformanceResult, sample: Performance) -> dict[str, Measure]:
    baseline = result.baseline_performance or Performance()
    if baseline.auc_source != sample.auc_source:
        # An AUC from predicted classes is far lower than one from probabilities.
        baseline = baseline.model_copy(update={"auc": None})
    titles = TITLES | ({"auc": "AUC from classes"} if sample.auc_source == "labels" else {})
    measures = {
        key: Measure(title, getattr(baseline, key), getattr(sample, key))
        for key, title in titles.items()
        if key in sample.model_fields_set
    }
    for key, title in (("gini", "Gini"), ("ks_separation", "KS"), ("brier_score", "Brier score")):
        if (value := getattr(result, key)) is not None:
            before = 2 * baseline.auc - 1 if key == "gini" and baseline.auc is not None else None
            measures[key] = Measure(title, before, value)
    if (value := result.average_precision) is not None:
        measures["ap"] = Measure("Average precision", result.baseline_average_precision, value)
    if (lift := result.lift) and lift.deviance_power:
        earlier = lift.reference or Fit(gini=None, deviance=None)
        measures["gini"] = Measure("Gini", earlier.gini, lift.model.gini)
        title = f"Mean {DEVIANCES[lift.deviance_power]}"
        measures["deviance"] = Measure(title, earlier.deviance, lift.model.deviance)
    return measures


def _confusion(matrix: list[dict[str, float]]) -> list[ActualClass]:
    names = list(matrix[0]) if matrix else []
    predicted = np.sum([list(row.values()) for row in matrix], axis=0)
    return [
        ActualClass(name, row, row[name] / predicted[i] if predicted[i] else None)
        for i, (name, row) in enumerate(zip(names, matrix, strict=True))
    ]
