"""An estimate can warn. It never passes, so it stands among the findings only when it does warn."""

from collections.abc import Iterator

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.binary import Binary
from monitors.checks.performance.counts import BinaryCounts, count_sample
from monitors.checks.performance.estimates.counts import count_scored_rows
from monitors.checks.performance.estimates.estimator import NoEstimate
from monitors.checks.performance.estimates.result import estimate_unlabelled
from monitors.checks.performance.measures import measure_baseline, measure_sample
from monitors.data.outcomes.score_bins import UNLABELLED
from monitors.findings.evidence import Claim, Evidence, not_assessed
from monitors.findings.phrases import amount
from monitors.stats.intervals import difference, exactly, p_no_change, p_no_gap, scaled
from monitors.stats.sampling import ROWS, WEIGHT

CHECK = "performance"
_SELDOM_LABELLED, _BANDS = 0.5, 10


def estimate_claims(counted: Counted) -> Iterator[Claim]:
    if (unlabelled := counted.derived(estimate_unlabelled)) is None:
        return
    n, metrics = unlabelled.n, unlabelled.whole
    if isinstance(metrics, NoEstimate):
        reason = f"no performance is estimated for the {n:,} rows without a label, since {metrics}"
        yield not_assessed(CHECK, n, reason, "estimate", standing="can_raise")
        return
    if _are_declined(counted) or _were_selected_by_score(counted):
        return
    in_sample = counted.overview.params.baseline_is == "training"
    baseline = None if in_sample else counted.of(measure_baseline)
    measured, whose = (
        baseline or counted.of(measure_sample),
        "the baseline's" if baseline else "the labelled rows'",
    )
    lead = f"For the {n:,} rows without a label, the estimated"
    if measured and measured.errors:
        rise = scaled(metrics["mae"], 1 / measured.errors["mae"])
        statement = (
            f"{lead} mean absolute error is {amount(metrics['mae'].value)}, which is "
            f"{rise.value:.2f} times {whose}"
        )
        yield Evidence(
            CHECK,
            "estimate",
            "estimated_error_ratio",
            *rise,
            n,
            statement,
            p_no_change(rise),
            "listed_if_raised",
        )
    elif measured and measured.auc is not None:
        reference, expected = measured.auc, counted.overview.params.expected_auc
        if expected is not None and measured.is_ranked:
            reference, whose = expected, "the expected"
        gap = difference(exactly(reference), metrics["auc"])
        statement = (
            f"{lead} AUC is {metrics['auc'].value:.3f}, which is {abs(gap.value):.3f} "
            f"{'below' if gap.value > 0 else 'above'} {whose} {reference:.3f}"
        )
        yield Evidence(
            CHECK,
            "estimate",
            "estimated_auc_drop",
            *gap,
            n,
            statement,
            p_no_gap(gap),
            "listed_if_raised",
        )


def _are_declined(counted: Counted) -> bool:
    """Whether the rows without a label are one end of the scores, which ranks badly by nature."""
    if not isinstance(counts := counted.of(count_sample), BinaryCounts):
        return False
    binary = Binary.of(counts, counted.overview.whole.sample)
    if (labelling := binary.labelling()) is None:
        return False
    unlabelled = binary.counts[:, UNLABELLED, ROWS]
    return bool(2 * unlabelled[labelling < _SELDOM_LABELLED].sum() > unlabelled.sum())


def _were_selected_by_score(counted: Counted) -> bool:
    """Whether the scores are like the baseline's only with the rows that have no label.

    Those were then picked by their score, be it with many overrides, and no population has moved.
    """
    baseline, sample = counted.of(count_scored_rows)
    if baseline is None or sample is None or not sample.counts[:, 1].any():
        return False
    usual = baseline.counts[..., WEIGHT].sum(axis=(0, 1))
    band = (
        ((np.cumsum(usual) - usual / 2) / usual.sum() * _BANDS).astype(np.intp).clip(0, _BANDS - 1)
    )

    def distance(by_cell: np.ndarray) -> float:
        return float(np.abs(np.bincount(band, by_cell / by_cell.sum() - usual / usual.sum())).sum())

    without, labelled = sample.counts[..., WEIGHT].sum(axis=0)
    return 2 * distance(labelled + without) < distance(labelled)
