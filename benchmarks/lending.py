"""Segments and fair lending when the truth is known: `python -m benchmarks.lending`."""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LinearRegression

import monitors
from benchmarks import portfolio
from benchmarks.portfolio import generator

RAISED = ("fail", "warn")
RACES = {"white": 0.62, "black": 0.14, "hispanic": 0.17, "asian": 0.07}
SEVEN_RACES = {"white": 0.6, "hispanic": 0.17, "black": 0.125, "asian": 0.06, "multi": 0.03}
SEVEN_RACES |= {"native": 0.011, "pacific": 0.004}
PRODUCTS = {f"product {rank}": 1 / rank for rank in range(1, 21)}


def row(*cells):
    print("| " + " | ".join(f"{c:.1%}" if isinstance(c, float) else str(c) for c in cells) + " |")


def table(*heads):
    print(f"\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|", flush=True)


def with_products(rng, rows):
    """Twenty products, of 28% down to 1.4% of the rows, that differ in risk and in amounts."""
    frame = portfolio.draw(rng, rows, 8, 4)
    frame["product"] = portfolio.pick(rng, rows, PRODUCTS)
    rank = frame["product"].map({name: rank for rank, name in enumerate(PRODUCTS)})
    frame["x0"] += 0.4 * (rank % 5 - 2)
    frame["x1"] *= 3.0 ** (rank % 3)
    return portfolio.scored(rng, frame)


def by_product(rng, rows, broken=None):
    baseline, sample = with_products(rng, max(rows, 20_000)), with_products(rng, rows)
    is_broken = sample["product"] == broken
    sample.loc[is_broken, "label"] = rng.permutation(sample.label[is_broken])
    schema = portfolio.schema(baseline.drop(columns="product"))
    params = portfolio.PARAMS | {"segments": ["product"]}
    return monitors.run(baseline, sample, schema, params=params, workers=1)


