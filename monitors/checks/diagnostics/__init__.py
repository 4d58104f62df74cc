"""ModelOp's further statistics. They raise no finding.

Stability covers the columns of the Kolmogorov-Smirnov tests, and the others describe the
assumptions of a linear model.
"""

from monitors.checks.check import Check
from monitors.checks.diagnostics.drift import measure_drift
from monitors.checks.diagnostics.moments import count_moments
from monitors.checks.diagnostics.residuals import diagnose_residuals
from monitors.checks.diagnostics.result import DiagnosticsResult, summarise

CHECK = Check(
    name="diagnostics",
    title="Further statistics",
    counts=(count_moments, diagnose_residuals),
    column_counts=(measure_drift,),
    result_type=DiagnosticsResult,
    summarise=summarise,
)
