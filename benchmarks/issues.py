"""Whether issues name their causes, and keep their story from run to run.

python -m benchmarks.issues [--runs 165] [--years 20] [--only causes|years] [--verbose]
"""

import argparse
import logging
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import monitors
from monitors.findings.acceptance import terms
from monitors.result.reading import read_run

X = [f"x{i}" for i in range(8)]
COEFFICIENTS = np.array([0.9, 0.8, 0.7, 0.5, 0.4, 0.3, 0.2, 0.02])
BUREAU = X[3:7]
OF_A_COLUMN = ("dead feed", "outage", "new unit", "offset", "bad join", "population")
CAUSES = (*OF_A_COLUMN, "bureau outage", "idle drift", "more events", "noisy labels", "rescaled")
NAMED = {
    "bureau outage": "column/" + "+".join(BUREAU),
    "idle drift": "column/x7",
    "more events": "calibration",
    "noisy labels": "ranking",
    "rescaled": "score",
}
PARAMS = {"decision_threshold": 0.25, "favourable_label": 0}


@dataclass(frozen=True)
class Circumstances:
    n_rows: int
    correlation: float
    is_dated: bool
    has_interaction: bool
    has_segments: bool
    has_weights: bool
    is_regression: bool

    @classmethod
    def drawn(cls, rng):
        flags = rng.random(5) < [0.5, 0.5, 0.25, 0.25, 0.2]
        return cls(int(rng.choice([12_000, 30_000])), rng.choice([0, 0.25]), *map(bool, flags))

    def margin(self, x):
        """The model reads a missing value as a poor one, and caps the others."""
        x = np.clip(np.nan_to_num(x, nan=0.7), -4, 4)
        return -2.2 + x @ COEFFICIENTS + 0.25 * self.has_interaction * x[:, 0] * x[:, 1]


def table(rng, world, faults=()):
    """A fault is its cause, its column and its first month."""
    n = world.n_rows
    x = rng.normal(size=(n, len(X))) * np.sqrt(1 - world.correlation)
    x[:, :-1] += rng.normal(size=(n, 1)) * np.sqrt(world.correlation)
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 365, n), "D")
    planted = [(c, j, np.flatnonzero(days.month >= month)) for c, j, month in faults]
    for cause, j, rows in planted:
        if cause in ("population", "idle drift"):
            x[rows, j if cause == "population" else -1] += 0.9
    truth, factor, offset = world.margin(x), np.ones(n), np.zeros(n)
    for cause, j, rows in planted:
        some = rows[rng.random(len(rows)) < 0.45]
        match cause:
            case "dead feed":
                x[rows, j] = rng.choice([0, -9])
            case "outage":
                x[some, j] = np.nan
            case "new unit":
                x[rows, j] = 12 * (x[rows, j] + rng.choice([0, 3]))
            case "offset":
                x[rows, j] += 1.2
            case "bad join":
                x[rows, j] = rng.permutation(x[rows, j])
            case "bureau outage":
                x[some, 3:7] = np.nan
            case "more events":
                factor[rows] = 1.8
            case "noisy labels":
                truth[some] = rng.permutation(truth[some])
            case "rescaled":
                offset[rows] = -1
    margin = world.margin(x) + offset
    if world.is_regression:
        score, label = np.exp(margin / 3), np.exp(truth / 3) * factor * rng.gamma(8, 1 / 8, n)
    else:
        score, label = expit(margin), 1 * (rng.random(n) < factor * expit(truth))
    rows = pd.DataFrame(x, columns=X).assign(score=score, label=label)
    extras = {
        "day": (world.is_dated, days),
        "w": (world.has_weights, rng.uniform(0.5, 2, n)),
        "product": (world.has_segments, rng.choice(["card", "loan", "lease"], n)),
    }
    return rows.assign(**{name: values for name, (has, values) in extras.items() if has})


def monitored(baseline, sample, params, previous=None):
    roles = {"score": "score", "label": "label", "day": "prediction_date", "w": "weight"}
    roles["product"] = "non_predictor"
    fields = [{"name": name, "role": roles.get(name, "predictor")} for name in sample]
    schema = {"type": "record", "name": "rows", "fields": fields}
    result = monitors.run(baseline, sample, schema, params=params, previous=previous, workers=1)
    assert not result["executionErrors"], result["executionErrors"]
    return result


