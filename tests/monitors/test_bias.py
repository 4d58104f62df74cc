import numpy as np
import pandas as pd
import pytest
from aequitas.bias import Bias
from aequitas.group import Group
from scipy import stats

import monitors
from monitors import InputError
from tests.monitors.cases import (
    PUBLIC,
    finding,
    findings,
    loans,
    needs_public_data,
    outcomes,
    run,
)

APPROVAL = {"favourable_label": 1}


def table(result, kind, name="sex"):
    (test,) = (test for test in result["bias"] if test["test_id"] == f"bias_{kind}_{name}")
    return pd.DataFrame(test["values"]).set_index("attribute_value")


def test_rates_and_disparities_equal_those_of_aequitas_on_the_rows():
    frame = loans(900).assign(sex=np.random.default_rng(1).choice(list("ABC"), 900))
    rows = frame[["score", "label", "sex"]].rename(columns={"label": "label_value"})
    expected = Bias().get_disparity_predefined_groups(
        Group().get_crosstabs(rows)[0], rows, {"sex": "B"}
    )
    result = run(frame, params={"reference_groups": {"sex": "B"}})
    for kind in ("bias", "group"):
        ours = table(result, kind).drop(columns="attribute_name")
        np.testing.assert_allclose(ours, expected[ours.columns], atol=6e-5)


def test_a_declared_reference_is_the_only_one():
    frame = outcomes(F=(10, 10, 10, 70), M=(40, 10, 10, 40))
    result = run(frame, params={"reference_groups": {"sex": "M"}})
    assert result["bias"][0]["reference_group"] == "M"
    assert {key: value for key, value in result.items() if key.startswith(("ref_", "Bias_"))} == {
        "ref_M_sex_F_statistical_parity": 0.4,
        "ref_M_sex_F_impact_parity": 0.4,
        "ref_M_sex_M_statistical_parity": 1,
        "ref_M_sex_M_impact_parity": 1,
        "Bias_maxPPRDisparityValue": 1,
        "Bias_maxPPRDisparityValueFeature": "ref_M_sex_M_statistical_parity",
        "Bias_minPPRDisparityValue": 0.4,
        "Bias_minPPRDisparityValueFeature": "ref_M_sex_F_statistical_parity",
    }


def test_row_order_moves_the_first_met_reference_and_nothing_that_is_judged():
    frame = outcomes(F=(10, 10, 10, 70), M=(40, 10, 10, 40))
    forward, backward = run(frame), run(frame[::-1])
    assert [result["bias"][0]["reference_group"] for result in (forward, backward)] == ["F", "M"]
    for result in (forward, backward):
        assert (result["Bias_minPPRDisparityValue"], result["Bias_maxPPRDisparityValue"]) == (
            0.4,
            2.5,
        )
    assert forward["findings"] == backward["findings"]


def test_a_reference_that_the_sample_lacks_is_said():
    result = run(loans(200), params={"reference_groups": {"sex": "X"}})
    assert finding(result, measure="assumption", status="inconclusive")["message"].startswith(
        "The reference group 'X'"
    )
    with pytest.raises(InputError, match="Did you mean 'sex'"):
        run(loans(200), params={"reference_groups": {"sexe": "M"}})


def test_groups_of_unequal_size_with_equal_rates_pass():
    result = run(outcomes(F=(250, 250, 250, 250), M=(2_250,) * 4))
    assert (result["ref_M_sex_F_statistical_parity"], result["ref_M_sex_F_impact_parity"]) == (
        0.1111,
        1,
    )
    assert {found["status"] for found in findings(result, check="bias")} == {"pass"}


def test_a_group_with_no_positives_fails():
    frame = outcomes(M=(25, 25, 25, 25), F=(0, 50, 0, 50))
    result = run(frame, params=APPROVAL | {"reference_groups": {"sex": "M"}})
    assert result["Bias_minPPRDisparityValue"] == 0
    found = finding(result, measure="selection_rate_ratio")
    assert (found["subject"], found["status"], found["value"]) == ("sex=F", "fail", 0)


