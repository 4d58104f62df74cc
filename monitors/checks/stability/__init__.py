"""Does the sample still look like the baseline?"""

from monitors.checks.check import Check
from monitors.checks.stability.claims import claims
from monitors.checks.stability.concerns import CONCERNS
from monitors.checks.stability.counts import count_buckets
from monitors.checks.stability.decisions import count_decisions
from monitors.checks.stability.drawn_rows import draw_scored_rows
from monitors.checks.stability.limits import CRITERIA
from monitors.checks.stability.overrides import count_overrides
from monitors.checks.stability.result import StabilityResult, summarise
from monitors.data.model_probe import probe_model

CHECK = Check(
    name="stability",
    title="Stability",
    criteria=CRITERIA,
    concerns=CONCERNS,
    counts=(count_decisions, count_overrides, draw_scored_rows, probe_model),
    column_counts=(count_buckets,),
    claims=claims,
    result_type=StabilityResult,
    summarise=summarise,
    is_needed=lambda overview: True,
)
