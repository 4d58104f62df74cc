"""Each group's rates, as a result holds them."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from monitors.checks.bias.counts import count_groups
from monitors.checks.bias.rates import ERROR_RATES, GroupTable
from monitors.checks.check import Counted
from monitors.stats.intervals import Share
from monitors.stored.part import Part
from monitors.stored.rounding import rounded


class GroupRates(Part):
    """Each rate has its 95% interval and its own denominator. A group under 5 rows has none."""

    protected_class: str
    group: str
    is_reference: bool
    selected_class: str
    """The prediction whose rate `selection_rate` is."""
    selection_rate: float | None
    selection_rate_low: float | None
    selection_rate_high: float | None
    selection_rate_n: int
    fpr: float | None = None
    fpr_low: float | None = None
    fpr_high: float | None = None
    fpr_n: int = 0
    fnr: float | None = None
    fnr_low: float | None = None
    fnr_high: float | None = None
    fnr_n: int = 0


class BiasResult(Part):
    group_rates: list[GroupRates] = Field(default_factory=list)


def summarise(counted: Counted) -> BiasResult:
    overview = counted.overview
    tables = [
        GroupTable(counts, overview.whole.sample, overview)
        for counts in counted.of(count_groups)
        if len(counts.classes) == 1
    ]
    rates = [
        row
        for table in tables
        if table.names
        for row in _rows(table, overview.withheld_groups[table.counted.classes[0]])
    ]
    return BiasResult(group_rates=rates) if rates else BiasResult()


def _rows(table: GroupTable, withheld: tuple[str | None, ...]) -> Iterator[GroupRates]:
    target = table.target
    selected = (target.positive or 0) if table.favourable is None else table.favourable
    selected_class = target.classes[selected if target.favourable is None else target.favourable]
    shares = {"selection_rate": table.selection_rates(selected)}
    for rate in ERROR_RATES if target.task == "binary" else ():
        shares[rate] = table.error_rates(rate) or Share(*[0 * shares["selection_rate"].n] * 2)
    estimates = {rate: share.estimate() for rate, share in shares.items()}
    highest = table.candidates[shares["selection_rate"].value[table.candidates].round(12).argmax()]
    for position, group in enumerate(table.present):
        figures: dict[str, Any] = {}
        for rate, share in shares.items():
            ends = estimates[rate].at(position) if share.n[position] else (None,) * 3
            figures |= zip((rate, f"{rate}_low", f"{rate}_high"), map(rounded, ends), strict=True)
            figures[f"{rate}_n"] = round(share.n[position])
        yield GroupRates(
            protected_class=table.counted.classes[0],
            group=table.counted.groups[group][0],
            is_reference=bool(position == (highest if table.declared is None else table.declared)),
            selected_class=selected_class,
            **figures,
        )
    blank: dict[str, Any] = {key: 0 if key.endswith("_n") else None for key in figures}
    for name in filter(None, withheld):
        yield GroupRates(
            protected_class=table.counted.classes[0],
            group=name,
            is_reference=False,
            selected_class=selected_class,
            **blank,
        )
