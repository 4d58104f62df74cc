"""The default limits of stability."""

from math import inf

from monitors.findings.evidence import Criterion

CRITERIA = {
    "psi": Criterion(
        "above", "Stability index over the fine buckets", watch=0.1, fail=0.2, span=(0, inf)
    ),
    "tail_ratio": Criterion(
        "above",
        "Share beyond the baseline's 1st or 99th percentile, as a multiple",
        watch=2.5,
        span=(1, inf),
    ),
    "spike_ratio": Criterion(
        "above", "A single value's share in one table, over the other's", watch=2.5, span=(1, inf)
    ),
    "vanished_ratio": Criterion(
        "below", "A level's share of the sample, over the baseline's", watch=0.1
    ),
    "other_values_psi": Criterion(
        "above",
        "Stability index of a mostly constant column's other values",
        watch=0.2,
        span=(0, inf),
    ),
    "correlation_change": Criterion(
        "above", "Change in two predictors' rank correlation", watch=0.2, span=(0, 2)
    ),
    "decision_rate_ratio": Criterion(
        "either",
        "Rate of the rarer decision, over the baseline's",
        watch=1.25,
        fail=2.0,
        from_baseline_output=True,
    ),
    "override_share_change": Criterion(
        "above",
        "Change in overrides of one kind, as a share of the rarer decisions",
        watch=0.05,
        fail=0.25,
    ),
    "override_share": Criterion(
        "above",
        "Share of the rarer decisions that go against the declared cut",
        watch=0.05,
        fail=0.25,
    ),
}
