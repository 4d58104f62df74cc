"""The default limits of performance."""

from math import inf

from monitors.findings.evidence import Rule

RULES = {
    "auc": Rule("below", "AUC from probabilities", fail=0.7),
    "auc_from_labels": Rule("below", "AUC from predicted classes", fail=0.55, inherits="auc"),
    "auc_drop_from_expected": Rule("above", "expected_auc less the sample's AUC", fail=0.05),
    "auc_drop_from_baseline": Rule("above", "The baseline's AUC less the sample's", watch=0.05),
    "kappa": Rule("below", "Cohen's kappa, for more than two classes", fail=0.1, span=(-1, 1)),
    "accuracy_drop_from_baseline": Rule(
        "above", "The baseline's accuracy less the sample's", watch=0.05
    ),
    "r2": Rule("below", "R² of a regression", fail=0.7, span=(-inf, 1)),
    "r2_drop_from_baseline": Rule(
        "above", "The baseline's R² less the sample's", watch=0.05, span=(0, inf)
    ),
    "calibration_gap": Rule("above", "Predicted against observed share of positives", watch=0.05),
    "labelled_share": Rule("below", "Share of scored rows that have a label", watch=0.5),
    "segment_excess_error": Rule("above", "A slice's error rate over the expected", watch=0.05),
}
