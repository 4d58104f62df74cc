"""The default limits of performance."""

from dataclasses import replace
from math import inf
from typing import Literal

from monitors.findings.evidence import Criterion


def _drop(meaning: str, most: float = 1) -> Criterion:
    return Criterion("above", meaning, watch=0.05, fail=0.1, bare_number="watch", span=(0, most))


def _missed(meaning: str) -> Criterion:
    return Criterion("above", meaning, watch=1.25, fail=2.0, span=(1, inf))


_CRITERIA = {
    "auc": Criterion("below", "AUC from probabilities", fail=0.7),
    "auc_from_labels": Criterion("below", "AUC from predicted classes", fail=0.55, inherits="auc"),
    "auc_drop_from_expected": Criterion(
        "above", "expected_auc less the sample's AUC", watch=0.05, fail=0.1, bare_number="fail"
    ),
    "auc_drop_from_baseline": _drop("The baseline's AUC less the sample's"),
    "kappa": Criterion("below", "Cohen's kappa, for more than two classes", fail=0.1, span=(-1, 1)),
    "accuracy_drop_from_baseline": _drop("The baseline's accuracy less the sample's"),
    "recall_drop_from_baseline": Criterion(
        "above", "A class's recall in the baseline less that in the sample", watch=0.1
    ),
    "r2": Criterion("below", "R² of a regression", fail=0.7, span=(-inf, 1)),
    "r2_drop_from_baseline": _drop("The baseline's R² less the sample's", inf),
    "error_ratio": Criterion(
        "above", "A regression's relative error, over the baseline's", 1.2, 1.5, span=(1, inf)
    ),
    "missed_events_ratio": _missed("Events on the wrong side of the cut, over those expected"),
    "missed_amount_ratio": _missed("Money on the wrong side of the cut, over that expected"),
    "observed_over_expected": Criterion(
        "either", "Observed over expected events", watch=1.25, fail=1.5
    ),
    "observed_over_expected_change": Criterion(
        "either", "Observed over expected events, against the baseline's", watch=1.25, fail=1.5
    ),
    "calibration_slope": Criterion(
        "either", "Slope of the label on the prediction", watch=1.25, fail=2.0
    ),
    "calibration_slope_change": Criterion(
        "either", "The calibration slope over the baseline's", watch=1.25, fail=2.0
    ),
    "label_share_ratio": Criterion(
        "either", "A class's share of the labels, against the baseline's", watch=1.25
    ),
    "calibration_gap": Criterion(
        "above", "Predicted against observed share of positives", watch=0.05
    ),
    "band_event_rate_ratio": Criterion(
        "either", "A score band's event rate over the baseline's", watch=1.25, fail=2.0
    ),
    "rank_order_ratio": Criterion(
        "below", "A band's event rate over the next safer band's", watch=0.9
    ),
    "actual_over_predicted": Criterion(
        "either", "A regression's mean label over its mean prediction", watch=1.05, fail=1.2
    ),
    "actual_over_predicted_change": Criterion(
        "either", "Actual over predicted, against the baseline's", watch=1.05, fail=1.2
    ),
    "mean_error": Criterion(
        "above",
        "Mean error in deviations of the label, where values can be negative",
        watch=0.1,
        fail=0.3,
        span=(0, inf),
    ),
    "mean_error_change": Criterion(
        "above", "The mean error, against the baseline's", watch=0.1, fail=0.3, span=(0, inf)
    ),
    "slice_observed_over_expected": Criterion(
        "either", "A slice's observed over expected events, against the rest", watch=1.25
    ),
    "slice_actual_over_predicted": Criterion(
        "either", "A slice's actual over predicted, against the rest", watch=1.1
    ),
    "segment_excess_error": Criterion(
        "above", "A slice's error rate over the expected", watch=0.05
    ),
    "late_event_rate_ratio": Criterion(
        "below", "Event rate of the last periods over that of the earlier ones", watch=0.75
    ),
    "estimated_auc_drop": Criterion(
        "above", "Estimated fall in AUC, for rows without a label", watch=0.05
    ),
    "estimated_error_ratio": Criterion(
        "above", "Estimated mean absolute error, over the reference's", watch=1.25, span=(1, inf)
    ),
    "labelled_share": Criterion("below", "Share of scored rows that have a label", watch=0.5),
}
_CALIBRATION: dict[str, Literal["level", "slope", "level_change"]] = {
    **dict.fromkeys(
        ("observed_over_expected", "calibration_gap", "actual_over_predicted", "mean_error"),
        "level",
    ),
    **dict.fromkeys(
        ("observed_over_expected_change", "actual_over_predicted_change", "band_event_rate_ratio"),
        "level_change",
    ),
    "calibration_slope": "slope",
}
_FROM_BASELINE = (
    "auc_drop_from_baseline",
    "accuracy_drop_from_baseline",
    "recall_drop_from_baseline",
    "r2_drop_from_baseline",
    "error_ratio",
    "missed_events_ratio",
    "missed_amount_ratio",
    "observed_over_expected_change",
    "calibration_slope_change",
    "actual_over_predicted_change",
    "mean_error_change",
    "label_share_ratio",
    "band_event_rate_ratio",
)
CRITERIA = {
    name: replace(
        criterion,
        of_outcomes=True,
        from_baseline_output=name in _FROM_BASELINE,
        calibration=_CALIBRATION.get(name),
    )
    for name, criterion in _CRITERIA.items()
}
NO_BETTER_THAN_CHANCE = {"auc": 0.55, "auc_from_labels": 0.51, "kappa": 0.02, "r2": 0.0}
"""The floor of a model whose reference did not clear the usual one."""
