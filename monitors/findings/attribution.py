"""Which columns account for a symptom, from a draw of each table's rows.

The score is split into a part for each column. A column accounts for a symptom if the symptom
goes once its part is left out, in both tables. This arranges findings, and changes no status.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np

from monitors.findings.concerns import Symptom
from monitors.result_types.run import Finding
from monitors.stats import symptoms
from monitors.stats.symptoms import Magnitude, Scores

Names = tuple[str, ...]
MOST_COLUMNS = 24
LEAST_ROWS = 50
_MOST_CAUSES = 3
_NOTABLE = 0.2
"""In standard deviations of the score."""
_SYMPTOMS: dict[Symptom, Callable[[Scores, Scores], Magnitude]] = {
    "shift": symptoms.shift,
    "ranking": symptoms.loss_of_lift,
    "level": symptoms.error_in_level,
    "slope": symptoms.error_in_slope,
}


@dataclass(frozen=True)
class DrawnRows:
    """The baseline's, and then the sample's. NaN is missing."""

    in_sample: np.ndarray
    weights: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    periods: np.ndarray
    """The first day of the period of each of the sample's rows."""
    segments: dict[str, tuple[np.ndarray, int]]
    """By segment, the codes of its column and its own."""


@dataclass(frozen=True)
class Attribution:
    rows: DrawnRows
    buckets: dict[str, np.ndarray]
    """By tested column."""
    ordered: dict[str, np.ndarray]
    """By column, which of its buckets are ranges of numbers."""
    predictors: Sequence[str]
    suspects: Collection[str]
    """The columns with a finding of their own."""
    _faded: dict[object, dict[str, str]] = field(default_factory=dict)

    @cached_property
    def _scores(self) -> np.ndarray:
        return symptoms.normal_scores(self.rows.scores)

    @cached_property
    def _parts(self) -> dict[str, np.ndarray]:
        """Of the columns that bear most on the score, a suspect counting double."""
        known = np.isfinite(self._scores)
        if min(known[self.rows.in_sample].sum(), known[~self.rows.in_sample].sum()) < LEAST_ROWS:
            return {}
        scores, weights = np.where(known, self._scores, 0), self.rows.weights * known

        def bearing(name: str) -> float:
            alone = symptoms.variance_explained(self.buckets[name], scores, weights)
            return round(alone * (1 + (name in self.suspects)), 9)

        names = sorted(self.predictors, key=bearing, reverse=True)[:MOST_COLUMNS]
        periods = np.unique(self.rows.periods.view(np.int64), return_inverse=True)[1]
        times = (periods + 1) * self.rows.in_sample
        parts = symptoms.additive_parts([self.buckets[n] for n in names], times, scores, weights)
        return dict(zip(names, parts, strict=True))

    @cached_property
    def _sum(self) -> np.ndarray:
        return self._part(tuple(self._parts))

    @property
    def has_parts(self) -> bool:
        return bool(self._parts)

    def _part(self, names: Names) -> np.ndarray:
        parts = (self._parts[name] for name in names if name in self._parts)
        return sum(parts, np.zeros(len(self._scores)))

    def _scope(self, finding: Finding, before: date | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each table in its segment and its time, or else `before` a day."""
        rows = self.rows
        within = np.ones(len(rows.scores), bool)
        if finding.segment in rows.segments:
            codes, code = rows.segments[finding.segment]
            within = codes == code
        now = within & rows.in_sample
        if before:
            now &= rows.periods < np.datetime64(before)
        elif finding.since:
            now &= rows.periods >= np.datetime64(finding.since)
            now &= rows.periods <= np.datetime64(finding.until or date.max)
        return within & ~rows.in_sample, now

    def _sides(
        self, values: np.ndarray, scope: Sequence[np.ndarray], needs_labels: bool
    ) -> list[Scores] | None:
        usable = np.isfinite(self._scores) & (np.isfinite(self.rows.labels) | (not needs_labels))
        kept = [np.flatnonzero(side & usable) for side in scope]
        if min(map(len, kept)) < LEAST_ROWS:
            return None
        return [Scores(values[k], self.rows.labels[k], self.rows.weights[k]) for k in kept]

    def _size(self, symptom: Symptom, values: np.ndarray, scope: Sequence[np.ndarray]) -> Magnitude:
        sides = self._sides(values, scope, symptom != "shift")
        with np.errstate(all="ignore"):
            return _SYMPTOMS[symptom](*sides) if sides else Magnitude(np.nan, np.nan)

    def movement(self, names: Names, finding: Finding) -> float:
        """How far these columns moved the score, in its standard deviations."""
        if self._parts.keys().isdisjoint(names):
            return 0.0
        moved = self._size("shift", self._part(names), self._scope(finding)).value
        return float(np.nan_to_num(moved))

    def cause_of(self, symptom: Symptom, finding: Finding, causes: Sequence[Names]) -> Names | None:
        """The first of the few that account for it. None do, for `()`: it is the scoring itself."""
        scope = self._scope(finding)
        seen = self._size(symptom, self._scores, scope)
        if not self._parts or not seen.value > 2 * seen.noise:
            return None
        # What is left is too little to measure, where the model is these columns alone.
        for names in causes if symptom != "level" else ():
            is_all = self._part(names).var() > 0.8 * self._sum.var()
            if is_all and self.movement(names, finding) > _NOTABLE:
                return names
        if (whole := self._size(symptom, self._sum, scope)).is_far_below(seen, 1 / 4):
            return ()
        if symptom in ("shift", "level") and self._is_rescaled(scope):
            return ()
        rest, chosen = self._sum, list[Names]()
        left = [names for names in causes if self._parts.keys() & set(names)]
        for _ in range(min(_MOST_CAUSES, len(left))):
            sizes = {names: self._size(symptom, rest - self._part(names), scope) for names in left}
            best = min(left, key=lambda names: np.nan_to_num(sizes[names].value, nan=np.inf))
            chosen.append(best)
            left.remove(best)
            rest = rest - self._part(best)
            # A fall in AUC just past its limit is too faint here to be seen to go.
            faint = 2 / 3 if symptom == "ranking" and not sizes[best].is_clear else 1 / 3
            is_gone = sizes[best].value < faint * whole.value and sizes[best].noise < whole.value
            if is_gone or sizes[best].is_far_below(whole, 1 / 2):
                return chosen[0]
        if symptom == "shift" and left:
            every = self._part(tuple(name for names in left for name in names))
            if self._size(symptom, rest - every, scope).is_far_below(whole, 1 / 2):
                return chosen[0]
        return None

    def _is_rescaled(self, scope: Sequence[np.ndarray]) -> bool:
        """Whether the same inputs now get other scores."""
        sides = self._sides(self._scores - self._sum, scope, needs_labels=False)
        gap = symptoms.shift_of_mean(*sides) if sides else None
        moved = self._size("shift", self._sum, scope).value
        return gap is not None and gap.is_clear and gap.value > max(_NOTABLE, moved / 3)

    def still_ranks(self, finding: Finding) -> bool:
        """Whether its rows are surely ranked about as well as the baseline's."""
        loss = self._size("ranking", self._scores, self._scope(finding))
        return bool(loss.value + 2 * loss.noise < 0.1)

    def was_there_before(self, symptom: Symptom, finding: Finding, day: date) -> bool | None:
        """None where the rows cannot tell."""
        whole = self._size(symptom, self._scores, self._scope(finding))
        earlier = self._size(symptom, self._scores, self._scope(finding, day))
        if earlier.is_clear and earlier.value > whole.value / 3:
            return True
        return False if whole.is_clear and earlier.value < 0.7 * whole.value else None

    def remains(self, symptom: Symptom, finding: Finding, names: Names) -> bool:
        """Whether most of it is surely there without these columns."""
        scope = self._scope(finding)
        rest = self._size(symptom, self._sum - self._part(names), scope)
        return rest.is_clear and rest.value > self._size(symptom, self._scores, scope).value / 2

    def faded(self, finding: Finding) -> dict[str, str]:
        """In words, the columns that lost far more of their lift than the rest, worst first."""
        key = finding.segment, finding.since, finding.until
        if key in self._faded:
            return self._faded[key]
        scope, found = self._scope(finding), []
        for name, part in self._parts.items():
            loss = self._size("ranking", part, scope)
            if not loss.is_clear:
                continue
            rest = self._size("ranking", self._sum - part, scope)
            beyond = Magnitude(loss.value - (rest.value if rest.is_clear else 0), loss.noise)
            if (
                beyond.is_clear
                and beyond.value > 1 / 4
                and (sides := self._sides(part, scope, True))
            ):
                measure, before, now = symptoms.discrimination(*sides)
                words = (
                    f"By itself, {name} had {measure} of {before:.2f} in the baseline, and has "
                    f"{now:.2f} in these rows."
                )
                found.append((now - before, name, words))
        return self._faded.setdefault(key, {name: words for _, name, words in sorted(found)})

    def _shares(self, name: str, finding: Finding) -> tuple[np.ndarray, ...]:
        codes = self.buckets[name]
        weights = (self.rows.weights * side for side in self._scope(finding))
        return tuple(np.bincount(codes, each) / max(each.sum(), 1e-300) for each in weights)

    def touch_the_same_rows(self, faults: Sequence[tuple[str, Finding]]) -> np.ndarray:
        """By pair of columns. A fault's rows are those in the buckets that grew."""
        touched = np.zeros((len(faults), self.rows.in_sample.sum()), np.float32)
        for i, (name, finding) in enumerate(faults):
            if name in self.buckets:
                p, q = self._shares(name, finding)
                touched[i] = (q > 1.5 * p)[self.buckets[name][self.rows.in_sample]]
        return symptoms.coincide(touched)

    def drift(self, name: str, finding: Finding) -> float:
        """How much likelier a value is to be above one of the baseline's than below it."""
        if name not in self.ordered:
            return 0.0
        p, q = (
            shares[np.flatnonzero(self.ordered[name][: len(shares)])]
            for shares in self._shares(name, finding)
        )
        return float(q @ (2 * np.cumsum(p) - p - p.sum()))
