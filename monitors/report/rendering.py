"""From a result to its page. Views choose what to show, and templates lay it out."""

import hashlib
from functools import cache
from typing import Any

import jinja2
import pydantic_core

from monitors.published.reading import read_result
from monitors.published.result import MonitorResult
from monitors.published.study import ExperimentResult
from monitors.report import (
    experiment,
    explanations,
    fairness,
    findings,
    performance,
    stability,
    wording,
)
from monitors.report.privacy import LEAST_ROWS
from monitors.report.scales import Scale
from riskmon_core.version import VERSION


def render_report(result: object) -> str:
    """The report of a monitor's or an experiment's result. Anything else is an `InputError`."""
    typed = read_result(result)
    if isinstance(typed, MonitorResult):
        template, views = "monitor.html", _monitor_views(typed)
    else:
        template, views = "experiment.html", _experiment_views(typed)
    fingerprint = hashlib.sha256(pydantic_core.to_json(result)).hexdigest()[:12]
    page = _environment().get_template(template)
    return page.render(views, result=typed, fingerprint=fingerprint)


def _monitor_views(result: MonitorResult) -> dict[str, Any]:
    shown = findings.presentable(result)
    return {
        "findings": shown,
        "summary": findings.summarise(result, shown),
        "features": stability.features(result),
        "stability_trends": stability.trends(result),
        "statistics": stability.further_statistics(result),
        "performance": performance.view(result),
        "protected": fairness.protected_classes(result),
        "study": explanations.of_monitor(result),
    }


def _experiment_views(result: ExperimentResult) -> dict[str, Any]:
    study = explanations.of_experiment(result)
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
        loader=jinja2.PackageLoader("monitors.report"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(wording.FILTERS)
    environment.globals.update(
        Scale=Scale,
        LEAST_ROWS=LEAST_ROWS,
        MOST_FEATURES=explanations.MOST_FEATURES,
        MOST_ROWS=experiment.MOST_ROWS,
        VERSION=VERSION,
    )
    return environment
