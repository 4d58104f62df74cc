"""A sample that ends before its run does."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import monitors

PARAMS = {"decision_threshold": 0.3, "favourable_label": 0}


def book(days, seed, n=12_000):
    rng = np.random.default_rng(seed)
    score = expit((x := rng.normal(size=n)) * 1.5 - 1)
    return pd.DataFrame(
        {
            "day": rng.choice(days, n),
            "x": x,
            "sex": rng.choice(["f", "m"], n),
            "score": score,
            "label": (rng.random(n) < score).astype(int),
        }
    )


DAILY = pd.date_range("2025-01-01", "2025-12-31")
QUARTERLY = pd.date_range("2025-01-01", "2025-12-31", freq="QE")


@pytest.mark.parametrize(
    ("days", "last", "as_of", "window", "status", "is_asked"),
    [
        (DAILY, "24m", "2026-01-30", None, "pass", False),
        (DAILY, "24m", "2026-01-31", None, "inconclusive", True),
        (DAILY, "24m", "2026-01-31", "6m", "inconclusive", True),
        (DAILY, "24m", "2026-06-30", "6m", "pass", False),  # a cohort that has just matured
        (DAILY, "24m", "2026-07-31", "6m", "inconclusive", True),
        (QUARTERLY, "24m", "2026-02-28", None, "pass", False),
        (QUARTERLY, "24m", "2026-03-31", None, "inconclusive", True),
        (DAILY, None, "2026-03-31", "6m", "pass", False),
        (DAILY, None, "2026-12-31", "6m", "pass", True),
    ],
)
def test_a_feed_that_died_does_not_pass(tmp_path, days, last, as_of, window, status, is_asked):
    book(days, 1).to_parquet(file := tmp_path / "sample.parquet")
    result = monitors.run(
        book(DAILY, 0).drop(columns="day"),
        {"path": str(file), "last": last},
        label="label",
        score="score",
        protected=["sex"],
        date="day",
        params=PARAMS | {"as_of": as_of, "outcome_window": window},
    )
    assert result["status"] == status
    assert ("as_of" in [each["parameter"] for each in result["questions"]]) == is_asked
