"""Write 18 months of the synthetic portfolio to a folder: `python -m test_data.make_history DIR`.

The story: the income feed was down in June and July 2025, and card utilisation has been higher
since November 2025. A default takes up to a year to show, and loans are coded good until it does.
With --points, the score is a scorecard's points in place of a probability, and loans.csv holds
both tables, as a warehouse's extract would.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier

from test_data.make_test_data import HERE, THRESHOLD, applicants, model_input

ROWS_A_MONTH, AS_OF = 5_000, np.datetime64("2026-06-30")
OUTAGE, DRIFT_FROM = ("2025-06", "2025-07"), "2025-11"
PARAMS = f"""model_name: Synthetic credit portfolio
decision_threshold: {THRESHOLD}
favourable_label: 0
outcome_window: 12m
as_of: {AS_OF}
"""


def one_month(rng, model, month):
    first, after = (np.datetime64(month + step, "D") for step in (0, 1))
    rows = applicants(rng, ROWS_A_MONTH, 0.6 * (str(month) >= DRIFT_FROM))
    if str(month) in OUTAGE:
        rows["income"] = np.nan
    days = first + np.sort(rng.integers((after - first).astype(int), size=len(rows)))
    has_shown = days + rng.integers(30, 365, len(rows)) <= AS_OF
    return rows.drop(columns="sex").assign(
        decided_on=days,
        defaulted=rows.defaulted * has_shown,
        probability=model.predict_proba(model_input(rows), thread_count=1)[:, 1].round(4),
    )


def as_points(rows):
    """600 points are even odds, and 20 more double the odds of no default."""
    odds = (1 - rows.probability) / rows.probability
    points = (600 + 20 * np.log2(odds)).round().astype(int)
    return rows.drop(columns="probability").assign(points=points)


def main(folder, points):
    rng, model = np.random.default_rng(18), CatBoostClassifier().load_model(HERE / "model.cbm")
    folder.mkdir(parents=True, exist_ok=True)
    tables = {}
    for name, first, n_months in (("baseline", "2024-01", 6), ("sample", "2025-01", 18)):
        months = np.datetime64(first) + np.arange(n_months)
        rows = pd.concat(one_month(rng, model, month) for month in months)
        tables[name] = as_points(rows) if points else rows
        tables[name].to_csv(folder / f"{name}.csv", index=False)
    if points:
        rows = pd.concat(
            [tables["baseline"].assign(use="dev"), tables["sample"].assign(use="live")]
        )
        rows["written_off"] = rows.defaulted * rng.gamma(2, 3000, len(rows)).round()
        rows.to_csv(folder / "loans.csv", index=False)
    else:
        (folder / "params.yaml").write_text(PARAMS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--points", action="store_true")
    main(**vars(parser.parse_args()))
