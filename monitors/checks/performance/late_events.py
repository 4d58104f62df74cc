"""Labels that look immature: an event rate that falls away in the last periods.

A loan that has not had time to default is usually coded as good, which hides any rise in defaults.
So is a loss that has not come yet coded as 0, and an account that has not moved as its first class.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.counts import (
    Counts,
    MulticlassCounts,
    RegressionCounts,
    count_baseline,
    count_sample,
)
from monitors.data.outcomes.rows import Target
from monitors.data.outcomes.score_bins import POSITIVE, UNLABELLED, class_name
from monitors.data.privacy import LEAST_ROWS
from monitors.findings.evidence import Evidence, Timing
from monitors.findings.phrases import percent, ratio_phrase
from monitors.stats.intervals import Share, divide, p_equal_shares, ratio
from monitors.stats.sampling import ROWS, WEIGHT

MEASURE = "late_event_rate_ratio"
_CLEAR, _LOST = 0.001, 0.25


@dataclass(frozen=True)
class Events:
    """The labels that a young row would lack, by part."""

    name: str
    counts: np.ndarray
    labelled: np.ndarray
    expected: np.ndarray | None
    """In proportion to the events that the scores promise. None if they promise nothing."""
    icc: float

    def level(self, parts: Sequence[int] | np.ndarray) -> float:
        expected = self.labelled[:, WEIGHT] if self.expected is None else self.expected
        return float(divide(self.counts[parts, WEIGHT].sum(), expected[parts].sum()))


def fall_of_events(counted: Counted) -> Iterator[Evidence]:
    """The surest fall that neither the scores nor a return to the baseline's level explain."""
    overview, counts = counted.overview, counted.of(count_sample)
    calendar, limit = overview.calendar, counted.limits.criterion(MEASURE).watch
    if not calendar or counts is None or not limit:
        return
    if overview.maturity:
        if overview.params.calibration != "conservative":
            return
        # No fall fails such a model, and a good year is none of its faults. But a feed can die.
        limit = min(limit, _LOST)
    n_steps, sizes = len(calendar.step_starts), overview.sizes[1]
    code = _telling_code(counts, n_steps)
    events = _events(counts, code, overview.target)
    labelled, usual = events.labelled[:n_steps], _usual_level(counted, counts, code, events)

    def measured(steps: range) -> tuple[Share, float]:
        """The event rate, and the events over those expected."""
        side = sizes.sampling(steps)
        share = side.share(side.total(events.counts), side.total(events.labelled), events.icc)
        return share, events.level(steps)

    falls = []
    for start in range(1, n_steps):
        if min(labelled[:start, ROWS].sum(), labelled[start:, ROWS].sum()) >= LEAST_ROWS:
            (early, before), (late, now) = measured(range(start)), measured(range(start, n_steps))
            if late.value < limit * early.value and now < limit * min(before, usual):
                contrast = (early.value - late.value) / np.sqrt(1 / early.n + 1 / late.n)
                falls.append((contrast, start, late, early))
    if not falls:
        return
    _, start, late, early = max(falls, key=lambda fall: fall[:2])
    if p_equal_shares(late, early) * n_steps > _CLEAR:
        return
    change = ratio(late.estimate(), early.estimate())
    statement = (
        f"The share of labels that are {events.name} falls from {percent(early.value)} to "
        f"{percent(late.value)} since {calendar.name(start)}{ratio_phrase(change.value)}"
    )
    # The search above has ruled out chance.
    timing = Timing(calendar.first_day(start))
    yield Evidence("performance", "labels", MEASURE, *change, late.n, statement, 0.0, timing=timing)


def _telling_code(counts: Counts, n_steps: int) -> int:
    """The rarer of two labels. Of more, the one that the last labelled rows mostly have."""
    if isinstance(counts, RegressionCounts):
        return 0
    if isinstance(counts, MulticlassCounts):
        by_label = counts.confusion[:n_steps, :-1, :, WEIGHT].sum(axis=2)
        return int(by_label[by_label.any(axis=1)][-1:].sum(axis=0).argmax())
    return int(counts.by_score[:n_steps, :, :UNLABELLED, WEIGHT].sum(axis=(0, 1)).argmin())


def _events(counts: Counts, code: int, target: Target) -> Events:
    if isinstance(counts, RegressionCounts):
        labelled = counts.by_label[:, 1]
        predicted = counts.moments.predicted_sums() if counts.is_amount else None
        return Events("not 0", counts.not_zero, labelled, predicted, counts.icc)
    if isinstance(counts, MulticlassCounts):
        table = counts.confusion[:, :-1]
        labelled = table.sum(axis=(1, 2))
        others, predicted = (labelled - table.take(code, axis).sum(axis=1) for axis in (1, 2))
        return Events(
            f"not {target.classes[code]}", others, labelled, predicted[:, WEIGHT], counts.icc
        )
    by_label = counts.by_score[:, :, :UNLABELLED].sum(axis=1)
    labelled, expected = by_label.sum(axis=1), None
    if counts.probability_sums is not None:
        positives = counts.probability_sums.sum(axis=1)
        expected = positives if code == POSITIVE else labelled[:, WEIGHT] - positives
    return Events(
        class_name(target, code), by_label[:, code], labelled, expected, counts.calibration_icc
    )


def _usual_level(counted: Counted, sample: Counts, code: int, events: Events) -> float:
    """The baseline's events over those expected."""
    if baseline := counted.of(count_baseline):
        before = _events(baseline, code, counted.overview.target)
        level = before.level(counted.overview.whole.baseline.parts)
        if (before.expected is None) == (events.expected is None) and not np.isnan(level):
            return level
    return np.inf if isinstance(sample, RegressionCounts) else 1.0
