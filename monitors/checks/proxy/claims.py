"""Predictors from which a protected group can be told."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.proxy.combined import combined_proxy
from monitors.checks.proxy.counts import count_by_group
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Cause, Claim, Evidence
from monitors.stats.association import highest_cramers_v
from monitors.stats.intervals import Estimate
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE


@dataclass(frozen=True)
class Association:
    protected_class: str
    group: str
    predictor: str
    strength: Estimate
    n: float
    is_strong: bool


def associations(counted: Counted, name: str) -> list[Association]:
    """Of each predictor with one protected class, the strongest first."""
    overview, found = counted.overview, []
    for column in counted.by_column(count_by_group):
        if name in column.tables and (
            strongest := _strongest(
                column.tables[name] * overview.whole.sample.size(icc=column.icc)
            )
        ):
            group, strength, n = strongest
            criterion = counted.limits.criterion("proxy_strength", column.predictor)
            is_strong = any(
                strength.value > bound for bound in (criterion.watch, criterion.fail) if bound
            )
            found.append(
                Association(
                    name, overview.groups[name][group], column.predictor, strength, n, is_strong
                )
            )
    return sorted(found, key=lambda each: (-round(each.strength.value, 9), each.predictor))


def claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    for name in counted.overview.groups if scope.is_whole else ():
        yield from combined_proxy(counted, name)
        for rank, found in enumerate(associations(counted, name)):
            if rank == 0 or found.is_strong:
                statement = (
                    f"{found.predictor} is {'a' if found.is_strong else 'the strongest'} proxy for "
                    f"{name}={found.group}, with a correlation of {found.strength.value:.2f}"
                )
                yield Evidence(
                    "proxy",
                    found.predictor,
                    "proxy_strength",
                    *found.strength,
                    found.n,
                    statement,
                    topic=f"{name}/{found.predictor}",
                    cause=Cause("protected_class", (name,)),
                )


def _strongest(table: np.ndarray) -> tuple[int, Estimate, float] | None:
    """Over all groups at once, V would dilute a predictor that gives away only one of them."""
    table = table[table.any(axis=1)]
    n, sizes = table.sum(), table.sum(axis=0)
    judged = np.minimum(sizes, n - sizes) >= LEAST_ROWS_TO_JUDGE
    if len(table) < 2 or not judged.any():
        return None
    group, strength = highest_cramers_v(table, judged)
    return group, strength, n
