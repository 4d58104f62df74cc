"""Models that log only their predicted class."""

import numpy as np
import pytest
from sklearn.metrics import recall_score

from benchmarks.populations import (
    FAULTS,
    NO_CUT,
    Portfolio,
    decisions,
    loans,
    panel,
    riskier,
)
from tests.monitors.cases import finding


@pytest.fixture
def rng():
    return np.random.default_rng(21)


def cut(rows, at=0.3):
    return rows.assign(score=(rows.score >= at).astype(int))


def share_finding(baseline, sample):
    return finding(Portfolio(baseline, sample, NO_CUT).run(), measure="label_share_ratio")


def test_events_that_multiply_in_every_class_are_seen_though_the_auc_holds(rng):
    baseline, sample = decisions(rng, 20_000), decisions(rng, 60_000)
    sample = sample[(sample.label == 1) | (rng.random(len(sample)) < 1 / 3)]
    result = Portfolio(baseline, sample, NO_CUT).run()
    expected = sample.score.map(baseline.groupby("score").label.mean()).mean()
    found = finding(result, measure="label_share_ratio")
    assert found["value"] == pytest.approx(sample.label.mean() / expected, abs=1e-4)
    assert finding(result, measure="auc_drop_from_baseline")["status"] == "pass"
    assert result["performance_status"] == found["status"] == "warn"


def test_a_riskier_population_a_new_cut_or_an_overfitted_baseline_is_no_change(rng):
    baseline, sample = loans(rng, 20_000), loans(rng, 20_000)
    worse = riskier(rng, sample, 0.5)
    assert worse.label.mean() > 1.25 * baseline.label.mean()
    for before, now in (
        (cut(baseline), cut(worse)),
        (cut(baseline), cut(sample, 0.1)),
        (baseline.assign(score=baseline.label), cut(sample, 0.5)),
    ):
        assert share_finding(before, now)["status"] == "pass"


def test_repeated_accounts_widen_the_interval(rng):
    tables = [cut(panel(rng, 6_000)) for _ in "bs"]
    by_account = share_finding(*tables)
    by_row = share_finding(*(rows.drop(columns="account") for rows in tables))
    assert by_account["n"] == pytest.approx(500, rel=0.1)
    assert by_account["high"] - by_account["low"] > 3 * (by_row["high"] - by_row["low"])


def test_the_drop_in_a_class_s_recall_equals_scikit_learn_s(rng):
    portfolio = FAULTS["A 3% class is no longer found"][0](rng, 5_000)
    before, now = (
        recall_score(rows.label, rows.score, labels=["fraud"], average="macro")
        for rows in (portfolio.baseline, portfolio.sample)
    )
    found = finding(portfolio.run(), measure="recall_drop_from_baseline", subject="label fraud")
    assert found["value"] == pytest.approx(before - now, abs=1e-4)
