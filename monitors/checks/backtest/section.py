"""Each grade's status, from its findings."""

from monitors.checks.backtest.claims import ALL_GRADES, CHECK, subject_of
from monitors.checks.backtest.pool_claims import ALL_POOLS, subject_of_pool
from monitors.checks.backtest.result import BacktestResult
from monitors.result_types.run import RunResult


def view(result: BacktestResult, run: RunResult) -> list[str]:
    """For each grade, and last for all together. Findings come worst first."""
    statuses = {
        finding.subject: finding.status
        for finding in reversed(run.findings)
        if finding.check == CHECK and not finding.segment
    }
    is_pooled = run.provenance.task == "regression"
    named, together = (subject_of_pool, ALL_POOLS) if is_pooled else (subject_of, ALL_GRADES)
    subjects = [*(named(grade.grade) for grade in result.grades), together]
    return [statuses.get(subject, "not_assessed") for subject in subjects]
