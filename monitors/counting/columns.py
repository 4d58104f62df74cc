"""All that the tests need to know of one column. This is the unit of parallel work."""

from dataclasses import dataclass

import numpy as np

from monitors.counting.binned import Oddities
from monitors.counting.buckets import Buckets
from monitors.counting.categorical import bin_levels
from monitors.counting.numerical import bin_numbers
from monitors.counting.tally import Coded, tally
from monitors.inputs.dataset import Dataset, Scored
from monitors.inputs.outcomes import Target
from monitors.inputs.strata import RIGHT, UNKNOWN, WRONG
from monitors.stats.intervals import ratio_of
from riskmon_core.roles import Field


@dataclass(frozen=True)
class BucketCounts:
    labels: list[str]
    weights: np.ndarray
    """One row a bucket; the baseline's column, then the sample's."""


@dataclass(frozen=True)
class Errors:
    """The weight of labelled rows in each fine bucket, and of the wrong predictions among them."""

    labelled: np.ndarray
    wrong: np.ndarray
    expected: np.ndarray
    """The wrong ones, had the bucket done as well as all rows with such scores."""


@dataclass(frozen=True)
class ColumnSummary:
    field: Field
    coarse: BucketCounts
    mean_scores: np.ndarray
    fine: BucketCounts
    n_pooled: int
    missing: np.ndarray
    """The share of missing values on each side."""
    oddities: Oddities
    errors: tuple[Errors, Errors]
    by_group: dict[str, np.ndarray]
    """For each protected class, the sample's weight by fine bucket and group."""
    ks_p_value: float | None
    daily_ks: np.ndarray | None
    daily_weights: np.ndarray | None
    """By coarse bucket and day."""


def summarise_column(name: str, data: Dataset) -> ColumnSummary | None:
    """None for a score that the baseline lacks."""
    if name in data.scores_not_in_baseline:
        return None
    field = _field(name, data)
    binned = (bin_numbers if field.is_numerical else bin_levels)(data, field)
    sides = list(zip(binned.cells, (data.baseline, data.sample), strict=True))
    strata = [
        tally(cells, scored.strata, weights=scored.weights).reshape(-1, *scored.strata_shape)
        for cells, scored in sides
    ]
    by_cell = np.column_stack([own.sum(axis=(1, 2, 3)) for own in strata])
    by_bucket = binned.coarse.collect(by_cell)
    coarse = binned.coarse.only(np.append(by_bucket[0].any(), np.ones(len(by_bucket) - 1, bool)))
    fine = binned.fine.only(binned.fine.collect(by_cell).sum(axis=1) > 0)

    def sample_by(other: Coded, buckets: Buckets) -> np.ndarray:
        """Rows of an unknown group or day, which have the last code, are left out."""
        return buckets.collect(tally(binned.cells[1], other, weights=data.sample.weights)[:, :-1])

    return ColumnSummary(
        field=field,
        coarse=BucketCounts(coarse.labels, coarse.collect(by_cell)),
        mean_scores=np.column_stack(
            [
                ratio_of(*coarse.collect(_score_sums(cells, scored, own, data.target)).T)
                for (cells, scored), own in zip(sides, strata, strict=True)
            ]
        ),
        fine=BucketCounts(fine.labels, fine.collect(by_cell)),
        n_pooled=binned.n_pooled,
        missing=by_bucket[0] / by_cell.sum(axis=0),
        oddities=binned.oddities,
        errors=(_errors(fine.collect(strata[0])), _errors(fine.collect(strata[1]))),
        by_group={
            groups.name: sample_by(groups.rows, fine)
            for groups in data.groups
            if field.role == "predictor" and groups.name != name
        },
        ks_p_value=binned.ks_p_value,
        daily_ks=binned.daily_ks,
        daily_weights=sample_by(data.days.rows, coarse) if data.days else None,
    )


def _field(name: str, data: Dataset) -> Field:
    field = next((own for own in data.roles.fields if own.name == name), Field(name=name))
    is_probability = name == data.params.probability_column
    if is_probability or (field.role == "score" and data.target.score_is_number):
        return field.model_copy(
            update={"role": "score", "type": "double", "data_class": "numerical"}
        )
    return field


def _score_sums(cells: Coded, scored: Scored, strata: np.ndarray, target: Target) -> np.ndarray:
    """By cell, the weighted sum of the score and the weight of the rows that have one."""
    outcomes = scored.outcomes
    score = outcomes.predicted if outcomes.probability is None else outcomes.probability
    if target.score_is_number and score is not None:
        # The last band of the strata holds the rows without a score.
        known = strata[:, :-1].sum(axis=(1, 2, 3))
        addends = np.where(np.isnan(score), 0, score) if strata[:, -1].any() else score
        weights = addends if scored.weights is None else addends * scored.weights
        return np.column_stack([tally(cells, weights=weights), known])
    values = _class_values(target) if outcomes.decision else None
    if values is None:
        return np.zeros((cells.size, 2))
    by_class = strata.sum(axis=(1, 3))[:, :-1]
    return np.column_stack([by_class @ values, by_class.sum(axis=1)])


def _class_values(target: Target) -> np.ndarray | None:
    """Classes that are numbers stand for themselves; two named ones for positive or not."""
    if all(name.removeprefix("-").isdecimal() for name in target.classes):
        return np.array(target.classes, float)
    return None if target.positive is None else np.eye(2)[target.positive]


def _errors(strata: np.ndarray) -> Errors:
    # Where there are bands of the score, the last holds the rows without one.
    strata = strata[:, :-1] if strata.shape[1] > 1 else strata
    by_score = strata.reshape(len(strata), -1, UNKNOWN + 1)
    labelled, wrong = by_score[..., RIGHT] + by_score[..., WRONG], by_score[..., WRONG]
    rates = np.nan_to_num(ratio_of(wrong.sum(axis=0), labelled.sum(axis=0)))
    return Errors(labelled.sum(axis=1), wrong.sum(axis=1), labelled @ rates)
