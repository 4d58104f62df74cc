"""Each protected group's rates."""

from dataclasses import dataclass

from monitors.checks.bias.result import BiasResult, GroupRates
from monitors.drawing.privacy import LEAST_ROWS
from monitors.result_types.run import RunResult

RATES = ("selection_rate", "fpr", "fnr")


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
    is_unknown: bool
    rates: dict[str, Rate]


@dataclass(frozen=True)
class ProtectedClass:
    name: str
    selected_class: str
    groups: list[Group]
    """The reference, then the others from the largest."""

    @property
    def rates(self) -> list[str]:
        """The error rates stand only where some group can show one."""
        has_errors = any(group.rates[rate].n for group in self.groups for rate in RATES[1:])
        return list(RATES if has_errors else RATES[:1])

    @property
    def highs(self) -> list[float | None]:
        return [rate.high for group in self.groups for rate in group.rates.values()]


def view(result: BiasResult, run: RunResult) -> list[ProtectedClass]:
    by_class: dict[str, list[GroupRates]] = {}
    for row in sorted(result.group_rates, key=lambda r: (not r.is_reference, -r.selection_rate_n)):
        by_class.setdefault(row.protected_class, []).append(row)
    return [
        ProtectedClass(name, rows[0].selected_class, list(map(_group, rows)))
        for name in run.provenance.protected_classes
        if (rows := by_class.get(name))
    ]


def _group(row: GroupRates) -> Group:
    def rate(key: str) -> Rate:
        n = getattr(row, f"{key}_n")
        ends = (getattr(row, key + end) for end in ("", "_low", "_high"))
        is_withheld = min(n, row.selection_rate_n) < LEAST_ROWS
        return Rate(None) if is_withheld else Rate(n, *ends)

    return Group(row.group, row.is_reference, row.is_unknown, {key: rate(key) for key in RATES})
