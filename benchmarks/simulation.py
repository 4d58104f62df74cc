"""How often the findings are right when the truth is known: `python -m benchmarks.simulation`."""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from catboost import CatBoostClassifier
from scipy import optimize, stats
from scipy.special import expit
from sklearn.metrics import r2_score, roc_auc_score

import monitors
from benchmarks import planted, populations, portfolio
from benchmarks.portfolio import generator

BASELINE_ROWS, SAMPLE_ROWS, POPULATION_ROWS = 20_000, 2_000, 4_000_000
SIZES = (500, 5_000, 50_000)
WEAK_SIGNAL = 0.615
"""Takes the AUC 0.12 below the sound model's."""


def monitor(baseline, sample, model=None, **params):
    schema = portfolio.schema(baseline)
    return monitors.run(baseline, sample, schema, model, portfolio.PARAMS | params, workers=1)


@cache
def fitted(seed):
    rows = portfolio.draw(generator("training", 0), 50_000).filter(regex=r"^[xc]\d|label")
    model = CatBoostClassifier(
        iterations=150,
        depth=4,
        learning_rate=0.1,
        random_seed=seed,
        one_hot_max_size=30,
        cat_features=list(rows.select_dtypes(object)),
        thread_count=1,
        allow_writing_files=False,
        verbose=False,
    )
    return model.fit(rows.drop(columns="label"), rows.label)


def scored_by_model(rows):
    probability = fitted(0).predict_proba(rows[fitted(0).feature_names_], thread_count=1)[:, 1]
    return rows.assign(probability=probability, score=(probability >= portfolio.THRESHOLD) * 1)


def population_auc(signal):
    rows = portfolio.draw(generator("population", 0), POPULATION_ROWS, 3, 1, signal=signal)
    return roc_auc_score(rows.label, rows.probability)


def finding(result, subject, measure):
    found = (f for f in result["findings"] if (f["subject"], f["measure"]) == (subject, measure))
    return next(found, {"status": None})


def sound_status(name, draw, rows, run):
    return draw(generator(f"{name} {rows}", run), rows).run()["status"]


def nothing_wrong(each, runs, public):
    draws = dict(populations.SOUND)
    for name in populations.PUBLIC if public else ():
        draws[f"{name}, held out"] = partial(populations.public, public, name)
    print(f"| Sound population | {' | '.join(f'{rows:,} rows' for rows in SIZES)} |\n{'|---' * 4}|")
    for name, draw in draws.items():
        cells = []
        for rows in SIZES:
            statuses = Counter(each(partial(sound_status, name, draw, rows), range(runs)))
            cells.append(
                " / ".join(f"{100 * statuses[word] / runs:g}" for word in ("fail", "warn", "pass"))
            )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def just_inside(name, run):
    """The true value is within 3% of the fail limit, on its right side."""
    rng = generator(name, run)
    baseline, sample = (populations.loans(rng, 5_000) for _ in "bs")
    if name == "psi":
        shift = optimize.brentq(lambda shift: decile_psi(shift) - 0.195, 0, 1)
        sample = sample.assign(income=sample.income * np.exp(shift))
    elif name == "missing_change":
        sample = sample.assign(income=sample.income.mask(rng.random(len(sample)) < 0.098))
    elif name == "observed_over_expected":
        sample = sample.assign(score=sample.score / 1.48)
    else:
        approved = rng.random(len(sample)) < np.where(sample.race == "Black", 0.81 * 0.7, 0.7)
        baseline, sample = baseline.assign(score=baseline.label), sample.assign(score=~approved * 1)
    findings = populations.Portfolio(baseline, sample).run()["findings"]
    return any(each["status"] == "fail" for each in findings if each["measure"] == name)


def near_the_limit(each, runs):
    print("\n| True value just inside the fail limit | Runs that fail it |\n|---|---|")
    for name in ("psi", "missing_change", "observed_over_expected", "selection_rate_ratio"):
        print(
            f"| `{name}` | {np.mean(list(each(partial(just_inside, name), range(runs)))):.1%} |",
            flush=True,
        )


# The model's seed and the explainer, then the same two names.
RANDOM = planted.RandomExplainer.name
MODEL_FAULTS = {
    "The wrong model: a refit with another seed": (1, "TreeSHAP", "model", "score_mismatch_share"),
    "A random explainer": (0, RANDOM, RANDOM, "faithfulness"),
}


