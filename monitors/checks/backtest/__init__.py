"""Does each rating grade default as often as its PD says, or each pool lose what was estimated?"""

from monitors.checks.backtest.claims import claims
from monitors.checks.backtest.counts import count_grades
from monitors.checks.backtest.limits import CONCERNS, CRITERIA
from monitors.checks.backtest.pool_counts import count_pools
from monitors.checks.backtest.result import BacktestResult, summarise
from monitors.checks.check import Check

CHECK = Check(
    name="backtest",
    title="Back-test",
    criteria=CRITERIA,
    concerns=CONCERNS,
    counts=(count_grades, count_pools),
    claims=claims,
    result_type=BacktestResult,
    summarise=summarise,
    is_needed=lambda overview: overview.params.has_grades,
    is_optional=True,
)
