"""Each protected group's rates."""

from dataclasses import dataclass

from monitors.published.result import Graph, GroupRates, MonitorResult
from monitors.report import charts
from monitors.report.daily import Daily
from monitors.report.privacy import LEAST_ROWS, sample_rows

RATES = ("selection_rate", "fpr", "fnr")
# The result counts a day's rows but not a group's among them, so this leaves a wide margin.
LEAST_EXPECTED_IN_A_DAY = 4 * LEAST_ROWS


@dataclass(frozen=True)
class Rate:
    n: int | None
    """None when it is withheld."""
    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Group:
    name: str
    is_reference: bool
    rates: dict[str, Rate]


@dataclass(frozen=True)
class ProtectedClass:
    name: str
    selected_class: str
    groups: list[Group]
    """The reference, then the others from the largest."""
    trend: charts.Chart | None

    @property
    def rates(self) -> list[str]:
        """The error rates stand only where some group can show one."""
        has_errors = any(group.rates[rate].n for group in self.groups for rate in RATES[1:])
        return list(RATES if has_errors else RATES[:1])

    @property
    def highs(self) -> list[float | None]:
        return [rate.high for group in self.groups for rate in group.rates.values()]


def protected_classes(result: MonitorResult) -> list[ProtectedClass]:
    by_class: dict[str, list[GroupRates]] = {}
    for row in sorted(result.group_rates, key=lambda r: (not r.is_reference, -r.selection_rate_n)):
        by_class.setdefault(row.protected_class, []).append(row)
    return [
        ProtectedClass(
            name, rows[0].selected_class, list(map(_group, rows)), _trend(result, name, rows)
        )
        for name in result.provenance.protected_classes
        if (rows := by_class.get(name))
    ]


def _group(row: GroupRates) -> Group:
    def rate(key: str) -> Rate:
        n = getattr(row, f"{key}_n")
        ends = (getattr(row, key + end) for end in ("", "_low", "_high"))
        # In a tiny group, even a denominator of 0 would tell the labels.
        is_withheld = 0 < n < LEAST_ROWS or row.selection_rate_n < LEAST_ROWS
        return Rate(None) if is_withheld else Rate(n, *ends)

    return Group(row.group, row.is_reference, {key: rate(key) for key in RATES})


def _trend(result: MonitorResult, name: str, rows: list[GroupRates]) -> charts.Chart | None:
    graph = getattr(result, f"bias_group_{name}_over_time", None)
    if graph is None:
        return None
    # ModelOp's rates use labelled rows alone, once there are any.
    daily = Daily(result, Graph.model_validate(graph), labelled=bool(result.labelled_share))
    lines = []
    for row in rows[: len(charts.PENS)]:
        least = LEAST_EXPECTED_IN_A_DAY * sample_rows(result) / max(row.selection_rate_n, 1)
        if (values := daily.values(f"{name}_{row.group}_pprev", least)) is not None:
            is_positive = row.selected_class == result.provenance.positive_class
            lines.append((row.group, values if is_positive else 1 - values))
    return charts.trend(daily.days, lines, is_share=True, width=3.7) if len(lines) > 1 else None
