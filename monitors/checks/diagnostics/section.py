"""ModelOp's other figures for each column."""

from monitors.checks.diagnostics.result import DiagnosticsResult
from monitors.result_types.part import NumbersByName
from monitors.result_types.run import RunResult


def view(result: DiagnosticsResult, run: RunResult) -> dict[str, NumbersByName]:
    """By their title."""
    families = {
        "Kolmogorov-Smirnov p-value": result.data_drift + result.concept_drift,
        "Correlation with the label": result.linearity,
        "Variance inflation factor": result.multicollinearity,
    }
    return {
        title: {name: value for test in tests for name, value in test.values.items()}
        for title, tests in families.items()
        if tests
    }
