"""Did the data arrive whole, and as the baseline had it?"""

from monitors.checks.check import Check
from monitors.checks.data_quality.claims import claims
from monitors.checks.data_quality.concerns import CONCERNS
from monitors.checks.data_quality.counts import (
    count_column_quality,
    count_left_out,
    count_repeats,
    count_stray_dates,
    count_untested_unparsed,
)
from monitors.checks.data_quality.limits import CRITERIA
from monitors.checks.data_quality.overlap import count_overlap
from monitors.checks.data_quality.result import DataQualityResult, summarise

CHECK = Check(
    name="data_quality",
    title="Data quality",
    criteria=CRITERIA,
    concerns=CONCERNS,
    counts=(
        count_overlap,
        count_left_out,
        count_repeats,
        count_stray_dates,
        count_untested_unparsed,
    ),
    column_counts=(count_column_quality,),
    claims=claims,
    result_type=DataQualityResult,
    summarise=summarise,
)
