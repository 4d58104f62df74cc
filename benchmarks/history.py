"""How often faults in time are found and dated: `python -m benchmarks.history`."""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from scipy.special import expit

import monitors
from benchmarks import portfolio
from benchmarks.portfolio import generator

FIRST_DAY = np.datetime64("2024-01-01")
TWO_YEARS, TWENTY_MONTHS, QUARTER = 731, 609, 91
BASELINE_ROWS = 10_000


def draw(rng, rows):
    return portfolio.draw(rng, rows, numerical=8, categorical=4)


def dated(rng, rows, n_days):
    return draw(rng, rows).assign(day=FIRST_DAY + rng.integers(n_days, size=rows))


def monitor(baseline, sample, **params):
    schema = portfolio.schema(sample.head().astype({"day": str}))
    for column in schema["fields"]:
        if column["name"] == "account":
            column["role"] = "identifier"
    result = monitors.run(baseline, sample, schema, params=portfolio.PARAMS | params, workers=1)
    assert not result["executionErrors"]
    return result


def panel(rng, n_accounts, first_account=0):
    """The same accounts in each of 24 months. Only one predictor of the score moves."""
    accounts = draw(rng, n_accounts).assign(account=first_account + np.arange(n_accounts))
    rows = accounts.loc[accounts.index.repeat(24)].reset_index(drop=True)
    months = FIRST_DAY.astype("datetime64[M]") + np.tile(np.arange(24), n_accounts)
    rows["x0"] = 0.95 * rows.x0 + np.sqrt(1 - 0.95**2) * rng.normal(size=len(rows))
    rows = portfolio.scored(rng, rows).assign(day=months.astype("datetime64[D]"))
    luck = rng.random(n_accounts).repeat(24)
    return rows.assign(label=(luck < rows.probability).astype(int))


def young_labels_zeroed(rows, first_young="2025-01-01"):
    return rows.assign(label=rows.label.mask(rows.day >= first_young, 0))


def sound(rng, rows, n_days=TWO_YEARS):
    return draw(rng, BASELINE_ROWS), dated(rng, rows, n_days)


def thin_end(rng):
    return sound(rng, 24_000, TWO_YEARS - 30)


def late_labels(rng):
    baseline, sample = sound(rng, 24_000)
    return baseline, young_labels_zeroed(sample)


SOUND = {
    "100 rows a month": (partial(sound, rows=2_400), {"period": "month"}),
    "1,000 rows a month": (partial(sound, rows=24_000), {}),
    "A last month of one day": (thin_end, {}),
    "A panel of 1,000 accounts": (lambda rng: (panel(rng, 1_000), panel(rng, 1_000, 1_000)), {}),
    "A year of young labels, and its window": (late_labels, {"outcome_window": "12m"}),
}


def dead_feed(rng, rows):
    return rows.assign(x4=np.nan)


def constant_feed(rng, rows):
    return rows.assign(x4=0.0)


def score_shift(rng, rows):
    return portfolio.scored(rng, rows.assign(x0=rows.x0 + 1))


def doubled_odds(rng, rows):
    """Twice the events: for a rate of a fifth, that takes four times the odds."""
    return rows.assign(label=1 * (rng.random(len(rows)) < expit(portfolio.log_odds(rows) + 1.4)))


def fairness_gap(rng, rows):
    is_refused = (rows.sex == "Female") & (rng.random(len(rows)) < 0.45)
    return rows.assign(score=rows.score.mask(is_refused, 1))


@dataclass(frozen=True)
class Planted:
    plant: Callable
    finding: str
    first: str = "2025-08-01"
    last: str = "2099-01-01"
    n_days: int = TWENTY_MONTHS
    rows: int = 20_000
    status: str = "fail"
    params: dict = field(default_factory=dict)


