"""How many rows have a label, and whether the latest that should have one do."""

from collections.abc import Iterator

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.binary import Binary
from monitors.checks.performance.counts import (
    BinaryCounts,
    Counts,
    MulticlassCounts,
    RegressionCounts,
)
from monitors.data.outcomes.score_bins import UNLABELLED
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, not_assessed
from monitors.findings.phrases import percent
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE, ROWS, Sampling

CHECK = "performance"


def scored_rows(counts: Counts, side: Sampling) -> np.ndarray:
    """The counts of the mature ones: of those without a label, then of those with one."""
    if isinstance(counts, RegressionCounts):
        return side.total(counts.by_label)
    table = (
        side.total(counts.confusion).sum(axis=1)
        if isinstance(counts, MulticlassCounts)
        else side.total(counts.by_score).sum(axis=0)
    )
    return np.stack([table[-1], table[:-1].sum(axis=0)])


def label_coverage(counted: Counted, scope: Scope, counts: Counts) -> Iterator[Claim]:
    """A sample without any label is not assessed, which is no fault of a feed."""
    overview = counted.overview
    if scored_rows(counts, overview.whole.sample)[1, ROWS] < LEAST_ROWS:
        return
    if scored_rows(counts, scope.sample).any():
        yield _labelled_share(counts, scope.sample, "mature" if overview.maturity else "scored")
    if scope.is_whole and (calendar := overview.calendar):
        for steps in map(calendar.steps_of, reversed(range(len(calendar.starts)))):
            without, labelled = scored_rows(counts, overview.scope_of_steps(steps).sample)[:, ROWS]
            if without + labelled >= LEAST_ROWS_TO_JUDGE:
                if labelled < LEAST_ROWS:
                    name = calendar.name(steps[0])
                    reason = f"the latest period that should have labels, {name}, has none"
                    yield not_assessed(CHECK, without, reason, "latest period")
                return


def _labelled_share(counts: Counts, side: Sampling, which: str) -> Evidence:
    without, with_label = scored_rows(counts, side)
    labelled = side.share(with_label, with_label + without)
    statement = f"{percent(labelled.value)} of the {which} rows have a label"
    binary = Binary.of(counts, side) if isinstance(counts, BinaryCounts) else None
    if binary and (labelling := binary.labelling()) is not None:
        table = binary.counts[labelling > 0.5].sum(axis=0)
        labelled = side.share(table[:UNLABELLED].sum(axis=0), table.sum(axis=0))
        statement += (
            f", or {percent(labelled.value)} in the range of scores that get one, as approved "
            "rows do"
        )
    elif 0 < labelled.value < 1:
        statement += ", and performance assumes that those are typical of the rest"
    return Evidence(CHECK, "labels", "labelled_share", *labelled.estimate(), labelled.n, statement)
