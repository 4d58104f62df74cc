"""Predictors from which a protected group can be told."""

from collections.abc import Sequence

import numpy as np

from monitors.checks.layout import rounded
from monitors.counting.columns import ColumnSummary
from monitors.counting.overview import Overview
from monitors.findings.evidence import Evidence, Section
from monitors.findings.limits import rule_for
from monitors.stats.divergence import noncentrality
from monitors.stats.intervals import Estimate, ratio_of

LEAST_ROWS = 30
MOST_LISTED = 5


def proxies(overview: Overview, columns: Sequence[ColumnSummary]) -> Section:
    rows, claims = [], []
    for name, groups in overview.groups.items():
        found = [
            (column.field.name, *strongest)
            for column in columns
            if name in column.by_group and (strongest := _strongest(column, name, overview))
        ]
        found.sort(key=lambda each: (-round(each[2].value, 9), each[0]))
        for rank, (predictor, group, strength, n) in enumerate(found):
            rule = rule_for("proxy_strength", predictor, overview.params.limits)
            is_strong = any(strength.value > bound for bound in (rule.watch, rule.fail) if bound)
            if rank < MOST_LISTED or is_strong:
                ends = zip(("strength", "low", "high"), map(rounded, strength), strict=True)
                rows.append(
                    {"protected_class": name, "group": groups[group], "predictor": predictor}
                    | dict(ends)
                )
            if rank == 0 or is_strong:
                statement = (
                    f"{predictor} is {'a' if is_strong else 'the strongest'} proxy for "
                    f"{name}={groups[group]}, with a correlation of {strength.value:.2f}"
                )
                claims.append(
                    Evidence("proxy", predictor, "proxy_strength", *strength, n, statement)
                )
    return Section({"proxies": rows} if rows else {}, [*claims])


def _strongest(
    column: ColumnSummary, name: str, overview: Overview
) -> tuple[int, Estimate, float] | None:
    """Cramér's V of the buckets against one group and the rest, for the group where it is highest.

    Over all groups at once, V would dilute a predictor that gives away only one of them.
    """
    table = column.by_group[name] * overview.sample.effective / column.fine.weights[:, 1].sum()
    table = table[table.any(axis=1)]
    n, sizes, buckets = table.sum(), table.sum(axis=0), table.sum(axis=1, keepdims=True)
    judged = np.minimum(sizes, n - sizes) >= LEAST_ROWS
    if len(table) < 2 or not judged.any():
        return None
    share = sizes / n
    statistics = ratio_of(
        ((table - buckets * share) ** 2 / buckets).sum(axis=0), share * (1 - share)
    )
    group = int(np.argmax(np.where(judged, statistics / n, -1).round(9)))
    value, ends = statistics[group], noncentrality(statistics[group], len(table) - 1)
    low, high = min(ends[0], value), max(ends[1], value)
    return group, Estimate(*np.sqrt(np.minimum(np.array([value, low, high]) / n, 1))), n
