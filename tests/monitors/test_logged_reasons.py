"""The audit of the reasons that production logged."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import monitors
from benchmarks.reasons import FEATURES, METHODS, Circumstances, Lender, shuffled
from riskmon_core.errors import InputError

MISMATCH = "reasons/logged_reason_mismatch_share/declined rows"


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    return Lender("best", Circumstances(in_points=True), 1, tmp_path_factory.mktemp("card"))


@pytest.fixture(scope="module")
def right(lender):
    return lender.arguments(4_000)


def run(arguments, sample=None, **params):
    changes = {"params": arguments["params"] | params} | (
        {} if sample is None else {"sample": sample}
    )
    result = monitors.run(**arguments | changes)
    return result, {each["id"]: each for each in result["findings"] if each["check"] == "reasons"}


@pytest.mark.parametrize(
    ("source", "how", "method"),
    [
        ("best", Circumstances(True, True, 3, "max", "numbers", True), "best attainable"),
        ("average", Circumstances(False, False, 5, "sum", "other case"), "average applicant"),
        ("cut-off", Circumstances(True, False, 2, "no", "other case"), "above the cut-off"),
        ("TreeSHAP", Circumstances(False, True, 4, "sum", "text", True), "TreeSHAP"),
    ],
)
def test_right_reasons_pass_and_shuffled_ones_fail(source, how, method, tmp_path):
    pytest.importorskip("sklearn" if source in METHODS else "xgboost")
    arguments = Lender(source, how, 7, tmp_path).arguments(2_000) | {"date": None, "ignore": "day"}
    result, found = run(arguments)
    assert {each["status"] for each in found.values()} == {"pass"}
    assert method in result["logged_reasons"]["method"]
    result, found = run(shuffled(arguments, 0.5))
    assert found[MISMATCH]["status"] == result["reasons_status"] == "fail"
    assert "logged_reasons" in [issue["id"] for issue in result["issues"]]


def test_a_scorecard_is_ranked_exactly_and_a_tie_is_no_mismatch(lender, right):
    sample = right["sample"].copy()
    rows = sample.index[sample.reason_4.notna()][:200]
    costs = lender.card.max(axis=1) - lender.on_card(sample.loc[rows])
    sample.loc[rows, "reason_4"] = np.array(FEATURES)[np.argsort(-costs, kind="stable")[:, 4]]
    fourth, fifth = np.sort(-costs)[:, 3:5].T
    assert 0 < (fourth == fifth).sum() < 100
    result, _ = run(right, sample)
    fits, declined = result["logged_reasons"]["mismatch_by_method"], sample.reason_1.notna().sum()
    expected = (fourth != fifth).sum() / declined
    assert fits["points below the best attainable"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("drift", "status"), [(0, "pass"), (0.3, "fail")])
def test_reasons_from_an_older_fit_of_a_linear_model_fail(drift, status):
    import shap

    random, names = np.random.default_rng(0), [f"ratio_{n}" for n in range(20)]
    rows = pd.DataFrame(random.normal(size=(6_000, 20)), columns=names)
    rows["bad"] = (rows.sum(axis=1) / 3 + random.logistic(size=6_000) > 1).astype(int)
    model = LogisticRegression().fit(rows[names], rows.bad)
    rows["score"] = model.predict_proba(rows[names])[:, 1]
    older = model.coef_[0] * (1 + drift * random.normal(size=20)), model.intercept_[0]
    background = shap.maskers.Independent(rows[names][:3_000], max_samples=3_000)
    costs = shap.LinearExplainer(older, background).shap_values(rows[names])
    columns = [f"reason_{n}" for n in range(4)]
    rows[columns] = np.array(names)[np.argsort(-costs)[:, :4]]
    params = {"reason_columns": columns, "decision_threshold": 0.4, "favourable_label": 0}
    arguments = {"baseline": rows[:3_000], "sample": rows[3_000:], "model": model}
    arguments |= {"label": "bad", "score": "score", "params": params | {"robustness": False}}
    assert run(arguments)[0]["reasons_status"] == status


def test_trees_fail_if_the_principal_reason_is_withheld(tmp_path):
    pytest.importorskip("xgboost")
    arguments = Lender("TreeSHAP", Circumstances(n_reasons=5), 2, tmp_path).arguments(2_000)
    _, found = run(arguments, reason_columns=arguments["params"]["reason_columns"][1:])
    assert found[MISMATCH]["status"] == "fail"


def test_a_small_group_with_wrong_reasons_is_named(right):
    sample = right["sample"].copy()
    sample.loc[sample.index[sample.reason_1.notna()][:20], "sex"] = "X"
    _, found = run(shuffled(right | {"sample": sample}, 1, sample.sex == "X"))
    assert found["reasons/group_reason_mismatch_share/sex=X"]["status"] == "fail"


def test_a_fault_of_the_last_months_or_of_one_group_is_placed(right):
    sample = right["sample"]
    _, found = run(shuffled(right, 0.6, sample.day >= "2025-11-01"))
    assert (found[MISMATCH]["status"], found[MISMATCH]["since"]) == ("fail", "2025-11-01")
    result, found = run(shuffled(right, 0.3, sample.sex == "F"))
    assert [each["subject"] for each in found.values() if "=" in each["subject"]] == ["sex=F"]
    assert [each["group"] for each in result["logged_reasons"]["groups"]] == ["F", "M"]


def test_missing_reasons_and_unknown_codes_are_named_but_no_note_on_a_person(right):
    sample, columns = right["sample"].copy(), right["params"]["reason_columns"]
    declined = sample.index[sample.reason_1.notna()]
    sample.loc[declined[:50], columns] = ["", " ", "N/A", None]
    sample.loc[declined[50:70], "reason_2"] = "Z99"
    columns = [*columns, "reason_5"]
    sample["reason_5"] = None
    sample.loc[declined[70], columns] = "ask Jo Bloggs"
    result, found = run(right, sample, reason_columns=columns)
    missing = found["reasons/missing_reason_share/declined rows"]
    unknown = found["reasons/unknown_reason_share/declined rows"]
    assert (missing["status"], unknown["status"], found[MISMATCH]["value"]) == ("fail", "warn", 0)
    expected = [50 / len(declined), 21 / len(declined)]
    assert [missing["value"], unknown["value"]] == pytest.approx(expected, abs=1e-4)
    assert "Z99" in unknown["message"]
    assert "Bloggs" not in json.dumps(result)


def test_a_hidden_feature_and_reasons_that_helped_are_named(tmp_path):
    lender = Lender("average", Circumstances(in_points=True, n_reasons=2), 3, tmp_path)
    arguments = lender.arguments(2_000)
    sample = arguments["sample"].copy()
    hidden = sample.reason_1.mode()[0]
    for column in ("reason_1", "reason_2"):
        sample[column] = sample[column].mask(sample[column] == hidden)
    rows = sample.index[sample.reason_1.notna()][:60]
    best = np.array(FEATURES)[lender.costs(sample.loc[rows]).argmin(axis=1)]
    sample.loc[rows, "reason_2"] = np.where(best == hidden, None, best)
    _, found = run(arguments, sample)
    assert found[f"reasons/uncited_reason_share/{hidden}"]["status"] == "warn"
    assert found["reasons/helpful_reason_share/declined rows"]["status"] == "warn"


def test_what_is_not_known_withholds_the_pass(right):
    result, found = run(right | {"model": None})
    assert found[MISMATCH]["status"] == result["reasons_status"] == "not_assessed"
    assert {result["provenance"]["roles"].get(f"reason_{n}") for n in (1, 4)} <= {
        None,
        "non_predictor",
    }
    no_decisions = right | {s: right[s].drop(columns="decision") for s in ("baseline", "sample")}
    for unknown in ("favourable_label", "decision_threshold"):
        result, found = run(no_decisions, **{unknown: None})
        assert (found[MISMATCH]["status"], result["reasons_status"]) == ("pass", "inconclusive")


def test_weights_count_and_the_order_of_the_rows_does_not(right, monkeypatch):
    monkeypatch.setattr("monitors.checks.reasons.counts.MOST_DRAWN", 500)
    arguments = shuffled(right, 1, right["sample"].sex == "F") | {"weight": "w"}
    for side in ("baseline", "sample"):
        arguments[side] = arguments[side].assign(w=np.where(arguments[side].sex == "F", 0.01, 1))
    result, found = run(arguments)
    assert found[MISMATCH]["value"] < 0.02
    assert result["logged_reasons"]["n_audited"] == 500
    assert (
        run(arguments, arguments["sample"][::-1])[0]["logged_reasons"] == result["logged_reasons"]
    )


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"reason_columns": ["reason_9"]}, "reason_columns"),
        ({"reason_columns": []}, "needs reason_columns"),
        ({"reason_codes": {7: "bureau_z"}}, "no column"),
        ({"reason_codes": {7: "bureau_a", "07": "bureau_b"}}, "twice"),
    ],
)
def test_bad_settings_are_refused(right, params, message):
    with pytest.raises(InputError, match=message):
        run(right, **params)


def test_shap_plots_take_our_explanations():
    import matplotlib.pyplot as plt
    import shap

    import robustness

    rows = pd.read_csv("test_data/baseline.csv")[:30]
    found = robustness.explain("test_data/model.cbm", rows, method="TreeSHAP")
    explanation = found.to_shap()
    category = found.rows.select_dtypes("category").columns[0]
    np.testing.assert_array_equal(explanation.values, found.values)
    assert list(explanation[:, category].display_data) == list(rows[category])
    plt.switch_backend("agg")
    shap.plots.beeswarm(explanation, show=False)
    plt.close()
    axes = shap.plots.waterfall(explanation[0], max_display=50, show=False)
    labels = [label.get_text() for label in axes.figure.axes[0].get_yticklabels()]
    plt.close("all")
    assert f"{rows[category][0]} = {category}" in labels
