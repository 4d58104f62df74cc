"""The default limit of each measure, and the user's changes to them."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field

from monitors.findings.evidence import Rule
from monitors.findings.explanation_rules import EXPLANATION_RULES
from riskmon_core.names import fold
from riskmon_core.settings import Settings

RULES = {
    "psi": Rule("above", "Stability index over the fine buckets", watch=0.1, fail=0.2),
    "auc": Rule("below", "AUC from probabilities", fail=0.7),
    "auc_from_labels": Rule("below", "AUC from predicted classes", fail=0.55),
    "auc_drop_from_expected": Rule("above", "expected_auc less the sample's AUC", fail=0.05),
    "auc_drop_from_baseline": Rule("above", "The baseline's AUC less the sample's", watch=0.05),
    "kappa": Rule("below", "Cohen's kappa, for more than two classes", fail=0.1),
    "accuracy_drop_from_baseline": Rule(
        "above", "The baseline's accuracy less the sample's", watch=0.05
    ),
    "r2": Rule("below", "R² of a regression", fail=0.7),
    "r2_drop_from_baseline": Rule("above", "The baseline's R² less the sample's", watch=0.05),
    "calibration_gap": Rule("above", "Predicted against observed share of positives", watch=0.05),
    "labelled_share": Rule("below", "Share of scored rows that have a label", watch=0.5),
    "segment_excess_error": Rule("above", "A slice's error rate over the expected", watch=0.05),
    "selection_rate_ratio": Rule("either", "Ratio of two groups' selection rates", fail=0.8),
    "fpr_ratio": Rule("either", "Ratio of two groups' false positive rates", fail=0.8),
    "fnr_ratio": Rule("either", "Ratio of two groups' false negative rates", fail=0.8),
    "proxy_strength": Rule("above", "Correlation of a predictor with a group", watch=0.5),
    "missing_change": Rule("above", "Change in the share of missing values", watch=0.05, fail=0.1),
    "unseen_share": Rule("above", "Share of new levels, over the expected", watch=0.01, fail=0.1),
    "respelt_share": Rule("above", "Share of known levels in a new spelling", watch=0.0),
    "out_of_range_share": Rule("above", "Share outside the baseline's range", watch=0.02),
    "infinite_share": Rule("above", "Share of infinite values", watch=0.0),
    "stray_share": Rule("above", "Share of words in a numerical column", watch=0.0),
    "repeated_identifier_share": Rule("above", "Share of rows that repeat an id", watch=0.0),
    "left_out_share": Rule("above", "Share of rows that a test had to leave out", watch=0.05),
    **EXPLANATION_RULES,
}


class Bounds(Settings):
    """A bare number stands for `fail`, or for `watch` where the measure only warns."""

    watch: float | None = None
    """Past this the finding warns. Null switches that off."""
    fail: float | None = None
    """Past this the finding fails. Null switches that off."""

    def applied_to(self, rule: Rule) -> Rule:
        return replace(rule, **self.model_dump(include=self.model_fields_set & {"watch", "fail"}))


class Limit(Bounds):
    features: dict[str, Bounds | float] = Field(default_factory=dict)
    """Limits for single columns."""


def rule_for(measure: str, column: str | None, limits: Mapping[str, Limit | float]) -> Rule:
    rule, limit = RULES[measure], limits.get(measure)
    if limit is None and measure == "auc_from_labels":
        limit = limits.get("auc")  # Whoever sets a least AUC means the one that is reported.
    if limit is None:
        return rule
    rule = _changed(rule, limit)
    if isinstance(limit, Limit) and column is not None:
        for name, bounds in limit.features.items():
            if fold(name) == fold(column):
                rule = _changed(rule, bounds)
    return rule


def _changed(rule: Rule, change: Bounds | float) -> Rule:
    if isinstance(change, Bounds):
        return change.applied_to(rule)
    return replace(rule, watch=change) if rule.fail is None else replace(rule, fail=change)
