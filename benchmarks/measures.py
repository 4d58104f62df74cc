"""Prices, losses and fraud when the truth is known: `python -m benchmarks.measures`."""

import argparse
from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import monitors
from benchmarks.lending import RAISED, row, table

POOLS = {"A": 0.05, "B": 0.15, "C": 0.3, "D": 0.6}
ROLES = {
    "label": "label",
    "score": "score",
    "x": "predictor",
    "w": "weight",
    "day": "prediction_date",
}


def tariff(rng, rows, kept=1.0):
    """8 claims in 100 years. `kept` is how much of the predicted lift is real."""
    x, years = rng.normal(size=rows), rng.uniform(rng.choice([0.05, 0.8]), 1, rows)
    truth = kept * x + np.sqrt(1 - kept**2) * rng.normal(size=rows)
    claims = rng.poisson(0.08 * years * np.exp(0.5 * truth - 0.125))
    return pd.DataFrame(
        {"x": x, "years": years, "score": 0.08 * np.exp(0.5 * x - 0.125), "label": claims}
    )


def claim_costs(rng, rows, kept=1.0):
    frame = tariff(rng, rows, kept)
    costs = rng.lognormal(7.5, 1.2, frame.label.sum())
    totals = np.bincount(np.repeat(np.arange(rows), frame.label), costs, rows)
    return frame.assign(score=frame.score * np.exp(7.5 + 0.72), label=totals)


def valuations(rng, rows, error=0.05):
    x = rng.normal(size=rows)
    score = 3e5 * np.exp(0.6 * x)
    return pd.DataFrame(
        {"x": x, "score": score, "label": score * rng.lognormal(-(error**2) / 2, error, rows)}
    )


def losses(rng, rows, worse=1.0):
    """Four in five are within 0.01 of 0 or 1."""
    pool = pd.Series(rng.choice(list(POOLS), rows))
    mean = pool.map(POOLS) * np.where(pool == "B", worse, 1)
    label = rng.beta(0.15 * mean, 0.15 * (1 - mean)).round(2)
    frame = pd.DataFrame(
        {"x": rng.normal(size=rows), "pool": pool, "score": pool.map(POOLS), "label": label}
    )
    return frame.assign(amount=rng.lognormal(9, 1, rows))


def fraud(rng, rows, evading=0.0, dearer=1.0, rate=0.001):
    """The cut catches two in three. Some that it would catch evade it, or those it misses grow."""
    label = (rng.random(rows) < rate).astype(int)
    signal = 3.5 * label + rng.normal(size=rows)
    evades = (label == 1) & (signal > 3.05) & (rng.random(rows) < evading)
    signal[evades] = rng.uniform(2.5, 3, evades.sum())
    amount = rng.lognormal(4, 1, rows) * np.where((label == 1) & (signal < 3.05), dearer, 1)
    score = expit(logit(rate) + 3.5 * signal - 3.5**2 / 2)
    return pd.DataFrame({"x": signal, "amount": amount, "score": score, "label": label})


class Book(NamedTuple):
    draw: object
    rows: int
    params: dict
    fault: dict | None = None
    named_by: tuple = ()
    """The measure that must name the fault, and its subject."""


