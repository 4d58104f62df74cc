"""Rows that give no answer are no group, so a rise in their share could hide a gap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitors.checks.bias.counts import protected_classes
from monitors.checks.check import Counted
from monitors.data.dataset import Dataset
from monitors.data.partitions.groups import lacks_group
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact, not_assessed
from monitors.findings.phrases import percent
from monitors.stats.intervals import difference, p_equal_shares
from monitors.stats.tally import Coded
from riskmon_core.errors import listing

MEASURE = "unknown_share_rise"


@dataclass(frozen=True)
class Unknown:
    name: str
    values: list[str]
    counts: list[np.ndarray | None]
    """For each side that has the class, by part: the rows with a group, and those without."""


def count_unknown(data: Dataset) -> list[Unknown]:
    found = []
    for groups in filter(lambda groups: groups.unknown, protected_classes(data)):
        field = data.roles.named(groups.name)
        counts = [
            each.design.count(Coded(lacks_group(field, each.side, data.params).view(np.uint8), 2))
            if field.name in each.side.table
            else None
            for each in data.sides
        ]
        found.append(Unknown(field.name, [groups.labels[i] for i in groups.unknown], counts))
    return found


def unknown_claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    for found in counted.of(count_unknown):
        totals = [
            (side, side.total(counts))
            for side, counts in zip(scope.sides, found.counts, strict=True)
            if counts is not None and side.rows
        ]
        shares = [side.share(rows[1], rows.sum(axis=0), icc=1.0) for side, rows in totals]
        what = f"rows whose {found.name} is {listing(found.values)} or empty"
        if len(shares) == 2:
            before, now = shares
            rise = difference(now.estimate(), before.estimate())
            yield Evidence(
                "bias",
                found.name,
                MEASURE,
                *rise,
                now.n,
                f"The {what} are no group. They went from {percent(before.value)} to "
                f"{percent(now.value)}, a change of {rise.value:+.3f}",
                p_equal_shares(now, before),
                impact=Impact.of_excess(rise.value * scope.sample.rows, "rows have no group"),
            )
        elif scope.is_whole:
            reason = (
                f"the {percent(shares[0].value)} of {what} are no group, and the baseline lacks "
                "the column to tell whether they have risen"
            )
            yield not_assessed("bias", 0, reason, found.name, MEASURE, "can_raise")
