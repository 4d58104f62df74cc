"""Every question of performance, in any scope."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.assumptions import assumptions
from monitors.checks.performance.binary import Binary
from monitors.checks.performance.calibration import (
    AS_BUILT,
    binary_calibration,
    no_reference,
    regression_calibration,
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
from monitors.checks.performance.measures import Measured, measure_baseline, measure_sample
from monitors.checks.performance.ranking import Headline, ranking_claims
from monitors.checks.performance.training import IN_SAMPLE, baseline_is_training_data
from monitors.checks.performance.young_labels import fall_of_events, with_young_labels
from monitors.data.outcomes.score_bins import UNLABELLED, class_name
from monitors.data.overview import Overview
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact, Note, not_assessed
from monitors.findings.phrases import percent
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
    if sample is None or _by_label(sample, scope.sample)[1, ROWS] < LEAST_ROWS:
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
    if baseline and _by_label(baseline, scope.baseline)[1, ROWS] < LEAST_ROWS:
        baseline = None

    def ask(asked: Scope) -> Iterator[Claim]:
        if isinstance(sample, BinaryCounts):
            return _binary(counted, asked, baseline, sample)
        if isinstance(sample, MulticlassCounts):
            return _multiclass(counted, asked, baseline, sample)
        return _regression(counted, asked, baseline, sample)

    yield from with_young_labels(counted, scope, ask)
    if scope.is_whole:
        yield _labelled_share(sample, scope.sample, "mature" if overview.maturity else "scored")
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
            "labels come only for part of the scores, as for approved applicants, so nothing is "
            "known of how the model does on the other rows"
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
        yield from binary_calibration(counted, before, now, rarer)
    elif counted.overview.target.is_ranking_only:
        yield no_reference(scope.sample.rows)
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
            excuse = IN_SAMPLE if counted.derived(baseline_is_training_data) else None
            for drop in recall_drops(earlier, now, names):
                yield replace(drop, warns_because=excuse)
    if scope.is_whole:
        yield from _doubts_of_classes(confusion[:-1], counted.overview)


def _regression(
    counted: Counted, scope: Scope, baseline: RegressionCounts | None, sample: RegressionCounts
) -> Iterator[Claim]:
    def headline(counts: RegressionCounts, side: Sampling) -> Headline | None:
        moments, n = counts.within(side), side.size(side.total(counts.by_label)[1], counts.icc)
        if not moments.label_variance:
            return None
        unexplained = moments.unexplained()
        spread = moments.row_variance(moments.r2_influence()) if unexplained else 0.0
        value, low, high = around_on_log_scale(unexplained, spread, n)
        r2 = Estimate(1 - value, 1 - high, 1 - low)
        return Headline("r2", "R²", r2, n, ("r2", r2))

    yield from (calibration := list(regression_calibration(counted, scope, baseline, sample)))
    if (now := headline(sample, scope.sample)) is None:
        yield not_assessed(CHECK, scope.sample.rows, _ONE_LABEL)
    else:
        if any(claim.warns_because == AS_BUILT for claim in calibration):
            now = replace(now, is_off_by_design=sample.within(scope.sample).slope(now.n).low > 0)
        yield from ranking_claims(
            counted, scope, headline(baseline, scope.baseline) if baseline else None, now
        )


def _by_label(counts: Counts, side: Sampling) -> np.ndarray:
    """The counts of the scored rows: of those without a label, then of those with one."""
    if isinstance(counts, RegressionCounts):
        return side.total(counts.by_label)
    table = (
        side.total(counts.confusion).sum(axis=1)
        if isinstance(counts, MulticlassCounts)
        else side.total(counts.by_score).sum(axis=0)
    )
    return np.stack([table[-1], table[:-1].sum(axis=0)])


def _labelled_share(counts: Counts, side: Sampling, which: str) -> Evidence:
    without, with_label = _by_label(counts, side)
    labelled = side.share(with_label, with_label + without, icc=1.0)
    statement = f"{percent(labelled.value)} of the {which} rows have a label"
    if (
        isinstance(counts, BinaryCounts)
        and (labelling := Binary.of(counts, side).labelling()) is not None
    ):
        table = Binary.of(counts, side).counts[labelling > 0.5].sum(axis=0)
        labelled = side.share(table[:UNLABELLED].sum(axis=0), table.sum(axis=0), icc=1.0)
        statement += (
            f", or {percent(labelled.value)} in the range of scores that get one, as approved "
            "rows do"
        )
    elif labelled.value < 1:
        statement += ", and performance assumes that those are typical of the rest"
    return Evidence(CHECK, "labels", "labelled_share", *labelled.estimate(), labelled.n, statement)


def _doubts_of_classes(confusion: np.ndarray, overview: Overview) -> list[Note]:
    """A stray code must not turn a binary model into one that is tested more lightly, unnoticed."""
    label, classes = overview.roles.only("label"), overview.target.classes
    met = [int(confusion.any(axis=axis).sum()) for axis in (0, 1)]
    if 2 not in met and (label is None or label.positive_class_label is None):
        return []
    message = (
        f"The model is assumed to have the {len(classes)} classes {listing(classes)}, though the "
        "label or the score looks binary; list a code that is no class in specialValues."
    )
    return [Note(CHECK, "classes", "assumption", "warn", 0, message)]
