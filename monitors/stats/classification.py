"""Measures of a classifier, from confusion counts or from the two classes' probabilities."""

from dataclasses import dataclass

import numpy as np

from monitors.stats.intervals import Estimate, Share, divide
from monitors.stats.ordered import Ordered

_BLOCK = 1 << 18


def binary_metrics(confusion: np.ndarray, positive: int) -> dict[str, np.ndarray]:
    """`confusion[..., label, decision]`. An undefined rate is NaN."""
    tp, fn, fp, tn = four_cells(confusion, positive)
    return {
        "accuracy": divide(tp + tn, tp + fn + fp + tn),
        "precision": divide(tp, tp + fp),
        "recall": divide(tp, tp + fn),
        "f1_score": divide(2 * tp, 2 * tp + fp + fn),
        "auc": (divide(tp, tp + fn) + divide(tn, tn + fp)) / 2,
    }


def four_cells(confusion: np.ndarray, positive: int) -> list[np.ndarray]:
    """True positives, false negatives, false positives and true negatives."""
    classes = (positive, 1 - positive)
    return [confusion[..., label, decision] for label in classes for decision in classes]


def multiclass_metrics(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Averages weighted by support. A class that is never predicted has precision 0."""
    right = np.diagonal(confusion, axis1=-2, axis2=-1)
    support, predicted = confusion.sum(axis=-1), confusion.sum(axis=-2)

    def averaged(by_class: np.ndarray) -> np.ndarray:
        return divide(np.nansum(by_class * support, axis=-1), support.sum(axis=-1))

    recall = averaged(divide(right, support))
    return {
        "accuracy": recall,
        "precision": averaged(divide(right, predicted)),
        "recall": recall,
        "f1_score": averaged(divide(2 * right, support + predicted)),
    }


def is_censored(counts: np.ndarray) -> bool:
    """Whether only one of several decisions ever got a label, as when nobody declined gets one.

    `counts[label, decision]` has the rows without a label last.
    """
    return bool(counts[:-1].any(axis=0).sum() == 1 < counts.any(axis=0).sum())


def expected_label_shares(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Those of `now`, had each decision the labels that it had `before`. Both are confusions."""
    overall = before.sum(axis=1, keepdims=True) / before.sum()
    by_decision = np.where(before.any(axis=0), divide(before, before.sum(axis=0)), overall)
    return by_decision @ now.sum(axis=0) / now.sum()


def implied_cut(probability: np.ndarray, is_positive: np.ndarray) -> float | None:
    """The cut that gives as many positives as were logged, even if some were overruled."""
    n_negative = int((~is_positive).sum())
    if not 0 < n_negative < len(probability):
        return None
    around = [n_negative - 1, n_negative]
    return float(np.partition(probability, around)[around].mean())


def kappa(confusion: np.ndarray, accuracy: Estimate) -> Estimate:
    """Cohen's kappa. The interval is the accuracy's, with chance agreement taken as known."""
    chance = confusion.sum(axis=0) @ confusion.sum(axis=1) / confusion.sum() ** 2
    return Estimate(*(float(divide(end - chance, 1 - chance)) for end in accuracy))


@dataclass(frozen=True)
class Ranking:
    """The scores of the positive and of the negative rows."""

    positives: Ordered
    negatives: Ordered

    @property
    def has_both_classes(self) -> bool:
        return self.positives.total > 0 and self.negatives.total > 0

    def auc(self) -> float:
        return _placements(self.positives, self.negatives)[0] if self.has_both_classes else np.nan

    def auc_estimate(self, n_positives: float, n_negatives: float) -> Estimate:
        """DeLong's variance at the given effective sizes, in the form of Wilson's interval."""
        auc, spread = _placements(self.positives, self.negatives)
        _, other_spread = _placements(self.negatives, self.positives)
        # One more row of the widest spread keeps a few rows, all ranked right, from looking sure.
        variance = sum(
            (n * class_spread + 0.25) / (n + 1) / n
            for class_spread, n in ((spread, n_positives), (other_spread, n_negatives))
        )
        size = max(auc * (1 - auc) / variance, min(n_positives, n_negatives))
        return Share(auc * size, size).estimate()

    def auc_error(self, n_positives: float, n_negatives: float) -> float:
        """DeLong's standard error, as it is usually defined."""
        pairs = (self.positives, self.negatives), (self.negatives, self.positives)
        spreads = np.array([_placements(*pair)[1] for pair in pairs])
        return float(np.sqrt(divide(spreads, np.array([n_positives, n_negatives]) - 1).sum()))

    def separation(self) -> float:
        """The KS statistic: the widest gap between the two classes' distribution functions."""
        return max(
            float(np.abs(np.subtract(*self.rates_from(side.values[start : start + _BLOCK]))).max())
            for side in (self.positives, self.negatives)
            for start in range(0, len(side.values), _BLOCK)
        )

    def average_precision(self) -> float:
        """The mean, over the positive rows, of the precision of a cut at their score."""
        precisions = self.precision(*self.rates_from(self.positives.values))
        return float(np.average(precisions, weights=self.positives.weights))

    def precision(self, false_rate: np.ndarray, true_rate: np.ndarray) -> np.ndarray:
        hits = true_rate * self.positives.total
        return divide(hits, hits + false_rate * self.negatives.total)

    def rates_from(self, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The false and true positive rates of calling each cut, and all above it, positive."""
        return (
            1 - self.negatives.weight_before(cuts, "left") / self.negatives.total,
            1 - self.positives.weight_before(cuts, "left") / self.positives.total,
        )

    def cuts(self, steps: int = 50) -> np.ndarray:
        """Ascending, up to infinity: every score if they are few, else quantiles of each class."""
        sides, shares = (self.positives, self.negatives), np.linspace(0, 1, steps + 1)
        cuts = [side.values[np.append(True, side.values[1:] != side.values[:-1])] for side in sides]
        if max(map(len, cuts)) > steps:
            cuts = [side.quantiles(shares) for side in sides]
        return np.unique(np.concatenate([*cuts, [np.inf]]))

    def rows_below(self, cuts: np.ndarray) -> np.ndarray:
        return self.positives.values.searchsorted(cuts) + self.negatives.values.searchsorted(cuts)


def binned_ranking(positives: np.ndarray, negatives: np.ndarray) -> Ranking:
    """From the two classes' weights in ascending bins of the score."""
    bins = np.arange(float(len(positives)))
    return Ranking(*(Ordered(bins, np.append(0, np.cumsum(w))) for w in (positives, negatives)))


def auc_influence(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """Of one row on the AUC, by bin and label: negative, then positive."""
    below = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    above = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
    auc = binned_ranking(positives, negatives).auc()
    return np.column_stack([(above - auc) / negatives.sum(), (below - auc) / positives.sum()])


def _placements(scores: Ordered, others: Ordered) -> tuple[float, float]:
    """The mean and variance, over `scores`, of the share of `others` below it. Ties count half."""
    weights, sums = scores.weights, np.zeros(2)
    for start in range(0, len(scores.values), _BLOCK):
        block = scores.values[start : start + _BLOCK]
        twice_below = others.weight_before(block, "left") + others.weight_before(block, "right")
        share = twice_below / (2 * others.total)
        weighted = share if weights is None else share * weights[start : start + _BLOCK]
        sums += weighted.sum(), (weighted * share).sum()
    mean, mean_square = sums / scores.total
    return float(mean), max(float(mean_square - mean**2), 0.0)


def decision_metrics(confusion: np.ndarray, positive: int | None) -> dict[str, np.ndarray]:
    """Of two classes, or of more when none is the positive one."""
    return (
        multiclass_metrics(confusion) if positive is None else binary_metrics(confusion, positive)
    )


def expected_metrics(
    positives: np.ndarray, rows: np.ndarray
) -> dict[str, tuple[float, np.ndarray]]:
    """From the expected positives and all rows, by bin of the score and decision.

    Each metric comes with its change when one row of such a cell turns out positive.
    """
    decided = np.broadcast_to([0.0, 1.0], rows.shape)
    n, events, selected, hits = rows.sum(), positives.sum(), rows[:, 1].sum(), positives[:, 1].sum()
    recall, f1 = divide(hits, events), divide(2 * hits, events + selected)
    by_bin = positives.sum(axis=1), (rows - positives).sum(axis=1)
    return {
        "auc": (binned_ranking(*by_bin).auc(), np.diff(auc_influence(*by_bin)) + 0 * decided),
        "accuracy": ((n - events - selected + 2 * hits) / n, (2 * decided - 1) / n),
        "precision": (divide(hits, selected), divide(decided, selected)),
        "recall": (recall, (decided - recall) / events),
        "f1_score": (f1, (2 * decided - f1) / (events + selected)),
        "event_rate": (events / n, np.full(rows.shape, 1 / n)),
    }
