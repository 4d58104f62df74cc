"""From a result to its page. Views choose what to show, and templates lay it out."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import jinja2
import pydantic_core

from monitors.checks import CHECKS, check_title
from monitors.digest import digest, history, presentable, reopening, window
from monitors.drawing import wording
from monitors.drawing.privacy import LEAST_ROWS
from monitors.drawing.scales import Scale
from monitors.drawing.study import MOST_FEATURES, of_experiment
from monitors.remedies.result import Alternatives
from monitors.report import alternatives, experiment, portfolio
from monitors.report.first_page import first_page
from monitors.report.trends import run_trends, trends
from monitors.result.reading import read_result
from monitors.result.whole import MonitorResult
from monitors.result_types.study import ExperimentResult
from riskmon_core.version import VERSION


def render_report(result: object) -> str:
    """The report of a monitor's or an experiment's result. Anything else is an `InputError`."""
    typed = read_result(result)
    if isinstance(typed, MonitorResult):
        template, views = "monitor.html", _monitor_views(typed)
    else:
        template, views = "experiment.html", _experiment_views(typed)
    page = _environment().get_template(template)
    return page.render(views, result=typed, fingerprint=_fingerprint(result))


def render_portfolio(
    runs: Iterable[portfolio.SavedRun],
    not_run: Sequence[portfolio.NotRun] = (),
    day: date | None = None,
) -> str:
    """`day` is that by which acceptances expire and models are late."""
    page = _environment().get_template("portfolio.html")
    return page.render(portfolio=portfolio.portfolio(runs, not_run, day), fingerprint=None)


def render_alternatives(stored: Mapping[str, Any]) -> str:
    record = Alternatives.model_validate(stored)
    page = _environment().get_template("alternatives.html")
    return page.render(alternatives.views(record), record=record, fingerprint=_fingerprint(stored))


def _fingerprint(stored: object) -> str:
    return hashlib.sha256(pydantic_core.to_json(stored)).hexdigest()[:12]


def _monitor_views(result: MonitorResult) -> dict[str, Any]:
    shown = presentable(result)
    digested = digest(result, shown)
    views = {check.name: _view(check.name, result) for check in CHECKS}
    return {
        "findings": shown,
        "digest": digested,
        "first_page": first_page(digested, result, views["stability"]),
        "checks": [check for check in CHECKS if check.is_in(result)],
        "trends": trends(result),
        "run_trends": run_trends(result),
        "views": views,
    }


def _view(check: str, result: MonitorResult) -> Any:
    """What `view` in the check's `section.py` makes of the result, if its template needs one."""
    module = f"monitors.checks.{check}.section"
    return import_module(module).view(result, result) if find_spec(module) else None


def _experiment_views(result: ExperimentResult) -> dict[str, Any]:
    study = of_experiment(result)
    return {
        "study": study,
        "headlines": experiment.headlines(study),
        "spreads": {metric.key: experiment.spreads(study, metric) for metric in study.local},
        "unmeasured": experiment.unmeasured(study),
        "config": experiment.config(result),
        "least_stable": experiment.least_stable,
    }


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader("monitors.report"), jinja2.PackageLoader("monitors", "checks")]
        ),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(wording.FILTERS, check_title=check_title, history=history)
    environment.filters.update(window=window, reopening=reopening)
    environment.globals.update(
        Scale=Scale,
        LEAST_ROWS=LEAST_ROWS,
        MOST_FEATURES=MOST_FEATURES,
        MOST_ROWS=experiment.MOST_ROWS,
        VERSION=VERSION,
    )
    return environment