def planted_causes(seeds, n_causes, is_verbose):
    """Two causes begin three months or more apart, since those that begin together are one."""
    outcomes = defaultdict(Counter)
    for seed in seeds:
        rng = np.random.default_rng([n_causes, seed])
        world, first = Circumstances.drawn(rng), CAUSES[seed % len(CAUSES)]
        causes = [first, rng.choice([c for c in CAUSES if c != first or c in OF_A_COLUMN])]
        months = rng.permutation([rng.integers(3, 6), rng.integers(8, 11)]) * world.is_dated
        faults = list(zip(causes, rng.permutation(3), months, strict=False))[:n_causes]
        params = {} if world.is_regression else dict(PARAMS)
        params |= {"outcome_window": "0d"} if world.is_dated else {}
        params |= {"segments": ["product"]} if world.has_segments else {}
        issues = monitored(table(rng, world), table(rng, world, faults), params)["issues"]
        found = sorted(issue["id"] for issue in issues)
        wanted = sorted(NAMED.get(cause, f"column/x{j}") for cause, j, _ in faults)
        for key in (first, "dated" if world.is_dated else "undated", "all"):
            outcomes[key].update(runs=1, counted=len(found) == n_causes, named=found == wanted)
        if is_verbose and found != wanted:
            print(seed, [(str(c), int(j), int(m)) for c, j, m in faults], found, world)
    print(f"\n{n_causes} planted: runs, with that many issues, and with each naming its cause")
    for key in (*CAUSES, "dated", "undated", "all"):
        n = outcomes[key]
        if n:
            print(
                f"{key:16}{n['runs']:5}{n['counted'] / n['runs']:8.0%}{n['named'] / n['runs']:8.0%}"
            )


def month_of(rng, n, month=0, events=1.0, shift=0.0):
    x, z = rng.normal(size=(2, n))
    score = expit(-3 + x)
    label = 1 * (rng.random(n) < events * score)
    day = pd.Timestamp("2025-01-15") + pd.DateOffset(months=month)
    return pd.DataFrame({"x": x, "z": z + shift, "score": score, "label": label, "day": day})


def _year(rng, n, months, params=PARAMS):
    baseline, result = month_of(rng, 20_000).drop(columns="day"), None
    for month, fault in enumerate(months):
        result = monitored(baseline, month_of(rng, n, month, **fault), params, result)
        yield result


def years(n_years):
    """A shift of 0.326 gives a PSI of 0.102 over deciles, and the watch limits are 0.1 and 1.25."""
    steady = {"calibration": {"events": 1.25 * 1.02}, "column/z": {"shift": 0.326}}
    print("\nYears of twelve monthly runs, of 3,000 to 20,000 rows each")
    for position, (id_, fault) in enumerate(steady.items()):
        n, waits = Counter(), []
        for seed in range(n_years):
            rng = np.random.default_rng([position, seed, 12])
            n_rows = int(rng.choice([3_000, 8_000, 20_000]))
            results = list(_year(rng, n_rows, [fault] * 12))
            n["raised"] += any(i["id"] == id_ for r in results for i in r["issues"])
            n["resolved"] += any(_resolves(result, id_) for result in results)
            if seed % 4 == 0:
                gross = {key: 1.8 if key == "events" else 1 for key in fault}
                mended = enumerate(_year(rng, n_rows, [gross] + [{}] * 11))
                waits.append(next((month for month, r in mended if _resolves(r, id_)), 12))
        print(
            f"{id_} 2% past its watch limit: raised in {n['raised']} and resolved in "
            f"{n['resolved']} of {n_years} years. Once mended, resolved after {sorted(waits)} runs"
        )
    reopened = Counter()
    for seed in range(n_years // 4):
        rng, fault = np.random.default_rng([seed, 13]), {"events": 1.7, "shift": 0.6}
        first = read_run(next(_year(rng, 8_000, [fault])))
        words = {"by": "A", "reason": "B", "until": "2999-01-01"}
        entries = [words | terms(issue, first) for issue in first.issues]
        for result in _year(rng, 8_000, [fault] * 6, PARAMS | {"accepted": entries}):
            reopened.update("no" if i["accepted"] else i["status"] for i in result["issues"])
    print(f"A steady accepted issue reopened: {dict(reopened)}")


def _resolves(result, id_):
    return any(issue["id"] == id_ for issue in result.get("resolved_issues", ()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=165)
    parser.add_argument("--seed", type=int, default=2000, help="that of the first run")
    parser.add_argument("--years", type=int, default=20)
    parser.add_argument("--only", choices=["causes", "years"])
    parser.add_argument(
        "--verbose", action="store_true", help="list the runs that are told wrongly"
    )
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    if given.only != "years":
        for n_causes in (1, 2):
            planted_causes(range(given.seed, given.seed + given.runs), n_causes, given.verbose)
    if given.only != "causes":
        years(given.years)


if __name__ == "__main__":
    main()
