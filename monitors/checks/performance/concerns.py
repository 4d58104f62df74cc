"""What a loss of performance means to a reader."""

from dataclasses import replace

from monitors.findings.concerns import Concern

_REDEVELOP = (
    "Rule out a fault in the labels or the features. If there is none, retrain the model: "
    "recalibrating will not bring this back. riskmon alternatives shows what a refit would."
)
_RANKS_WORSE = Concern(
    "ranking",
    "The model tells outcomes apart less well than it did",
    _REDEVELOP,
    touches_every_row=True,
)
_RANKS_BADLY = replace(_RANKS_WORSE, title="The model tells outcomes apart poorly", headline="AUC")
_LESS_ACCURATE = replace(_RANKS_WORSE, title="The model is less accurate than it was")
_INACCURATE = replace(_LESS_ACCURATE, title="The model is too inaccurate")
_LEVEL = Concern(
    "calibration",
    "Outcomes differ from what the model predicts",
    "Check that the labels are complete and defined as before, and that the period was not unusual "
    "for everyone. Then recalibrate, and review what rests on the predictions, such as the cut, "
    "prices or provisions. riskmon alternatives compares that with a refit.",
    by_direction={
        "up": "Outcomes run above what the model predicts",
        "down": "Outcomes run below what the model predicts",
    },
)
# These are asked only while the baseline is off too, or only while it is not.
_LEVEL_AS_NEEDED = replace(_LEVEL, is_silent_when_sound=True)
_SLOPE = replace(
    _LEVEL,
    title="The predictions are too extreme or too timid",
    by_direction={
        "up": "The predictions spread the risks too little",
        "down": "The predictions spread the risks too far",
    },
    symptom="slope",
    follows="ranking",
)
_MISSED = Concern(
    "calibration",
    "More events slip past the cut than their scores imply",
    "Look at the missed events for a new pattern, such as fraud that has learnt the cut. Then "
    "retrain, and review the cut meanwhile.",
    symptom="ranking",
    follows="ranking",
)
_SLICE = Concern(
    "column",
    "The model is off for some values of {name}",
    "Check whether {name} is defined as it was. If so, recalibrate for those rows, or retrain.",
    symptom="slope",
    follows="ranking",
    if_alone="calibration",
)
_ESTIMATED = Concern(
    "estimate",
    "The model is estimated to do worse on the rows without a label",
    "The population has moved to where the model is weaker. See which predictors moved, and check "
    "the estimate when the labels come.",
)

CONCERNS = {
    "auc": _RANKS_BADLY,
    "auc_from_labels": replace(_RANKS_BADLY, headline="AUC from classes"),
    "auc_drop_from_expected": replace(
        _RANKS_WORSE, title="The model tells outcomes apart less well than at validation"
    ),
    "auc_drop_from_baseline": _RANKS_WORSE,
    "kappa": replace(_INACCURATE, headline="Cohen's kappa"),
    "accuracy_drop_from_baseline": _LESS_ACCURATE,
    "recall_drop_from_baseline": replace(_LESS_ACCURATE, is_silent_when_sound=True),
    "r2": replace(_INACCURATE, headline="R²"),
    "r2_drop_from_baseline": _LESS_ACCURATE,
    "error_ratio": replace(_LESS_ACCURATE, headline="Error / baseline's"),
    "missed_events_ratio": _MISSED,
    "missed_amount_ratio": replace(_MISSED, title="More money slips past the cut than it did"),
    "observed_over_expected": replace(_LEVEL, headline="Observed / expected"),
    "observed_over_expected_change": replace(_LEVEL_AS_NEEDED, headline="Obs. / exp., change"),
    "label_share_ratio": Concern(
        "calibration",
        "Outcomes have changed in a way that the predictions do not show",
        "Check that the labels are complete and defined as before, and that the baseline was not "
        "resampled. Then review the cut, and log the model's probabilities to test them too.",
        is_silent_when_sound=True,
    ),
    "band_event_rate_ratio": _LEVEL_AS_NEEDED,
    "rank_order_ratio": Concern(
        "ranking",
        "A riskier band of the score has fewer events than a safer one",
        "Look for overrides, a policy rule or a code for no score in those bands. If there is "
        "none, redevelop that part of the score.",
        is_silent_when_sound=True,
    ),
    "calibration_gap": _LEVEL_AS_NEEDED,
    "calibration_slope": _SLOPE,
    "calibration_slope_change": replace(_SLOPE, is_silent_when_sound=True),
    "actual_over_predicted": replace(_LEVEL, headline="Actual / predicted"),
    "actual_over_predicted_change": _LEVEL_AS_NEEDED,
    "mean_error": _LEVEL,
    "mean_error_change": _LEVEL_AS_NEEDED,
    "slice_observed_over_expected": _SLICE,
    "slice_actual_over_predicted": _SLICE,
    "segment_excess_error": replace(_SLICE, is_silent_when_sound=True),
    "late_event_rate_ratio": Concern(
        "immature_labels",
        "The labels of the last periods look immature",
        "Set outcome_window to the time that an outcome takes to show, and run again. If the "
        "labels are final, set it to 0d.",
        if_given=(
            "outcome_window",
            "Find out whether labels are late or lost, or take longer than the outcome window.",
        ),
        is_silent_when_sound=True,
    ),
    "estimated_auc_drop": _ESTIMATED,
    "estimated_error_ratio": _ESTIMATED,
    "labelled_share": Concern(
        "labels",
        "Too few rows have a label",
        "Find out whether the labels are late or lost, and run again when more have come.",
    ),
}
