"""The default limits of fairness."""

from monitors.findings.evidence import Criterion

CRITERIA = {
    "selection_rate_ratio": Criterion("either", "Ratio of two groups' selection rates", fail=0.8),
    "standardised_mean_difference": Criterion(
        "above", "Gap in two groups' mean scores, in deviations", watch=0.2, fail=0.3, span=(0, 10)
    ),
    "controlled_selection_rate_ratio": Criterion(
        "either",
        "Ratio of selection rates within the control columns",
        fail=0.8,
        inherits="selection_rate_ratio",
    ),
    "controlled_standardised_mean_difference": Criterion(
        "above",
        "Gap in mean scores within the control columns, in deviations",
        watch=0.2,
        fail=0.3,
        inherits="standardised_mean_difference",
        span=(0, 10),
    ),
    # Regressing on probabilities tends to overstate a gap, and no smaller estimate stands beside.
    "regressed_controlled_selection_rate_ratio": Criterion(
        "either",
        "Ratio of inferred groups' selection rates within the control columns",
        watch=0.8,
        inherits="selection_rate_ratio",
    ),
    "regressed_controlled_standardised_mean_difference": Criterion(
        "above",
        "Gap in inferred groups' mean scores within the control columns, in deviations",
        watch=0.2,
        inherits="standardised_mean_difference",
        span=(0, 10),
    ),
    "fpr_ratio": Criterion(
        "either",
        "Ratio of two groups' false positive rates",
        watch=0.8,
        bare_number="fail",
        of_outcomes=True,
    ),
    "fnr_ratio": Criterion(
        "either",
        "Ratio of two groups' false negative rates",
        watch=0.8,
        bare_number="fail",
        of_outcomes=True,
    ),
    "group_observed_over_expected": Criterion(
        "either",
        "A group's observed over expected events, against the rest",
        watch=1.25,
        fail=1.5,
        of_outcomes=True,
    ),
    "group_actual_over_predicted": Criterion(
        "either",
        "A group's actual over predicted, against the rest",
        watch=1.1,
        fail=1.2,
        of_outcomes=True,
    ),
    "unknown_share_rise": Criterion("above", "Rise in the share of rows in no group", watch=0.05),
    "protected_effect_share": Criterion(
        "above", "Share of scores that a protected class alone changes", watch=0.0
    ),
}
