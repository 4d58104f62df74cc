"""The slices of the sample in which the model is surely worse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from monitors.checks.layout import percent, rounded
from monitors.counting.buckets import in_words
from monitors.counting.columns import ColumnSummary, Errors
from monitors.counting.overview import Overview
from monitors.findings.evidence import Evidence, Section, not_assessed
from monitors.findings.judge import ALPHA
from monitors.stats.intervals import Share, wilson

LEAST_ROWS = 30
MOST_LISTED = 20
MOST_FINDINGS = 5
_WORTH_A_FINDING = 0.02


@dataclass(frozen=True)
class Slice:
    column: str
    bucket: str
    errors: Share
    overall: float
    expected: float

    @property
    def excess(self) -> float:
        return self.errors.value - self.expected

    def p_no_more_than(self, rate: float) -> float:
        """The binomial tail, which the beta function extends to effective counts."""
        hits, n = self.errors
        return float(special.betainc(hits, n - hits + 1, rate)) if hits else 1.0


def segments(overview: Overview, columns: Sequence[ColumnSummary]) -> Section:
    """Some slices are harder in any sound model, so a finding needs more errors than expected.

    With probabilities, the expected rate is that of all rows with such scores. Predicted classes
    alone cannot tell a hard slice from a broken one, so there it is the baseline's slice.
    """
    predictors = [column for column in columns if column.field.role == "predictor"]
    has_scores = overview.target.score_is_number or bool(overview.params.probability_column)
    slices = [own for column in predictors for own in _slices(column, overview, has_scores)]
    if not slices:
        return Section()
    slices.sort(key=lambda own: (-round(own.excess, 9), own.column, own.bucket))
    worse = [own for own in slices if own.p_no_more_than(own.overall) * len(slices) < ALPHA]
    entries = {"performance_by_segment": [_row(own) for own in worse[:MOST_LISTED]]}
    if not has_scores and not predictors[0].errors[0].wrong.any():
        reason = "to tell a hard slice from a broken one needs probabilities or a labelled baseline"
        return Section(entries, [not_assessed("performance", 0, reason, "segments")])

    p_values = [min(own.p_no_more_than(own.expected) * len(slices), 1.0) for own in slices]
    sure = [
        position
        for position, own in enumerate(slices)
        if p_values[position] < ALPHA and own.excess > _WORTH_A_FINDING and own in worse
    ]
    if not sure:
        # Chance alone puts some slice far out, so none is singled out unless it is surely worse.
        return Section(entries)
    return Section(
        entries, [_evidence(slices[i], p_values[i], overview) for i in sure[:MOST_FINDINGS]]
    )


def _slices(column: ColumnSummary, overview: Overview, has_scores: bool) -> list[Slice]:
    before, now = column.errors
    if not now.labelled.any():
        return []
    sizes = overview.baseline.effective, overview.sample.effective
    before_scale, scale = sizes / column.fine.weights.sum(axis=0)
    overall = now.wrong.sum() / now.labelled.sum()
    judged = np.flatnonzero(now.labelled * scale >= LEAST_ROWS)
    expected = now.expected[judged] / now.labelled[judged]
    if not has_scores and before.wrong.any():
        expected = np.maximum(expected, _baseline_rates(before, before_scale, overall)[judged])
    return [
        Slice(
            column.field.name,
            column.fine.labels[row],
            Share(now.wrong[row] * scale, now.labelled[row] * scale),
            overall,
            min(rate, 1.0),
        )
        for row, rate in zip(judged, expected, strict=True)
    ]


def _baseline_rates(before: Errors, scale: float, overall: float) -> np.ndarray:
    """The most that each slice's rate may have been, raised as the overall rate has risen."""
    known = before.labelled > 0
    rates = np.zeros(len(known))
    rates[known] = wilson(before.wrong[known] * scale, before.labelled[known] * scale)[1]
    return rates * max(1.0, overall * before.labelled.sum() / before.wrong.sum())


def _row(own: Slice) -> dict[str, Any]:
    rate = own.errors.estimate()
    return {
        "column": own.column,
        "segment": own.bucket,
        "n": round(own.errors.n),
        "error_rate": rounded(rate.value),
        "low": rounded(rate.low),
        "high": rounded(rate.high),
        "overall_error_rate": rounded(own.overall),
        "expected_error_rate": rounded(own.expected),
    }


def _evidence(own: Slice, p_value: float, overview: Overview) -> Evidence:
    wrong = "far off" if overview.target.task == "regression" else "wrong"
    statement = (
        f"For {in_words(own.bucket)} in {own.column}, {percent(own.errors.value)} of "
        f"predictions are {wrong} against an expected {percent(own.expected)}, "
        f"an excess of {own.excess:.3f}"
    )
    value, low, high = (end - own.expected for end in own.errors.estimate())
    return Evidence(
        "performance",
        f"{own.column}={own.bucket}",
        "segment_excess_error",
        value,
        low,
        high,
        n=own.errors.n,
        statement=statement,
        p_value=p_value,
        column=own.column,
    )
