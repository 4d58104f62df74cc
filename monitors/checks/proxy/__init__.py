"""Can a protected group be told from the predictors?"""

from monitors.checks.check import Check
from monitors.checks.proxy.claims import claims
from monitors.checks.proxy.concerns import CONCERNS
from monitors.checks.proxy.counts import count_by_group, drawn_groups
from monitors.checks.proxy.limits import CRITERIA
from monitors.checks.proxy.result import ProxyResult, summarise

CHECK = Check(
    name="proxy",
    title="Proxies",
    criteria=CRITERIA,
    concerns=CONCERNS,
    counts=(drawn_groups,),
    column_counts=(count_by_group,),
    claims=claims,
    result_type=ProxyResult,
    summarise=summarise,
)
