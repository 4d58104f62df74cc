"""Events against those expected, by band or grade, in counts that add up over parts."""

from dataclasses import dataclass

import numpy as np

from monitors.data.outcomes.score_bins import POSITIVE, UNLABELLED
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.design import SamplingDesign
from monitors.stats.intervals import Estimate, Share, divide, ratio, scaled
from monitors.stats.sampling import ROWS, WEIGHT, Sampling
from monitors.stats.tally import Coded

_LEAST_CLUSTERS_A_LEVEL = 3


@dataclass(frozen=True)
class EventTable:
    """Of one scope."""

    counts: np.ndarray
    """By level and label."""
    probability_sums: np.ndarray
    """By level and label. NaN without probabilities."""
    amount_sums: np.ndarray
    """The same, of the money at stake."""
    sampling: Sampling
    icc: np.ndarray

    @property
    def labelled(self) -> np.ndarray:
        return self.counts[:, :UNLABELLED].sum(axis=1)

    @property
    def rows(self) -> np.ndarray:
        """Those with a label."""
        return self.labelled[:, ROWS]

    def observed(self, label: int = POSITIVE) -> Share:
        return self.sampling.share(self.counts[:, label], self.labelled, self.icc)

    def mean_amount(self, label: int = POSITIVE) -> np.ndarray:
        """Of the rows with that label or, where they are few, of all that have one."""
        own = divide(self.amount_sums[:, label], self.counts[:, label, WEIGHT])
        of_all = divide(self.amount_sums[:, :UNLABELLED].sum(axis=1), self.labelled[:, WEIGHT])
        return np.where(self.counts[:, label, ROWS] >= LEAST_ROWS, own, of_all)

    def expected(self, label: int = POSITIVE) -> np.ndarray:
        rate = divide(self.probability_sums[:, :UNLABELLED].sum(axis=1), self.labelled[:, WEIGHT])
        return (rate if label == POSITIVE else 1 - rate).clip(0, 1)

    def observed_over_expected(self, label: int = POSITIVE) -> Estimate:
        return scaled(self.observed(label).estimate(), 1 / np.maximum(self.expected(label), 1e-12))

    def change_from(self, before: "EventTable", label: int = POSITIVE) -> tuple[Estimate, Share]:
        """Observed over expected against another table's, and that one's rate at these scores."""
        change = ratio(self.observed_over_expected(label), before.observed_over_expected(label))
        share, mix = before.observed(label), divide(self.expected(label), before.expected(label))
        return change, Share(np.fmin(share.hits * mix, share.n), share.n)


@dataclass(frozen=True)
class EventCounts:
    counts: np.ndarray
    probability_sums: np.ndarray
    amount_sums: np.ndarray
    """All by part, level and label."""
    icc: np.ndarray
    """By level, and last for all levels together."""

    @classmethod
    def of(
        cls,
        levels: Coded,
        labels: Coded,
        probability: np.ndarray | None,
        design: SamplingDesign,
        amounts: np.ndarray | None = None,
    ) -> "EventCounts":
        """The last code of `levels` is for rows that are left out."""
        counts = design.count(levels, labels)[:, :-1]
        sums, amount_sums = (
            counts[..., 0] * np.nan if x is None else design.sum(x, levels, labels)[:, :-1]
            for x in (probability, amounts)
        )
        icc = np.zeros(levels.size)
        if design.clusters:
            table = design.whole.total(counts)[..., WEIGHT]
            rates = np.append(divide(table[:, POSITIVE], table[:, :UNLABELLED].sum(axis=1)), np.nan)
            if design.clusters.size < _LEAST_CLUSTERS_A_LEVEL * levels.size:
                # A level's own rate would take up the variation between its few clusters.
                rates[:-1] = divide(table[:, POSITIVE].sum(), table[:, :UNLABELLED].sum())
            residuals = (labels.codes == POSITIVE) - rates.take(levels.codes)
            whole = design.icc(np.nan_to_num(residuals) * (labels.codes != UNLABELLED))
            icc = whole * np.append(design.relative_cluster_sizes(levels)[:-1], 1)
        return cls(counts, sums, amount_sums, icc)

    def within(self, side: Sampling) -> EventTable:
        counts, sums, amounts = map(side.total, self._tables)
        return EventTable(counts, sums, amounts, side, self.icc[:-1])

    def pooled(self, side: Sampling, levels: np.ndarray) -> EventTable:
        """Some levels as one."""
        counts, sums, amounts = (side.total(x)[levels].sum(axis=0)[None] for x in self._tables)
        return EventTable(counts, sums, amounts, side, self.icc[-1:])

    @property
    def _tables(self) -> tuple[np.ndarray, ...]:
        return self.counts, self.probability_sums, self.amount_sums
