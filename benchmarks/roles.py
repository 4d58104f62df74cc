"""How often a draft sets the right columns aside: `python -m benchmarks.roles`."""

import argparse
from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.portfolio import generator
from riskmon_core.drafting import draft_schema
from riskmon_core.tables import open_tables

SCORES = {
    "probability": expit,
    "points": lambda margin: (600 - 30 * margin).round(),
    "class": lambda margin: (margin > np.quantile(margin, 0.7)).astype(int),
}


def predictors(rng, n, is_sample):
    """In the sample, one changes its unit and one is stuck."""
    return {
        "x": rng.normal(size=n),
        "arrears": rng.poisson(0.3, n),
        "flag": rng.random(n) < 0.1,
        "balance": rng.lognormal(13, 1, n).round() * (100 if is_sample else 1),
        "year_built": rng.integers(1950, 2024, n),
        "channel": rng.choice(["web"] if is_sample else ["web", "branch", "broker"], n),
    }


def other_columns(rng, label, margin, is_sample):
    n, amounts = len(label), rng.gamma(2, 900, len(label)).round()
    return {
        "year": rng.integers(2020, 2022, n) + 2 * is_sample,
        "serial": 10**9 * (4 + is_sample) + rng.integers(1, 900, n).cumsum(),
        "outcome_of_cut": np.where(margin > np.quantile(margin, 0.7), "N", "Y"),
        "written_off": label * amounts,
        "recovered": label * amounts * (rng.random(n) < 0.4),
        "status": np.where(label, "Charged off", rng.choice(["Current", "Paid"], n)),
    }


def one_run(run):
    """The rows, the event rate, the model's strength and the kind of score are crossed."""
    rng = generator("roles", run)
    n, intercept = rng.choice([1_000, 5_000, 20_000]), rng.uniform(-4, 0)
    strength, score = rng.uniform(0.3, 2.5), SCORES[rng.choice(list(SCORES))]
    tables = {}
    for is_sample, what in enumerate(("the baseline", "the sample")):
        rows = predictors(rng, n, is_sample)
        margin = intercept + strength * (
            rows["x"] + rows["arrears"] + rng.uniform(0, 3) * rows["flag"]
        )
        label = (rng.random(n) < expit(margin)).astype(int)
        others = other_columns(rng, label, margin, is_sample)
        tables[what] = pd.DataFrame(rows | others).assign(label=label, score=score(margin))
    aside = draft_schema(open_tables(tables), "label", "score").set_aside
    return {name: name in aside for name in rows}, {name: name in aside for name in others}


def main(runs):
    wrong, found = Counter(), Counter()
    for run in range(runs):
        for total, counts in zip((wrong, found), one_run(run), strict=True):
            total.update(counts)
    print("| Column | Is a predictor | Set aside |\n|---|---|---|")
    for is_predictor, total in (("Yes", wrong), ("No", found)):
        for name, count in total.items():
            print(f"| {name} | {is_predictor} | {count / runs:.0%} of {runs} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    main(parser.parse_args().runs)
