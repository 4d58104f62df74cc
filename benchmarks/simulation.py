"""How often the findings are right when the truth is known: `python -m benchmarks.simulation`."""

import argparse
import zlib
from collections import Counter

import numpy as np
from scipy import stats
from scipy.special import expit
from sklearn.metrics import r2_score, roc_auc_score

import monitors
from benchmarks import portfolio

BASELINE_ROWS, SAMPLE_ROWS, POPULATION_ROWS = 10_000, 2_000, 4_000_000
WEAK_SIGNAL = 0.615
"""Takes the AUC 0.12 below the sound model's."""


def generator(name, run):
    return np.random.default_rng([zlib.crc32(name.encode()), run])


def monitor(baseline, sample, **params):
    schema = portfolio.schema(baseline)
    return monitors.run(baseline, sample, schema, params=portfolio.PARAMS | params, workers=1)


def population_auc(signal):
    rows = portfolio.draw(generator("population", 0), POPULATION_ROWS, 3, 1, signal=signal)
    return roc_auc_score(rows.label, rows.probability)


def nothing_wrong(runs, auc):
    print("| Sample rows | Any `fail` | Status `warn` | Status `pass` |\n|---|---|---|---|")
    for rows in (30, 100, 1_000, 50_000):
        statuses = Counter()
        for run in range(runs):
            rng = generator(f"sound {rows}", run)
            frames = portfolio.draw(rng, max(rows, BASELINE_ROWS)), portfolio.draw(rng, rows)
            statuses[monitor(*frames, expected_auc=auc)["status"]] += 1
        shares = " | ".join(f"{statuses[word] / runs:.1%}" for word in ("fail", "warn", "pass"))
        print(f"| {rows:,} | {shares} |", flush=True)


def with_selection_gap(rng, rows):
    female = rng.random(len(rows)) < 0.5
    selected = rng.random(len(rows)) < np.where(female, 0.18, 0.30)
    return rows.assign(sex=np.where(female, "Female", "Male"), score=selected.astype(int))


# Each fault: how it changes the sample, and the subject and measure of the finding that names it.
FAULTS = {
    "A shift of 0.7 deviations": (lambda _, rows: rows.assign(x4=rows.x4 + 0.7), "x4", "psi"),
    "A doubled spread": (lambda _, rows: rows.assign(x4=2 * rows.x4), "x4", "psi"),
    "Replaced categories": (lambda _, rows: rows.assign(c3="new " + rows.c3), "c3", "psi"),
    "30% new nulls": (
        lambda rng, rows: rows.assign(x5=rows.x5.mask(rng.random(len(rows)) < 0.3)),
        "x5",
        "missing_change",
    ),
    "Selection rates of 18% and 30%": (with_selection_gap, "sex=Female", "selection_rate_ratio"),
    "An AUC 0.12 under the expected": (
        lambda rng, rows: portfolio.scored(rng, rows, WEAK_SIGNAL),
        "auc",
        "auc_drop_from_expected",
    ),
}


def finding(result, subject, measure):
    found = (f for f in result["findings"] if (f["subject"], f["measure"]) == (subject, measure))
    return next(found, {"status": None})


def planted_faults(runs, auc):
    print("\n| Planted fault | Fails, and is named |\n|---|---|")
    for name, (plant, *naming) in FAULTS.items():
        caught = 0
        for run in range(runs):
            rng = generator(name, run)
            baseline = portfolio.draw(rng, BASELINE_ROWS)
            sample = plant(rng, portfolio.draw(rng, SAMPLE_ROWS))
            favourable = int(plant is with_selection_gap)
            result = monitor(baseline, sample, expected_auc=auc, favourable_label=favourable)
            caught += finding(result, *naming)["status"] == "fail"
        print(f"| {name} | {caught / runs:.1%} |", flush=True)


