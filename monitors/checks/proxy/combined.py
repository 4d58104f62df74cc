"""Several predictors that together give a group away, though none does alone."""

from collections.abc import Iterator

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.proxy.counts import count_by_group, drawn_groups
from monitors.findings.evidence import Evidence
from monitors.stats.association import cross_fitted_correlations, fisher_interval
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE

MOST_GROUPS = 5
MOST_NAMED = 3


def combined_proxy(counted: Counted, name: str) -> Iterator[Evidence]:
    """For the one of the largest groups that is easiest to tell from the rest."""
    columns = sorted(
        (c for c in counted.by_column(count_by_group) if name in c.tables),
        key=lambda c: c.predictor,
    )
    labels, draw, groups = (
        counted.overview.groups[name],
        counted.overview.draws[1],
        counted.of(drawn_groups)[name],
    )
    known = groups < len(labels)
    sizes = np.bincount(groups[known], minlength=len(labels))
    largest = np.argsort(-sizes, kind="stable")[: MOST_GROUPS if len(labels) > 2 else 2]
    judged = [
        group
        for group in largest
        if min(sizes[group], sizes.sum() - sizes[group]) >= LEAST_ROWS_TO_JUDGE
    ]
    if len(columns) < 2 or not judged:
        return
    codes = np.stack([column.drawn[known] for column in columns]).astype(np.intp)
    judged = judged if len(labels) > 2 else judged[-1:]
    strengths, all_parts = cross_fitted_correlations(
        codes, groups[known] == np.array(judged)[:, None], draw.weights[known], draw.halves[known]
    )
    best = int(strengths.round(9).argmax())
    group, strength, parts = judged[best], max(float(strengths[best]), 0.0), all_parts[best]
    n = draw.sampling.size(icc=1.0) * known.mean()
    # At the size that a two-sample comparison of these groups is worth.
    share = sizes[group] / sizes.sum()
    low, high = fisher_interval(strength, 4 * n * share * (1 - share))
    leading = ", ".join(
        columns[i].predictor for i in np.argsort(-parts.round(6), kind="stable")[:MOST_NAMED]
    )
    statement = (
        f"Together the predictors tell {name}={labels[group]} with a correlation of "
        f"{strength:.2f}, chiefly through {leading}"
    )
    yield Evidence(
        "proxy",
        name,
        "combined_proxy_strength",
        strength,
        max(low, 0),
        high,
        n,
        statement,
        standing="listed_if_raised",
    )
