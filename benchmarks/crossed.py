"""Gross faults crossed at random with ordinary circumstances: `python -m benchmarks.crossed`."""

import argparse
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from benchmarks.populations import FEATURES, Portfolio, events, loans
from benchmarks.portfolio import generator, pick

ROWS, CHANCE = 20_000, 0.25
CIRCUMSTANCES = (
    *("timid", "class weights", "conservative", "points", "training baseline", "rare events"),
    *("young labels", "approved labels", "seasons", "clients", "policy declines", "resampled"),
    *("segments", "weights", "unknown sex", "no dates"),
)
FIRST_DAY, LAST_MATURE_DAY = np.datetime64("2025-01-01"), np.datetime64("2025-09-30")
LATE = np.datetime64("2025-07-01")
ROLES = {
    "day": {"role": "prediction_date"},
    "client": {"role": "identifier"},
    "product": {"role": "non_predictor"},
}
FAULTS = {
    "Two thirds of the scores are another row's": ("performance", "auc", "calibration_slope"),
    "2.5 times the events": ("performance", "observed_over_expected"),
    "Three in four events are lost": ("performance", "observed_over_expected"),
    "Half of a column is missing": ("data_quality", "missing_change"),
    "A column moves by a deviation": ("stability", "psi/income"),
    "The score moves by a deviation": ("stability", "psi/score", "psi/p"),
    "Half of one group's approvals are refused": ("bias", "selection_rate_ratio"),
}
"""Each with its check, and how the ids of the findings that would name it begin."""


@dataclass(frozen=True)
class Book:
    has: frozenset[str]
    fault: str | None = None
    is_late: bool = False
    """The fault begins in July, and otherwise is there all year."""

    @classmethod
    def drawn(cls, rng, fault=None):
        has = {name for name in CIRCUMSTANCES if rng.random() < CHANCE}
        if "no dates" in has:
            has -= {"young labels", "seasons"}
        return cls(frozenset(has), fault, "no dates" not in has and rng.random() < 0.5)

    def run(self, rng, is_declared):
        effects = 0.25 * rng.normal(size=40)
        baseline, sample = (self._rows(rng, effects, is_sample) for is_sample in (False, True))
        params = {"favourable_label": 0, "decision_threshold": self._logged(self._cut)}
        facts = {"unknown_groups": {"sex": ["Withheld by customer"]}}
        if "resampled" in self.has:
            facts["baseline_event_rate"] = np.average(
                baseline.label, weights=baseline.get("weight")
            )
            baseline = baseline[(baseline.label == 1) | (rng.random(len(baseline)) < 0.15)]
        if "points" in self.has:
            params["high_score_means"] = 0
        if "policy declines" in self.has:
            params["probability_column"] = "p"
        if "segments" in self.has:
            params["segments"] = ["product"]
        if self.has & {"timid", "class weights", "conservative"}:
            is_relative = self.has & {"timid", "class weights"}
            facts["calibration"] = "relative" if is_relative else "conservative"
        if "training baseline" in self.has:
            facts["baseline_is"] = "training"
        if "young labels" in self.has:
            facts["outcome_window"] = "3m"
        return Portfolio(baseline, sample, params | facts if is_declared else params).run(
            roles=ROLES
        )

    @property
    def _cut(self):
        """In true log-odds. About a quarter are declined."""
        return self._intercept + 0.9

    @property
    def _intercept(self):
        return -4.0 if "rare events" in self.has else -2.8

    def _logged(self, margin):
        """The score that this model gives to rows of such log-odds."""
        if "timid" in self.has:
            margin = self._intercept + 0.4 + 0.7 * (margin - self._intercept)
        margin = margin + 2.0 * ("class weights" in self.has) + 0.6 * ("conservative" in self.has)
        return np.round(600 - 40 * margin) if "points" in self.has else expit(margin)

    def _rows(self, rng, effects, is_sample):
        rows = loans(rng, ROWS).drop(columns="race")
        day = FIRST_DAY + rng.integers(365, size=ROWS)
        is_hit = (day >= LATE) | (not self.is_late)

        def fault(words):
            return is_hit & (is_sample and words in (self.fault or ""))

        if "clients" in self.has:
            rows["client"] = rng.integers(len(effects), size=ROWS)
            rows["b"] += effects[rows.client]
        if "seasons" in self.has:
            rows["a"] += 0.9 * (day >= np.datetime64("2025-12-01"))
        if "segments" in self.has:
            rows["product"] = pick(rng, ROWS, {"card": 6, "loan": 3, "lease": 1})
        if "weights" in self.has:
            rows["weight"] = rng.gamma(4, 0.25, ROWS)
        if "unknown sex" in self.has:
            is_unknown = rng.random(ROWS) < 0.1
            rows.loc[is_unknown, "sex"] = "Withheld by customer"
            rows["c"] -= 2.0 * is_unknown
        rows[FEATURES] += 0.5 * fault("The score moves")[:, None]
        rows["income"] *= np.exp(fault("A column moves") * 1.0)
        margin = (self._intercept + 0.65 * rows[FEATURES].sum(axis=1)).to_numpy()
        factor = np.select([fault("2.5 times"), fault("Three in four")], [2.5, 0.25], 1)
        rows["label"] = events(rng, factor * expit(margin))
        rows["d"] = rows.d.mask(fault("Half of a column") & (rng.random(ROWS) < 0.5))
        if "training baseline" in self.has and not is_sample:
            margin = logit(0.95 * expit(margin) + 0.05 * rows.label.to_numpy())
        wrong = fault("Two thirds") & (rng.random(ROWS) < 2 / 3)
        margin[wrong] = rng.permutation(margin[wrong])
        refused = fault("Half of one group") & (rows.sex == "Female") & (rng.random(ROWS) < 0.5)
        margin = np.where(refused, np.maximum(margin, self._cut + 0.1), margin)
        rows["score"], is_declined = self._logged(margin), margin >= self._cut
        if "policy declines" in self.has:
            is_declined |= rng.random(ROWS) < 0.08
            rows["p"], rows["score"] = rows.score, is_declined.astype(int)
        if "young labels" in self.has and is_sample:
            youth = (day - LAST_MATURE_DAY).astype(int).clip(0) / 92
            rows["label"] *= events(rng, 1 - youth)
        if "approved labels" in self.has and is_sample:
            rows["label"] = rows.label.mask(is_declined)
        if "no dates" in self.has:
            return rows
        return rows.assign(day=day if is_sample else day - np.timedelta64(365, "D"))


