"""Estimates without labels beside NannyML's CBPE: `python -m benchmarks.estimates`."""

import argparse
import cProfile
import json
import os
import pstats
import subprocess
import tempfile
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import monitors
from benchmarks import portfolio
from benchmarks.populations import PUBLIC

METRICS = ("auc", "accuracy", "f1_score")
CHUNKS, CHUNK_ROWS, TILTS = 12, 2_000, (0.25, 0.75, 1.5)
CUT = 0.3


def split(folder, name, is_weak, seed):
    """Thirds: one to train, one as the reference, and one from which tilted chunks are drawn."""
    rng = np.random.default_rng(seed)
    table = pd.read_csv(folder / PUBLIC[name][0]).sample(frac=1, random_state=rng)
    label = table.pop(table.columns[-1])
    label = (label == label.value_counts().idxmin()).astype(int)
    numbers = list(table.select_dtypes("number"))
    features = table.astype(dict.fromkeys(table.select_dtypes(object), "category"))
    model = lightgbm.LGBMClassifier(
        n_estimators=200, learning_rate=0.05, num_leaves=15, verbose=-1, n_jobs=1
    )
    if is_weak:
        features = table[rng.choice(numbers, 3, replace=False)]
        model = make_pipeline(StandardScaler(), LogisticRegression())
    third = len(table) // 3
    model.fit(features[:third], label[:third])
    table = table.assign(label=label, score=model.predict_proba(features)[:, 1])
    rest, chunks = table[2 * third :], []
    for month in range(CHUNKS):
        ranks = rest[rng.choice(numbers, rng.integers(1, 3), replace=False)].rank()
        scores = stats.norm.ppf((ranks - 0.5) / len(rest)) @ rng.choice([-1, 1], ranks.shape[1])
        odds = np.exp(TILTS[month % 3] * scores / np.sqrt(ranks.shape[1]))
        rows = rng.choice(len(rest), CHUNK_ROWS, replace=False, p=odds / odds.sum())
        chunks.append(rest.iloc[rows].assign(date=f"2026-{month + 1:02}-15"))
    return table[third : 2 * third], chunks


def realised(chunk):
    decided = chunk.label, chunk.score >= CUT
    return [roc_auc_score(chunk.label, chunk.score), accuracy_score(*decided), f1_score(*decided)]


def ours(reference, sample):
    """By chunk and metric: the estimate and its interval. NaN where there is none."""
    named = {"label": "label", "score": "score", "date": "date"}
    params = {"decision_threshold": CUT, "period": "month"}
    result = monitors.run(reference, sample.assign(label=np.nan), **named, params=params, workers=1)
    found = np.full((CHUNKS, len(METRICS), 3), np.nan)
    for period in result.get("estimated_performance", {}).get("periods", ()):
        found[int(period["period"][5:7]) - 1] = [list(period[name].values()) for name in METRICS]
    return found


def save(stem, reference, sample):
    for side, frame in (("reference", reference), ("sample", sample)):
        rows = frame[["score", "label"]].assign(decision=(frame.score >= CUT).astype(int))
        rows.to_csv(f"{stem}.{side}", index=False)
    return stem


def cbpe(python, chunks, stems):
    words = [python, Path(__file__).with_name("cbpe_peer.py"), str(chunks), *stems]
    done = subprocess.run(
        words, check=True, capture_output=True, env=os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def accuracy(given, scratch):
    print("| Table and model | Chunks estimated | Our error | CBPE's | Ratio | Coverage |")
    print("|---|---|---|---|---|---|")
    for name, is_weak in ((name, is_weak) for is_weak in (False, True) for name in PUBLIC):
        truths, found, stems = [], [], []
        for seed in range(given.seed, given.seed + given.splits):
            reference, chunks = split(given.public, name, is_weak, seed)
            truths.append([realised(chunk) for chunk in chunks])
            found.append(ours(reference, pd.concat(chunks)))
            stems.append(save(scratch / str(seed), reference, pd.concat(chunks)))
        value, low, high = np.moveaxis(found, -1, 0)
        theirs = np.array(
            [[run[key] for key in METRICS] for run in cbpe(given.nannyml, CHUNKS, stems)]
        )
        known = ~np.isnan(value + theirs.swapaxes(1, 2)).any(axis=-1)
        errors = [
            np.abs(each - truths)[known].mean(axis=0) for each in (value, theirs.swapaxes(1, 2))
        ]
        covered = ((low <= truths) & (truths <= high))[known].mean(axis=0)
        cells = [" / ".join(f"{100 * x:.2f}" for x in each) for each in errors]
        cells += [
            f"{errors[0].sum() / errors[1].sum():.2f}",
            " / ".join(f"{x:.0%}" for x in covered),
        ]
        model = "three-feature logistic" if is_weak else "LightGBM"
        print(
            f"| {name}, {model} | {known.sum()} of {known.size} | {' | '.join(cells)} |", flush=True
        )


def speed(given, scratch):
    """Ours is the CPU time of the estimates' own counts and fits within a whole run."""
    rng = np.random.default_rng(given.seed)
    frames = [portfolio.draw(rng, 1_000_000, days=730).drop(columns="score") for _ in "bs"]
    frames = [frame.rename(columns={"probability": "score"}) for frame in frames]
    frames[1] = frames[1].sort_values("day")
    profile = cProfile.Profile(time.process_time)
    params = {"decision_threshold": CUT, "period": "month"}
    named = {"label": "label", "score": "score", "date": "day", "params": params, "workers": 1}
    profile.runcall(monitors.run, frames[0], frames[1].assign(label=np.nan), **named)
    entries = ("count_scored_rows", "draw_column", "estimate_unlabelled")
    calls = pstats.Stats(profile).get_stats_profile().func_profiles
    seconds = sum(calls[name].cumtime for name in entries)
    (peer,) = cbpe(given.nannyml, 24, [save(scratch / "large", *frames)])
    print(
        f"\nA million rows a side, 24 months: {seconds:.1f} CPU s against CBPE's "
        f"{peer['seconds']:.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--nannyml", metavar="PYTHON", required=True, help="an interpreter that has NannyML"
    )
    parser.add_argument("--public", type=Path, help="a folder with UCI's Adult and Taiwan tables")
    parser.add_argument("--splits", type=int, default=15)
    parser.add_argument("--seed", type=int, default=100)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.public:
            accuracy(given, Path(scratch))
        speed(given, Path(scratch))


if __name__ == "__main__":
    main()
