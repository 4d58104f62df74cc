"""Portfolios whose truth is known: sound ones stay quiet, and each fault is named."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score

import monitors
from benchmarks import populations
from benchmarks.populations import (
    CUT,
    FEATURES,
    Portfolio,
    claims,
    events,
    loans,
    rescored,
    riskier,
)
from monitors.stats.intervals import Share, ratio
from tests.monitors.cases import finding, findings, question, run


@pytest.fixture
def rng():
    return np.random.default_rng(12)


def raised(result, check=None):
    found = findings(result, status="fail") + findings(result, status="warn")
    return {each["measure"]: each["status"] for each in found if check in (None, each["check"])}


def pair(rng, rows=10_000, **model):
    return loans(rng, rows, **model), loans(rng, rows, **model)


@pytest.mark.parametrize("name", populations.SOUND)
def test_a_sound_portfolio_is_quiet(name, rng):
    assert raised(populations.SOUND[name](rng, 3_000).run()) == {}


@pytest.mark.parametrize("name", populations.FAULTS)
def test_a_planted_fault_is_named(name, rng):
    plant, rows, measure, subject = populations.FAULTS[name]
    found = finding(plant(rng, rows).run(), measure=measure, subject=subject)
    assert found["status"] == ("fail" if name in populations.SURELY_FAIL else "warn")


def test_enough_sound_rows_pass_and_few_are_inconclusive(rng):
    baseline, sample = pair(rng, 40_000)
    assert Portfolio(baseline, sample).run()["status"] == "pass"
    assert Portfolio(baseline, sample[:100]).run()["status"] == "inconclusive"


def test_calibration_equals_plain_sums_and_statsmodels(rng):
    baseline, sample = pair(rng)
    sample = rescored(sample, 0.4, 1.3)
    result = Portfolio(baseline, sample).run()
    level, slope = (
        finding(result, measure=m) for m in ("observed_over_expected", "calibration_slope")
    )
    assert level["value"] == pytest.approx(sample.label.sum() / sample.score.sum(), abs=1e-6)
    fit = sm.Logit(sample.label, sm.add_constant(logit(sample.score))).fit(disp=0)
    expected = [fit.params.score, *fit.conf_int().loc["score"]]
    assert [slope[end] for end in ("value", "low", "high")] == pytest.approx(expected, abs=2e-3)


def test_the_event_is_the_rarer_class_even_when_the_other_is_called_positive(rng):
    tables = [
        rows.assign(score=1 - rows.score, label=1 - rows.label)
        for rows in pair(rng, intercept=-4.5)
    ]
    tables[1]["label"] = events(rng, tables[1].score ** 3)
    result = Portfolio(*tables, {"decision_threshold": 0.9}).run()
    assert raised(result)["observed_over_expected"] == "fail"


def test_class_weights_only_warn_until_declared_and_the_change_is_judged(rng):
    baseline, sample = (rescored(rows, 1.4) for rows in pair(rng))
    params = CUT | {"decision_threshold": 0.6}
    result = Portfolio(baseline, sample, params).run()
    level = finding(result, measure="observed_over_expected")
    assert (result["status"], level["rule"]) == ("warn", "prudent_side")
    assert level["id"] in question(result, "calibration")["findings"]
    params["calibration"] = "relative"
    assert raised(Portfolio(baseline, sample, params).run()) == {}
    unlabelled = Portfolio(baseline.assign(label=np.nan), sample, params).run()
    assert unlabelled["performance_status"] == "inconclusive"
    for shift, status in ((-2.6, "fail"), (-1.0, "warn")):
        moved = sample.assign(label=events(rng, expit(logit(sample.score) + shift)))
        assert (
            raised(Portfolio(baseline, moved, params).run())["observed_over_expected_change"]
            == status
        )


def test_defaults_that_double_under_class_weights_fail_as_a_change(rng):
    baseline, sample = pair(rng, 5_000, intercept=-2.5)
    sample["label"] = events(rng, expit(logit(sample.score) + 1.2))
    result = Portfolio(rescored(baseline, 1.9), rescored(sample, 1.9)).run()
    assert raised(result, "performance") == {
        "calibration_gap": "warn",
        "missed_events_ratio": "fail",
        "observed_over_expected": "warn",
        "observed_over_expected_change": "fail",
    }


def test_a_limit_on_the_slope_holds_for_a_model_that_is_off_by_design(rng):
    tables = [rescored(rows, 2.5, 1.6) for rows in pair(rng, 5_000)]
    result = Portfolio(*tables).run(limits={"calibration_slope": 1.2})
    assert raised(result)["calibration_slope"] == "fail"


def test_a_margin_that_a_regression_always_had_can_be_declared_and_its_change_fails(rng):
    tables = [
        rows.assign(score=rows.a + 1.5, label=rows.a + 0.4 * rng.normal(size=3_000))
        for rows in pair(rng, 3_000)
    ]
    assert raised(Portfolio(*tables, {}).run()) == {"mean_error": "fail", "r2": "fail"}
    declared = Portfolio(*tables, {"calibration": "conservative"}).run()
    assert raised(declared) == {}
    correlation = stats.pearsonr(tables[1].label, tables[1].score).statistic
    assert finding(declared, measure="r2")["value"] == pytest.approx(correlation**2, abs=1e-5)
    before = (tables[0].label - tables[0].score).mean()
    tables[1]["label"] -= 0.6
    found = finding(Portfolio(*tables, {}).run(), measure="mean_error_change")
    change = (before - (tables[1].label - tables[1].score).mean()) / tables[1].label.std(ddof=0)
    assert (found["status"], found["value"]) == ("fail", pytest.approx(change, abs=1e-6))


def test_a_floor_that_the_training_rows_missed_gives_way(rng):
    tables = [
        rows.assign(label=9 + rows.a + 1.5 * rng.normal(size=2_000)) for rows in pair(rng, 2_000)
    ]
    forest = RandomForestRegressor(20, min_samples_leaf=8, random_state=0)
    forest.fit(tables[0][FEATURES], tables[0].label)
    scored = (rows.assign(score=forest.predict(rows[FEATURES])) for rows in tables)
    result = Portfolio(*scored, {"baseline_is": "training"}).run()
    assert (result["status"], finding(result, measure="r2")["status"]) == ("warn", "pass")


def test_declined_rows_raise_no_estimated_drop(rng):
    baseline, sample = pair(rng, 5_000)
    approved = sample.assign(label=sample.label.where(sample.score < 0.2))
    result = Portfolio(baseline, approved).run(decision_threshold=0.2)
    assert result["estimated_performance"]["auc"]["high"] < 0.76
    assert raised(result) == {}


@pytest.mark.parametrize("n_accounts", [8, 20])
def test_a_few_accounts_with_many_rows_raise_nothing(n_accounts, rng):
    def rows(first):
        accounts = loans(rng, n_accounts).assign(branch=first + np.arange(n_accounts))
        repeated = accounts.loc[accounts.index.repeat(100)].drop(columns=["sex", "race"])
        return repeated.assign(d=rng.normal(size=len(repeated)))

    params = CUT | {"cluster_column": "branch", "high_score_means": 1}
    result = monitors.run(rows(0), rows(100), params=params, label="label", score="score")
    assert raised(result) == {}


def test_a_few_huge_weights_leave_little_to_judge(rng):
    baseline, sample = pair(rng, 3_000)
    exposure = np.where(
        sample.index.isin(sample.query("label == 0").score.nsmallest(2).index), 1e4, 1
    )
    result = Portfolio(baseline.assign(weight=1.0), sample.assign(weight=exposure)).run()
    assert raised(result) == {}


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (lambda rows: np.roll(rows.label, 1), "do not rise"),
        (lambda rows: (rows.score > 0.3) * 1, "made from the other"),
    ],
)
def test_a_slope_far_from_1_says_what_it_means(labels, words, rng):
    baseline, sample = pair(rng, 3_000)
    result = Portfolio(baseline, sample.assign(label=labels(sample))).run()
    assert words in finding(result, measure="calibration_slope")["message"]


def test_an_accounts_rows_that_differ_by_cents_are_no_repeats(rng):
    accounts = loans(rng, 100).rename_axis("account").reset_index()
    rows = accounts.loc[accounts.index.repeat(4)].assign(balance=5e6 + np.arange(400) / 100)
    assert "repeated_identifier_share" not in raised(Portfolio(rows, rows).run())


def test_a_spike_names_its_value_in_full(rng):
    baseline, sample = pair(rng, 3_000)
    sample.loc[:200, "income"] = 99_999.99
    assert (
        "99999.99" in finding(Portfolio(baseline, sample).run(), measure="spike_ratio")["message"]
    )


def test_a_regression_that_was_always_cautious_fails_until_that_is_declared(rng):
    tables = [claims(rng, 10_000, market=0.7).drop(columns=["sex", "race"]) for _ in "bs"]
    assert raised(Portfolio(*tables, {}).run()) == {"actual_over_predicted": "fail"}
    assert raised(Portfolio(*tables, {"calibration": "conservative"}).run()) == {}


def test_a_regression_around_zero_is_judged_by_its_mean_error(rng):
    tables = [
        rows.assign(score=rows.a, label=rows.a + 0.4 * rng.normal(size=3_000))
        for rows in pair(rng, 3_000)
    ]
    assert raised(Portfolio(*tables, {}).run(), "performance") == {}
    tables[1]["label"] += 0.5
    found = finding(Portfolio(*tables, {}).run(), measure="mean_error")
    gap = (tables[1].label - tables[1].score).mean() / tables[1].label.std(ddof=0)
    assert (found["status"], found["value"]) == ("fail", pytest.approx(gap, abs=1e-6))


def test_a_floor_holds_only_without_a_reference_or_for_one_that_cleared_it(rng):
    baseline, sample = pair(rng, slope=0.25)
    assert raised(Portfolio(baseline, sample).run()) == {}
    assert raised(Portfolio(baseline.assign(label=np.nan), sample).run()) == {"auc": "fail"}
    assert raised(Portfolio(baseline, sample).run(limits={"auc": 0.7})) == {"auc": "fail"}
    guessing = [rows.assign(label=rng.permutation(rows.label)) for rows in (baseline, sample)]
    assert raised(Portfolio(*guessing).run())["auc"] == "fail"


@pytest.mark.parametrize("is_regression", [False, True])
def test_a_baseline_of_training_rows_fails_with_a_question_and_warns_once_declared(
    is_regression, rng
):
    tables = pair(rng, 3_000)
    if is_regression:
        tables = [
            rows.assign(label=50 + 3 * logit(rows.score) + 2 * rng.normal(size=3_000))
            for rows in tables
        ]
    forest = (RandomForestRegressor if is_regression else RandomForestClassifier)(
        40, random_state=0
    )
    forest.fit(tables[0][FEATURES], tables[0].label)
    predict = forest.predict if is_regression else lambda x: forest.predict_proba(x)[:, 1]
    scored = [rows.assign(score=predict(rows[FEATURES])) for rows in tables]
    portfolio = Portfolio(*scored, {} if is_regression else CUT)
    measure = f"{'r2' if is_regression else 'auc'}_drop_from_baseline"
    drop = finding(result := portfolio.run(), measure=measure)
    assert drop["status"] == "fail"
    assert drop["id"] in question(result, "baseline_is")["findings"]
    drop = finding(result := portfolio.run(baseline_is="training"), measure=measure)
    assert (result["status"], drop["rule"]) == ("warn", "training_baseline")


def test_labels_for_approved_rows_are_held_against_the_same_range(rng):
    baseline, sample = pair(rng, 20_000)
    approved = sample.assign(label=sample.label.where(sample.score < 0.12))
    result = Portfolio(baseline, approved).run(decision_threshold=0.12, expected_auc=0.81)
    assert raised(result) == {}
    assert "approved" in finding(result, subject="unlabelled rows")["message"]
    before, now = (rows[rows.score < 0.12] for rows in (baseline, sample))
    gap = roc_auc_score(before.label, before.score) - roc_auc_score(now.label, now.score)
    assert finding(result, measure="auc_drop_from_baseline")["value"] == pytest.approx(
        gap, abs=5e-3
    )
    approved.loc[now.index, "label"] = rng.permutation(now.label)
    assert raised(Portfolio(baseline, approved).run())["auc_drop_from_baseline"] == "fail"


def test_late_labels_of_riskier_months_are_not_taken_for_declined_rows(rng):
    baseline, old = pair(rng, 5_000)
    young = riskier(rng, loans(rng, 5_000), 1.5).assign(label=np.nan)
    sample = pd.concat([old.assign(day="2026-01-15"), young.assign(day="2026-06-15")])
    result = Portfolio(baseline, sample).run(roles={"day": {"role": "prediction_date"}})
    assert not findings(result, subject="unlabelled rows")


def test_a_baseline_without_scores_gives_stability_no_verdict(rng):
    baseline, sample = pair(rng)
    result = Portfolio(baseline.drop(columns="score"), sample).run()
    assert result["stability_status"] == "inconclusive"


@pytest.mark.parametrize("declared", [{}, {"specialValues": [{"values": [-7, -9]}]}])
def test_one_code_that_turns_into_another_is_seen(declared, rng):
    def rows(code):
        return loans(rng, 2_000).assign(
            months=np.where(rng.random(2_000) < 0.06, code, rng.integers(0, 80, 2_000))
        )

    result = Portfolio(rows(-7), rows(-9)).run(roles={"months": declared})
    assert "-9" in finding(result, measure="spike_ratio")["message"]
    assert "-7" in finding(result, measure="vanished_ratio")["message"]
    assert result["months_fine_CSI"] == finding(result, subject="months", measure="psi")["value"]


def test_a_rare_flag_that_comes_ten_times_as_often_is_seen(rng):
    tables = (
        rows.assign(flag=np.where(rng.random(len(rows)) < share, "Y", "N"))
        for rows, share in zip(pair(rng, 5_000), (0.002, 0.02), strict=True)
    )
    assert finding(Portfolio(*tables).run(), measure="spike_ratio")["subject"] == "flag"


def test_a_changed_correlation_is_close_to_spearmans(rng):
    baseline, sample = pair(rng, 5_000)
    sample["income"] = np.exp(8 + 0.6 * sample.a + 0.8 * rng.normal(size=5_000))
    found = finding(Portfolio(baseline, sample).run(), measure="correlation_change")
    before, now = (stats.spearmanr(rows.a, rows.income).statistic for rows in (baseline, sample))
    assert (found["subject"], found["value"]) == (
        "a & income",
        pytest.approx(now - before, abs=0.02),
    )


def test_selection_rates_are_held_against_the_highest(rng):
    rates = {"large": 0.5, "high": 0.6, "low": 0.45}
    race = np.repeat(list(rates), [30_000, 5_000, 5_000])
    frame = pd.DataFrame({"race": race, "score": events(rng, pd.Series(race).map(rates))})
    result = Portfolio(frame, frame, {"favourable_label": 1}).run()
    means, found = frame.groupby("race").score.mean(), finding(result, check="bias", status="fail")
    assert (found["subject"], found["value"]) == (
        "race=low",
        pytest.approx(means.low / means.high, abs=1e-6),
    )
    assert [row["group"] for row in result["group_rates"] if row["is_reference"]] == ["high"]
    declared = Portfolio(
        frame, frame, {"favourable_label": 1, "reference_groups": {"race": "large"}}
    )
    assert declared.run()["bias_status"] == "pass"


def test_unequal_base_rates_only_warn_unless_the_user_sets_the_limit(rng):
    tables = [riskier(rng, rows, 0.45 * (rows.sex == "Female")) for rows in pair(rng)]
    assert set(raised(Portfolio(*tables).run()).values()) == {"warn"}
    assert raised(Portfolio(*tables).run(limits={"fpr_ratio": 0.8}))["fpr_ratio"] == "fail"


@pytest.mark.parametrize(("gap", "status"), [(0, "pass"), (1.0, "warn"), (4.0, "fail")])
def test_an_unknown_cut_is_tried_in_several_places(gap, status, rng):
    tables = [rescored(riskier(rng, rows, gap * (rows.sex == "Female")), -6) for rows in pair(rng)]
    result = Portfolio(*tables, {"favourable_label": 0}).run()
    assert finding(result, id="bias/selection_rate_ratio/sex=Female | sex=Male")["status"] == status


def test_one_class_without_a_verdict_holds_fairness_back(rng):
    baseline, sample = pair(rng)
    assert Portfolio(baseline, sample.assign(race="unknown")).run()["bias_status"] == "inconclusive"


def without_probabilities(kind, rng, is_baseline_held_out=False):
    """A forest that has learnt much of its training rows by heart, but not all of them."""
    tables = [loans(rng, 2_500)[FEATURES] for _ in range(3)]
    for rows in tables:
        margins = np.column_stack([0 * rows.a, 2 * rows.a + rows.b, 2 * rows.b - rows.a])
        margins = margins[:, : 2 + (kind == "multiclass")]
        rows["label"] = (margins + rng.gumbel(size=margins.shape)).argmax(axis=1)
    forest = RandomForestClassifier(20, min_samples_leaf=2, random_state=0)
    forest.fit(tables[0][FEATURES], tables[0].label)
    for rows in tables:
        chances = forest.predict_proba(rows[FEATURES])
        rows["score"] = (
            (700 - 300 * chances[:, 1]).round() if kind == "points" else chances.argmax(1)
        )
    params = {"decision_threshold": 550} if kind == "points" else {}
    return tables[int(is_baseline_held_out)], tables[2], params


@pytest.mark.parametrize("kind", ["classes", "multiclass", "points"])
def test_training_rows_without_probabilities_are_declared_too(kind, rng):
    baseline, sample, params = without_probabilities(kind, rng)
    assert question(run(baseline, sample, params), "baseline_is")
    assert run(baseline, sample, params | {"baseline_is": "training"})["status"] == "warn"


def loss_rates(rng, margin, broker=1.0):
    rows = populations.applicants(rng, 8_000)
    expected = expit(0.9 * rows.a + 0.4 * rows.b - 1.2)
    mean = (expected * np.where(rows.channel == "broker", broker, 1)).clip(0.001, 0.99)
    return rows.assign(label=rng.beta(3 * mean, 3 - 3 * mean), score=margin(expected))


@pytest.mark.parametrize("margin", [lambda lgd: lgd + 0.06, lambda lgd: lgd * 1.25])
@pytest.mark.parametrize(("broker", "named"), [(1.0, []), (1.3, ["channel=broker"])])
def test_a_margin_on_every_prediction_is_no_fault_of_a_slice(margin, broker, named, rng):
    result = Portfolio(loss_rates(rng, margin), loss_rates(rng, margin, broker), {}).run()
    slices = findings(result, measure="slice_actual_over_predicted")
    assert [found["subject"] for found in slices] == named


@pytest.mark.parametrize("overridden", [0.35, 0.6])
def test_declined_rows_raise_no_estimated_drop_however_many_are_overridden(overridden, rng):
    baseline, sample = pair(rng, 10_000)
    is_approved = (sample.score < 0.2) | (rng.random(len(sample)) < overridden)
    result = Portfolio(baseline, sample.assign(label=sample.label.where(is_approved))).run()
    assert result["estimated_performance"]["auc"]["high"] < 0.76
    assert raised(result) == {}


@pytest.mark.parametrize(("n_branches", "is_turned"), [(8, False), (800, True)])
def test_a_few_clusters_cannot_turn_a_probability_round(n_branches, is_turned, rng):
    branch = np.arange(3_200) % n_branches
    risk = np.resize([-1.5, -1, -0.5, 0, 0, 0.5, 1, 1.5], n_branches)[branch]
    truth = np.resize([1, -1, 1, 0.5, -0.5, -1, 0.5, -1.5], n_branches)[branch]
    rows = pd.DataFrame({"id": branch, "score": expit(risk), "label": events(rng, expit(truth))})
    result = run(rows, params={"cluster_column": "id", "decision_threshold": 0.5})
    assert bool(findings(result, subject="high_score_means")) == is_turned


def test_stray_words_count_by_their_weight():
    rows = pd.DataFrame({"x": np.arange(1_000).astype(str), "w": 1.0})
    rows.loc[:2, ["x", "w"]] = [["1o", 10], ["2o", 20], ["3o", 0]]
    number = {"type": "double", "dataClass": "numerical"}
    found = finding(run(rows, x=number), measure="stray_share")
    assert found["value"] == pytest.approx(30 / rows.w.sum(), abs=1e-6)
    rows.loc[:1, "w"] = 0
    assert not findings(run(rows, x=number), measure="stray_share")


@pytest.mark.parametrize("kind", ["points", "multiclass"])
def test_a_fall_in_ranking_has_an_impact(kind, rng):
    baseline, sample, params = without_probabilities(kind, rng, is_baseline_held_out=True)
    sample.loc[:1_500, "score"] = rng.permutation(sample.loc[:1_500, "score"])
    before, now = (
        roc_auc_score(rows.label, -rows.score) if params else (rows.label == rows.score).mean()
        for rows in (baseline, sample)
    )
    n_rows = sample.label.value_counts().min() if params else len(sample)
    issue = run(baseline, sample, params | {"limits": {"auc": 0.5}})["issues"][0]
    assert issue["cause"] == "ranking"
    assert issue["impact"]["count"] == pytest.approx((before - now) * n_rows, abs=1)


def test_losses_that_are_mostly_0_make_no_slice_of_large_errors(rng):
    def losses(shift):
        x = rng.normal(shift, size=20_000)
        score = np.exp(0.8 * x)
        return pd.DataFrame({"x": x, "score": score, "label": 5 * score * events(rng, 0 * x + 0.2)})

    baseline = losses(0)
    for shift in (-0.03, -0.05, -0.07):
        assert not findings(run(baseline, losses(shift)), measure="segment_excess_error")


def test_the_interval_of_a_ratio_of_small_rates_covers_95_percent(rng):
    sizes = rng.binomial(2_000, [0.08, 0.12], (20_000, 2)).T
    rates = (
        Share(rng.binomial(n, p), n).estimate() for n, p in zip(sizes, (0.4, 0.55), strict=True)
    )
    _, low, high = ratio(*rates)
    assert ((low < 0.4 / 0.55) & (high > 0.4 / 0.55)).mean() == pytest.approx(0.95, abs=0.006)
