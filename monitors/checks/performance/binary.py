"""A binary classifier's measures within one scope, from its counts by bin of the score."""

from dataclasses import dataclass, replace

import numpy as np

from monitors.checks.performance.class_rates import Confusion
from monitors.checks.performance.counts import BinaryCounts
from monitors.data.outcomes.score_bins import NEGATIVE, POSITIVE, UNLABELLED
from monitors.stats.calibration import Recalibration, implied_auc, recalibrate
from monitors.stats.classification import binned_ranking
from monitors.stats.divergence import p_same_distribution
from monitors.stats.intervals import (
    Estimate,
    Share,
    divide,
    scaled,
)
from monitors.stats.sampling import ROWS, WEIGHT, Sampling

_BANDS, _LEAST_ROWS_IN_A_BAND = 100, 20
_SELECTIVE_SPREAD, _SELECTIVE_P_VALUE = 0.5, 1e-4


@dataclass(frozen=True)
class Binary:
    counts: np.ndarray
    """By bin and label."""
    probability_sums: np.ndarray | None
    sampling: Sampling
    ranking_icc: float
    calibration_icc: float
    is_ranked: bool = True

    @classmethod
    def of(cls, counts: BinaryCounts, side: Sampling) -> "Binary":
        sums = None if counts.probability_sums is None else side.total(counts.probability_sums)
        iccs = counts.ranking_icc, counts.calibration_icc
        # A period that has no label yet says nothing of which scores get one.
        has_labels = counts.by_score[side.parts, :, :UNLABELLED, ROWS].any(axis=(1, 2))
        by_score = replace(side, parts=side.parts[has_labels]).total(counts.by_score)
        return cls(by_score, sums, side, *iccs, counts.is_ranked)

    @property
    def has_probabilities(self) -> bool:
        return self.probability_sums is not None

    @property
    def labelled(self) -> np.ndarray:
        """The counts by bin."""
        return self.counts[:, NEGATIVE] + self.counts[:, POSITIVE]

    @property
    def n(self) -> float:
        return float(self.sampling.size(self.labelled.sum(axis=0), self.ranking_icc))

    @property
    def probabilities(self) -> np.ndarray:
        """The mean of each bin; 0 for an empty one."""
        return np.nan_to_num(divide(self.probability_sums, self.labelled[:, WEIGHT])).clip(0, 1)

    def confusion(self) -> Confusion:
        """Where the decisions are the bins."""
        return Confusion(self.counts.swapaxes(0, 1), self.sampling, self.calibration_icc)

    def auc(self) -> Estimate | None:
        """None without both classes."""
        classes = [self.counts[:, label] for label in (POSITIVE, NEGATIVE)]
        ranking = binned_ranking(*(counts[:, WEIGHT] for counts in classes))
        sizes = (self.sampling.size(counts.sum(axis=0), self.ranking_icc) for counts in classes)
        return ranking.auc_estimate(*sizes) if ranking.has_both_classes else None

    def implied_auc(self) -> float:
        return implied_auc(self.probabilities, self.labelled[:, WEIGHT])

    def observed(self, label: int) -> Share:
        hits, total = self.counts[:, label].sum(axis=0), self.labelled.sum(axis=0)
        return self.sampling.share(hits, total, self.calibration_icc)

    def expected(self, label: int, recalibration: Recalibration | None = None) -> float:
        """The share of rows that the probabilities give this label."""
        p = recalibration.apply(self.probabilities) if recalibration else self.probabilities
        return float(
            np.average(p if label == POSITIVE else 1 - p, weights=self.labelled[:, WEIGHT])
        )

    def observed_over_expected(
        self, label: int, recalibration: Recalibration | None = None
    ) -> Estimate:
        return scaled(
            self.observed(label).estimate(), 1 / max(self.expected(label, recalibration), 1e-12)
        )

    def recalibration(self, with_slope: bool = True) -> Recalibration:
        weights = self.labelled[:, WEIGHT]
        scale = self.observed(POSITIVE).n / weights.sum()
        return recalibrate(
            self.probabilities,
            self.counts[:, POSITIVE, WEIGHT] * scale,
            weights * scale,
            with_slope,
        )

    def labelling(self) -> np.ndarray | None:
        """By bin, how often rows get a label, at most 1. None if that does not follow the score."""
        rows = self.counts[..., ROWS]
        if not self.is_ranked or not rows[:, UNLABELLED].any():
            return None
        step = max(rows.sum() / _BANDS, _LEAST_ROWS_IN_A_BAND)
        band = ((np.cumsum(rows.sum(axis=1)) - rows.sum(axis=1)) // step).astype(np.intp)
        table = np.column_stack(
            [np.bincount(band, x) for x in (self.labelled[:, ROWS], rows[:, UNLABELLED])]
        )
        shares, filled = np.nan_to_num(divide(table[:, 0], table.sum(axis=1))), table.any(axis=1)
        if not shares.any() or shares[filled].min() > _SELECTIVE_SPREAD * shares.max():
            return None
        effect = self.sampling.design_effect(max(self.ranking_icc, self.calibration_icc))
        if p_same_distribution(table[filled] / effect) > _SELECTIVE_P_VALUE:
            return None
        ends = np.flatnonzero(self.labelled[:, ROWS])[[0, -1]]
        in_range = (np.arange(len(band)) >= ends[0]) & (np.arange(len(band)) <= ends[1])
        return shares[band] / shares.max() * in_range

    def labelled_like(self, labelling: np.ndarray) -> "Binary":
        """As if its rows had got their labels as often as those of another table."""
        labelled_here = self.labelling()
        factors = (
            labelling
            if labelled_here is None
            else np.fmin(divide(labelling, labelled_here), 1) * (labelling > 0)
        )
        powers = np.stack([factors, factors, factors**2], axis=-1)[:, None]
        sums = None if self.probability_sums is None else self.probability_sums * factors
        return replace(self, counts=self.counts * powers, probability_sums=sums)
