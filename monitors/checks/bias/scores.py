"""Sums of the model's answers by group, where counts of decisions by known group will not do."""

from dataclasses import dataclass, replace

import numpy as np

from monitors.checks.bias.counts import decisions_by_cut, protected_classes
from monitors.data.dataset import Dataset
from monitors.data.partitions.memberships import Memberships
from monitors.data.sampling.design import SamplingDesign
from monitors.stats import membership
from monitors.stats.tally import BLOCK, Coded, select


@dataclass(frozen=True)
class Answers:
    """What the model gave each row of the sample, with 0 where it gave nothing."""

    by_cut: list[np.ndarray]
    """The decision 0 or 1 at each cut, as in `GroupCounts`; or a regression's one score."""
    is_scored: np.ndarray
    centre: float | None = None
    """What was taken off a regression's scores, to keep their squares exact."""


@dataclass(frozen=True)
class GroupScores:
    """A regression's scores in the known groups of one class."""

    name: str
    labels: tuple[str, ...]
    counts: np.ndarray
    """By part and group."""
    sums: np.ndarray
    """By part, then as `means_of_amounts` takes them."""
    centre: float
    icc: np.ndarray
    unknown: tuple[int, ...]


@dataclass(frozen=True)
class InferredScores:
    """The answers against the probabilities of one class's groups. All is by part."""

    name: str
    labels: tuple[str, ...]
    is_assumed: bool
    counts: np.ndarray
    """By group: the rows and the weight that it is expected to have."""
    sums: np.ndarray
    products: np.ndarray
    """Both by cut, then as `membership.MembershipMoments` takes them."""
    powers: np.ndarray
    """The weight, and the weighted sums of a regression's score and of its square."""
    centre: float | None
    icc: float


def read_answers(data: Dataset) -> Answers | None:
    if (scores := data.sample.outcomes.predicted) is not None:
        if not (is_scored := ~np.isnan(scores)).any():
            return None
        centre = float(np.median(scores[is_scored]))
        return Answers([np.where(is_scored, scores - centre, 0)], is_scored, centre)
    if not (decisions := decisions_by_cut(data)):
        return None
    is_scored = np.logical_and.reduce([each.codes < 2 for each in decisions])
    return Answers([(each.codes == 1) * 1.0 for each in decisions], is_scored)


def count_group_scores(data: Dataset) -> list[GroupScores]:
    answers = read_answers(data) if data.target.task == "regression" and data.groups else None
    if answers is None or answers.centre is None:
        return []
    design, (scores,) = data.sample.design, answers.by_cut
    icc = _icc(design, scores, answers.is_scored)
    powers = answers.is_scored * 1.0, scores, scores**2
    found = []
    for groups in protected_classes(data):
        rows = groups.rows
        sums = np.array([[design.sum(x, rows, power=power) for x in powers] for power in (1, 2)])
        found.append(
            GroupScores(
                groups.name,
                groups.labels,
                design.count(rows, Coded(answers.is_scored.view(np.uint8), 2))[:, :-1, 1],
                sums.transpose(2, 3, 0, 1),
                answers.centre,
                icc * design.relative_cluster_sizes(rows)[:-1],
                groups.unknown,
            )
        )
    return found


def count_inferred_scores(data: Dataset) -> list[InferredScores]:
    if not data.memberships or (answers := read_answers(data)) is None:
        return []
    return [_inferred(each, answers, data.sample.design) for each in data.memberships]


def _inferred(groups: Memberships, answers: Answers, design: SamplingDesign) -> InferredScores:
    is_used = groups.is_known & answers.is_scored

    def count_block(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        block = replace(
            design,
            n_rows=len(rows),
            weights=None if design.weights is None else design.weights[rows],
            clusters=None,
            partitions=tuple(select(partition, rows) for partition in design.partitions),
        )
        whole = Coded(np.zeros(len(rows), np.uint8), 1)

        def summed(variables: np.ndarray, power: int = 1) -> np.ndarray:
            return np.hstack([block.sum(x, whole, power=power) for x in variables])

        p = groups.probabilities[:, rows]
        by_cut = [membership.variables(p, outcome[rows]) for outcome in answers.by_cut]
        return (
            np.stack([summed(p, power) for power in (0, 1)], axis=-1),
            np.stack([summed(variables) for variables in by_cut], axis=1),
            np.stack([block.products(variables) for variables in by_cut], axis=1),
            summed(np.vander(answers.by_cut[0][rows], 3, increasing=True).T),
        )

    used = np.flatnonzero(is_used)
    totals = count_block(used[:BLOCK])
    for start in range(BLOCK, len(used), BLOCK):
        totals = tuple(map(np.add, totals, count_block(used[start : start + BLOCK])))
    counts, sums, products, powers = totals
    icc = max(_icc(design, outcome, is_used) for outcome in answers.by_cut)
    return InferredScores(
        groups.name,
        groups.labels,
        groups.is_assumed,
        counts,
        sums,
        products,
        powers,
        answers.centre,
        icc,
    )


def _icc(design: SamplingDesign, outcome: np.ndarray, is_used: np.ndarray) -> float:
    if not design.clusters or not is_used.any():
        return 0.0
    return design.icc(np.where(is_used, outcome - outcome[is_used].mean(), 0))
