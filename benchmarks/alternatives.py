"""The search for alternatives: `python -m benchmarks.alternatives [--public FOLDER]`.

It is simulated where the truth is known. With UCI's adult.csv, it is also set beside Fairlearn.
"""

import argparse
import resource
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml
from catboost import CatBoostClassifier
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import monitors
from benchmarks.lending import row, table
from benchmarks.portfolio import generator
from monitors.remedies.learner import SHARED, TREES

ROWS, SELECTED = 20_000, 0.25
EFFECTS = {"debt": 0.8, "income": -0.6, "tenure": -0.4, "enquiries": 0.3, "noise": 0.0}
CHANNELS = {"branch": -0.3, "web": 0.2, "broker": 0.4}


def write_plan(folder, baseline, sample, **keys):
    baseline.to_parquet(folder / "baseline.parquet")
    sample.to_parquet(folder / "sample.parquet")
    plan = {"name": "Trial", "baseline": "baseline.parquet", "sample": "sample.parquet", **keys}
    (folder / "plan.yaml").write_text(yaml.safe_dump(plan))
    return folder / "plan.yaml"


def applicants(rng, n, setting, year, fault=None):
    """Women differ in debt, so the true model has a gap."""
    accounts = np.arange(n) // (3 if setting["accounts"] else 1)
    is_woman = (rng.random(n) < 0.4)[accounts]
    own = {name: 0.6 * rng.normal(size=n) + 0.8 * rng.normal(size=n)[accounts] for name in EFFECTS}
    rows = pd.DataFrame(own).assign(channel=rng.choice(list(CHANNELS), n))
    rows["debt"] += setting["gap"] * is_woman
    if setting["missing"]:
        rows.loc[rng.random(n) < 0.1, "tenure"] = np.nan
    margin = rows[list(EFFECTS)].fillna(0) @ pd.Series(EFFECTS) + rows.channel.map(CHANNELS)
    margin += 0.3 * rows.income * rows.enquiries + setting["level"]
    rows["planted"] = (rows.income > 0.76) & (rows.enquiries > 0.76)
    change = {
        "intercept": 0.6,
        "relation": 0.9 * rows.tenure.fillna(0),
        "region": 1.2 * rows.planted,
    }
    truth = margin + change.get(fault, 0)
    if fault == "proxy":
        rows["noise"] += is_woman - 0.4
        margin += 0.4 * rows.noise
    if setting["regression"]:
        rows = rows.assign(score=margin, label=truth + 2 * rng.normal(size=n))
    else:
        rows = rows.assign(score=expit(margin), label=(rng.random(n) < expit(truth)).astype(int))
    return rows.assign(
        sex=np.where(is_woman, "F", "M"),
        account=accounts + year * n,
        weight=rng.uniform(0.5, 1.5, n),
        day=pd.Timestamp(year, 1, 1) + pd.to_timedelta(rng.integers(360, size=n)[accounts], "D"),
    )


