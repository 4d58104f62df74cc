"""How often the findings are right when the truth is known: `python -m benchmarks.simulation`."""

import argparse
import zlib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import numpy as np
from catboost import CatBoostClassifier
from scipy import stats
from scipy.special import expit
from sklearn.metrics import r2_score, roc_auc_score

import monitors
from benchmarks import planted, portfolio

BASELINE_ROWS, SAMPLE_ROWS, POPULATION_ROWS = 20_000, 2_000, 4_000_000
WEAK_SIGNAL = 0.615
"""Takes the AUC 0.12 below the sound model's."""


def generator(name, run):
    return np.random.default_rng([zlib.crc32(name.encode()), run])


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


def sound_status(rows, with_model, auc, run):
    rng = generator(f"sound {rows}", run)
    frames = portfolio.draw(rng, max(rows, BASELINE_ROWS)), portfolio.draw(rng, rows)
    if with_model:
        return monitor(*map(scored_by_model, frames), fitted(0), expected_auc=auc)["status"]
    return monitor(*frames, expected_auc=auc)["status"]


def nothing_wrong(each, runs, auc):
    print("| Sample rows | Runs | Status `fail` | `warn` | `pass` |\n|---|---|---|---|---|")
    for rows, with_model in ((30, 0), (100, 0), (1_000, 0), (50_000, 0), (50_000, 1)):
        n = runs // 4 if with_model else runs
        statuses = Counter(each(partial(sound_status, rows, with_model, auc), range(n)))
        shares = " | ".join(f"{statuses[word] / n:.1%}" for word in ("fail", "warn", "pass"))
        print(f"| {rows:,}{', with the model' * with_model} | {n} | {shares} |", flush=True)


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
# The model's seed and the explainer, then the same two names.
RANDOM = planted.RandomExplainer.name
MODEL_FAULTS = {
    "The wrong model: a refit with another seed": (1, "TreeSHAP", "model", "score_mismatch_share"),
    "A random explainer": (0, RANDOM, RANDOM, "faithfulness"),
}


def finding(result, subject, measure):
    found = (f for f in result["findings"] if (f["subject"], f["measure"]) == (subject, measure))
    return next(found, {"status": None})


def catches_fault(name, auc, run):
    rng, (plant, *naming) = generator(name, run), FAULTS[name]
    baseline = portfolio.draw(rng, BASELINE_ROWS)
    sample = plant(rng, portfolio.draw(rng, SAMPLE_ROWS))
    favourable = int(plant is with_selection_gap)
    result = monitor(baseline, sample, expected_auc=auc, favourable_label=favourable)
    return finding(result, *naming)["status"] == "fail"


def catches_model_fault(name, run):
    rng, (seed, explainer, *naming) = generator(name, run), MODEL_FAULTS[name]
    frames = [scored_by_model(portfolio.draw(rng, SAMPLE_ROWS)) for _ in range(2)]
    result = monitor(
        *frames, fitted(seed), robustness={"explainers": [explainer], "random_seed": run}
    )
    return finding(result, *naming)["status"] == "fail"


def planted_faults(each, runs, auc):
    print("\n| Planted fault | Runs | Fails, and is named |\n|---|---|---|")
    trials = [(name, partial(catches_fault, name, auc), runs) for name in FAULTS]
    trials += [(name, partial(catches_model_fault, name), runs // 4) for name in MODEL_FAULTS]
    for name, trial, n in trials:
        print(f"| {name} | {n} | {sum(each(trial, range(n))) / n:.1%} |", flush=True)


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
    found = [(finding(both, subject, measure), truth) for subject, measure, truth in truths]
    return [bool(own["status"]) and own["low"] <= truth <= own["high"] for own, truth in found]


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
    given, auc = parser.parse_args(), population_auc(1.0)
    print(f"The sound AUC is {auc:.3f}, the weak one {population_auc(WEAK_SIGNAL):.3f}.\n")
    with ProcessPoolExecutor(given.workers, mp_context=get_context("spawn")) as pool:
        nothing_wrong(pool.map, given.runs, auc)
        planted_faults(pool.map, given.runs, auc)
        coverage(pool.map, 4 * given.runs, auc)


if __name__ == "__main__":
    main()
