"""Each grade's status, from its findings."""

from monitors.checks.backtest.claims import ALL_GRADES, CHECK, subject_of
from monitors.checks.backtest.result import BacktestResult
from monitors.result_types.run import RunResult


def view(result: BacktestResult, run: RunResult) -> list[str]:
    """For each grade, and last for all together. Findings come worst first."""
    statuses = {
        finding.subject: finding.status
        for finding in reversed(run.findings)
        if finding.check == CHECK and not finding.segment
    }
    subjects = [*(subject_of(grade.grade) for grade in result.grades), ALL_GRADES]
    return [statuses.get(subject, "not_assessed") for subject in subjects]
