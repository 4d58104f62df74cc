"""The groups of one class within one scope: their rates, and the one that they are held against."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monitors.checks.bias.counts import NO_LABEL, GroupCounts
from monitors.data import privacy
from monitors.data.overview import Overview
from monitors.findings.evidence import Standing
from monitors.stats.classification import is_censored
from monitors.stats.intervals import Share, divide
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE, ROWS, WEIGHT, Sampling
from riskmon_core.levels import find_level

ERROR_RATES = {"fpr": "false positive rate", "fnr": "false negative rate"}
MINOR_SHARE = 0.02


def are_minor(weights: np.ndarray) -> np.ndarray:
    """Groups under 2% of the rows. The largest never is."""
    weights = weights.round(6)
    return weights < min(MINOR_SHARE * weights.sum(), weights.max(initial=0))


class Roster:
    """Only the groups whose scored rows in the scope are too many to tell of single people."""

    def __init__(
        self,
        classes: tuple[str, ...],
        groups: Sequence[tuple[str, ...]],
        totals: np.ndarray,
        overview: Overview,
        n_cuts: int,
        unknown: tuple[int, ...] = (),
    ) -> None:
        self.present = np.setdiff1d(np.flatnonzero(totals[:, ROWS] >= privacy.LEAST_ROWS), unknown)
        self.classes, self.target, self.n_cuts = classes, overview.target, n_cuts
        self.groups = [groups[group] for group in self.present.tolist()]
        self.names = [
            " & ".join(map("=".join, zip(classes, group, strict=True))) for group in self.groups
        ]
        self.totals = totals[self.present]
        self.is_large = self.totals[:, ROWS] >= LEAST_ROWS_TO_JUDGE
        self.is_minor = are_minor(self.totals[:, WEIGHT])
        self.declared = self._declared(overview.params.reference_groups)

    @staticmethod
    def of_class(name: str, labels: Sequence[str], *others: Any) -> "Roster":
        return Roster((name,), [(label,) for label in labels], *others)

    @property
    def is_pair(self) -> bool:
        return len(self.classes) > 1

    @property
    def judged_cuts(self) -> list[int]:
        return list(range(1, self.n_cuts)) or [0]

    @property
    def favourable(self) -> int | None:
        """As a decision of the counts, where a multiclass model's favourable class is 1."""
        return 1 if self.target.task == "multiclass" else self.target.favourable

    @property
    def candidates(self) -> np.ndarray:
        """The groups that may be taken for the one with the highest rate."""
        is_usual = self.is_large & ~self.is_minor
        return np.flatnonzero(is_usual if is_usual.any() else ~self.is_minor)

    def standing(self, group: int, other: int) -> Standing:
        """Of a group's main comparison. A minor group is seldom certain enough to pass."""
        if not self.is_large[[group, other]].all():
            return "can_raise"
        return "estimate_must_pass" if self.is_minor[group] else "must_pass"

    @property
    def largest(self) -> int:
        return int(self.totals[:, WEIGHT].round(6).argmax())

    def _declared(self, references: Mapping[str, Any]) -> int | None:
        """The user's reference. In a pair, the largest within the declared groups."""
        groups = self.groups
        candidates, is_declared = list(range(len(groups))), False
        for axis, name in enumerate(self.classes):
            labels = sorted({groups[i][axis] for i in candidates})
            if name in references and (found := find_level(references[name], labels)) is not None:
                candidates, is_declared = (
                    [i for i in candidates if groups[i][axis] == labels[found]],
                    True,
                )
        return (
            max(candidates, key=lambda i: round(self.totals[i, WEIGHT], 6)) if is_declared else None
        )


class GroupTable(Roster):
    """Known groups, with their counts of decisions."""

    def __init__(self, counted: GroupCounts, side: Sampling, overview: Overview) -> None:
        counts = counted.counts[0] if len(counted.classes) > 1 else side.total(counted.counts)
        totals = counts[0].sum(axis=(1, 2))
        super().__init__(
            counted.classes, counted.groups, totals, overview, len(counts), counted.unknown
        )
        self.counted, self.side, self.counts = counted, side, counts[:, self.present]
        # A group's first few labels count as none.
        few = privacy.are_few(self.counts[0, :, :NO_LABEL, :, ROWS].sum(axis=(1, 2)))
        if few.any():
            self.counts[:, few, NO_LABEL] = self.counts[:, few].sum(axis=2)
            self.counts[:, few, :NO_LABEL] = 0

    def selection_rates(self, decision: int, cut: int = 0) -> Share:
        """Over every scored row, labelled or not."""
        return self._share(self.counts[cut].sum(axis=1), decision)

    def error_rates(self, rate: str, cut: int = 0) -> Share | None:
        positive = self.target.positive
        # With labels for one decision alone, they are 0% or 100% whatever the model does.
        if positive is None or is_censored(self.counts[0, ..., WEIGHT].sum(axis=0)):
            return None
        wrong = self.wrong_decision(rate)
        at_risk = self.counts[cut, :, 1 - wrong]
        is_shown = at_risk[..., ROWS].sum(axis=1) >= privacy.LEAST_ROWS
        return self._share(at_risk * is_shown[:, None, None], wrong)

    def wrong_decision(self, rate: str) -> int:
        return int(self.target.positive == (rate == "fpr"))

    def base_rates(self) -> np.ndarray:
        by_label = self.counts[0, :, :NO_LABEL, :, WEIGHT].sum(axis=2)
        return divide(by_label[:, self.target.positive], by_label.sum(axis=1))

    def _share(self, by_decision: np.ndarray, decision: int) -> Share:
        return self.side.share(
            by_decision[:, decision], by_decision.sum(axis=1), self.counted.icc[self.present]
        )
