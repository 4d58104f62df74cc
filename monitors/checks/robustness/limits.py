"""Default limits for the audits of the explanations.

They are ours, set between the planted good and bad cases of benchmarks/audits.py.
"""

from math import inf

from monitors.findings.evidence import Criterion

CRITERIA = {
    "score_mismatch_share": Criterion(
        "above", "Share of logged scores that the model file misses", watch=0.001, fail=0.01
    ),
    "reason_survival": Criterion(
        "below", "Share of the top four reasons that survive a small change", watch=0.8, fail=0.6
    ),
    "reason_survival_reseeded": Criterion(
        "below", "Share of the top four reasons that survive another seed", watch=0.75, fail=0.6
    ),
    "excess_instability": Criterion(
        "above", "Change of explanation under a small change of input", watch=0.2, fail=0.4
    ),
    "seed_noise": Criterion(
        "above", "Change of explanation under another seed", watch=0.2, fail=0.4, span=(0, inf)
    ),
    "group_instability_gap": Criterion(
        "above",
        "Gap between two groups' changes of explanation",
        watch=0.1,
        fail=0.2,
        span=(0, inf),
    ),
    "faithfulness": Criterion(
        "below", "Cosine of attributions and knock-out effects", watch=0.5, fail=0.3, span=(-1, 1)
    ),
    "local_fit": Criterion("below", "R² of LIME's local models", watch=0.1),
    "explainer_agreement": Criterion(
        "below", "Cosine of two explainers' attributions", watch=0.5, fail=0.2, span=(-1, 1)
    ),
    "importance_shift": Criterion(
        "above", "Share of the importance that moved to other features", watch=0.1, fail=0.2
    ),
    "score_effect": Criterion(
        "above", "A feature's drift, in deviations of the score", watch=0.25, span=(0, inf)
    ),
}
