"""A challenger against the model's score."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import monitors
from monitors.report import render_report
from riskmon_core.errors import InputError
from tests.monitors.cases import run, without

PARAMS = {"challenger_column": "p", "decision_threshold": 0.3}


def applicants(rows=2_000, seed=0):
    """The model leans on sex, and the challenger in `p` on what matters."""
    rng = np.random.default_rng(seed)
    x, z, sex = rng.normal(size=rows), rng.normal(size=rows), rng.choice(["F", "M"], rows)
    p = expit(x + z - 1.5)
    score = expit(x - 1.5 + (sex == "F")).round(2)
    label = (rng.random(rows) < p).astype(int)
    return pd.DataFrame({"x": x, "sex": sex, "score": score, "p": p, "label": label})


TABLE = applicants()


def test_the_difference_in_auc_has_delongs_paired_interval():
    found = run(TABLE, params=PARAMS)["challenger"]
    bad, good = TABLE[TABLE.label == 1], TABLE[TABLE.label == 0]
    wins = [
        (np.sign(bad[name].to_numpy()[:, None] - good[name].to_numpy()) + 1) / 2
        for name in ("p", "score")
    ]
    gaps = wins[0] - wins[1]
    error = np.sqrt(gaps.mean(1).var(ddof=1) / len(bad) + gaps.mean(0).var(ddof=1) / len(good))
    wanted = gaps.mean() + np.array([0, -1.959964, 1.959964]) * error
    assert list(found["auc_difference"].values()) == pytest.approx(wanted, abs=1e-6)
    assert found["auc"] == round(roc_auc_score(TABLE.label, TABLE.p), 6)
    assert found["ranks"] == "better"


def test_the_swap_set_and_group_ratios_are_at_an_equal_approval_rate():
    result = run(TABLE, params=PARAMS)
    found, by_model = result["challenger"], TABLE.score < 0.3
    by_other = TABLE.p.rank() <= by_model.sum()
    for name, rows in (("swap_in", by_other & ~by_model), ("swap_out", by_model & ~by_other)):
        assert found["swap_set"][name]["n"] == rows.sum()
        rate = found["swap_set"][name]["event_rate"]["value"]
        assert rate == round(TABLE.label[rows].mean(), 6)
    approved = found["swap_set"]["approved"]
    assert approved["challenger_rate"] == round(TABLE.label[by_other].mean(), 4)
    own = [rows * (TABLE.label - TABLE.label[rows].mean()) for rows in (by_other, by_model)]
    gap = TABLE.label[by_other].mean() - TABLE.label[by_model].mean()
    margin = 1.959964 * np.linalg.norm(own[0] - own[1]) / by_model.sum()
    assert approved["difference"]["high"] == pytest.approx(gap + margin, abs=1e-6)
    women = found["group_ratios"][0]
    rates = [approved.groupby(TABLE.sex).mean() for approved in (by_model, by_other)]
    assert women["score_ratio"]["value"] == round(rates[0].F / rates[0].M, 6)
    assert women["challenger_ratio"]["value"] == round(rates[1].F / rates[1].max(), 6)
    assert women["ratio_difference"]["low"] > 0.2
    assert "The challenger ranks better" in render_report(result)


@pytest.mark.parametrize("has_labels", [True, False])
def test_points_are_the_same_challenger_as_its_probability(has_labels):
    table = TABLE if has_labels else TABLE.assign(label=np.nan)
    results = [run(TABLE, each, PARAMS) for each in (table, table.assign(p=700 - 300 * table.p))]
    assert [result["challenger"].pop("high_score_means") for result in results] == ["1", "0"]
    assert results[0]["challenger"] == results[1]["challenger"]
    assert (results[0]["challenger"]["auc"] is not None) == has_labels


def test_ties_at_the_cut_are_shared_so_that_as_many_swap_in_as_out():
    grades = np.array(list("ABC"))[np.searchsorted([0.1, 0.5], TABLE.p)]
    swap = run(TABLE.assign(p=grades), params=PARAMS)["challenger"]["swap_set"]
    assert swap["swap_in"]["n"] == swap["swap_out"]["n"] > 100


def test_repeating_each_account_does_not_narrow_the_interval():
    once = TABLE.assign(id=np.arange(len(TABLE)))
    gaps = [
        run(table, params=PARAMS)["challenger"]["auc_difference"]
        for table in (once, pd.concat([once] * 6))
    ]
    assert gaps[1] == pytest.approx(gaps[0], abs=2e-4)


def test_it_changes_no_finding_even_when_it_drifts_under_a_drafted_schema():
    baseline, sample = (t.rename(columns={"p": "rival"}) for t in (TABLE, applicants(seed=1)))
    roles = {"label": "label", "score": "score", "protected": "sex", "workers": 1}
    plain = monitors.run(*(t.drop(columns="rival") for t in (baseline, sample)), **roles)
    params = {"challenger_column": "rival"}
    result = monitors.run(baseline, sample.assign(rival=sample.rival + 5), params=params, **roles)
    assert without(result, "challenger", "provenance") == without(plain, "provenance")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"p": np.nan}, "Score the same rows"),
        ({"p": ["red", "green"] * 1_000}, "have no order"),
        ({"label": TABLE.index % 3, "score": TABLE.index % 3}, "model of two classes"),
    ],
)
def test_a_challenger_that_cannot_be_compared_gets_a_message(change, cause):
    with pytest.raises(InputError, match=cause):
        run(TABLE.assign(**change), params={"challenger_column": "p"})


@pytest.mark.parametrize(("scores", "code"), [(TABLE.p, -1), ((700 - 300 * TABLE.p).round(), 9999)])
def test_a_code_for_no_score_is_left_out_and_named(scores, code):
    coded, blank = (
        run(TABLE, TABLE.assign(p=scores.mask(TABLE.index < 200, gap)), PARAMS)
        for gap in (code, np.nan)
    )
    assert coded["challenger"] == blank["challenger"] | {"assumed_codes": [code]}
    assert f"{code} to mean no score" in render_report(coded)


def test_groups_known_as_probabilities_get_both_estimates():
    rng = np.random.default_rng(1)
    share = np.where(TABLE.sex == "F", rng.beta(3, 1, 2_000), rng.beta(1, 3, 2_000))
    table = TABLE.assign(share=share, certain=(TABLE.sex == "F") * 1.0)
    inferred = {"vague": {"F": "share"}, "sure": {"F": "certain"}}
    result = run(table, params=PARAMS | {"protected_probabilities": inferred})
    found = {
        (row["protected_class"], row["estimate"]): row
        for row in result["challenger"]["group_ratios"]
        if row["group"] == "F"
    }
    approved = table.p.rank() <= (table.score < 0.3).sum()
    slope, intercept = np.polyfit(share, approved, 1)
    rates = [found["vague", method]["challenger_rate"] for method in ("weighted", "regressed")]
    assert rates == pytest.approx(
        [np.average(approved, weights=share), intercept + slope], abs=1e-4
    )
    for method in ("weighted", "regressed"):
        known = found["sex", None]["ratio_difference"]
        assert found["sure", method]["ratio_difference"] == pytest.approx(known, abs=1e-5)
    assert "(regressed)" in render_report(result)


def test_a_drafted_schema_keeps_columns_with_another_use_from_a_model_without_names():
    table = TABLE[:300].drop(columns="sex").round({"score": 1})
    table = table.assign(share=expit(table.x), last=table.score)
    model = LogisticRegression().fit(table[["x"]].to_numpy(), table.label)
    params = PARAMS | {"protected_probabilities": {"race": {"black": "share"}}}
    params |= {"grade_column": "score", "previous_grade_column": "last"}
    result = monitors.run(
        table, table, None, model, params, label="label", score="score", workers=1
    )
    roles = result["provenance"]["roles"]
    assert [name for name, role in roles.items() if role == "predictor"] == ["x"]
