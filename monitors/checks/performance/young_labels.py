"""Labels that look immature: an event rate that falls away in the last periods.

A loan that has not had time to default is usually coded as good, which hides any rise in defaults.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.counts import BinaryCounts, count_baseline, count_sample
from monitors.data.privacy import LEAST_ROWS
from monitors.data.scope import Scope
from monitors.data.score_bins import POSITIVE, UNLABELLED
from monitors.findings.evidence import Claim, Evidence, Timing
from monitors.findings.phrases import percent, ratio_phrase
from monitors.findings.verdict import rule_on
from monitors.stats.intervals import Share, divide, p_equal_shares, ratio
from monitors.stats.sampling import ROWS, WEIGHT

MEASURE = "late_event_rate_ratio"
_CLEAR = 0.001
_LOWERED = ("observed_over_expected", "grade_observed_over_expected", "calibration_slope", "auc")
"""By labels that are too young, as are their changes from the baseline."""
_LOOK_YOUNG = "the last labels look immature, so set outcome_window"
_ADVICE = (
    "Young rows may not have had time to show their outcome. Set outcome_window to that time, "
    "such as 12m, or to 0d if the labels are final."
)


def with_young_labels(
    counted: Counted, scope: Scope, ask: Callable[[Scope], Iterable[Claim]]
) -> Iterator[Claim]:
    """What `ask` gives. What young labels would lower warns at most, unless older rows fail too."""
    if (found := counted.derived(_fall_of_events)) is None:
        yield from ask(scope)
        return
    start = found[0]
    if scope.is_stretch and scope.sample.parts.max() < start:
        yield from ask(scope)
        return
    failing = {
        claim.measure
        for claim in ask(counted.overview.scope_of_steps(range(start)))
        if isinstance(claim, Evidence)
        and claim.value < 1
        and rule_on(claim, counted.limits, None).status == "fail"
    }
    for claim in ask(scope):
        is_doubtful = claim.measure.startswith(_LOWERED) and claim.measure not in failing
        if isinstance(claim, Evidence) and is_doubtful and claim.value < 1:
            claim = replace(claim, warns_because=_LOOK_YOUNG)
        yield claim


def fall_of_events(counted: Counted) -> Iterator[Evidence]:
    if found := counted.derived(_fall_of_events):
        yield found[1]


def _fall_of_events(counted: Counted) -> tuple[int, Evidence] | None:
    """The surest fall from earlier steps to later ones that neither the scores nor a return to
    the baseline's level explain, with the first of the later steps."""
    overview, counts = counted.overview, counted.of(count_sample)
    calendar, limit = overview.calendar, counted.limits.rule(MEASURE).watch
    if not calendar or overview.maturity or not isinstance(counts, BinaryCounts) or not limit:
        return None
    n_steps, sizes = len(calendar.step_starts), overview.sizes[1]
    by_label = counts.by_score[:n_steps, :, :UNLABELLED].sum(axis=1)
    event = int(by_label[..., WEIGHT].sum(axis=0).argmin())
    events, labelled = by_label[:, event], by_label.sum(axis=1)
    expected, usual = _expected(counts, event)[:n_steps], _usual_level(counted, counts, event)

    def measured(steps: range) -> tuple[Share, float]:
        """The event rate, and the events over those expected."""
        hits, total = events[steps].sum(axis=0), labelled[steps].sum(axis=0)
        share = sizes.sampling(steps).share(hits, total, counts.calibration_icc)
        return share, divide(hits[WEIGHT], expected[steps].sum())

    falls = []
    for start in range(1, n_steps):
        if min(labelled[:start, ROWS].sum(), labelled[start:, ROWS].sum()) >= LEAST_ROWS:
            (early, before), (late, now) = measured(range(start)), measured(range(start, n_steps))
            if late.value < limit * early.value and now < limit * min(before, usual):
                contrast = (early.value - late.value) / np.sqrt(1 / early.n + 1 / late.n)
                falls.append((contrast, start, late, early))
    if not falls:
        return None
    _, start, late, early = max(falls, key=lambda fall: fall[:2])
    if p_equal_shares(late, early) * n_steps > _CLEAR:
        return None
    change = ratio(late.estimate(), early.estimate())
    name = overview.target.classes[int(overview.target.positive == (event == POSITIVE))]
    statement = (
        f"The share of labels that are {name} falls from {percent(early.value)} to "
        f"{percent(late.value)} since {calendar.name(start)}{ratio_phrase(change.value)}"
    )
    # It is given only when it is clear, and then it must warn, as it excuses other findings.
    timing = Timing(calendar.first_day(start), remark=_ADVICE)
    return start, Evidence(
        "performance", "labels", MEASURE, *change, late.n, statement, 0.0, timing=timing
    )


def _expected(counts: BinaryCounts, event: int) -> np.ndarray:
    """By part. Without probabilities, every labelled row is as likely as any other."""
    labelled = counts.by_score[:, :, :UNLABELLED, WEIGHT].sum(axis=(1, 2))
    if counts.probability_sums is None:
        return labelled
    positives = counts.probability_sums.sum(axis=1)
    return positives if event == POSITIVE else labelled - positives


def _usual_level(counted: Counted, sample: BinaryCounts, event: int) -> float:
    """The baseline's events over those expected."""
    baseline, side = counted.of(count_baseline), counted.overview.whole.baseline
    has_probabilities = sample.probability_sums is not None
    if isinstance(baseline, BinaryCounts):
        is_alike = has_probabilities == (baseline.probability_sums is not None)
        if is_alike and (expected := side.total(_expected(baseline, event))):
            return float(side.total(baseline.by_score)[:, event, WEIGHT].sum() / expected)
    return 1.0
