"""Prices, losses and fraud: each measure against scikit-learn, SciPy or plain masks."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics

import monitors
from monitors.report import render_report
from riskmon_core.errors import InputError
from tests.monitors.cases import finding, findings, run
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
    assert not findings(result, status="warn") + findings(result, status="fail")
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


def test_with_an_exposure_r2_is_judged_only_by_a_limit_of_ones_own():
    rows = policies(300)
    assert not findings(run_policies(rows, rows), subject="r2")
    assert (
        finding(run_policies(rows, rows, {"limits": {"r2": 0.9}}), measure="r2")["status"] == "fail"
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


def sales(error, seed=0, inflation=1.0, rows=1000):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    score = inflation * 3e5 * np.exp(0.6 * x)
    return pd.DataFrame({"x": x, "score": score, "label": score * rng.lognormal(0, error, rows)})


def relative_error(label, prediction, years=1.0):
    flat = label.mean() / np.mean(years) * years
    return np.abs(label - prediction).sum() / np.abs(label - flat).sum()


def test_larger_errors_fail_though_r2_hardly_moves():
    baseline, sample = sales(0.05), sales(0.1, seed=1)
    result = run(baseline, sample)
    found = finding(result, measure="error_ratio")
    before, now = (relative_error(rows.label, rows.score) for rows in (baseline, sample))
    assert (found["status"], found["value"]) == ("fail", pytest.approx(now / before, 1e-5))
    assert finding(result, measure="r2_drop_from_baseline")["status"] == "pass"


def test_inflation_raises_neither_the_error_ratio_nor_the_slope():
    plain, inflated = (run(sales(0.05), sales(0.05, 1, factor)) for factor in (1, 1.6))
    unforeseen = run(sales(0.05), sales(0.05, 1).assign(label=lambda rows: 1.6 * rows.label))
    for measure, other in (("error_ratio", inflated), ("calibration_slope", unforeseen)):
        found = finding(other, measure=measure)
        assert found["status"] == "pass"
        assert found["value"] == pytest.approx(finding(plain, measure=measure)["value"], 1e-5)


@pytest.mark.parametrize("calibration", ["exact", "relative"])
def test_the_error_ratio_is_on_row_totals_with_the_jackknifes_interval(calibration):
    rows = policies(1000).assign(label=lambda rows: rows.label // 2)
    found = finding(run_policies(rows, rows, {"calibration": calibration}), measure="error_ratio")
    totals, without_one = np.array([rows.label, rows.score * rows.years, rows.years]), []
    for label, predicted, years in (np.delete(totals, i, axis=1) for i in rows.index):
        predicted *= 1 if calibration == "exact" else label.sum() / predicted.sum()
        without_one.append(np.log(relative_error(label, predicted, years)))
    error = np.sqrt(2 * 999 * np.var(without_one))
    assert np.log(found["high"]) == pytest.approx(1.96 * error, 0.04)


def test_the_slope_and_its_interval_are_those_of_a_poisson_regression():
    rows = policies(slope=0.4)
    result = run_policies(rows, rows)
    found, design = (
        finding(result, measure="calibration_slope"),
        sm.add_constant(np.log(rows.score)),
    )
    model = sm.GLM(rows.label, design, sm.families.Poisson(), exposure=rows.years)
    wanted = model.fit(cov_type="HC0")
    ends = [wanted.params.score, *wanted.conf_int().loc["score"]]
    assert [found[key] for key in ("value", "low", "high")] == pytest.approx(ends, abs=1e-3)
    assert found["status"] == "fail"
    relative = run_policies(rows, rows, {"calibration": "relative"})
    assert finding(relative, measure="calibration_slope")["status"] == "not_assessed"
    assert finding(relative, measure="calibration_slope_change")["status"] == "pass"


def test_a_recovery_hides_no_shortfall_and_no_claims_or_a_flat_tariff_is_no_pass():
    rows = policies().assign(score=lambda rows: rows.score / 4, label=lambda rows: rows.label / 4)
    dearer = rows.assign(
        label=(1.4 * rows.label * (1 + (rows.x.abs() < 0.3))).mask(rows.index == 0, -1)
    )
    result = run_policies(rows, dearer)
    assert result["gini"] == pytest.approx(gini_by_sorting(dearer, "score"), abs=1e-4)
    assert finding(result, measure="slice_actual_over_predicted")["status"] == "warn"
    for each in (result, run_policies(rows, rows.assign(label=0.0))):
        assert finding(each, measure="actual_over_predicted")["status"] == "fail"
    assert run_policies(rows, rows.assign(score=0.1, x=0))["performance_status"] == "inconclusive"


def test_the_slope_of_signed_values_is_that_of_least_squares():
    rows = sales(0.3).assign(score=lambda rows: rows.x, label=lambda rows: rows.label / 3e5 - 1)
    wanted = stats.linregress(rows.score, rows.label).slope
    assert finding(run(rows), measure="calibration_slope")["value"] == pytest.approx(wanted, 1e-5)


def test_errors_that_grow_in_one_segment_are_found_there_and_dated():
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(3000) % 360, "D")
    baseline, sample = (
        sales(0.05, seed, rows=3000).assign(day=days, town=lambda rows: rows.x > 1)
        for seed in (0, 1)
    )
    is_late = sample.day >= "2025-07-01"
    sample["label"] = sample.label.mask(is_late & sample.town, sales(0.2, 1, rows=3000).label)
    result = run(baseline, sample, {"segments": "town"}, town=ASIDE)
    by_segment = {each["segment"]: each for each in findings(result, measure="error_ratio")}
    assert by_segment.keys() == {None, "town=True"}
    assert by_segment["town=True"]["status"] == "fail"
    assert by_segment[None]["since"] == "2025-07-01"


AT_CUT = {"decision_threshold": 0.2, "amount_column": "paid"}


def test_fraud_under_the_cut_is_named_with_recall_precision_and_money():
    baseline, sample = payments(), payments(seed=1, evading=0.4)
    result = run(baseline, sample, AT_CUT)
    found = finding(result, measure="missed_events_ratio")
    missed = sample[(sample.score < 0.2) & (sample.label == 1)]
    assert found["status"] == "warn"
    assert found["low"] < len(missed) / sample.score[sample.score < 0.2].sum() < found["high"]
    for name, metric in (
        ("recall went", metrics.recall_score),
        ("precision", metrics.precision_score),
    ):
        before, now = (metric(rows.label, rows.score >= 0.2) for rows in (baseline, sample))
        assert f"{name} from {before:.1%} to {now:.1%}" in found["message"]
    (impact,) = (each["impact"] for each in result["issues"] if found["id"] in each["findings"])
    assert impact["amount"] / impact["count"] == pytest.approx(missed.paid.mean(), 0.05)


def test_larger_sums_under_the_cut_show_in_money_alone_and_inflation_does_not():
    baseline, sample = payments(), payments(seed=1)
    is_missed = (sample.score < 0.2) & (sample.label == 1)
    for factors, status in ((1 + 3 * is_missed, "fail"), (4, "pass")):
        result = run(baseline, sample.assign(paid=sample.paid * factors), AT_CUT)
        assert finding(result, measure="missed_amount_ratio")["status"] == status
        assert finding(result, measure="missed_events_ratio")["status"] == "pass"
    blank = run(baseline, sample.assign(paid=sample.paid.mask(is_missed)), AT_CUT)
    assert finding(blank, subject="missed amount")["status"] == "not_assessed"
    assert not findings(blank, measure="missed_amount_ratio")
    assert not findings(run(baseline.head(3000)), measure="missed_events_ratio")


def defaults(worse=1.0, seed=0, rows=2000):
    rng = np.random.default_rng(seed)
    pool = rng.integers(0, 3, rows)
    score = np.array([0.05, 0.2, 0.5])[pool]
    mean = score * np.where(pool == 1, worse, 1)
    label = rng.beta(0.3 * mean, 0.3 * (1 - mean)).round(2)
    frame = pd.DataFrame({"pool": np.array(list("CBA"))[pool], "score": score, "label": label})
    return frame.assign(paid=rng.lognormal(9, 1, rows))


POOLED = {"grade_column": "pool", "amount_column": "paid"}


def test_a_regressions_pools_have_scipys_tests_and_the_one_that_is_off_is_named():
    baseline, sample = defaults(), defaults(2, seed=1)
    result = run(baseline, sample, POOLED | {"calibration": "conservative"}, pool=ASIDE)
    assert [row["grade"] for row in result["grades"]] == list("CBA")
    for row in (*result["grades"], result["backtest"]):
        rows = sample[sample.pool == row.get("grade", sample.pool)]
        wanted = stats.ttest_rel(rows.label, rows.score, alternative="greater").pvalue
        assert row["t_test_p"] == pytest.approx(wanted, 1e-4)
        shortfall = 1 - rows.paid @ rows.score / (rows.paid @ rows.label)
        assert row["loss_shortfall"] == pytest.approx(shortfall, 1e-4)
    before, now = ((stats.somersd(t.score, t.label).statistic + 1) / 2 for t in (baseline, sample))
    test = result["backtest"]
    assert [test["baseline_generalised_auc"], test["generalised_auc"]] == pytest.approx(
        [before, now], 1e-5
    )
    failed = findings(result, check="backtest", status="fail")
    assert {each["subject"] for each in failed} == {"pool B"}
    assert Page(render_report(result)).rows("backtest", "B")[0][1] == "Fail"


def test_the_generalised_auc_of_many_estimates_has_the_bootstraps_error():
    rows = defaults(rows=3000).assign(score=lambda rows: rows.score + rows.paid / 1e6)
    weaker = rows.assign(label=rows.label.mask(rows.index % 8 == 0, rows.label[::-1].to_numpy()))
    test = run(rows, weaker, POOLED, pool=ASIDE)["backtest"]

    def auc(frame):
        tau, n = stats.kendalltau(frame.score, frame.label).statistic, len(frame)
        tied_x, tied_y = ((frame[name].value_counts() ** 2).sum() for name in ("score", "label"))
        return (1 + tau * np.sqrt((n**2 - tied_y) / (n**2 - tied_x))) / 2

    assert test["generalised_auc"] == pytest.approx(auc(weaker), abs=1e-4)
    error = np.std([auc(weaker.sample(frac=1, replace=True, random_state=i)) for i in range(150)])
    z = (auc(rows) - auc(weaker)) / error
    assert -stats.norm.ppf(test["generalised_auc_change_p"]) == pytest.approx(z, 0.15)


def test_a_small_pool_joins_its_neighbour_and_one_without_a_loss_is_not_sure():
    rows = defaults(rows=300)
    rows.loc[:2, ["pool", "score"]] = "D", 0.9
    rows.loc[3:12, ["pool", "score", "label"]] = "E", 0.03, 0.0
    result = run(rows, rows, POOLED, pool=ASIDE)
    assert [row["grade"] for row in result["grades"]] == ["E", "C", "B", "A to D"]
    assert finding(result, subject="pool E")["status"] == "inconclusive"


def test_the_issue_of_a_regressions_level_has_its_pools_shortfall_in_money():
    sample = defaults(2, seed=1)
    issue = run(defaults(), sample, POOLED, pool=ASIDE)["issues"][0]
    rows = sample[sample.pool == "B"]
    assert issue["impact"]["amount"] == pytest.approx(rows.paid @ (rows.label - rows.score), 0.01)


def test_a_pool_that_was_estimated_to_lose_nothing_fails_when_it_does():
    rows = defaults().assign(score=lambda rows: rows.score.mask(rows.pool == "C", 0))
    assert finding(run(rows, rows, POOLED, pool=ASIDE), subject="pool C")["status"] == "fail"


def test_the_money_at_stake_in_pools_is_of_row_totals_where_there_is_an_exposure():
    def with_years(rows):
        years = np.random.default_rng(3).uniform(0.1, 0.6, len(rows))
        return rows.assign(years=years, label=rows.label * years)

    baseline, sample = with_years(defaults()), with_years(defaults(seed=1))
    sample["label"] *= 2
    result = run(baseline, sample, POOLED | {"exposure_column": "years"}, pool=ASIDE, years=ASIDE)
    (issue,) = (each for each in result["issues"] if (each["impact"] or {}).get("amount"))
    assert "of all pools" in issue["impact"]["text"]
    lost = sample.paid @ (sample.label - sample.score * sample.years)
    assert issue["impact"]["amount"] == pytest.approx(lost, 0.005)
