"""Does each rating grade default as often as its PD says?"""

from monitors.checks.backtest.claims import claims
from monitors.checks.backtest.counts import count_grades
from monitors.checks.backtest.limits import CONCERNS, RULES
from monitors.checks.backtest.result import BacktestResult, summarise
from monitors.checks.check import Check

CHECK = Check(
    name="backtest",
    title="PD back-test",
    rules=RULES,
    concerns=CONCERNS,
    counts=(count_grades,),
    claims=claims,
    result_type=BacktestResult,
    summarise=summarise,
    is_needed=lambda overview: overview.params.has_grades,
    is_optional=True,
)
