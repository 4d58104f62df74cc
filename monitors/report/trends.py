"""Which trends a report draws: those of faults, and then those of the main measures."""

from dataclasses import dataclass

from monitors.drawing.charts import Chart
from monitors.drawing.privacy import is_tiny
from monitors.drawing.trend_chart import trend
from monitors.findings.judge import RAISED
from monitors.published.result import MonitorResult
from monitors.stored.run import Finding, LimitInForce, TrendPoint

MOST_FAULTS, MOST_TRENDS = 8, 14


@dataclass(frozen=True)
class Trend:
    finding: Finding
    title: str
    meaning: str
    chart: Chart
    has_estimates: bool


def trends(result: MonitorResult) -> list[Trend]:
    if len(result.periods) < 2 or not result.period_unit or is_tiny(result):
        return []
    estimated = _estimated_aucs(result)
    drawable = {
        finding.id: finding
        for finding in result.findings
        if finding.measure in result.provenance.limits
        and (
            finding.id in estimated
            or any(p.value is not None for p in result.trends.get(finding.id, ()))
        )
    }
    raised = [id_ for id_, finding in drawable.items() if finding.status in RAISED]
    # Issues take turns, so that one cause with many findings does not crowd out another.
    leads = [next((i for i in issue.findings if i in raised), None) for issue in result.issues]
    faults = list(dict.fromkeys(filter(None, [*leads, *raised])))[:MOST_FAULTS]
    wanted = dict.fromkeys([*faults, *estimated, *(main.finding for main in result.main_measures)])
    periods, drawn = [period.period for period in result.periods], []
    for id_ in [id_ for id_ in wanted if id_ in drawable][:MOST_TRENDS]:
        finding = drawable[id_]
        rule = result.provenance.limits[finding.measure]
        chart = trend(
            periods,
            result.period_unit,
            result.trends.get(id_, ()),
            *_limits(finding, rule),
            (finding.since, finding.until),
            estimated.get(id_, ()),
        )
        drawn.append(Trend(finding, _title(finding), rule.meaning, chart, id_ in estimated))
    return drawn


def _estimated_aucs(result: MonitorResult) -> dict[str, list[TrendPoint]]:
    """By the id of the measured AUC. The result keeps estimates out of `trends`."""
    periods = result.estimated_performance.periods if result.estimated_performance else []
    points = [TrendPoint(period=each.period, **each.auc.stored()) for each in periods if each.auc]
    measured = (
        f for f in result.findings if f.measure in ("auc", "auc_from_labels") and not f.segment
    )
    return {finding.id: points for finding in measured if points}


def _title(finding: Finding) -> str:
    if finding.check == "performance":
        return {"auc": "AUC", "r2": "R²"}.get(finding.subject, finding.subject.capitalize())
    # Of two groups, either may be the worse off in a period.
    topic = finding.id.split("/", 2)[-1]
    return topic.replace(" | ", " and ") if " | " in topic else finding.subject


def _limits(finding: Finding, rule: LimitInForce) -> tuple[list[float], list[float]]:
    """The lines to watch and to fail. A column's own limit, or a lower floor, stands alone."""

    def lines(limit: float | None) -> list[float]:
        if limit is None:
            return []
        return [limit, 1 / limit] if rule.bad_side == "either" and limit else [limit]

    watch, fail = lines(rule.watch), lines(rule.fail)
    if finding.limit is None or any(abs(finding.limit - line) < 1e-5 for line in watch + fail):
        return watch, fail
    return ([], lines(finding.limit)) if fail else (lines(finding.limit), [])
