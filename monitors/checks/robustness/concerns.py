"""What a fault in the explanations means to a reader."""

from dataclasses import replace

from monitors.findings.concerns import Concern

_UNSTABLE = Concern(
    "explainer",
    "The explanations of {name} are unstable",
    "Do not rest adverse action reasons on them yet. Try another explainer, or a smoother model.",
)
_RANDOM = Concern(
    "explainer",
    "The explanations of {name} depend on the random seed",
    "Give the explainer more samples, or use an exact one.",
)
_UNFAITHFUL = Concern(
    "explainer",
    "The explanations of {name} do not match the model",
    "Do not rest adverse action reasons on them. Check the background rows, or change explainer.",
)

CONCERNS = {
    "robustness": Concern(
        "model_file",
        "The model file could not be matched with production",
        "Log the probabilities in the sample, so that the file can be held against them.",
        is_silent_when_sound=True,
    ),
    "score_mismatch_share": Concern(
        "model_file",
        "The model file does not give the logged scores",
        "Find which model and preprocessing production runs. Until then, the findings on "
        "explanations may describe another model.",
    ),
    "reason_survival": _UNSTABLE,
    "excess_instability": _UNSTABLE,
    "reason_survival_reseeded": _RANDOM,
    "seed_noise": _RANDOM,
    "faithfulness": replace(_UNFAITHFUL, headline="Faithfulness"),
    "local_fit": _UNFAITHFUL,
    "explainer_agreement": Concern(
        "agreement",
        "The explainers disagree",
        "Use the one that is more faithful to the model, and record why.",
    ),
    "group_instability_gap": Concern(
        "protected_class",
        "Explanations are less stable for one group of {name}",
        "Review the reasons that this group is given, and try another explainer.",
    ),
    "importance_shift": Concern(
        "score",
        "The model leans on other features than it did",
        "Review the features that gained importance, and whether their sources changed.",
        follows="score_effect",
    ),
    "score_effect": Concern(
        "column",
        "Drift in {name} moves the score",
        "Ask whether the source of {name} changed, and check that the cut still suits.",
        is_silent_when_sound=True,
    ),
}
