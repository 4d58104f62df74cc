"""The study of the explanations, as the report shows it."""

from monitors.checks.robustness.result import RobustnessResult
from monitors.drawing.study import Importance, Study, titled_stages
from monitors.result_types.run import RunResult


def view(result: RobustnessResult, run: RunResult) -> Study | None:
    if not result.robustness:
        return None
    stages = titled_stages(
        [(each.explainer_label, each, each.values) for each in result.robustness]
    )
    importances = [
        Importance(
            title,
            test.units,
            test.values,
            [each for each in result.attribution_drift if each.explainer == label],
        )
        for (label, title), test in zip(
            Study(stages, []).titles.items(), result.interpretability, strict=True
        )
    ]
    return Study(stages, importances)
