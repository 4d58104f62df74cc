"""The default limits of fairness."""

from monitors.findings.evidence import Rule

RULES = {
    "selection_rate_ratio": Rule("either", "Ratio of two groups' selection rates", fail=0.8),
    "fpr_ratio": Rule("either", "Ratio of two groups' false positive rates", fail=0.8),
    "fnr_ratio": Rule("either", "Ratio of two groups' false negative rates", fail=0.8),
}
