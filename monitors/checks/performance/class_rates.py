"""For a model that logs only its predicted class: each class against the baseline.

Accuracy and AUC stay put when events multiply, or when a rare class is no longer found.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from monitors.data.privacy import LEAST_ROWS
from monitors.findings.evidence import Evidence, Impact, Standing
from monitors.findings.phrases import percent, ratio_phrase
from monitors.stats.classification import expected_label_shares
from monitors.stats.intervals import Share, difference, divide, p_equal_shares, ratio
from monitors.stats.sampling import ROWS, WEIGHT, Sampling

CHECK = "performance"
_LEAST_ROWS_OF_A_CLASS = 30
_SELECTIVE_SPREAD = 0.5


@dataclass(frozen=True)
class Confusion:
    counts: np.ndarray
    """By label and predicted class, with the rows without a label last."""
    sampling: Sampling
    icc: float

    @property
    def by_label(self) -> np.ndarray:
        return self.counts[:-1].sum(axis=1)

    def labelling(self) -> np.ndarray:
        """By predicted class, how often rows get a label, at most 1. All 1 if about alike."""
        rows = self.counts[..., ROWS]
        shares = divide(rows[:-1].sum(axis=0), rows.sum(axis=0))
        is_known = rows.sum(axis=0) >= _LEAST_ROWS_OF_A_CLASS
        most = shares[is_known].max(initial=0)
        if not (shares[is_known] < _SELECTIVE_SPREAD * most).any():
            return np.ones(len(shares))
        return np.where(is_known, shares / most, 1)

    def labelled_like(self, other: "Confusion") -> "Confusion":
        """As if no predicted class had got its labels more often than in the other table."""
        factors = np.fmin(divide(other.labelling(), self.labelling()), 1)
        return replace(self, counts=self.counts * np.column_stack([factors, factors, factors**2]))

    def label_share(self, label: int) -> Share:
        return self.sampling.share(self.by_label[label], self.by_label.sum(axis=0), self.icc)

    def recall(self, label: int) -> Share:
        return self.sampling.share(self.counts[label, label], self.by_label[label], self.icc)


def label_share_changes(
    before: Confusion, now: Confusion, names: dict[int, str], standing: Standing
) -> Iterator[Evidence]:
    """Of the classes in `names`.

    The reference is the nearer of the baseline's share and the share that the sample's predictions
    imply. So a riskier population raises nothing, nor does a new cut or an overfitted baseline.
    """
    is_selective = any((side.labelling() < 1).any() for side in (before, now))
    among = "Among the predictions that get labels in both tables, " if is_selective else ""
    before, now = before.labelled_like(now), now.labelled_like(before)
    if min(side.by_label[:, ROWS].sum() for side in (before, now)) < LEAST_ROWS:
        return
    implied = expected_label_shares(*(side.counts[:-1, :, WEIGHT] for side in (before, now)))
    for label, name in names.items():
        earlier, observed = before.label_share(label), now.label_share(label)
        if not earlier.hits and not observed.hits:
            continue
        whose = "the baseline"
        if abs(implied[label] - observed.value) < abs(earlier.value - observed.value):
            earlier = Share(implied[label] * earlier.n, earlier.n)
            whose = "the baseline's rows with such predictions"
        change = ratio(observed.estimate(), earlier.estimate())
        statement = (
            f"{among}{percent(observed.value)} of the labels are {name}, where {whose} had "
            f"{percent(earlier.value)}{ratio_phrase(change.value)}"
        )
        excess = (observed.value - earlier.value) * now.by_label[:, ROWS].sum()
        yield Evidence(
            CHECK,
            f"label {name}",
            "label_share_ratio",
            *change,
            observed.n,
            statement,
            p_equal_shares(observed, earlier),
            standing,
            impact=Impact.of_excess(excess, f"rows than expected have the label {name}"),
        )


def recall_drops(before: Confusion, now: Confusion, names: dict[int, str]) -> Iterator[Evidence]:
    for label, name in names.items():
        n_rows = now.by_label[label, ROWS]
        if min(before.by_label[label, ROWS], n_rows) < _LEAST_ROWS_OF_A_CLASS:
            continue
        earlier, recall = before.recall(label), now.recall(label)
        drop = difference(earlier.estimate(), recall.estimate())
        statement = (
            f"The model finds {percent(recall.value)} of the rows whose label is {name}, where it "
            f"found {percent(earlier.value)} in the baseline"
        )
        yield Evidence(
            CHECK,
            f"label {name}",
            "recall_drop_from_baseline",
            *drop,
            recall.n,
            statement,
            p_equal_shares(recall, earlier),
            "listed_if_raised",
            impact=Impact.of_excess(drop.value * n_rows, f"rows with the label {name} are missed"),
        )