def decile_psi(shift, spread=1.0):
    q = np.diff(stats.norm.cdf(stats.norm.ppf(np.linspace(0, 1, 11)), shift, spread))
    return float(((q - 0.1) * np.log(q / 0.1)).sum())


def with_every_effect(rng, rows):
    """Women's decisions come from a lower cut, so that their rates really differ."""
    sample = portfolio.draw(rng, rows, 13, 1, signal=WEAK_SIGNAL)
    cut = np.where(sample.sex == "Female", 0.2, portfolio.THRESHOLD)
    return sample.assign(
        x4=sample.x4 + 0.2,
        x8=sample.x8 + 0.7,
        x12=2 * sample.x12,
        x5=sample.x5.mask(rng.random(rows) < 0.1),
        score=(sample.probability >= cut).astype(int),
    )


def true_values(auc):
    rows = with_every_effect(generator("truth", 0), POPULATION_ROWS)
    weak_auc = roc_auc_score(rows.label, rows.probability)

    def ratio(among, decision):
        rates = (rows.score[among] == decision).groupby(rows.sex[among]).mean()
        return rates["Female"] / rates["Male"]

    return {
        "PSI, a shift of 0.2": ("x4", "psi", decile_psi(0.2)),
        "PSI, a shift of 0.7": ("x8", "psi", decile_psi(0.7)),
        "PSI, a doubled spread": ("x12", "psi", decile_psi(0, 2)),
        "Change in missing values": ("x5", "missing_change", 0.1),
        "AUC": ("auc", "auc", weak_auc),
        "AUC against the baseline": ("auc", "auc_drop_from_baseline", auc - weak_auc),
        "Selection rate ratio": ("sex=Female", "selection_rate_ratio", ratio(rows.label >= 0, 0)),
        "FPR ratio": ("sex=Female", "fpr_ratio", ratio(rows.label == 0, 1)),
        "FNR ratio": ("sex=Female", "fnr_ratio", ratio(rows.label == 1, 0)),
    }


def regression(rng, rows):
    frame = portfolio.draw(rng, rows, 3, 1)[["x0", "x2", "c0"]]
    score = 100 * expit(portfolio.log_odds(frame))
    return frame.assign(score=score, label=score + 8 * rng.standard_t(8, rows))


def coverage(runs, auc):
    truths, covered = true_values(auc), Counter()
    population = regression(generator("regression", 0), POPULATION_ROWS)
    true_r2 = r2_score(population.label, population.score)
    types = {"x0": "double", "score": "double", "label": "double"}
    fields = [
        {"name": n, "type": t, "role": n if n != "x0" else "predictor"} for n, t in types.items()
    ]
    for run in range(runs):
        rng = generator("coverage", run)
        result = monitor(
            portfolio.draw(rng, BASELINE_ROWS, 13, 1), with_every_effect(rng, SAMPLE_ROWS)
        )
        for name, (subject, measure, truth) in truths.items():
            found = finding(result, subject, measure)
            covered[name] += found["status"] is not None and found["low"] <= truth <= found["high"]
        frames = regression(rng, SAMPLE_ROWS), regression(rng, SAMPLE_ROWS)
        found = finding(monitors.run(*frames, {"fields": fields}, workers=1), "r2", "r2")
        covered["R²"] += found["low"] <= true_r2 <= found["high"]
    print("\n| Estimate | True value | The 95% interval covers it |\n|---|---|---|")
    for name, truth in {**{name: own[2] for name, own in truths.items()}, "R²": true_r2}.items():
        print(f"| {name} | {truth:.3f} | {covered[name] / runs:.1%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    runs, auc = parser.parse_args().runs, population_auc(1.0)
    print(f"{runs} runs a row; {4 * runs} for coverage. ", end="")
    print(f"The sound AUC is {auc:.3f}, the weak one {population_auc(WEAK_SIGNAL):.3f}.\n")
    nothing_wrong(runs, auc)
    planted_faults(runs, auc)
    coverage(4 * runs, auc)


if __name__ == "__main__":
    main()