def test_one_predicted_class_keeps_a_row_for_each_group():
    result = run(outcomes(F=(0, 20, 0, 30), M=(0, 10, 0, 40)))
    rates = table(result, "group")
    assert (list(rates["for"]), list(rates.precision)) == ([0.4, 0.2], [None, None])


@pytest.mark.parametrize(
    ("codes", "labels"), [((1, 2), ["1", "2"]), ((False, True), ["False", "True"])]
)
def test_coded_groups_work_and_unknown_ones_are_counted(codes, labels):
    frame = loans(400)
    coded = frame.assign(sex=frame.sex.map(dict(zip("FM", codes, strict=True))))
    holes = coded.assign(sex=coded.sex.astype(object).mask(coded.index < 40))
    result = run(coded, holes)
    expected = frame[40:].groupby("sex").score.mean().round(4)
    assert table(result, "group").pprev.to_dict() == dict(zip(labels, expected, strict=True))
    assert [(row["column"], row["rows"]) for row in result["rows_left_out"]] == [("sex", 40)]


def test_a_null_in_one_class_leaves_the_row_in_the_other():
    frame = loans(400).assign(race=["A", "B", None, "A"] * 100)
    assert table(run(frame), "group").equals(table(run(frame.drop(columns="race")), "group"))


def test_two_classes_that_share_a_level_stay_apart():
    frame = outcomes(Other=(20, 80, 20, 280), M=(160, 40, 100, 300))
    result = run(frame.assign(race=["Other", "W"] * 500), params=APPROVAL)
    assert finding(result, subject="sex=Other", measure="selection_rate_ratio")["status"] == "fail"
    rows = [row for row in findings(result, check="bias") if row["subject"].startswith("race")]
    assert [row["value"] for row in rows] == [1, 1, 1]


def test_weights_apply():
    frame = outcomes(F=(1, 1, 1, 2), M=(1, 1, 1, 2)).assign(w=[0.9, 0.6, 1, 1, 2, *[1] * 5])
    frame = frame.loc[frame.index.repeat(3)]
    assert table(run(frame), "group").loc["F", ["tpr", "fpr"]].tolist() == [0.6, 0.25]


@pytest.mark.parametrize("small", [(1, 2, 0, 2), (2, 1, 2, 0), (2, 6, 4, 6)])
def test_a_tiny_group_neither_fails_nor_passes(small):
    result = run(outcomes(F=small, M=(900, 900, 900, 900)))
    statuses = {found["status"] for found in findings(result, check="bias")}
    assert statuses - {"not_assessed"} == {"inconclusive"}


def test_the_worse_off_group_is_named_even_when_it_is_the_reference():
    frame = outcomes(F=(200, 100, 100, 600), M=(260, 240, 100, 1_400))
    for favourable, subject, value in ((1, "sex=M", 0.6), (0, "sex=F", 0.7 / 0.82)):
        found = finding(
            run(frame, params={"favourable_label": favourable}), measure="selection_rate_ratio"
        )
        assert (found["subject"], found["value"]) == (subject, pytest.approx(value, abs=1e-6))
    assert finding(run(frame), measure="selection_rate_ratio")["value"] == 0.6


def test_selection_rates_use_rows_that_never_got_a_label():
    frame = outcomes(F=(100, 400, 100, 400), M=(300, 200, 300, 200))
    approved_only = frame.assign(label=frame.label.where(frame.score == 1))
    found = finding(run(frame, approved_only, APPROVAL), measure="selection_rate_ratio")
    assert (found["status"], found["value"], found["n"]) == ("fail", 0.333333, 1_000)


def test_each_error_rate_has_its_own_denominator():
    result = run(outcomes(F=(4, 6, 300, 700), M=(8, 2, 150, 850)))
    fpr, fnr = (finding(result, measure=f"{rate}_ratio") for rate in ("fpr", "fnr"))
    assert (fpr["status"], fpr["value"], fpr["n"]) == ("warn", 2, 1_000)
    assert "base rates of 1.0% and 1.0%" in fpr["message"]
    assert (fnr["status"], fnr["value"], fnr["n"]) == ("inconclusive", 3, 10)


