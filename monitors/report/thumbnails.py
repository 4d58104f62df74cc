"""The one small chart that shows an issue best. `monitor/thumbnails.html` draws each kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import cast

from monitors.checks.bias.result import BiasResult
from monitors.checks.stability.result import Bucket
from monitors.checks.stability.section import Feature
from monitors.digest import IssueSummary
from monitors.drawing.privacy import LEAST_ROWS
from monitors.drawing.scales import Scale
from monitors.drawing.wording import period_label
from monitors.result.whole import MonitorResult
from monitors.result_types.run import Finding

MOST_GROUPS, MOST_BUCKETS, LEAST_PERIODS = 5, 14, 4
_RATES = {
    "selection_rate_ratio": ("selection_rate", "Selection rate"),
    "fpr_ratio": ("fpr", "False positive rate"),
    "fnr_ratio": ("fnr", "False negative rate"),
}


@dataclass(frozen=True)
class GroupBars:
    caption: str
    rates: list[tuple[str, float]]
    kind: str = "groups"


@dataclass(frozen=True)
class Histogram:
    buckets: list[Bucket]
    is_ordered: bool
    kind: str = "histogram"


@dataclass(frozen=True)
class Sparkline:
    points: list[tuple[float, float]]
    """Each period's place from 0 to 1, and its value."""
    ends: tuple[str, str]
    stretch: tuple[float, float]
    """Where the fault was there."""
    limit: float | None
    scale: Scale
    kind: str = "trend"


@dataclass(frozen=True)
class Gauge:
    finding: Finding
    scale: Scale
    kind: str = "gauge"


Thumbnail = GroupBars | Histogram | Sparkline | Gauge


def thumbnail(
    summary: IssueSummary, result: MonitorResult, features: Sequence[Feature]
) -> Thumbnail | None:
    lead = summary.lead
    if lead.value is None:
        return None
    # The stored tables are of the whole sample, and would not show a fault of one part.
    of_whole = (
        None
        if lead.segment
        else _groups(summary, cast(BiasResult, result)) or _histogram(lead, features)
    )
    return _trend(lead, result) or of_whole or _gauge(lead)


def _trend(lead: Finding, result: MonitorResult) -> Sparkline | None:
    known = [(p.period, p.value) for p in result.trends.get(lead.id, ()) if p.value is not None]
    unit = result.period_unit
    if lead.since is None or unit is None or len(known) < LEAST_PERIODS:
        return None
    first, last = known[0][0], known[-1][0]
    values = [value for _, value in known]

    def place(period: date) -> float:
        return min(max((period - first) / (last - first), 0), 1)

    half_step = 0.5 / (len(known) - 1)
    return Sparkline(
        [(place(period), value) for period, value in known],
        (period_label(first, unit), period_label(last, unit)),
        (max(place(lead.since) - half_step, 0), min(place(lead.until or last) + half_step, 1)),
        lead.limit,
        Scale.over([*values, lead.limit], anchor=values[0]),
    )


def _groups(summary: IssueSummary, result: BiasResult) -> GroupBars | None:
    """Of many groups, the two ends and the largest."""
    if summary.lead.measure not in _RATES:
        return None
    key, caption = _RATES[summary.lead.measure]
    rates = [
        (row.group, getattr(row, key), getattr(row, f"{key}_n"))
        for row in result.group_rates
        if [row.protected_class] == summary.issue.names and getattr(row, f"{key}_n") >= LEAST_ROWS
    ]
    rates = sorted((row for row in rates if row[1] is not None), key=lambda row: -row[1])
    middle = sorted(rates[1:-1], key=lambda row: -row[2])[: MOST_GROUPS - 2]
    shown = [row[:2] for row in rates if row in (rates[0], rates[-1], *middle)]
    return GroupBars(caption, shown) if len(shown) > 1 else None


def _histogram(lead: Finding, features: Sequence[Feature]) -> Histogram | None:
    feature = next((each for each in features if each.name == lead.subject), None)
    if feature is None or lead.measure not in ("psi", "score_effect"):
        return None
    is_ordered = feature.stability.data_class == "numerical"
    if len(feature.buckets) <= MOST_BUCKETS:
        return Histogram(feature.buckets, is_ordered)
    moved = sorted(feature.buckets, key=lambda bucket: -(bucket.psi_calc or 0))[:MOST_BUCKETS]
    return Histogram([bucket for bucket in feature.buckets if bucket in moved], is_ordered)


def _gauge(lead: Finding) -> Gauge:
    size = max(abs(lead.value or 0), abs(lead.limit or 0))
    ends = [lead.value, lead.low, lead.high, lead.limit]
    return Gauge(lead, Scale.over(ends, most=3 * size, anchor=lead.limit or 0))
