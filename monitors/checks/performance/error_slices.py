"""The slices of the sample in which the model is surely worse."""

from dataclasses import dataclass

import numpy as np

from monitors.checks.check import Counted
from monitors.data.bins.column import Column
from monitors.data.buckets import in_words
from monitors.data.dataset import Dataset
from monitors.data.outcomes.strata import RIGHT, UNKNOWN, WRONG
from monitors.data.overview import Overview
from monitors.data.privacy import are_few
from monitors.findings.evidence import Claim, Evidence, not_assessed
from monitors.findings.phrases import percent
from monitors.findings.screening import worst_of
from monitors.stats.intervals import Share, divide, p_share_at_most
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE, WEIGHT

MOST_LISTED = 20
_LEVEL_TO_LIST = 0.05


@dataclass(frozen=True)
class Errors:
    """The weight of labelled rows in each fine bucket, and of the wrong predictions among them."""

    rows: np.ndarray
    labelled: np.ndarray
    wrong: np.ndarray
    expected: np.ndarray
    """The wrong ones, had the bucket done as well as all rows with such scores."""


@dataclass(frozen=True)
class ColumnErrors:
    name: str
    labels: list[str]
    sides: tuple[Errors, Errors]
    scales: list[float]
    """For each side, the effective rows that a weight of 1 is worth."""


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


def count_errors(data: Dataset, column: Column) -> ColumnErrors | None:
    if not column.may_slice(data.params):
        return None
    fine = column.bins.fine
    before, now = (
        _errors(column.labelled_rows(side), fine.collect(column.by_stratum[side]))
        for side in (0, 1)
    )
    sides = (scored.design.whole for scored in data.sides)
    scales = [side.size(icc=1.0) / side.counts[WEIGHT] for side in sides]
    return ColumnErrors(column.field.name, fine.labels, (before, now), scales)


def _errors(rows: np.ndarray, strata: np.ndarray) -> Errors:
    # Where there are bands of the score, the last holds the rows without one.
    strata = strata[:, :-1] if strata.shape[1] > 1 else strata
    by_score = strata.reshape(len(strata), -1, UNKNOWN + 1)
    labelled, wrong = by_score[..., RIGHT] + by_score[..., WRONG], by_score[..., WRONG]
    rates = np.nan_to_num(divide(wrong.sum(axis=0), labelled.sum(axis=0)))
    return Errors(rows, labelled.sum(axis=1), wrong.sum(axis=1), labelled @ rates)


def worst_slices(counted: Counted) -> list[Slice] | None:
    """Those with surely more errors than the whole sample. None when no slice can be judged."""
    slices = _all_slices(counted)
    return (
        [each for each in slices if _is_worse(each, len(slices))][:MOST_LISTED] if slices else None
    )


def slice_claims(counted: Counted, has_reference: bool) -> list[Claim]:
    """Some slices are harder in any sound model, so a finding needs more errors than expected.

    With probabilities, the expected rate is that of all rows with such scores. Predicted classes
    alone cannot tell a hard slice from a broken one, so there it is the baseline's slice.
    """
    overview, slices = counted.overview, _all_slices(counted)
    if not slices:
        return []
    has_errors = counted.by_column(count_errors)[0].sides[0].wrong.any()
    if not _has_scores(overview) and not (has_reference and has_errors):
        reason = "to tell a hard slice from a broken one needs probabilities or a labelled baseline"
        return [not_assessed("performance", 0, reason, "segments", standing="can_raise")]
    by_column: dict[str, list[Slice]] = {}
    for each in slices:
        by_column.setdefault(each.column, []).append(each)
    claims: list[Claim] = []
    for name, found in by_column.items():
        p_values = [
            p_share_at_most(each.errors, max(each.expected, each.overall)) for each in found
        ]
        excess, criterion = (
            np.array([each.excess for each in found]),
            counted.limits.criterion("segment_excess_error", name),
        )
        worst, p_value = worst_of(excess, np.array(p_values), criterion)
        claims.append(_evidence(found[worst], p_value, overview))
    return claims


def _has_scores(overview: Overview) -> bool:
    target = overview.target
    return (target.score_is_number or target.scale is not None) and not target.is_coarse


def _is_worse(found: Slice, n_slices: int) -> bool:
    return p_share_at_most(found.errors, found.overall) * n_slices < _LEVEL_TO_LIST


def _all_slices(counted: Counted) -> list[Slice]:
    slices = [
        each
        for column in counted.by_column(count_errors)
        for each in _slices(column, counted.overview)
    ]
    return sorted(slices, key=lambda each: (-round(each.excess, 9), each.column, each.bucket))


def _slices(column: ColumnErrors, overview: Overview) -> list[Slice]:
    before, now = column.sides
    if not now.labelled.any():
        return []
    before_scale, scale = column.scales
    overall = now.wrong.sum() / now.labelled.sum()
    judged = np.flatnonzero(np.minimum(now.labelled * scale, now.rows) >= LEAST_ROWS_TO_JUDGE)
    expected = now.expected[judged] / now.labelled[judged]
    if not _has_scores(overview) and before.wrong.any():
        expected = np.maximum(expected, _baseline_rates(before, before_scale, overall)[judged])
    return [
        Slice(
            column.name,
            column.labels[row],
            Share(now.wrong[row] * scale, now.labelled[row] * scale),
            overall,
            min(rate, 1.0),
        )
        for row, rate in zip(judged, expected, strict=True)
    ]


def _baseline_rates(before: Errors, scale: float, overall: float) -> np.ndarray:
    """The most that each slice's rate may have been, raised as the overall rate has risen."""
    known = (before.labelled > 0) & ~are_few(before.rows)
    rates = np.zeros(len(known))
    rates[known] = (
        Share(before.wrong[known] * scale, before.labelled[known] * scale).estimate().high
    )
    return rates * max(1.0, overall * before.labelled.sum() / before.wrong.sum())


def _evidence(found: Slice, p_value: float, overview: Overview) -> Evidence:
    wrong = "far off" if overview.target.task == "regression" else "wrong"
    statement = (
        f"For {in_words(found.bucket)} in {found.column}, {percent(found.errors.value)} of "
        f"predictions are {wrong} against an expected {percent(found.expected)}, "
        f"an excess of {found.excess:.3f}"
    )
    value, low, high = (end - found.expected for end in found.errors.estimate())
    return Evidence(
        "performance",
        f"{found.column}={found.bucket}",
        "segment_excess_error",
        value,
        low,
        high,
        n=found.errors.n,
        statement=statement,
        p_value=p_value,
        standing="listed_if_raised",
        column=found.column,
        topic=found.column,
    )