def segments(runs):
    table("Twenty segments", "Runs", "Warns or fails", "Fails")
    for rows in (5_000, 50_000):
        found = [by_product(generator("sound", run), rows)["status"] for run in range(runs)]
        shares = np.isin(found, RAISED).mean(), np.isin(found, "fail").mean()
        row(f"All sound, {rows:,} rows", runs, *shares)
    results = (by_product(generator("broken", run), 5_000, "product 4") for run in range(runs // 4))
    found = [{s["level"]: s["status"] for s in r["segments"]}["product 4"] for r in results]
    shares = np.isin(found, RAISED).mean(), np.isin(found, "fail").mean()
    row("One with 7% of 5,000 rows has shuffled labels, and is named", len(found), *shares)


def seven_races(rng, is_crossed, group=None, ratio=1.0):
    """70% are approved, but only `ratio` times as many of one group."""
    tables = [portfolio.draw(rng, 20_000, 4, 1, days=360) for _ in range(2)]
    cut = np.quantile(portfolio.log_odds(tables[0]), 0.7)
    is_dated, is_segmented, has_unknown, has_tiny, is_weighted = (rng.random(5) < 0.5) & is_crossed
    for position, frame in enumerate(tables):
        frame["race"] = portfolio.pick(rng, len(frame), SEVEN_RACES)
        is_safe = portfolio.log_odds(frame) < cut
        frame.loc[has_unknown & is_safe & (rng.random(len(frame)) < 0.1), "race"] = "Not available"
        frame.loc[has_tiny & (frame.index < 2), "race"] = "rare"
        frame.loc[(frame.race == group) & (rng.random(len(frame)) > ratio), "x0"] = 4.0
        frame = portfolio.scored(rng, frame).assign(score=(portfolio.log_odds(frame) >= cut) * 1)
        frame["weight"] = rng.uniform(0.5, 1.5, len(frame)) if is_weighted else 1.0
        tables[position] = frame if is_dated else frame.drop(columns="day")
    schema = portfolio.schema(tables[0])
    schema["fields"][-1]["role"] = "weight"
    params = portfolio.PARAMS | {"segments": ["c0"] if is_segmented else []}
    return monitors.run(*tables, schema, params=params, workers=1)


def small_groups(runs):
    table("Seven races", "Runs", "Passes", "Warns or fails", "Fails")
    for name, (n, *settings) in {
        "Sound": (runs, False),
        "Sound, crossed": (runs, True),
        "A group of 1.1% is approved 0.6 times as often, crossed": (runs // 2, True, "native", 0.6),
        "A group of 0.4% is approved 0.5 times as often, crossed": (
            runs // 2,
            True,
            "pacific",
            0.5,
        ),
    }.items():
        results = (seven_races(generator(name, run), *settings) for run in range(n))
        found = [r["status"] if len(settings) == 1 else named(r, settings[1]) for r in results]
        row(name, n, *(np.isin(found, words).mean() for words in ("pass", RAISED, "fail")))


def named(result, group):
    return finding(result, "selection_rate_ratio", f"race={group}")["status"]


def applicants(rng, rows, own_effect, area_effect):
    """Race follows the area, and the surname follows race; Bayes's rule gives the probabilities."""
    areas = rng.dirichlet(3 * np.array(list(RACES.values())), rows)
    surnames = np.full((4, 4), 0.06) + 0.76 * np.eye(4)
    surnames[:2, :2] = [[0.6, 0.28], [0.4, 0.48]]

    def drawn(shares):
        return (rng.random((rows, 1)) > shares.cumsum(axis=1)).sum(axis=1).clip(0, 3)

    race = drawn(areas)
    posterior = areas * surnames.T[drawn(surnames[race])]
    chance = expit(0.6 - own_effect * (race == 1) - area_effect * areas[:, 1])
    frame = pd.DataFrame(posterior / posterior.sum(axis=1, keepdims=True), columns=list(RACES))
    frame = frame.assign(x=rng.normal(size=rows), score=(rng.random(rows) < chance) * 1)
    return frame, round(chance[race == 1].mean() / chance[race == 0].mean(), 6)


def inferred(runs):
    params = {"protected_probabilities": {"race": {race: race for race in RACES}}}
    params |= {"favourable_label": 1}
    table(
        *("Approval depends on", "Runs", "True ratio", "Weighted", "Regressed"),
        *("The two enclose it", "The finding's interval covers it", "Warns or fails"),
    )
    for name, effects in {
        "Neither": (0, 0),
        "Race": (1.4, 0),
        "Race and the area": (1.1, 1),
        "The area": (0, 2),
    }.items():
        figures = []
        for run in range(runs):
            frame, truth = applicants(generator(name, run), 20_000, *effects)
            schema = portfolio.schema(frame[["x", "score"]])
            given = params | ({"reference_groups": {"race": "white"}} if any(effects) else {})
            result = monitors.run(frame[:1_000], frame, schema, params=given, workers=1)
            white, black = result["inferred_groups"][:2]
            high, low = (black[m]["value"] / white[m]["value"] for m in ("weighted", "regressed"))
            found = finding(result, "selection_rate_ratio", "race=black")
            is_raised = result["bias_status"] in RAISED
            figures.append(
                (truth, high, low, low <= truth <= high, covers(found, truth), is_raised)
            )
        means = np.mean(figures, axis=0).tolist()
        shares = means[3:] if any(effects) else ["", *means[4:]]
        row(name, runs, *(f"{mean:.2f}" for mean in means[:3]), *shares)


def finding(result, measure, topic):
    (found,) = (f for f in result["findings"] if f["id"] == f"bias/{measure}/{topic}")
    return found


def covers(interval, truth):
    return interval["low"] <= truth <= interval["high"]


def monitor(frame, model=None, **params):
    return monitors.run(frame[:1_000], frame, portfolio.schema(frame), model, params, workers=1)


def skewed_prices(rng):
    """Lognormal, and 1.3 times as high for a tenth of the rows."""
    sex = portfolio.pick(rng, 2_000, {"F": 0.1, "M": 0.9})
    score = rng.lognormal(5, 0.8, len(sex)) * np.where(sex == "F", 1.3, 1)
    result = monitor(pd.DataFrame({"x": rng.normal(size=len(sex)), "sex": sex, "score": score}))
    truth = 0.3 / np.sqrt(np.exp(0.64) * (0.9 + 0.1 * 1.3**2) - 1.03**2)
    return [covers(result["group_means"][0]["standardised_difference"], truth)]


def controlled(rng):
    sex = portfolio.pick(rng, 2_000, {"F": 0.3, "M": 0.7})
    income, term = rng.normal(-0.6 * (sex == "F")), rng.choice([12, 36, 60], len(sex))
    chance = expit(1.5 * income + 1 - term / 60) * np.where(sex == "F", 0.75, 1)
    frame = pd.DataFrame({"income": income, "term": term, "sex": sex})
    frame["score"] = (rng.random(len(sex)) < chance) * 1
    result = monitor(frame, control_columns=["income", "term"], favourable_label=1)
    return [covers(result["controlled_gaps"][0]["controlled"], 0.75)]


def drivers(rng):
    shifts, slopes = np.array([0.9, 0.3, 0, -0.2, 0]), np.array([10, 10, 15, 5, 1])
    sex = portfolio.pick(rng, 3_000, {"F": 0.3, "M": 0.7})
    frame = pd.DataFrame(rng.normal(np.outer(sex == "F", shifts)), columns=[*"abcde"])
    model = LinearRegression().fit(frame, 100 + frame @ slopes)
    frame = frame.assign(sex=sex, score=model.predict(frame))
    (found,) = monitor(frame, model, robustness={"sample_size": 10})["disparity_drivers"]
    truth = dict(zip("abcde", shifts * slopes, strict=True))
    return [covers(part, truth[part["feature"]]) for part in found["features"]]


def coverage(runs):
    table("Estimate", "Runs", "The 95% interval covers the truth")
    for name, simulate, n in (
        ("Standardised difference, of skewed prices", skewed_prices, runs),
        ("Controlled ratio", controlled, runs),
        ("Each of five features' part of a gap", drivers, runs // 4),
    ):
        row(name, n, float(np.mean([simulate(generator(name, run)) for run in range(n)])))


def main():
    parts = {"inferred": (inferred, 200), "coverage": (coverage, 200), "segments": (segments, 60)}
    parts |= {"small-groups": (small_groups, 100)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--runs", type=int, help="in place of each table's own number")
    given = parser.parse_args()
    for name, (simulate, runs) in parts.items():
        if given.only in (None, name):
            simulate(given.runs or runs)


if __name__ == "__main__":
    main()
