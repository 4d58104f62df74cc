"""Many stored results on one page: a row for each model, the worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, cmp_to_key
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from monitors.checks import CHECKS, CONCERNS
from monitors.digest import changed, presentable
from monitors.drawing.privacy import is_tiny
from monitors.findings.acceptance import on_a_later_day
from monitors.findings.issues import by_harm
from monitors.findings.judge import WORST_FIRST
from monitors.findings.memory import compared, order_of
from monitors.findings.previous import have_different_tasks
from monitors.result.reading import read_run
from monitors.result_types.run import Issue, MainMeasure, RunResult, RunStatus
from riskmon_core.errors import InputError
from riskmon_core.names import fold

MOST_RUNS_SHOWN, MOST_ISSUES_SHOWN, MOST_FAILURES_SHOWN = 24, 4, 8
A_MONTH = timedelta(31)


@dataclass(frozen=True)
class SavedRun:
    file: Path
    result: RunResult

    @property
    def day(self) -> date | None:
        given = self.result.provenance.parameters.get("as_of")
        return (self.result.as_of if given else None) or self.result.lastPredictionDate


@dataclass(frozen=True)
class NotRun:
    """A model that did not run, or a file that could not be read."""

    name: str
    reason: str
    owner: str | None = None
    tier: str | None = None


@dataclass(frozen=True)
class ModelHistory:
    name: str
    runs: list[SavedRun]
    """The oldest first, and of a run and its retries the last."""
    latest: RunResult
    """Held against the runs before it, and without the acceptances that have since expired."""
    not_run: NotRun | None

    @property
    def status(self) -> RunStatus:
        """An old pass does not stand in for a run that broke."""
        status = self.latest.status
        return "inconclusive" if self.not_run and status == "pass" else status

    @property
    def changed(self) -> str:
        return changed(self.latest)

    @cached_property
    def open_issues(self) -> list[Issue]:
        return [i for i in by_harm(self.latest.issues, self.latest.findings) if not i.accepted]

    @property
    def shown_issues(self) -> list[Issue]:
        n_failures = sum(issue.status == "fail" for issue in self.open_issues)
        return self.open_issues[: min(max(n_failures, MOST_ISSUES_SHOWN), MOST_FAILURES_SHOWN)]

    def message(self, issue: Issue) -> str:
        return next(f.message for f in presentable(self.latest) if f.id == issue.findings[0])

    @property
    def measures(self) -> list[MainMeasure]:
        return [] if is_tiny(self.latest) else self.latest.main_measures

    @property
    def better_challenger(self) -> dict[str, Any] | None:
        found = self.latest.model_dump(include={"challenger"}).get("challenger")
        return found if isinstance(found, dict) and found.get("ranks") == "better" else None

    @property
    def unjudged(self) -> list[str]:
        """The checks that have no verdict in the latest run."""
        open_ = ("inconclusive", "not_assessed")
        return [check.title for check in CHECKS if self.latest.status_of(check.name) in open_]

    def is_late(self, day: date | None) -> bool:
        """Whether it has missed two runs at its usual step, or a month for a model with one run."""
        days = sorted({run.day for run in self.runs if run.day})
        steps = [(later - earlier).days for earlier, later in pairwise(days)]
        step = max(timedelta(median(steps)), timedelta(7)) if steps else A_MONTH
        return bool(day and days and day - days[-1] > 1.8 * step)


@dataclass(frozen=True)
class Portfolio:
    models: list[ModelHistory]
    not_run: list[NotRun]
    """Those without a row among the models."""
    today: date
    newest: date | None
    """The day by which a model is late."""
    most_runs: int = MOST_RUNS_SHOWN


def read_saved(files: Iterable[Path]) -> tuple[list[SavedRun], list[NotRun]]:
    runs, unread, first = list[SavedRun](), list[NotRun](), dict[object, SavedRun]()
    for file in files:
        try:
            run = SavedRun(file, read_run(file))
            if run.result.provenance.task:
                _require_same_task(first.setdefault(_identity(run), run), run)
            runs.append(run)
        except InputError as error:
            unread.append(NotRun(str(file), str(error)))
    return runs, unread


def _require_same_task(one: SavedRun, other: SavedRun) -> None:
    if have_different_tasks(one.result.provenance, other.result.provenance):
        raise InputError(
            f"{one.file} and {other.file} have one name, but are of models with different "
            "tasks. Give each model its own name with --name, or leave one of them out."
        )


def portfolio(runs: Iterable[SavedRun], not_run: Sequence[NotRun], day: date | None) -> Portfolio:
    by_model = defaultdict[object, list[SavedRun]](list)
    for run in runs:
        by_model[_identity(run)].append(run)
    failed: dict[object, NotRun] = {fold(each.name): each for each in not_run}
    today = day or date.today()
    models = [_model(each, failed.get(identity), today) for identity, each in by_model.items()]
    newest = day or max(filter(None, (model.runs[-1].day for model in models)), default=None)
    models.sort(key=lambda model: _worst_first(model, newest))
    return Portfolio(models, [e for e in not_run if fold(e.name) not in by_model], today, newest)


def _identity(run: SavedRun) -> object:
    """Without a name, runs are of one model only if their baseline, roles and model file agree."""
    about = run.result.provenance
    if about.model_name:
        return fold(about.model_name)
    model_file = about.model and about.model.sha256
    return about.baseline.sha256 or run.file, frozenset(about.roles.items()), about.task, model_file


def _in_order(runs: list[SavedRun]) -> list[SavedRun]:
    """By time if all have one, else by their chain of previous results, else as they were given."""
    by_sample = {run.result.provenance.sample.sha256: run for run in runs}

    def depth(run: SavedRun) -> int:
        chain = [run.file]
        while (link := run.result.previous) and link.sample_sha256 in by_sample:
            if (run := by_sample[link.sample_sha256]).file in chain:
                break
            chain.append(run.file)
        return len(chain)

    def sooner(one: SavedRun, other: SavedRun) -> int:
        orders = order_of(one.result, other.result), order_of(other.result, one.result)
        if orders == ("earlier", "earlier"):
            return -1 if (one.day or date.min) > (other.day or date.min) else 1
        return (orders[1] == "earlier") - (orders[0] == "earlier")

    runs = sorted(runs, key=depth)
    if not all(run.day for run in runs):
        return runs
    # The last day of an older release's result may be a stray one, which `order_of` allows for.
    return sorted(sorted(runs, key=lambda run: run.day or date.min), key=cmp_to_key(sooner))


def _model(runs: list[SavedRun], not_run: NotRun | None, today: date) -> ModelHistory:
    runs = _in_order(runs)
    retried = {a.file for a, b in pairwise(runs) if order_of(a.result, b.result) == "same"}
    runs = [run for run in runs if run.file not in retried]
    latest = runs[0].result
    for run in runs[1:]:
        link, earlier, latest = run.result.previous, latest, run.result
        # A run that followed one which is not here knows more than these files do.
        if (
            not link
            or link.order != "earlier"
            or link.sample_sha256 == earlier.provenance.sample.sha256
        ):
            latest = latest.model_copy(update=compared(latest, earlier, CONCERNS))
    name = latest.provenance.model_name or str(runs[-1].file)
    return ModelHistory(name, runs, on_a_later_day(latest, today), not_run)


def _worst_first(model: ModelHistory, newest: date | None) -> tuple[object, ...]:
    n = Counter(issue.status for issue in model.open_issues)
    n_new = sum(issue.status == "fail" and issue.state == "new" for issue in model.open_issues)
    worst = WORST_FIRST.index(model.status)
    return worst, -n_new, -n["fail"], -n["warn"], not model.is_late(newest), fold(model.name)
