import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

import monitors
from monitors import InputError
from tests.monitors.cases import (
    finding,
    findings,
    job_for,
    loans,
    outcomes,
    prices,
    question,
    run,
    schema_for,
)

PROBABILITY = {"probability_column": "p"}


def near(value):
    return pytest.approx(value, abs=6e-5)


def with_nulls_and_weights(frame, seed):
    rng = np.random.default_rng(seed)
    return frame.assign(
        w=rng.uniform(0.1, 3, len(frame)),
        label=frame.label.mask(rng.random(len(frame)) < 0.1),
        score=frame.score.mask(rng.random(len(frame)) < 0.05),
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("positive", [0, 1])
def test_binary_metrics_equal_scikit_learns(seed, positive):
    frame = with_nulls_and_weights(loans(400, seed), seed)
    result = run(frame, label={"positiveClassLabel": positive})
    rows = frame.dropna()
    pair, weighted = (rows.label, rows.score), {"sample_weight": rows.w}
    assert result["accuracy"] == near(metrics.accuracy_score(*pair, **weighted))
    assert result["auc"] == near(metrics.roc_auc_score(*pair, **weighted))
    assert result["auc_source"] == "labels"
    expected = metrics.precision_recall_fscore_support(
        *pair, pos_label=positive, average="binary", **weighted
    )
    assert [result[key] for key in ("precision", "recall", "f1_score")] == near(expected[:3])
    shares = metrics.confusion_matrix(*pair, normalize="all", **weighted)
    assert result["confusion_matrix"] == [{"0": near(a), "1": near(b)} for a, b in shares]


@pytest.mark.parametrize("seed", range(4))
def test_probability_metrics_equal_scikit_learns_with_ties_and_weights(seed):
    frame = with_nulls_and_weights(loans(500, seed), seed)
    frame["p"] = frame.p.round(1 + seed % 2)
    result, rows = run(frame, params=PROBABILITY), frame.dropna(subset="label")
    pair, weighted = (rows.label, rows.p), {"sample_weight": rows.w}
    auc = metrics.roc_auc_score(*pair, **weighted)
    fpr, tpr, _ = metrics.roc_curve(*pair, drop_intermediate=False, **weighted)
    assert (result["auc"], result["auc_source"]) == (near(auc), "probabilities")
    assert result["gini"] == near(2 * auc - 1)
    assert result["ks_separation"] == near(np.abs(tpr - fpr).max())
    assert result["brier_score"] == near(metrics.brier_score_loss(*pair, **weighted))
    assert (result["roc"][0], result["roc"][-1]) == ({"fpr": 0, "tpr": 0}, {"fpr": 1, "tpr": 1})
    for point in result["roc"]:
        assert np.hypot(fpr - point["fpr"], tpr - point["tpr"]).min() < 1e-4


def test_calibration_equals_scikit_learns():
    frame = loans(1_000)
    observed, predicted = calibration_curve(frame.label, frame.p, n_bins=10, strategy="quantile")
    table = pd.DataFrame(run(frame, params=PROBABILITY)["calibration"])
    assert (list(table.observed), list(table.predicted)) == (near(observed), near(predicted))


def test_a_probability_that_runs_high_warns():
    frame = loans(3_000)
    found = finding(
        run(frame, frame.assign(p=frame.p**0.5), params=PROBABILITY), measure="calibration_gap"
    )
    assert (found["status"], found["value"]) == ("warn", near((frame.p**0.5 - frame.label).mean()))


@pytest.mark.parametrize("kind", ["int", "double"])
def test_a_probability_in_the_score_is_never_cut_to_an_integer(kind):
    frame = loans(400)
    scored, declared = frame.assign(score=frame.p), {"type": kind, "dataClass": "categorical"}
    result = run(scored, score=declared)
    assert result["auc"] == near(metrics.roc_auc_score(frame.label, frame.p))
    assert result["accuracy"] == near(((frame.p >= 0.5) == frame.label).mean())
    assert question(result, "decision_threshold")["line"] == "decision_threshold: 0.5"
    cut = float(frame.p[0])
    result = run(scored, params={"decision_threshold": cut}, score=declared)
    assert result["accuracy"] == near(((frame.p >= cut) == frame.label).mean())
    assert not findings(result, subject="decision_threshold")


def test_logged_decisions_imply_the_cut():
    frame = loans(2_000)
    result = run(frame.assign(score=(frame.p >= 0.22).astype(int)), params=PROBABILITY)
    assert result["provenance"]["decision_threshold"] == pytest.approx(0.22, abs=0.002)
    assert not findings(result, subject="decision_threshold")


@pytest.mark.parametrize("seed", range(3))
def test_multiclass_metrics_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    label = rng.choice(["high", "low", "mid", "never"], 600)
    guess = rng.choice(["high", "low", "mid"], 600)
    score = np.where((rng.random(600) < 0.6) & (label != "never"), label, guess)
    w = rng.uniform(0.5, 2, 600)
    result = run({"label": label, "score": score, "w": w})
    expected = metrics.precision_recall_fscore_support(
        label, score, average="weighted", sample_weight=w, zero_division=0
    )
    assert [result[key] for key in ("precision", "recall", "f1_score")] == near(expected[:3])
    assert finding(result, measure="kappa")["value"] == near(
        metrics.cohen_kappa_score(label, score, sample_weight=w)
    )
    assert result["auc"] == -99
    assert "auc" not in result["performance"][0]["values"]
    assert result["score_PSI"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_regression_metrics_equal_scikit_learns(seed):
    frame = with_nulls_and_weights(prices(300, seed), seed)
    result, rows = run(frame), frame.dropna()
    for key, metric in (
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("r2_score", metrics.r2_score),
    ):
        assert result[key] == near(metric(rows.label, rows.score, sample_weight=rows.w))
    assert not findings(result, check="bias")


def test_the_label_and_not_the_methodology_decides_the_task():
    frame = loans(200)
    schema = schema_for(frame, label={"dataClass": "numerical"}, score={"dataClass": "numerical"})
    monitors.init(job_for(schema, metadata={"modelMethodology": "Logistic Regression"}))
    result = next(monitors.metrics(frame, frame))
    assert result["modelMethodology"] == "Logistic Regression"
    assert result["auc"] == near(metrics.roc_auc_score(frame.label, frame.score))
    assert "rmse" not in result
    assert result["Bias_maxPPRDisparityValue"] > 1


@pytest.mark.parametrize("names", [(1, 2), ("good", "bad")])
def test_an_unclear_positive_class_gets_a_message_with_the_values(names):
    frame = pd.DataFrame({"label": names, "score": names})
    with pytest.raises(InputError, match=f"'{names[0]}'.*positiveClassLabel"):
        run(frame)
    with pytest.raises(InputError, match="'other' is none of the classes"):
        run(frame, label={"positiveClassLabel": "other"})


@pytest.mark.parametrize(
    ("label", "score", "cause"),
    [
        ([1, 2], [0, 1], "spelt as the label"),
        (["good", "bad"], [0, 1], "spelt as the label"),
        (["good", "bad"], ["Good", "bad"], "letter case"),
        ([0, 1], [0.5, 700], "outside 0 to 1"),
        ([0, 1], [612, 700], "probability of the positive class"),
    ],
)
def test_a_score_in_another_coding_is_not_taken_for_more_classes(label, score, cause):
    with pytest.raises(InputError, match=cause):
        run({"label": label, "score": score}, label={"positiveClassLabel": label[1]})


def test_labels_of_one_class_keep_their_errors_and_give_null_for_what_is_undefined():
    result = run(outcomes(F=(0, 0, 50, 50)))
    assert result["confusion_matrix"] == [{"0": 0.5, "1": 0.5}, {"0": 0, "1": 0}]
    assert (result["auc"], result["recall"], result["precision"]) == (None, None, 0)
    assert finding(result, check="performance", subject="all")["status"] == "not_assessed"
    assert result["performance_status"] == "not_assessed"


def test_calibration_and_full_labels_do_not_make_up_for_an_unsure_auc():
    frame = loans(3_000)
    result = run(frame.assign(label=np.nan), frame, PROBABILITY | {"limits": {"auc": 0.82}})
    unsure = findings(result, check="performance", status="inconclusive")
    assert [each["measure"] for each in unsure] == ["auc"]
    assert result["performance_status"] == "inconclusive"


@pytest.mark.parametrize("code", [-1, "pending"])
def test_a_code_for_no_label_is_not_taken_for_a_class_in_silence(code):
    frame = loans(300)
    coded = frame.assign(label=frame.label.astype(object).mask(frame.index < 30, code))
    assert "looks binary" in question(run(frame, coded), "specialValues")["text"]
    with pytest.raises(InputError, match="specialValues"):
        run(frame, coded, label={"positiveClassLabel": 1})
    result = run(frame, coded, label={"specialValues": [code]})
    assert result["performance"] == run(frame, frame[30:])["performance"]


def test_no_positive_prediction_gives_no_precision():
    assert run(outcomes(F=(0, 50, 0, 50)))["precision"] is None


@pytest.mark.parametrize("absent", [True, False])
def test_a_sample_without_labels_gets_all_that_needs_none(absent):
    baseline, sample = loans(500), loans(500, 1)
    result = run(baseline, sample.drop(columns="label") if absent else sample.assign(label=None))
    rates = sample.groupby("sex").score.mean()
    assert result["ref_M_sex_F_impact_parity"] == near(rates.F / rates.M)
    assert findings(result, measure="selection_rate_ratio")
    assert result["score_PSI"] == run(baseline, sample)["score_PSI"]
    assert (result["auc"], result["performance_status"]) == (-99, "not_assessed")
    assert result["status"] == "inconclusive"


def test_the_share_of_labelled_rows_is_reported():
    frame = loans(1_000)
    result = run(frame, frame.assign(label=frame.label.mask(frame.index >= 300)))
    assert result["labelled_share"] == 0.3
    assert finding(result, measure="labelled_share")["status"] == "warn"


def test_a_drop_is_judged_from_the_expected_auc_or_else_from_the_baseline():
    baseline, sample = loans(8_000), loans(8_000, 1)
    sample["label"] = np.where(sample.index < 3_200, baseline.label, sample.label)
    result = run(baseline, sample, PROBABILITY | {"expected_auc": 0.83})
    auc = metrics.roc_auc_score(sample.label, sample.p)
    found = finding(result, measure="auc_drop_from_expected")
    assert (found["status"], found["value"]) == ("fail", near(0.83 - auc))
    assert finding(result, measure="auc_drop_from_baseline")["status"] == "fail"
    found = finding(run(baseline, sample, PROBABILITY), measure="auc_drop_from_baseline")
    before = metrics.roc_auc_score(baseline.label, baseline.p)
    assert (found["status"], found["value"]) == ("fail", near(before - auc))


def test_the_interval_of_the_auc_is_delongs():
    frame = loans(3_000)
    high, low = (frame.p[frame.label == value].to_numpy() for value in (1, 0))
    wins = (high[:, None] > low) + 0.5 * (high[:, None] == low)
    error = np.sqrt(wins.mean(1).var(ddof=1) / len(high) + wins.mean(0).var(ddof=1) / len(low))
    found = finding(run(frame, params=PROBABILITY), measure="auc")
    assert found["high"] - found["low"] == pytest.approx(
        2 * stats.norm.isf(0.025) * error, rel=0.01
    )


def test_a_few_rows_all_ranked_right_prove_nothing():
    frame = {"label": [0, 0, 1, 1, 1], "score": [0, 0, 1, 1, 1], "p": [0.1, 0.2, 0.7, 0.8, 0.9]}
    assert finding(run(frame, params=PROBABILITY), measure="auc")["status"] == "inconclusive"


@pytest.mark.parametrize("params", [PROBABILITY, {}])
def test_a_slice_where_the_model_broke_is_named_and_a_hard_one_is_not(params):
    baseline, sample = loans(6_000), loans(6_000, 1)
    sound = run(baseline, sample, params)
    assert {row["column"] for row in sound["performance_by_segment"]} == {"x"}
    assert not findings(sound, measure="segment_excess_error")
    sample["label"] = np.where(sample.region == "west", baseline.label, sample.label)
    result = run(baseline, sample, params)
    assert (
        finding(result, measure="segment_excess_error", status="warn")["subject"] == "region=west"
    )
    wrong = (sample.label != sample.score)[sample.region == "west"]
    assert result["performance_by_segment"][0]["error_rate"] == near(wrong.mean())


def test_nulls_in_a_column_that_a_test_does_not_read_cost_it_no_rows():
    frame = loans(300)
    holes = frame.assign(x=frame.x.mask(frame.index < 200), p=None)
    assert run(holes)["performance"] == run(frame)["performance"]
    assert run(holes)["bias"] == run(frame)["bias"]


@pytest.mark.parametrize(
    ("before", "now", "line"),
    [
        (1, 1.6, None),
        (1.6, 1.6, None),
        (1, 0.6, None),
        (0.6, 0.6, "calibration: conservative"),
        (0.25, 0.25, "calibration: relative"),
    ],
)
def test_only_a_model_that_always_overstated_is_asked_if_it_means_to(before, now, line):
    rng = np.random.default_rng(0)

    def table(events_over_expected):
        p = rng.uniform(0.02, 0.5, 20_000)
        return pd.DataFrame({"p": p, "y": rng.binomial(1, p * events_over_expected)})

    result = monitors.run(table(before), table(now), label="y", score="p")
    assert "performance/calibration_gap/calibration" in result["issues"][0]["findings"]
    asked = {each["parameter"]: each["line"] for each in result["questions"]}
    assert asked.get("calibration") == line
