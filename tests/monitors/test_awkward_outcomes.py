"""Labels and scores that could be taken for something else."""

import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import monitors
from monitors import InputError
from tests.monitors.cases import finding, findings, loans, outcomes, prices, run, schema_for

PROBABILITY = {"probability_column": "p"}
FRAME = loans(2_000)


def with_code(column, code, rows=1):
    return FRAME.assign(**{column: FRAME[column].astype(object).mask(FRAME.index < rows, code)})


@pytest.mark.parametrize("code", [-1, 4, "ERROR"])
def test_one_odd_score_does_not_make_a_binary_model_multiclass(code):
    with pytest.raises(InputError, match=f"two classes.*'{code}'"):
        run(FRAME, with_code("score", code))
    result = run(FRAME, with_code("score", code), score={"specialValues": [code]})
    assert result["performance"] == run(FRAME, FRAME[1:])["performance"]


@pytest.mark.parametrize("positive", [None, 1])
def test_one_odd_label_does_not_make_it_a_regression(positive):
    label = {"dataClass": "numerical", "positiveClassLabel": positive}
    if positive:
        with pytest.raises(InputError, match="two classes"):
            run(FRAME, with_code("label", -1), label=label)
    else:
        assert (
            finding(run(FRAME, with_code("label", -1), label=label), subject="classes")["status"]
            == "inconclusive"
        )


@pytest.mark.parametrize("names", [("N", "F"), (".", "x")])
def test_letters_and_marks_are_classes(names):
    spelt = FRAME.assign(**{c: FRAME[c].map(dict(enumerate(names))) for c in ("label", "score")})
    assert run(spelt, label={"positiveClassLabel": names[1]})["recall"] == run(FRAME)["recall"]


def test_a_boolean_label_from_r_has_na_for_missing():
    coded = FRAME.assign(
        label=FRAME.label.map({0: "FALSE", 1: "TRUE"}).mask(FRAME.index < 50, "NA")
    )
    assert (
        run(coded, label={"type": None, "dataClass": None})["recall"] == run(FRAME[50:])["recall"]
    )


def test_a_limit_for_the_auc_holds_for_predicted_classes_too():
    assert (
        finding(run(FRAME, params={"limits": {"auc": 0.95}}), measure="auc_from_labels")["status"]
        == "fail"
    )


@pytest.mark.parametrize("women", range(900, 904))
def test_a_group_without_labels_never_passes(women):
    frame = outcomes(F=(200, 200, 200, women - 600), M=(2_000, 2_000, 2_000, 3_000))
    result = run(frame, frame.assign(label=frame.label.mask(frame.sex == "F")))
    assert (result["bias_status"], result["status"]) == ("inconclusive", "inconclusive")


def test_labels_for_the_approved_alone_neither_fail_nor_pass_the_error_rates():
    result = run(FRAME, FRAME.assign(label=FRAME.label.where(FRAME.score == 0)))
    assert not findings(result, status="fail")
    assert finding(result, check="performance", subject="all")["status"] == "not_assessed"
    assert finding(result, measure="fnr_ratio")["status"] == "not_assessed"


def test_findings_from_probabilities_count_the_rows_that_have_one():
    result = run(FRAME.assign(p=np.nan), FRAME.assign(p=FRAME.p[:40]), PROBABILITY)
    assert [finding(result, measure=name)["n"] for name in ("auc", "calibration_gap")] == [40, 40]
    assert finding(result, measure="left_out_share")["value"] == 0.98
    assert not findings(result, measure="segment_excess_error")


def test_an_empty_score_is_expected_in_the_baseline_and_fails_in_the_sample():
    empty = FRAME.assign(score=np.nan)
    declared = {"type": "int", "dataClass": "categorical"}
    assert finding(run(empty, FRAME, score=declared), subject="score")["status"] == "not_assessed"
    assert finding(run(FRAME, empty), subject="score", measure="psi")["status"] == "fail"


def test_classes_in_one_table_and_probabilities_in_the_other_are_refused():
    with pytest.raises(InputError, match="same kind of score"):
        run(FRAME, FRAME.assign(score=FRAME.p))


def test_a_special_probability_means_no_score():
    result = run(FRAME, with_code("p", -1, 10), PROBABILITY, p={"specialValues": [-1]})
    assert result["auc"] == run(FRAME, FRAME[10:], PROBABILITY)["auc"]


def test_a_regression_between_zero_and_one_stays_one_before_its_labels_come():
    frame = prices(100).assign(score=lambda table: table.score / 1_000, label=np.nan)
    assert run(frame)["provenance"]["task"] == "regression"


@pytest.mark.parametrize("column", ["w", "p", "years"])
def test_stray_words_are_counted_outside_the_predictors_too(column):
    frame = FRAME.assign(w=1.0)
    sample = frame.assign(**{column: frame[column].astype(object).mask(frame.index < 40, "80+")})
    protected = {"role": "non_predictor", "protectedClass": True}
    found = finding(run(frame, sample, PROBABILITY, years=protected), measure="stray_share")
    assert (found["subject"], found["status"], found["message"][:5]) == (column, "warn", "40 of")


def test_stray_words_are_counted_in_a_feature_that_only_the_model_reads():
    model = LogisticRegression().fit(FRAME[["x", "years"]], FRAME.label)
    model = make_pipeline(
        SimpleImputer().fit(FRAME[["x", "years"]]).set_output(transform="pandas"), model
    )
    schema = schema_for(FRAME, years={"driftCandidate": False})
    params = {"robustness": {"sample_size": 5}}
    result = monitors.run(FRAME, with_code("years", "many", 40), schema, model, params)
    assert finding(result, measure="stray_share")["subject"] == "years"
