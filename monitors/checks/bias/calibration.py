"""Whether the same score means the same risk, or the same amount, in every group."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitors.checks.bias.counts import protected_classes
from monitors.checks.bias.rates import Roster
from monitors.checks.check import Counted
from monitors.data import privacy
from monitors.data.dataset import Dataset
from monitors.findings.evidence import Evidence
from monitors.findings.ids import comparison_topic
from monitors.stats.calibration import against_the_rest
from monitors.stats.sampling import ROWS, Sampling
from monitors.stats.tally import Coded


@dataclass(frozen=True)
class GroupOutcomes:
    labelled: np.ndarray
    """The counts by part and group."""
    sums: np.ndarray
    """By part and group: what was observed, what was expected, and its variance."""
    icc: float


def count_group_outcomes(data: Dataset) -> dict[str, GroupOutcomes]:
    design, expectation = data.sample.design, data.expectation
    if expectation is None or not data.groups:
        return {}
    is_labelled = data.sample.outcomes.is_labelled
    assert is_labelled is not None
    return {
        groups.name: GroupOutcomes(
            design.count(groups.rows, Coded(is_labelled.view(np.uint8), 2))[:, :-1, 1],
            expectation.by(groups.rows, design)[:, :-1],
            expectation.icc,
        )
        for groups in protected_classes(data)
    }


def calibration_claims(counted: Counted, roster: Roster, side: Sampling) -> Iterator[Evidence]:
    if (found := counted.of(count_group_outcomes).get(roster.classes[0])) is None:
        return
    observed, expected, variance = side.total(found.sums)[roster.present].T
    estimate, p_values = against_the_rest(
        observed, expected, variance * side.design_effect(found.icc)
    )
    labelled, names = side.total(found.labelled)[roster.present], roster.names
    sizes, rows = side.size(labelled, found.icc), labelled[:, ROWS]
    is_judged = roster.is_large & (np.minimum(rows, rows.sum() - rows) >= privacy.LEAST_ROWS)
    measure, what = "group_observed_over_expected", "observed over expected events"
    if roster.target.task == "regression":
        measure, what = "group_actual_over_predicted", "actual over predicted"
    # Of two groups, the one with fewer events than its scores say is the one held to be too risky.
    groups = [int(np.fmin(estimate.value, 1).argmin())] if len(names) == 2 else range(len(names))
    for group in groups if roster.is_large.sum() > 1 else ():
        if is_judged[group] and math.isfinite(estimate.low[group]):
            yield Evidence(
                "bias",
                names[group],
                measure,
                *estimate.at(group),
                sizes[group],
                f"For {names[group]}, {what} is {estimate.value[group]:.2f} times that of the "
                "other groups",
                p_values[group],
                column=roster.classes[0],
                topic=comparison_topic(names[group], names),
            )
