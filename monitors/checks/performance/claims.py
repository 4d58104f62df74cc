"""Every question of performance, in any scope."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.amounts import error_ratio
from monitors.checks.performance.binary import Binary
from monitors.checks.performance.calibration import (
    binary_calibration,
    no_reference,
    regression_calibration,
    standing_of_change,
)
from monitors.checks.performance.calibration_slices import slice_calibration
from monitors.checks.performance.class_rates import Confusion, label_share_changes, recall_drops
from monitors.checks.performance.counts import (
    BinaryCounts,
    Counts,
    MulticlassCounts,
    RegressionCounts,
    count_baseline,
    count_sample,
)
from monitors.checks.performance.error_slices import slice_claims
from monitors.checks.performance.estimates.claims import estimate_claims
from monitors.checks.performance.label_coverage import label_coverage, scored_rows
from monitors.checks.performance.late_events import fall_of_events
from monitors.checks.performance.measures import Measured, measure_baseline, measure_sample
from monitors.checks.performance.missed import missed_claims, with_money
from monitors.checks.performance.questions import assumptions
from monitors.checks.performance.ranking import Headline, ranking_claims
from monitors.data.outcomes.score_bins import UNLABELLED, class_name
from monitors.data.overview import Overview
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Impact, Note, assumption, not_assessed
from monitors.result_types.run import Question
from monitors.stats.classification import is_censored, kappa
from monitors.stats.intervals import Estimate
from monitors.stats.regression import around_on_log_scale
from monitors.stats.sampling import ROWS, WEIGHT, Sampling
from riskmon_core.errors import listing

CHECK = "performance"
_WIDE = 0.65
_ONE_LABEL = "every label is the same"
_CENSORED = "only rows of one predicted class have a label, and there are no probabilities"


def claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    overview, sample = counted.overview, counted.of(count_sample)
    baseline: Any = counted.of(count_baseline)
    if scope.is_whole:
        yield from assumptions(overview.target)
        yield from estimate_claims(counted)
    if sample is not None:
        yield from label_coverage(counted, scope, sample)
    if sample is None or scored_rows(sample, scope.sample)[1, ROWS] < LEAST_ROWS:
        label = overview.roles.only("label")
        reason = (
            f"under {LEAST_ROWS} rows of the sample have both a score and a label in {label.name}"
            if label and overview.roles.only("score")
            else "the schema needs a label and a score"
        )
        if overview.maturity and label and overview.roles.only("score"):
            reason += f" that is mature, as those up to {overview.maturity.last_mature_day} are"
        yield not_assessed(CHECK, scope.sample.rows, reason)
        return
    if baseline and scored_rows(baseline, scope.baseline)[1, ROWS] < LEAST_ROWS:
        baseline = None
    if isinstance(sample, BinaryCounts):
        yield from _binary(counted, scope, baseline, sample)
    elif isinstance(sample, MulticlassCounts):
        yield from _multiclass(counted, scope, baseline, sample)
    else:
        yield from _regression(counted, scope, baseline, sample)
    if scope.is_whole:
        yield from fall_of_events(counted)
        yield from slice_calibration(counted)
        yield from slice_claims(counted, _is_reference(baseline, scope.baseline))


def _binary(
    counted: Counted, scope: Scope, baseline: BinaryCounts | None, sample: BinaryCounts
) -> Iterator[Claim]:
    now, before = (
        Binary.of(sample, scope.sample),
        Binary.of(baseline, scope.baseline) if baseline else None,
    )
    exact: list[Measured | None] = [None, None]
    if scope.is_whole:
        exact = [counted.of(measure_baseline), counted.of(measure_sample)]
    if (labelling := now.labelling()) is not None:
        reason = (
            "labels come only for part of the scores, as for approved applicants, so how the "
            "model does on the other rows cannot be measured"
        )
        yield not_assessed(
            CHECK,
            now.counts[:, UNLABELLED, ROWS].sum(),
            reason,
            "unlabelled rows",
            standing="can_raise",
        )
        before, exact[0] = (
            before.labelled_like(labelling) if before and before.is_ranked else None,
            None,
        )
        before = before if before and before.labelled.any() else None
    if now.has_probabilities:
        rarer = _rarer_label(sample, counted.overview.whole.sample)
        reference = before or _for_new_segment(counted, scope)
        yield from with_money(
            binary_calibration(counted, scope, reference, now, rarer), counted, scope, rarer
        )
        yield from missed_claims(counted, scope)
    elif counted.overview.target.is_ranking_only:
        yield no_reference(counted, scope.sample.rows)
    elif baseline and before and not (before.is_ranked or now.is_ranked):
        event = _rarer_label(baseline, counted.overview.whole.baseline)
        names = {event: class_name(counted.overview.target, event)}
        yield from label_share_changes(before.confusion(), now.confusion(), names, "can_raise")
    if not _is_reference(baseline, scope.baseline):
        before = None
    if (headline := _auc(now, exact[1])) is None:
        yield not_assessed(CHECK, scope.sample.rows, _ONE_LABEL)
    elif not now.is_ranked and is_censored(now.counts[..., WEIGHT].T):
        yield not_assessed(CHECK, scope.sample.rows, _CENSORED)
    else:
        # AUC is the share of events that rank ahead of another row drawn at random.
        n_events = now.counts[:, :UNLABELLED, ROWS].sum(axis=0)
        event = int(n_events.argmin())
        name = class_name(counted.overview.target, event)
        what = f"more rows with the label {name} are ranked wrongly against a random other row"
        headline = replace(headline, at_stake=Impact(n_events[event], what))
        earlier = _auc(before, exact[0]) if before else None
        yield from ranking_claims(counted, scope, earlier, headline, labelling is not None)


def _for_new_segment(counted: Counted, scope: Scope) -> Binary | None:
    """Points or weighted probabilities should mean in it what they meant in the whole baseline."""
    counts, is_needed = counted.of(count_baseline), standing_of_change(counted) == "must_pass"
    if scope.segment and is_needed and isinstance(counts, BinaryCounts):
        return Binary.of(counts, counted.overview.whole.baseline)
    return None


def _is_reference(baseline: Counts | None, side: Sampling) -> bool:
    """With labels for one predicted class alone, it shows nothing of how classes are told apart."""
    if isinstance(baseline, MulticlassCounts):
        return not is_censored(side.total(baseline.confusion)[..., WEIGHT])
    if isinstance(baseline, BinaryCounts) and not baseline.is_ranked:
        return not is_censored(side.total(baseline.by_score)[..., WEIGHT].T)
    return baseline is not None


def _rarer_label(counts: BinaryCounts, side: Sampling) -> int:
    return int(side.total(counts.by_score)[:, :UNLABELLED, WEIGHT].sum(axis=0).argmin())


def _auc(binary: Binary, exact: Measured | None) -> Headline | None:
    """The bins give the interval. A whole table's AUC is known to its last digit."""
    if (auc := binary.auc()) is None:
        return None
    if exact and exact.auc is not None:
        auc = Estimate(*(min(max(end + exact.auc - auc.value, 0), 1) for end in auc))
    if binary.is_ranked:
        is_wide = binary.has_probabilities and binary.implied_auc() > _WIDE
        return Headline("auc", "AUC", auc, binary.n, ("auc", auc), is_wide)
    return Headline("auc", "AUC from predicted classes", auc, binary.n, ("auc_from_labels", auc))


