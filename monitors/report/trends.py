"""Which trends a report draws: those of faults, and then those of the main measures."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import cast

from monitors.checks.bias.result import BiasResult
from monitors.checks.performance.result import PerformanceResult
from monitors.drawing.charts import Chart
from monitors.drawing.privacy import is_tiny
from monitors.drawing.trend_chart import trend
from monitors.drawing.wording import joined
from monitors.findings.ids import comparison_topic, finding_id
from monitors.findings.judge import RAISED
from monitors.result.whole import MonitorResult
from monitors.result_types.run import Finding, LimitInForce, TrendPoint

MOST_FAULTS, MOST_TRENDS = 8, 14
_ESTIMATED = {"auc": "AUC", "event_rate": "Event rate", "mae": "Mean absolute error"}


@dataclass(frozen=True)
class Trend:
    title: str
    meaning: str
    chart: Chart
    has_estimates: bool
    finding: Finding | None = None
    """None where nothing was measured."""


def trends(result: MonitorResult) -> list[Trend]:
    if len(result.periods) < 2 or not result.period_unit or is_tiny(result):
        return []
    drawable = {
        finding.id: finding
        for finding in result.findings
        if finding.measure in result.provenance.limits
        and any(point.value is not None for point in result.trends.get(finding.id, ()))
    }
    raised = [id_ for id_, finding in drawable.items() if finding.status in RAISED]
    # Issues take turns, so that one cause with many findings does not crowd out another.
    leads = [next((i for i in issue.findings if i in raised), None) for issue in result.issues]
    faults = list(dict.fromkeys(filter(None, [*leads, *raised])))[:MOST_FAULTS]
    wanted = dict.fromkeys([*faults, *(main.finding for main in result.main_measures)])
    draw = partial(trend, [period.period for period in result.periods], result.period_unit)
    estimates, drawn = _estimates(cast(PerformanceResult, result)), []
    groups = _groups(cast(BiasResult, result))
    for finding in [drawable[id_] for id_ in wanted if id_ in drawable][:MOST_TRENDS]:
        criterion = result.provenance.limits[finding.measure]
        measure = "auc" if finding.measure == "auc_from_labels" else finding.measure
        estimated = [] if finding.segment else estimates.pop(measure, [])
        fault = finding.since, finding.until
        chart = draw(result.trends[finding.id], estimated, *_limits(finding, criterion), fault)
        title = _title(finding, groups) + (f" in {finding.segment}" if finding.segment else "")
        drawn.append(Trend(title, criterion.meaning, chart, bool(estimated), finding))
    return drawn + [
        Trend(_ESTIMATED[key], "Estimated, not measured", draw((), points), has_estimates=True)
        for key, points in estimates.items()
    ]


def run_trends(result: MonitorResult) -> list[Trend]:
    """The main measures over a plan's stored runs. One that this run lacks keeps its history."""
    days = [run.day for run in result.stored_runs]
    if len(days) < 2 or is_tiny(result):
        return []
    points = defaultdict[str, list[TrendPoint]](list)
    for run in reversed(result.stored_runs):
        for main in run.main_measures:
            point = TrendPoint(period=run.day, value=main.value, low=main.low, high=main.high)
            points[main.name].append(point)
    by_id = {finding.id: finding for finding in result.findings}
    findings = {main.name: by_id.get(main.finding) for main in result.main_measures}
    is_monthly = len({day.replace(day=1) for day in days}) == len(days)
    draw, drawn = partial(trend, days, "month" if is_monthly else "day"), []
    for name, measured in list(points.items())[:MOST_TRENDS]:
        if finding := findings.get(name):
            criterion = result.provenance.limits[finding.measure]
            chart = draw(measured, (), *_limits(finding, criterion))
            drawn.append(Trend(name, criterion.meaning, chart, False, finding))
        else:
            drawn.append(Trend(name, "Not measured in this run", draw(measured), False))
    return drawn


def _estimates(result: PerformanceResult) -> dict[str, list[TrendPoint]]:
    found: dict[str, list[TrendPoint]] = {}
    for each in result.estimated_performance.periods if result.estimated_performance else ():
        for key in _ESTIMATED:
            if (interval := getattr(each, key)) and interval.value is not None:
                point = TrendPoint(period=each.period, **interval.model_dump())
                found.setdefault(key, []).append(point)
    return found


def _groups(result: BiasResult) -> set[str]:
    listed = result.group_rates, result.group_means, result.inferred_groups
    return {f"{each.protected_class}={each.group}" for groups in listed for each in groups}


def _title(finding: Finding, groups: set[str]) -> str:
    if finding.check == "performance":
        return {"auc": "AUC", "r2": "R²"}.get(finding.subject, finding.subject.capitalize())
    # Of two groups, either may be the worse off in a period.
    for other in groups - {finding.subject}:
        pair = sorted((finding.subject, other))
        if finding.id == finding_id(
            finding.check, finding.measure, comparison_topic(other, pair), finding.segment
        ):
            return joined(pair)
    return "Decisions" if finding.measure == "decision_rate_ratio" else finding.subject


def _limits(finding: Finding, criterion: LimitInForce) -> tuple[list[float], list[float]]:
    """The lines to watch and to fail. A column's own limit, or a lower floor, stands alone."""

    def lines(limit: float | None) -> list[float]:
        if limit is None:
            return []
        return [limit, 1 / limit] if criterion.bad_side == "either" and limit else [limit]

    watch, fail = lines(criterion.watch), lines(criterion.fail)
    if finding.limit is None or any(abs(finding.limit - line) < 1e-5 for line in watch + fail):
        return watch, fail
    return ([], lines(finding.limit)) if fail else (lines(finding.limit), [])
