"""A baseline that was resampled by class, weighted back to the rate that it had before."""

from dataclasses import replace

import numpy as np

from monitors.data.outcomes.rows import Outcomes, Target
from monitors.data.outcomes.score_bins import UNLABELLED, binary_labels
from monitors.data.side import Side
from monitors.stats.tally import tally
from riskmon_core.errors import InputError


def at_event_rate(baseline: Side, outcomes: Outcomes, target: Target, rate: float) -> Side:
    """`rate` is the share of the positive class. Rows without a label keep their weights."""
    totals = np.zeros(UNLABELLED)
    if target.task == "binary":
        labels = binary_labels(outcomes, target, baseline.size.rows)
        totals = tally(labels, weights=baseline.weights)[:UNLABELLED]
    if not totals.all():
        raise InputError(
            "The parameter baseline_event_rate needs a label of two classes, with both in the "
            "baseline. Add the baseline's labels, or remove the parameter."
        )
    factors = np.append(np.array([1 - rate, rate]) * totals.sum() / totals, 1).take(labels.codes)
    return replace(
        baseline, weights=factors * (1 if baseline.weights is None else baseline.weights)
    )