def simulate(fault, run, with_groups):
    rng = generator(str(fault), run)
    setting = {name: rng.random() < 0.4 for name in ("accounts", "missing", "weights", "dates")}
    setting |= {"regression": rng.random() < 0.2 and not with_groups}
    setting |= {"level": rng.uniform(-2.4, -0.8), "gap": rng.uniform(0.7, 1.5)}
    baseline = applicants(rng, ROWS // 2, setting, 2024)
    sample = applicants(rng, ROWS, setting, 2025, fault)
    keys = {"label": "label", "score": "score", "predictors": [*EFFECTS, "channel"]}
    params = {"cluster_column": "account"} if setting["accounts"] else {}
    keys |= {"weight": "weight"} if setting["weights"] else {}
    keys |= {"date": "day"} if setting["dates"] else {}
    if not setting["regression"]:
        params |= {"decision_threshold": float(sample.score.quantile(0.6)), "favourable_label": 0}
    keys |= {"protected": "sex"} if with_groups else {}
    unused = ["planted"] if setting["dates"] else ["planted", "day"]
    with TemporaryDirectory() as folder:
        tables = (each.drop(columns=unused) for each in (baseline, sample))
        return monitors.alternatives(
            write_plan(Path(folder), *tables, **keys, params=params), seed=run
        )


def claims(found):
    regions = [set(region["features"]) for region in found["weak_regions"]]
    is_better = found["performance"]["verdict"] in ("refit", "recalibrate")
    is_better |= found["simplicity"]["verdict"] == "simple_is_better"
    is_fairer = any(answer["verdict"] == "found" for answer in found["fairness"])
    return {
        "Recalibrate": found["performance"]["verdict"] == "recalibrate",
        "Refit": found["performance"]["verdict"] == "refit",
        "Any better model": is_better,
        "A gap is raised": bool(found["fairness"]),
        "Fairer and about as good": is_fairer,
        "Any weak region": bool(regions),
        "The planted region": {"income", "enquiries"} in regions,
    }


def simulation(runs, only):
    truths = {
        None: "The model is the true one",
        "intercept": "The log-odds rose by 0.6",
        "relation": "One feature's effect turned",
        "region": "They rose by 1.2 in 5% of the rows",
        "proxy": "The model leans on a useless proxy for sex",
    }
    for at, fault in enumerate(each for each in truths if only in (None, each or "true")):
        made = Counter()
        for run in range(runs):
            made.update(claims(simulate(fault, run, with_groups=fault in (None, "proxy"))))
        if not at:
            table("Truth", "Runs", *made)
        row(truths[fault], runs, *(n / runs for n in made.values()))
        sys.stdout.flush()


def trade_off(scores, unseen, name, group, reference):
    """The group's ratio, and the AUC that is lost."""
    rates = (
        pd.Series(scores > np.quantile(scores, 1 - SELECTED)).groupby(unseen[name].values).mean()
    )
    lost = roc_auc_score(unseen.label, unseen.score) - roc_auc_score(unseen.label, scores)
    return rates[group] / rates[reference], lost


def grid_search(learner, features, taught, name, group):
    from fairlearn.reductions import DemographicParity, GridSearch

    started = time.process_time()
    search = GridSearch(learner, DemographicParity(), grid_size=41, grid_limit=1.0)
    search.fit(taught[features], taught.label, sensitive_features=taught[name] == group)
    fitted = [each for each in search.predictors_ if isinstance(each, CatBoostClassifier)]
    return fitted, time.process_time() - started


def adult(public, splits, with_peer):
    rows = pd.read_csv(public / "adult.csv").drop(columns="fnlwgt")
    rows["label"] = (rows.pop("income-per-year") == ">50K").astype(int)
    features = [name for name in rows if name not in ("sex", "race", "label")]
    categories = list(rows[features].select_dtypes(object))
    rows[categories] = rows[categories].astype("category")
    heads = "Cost of 0.8 on the curve", "Picked: ratio", "Picked: cost", "Most under Fairlearn"
    table("Split", "Group", *heads, "CPU s: the curve", "The search", "Fairlearn", "The command")
    for split in range(splits):
        rows = rows.sample(frac=1, random_state=100 + split)
        model = CatBoostClassifier(300, 0.08, 5, cat_features=categories, **SHARED)
        model.fit(rows[features][:10_000], rows.label[:10_000])
        rows["score"] = model.predict_proba(rows[features])[:, 1]
        baseline, sample, unseen = rows[:10_000], rows[10_000:24_000], rows[24_000:]
        cut = float(sample.score.quantile(1 - SELECTED))
        params = {"decision_threshold": cut, "favourable_label": 1}
        keys = {"label": "label", "score": "score", "predictors": features}
        with TemporaryDirectory() as scratch:
            plan = write_plan(
                Path(scratch), baseline, sample, **keys, protected=["sex", "race"], params=params
            )
            whole = command_seconds(plan)
            for gap in (("sex", "Female", "Male"), ("race", "Black", "White")):
                own = params | {"reference_groups": {gap[0]: gap[2]}}
                plan = write_plan(
                    Path(scratch), baseline, sample, **keys, protected=gap[0], params=own
                )
                curve, picked, seconds, n_trees = our_curve(plan, unseen, gap)
                under = peer_seconds = "not run"
                if with_peer:
                    shape = {key: TREES[key] for key in ("depth", "learning_rate")}
                    learner = CatBoostClassifier(
                        n_trees, cat_features=categories, **shape, **SHARED
                    )
                    # As many rows as the pooled refit has at most.
                    fitted, taken = grid_search(learner, features, rows[:17_000], *gap[:2])
                    scores = (each.predict_proba(unseen[features])[:, 1] for each in fitted)
                    peer = np.array([trade_off(each, unseen, *gap) for each in scores])
                    peer = peer[(peer[:, 0] >= curve[0, 0]) & (peer[:, 0] <= curve[0, -1])]
                    under = f"{max(np.interp(peer[:, 0], *curve) - peer[:, 1]):.4f} of {len(peer)}"
                    peer_seconds = f"{taken:.1f}"
                figures = np.interp(0.8, *curve, right=np.nan), *picked
                shown = (f"{x:.{digits}f}" for x, digits in zip(figures, (4, 2, 4), strict=True))
                row(split, gap[1], *shown, under, *seconds, peer_seconds, f"{whole:.1f}")
                sys.stdout.flush()


def our_curve(plan, unseen, gap):
    """With the picked point, the seconds of the curve and of the search, and the refit's trees."""
    stamps, started = {}, time.process_time()

    def stamp(stage, done, _):
        stamps[stage, done] = time.process_time()

    found = monitors.alternatives(plan, out := plan.parent / gap[0], progress=stamp)
    whole = time.process_time() - started
    # The additive benchmark and the refits without the drivers are no part of the curve.
    spans = [(at, int(at == "Refits")) for at, done in stamps if done == 2 and "efits" in at]
    others = sum(stamps[at, done + 1] - stamps[at, done] for at, done in spans)
    seconds = f"{whole - others:.1f}", f"{whole:.1f}"
    (answer,) = (each for each in found["fairness"] if each["group"] == gap[1])

    def load(name):
        return CatBoostClassifier().load_model(str(out / f"{name}.cbm"))

    def point(name):
        model = load(name)
        return trade_off(model.predict_proba(unseen[model.feature_names_])[:, 1], unseen, *gap)

    curve = np.array(sorted(map(point, answer["path"]))).T
    picked = point(answer["reaching_limit"]) if answer["reaching_limit"] else (np.nan, np.nan)
    return curve, picked, seconds, load(answer["path"][0]).tree_count_


def command_seconds(plan):
    command = [
        sys.executable,
        "-m",
        "monitors.cli",
        "alternatives",
        plan,
        "--out",
        plan.parent / "out",
    ]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=60, help="of each truth")
    parser.add_argument("--only", choices=("true", "intercept", "relation", "region", "proxy"))
    parser.add_argument("--public", type=Path, help="a folder with adult.csv")
    parser.add_argument("--splits", type=int, default=5, help="of Adult")
    parser.add_argument("--no-peer", action="store_true", help="leave Fairlearn out")
    given = parser.parse_args()
    if given.runs:
        simulation(given.runs, given.only)
    if given.public:
        adult(given.public, given.splits, not given.no_peer)


if __name__ == "__main__":
    main()
