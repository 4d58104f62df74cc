"""Are the groups of each protected class treated alike?"""

from monitors.checks.bias.calibration import count_group_outcomes
from monitors.checks.bias.claims import claims
from monitors.checks.bias.concerns import CONCERNS
from monitors.checks.bias.controlled import count_controlled
from monitors.checks.bias.counts import count_groups
from monitors.checks.bias.drivers import explain_gaps
from monitors.checks.bias.limits import CRITERIA
from monitors.checks.bias.result import BiasResult
from monitors.checks.bias.scores import count_group_scores, count_inferred_scores
from monitors.checks.bias.summary import summarise
from monitors.checks.bias.unknown import count_unknown
from monitors.checks.check import Check

CHECK = Check(
    name="bias",
    title="Fairness",
    criteria=CRITERIA,
    concerns=CONCERNS,
    counts=(
        count_groups,
        count_group_outcomes,
        count_group_scores,
        count_inferred_scores,
        count_controlled,
        count_unknown,
    ),
    claims=claims,
    result_type=BiasResult,
    summarise=summarise,
    follow_up=explain_gaps,
    is_needed=lambda overview: True,
)
