"""How well does the model predict?"""

from monitors.checks.check import Check
from monitors.checks.performance.amounts import count_relative_errors, count_slopes
from monitors.checks.performance.calibration_slices import count_slice_outcomes
from monitors.checks.performance.claims import claims
from monitors.checks.performance.concerns import CONCERNS
from monitors.checks.performance.counts import count_baseline, count_sample
from monitors.checks.performance.drawn_columns import draw_column
from monitors.checks.performance.error_slices import count_errors
from monitors.checks.performance.estimates.counts import count_scored_rows
from monitors.checks.performance.lift import measure_lift
from monitors.checks.performance.limits import CRITERIA
from monitors.checks.performance.measures import measure_baseline, measure_sample
from monitors.checks.performance.missed import count_at_cut, count_money
from monitors.checks.performance.questions import questions
from monitors.checks.performance.result import PerformanceResult, summarise
from monitors.data.model_probe import probe_model

CHECK = Check(
    name="performance",
    title="Performance",
    criteria=CRITERIA,
    concerns=CONCERNS,
    counts=(
        count_baseline,
        count_sample,
        measure_baseline,
        measure_sample,
        measure_lift,
        count_relative_errors,
        count_slopes,
        count_at_cut,
        count_money,
        count_scored_rows,
        probe_model,
    ),
    column_counts=(count_errors, count_slice_outcomes, draw_column),
    claims=claims,
    result_type=PerformanceResult,
    summarise=summarise,
    questions=questions,
    is_needed=lambda overview: True,
)
