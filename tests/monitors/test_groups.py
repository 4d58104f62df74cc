"""Groups under 2% of the rows, and values that are no group."""

import numpy as np
import pandas as pd
import pytest

from monitors import InputError
from monitors.report import render_report
from tests.monitors.cases import finding, findings, loans, prices, run

APPROVAL = {"favourable_label": 1}
RATIO = "selection_rate_ratio"


def approvals(**groups):
    """Rows from each group's approved and declined."""
    sizes = np.ravel(list(groups.values()))
    sex = np.repeat(np.repeat(list(groups), 2), sizes)
    return pd.DataFrame({"sex": sex, "score": np.repeat([1, 0] * len(groups), sizes)})


@pytest.mark.parametrize(
    ("small", "status", "of_check"),
    [
        ((26, 14), "inconclusive", "pass"),
        ((21, 19), "inconclusive", "inconclusive"),
        ((10, 30), "fail", "fail"),
        ((120, 80), "inconclusive", "inconclusive"),
    ],
)
def test_a_minor_group_holds_back_a_pass_only_past_the_limit(small, status, of_check):
    result = run(approvals(F=(2_100, 900), M=(2_100, 900), X=small), params=APPROVAL)
    found = finding(result, subject="sex=X", measure=RATIO)
    assert (found["status"], result["bias_status"]) == (status, of_check)
    assert ("too small to hold back" in found["message"]) == (of_check == "pass")


@pytest.mark.parametrize("others", [{"M": (3_000, 3_000)}, {"F": (1_500,) * 2, "M": (1_500,) * 2}])
@pytest.mark.parametrize(("n_rows", "is_reference"), [(120, False), (130, True)])
def test_a_minor_group_is_not_the_reference(others, n_rows, is_reference):
    result = run(approvals(**others, X=(n_rows, 0)), params=APPROVAL)
    assert result["group_rates"][-1]["is_reference"] == is_reference
    assert result["bias_status"] == ("fail" if is_reference else "pass")


def test_a_challenger_is_not_held_against_a_minor_group_either():
    rows = loans(3_000).assign(rival=lambda rows: rows.x)
    rows.loc[rows.x.nlargest(40).index, "sex"] = "X"
    params = APPROVAL | {"probability_column": "p", "challenger_column": "rival"}
    ratios = run(rows, params=params)["challenger"]["group_ratios"]
    highest = rows[rows.sex != "X"].groupby("sex").score.mean().max()
    assert ratios[-1]["score_ratio"]["value"] == pytest.approx(1 / highest)


def test_among_groups_that_are_all_minor_the_largest_is_the_reference():
    groups = {f"g{number}": (70, 30) for number in range(60)} | {"big": (80, 30), "low": (20, 80)}
    result = run(approvals(**groups), params=APPROVAL)
    assert [row["group"] for row in result["group_rates"] if row["is_reference"]] == ["big"]
    assert finding(result, status="fail")["value"] == pytest.approx(0.2 / (80 / 110))


@pytest.mark.parametrize(
    ("word", "given", "is_group"),
    [
        ("Sex Not Available", None, False),
        ("UNKNOWN", None, False),
        ("prefer_not_to_say", None, False),
        ("Information not provided by applicant in mail", None, False),
        ("NA", None, True),
        ("Other not specified", None, True),
        ("Unknown", [], True),
        ("Not sure", "not sure", False),
    ],
)
def test_a_value_that_is_no_answer_is_shown_but_never_compared(word, given, is_group):
    rows = approvals(F=(500, 500), M=(510, 490), **{word: (300, 10)})
    declared = {} if given is None else {"unknown_groups": {"sex": given}}
    result = run(rows, params=APPROVAL | declared)
    (row,) = (row for row in result["group_rates"] if row["group"] == word)
    assert (row["selection_rate"], row["is_reference"]) == (0.9677, is_group)
    assert row["is_unknown"] != is_group
    assert result["status_counts"]["fail"] == 2 * is_group
    assert not findings(result, status="warn")
    assert result[f"ref_M_sex_{word}_impact_parity"] == round(300 / 310 / 0.51, 4)


def test_no_test_of_groups_sees_those_without_an_answer():
    rows = loans(3_000).assign(race=np.resize(["A", "B"], 3_000), rival=lambda rows: rows.x)
    rows["sex"] = rows.sex.mask(rows.x > 0.8, "Unknown")
    rows["label"] = rows.label.mask(rows.x > 0.8, 0)
    params = {"probability_column": "p", "control_columns": ["years"], "challenger_column": "rival"}
    named, empty = (run(each, params=params) for each in (rows, rows.replace("Unknown", None)))
    for check in ("bias", "proxy"):
        others = [f for f in findings(named, check=check) if f["measure"] != "unknown_share_rise"]
        assert others == findings(empty, check=check)
    assert all(named[key] == empty[key] for key in ("controlled_gaps", "challenger"))
    assert "(no group)" in render_report(named)


def test_a_regression_shows_their_mean_and_takes_no_reference_from_them():
    rows = prices(3_000).assign(sex=np.resize(["F", "M", "Unknown", "Unknown"], 3_000))
    rows[["score", "label"]] += 50 * (rows[["sex"]] == "Unknown").to_numpy()
    result = run(rows)
    unknown = result["group_means"][-1]
    assert (unknown["is_unknown"], unknown["is_reference"]) == (True, False)
    assert unknown["mean"]["value"] == round(rows.score[rows.sex == "Unknown"].mean(), 4)
    assert result["bias_status"] == "pass"


@pytest.mark.parametrize("values", [[1, 2], range(20, 70)])
def test_a_code_for_no_answer_is_kept_out_of_a_numerical_class(values):
    rows = loans(2_000).drop(columns="sex").assign(age=np.resize(values, 2_000))
    rows.loc[:299, ["age", "score"]] = [8888, 1]
    params = APPROVAL | {"unknown_groups": {"age": [8888]}}
    result = run(rows, params=params, age={"protectedClass": True, "role": "non_predictor"})
    *groups, code = result["group_rates"]
    assert (code["group"], code["selection_rate_n"], code["is_unknown"]) == ("8888", 300, True)
    assert len(groups) == min(len(values), 4)
    assert not findings(result, check="bias", status="fail")


@pytest.mark.parametrize(
    ("before", "now", "status"), [(500, 500, "pass"), (500, 100, "pass"), (100, 500, "warn")]
)
def test_a_rise_in_their_share_is_judged(before, now, status):
    baseline, sample = loans(2_000), loans(2_000, 1)
    baseline.loc[: before - 1, "sex"], sample.loc[: now - 1, "sex"] = None, "Refused"
    found = finding(run(baseline, sample), measure="unknown_share_rise")
    assert (found["status"], found["value"]) == (status, (now - before) / 2_000)


def test_unknown_groups_must_name_a_protected_class():
    with pytest.raises(InputError, match=r"unknown_groups.*Did you mean 'sex'"):
        run(loans(100), params={"unknown_groups": {"sexe": ["?"]}})
