"""Each group's rates, as a result holds them."""

from pydantic import Field

from monitors.checks.bias.claims import assess
from monitors.checks.bias.counts import count_groups
from monitors.checks.check import Counted
from monitors.stored.part import Part


class GroupRates(Part):
    """Each rate has its 95% interval and its own denominator."""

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
    rates, _ = assess(counted.overview, counted.of(count_groups))
    return BiasResult(group_rates=[GroupRates(**row) for row in rates]) if rates else BiasResult()
