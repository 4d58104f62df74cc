"""Performance before the labels, held against the labels that were withheld."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

from benchmarks.populations import Portfolio, applicants, events, loans
from tests.monitors.cases import finding, findings


def weakly_scored(rng, rows, b_mean=0.0, a_spread=1.0):
    """The score knows `a`, but the outcome follows `b` as well."""
    frame = applicants(rng, rows).assign(
        a=rng.normal(0, a_spread, rows), b=rng.normal(b_mean, 1, rows)
    )
    return frame.assign(
        score=expit(-1.2 + frame.a), label=events(rng, expit(-1.5 + 1.2 * frame.a + frame.b))
    )


def priced(rng, rows, b_mean=0.0):
    """Errors grow with `b`."""
    frame = (
        applicants(rng, rows).assign(b=rng.normal(b_mean, 1, rows)).drop(columns=["sex", "race"])
    )
    score = 100 + 10 * frame.a
    return frame.assign(score=score, label=rng.normal(score, 3 * np.exp(0.4 * frame.b)))


def unlabelled(baseline, sample, baseline_is=None, **options):
    return Portfolio(baseline, sample.assign(label=np.nan), **options).run(baseline_is=baseline_is)


def realised(rows):
    pair = rows.label, rows.score >= 0.3
    found = {
        name: getattr(metrics, f"{name}_score")(*pair)
        for name in ("accuracy", "precision", "recall")
    }
    auc = metrics.roc_auc_score(rows.label, rows.score)
    return found | {
        "auc": auc,
        "f1_score": metrics.f1_score(*pair),
        "event_rate": rows.label.mean(),
    }


@pytest.mark.parametrize("rows", [6_000, 60_000])
def test_estimates_follow_a_shift_in_a_feature_that_the_score_misses(rows):
    rng = np.random.default_rng(0)
    baseline, sample = weakly_scored(rng, rows), weakly_scored(rng, rows, b_mean=0.8)
    result = unlabelled(baseline, sample)
    estimates = result["estimated_performance"]
    for name, truth in realised(sample).items():
        assert estimates[name]["value"] == pytest.approx(truth, abs=0.025)
        assert 0.005 < estimates[name]["high"] - estimates[name]["low"] < 0.08
    assert sample.label.mean() - baseline.label.mean() > 0.1
    assert (estimates["n"], result["performance_status"], result["auc"]) == (
        rows,
        "not_assessed",
        -99,
    )


def test_a_regressions_errors_are_estimated_and_a_rise_warns():
    rng = np.random.default_rng(1)
    baseline, sample = priced(rng, 8_000), priced(rng, 8_000, b_mean=1)
    result, errors = unlabelled(baseline, sample, params={}), (sample.label - sample.score).abs()
    assert result["estimated_performance"]["mae"]["value"] == pytest.approx(errors.mean(), rel=0.05)
    assert result["estimated_performance"]["rmse"]["value"] == pytest.approx(
        (errors**2).mean() ** 0.5, rel=0.07
    )
    assert "estimated" in finding(result, measure="estimated_error_ratio", status="warn")["message"]


def test_an_estimated_fall_warns_and_a_sound_estimate_is_no_finding():
    rng = np.random.default_rng(2)
    baseline = weakly_scored(rng, 8_000)
    narrow = unlabelled(baseline, weakly_scored(rng, 8_000, a_spread=0.4))
    assert finding(narrow, measure="estimated_auc_drop")["status"] == "warn"
    assert not findings(
        unlabelled(baseline, weakly_scored(rng, 8_000)), measure="estimated_auc_drop"
    )


def test_each_period_gets_its_own_estimate_from_the_mature_rows_too():
    rng = np.random.default_rng(3)
    baseline, old, new, moved = (weakly_scored(rng, 5_000, mean) for mean in (0, 0, 0, 1))
    months = [
        rows.assign(day=f"2026-0{month}-15") for month, rows in ((1, old), (5, new), (6, moved))
    ]
    result = Portfolio(baseline.drop(columns="label"), pd.concat(months)).run(
        roles={"day": {"role": "prediction_date"}}, outcome_window="3m", period="month"
    )
    periods = result["estimated_performance"]["periods"]
    assert [period["period"] for period in periods] == ["2026-05-01", "2026-06-01"]
    rates = [period["event_rate"]["value"] for period in periods]
    assert rates == pytest.approx([new.label.mean(), moved.label.mean()], abs=0.03)


@pytest.mark.parametrize("cause", ["hardly cover", "training data"])
def test_nothing_is_estimated_beyond_the_reference_or_from_training_rows(cause):
    rng = np.random.default_rng(4)
    baseline, sample = loans(rng, 5_000), loans(rng, 5_000)
    if cause == "training data":
        baseline = baseline.assign(score=0.7 * baseline.label + 0.25 * baseline.score)
    else:
        sample = sample.assign(income=sample.income * 200)
    result = unlabelled(baseline, sample, baseline_is="training" if "training" in cause else None)
    assert "estimated_performance" not in result
    assert cause in finding(result, subject="estimate", status="not_assessed")["message"]


@pytest.mark.parametrize("is_the_population", [True, False])
def test_a_drop_is_split_into_the_population_and_the_rest(is_the_population):
    rng = np.random.default_rng(5)
    baseline, sample = (
        weakly_scored(rng, 15_000),
        weakly_scored(rng, 15_000, a_spread=0.5 if is_the_population else 1),
    )
    if not is_the_population:
        sample["label"] = np.where(
            sample.index % 5 < 2, rng.permutation(sample.label), sample.label
        )
    split = Portfolio(baseline, sample).run()["performance_drop"]
    drop = realised(baseline)["auc"] - realised(sample)["auc"]
    parts = [split[part]["value"] for part in ("explained", "unexplained")]
    assert sum(parts) == pytest.approx(drop, abs=2e-4)
    assert parts[is_the_population] == pytest.approx(0, abs=0.02)
    assert drop > 0.08


def test_a_run_with_all_its_labels_and_no_drop_has_neither_key():
    rng = np.random.default_rng(6)
    result = Portfolio(loans(rng, 9_000), loans(rng, 9_000)).run()
    assert not {"estimated_performance", "performance_drop"} & result.keys()
