"""The strongest proxies, as a result holds them."""

from pydantic import Field

from monitors.checks.check import Counted
from monitors.checks.proxy.claims import associations
from monitors.result_types.part import Part
from monitors.result_types.rounding import rounded_ends

MOST_LISTED = 5


class Proxy(Part):
    protected_class: str
    group: str
    predictor: str
    strength: float
    """Cramér's V."""
    low: float
    high: float


class ProxyResult(Part):
    proxies: list[Proxy] = Field(default_factory=list)


def summarise(counted: Counted) -> ProxyResult:
    proxies = [
        Proxy(
            protected_class=name,
            group=found.group,
            predictor=found.predictor,
            **rounded_ends(found.strength, "strength"),
        )
        for name in counted.overview.groups
        for rank, found in enumerate(associations(counted, name))
        if rank < MOST_LISTED or found.is_strong
    ]
    return ProxyResult(proxies=proxies) if proxies else ProxyResult()