def is_failed(result, fault):
    """By a finding that names it, since an undeclared circumstance can fail a run too."""
    check, *measures = FAULTS[fault]
    beginnings = tuple(f"{check}/{measure}" for measure in measures)
    return any(f["status"] == "fail" and f["id"].startswith(beginnings) for f in result["findings"])


def sound(runs):
    statuses, noisy = Counter(), []
    for run in range(runs):
        book = Book.drawn(rng := generator("crossed", run))
        result = book.run(rng, is_declared=True)
        is_training = "training baseline" in book.has
        statuses[is_training, result["status"]] += 1
        if result["status"] == "fail" or (result["status"] == "warn" and not is_training):
            noisy.append(f"{run}: {', '.join(sorted(book.has))}: {result['findings'][0]['id']}")
    print("| Sound, with the facts declared | Runs | Fail | Warn | Pass |\n|---|---|---|---|---|")
    for is_training, name in enumerate(("A held-out baseline", "A training baseline")):
        n = sum(count for key, count in statuses.items() if key[0] == is_training)
        cells = " | ".join(str(statuses[is_training, s]) for s in ("fail", "warn", "pass"))
        print(f"| {name} | {n} | {cells} |")
    print("", *noisy, sep="\n", flush=True)


def faulty(runs):
    print("\n| Gross fault | Runs | Fails, undeclared | Fails, declared |\n|---|---|---|---|")
    missed = []
    for fault in FAULTS:
        counts = Counter()
        for run in range(runs):
            for is_declared in (False, True):
                book = Book.drawn(rng := generator(fault, run), fault)
                counts[is_declared] += (found := is_failed(book.run(rng, is_declared), fault))
                if not found:
                    facts = "declared" if is_declared else "undeclared"
                    when = "from July" if book.is_late else "all year"
                    missed.append(f"{fault}, {when}, {facts}, {run}: {', '.join(sorted(book.has))}")
        print(f"| {fault} | {runs} | {counts[False]} | {counts[True]} |", flush=True)
    print("", *missed, sep="\n")


def mild_excess(runs):
    """A month has 74 expected events."""

    def is_flagged(rng, factors):
        baseline, sample = (
            loans(rng, n, intercept=-3.93, slope=0.6) for n in (ROWS, 2_000 * len(factors))
        )
        month = np.arange(len(sample)) // 2_000
        days = (FIRST_DAY.astype("datetime64[M]") + month).astype("datetime64[D]")
        sample["day"] = days + rng.integers(28, size=len(sample))
        sample["label"] = events(rng, np.array(factors)[month] * sample.score)
        portfolio = Portfolio(baseline, sample, {"decision_threshold": 0.08, "favourable_label": 0})
        result = portfolio.run(roles=ROLES, period="month")
        levels = (f for f in result["findings"] if "observed_over_expected" in f["measure"])
        return any(f["status"] in ("warn", "fail") for f in levels)

    print("\n| Observed over expected | Runs | Flagged |\n|---|---|---|")
    for name, factors in (
        ("1.35 for four months, after a sound year", [1] * 12 + [1.35] * 4),
        ("1.15 for 24 months", [1.15] * 24),
    ):
        n = sum(is_flagged(generator(name, run), factors) for run in range(runs))
        print(f"| {name} | {runs} | {n} |", flush=True)


def main():
    parts = {"sound": (sound, 1), "faults": (faulty, 0.15), "excess": (mild_excess, 0.5)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--only", choices=parts)
    given = parser.parse_args()
    for name, (part, share) in parts.items():
        if given.only in (None, name):
            part(int(share * given.runs))


if __name__ == "__main__":
    main()
