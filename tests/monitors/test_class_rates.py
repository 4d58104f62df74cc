"""Models that log only their predicted class."""

import numpy as np
import pandas as pd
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
from tests.monitors.cases import finding, run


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


def approved_only(rows):
    return rows.assign(label=rows.label.where(rows.score == 0))


def test_the_approved_rows_events_are_held_against_the_baseline_s_approved_rows(rng):
    baseline, sample = cut(loans(rng, 20_000)), cut(loans(rng, 20_000))
    # So many that they reach the rate of all the baseline's rows, the declined ones included.
    before = baseline.label[baseline.score == 0].mean()
    sample["label"] = (rng.random(len(sample)) < baseline.label.mean()).astype(int)
    sample = approved_only(sample)
    found = share_finding(baseline, sample)
    assert found["value"] == pytest.approx(sample.label.mean() / before, abs=1e-4)
    assert found["status"] == "warn"


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_baseline_with_labels_for_approved_rows_only_raises_nothing(n_classes, rng):
    def table():
        x = rng.normal(size=(10_000, n_classes)) * 1.5 - 2
        x[:, 0] = 0
        label = (x + rng.gumbel(size=x.shape)).argmax(axis=1)
        return pd.DataFrame({"x": x[:, 1], "score": x.argmax(axis=1), "label": label})

    result = run(approved_only(table()), table(), label={"type": "int", "dataClass": "categorical"})
    assert result["performance_status"] == "pass"
    assert not [found for found in result["findings"] if "drop_from" in found["measure"]]