def _multiclass(
    counted: Counted, scope: Scope, baseline: MulticlassCounts | None, sample: MulticlassCounts
) -> Iterator[Claim]:
    def headline(counts: MulticlassCounts, side: Sampling) -> Headline:
        table = side.total(counts.confusion)[:-1]
        right = side.share(np.trace(table), table.sum(axis=(0, 1)), counts.icc)
        accuracy = right.estimate()
        return Headline(
            "accuracy",
            "Accuracy",
            accuracy,
            right.n,
            ("kappa", kappa(table[..., WEIGHT], accuracy)),
            at_stake=Impact(table[..., ROWS].sum(), "more predictions are wrong", "decisions"),
        )

    confusion = scope.sample.total(sample.confusion)[..., WEIGHT]
    reference = baseline if _is_reference(baseline, scope.baseline) else None
    if is_censored(confusion):
        reference = None
        yield not_assessed(CHECK, scope.sample.rows, _CENSORED)
    else:
        before = headline(reference, scope.baseline) if reference else None
        yield from ranking_claims(counted, scope, before, headline(sample, scope.sample))
    if baseline and not scope.is_brief:
        earlier, now = (
            Confusion(side.total(counts.confusion), side, max(counts.icc, counts.label_icc))
            for counts, side in zip((baseline, sample), scope.sides, strict=True)
        )
        names = dict(enumerate(counted.overview.target.classes))
        yield from label_share_changes(earlier, now, names, "listed_if_raised")
        if reference:
            yield from recall_drops(earlier, now, names)
    if scope.is_whole:
        yield from _doubts_of_classes(confusion[:-1], counted.overview)


def _regression(
    counted: Counted, scope: Scope, baseline: RegressionCounts | None, sample: RegressionCounts
) -> Iterator[Claim]:
    def headline(counts: RegressionCounts, side: Sampling) -> Headline | None:
        moments, n = counts.within(side), side.size(side.total(counts.by_label)[1], counts.icc)
        if not moments.label_variance:
            return None
        if counted.overview.params.calibration in ("conservative", "relative"):
            # Such predictions are meant to be off in level, which R² would count against them.
            r2 = moments.squared_correlation(n)
            return Headline("r2", "R² after rescaling", r2, n, ("r2", r2))
        unexplained = moments.unexplained()
        spread = moments.row_variance(moments.r2_influence()) if unexplained else 0.0
        value, low, high = around_on_log_scale(unexplained, spread, n)
        r2 = Estimate(1 - value, 1 - high, 1 - low)
        return Headline("r2", "R²", r2, n, ("r2", r2))

    yield from regression_calibration(counted, scope, baseline, sample)
    if baseline and baseline.has_enough(scope.baseline) and sample.has_enough(scope.sample):
        yield from error_ratio(counted, scope)
    if (now := headline(sample, scope.sample)) is None:
        yield not_assessed(CHECK, scope.sample.rows, _ONE_LABEL)
    # The shorter the exposures, the more of a rate is noise. So R² would fall for a sound model.
    elif not counted.overview.params.exposure_column or counted.limits.is_set("r2"):
        yield from ranking_claims(
            counted, scope, headline(baseline, scope.baseline) if baseline else None, now
        )


def _doubts_of_classes(confusion: np.ndarray, overview: Overview) -> list[Note]:
    """A stray code must not turn a binary model into one that is tested more lightly, unnoticed."""
    label, classes = overview.roles.only("label"), overview.target.classes
    met = [int(confusion.any(axis=axis).sum()) for axis in (0, 1)]
    if 2 not in met and (label is None or label.positive_class_label is None):
        return []
    text = (
        f"Has the model really the {len(classes)} classes {listing(classes)}? The label or the "
        "score looks binary. List a code that is no class in the schema."
    )
    line = f"specialValues: [{{values: [{classes[-1]}], purpose: no class}}]"
    return [assumption(CHECK, "classes", Question(parameter="specialValues", text=text, line=line))]