EXPOSED, POOLED = {"exposure_column": "years"}, {"grade_column": "pool", "amount_column": "amount"}
AT_CUT = {"decision_threshold": expit(logit(0.001) + 3.5 * 1.3), "amount_column": "amount"}
AT_ONE_PERCENT = AT_CUT | {"decision_threshold": expit(logit(0.01) + 3.5 * 1.3)}
SOUND = {
    "Claim counts": Book(tariff, 20_000, EXPOSED),
    "Claim costs": Book(claim_costs, 20_000, EXPOSED),
    "Valuations": Book(valuations, 2_000, {}),
    "LGDs": Book(losses, 2_000, POOLED),
    "Fraud at 0.1%": Book(fraud, 100_000, AT_CUT),
}
FAULTS = {
    "A valuation's typical error goes from 4% to 10%": Book(
        valuations, 300, {}, {"error": 0.125}, ("error_ratio", "errors")
    ),
    "A frequency loses half its lift": Book(
        tariff, 30_000, EXPOSED, {"kept": 0.5}, ("calibration_slope", "calibration")
    ),
    "A pure premium loses half its lift": Book(
        claim_costs, 100_000, EXPOSED, {"kept": 0.5}, ("calibration_slope", "calibration")
    ),
    "One LGD pool loses 1.8 times its estimate": Book(
        losses, 4_000, POOLED, {"worse": 1.8}, ("pool_actual_over_predicted", "pool B")
    ),
    "Fraud at 1%: recall falls from 67% to 47%": Book(
        partial(fraud, rate=0.01),
        120_000,
        AT_ONE_PERCENT,
        {"evading": 0.3},
        ("missed_events_ratio", "cut"),
    ),
    "Fraud at 1%: what is missed is 3 times as large": Book(
        partial(fraud, rate=0.01),
        60_000,
        AT_ONE_PERCENT,
        {"dearer": 3},
        ("missed_amount_ratio", "cut"),
    ),
}
COVERED = (
    *("error_ratio", "calibration_slope", "calibration_slope_change", "actual_over_predicted"),
    *("pool_actual_over_predicted", "missed_events_ratio", "missed_amount_ratio"),
)


def run(rng, book):
    """Inflation, weights, dates and segments each come or not at random."""
    tables = [book.draw(rng, book.rows), book.draw(rng, book.rows, **(book.fault or {}))]
    params, (inflated, weighted, dated, segmented) = dict(book.params), rng.random(4) < 0.3
    if inflated:
        money = (
            ["amount"] if "amount" in tables[1] else ["score", "label"] * (book.draw is not tariff)
        )
        tables[1][money] *= 1.08
    for frame in tables:
        if weighted:
            frame["w"] = rng.uniform(0.5, 2, book.rows)
        if dated:
            frame["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(
                rng.integers(0, 365, book.rows), "D"
            )
        if segmented:
            frame["region"], params["segments"] = rng.integers(0, 3, book.rows), ["region"]
    fields = [{"name": name, "role": ROLES.get(name, "non_predictor")} for name in tables[1]]
    schema = {"type": "record", "name": "rows", "fields": fields}
    result = monitors.run(*tables, schema, params=params, workers=1)
    assert not result["executionErrors"], result["executionErrors"]
    return result


def sound(runs):
    table("Sound model", "Rows", "Warns or fails", "Intervals that cover")
    for number, (name, book) in enumerate(SOUND.items()):
        raised, covers = [], defaultdict(list)
        for seed in range(runs):
            result = run(np.random.default_rng([number, seed]), book)
            raised.append(result["status"] in RAISED)
            for found in result["findings"]:
                if found["measure"] in COVERED:
                    covers[found["measure"]].append(
                        (found["low"] or 0) <= 1 <= (found["high"] or np.inf)
                    )
        shares = (
            f"`{measure}` {np.mean(each):.1%} of {len(each)}" for measure, each in covers.items()
        )
        row(name, f"{book.rows:,}", np.mean(raised), ", ".join(sorted(shares)))


def faults(runs):
    table("Fault", "Rows", "Measure", "Named", "The run fails")
    for number, (name, book) in enumerate(FAULTS.items()):
        named, failed = [], []
        for seed in range(runs // 4):
            result = run(np.random.default_rng([100 + number, seed]), book)
            raised = [
                (f["measure"], f["subject"]) for f in result["findings"] if f["status"] in RAISED
            ]
            named.append(book.named_by in raised)
            failed.append(result["status"] == "fail")
        row(name, f"{book.rows:,}", f"`{book.named_by[0]}`", np.mean(named), np.mean(failed))


def main():
    parts = {"sound": sound, "faults": faults}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument(
        "--runs", type=int, default=240, help="of a sound model; a fault gets a quarter"
    )
    given = parser.parse_args()
    for name, simulate in parts.items():
        if given.only in (None, name):
            simulate(given.runs)


if __name__ == "__main__":
    main()