MISSING, PSI = "data_quality/missing_change/x4", "stability/psi/"
EVENTS = "performance/observed_over_expected/calibration"
GAP = "bias/selection_rate_ratio/sex=Female | sex=Male"
LAST_WEEK = {"first": "2024-03-25", "n_days": QUARTER, "rows": 13_000}
FAULTS = {
    "Last of 20 months: a feed of missing values": Planted(dead_feed, MISSING),
    "Last of 20 months: a constant feed": Planted(constant_feed, PSI + "x4"),
    "Last of 20 months: a shift of the score": Planted(score_shift, PSI + "probability"),
    "Last of 20 months: doubled events": Planted(doubled_odds, EVENTS),
    "Last of 20 months: a selection ratio of 0.55": Planted(fairness_gap, GAP),
    "Last week of a quarter: a feed of missing values": Planted(dead_feed, MISSING, **LAST_WEEK),
    "Last week of a quarter: a shift of the score": Planted(
        score_shift, PSI + "probability", **LAST_WEEK
    ),
    "The same by month": Planted(
        score_shift, PSI + "probability", **LAST_WEEK, params={"period": "month"}
    ),
    "Last 5 of 20 months, and one day: doubled events": Planted(
        doubled_odds, EVENTS, "2025-04-01", n_days=TWENTY_MONTHS + 1
    ),
    "Last 2 mature months: doubled events": Planted(
        doubled_odds, EVENTS, "2024-07-01", params={"outcome_window": "12m"}
    ),
    "Months 7 to 9: a constant feed, which must warn": Planted(
        constant_feed, PSI + "x4", "2024-07-01", "2024-09-30", status="warn"
    ),
    "A year of young labels without a window, which are named": Planted(
        lambda rng, rows: rows.assign(label=0),
        "performance/late_event_rate_ratio/labels",
        "2024-09-01",
        status="warn",
    ),
}


def is_alarmed(name, run):
    tables, params = SOUND[name]
    return monitor(*tables(generator(name, run)), **params)["status"] in ("fail", "warn")


def with_fault(rng, fault):
    baseline, sample = sound(rng, fault.rows, fault.n_days)
    is_hit = sample.day.between(fault.first, fault.last)
    sample = pd.concat([sample[~is_hit], fault.plant(rng, sample[is_hit])])
    if "outcome_window" in fault.params:
        sample = young_labels_zeroed(sample, "2024-09-01")
    return monitor(baseline, sample, **fault.params)


def found_and_dated(name, run):
    fault = FAULTS[name]
    result = with_fault(generator(name, run), fault)
    finding = next((f for f in result["findings"] if f["id"] == fault.finding), None)
    if not finding or finding["status"] != fault.status:
        return False, False
    starts = [period["period"] for period in result["periods"]]
    onset = np.searchsorted(starts, fault.first, "right") - 1
    return True, finding["since"] in starts[onset - 1 : onset + 2]


def cost(rows=1_000_000):
    """The least CPU time of three runs each, on the 30 predictors of the other timings."""
    rng = generator("cost", 0)
    frames = portfolio.draw(rng, rows), portfolio.draw(rng, rows, days=TWO_YEARS - 1)
    times = [[], []]
    for _ in range(3):
        for spent, frame in zip(times, frames, strict=True):
            start = time.process_time()
            monitors.run(*frames, portfolio.schema(frame), params=portfolio.PARAMS, workers=1)
            spent.append(time.process_time() - start)
    plain, by_month = map(min, times)
    print(f"Without dates {plain:.2f} s, with {by_month:.2f} s: {by_month / plain:.2f} times.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--cost", action="store_true", help="Time a million rows instead.")
    given = parser.parse_args()
    if given.cost:
        cost()
        return
    with ProcessPoolExecutor(given.workers, mp_context=get_context("spawn")) as pool:
        print("| Nothing wrong in 24 months | Runs | Warns or fails |\n|---|---|---|")
        for name in SOUND:
            share = np.mean(list(pool.map(partial(is_alarmed, name), range(given.runs))))
            print(f"| {name} | {given.runs} | {share:.1%} |", flush=True)
        print("\n| Planted fault | Runs | Found | And dated within one period |\n|---|---|---|---|")
        for name in FAULTS:
            runs = range(given.runs // 2)
            found, placed = np.mean(list(pool.map(partial(found_and_dated, name), runs)), axis=0)
            print(f"| {name} | {len(runs)} | {found:.0%} | {placed:.0%} |", flush=True)


if __name__ == "__main__":
    main()
