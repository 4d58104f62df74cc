"""The default limits of the back-test, and what passing them means to a reader."""

from dataclasses import replace

from monitors.findings.concerns import Concern
from monitors.findings.evidence import Criterion

CRITERIA = {
    "grade_observed_over_expected": Criterion(
        "either",
        "Defaults over those that the grades' PDs expect",
        watch=1.25,
        fail=1.5,
        of_outcomes=True,
        calibration="level",
    ),
    "grade_observed_over_expected_change": Criterion(
        "either",
        "Defaults over expected, against the baseline's",
        watch=1.25,
        fail=1.5,
        of_outcomes=True,
        from_baseline_output=True,
        calibration="level_change",
    ),
}
CRITERIA |= {
    "pool_actual_over_predicted": replace(
        CRITERIA["grade_observed_over_expected"], meaning="A pool's outcomes over its estimates"
    ),
    "pool_actual_over_predicted_change": replace(
        CRITERIA["grade_observed_over_expected_change"],
        meaning="Outcomes over estimates, against the baseline's",
    ),
}
_POOL_OFF = Concern(
    "calibration",
    "Outcomes differ from the pools' estimates",
    "Check that the outcomes are complete, as unfinished recoveries are not, and defined as "
    "before. If so, recalibrate the pools that the findings name.",
)
_OFF = Concern(
    "calibration",
    "Defaults differ from what the grades' PDs predict",
    "Check that defaults are complete and defined as before, and whether the period was unusual "
    "for all borrowers. If not, recalibrate the PDs of the grades that the findings name.",
)
CONCERNS = {
    "master_scale_order": Concern(
        "master_scale",
        "The master scale's PDs go against the order of its grades",
        "Check the master_scale for a slip. If it is right, the grades do not rank risk as their "
        "names say: merge or rename them.",
        is_silent_when_sound=True,
    ),
    "pool_actual_over_predicted": _POOL_OFF,
    "pool_actual_over_predicted_change": replace(_POOL_OFF, is_silent_when_sound=True),
    "grade_observed_over_expected": _OFF,
    "grade_observed_over_expected_change": replace(_OFF, is_silent_when_sound=True),
}
