"""What a gap between groups means to a reader."""

from dataclasses import replace

from monitors.findings.concerns import OTHERS, Concern

_GAP = Concern(
    "protected_class",
    "Groups of {name} are treated differently",
    "Refer it to compliance as a possible disparate impact. Record why the features behind the "
    "gap are needed, and look for a less discriminatory model.",
    joint_title="Groups of {name} combined are treated differently",
)
_ERRORS = replace(
    _GAP,
    title="Error rates differ by {name}",
    joint_title="Error rates differ by {name} combined",
    next_step="Compare the groups' base rates, which can explain this. Decide whether the "
    "error that one group bears more often is acceptable.",
)
_CONTROLLED = replace(_GAP, title="Rows that are alike are treated differently by {name}")

CONCERNS = {
    OTHERS: _GAP,
    "selection_rate_ratio": replace(
        _GAP,
        title="Selection rates differ by {name}",
        next_step=_GAP.next_step.removesuffix(".") + " with riskmon alternatives.",
        joint_title="Selection rates differ by {name} combined",
        headline="Selection ratio, {name}",
    ),
    "standardised_mean_difference": replace(
        _GAP, title="Mean scores differ by {name}", headline="Standardised difference, {name}"
    ),
    "controlled_selection_rate_ratio": _CONTROLLED,
    "controlled_standardised_mean_difference": _CONTROLLED,
    "regressed_controlled_selection_rate_ratio": _CONTROLLED,
    "regressed_controlled_standardised_mean_difference": _CONTROLLED,
    "protected_effect_share": replace(
        _GAP,
        title="The model reads {name}",
        next_step="Refer it to compliance as possible disparate treatment. Unless the law allows "
        "{name} here, retrain without it.",
        is_silent_when_sound=True,
    ),
    "unknown_share_rise": replace(
        _GAP,
        title="More rows give no {name}",
        next_step="Find why it is recorded less often. Those rows are in no test of fairness.",
        is_silent_when_sound=True,
    ),
    "fpr_ratio": _ERRORS,
    "fnr_ratio": _ERRORS,
    "group_actual_over_predicted": replace(
        _GAP,
        title="The same prediction means a different amount by {name}",
        next_step="Refer it to compliance, and find what the model lacks for that group.",
    ),
    "group_observed_over_expected": replace(
        _GAP,
        title="The same score means a different risk by {name}",
        next_step="Refer it to compliance, and find what the model lacks for that group.",
    ),
}