def catches_fault(name, run):
    plant, rows, measure, subject = populations.FAULTS[name]
    return finding(plant(generator(name, run), rows).run(), subject, measure)["status"]


def catches_model_fault(name, run):
    rng, (seed, explainer, *naming) = generator(name, run), MODEL_FAULTS[name]
    frames = [scored_by_model(portfolio.draw(rng, SAMPLE_ROWS)) for _ in range(2)]
    result = monitor(
        *frames, fitted(seed), robustness={"explainers": [explainer], "random_seed": run}
    )
    return finding(result, *naming)["status"]


def planted_faults(each, runs):
    print("\n| Planted fault | Rows | Named | As a failure |\n|---|---|---|---|")
    trials = [
        (name, partial(catches_fault, name), fault[1], runs)
        for name, fault in populations.FAULTS.items()
    ]
    trials += [
        (name, partial(catches_model_fault, name), SAMPLE_ROWS, runs // 4) for name in MODEL_FAULTS
    ]
    for name, trial, rows, n in trials:
        statuses = Counter(each(trial, range(n)))
        named = statuses["fail"] + statuses["warn"]
        print(f"| {name} | {rows:,} | {named / n:.0%} | {statuses['fail'] / n:.0%} |", flush=True)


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
        "Observed over expected": (
            "calibration",
            "observed_over_expected",
            rows.label.mean() / rows.probability.mean(),
        ),
        "Selection rate ratio": ("sex=Female", "selection_rate_ratio", ratio(rows.label >= 0, 0)),
        "FPR ratio": ("sex=Female", "fpr_ratio", ratio(rows.label == 0, 1)),
        "FNR ratio": ("sex=Female", "fnr_ratio", ratio(rows.label == 1, 0)),
    }


def regression(rng, rows):
    frame = portfolio.draw(rng, rows, 3, 1)[["x0", "x2", "c0"]]
    score = 100 * expit(portfolio.log_odds(frame))
    return frame.assign(score=score, label=score + 8 * rng.standard_t(8, rows))


def covered(truths, run):
    """For each of the true values, whether its interval holds it."""
    rng = generator("coverage", run)
    classifier = monitor(
        portfolio.draw(rng, BASELINE_ROWS, 13, 1), with_every_effect(rng, SAMPLE_ROWS)
    )
    fields = [{"name": "x0"}, *({"name": name, "role": name} for name in ("score", "label"))]
    frames = regression(rng, BASELINE_ROWS), regression(rng, SAMPLE_ROWS)
    regressor = monitors.run(*frames, {"fields": fields}, workers=1)
    both = {"findings": classifier["findings"] + regressor["findings"]}

    def holds(subject, measure, truth):
        row = finding(both, subject, measure)
        if not row["status"] and subject == "sex=Female":
            # By chance the men were worse off, so the finding has the inverse ratio.
            row, truth = finding(both, "sex=Male", measure), 1 / truth
        return bool(row["status"]) and row["low"] <= truth <= row["high"]

    return [holds(*truth) for truth in truths]


def coverage(each, runs, auc):
    population = regression(generator("regression", 0), POPULATION_ROWS)
    truths = true_values(auc) | {"R²": ("r2", "r2", r2_score(population.label, population.score))}
    shares = np.mean(list(each(partial(covered, list(truths.values())), range(runs))), axis=0)
    print("\n| Estimate | True value | Runs | The 95% interval covers it |\n|---|---|---|---|")
    for (name, (*_, truth)), share in zip(truths.items(), shares, strict=True):
        print(f"| {name} | {truth:.3f} | {runs} | {share:.1%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--public", type=Path, help="a folder with UCI's Adult and Taiwan tables")
    parser.add_argument("--only", choices=("sound", "limits", "faults", "coverage"))
    given = parser.parse_args()
    with ProcessPoolExecutor(given.workers, mp_context=get_context("spawn")) as pool:
        tables = {
            "sound": lambda: nothing_wrong(pool.map, given.runs, given.public),
            "limits": lambda: near_the_limit(pool.map, given.runs),
            "faults": lambda: planted_faults(pool.map, given.runs // 2),
            "coverage": lambda: coverage(pool.map, 2 * given.runs, population_auc(1.0)),
        }
        for name in [given.only] if given.only else tables:
            tables[name]()


if __name__ == "__main__":
    main()
