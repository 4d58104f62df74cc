"""What a change from the baseline means to a reader."""

from dataclasses import replace

from monitors.findings.concerns import Concern

SHIFTED_SCORES = Concern(
    "score",
    "The model's scores have shifted",
    "Look for a feature that drifted, or a change of model. Check that the cut still suits.",
    follows="score_effect",
)
_DRIFT = Concern(
    "column",
    "{name} has drifted",
    "Ask the data's owner whether the source of {name} changed. If the population did, check "
    "performance on the new range, and recalibrate or retrain: riskmon alternatives tries both.",
    of_score=SHIFTED_SCORES,
)
_FEED = "Ask the data's owner whether the source or the coding of {name} changed."

CONCERNS = {
    "psi": replace(
        _DRIFT,
        headline="Highest feature PSI",
        of_score=replace(SHIFTED_SCORES, headline="Score PSI"),
    ),
    "other_values_psi": _DRIFT,
    "tail_ratio": replace(_DRIFT, title="{name} has more extreme values"),
    "spike_ratio": replace(
        _DRIFT,
        title="One value of {name} is far more or less common",
        next_step=f"{_FEED} A default that stands in for missing values looks like this.",
        by_direction={
            "up": "One value of {name} has become far more common",
            "down": "One value of {name} has become far rarer",
        },
        is_specific=True,
        is_silent_when_sound=True,
    ),
    "vanished_ratio": replace(_DRIFT, title="A value of {name} has vanished", next_step=_FEED),
    "correlation_change": Concern(
        "column",
        "{name} no longer moves with other features as it did",
        "Check how the table is joined, and whether the definition of {name} changed.",
        joint_title="{name} no longer move together as they did",
    ),
    "decision_rate_ratio": replace(SHIFTED_SCORES, title="The mix of decisions has changed"),
    "override_share_change": Concern(
        "overrides",
        "Decisions are overridden at another rate than before",
        "Find out which policy rule or practice changed, and review those decisions.",
        is_silent_when_sound=True,
    ),
    "override_share": Concern(
        "overrides",
        "Logged decisions go against the declared cut",
        "Confirm the cut that is in use. If the rest are overrides, review them against policy.",
    ),
}
