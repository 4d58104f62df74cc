"""Each band's event rate against the baseline's, and against its safer neighbour's."""

from collections.abc import Iterator

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.scorecard.counts import count_bands
from monitors.data.outcomes.event_counts import EventTable
from monitors.data.outcomes.score_bins import NEGATIVE, UNLABELLED, class_name
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact
from monitors.findings.phrases import percent, ratio_phrase
from monitors.findings.screening import worst_of
from monitors.stats.intervals import p_equal_shares, ratio
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE, ROWS, WEIGHT

CHECK = "performance"


def claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    if not (scope.is_whole or scope.segment) or (bands := counted.of(count_bands)) is None:
        return
    now = bands.sample.within(scope.sample)
    rarer = int(now.counts[:, :UNLABELLED, WEIGHT].sum(axis=0).argmin())
    yield from _rank_order(counted, bands.names, now, rarer)
    if bands.baseline and counted.overview.target.is_ranking_only:
        yield from _changes(counted, bands.names, bands.baseline.within(scope.baseline), now, rarer)


def _rank_order(counted: Counted, names: list[str], now: EventTable, label: int) -> Iterator[Claim]:
    large = np.flatnonzero(now.rows >= LEAST_ROWS_TO_JUDGE)[:: -1 if label == NEGATIVE else 1]
    if len(large) < 2:
        return
    higher, lower = (now.observed(label).at(bands) for bands in (large[:-1], large[1:]))
    estimate = ratio(higher.estimate(), lower.estimate())
    p_values = np.where(estimate.value < 1, p_equal_shares(higher, lower), 1)
    criterion = counted.limits.criterion("rank_order_ratio")
    i, p_value = worst_of(np.fmin(estimate.value, 1), p_values, criterion)
    name = class_name(counted.overview.target, label)
    yield Evidence(
        CHECK,
        "rank order",
        "rank_order_ratio",
        *estimate.at(i),
        higher.n[i] + lower.n[i],
        f"{percent(higher.value[i])} of the labels are {name} in the band "
        f"{names[large[i]]}, which should have more than the {percent(lower.value[i])} in the "
        f"band {names[large[i + 1]]}{ratio_phrase(estimate.value[i])}",
        p_value,
        "listed_if_raised",
    )


def _changes(
    counted: Counted, names: list[str], before: EventTable, now: EventTable, label: int
) -> Iterator[Claim]:
    is_large = np.minimum(before.rows, now.rows) >= LEAST_ROWS_TO_JUDGE
    has_events = before.counts[:, label, ROWS] + now.counts[:, label, ROWS] > 0
    if not len(judged := np.flatnonzero(is_large & has_events & np.isfinite(now.expected()))):
        return
    change, reference = now.change_from(before, label)
    observed, criterion = now.observed(label), counted.limits.criterion("band_event_rate_ratio")
    p_values = p_equal_shares(observed.at(judged), reference.at(judged))
    worst, p_value = worst_of(change.value[judged], p_values, criterion)
    i, name = judged[worst], class_name(counted.overview.target, label)
    yield Evidence(
        CHECK,
        f"band {names[i]}",
        "band_event_rate_ratio",
        *change.at(i),
        observed.n[i],
        f"In the band {names[i]}, {percent(observed.value[i])} of the labels are "
        f"{name}, where the baseline's rows with such scores had "
        f"{percent(reference.value[i])}{ratio_phrase(change.value[i])}",
        p_value,
        "listed_if_raised",
        topic="bands",
        impact=Impact.of_excess(
            (observed.value[i] - reference.value[i]) * now.rows[i],
            f"rows than expected in the band {names[i]} have the label {name}",
        ),
    )
