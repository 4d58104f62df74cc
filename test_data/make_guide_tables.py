"""Write the tables of docs/guide.md to a folder: `python -m test_data.make_guide_tables DIR`.

All are synthetic. In losses.csv, unsecured loans now lose 1.8 times their estimate. The grades,
the inferred race and the logged reasons have no fault.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, Pool

from test_data import make_history
from test_data.make_test_data import CATEGORICAL, FEATURES, HERE, THRESHOLD, model_input

POOL_LGDS = {"mortgage": 0.15, "car": 0.3, "unsecured": 0.45}


def rated(rng, rows):
    grade = pd.cut(rows.probability, [0, 0.05, 0.1, 0.2, 0.4, 1], labels=list("ABCDE"))
    rows = make_history.as_points(rows.drop(columns=["application_id", "prediction"]))
    return rows.assign(grade=grade, vendor_score=rows.points + rng.integers(-30, 31, len(rows)))


def losses(rng, unsecured_factor, n=3_000):
    pool = pd.Series(rng.choice(list(POOL_LGDS), n))
    loan_to_value = rng.uniform(0.7, 1.1, n).round(2)
    estimate = (pool.map(POOL_LGDS) * loan_to_value / 0.9).round(3)
    mean = estimate * np.where(pool == "unsecured", unsecured_factor, 1)
    return pd.DataFrame(
        {
            "pool": pool,
            "loan_to_value": loan_to_value,
            "balance": rng.gamma(2, 8_000, n).round(),
            "estimated_lgd": estimate,
            "realised_lgd": rng.beta(2 * mean, 2 * (1 - mean)).round(3),
        }
    )


def with_race_and_reasons(rng, rows):
    model = CatBoostClassifier().load_model(HERE / "model.cbm")
    pool = Pool(model_input(rows), cat_features=CATEGORICAL)
    costs = model.get_feature_importance(pool, type="ShapValues", thread_count=1)[:, :-1]
    reasons = np.array(FEATURES)[np.argsort(-costs)[:, :2]]
    reasons[rows.probability < THRESHOLD] = ""
    race = rng.dirichlet([0.3, 0.1, 0.1], len(rows)).round(3)
    rows = rows.copy()
    rows[["p_white", "p_black", "p_other"]] = race
    rows[["reason_1", "reason_2"]] = reasons
    return rows


def extract(baseline, sample):
    return pd.concat([baseline.assign(use="dev"), sample.assign(use="live")])


def main(folder):
    rng = np.random.default_rng(6)
    make_history.main(folder / "cards", points=True)
    for name in ("baseline.csv", "sample.csv", "model.cbm", "job.json"):
        shutil.copy(HERE / name, folder)
    baseline, sample = (pd.read_csv(HERE / f"{name}.csv") for name in ("baseline", "sample"))
    tables = {
        "rated": extract(rated(rng, baseline), rated(rng, sample)),
        "losses": extract(losses(rng, 1), losses(rng, 1.8)),
        "applications": with_race_and_reasons(rng, sample),
    }
    for name, rows in tables.items():
        rows.to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
