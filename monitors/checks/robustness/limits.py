"""Default limits for the audits of the explanations.

They are ours, set between the planted good and bad cases of benchmarks/audits.py.
"""

from math import inf

from monitors.findings.evidence import Rule

RULES = {
    "score_mismatch_share": Rule(
        "above", "Share of logged scores that the model file misses", watch=0.001, fail=0.01
    ),
    "reason_survival": Rule(
        "below", "Share of the top four reasons that survive a small change", watch=0.8, fail=0.6
    ),
    "reason_survival_reseeded": Rule(
        "below", "Share of the top four reasons that survive another seed", watch=0.75, fail=0.6
    ),
    "excess_instability": Rule(
        "above", "Change of explanation under a small change of input", watch=0.2, fail=0.4
    ),
    "seed_noise": Rule(
        "above", "Change of explanation under another seed", watch=0.2, fail=0.4, span=(0, inf)
    ),
    "group_instability_gap": Rule(
        "above",
        "Gap between two groups' changes of explanation",
        watch=0.1,
        fail=0.2,
        span=(0, inf),
    ),
    "faithfulness": Rule(
        "below", "Cosine of attributions and knock-out effects", watch=0.5, fail=0.3, span=(-1, 1)
    ),
    "local_fit": Rule("below", "R² of LIME's local models", watch=0.1),
    "explainer_agreement": Rule(
        "below", "Cosine of two explainers' attributions", watch=0.5, fail=0.2, span=(-1, 1)
    ),
    "importance_shift": Rule(
        "above", "Share of the importance that moved to other features", watch=0.1, fail=0.2
    ),
    "score_effect": Rule(
        "above", "A feature's drift, in deviations of the score", watch=0.25, span=(0, inf)
    ),
}
