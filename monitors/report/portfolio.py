"""Many stored results on one page: a row for each model, the worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from pathlib import Path

from monitors.checks import CHECKS, CONCERNS
from monitors.drawing.privacy import is_tiny
from monitors.findings.judge import WORST_FIRST
from monitors.findings.previous import compared, have_different_tasks
from monitors.result_types.run import Issue, MainMeasure, RunResult
from riskmon_core.errors import InputError
from riskmon_core.names import fold

MOST_RUNS_SHOWN, MOST_ISSUES_SHOWN = 24, 4


@dataclass(frozen=True)
class SavedRun:
    file: Path
    result: RunResult

    @property
    def day(self) -> date | None:
        return self.result.lastPredictionDate


@dataclass(frozen=True)
class ModelHistory:
    name: str
    is_named: bool
    runs: list[SavedRun]
    """The oldest first."""
    issues: list[Issue]
    measures: list[MainMeasure]

    @property
    def latest(self) -> RunResult:
        return self.runs[-1].result

    @property
    def unjudged(self) -> list[str]:
        """The checks that have no verdict in the latest run."""
        open_ = ("inconclusive", "not_assessed")
        return [check.title for check in CHECKS if self.latest.status_of(check.name) in open_]


def models(runs: Iterable[SavedRun]) -> list[ModelHistory]:
    by_model = defaultdict[object, list[SavedRun]](list)
    for run in runs:
        by_model[_identity(run)].append(run)
    return sorted(map(_model, by_model.values()), key=_worst_first)


def _identity(run: SavedRun) -> object:
    """Without a name, runs are of one model only if their baseline, roles and model file agree."""
    about = run.result.provenance
    if about.model_name:
        return fold(about.model_name)
    model_file = about.model and about.model.sha256
    return about.baseline.sha256 or run.file, frozenset(about.roles.items()), about.task, model_file


def _model(runs: list[SavedRun]) -> ModelHistory:
    # Without a date on every run, nothing says more of their order than the order given.
    if all(run.day for run in runs):
        runs = sorted(runs, key=lambda run: run.day or date.min)
    latest = runs[0].result
    for earlier, run in pairwise(runs):
        if have_different_tasks(earlier.result.provenance, run.result.provenance):
            raise InputError(
                f"{earlier.file} and {run.file} have one name, but are of models with different "
                "tasks. Give each model its own name with --name, or leave one of them out."
            )
        latest = run.result.model_copy(update=compared(run.result, latest, CONCERNS))
    name = latest.provenance.model_name
    measures = [] if is_tiny(latest) else latest.main_measures
    return ModelHistory(name or str(runs[-1].file), bool(name), runs, latest.issues, measures)


def _worst_first(model: ModelHistory) -> tuple[object, ...]:
    n = Counter(issue.status for issue in model.issues)
    return WORST_FIRST.index(model.latest.status), -n["fail"], -n["warn"], fold(model.name)