def test_a_gap_that_only_pairs_of_classes_show():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"sex": rng.choice(["F", "M"], 8_000), "race": rng.choice(["A", "B"], 8_000)}
    )
    frame["score"] = (
        rng.random(8_000) < np.where((frame.sex == "F") == (frame.race == "A"), 0.3, 0.5)
    ) * 1
    result = run(frame, params=APPROVAL | {"reference_groups": {"sex": "M", "race": "A"}})
    assert {found["subject"] for found in findings(result, status="fail")} == {
        "sex=F & race=A",
        "sex=M & race=B",
    }


def test_a_numerical_class_is_cut_by_group_cuts_or_else_into_quartiles():
    frame = pd.DataFrame({"age": np.arange(20, 80).repeat(20)})
    frame["score"] = ((frame.age <= 62) | (frame.index % 4 == 0)) * 1
    protected = {"protectedClass": True}
    result = run(frame, params=APPROVAL | {"group_cuts": {"age": [62]}}, age=protected)
    found = finding(result, measure="selection_rate_ratio")
    assert (found["subject"], found["value"]) == ("age=(62, inf]", 0.25)
    assert [row["selection_rate_n"] for row in run(frame, age=protected)["group_rates"]] == [
        300
    ] * 4


def test_a_proxy_is_named_with_cramers_v():
    frame = loans(3_000)
    frame["job"] = np.where((frame.sex == "F") ^ (frame.index % 9 == 0), "nurse", "driver")
    result = run(frame)
    found = finding(result, measure="proxy_strength", status="warn")
    assert finding(result, measure="combined_proxy_strength")["status"] == "warn"
    assert [issue["check"] for issue in result["issues"]].count("proxy") == 1
    expected = stats.contingency.association(pd.crosstab(frame.job, frame.sex))
    assert (found["subject"], found["value"]) == ("job", pytest.approx(expected, abs=1e-6))
    assert finding(run(frame.drop(columns="job")), check="proxy")["status"] == "pass"


def test_multiclass_fairness_needs_the_favourable_class():
    frame = {"sex": ["F"] * 300 + ["M"] * 300, "score": list("abcbc" * 60 + "aabac" * 60)}
    assert run(frame)["bias_status"] == "not_assessed"
    found = finding(run(frame, params={"favourable_label": "a"}), check="bias")
    assert (found["subject"], found["status"], found["value"]) == ("sex=F", "fail", 0.333333)


@pytest.mark.parametrize("rows", [12, 5_000])
def test_an_identifier_marked_as_protected_is_refused_without_its_values(rows):
    with pytest.raises(InputError, match="identifier") as refusal:
        run(loans(rows).assign(sex=[f"customer{i}" for i in range(rows)]))
    assert "customer" not in str(refusal.value)


@needs_public_data
def test_compas_gives_the_published_figures():
    fields = [
        {"name": "entity_id", "role": "identifier"},
        {"name": "score", "role": "score"},
        {"name": "label_value", "role": "label"},
        *({"name": name, "protected_class": True} for name in ("race", "sex")),
    ]
    path = PUBLIC / "compas_for_aequitas.csv"
    params = {"reference_groups": {"race": "Caucasian"}}
    result = monitors.run(path, path, {"fields": fields}, params=params)
    rates, gaps = (table(result, kind, "race") for kind in ("group", "bias"))
    assert rates.loc[["African-American", "Caucasian"], ["fpr", "fnr"]].to_numpy().tolist() == [
        [0.4485, 0.2799],
        [0.2345, 0.4772],
    ]
    assert gaps.loc["African-American", ["fpr_disparity", "fdr_disparity"]].tolist() == [
        1.9121,
        0.9061,
    ]
    assert table(result, "bias").fpr_disparity.Female == 0.9903
    assert finding(result, subject="race=African-American", measure="fpr_ratio")["status"] == "warn"
    assert finding(result, subject="sex=Male", measure="fpr_ratio")["status"] == "pass"
    assert not [found for found in findings(result, status="fail") if "Native" in found["message"]]


def test_one_group_typed_in_several_ways_is_one_group():
    frame = loans(300)
    typed = frame.assign(sex=frame.sex.mask(frame.index % 7 == 0, frame.sex.str.lower() + "."))
    assert run(frame, typed)["bias"] == run(frame)["bias"]
