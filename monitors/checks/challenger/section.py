"""The name of a regression's deviance."""

from monitors.checks.challenger.result import ChallengerResult
from monitors.checks.performance.lift import DEVIANCES
from monitors.result_types.run import RunResult


def view(result: ChallengerResult, run: RunResult) -> str | None:
    return DEVIANCES[result.double_lift.deviance_power] if result.double_lift else None
