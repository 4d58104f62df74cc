"""How do events fall along a scorecard's bands? Its findings count towards performance."""

from monitors.checks.check import Check
from monitors.checks.performance.measures import measure_baseline, measure_sample
from monitors.checks.scorecard.claims import claims
from monitors.checks.scorecard.counts import count_bands, weigh_predictor
from monitors.checks.scorecard.result import ScorecardResult, summarise

CHECK = Check(
    name="scorecard",
    title="Score bands",
    counts=(count_bands, measure_baseline, measure_sample),
    column_counts=(weigh_predictor,),
    claims=claims,
    result_type=ScorecardResult,
    summarise=summarise,
    is_optional=True,
)
