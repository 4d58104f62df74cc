"""Prices, losses and fraud: each measure against scikit-learn, SciPy or plain masks."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn import metrics

import monitors
from monitors.report import render_report
from riskmon_core.errors import InputError
from tests.monitors.cases import finding, run
from tests.report.pages import Page

ASIDE = {"role": "non_predictor"}
COUNTS = {"label": {"dataClass": "numerical"}}
EXPOSED = {"exposure_column": "years"}


def policies(rows=6000, seed=0, slope=1.0, shortest=0.2):
    """The score is claims a year, and the label the claims in the policy's own time."""
    rng = np.random.default_rng(seed)
    x, years = rng.normal(size=rows), rng.uniform(shortest, 1, rows)
    claims = rng.poisson(years * 0.4 * np.exp(0.6 * slope * x - 0.18 * slope**2))
    score = 0.4 * np.exp(0.6 * x - 0.18)
    return pd.DataFrame({"x": x, "years": years, "score": score, "label": claims})


def run_policies(baseline, sample, params=None):
    return run(baseline, sample, EXPOSED | (params or {}), years=ASIDE, rival=ASIDE, **COUNTS)


def payments(rows=30_000, seed=0, evading=0.0, rate=0.02):
    rng = np.random.default_rng(seed)
    label = (rng.random(rows) < rate).astype(int)
    signal = 3 * label + rng.normal(size=rows)
    evades = (label == 1) & (signal > 2.3) & (rng.random(rows) < evading)
    signal = np.where(evades, rng.uniform(1.8, 2.25, rows), signal)
    score = expit(logit(rate) + 3 * signal - 4.5)
    return pd.DataFrame({"paid": rng.lognormal(4, 0.7, rows), "score": score, "label": label})


def gini_by_sorting(rows, column):
    rows = rows.sort_values(column)
    x, y = (np.append(0, rows[name].cumsum() / rows[name].sum()) for name in ("years", "label"))
    return 1 - metrics.auc(x, y) * 2


def test_shorter_policies_are_no_fault_and_lift_is_by_exposure():
    baseline, sample = policies(shortest=0.9), policies(seed=1, shortest=0.05)
    result = run_policies(baseline, sample)
    level = sample.label.sum() / (sample.score * sample.years).sum()
    assert finding(result, measure="actual_over_predicted")["value"] == pytest.approx(level)
    lift = result["lift"]
    assert [band["share"] for band in lift["bands"]] == pytest.approx([0.1] * 10, abs=1e-3)
    dearest = sample.nlargest(lift["bands"][-1]["rows"], "score")
    assert lift["bands"][-1]["actual"] == pytest.approx(
        dearest.label.sum() / dearest.years.sum(), 1e-5
    )
    assert result["gini"] == pytest.approx(gini_by_sorting(sample, "score"), abs=1e-4)
    assert lift["reference"]["gini"] == pytest.approx(gini_by_sorting(baseline, "score"), abs=1e-4)
    assert Page(render_report(result)).rows("performance", "Mean Poisson deviance")


@pytest.mark.parametrize(
    ("power", "label"),
    [
        (0, lambda rows: rows.x),
        (1, lambda rows: rows.label * 1.0),
        (1.5, lambda rows: rows.label * 1000.0),
        (2, lambda rows: rows.label + 0.5),
    ],
)
def test_the_deviance_suits_the_label_and_equals_scikit_learns(power, label):
    rows = policies(300).assign(label=label)
    lift = run_policies(rows, rows)["lift"]
    wanted = metrics.mean_tweedie_deviance(
        rows.label / rows.years, rows.score, sample_weight=rows.years, power=power
    )
    assert (lift["deviance_power"], lift["model"]["deviance"]) == (
        power,
        pytest.approx(wanted, 1e-5),
    )


def test_no_band_of_the_lift_rests_on_a_few_rows():
    rows = policies(23)
    assert min(band["rows"] for band in run_policies(rows, rows)["lift"]["bands"]) >= 5


def test_double_lift_sides_with_the_challenger_that_is_right():
    rows = policies(slope=0.2).assign(rival=lambda rows: 0.4 * np.exp(0.12 * rows.x))
    result = run_policies(rows, rows, {"challenger_column": "rival"})
    lift = result["double_lift"]
    for band in (lift["bands"][0], lift["bands"][-1]):
        assert band["low"] < band["challenger"] < band["high"]
        assert not band["low"] < band["predicted"] < band["high"]
    assert lift["reference"]["deviance"] < lift["model"]["deviance"]
    assert Page(render_report(result)).rows("challenger", "10")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"years": lambda rows: rows.years - 0.3}, "negative or infinite exposures"),
        ({"years": "a year"}, "as exposures: 300 of its 300 cells hold text"),
        ({"years": lambda rows: rows.years * (rows.label != 1)}, "an exposure of 0 in 'years'"),
        ({"years": lambda rows: rows.years * 365}, "check the units"),
        ({"paid": "much"}, "as amounts: 300 of its 300 cells hold text"),
        ({"paid": -5.0}, "mostly not above zero"),
    ],
)
def test_a_bad_exposure_or_amount_is_named(change, cause):
    rows = policies(300).assign(paid=1.0).assign(**change)
    with pytest.raises(InputError, match=cause):
        run_policies(rows, rows, {"amount_column": "paid"})


def test_rows_without_an_exposure_are_counted():
    rows = policies(300)
    result = run_policies(rows, rows.assign(years=rows.years.mask(rows.index < 60)))
    assert finding(result, measure="left_out_share", subject="years")["value"] == 0.2


def test_counts_up_to_two_are_a_regression_but_a_third_class_is_not():
    rows = policies().assign(score=lambda rows: rows.score / 8).drop(columns="years")
    rows["label"] = np.random.default_rng(0).poisson(rows.score).clip(0, 2)
    result = monitors.run(rows, rows, label="label", score="score", workers=1)
    assert result["r2_score"] == pytest.approx(metrics.r2_score(rows.label, rows.score), abs=1e-4)
    undecided = rows.assign(label=rows.label.mask(rows.index % 40 == 0, 2))
    with pytest.raises(InputError, match="3 classes"):
        monitors.run(undecided, undecided, label="label", score="score", workers=1)


def test_rare_events_get_scikit_learns_precision_and_recall():
    rows = payments(5000).round({"score": 3}).assign(w=lambda rows: rows.paid)
    result = run(rows)
    arguments = {"y_true": rows.label, "y_score": rows.score, "sample_weight": rows.w}
    wanted = metrics.average_precision_score(**arguments)
    assert result["average_precision"] == pytest.approx(wanted, abs=1e-4)
    precision, recall, _ = metrics.precision_recall_curve(**arguments)
    assert len(result["precision_recall"]) > 10
    for point in result["precision_recall"]:
        assert np.hypot(recall - point["recall"], precision - point["precision"]).min() < 1e-4
    assert "average_precision" not in run(payments(500, rate=0.3))
