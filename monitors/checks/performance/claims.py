"""Performance on the sample, against a fixed bar, the baseline and what validation expected."""

import math
from collections.abc import Iterator

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.counts import (
    Calibration,
    Classified,
    Measured,
    Regressed,
    measure_baseline,
    measure_sample,
)
from monitors.checks.performance.error_slices import slice_claims
from monitors.data.outcomes import Target
from monitors.data.overview import Overview
from monitors.findings.evidence import Claim, Evidence, Note, not_assessed
from monitors.findings.phrases import percent
from monitors.stats import classification
from monitors.stats.intervals import Estimate, Share, difference, magnitude, p_no_gap
from riskmon_core.errors import listing

CHECK = "performance"


def claims(counted: Counted) -> Iterator[Claim]:
    overview, baseline, sample = (
        counted.overview,
        counted.of(measure_baseline),
        counted.of(measure_sample),
    )
    yield from slice_claims(counted)
    if overview.target.cut_source == "assumed" and overview.target.score_is_number:
        message = (
            "Decisions are assumed to be positive from a probability of 0.5; "
            "set decision_threshold to the cut that is really used."
        )
        yield Note(CHECK, "decision_threshold", "assumption", "warn", 0, message)
    if sample is None:
        label = overview.roles.only("label")
        reason = (
            f"no row of the sample has both a score and a label in {label.name}"
            if label and overview.roles.only("score")
            else "the schema needs a label and a score"
        )
        yield not_assessed(CHECK, overview.sample.rows, reason)
        return
    if isinstance(sample, Classified) and sample.calibration:
        yield _calibration_gap(sample.calibration)
    yield _labelled_share(sample.labelled)
    yield from _judged(overview, baseline, sample)
    if isinstance(sample, Classified) and overview.target.task == "multiclass":
        yield from _doubts_of_classes(sample, overview)


def _calibration_gap(calibration: Calibration) -> Evidence:
    n = calibration.n
    predicted = float(np.average(calibration.predicted, weights=calibration.weights))
    observed = np.average([own.value for own in calibration.observed], weights=calibration.weights)
    gap = difference(Share(observed * n, n).estimate(), Estimate(*[predicted] * 3))
    statement = (
        f"The mean probability is {percent(predicted)}, and {percent(observed)} of the labels "
        f"are positive, a gap of {abs(gap.value):.3f}"
    )
    return Evidence(
        CHECK,
        "calibration",
        "calibration_gap",
        *magnitude(gap),
        n,
        statement,
        p_no_gap(gap),
        is_detail=True,
    )


def _doubts_of_classes(sample: Classified, overview: Overview) -> list[Note]:
    """A stray code must not turn a binary model into one that is tested more lightly, unnoticed."""
    label, classes = overview.roles.only("label"), overview.target.classes
    met = [int(sample.confusion.any(axis=axis).sum()) for axis in (0, 1)]
    if 2 not in met and (label is None or label.positive_class_label is None):
        return []
    message = (
        f"The model is assumed to have the {len(classes)} classes {listing(classes)}, though the "
        "label or the score looks binary; list a code that is no class in specialValues."
    )
    return [Note(CHECK, "classes", "assumption", "warn", 0, message)]


def _labelled_share(labelled: Share) -> Evidence:
    statement = f"{percent(labelled.value)} of the scored rows have a label"
    if labelled.value < 1:
        statement += ", and performance assumes that those are typical of the rest"
    return Evidence(
        CHECK,
        "labels",
        "labelled_share",
        *labelled.estimate(),
        labelled.n,
        statement,
        is_detail=True,
    )


def _headline(measured: Measured, target: Target) -> tuple[str, str, Estimate] | None:
    """The metric that is compared with the baseline: its key, its name and its estimate."""
    if isinstance(measured, Regressed):
        return None if math.isnan(measured.r2.value) else ("r2", "R²", measured.r2)
    if target.positive is None:
        accuracy = np.trace(measured.confusion) / measured.confusion.sum()
        return "accuracy", "Accuracy", Share(accuracy * measured.n, measured.n).estimate()
    name = "AUC" if measured.calibration else "AUC from predicted classes"
    return ("auc", name, measured.discrimination.auc) if measured.discrimination else None


def _judged(
    overview: Overview, baseline: Measured | None, sample: Measured
) -> list[Evidence | Note]:
    headline = _headline(sample, overview.target)
    if headline is None:
        reason = "every label in the sample is the same"
        return [not_assessed(CHECK, overview.sample.rows, reason)]
    key, name, now = headline
    n = sample.n
    if isinstance(sample, Classified):
        if sample.calibration:
            n = sample.calibration.n
        elif sample.is_censored:
            reason = "only rows of one predicted class have a label, and there are no probabilities"
            return [not_assessed(CHECK, overview.sample.rows, reason)]
    stated = f"{name} is {now.value:.3f}"
    claims: list[Evidence | Note] = []
    if isinstance(sample, Classified) and key == "accuracy":
        kappa = classification.kappa(sample.confusion, now)
        statement = f"{stated}, and Cohen's kappa is {kappa.value:.3f}"
        claims.append(Evidence(CHECK, "kappa", "kappa", *kappa, n, statement))
    else:
        measure = (
            "auc_from_labels" if isinstance(sample, Classified) and not sample.calibration else key
        )
        claims.append(Evidence(CHECK, key, measure, *now, n, stated))

    def drop(source: str, before: Estimate, against: str) -> Evidence:
        gap = difference(before, now)
        way = "below" if gap.value >= 0 else "above"
        statement = f"{stated}, which is {abs(gap.value):.3f} {way} {against} {before.value:.3f}"
        measure = f"{key}_drop_from_{source}"
        return Evidence(CHECK, key, measure, *gap, n, statement, p_no_gap(gap))

    if (expected := overview.params.expected_auc) is not None:
        if key == "auc":
            claims.append(drop("expected", Estimate(*[expected] * 3), "the expected"))
        else:
            claims.append(
                not_assessed(CHECK, 0, "only a binary classifier has an AUC", "expected_auc")
            )
    earlier = _headline(baseline, overview.target) if baseline else None
    if earlier and earlier[1] == name:
        claims.append(drop("baseline", earlier[2], "the baseline's"))
    return claims
