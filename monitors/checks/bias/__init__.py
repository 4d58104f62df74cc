"""Are the groups of each protected class treated alike?"""

from monitors.checks.bias.claims import claims
from monitors.checks.bias.concerns import CONCERNS
from monitors.checks.bias.counts import count_groups
from monitors.checks.bias.limits import RULES
from monitors.checks.bias.result import BiasResult, summarise
from monitors.checks.check import Check

CHECK = Check(
    name="bias",
    title="Fairness",
    rules=RULES,
    concerns=CONCERNS,
    counts=(count_groups,),
    claims=claims,
    result_type=BiasResult,
    summarise=summarise,
    is_needed=lambda overview: True,
)
