"""Nothing that is said of groups may tell how a few people fared."""

import json

import numpy as np
import pandas as pd
import pytest

import monitors
from monitors.data.dataset import Sources
from monitors.params import read_params
from riskmon_core.roles import read_roles
from tests.monitors.cases import (
    column_of,
    feature,
    finding,
    findings,
    job_for,
    loans,
    outcomes,
    prices,
    run,
    schema_for,
    without,
)

PARAMS = {"probability_column": "p", "decision_threshold": 0.5, "segments": ["region"]}
PARAMS |= {"daily_graphs": True}
ALSO_A_PREDICTOR = {"sex": {"role": "predictor"}}


def with_few(n_rows, fared, **columns):
    rows = loans(900, 1).assign(day=np.resize(["2024-01-01", "2024-01-02"], 900))
    few = {"label": fared, "score": fared, "p": 0.1 + 0.8 * fared, **columns}
    rows.loc[: n_rows - 1, list(few)] = list(few.values())
    return rows


def about_groups(result):
    keys = [key for key in result if key.lower().startswith(("bias", "ref_", "group_rates"))]
    said = [found["message"] for found in findings(result, check="bias")]
    buckets = feature(result, "sex")["stability_analysis_table"]
    return {key: result[key] for key in keys}, said, buckets


@pytest.mark.parametrize("reference", [{}, {"reference_groups": {"sex": "X"}}])
@pytest.mark.parametrize(("n_rows", "is_hidden"), [(1, True), (4, True), (5, False)])
def test_a_small_groups_outcomes_change_no_figure_of_any_group(n_rows, is_hidden, reference):
    baseline = with_few(0, 0)
    well, badly = (
        run(baseline, with_few(n_rows, fared, sex="X"), PARAMS | reference, **ALSO_A_PREDICTOR)
        for fared in (0, 1)
    )
    assert (about_groups(well) == about_groups(badly)) == is_hidden
    assert bool(findings(well, measure="small_groups", status="not_assessed")) == is_hidden
    (row,) = (row for row in well["group_rates"] if row["group"] == "X")
    assert (row["selection_rate"] is None) == is_hidden
    assert not findings(well, measure="left_out_share")


def test_a_group_that_is_small_in_one_segment_is_not_judged_there():
    sample = with_few(200, 1, sex="X", region="north")
    sample.loc[:2, "region"] = "west"
    sample.loc[3:5, "region"] = "Ann's farm"
    result = run(with_few(0, 0), sample, PARAMS)
    named = {found["segment"] for found in result["findings"] if "sex=X" in found["message"]}
    assert named == {None, "region=north"}
    assert "region=Ann's farm" not in json.dumps(result)


def test_many_small_groups_are_counted_but_not_named():
    rows = loans(900)
    rows.loc[:11, "sex"] = [f"Person {number}" for number in range(12)]
    result = run(rows)
    assert "Person" not in json.dumps(result)
    assert "12 groups" in findings(result, measure="small_groups")[0]["message"]


@pytest.mark.parametrize(("n_rows", "is_hidden"), [(1, True), (4, True), (5, False)])
def test_a_day_of_a_few_rows_has_no_point_in_any_graph(n_rows, is_hidden):
    result = run(with_few(0, 0), with_few(n_rows, 1, day="2024-01-03", sex="F"), PARAMS)
    graphs = [graph["data"] for key, graph in result.items() if "_over_time" in key]
    last_points = [points[-1] for graph in graphs for points in graph.values()]
    assert all(point == ["2024-01-03", None] for point in last_points) == is_hidden


def test_a_groups_few_rows_of_one_day_change_no_point_of_any_group():
    def graphs(fared):
        sample = with_few(3, fared, sex="X", day="2024-01-01")
        sample.loc[3:99, ["sex", "day"]] = ["X", "2024-01-02"]
        result = run(with_few(0, 0), sample, PARAMS)
        return {key: result[key] for key in result if key.startswith("bias") and "_over_" in key}

    well = graphs(0)
    assert well == graphs(1)
    # X on the first day is that day less F and M, and also all of X less the second day.
    points = well["bias_group_sex_over_time"]["data"]
    shown = {sex: [point is not None for _, point in points[f"sex_{sex}_pprev"]] for sex in "FMX"}
    assert shown == {"F": [False, True], "M": [True, True], "X": [False, False]}


def test_a_day_of_a_few_rows_takes_the_smallest_day_with_it():
    sample = with_few(20, 1, day="2024-01-03")
    sample.loc[0, "day"] = "2024-01-04"
    result = run(with_few(0, 0), sample, PARAMS)
    for graph, series in (("performance", "accuracy"), ("bias_group_sex", "sex_M_prev")):
        points = result[f"{graph}_over_time"]["data"][series]
        assert [point is None for _, point in points] == [False, False, True, True]


@pytest.mark.parametrize(
    ("params", "withheld"),
    [
        ({}, ["east", "north"]),
        ({"segments": ["Region"]}, ["east", "north", "south", "west"]),
        ({"grade_column": "region"}, ["east", "north", "south", "west"]),
    ],
)
def test_a_small_levels_mean_score_does_not_follow_from_the_others(params, withheld):
    rows = with_few(4, 1, region="east")
    rows.loc[4:99, "region"] = np.resize(["south", "west"], 96)
    result = run(rows, rows, params | {"probability_column": "p"})
    table = feature(result, "region")["stability_analysis_table"]
    assert [row["bucket"] for row in table if row["eval_mean_score"] is None] == withheld


@pytest.mark.parametrize("n_rows", [1, 4])
@pytest.mark.parametrize("is_labelled", [True, False])
def test_totals_less_the_groups_leave_five_rows_of_the_same_kind(n_rows, is_labelled):
    sample = with_few(n_rows, 1, sex="X", label=1 if is_labelled else np.nan)
    sample.loc[800:, "label"] = np.nan
    result = run(with_few(0, 0), sample, {"probability_column": "p"})
    rates, n_days = pd.DataFrame(result["group_rates"]), min(n_rows, 2)
    assert len(sample) - rates.selection_rate_n.sum() == 5 * n_days
    assert sample.label.count() - (rates.fpr_n + rates.fnr_n).sum() == 5 * n_days * is_labelled
    assert rates.selection_rate_n[0] == (sample.sex == "F").sum()
    shuffled = run(
        with_few(0, 0), sample.sample(frac=1, random_state=0), {"probability_column": "p"}
    )
    assert shuffled["group_rates"] == result["group_rates"]


def test_a_tiny_groups_companions_share_its_day_and_its_segment_whatever_their_labels():
    sample = with_few(1, 1, sex="X")
    flipped = sample.assign(label=1 - sample.label)
    chosen = []
    for rows in (sample, flipped):
        roles, params = read_roles(schema_for(rows)), read_params(PARAMS)
        (groups,) = Sources(rows, rows, roles, params, None, False).open().groups
        chosen.append(sorted(groups.withheld_rows))
    withheld = sample.loc[chosen[0]]
    assert chosen[0] == chosen[1]
    assert (withheld.day == sample.day[0]).sum() >= 5 <= (withheld.region == sample.region[0]).sum()
    assert len(withheld) < 10


def test_totals_less_the_segments_leave_five_rows():
    result = run(with_few(0, 0), with_few(1, 1, region="east"), PARAMS)
    assert sum(each["rows"] for each in result["segments"] if each["main_findings"]) == 895


def test_many_small_segments_are_not_named_though_both_tables_have_them():
    rows = loans(900)
    rows.loc[:35, "region"] = [f"Person {number // 3}" for number in range(36)]
    result = run(rows, rows, {"segments": ["region"]})
    assert "Person" not in json.dumps(result)
    assert [each["rows"] for each in result["segments"] if each["rows"] < 100] == [36]


def with_few_labels(n_labels, fared):
    sample = with_few(60, 1, sex="X", label=np.nan)
    sample.loc[: n_labels - 1, "label"] = fared
    return sample


@pytest.mark.parametrize(("n_labels", "is_hidden"), [(1, True), (4, True), (5, False)])
def test_a_large_groups_few_labels_change_no_figure_of_any_group(n_labels, is_hidden):
    baseline = with_few(0, 0)
    well, badly = (
        run(baseline, with_few_labels(n_labels, fared), PARAMS, **ALSO_A_PREDICTOR)
        for fared in (0, 1)
    )
    keys = [key for key in well if key.lower().startswith(("bias", "ref_", "group_rates"))]
    assert all(well[key] == badly[key] for key in keys) == is_hidden
    said = [
        [found for found in findings(result, check="bias") if "X" in found["subject"]]
        for result in (well, badly)
    ]
    assert (said[0] == said[1]) == is_hidden
    (row,) = (row for row in well["group_rates"] if row["group"] == "X")
    assert (row["selection_rate"], row["fpr"]) == (1, None if is_hidden else 1)


@pytest.mark.parametrize(("n_events", "fnr"), [(4, None), (5, 0.2)])
def test_a_rate_needs_five_rows_in_its_own_denominator(n_events, fnr):
    result = run(outcomes(F=(n_events - 1, 1, 10, 40), M=(30, 10, 10, 40)))
    for row in (result["group_rates"][0], result["bias"][1]["values"][0]):
        assert (row["fnr"], row["fpr"]) == (fnr, 0.2)
    assert (result["bias"][0]["values"][1]["fnr_disparity"] is None) == (fnr is None)
    assert (finding(result, measure="fnr_ratio")["value"] is None) == (fnr is None)


@pytest.mark.parametrize("rows", [loans, prices])
@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(("n_labels", "is_hidden"), [(4, True), (5, False)])
def test_the_first_labels_of_a_table_change_nothing(rows, side, n_labels, is_hidden):
    def result(labels):
        tables = [rows(300, seed).astype({"label": float}) for seed in (0, 1)]
        tables[side]["label"] = pd.Series(labels[:n_labels], dtype=float)
        kind = {"dataClass": "categorical" if rows is loans else "numerical"}
        return without(run(*tables, label=kind), "provenance")

    assert (result([0, 1, 1, 1, 1]) == result([1, 0, 0, 1, 0])) == is_hidden


@pytest.mark.parametrize("score", ["score", "p"])
@pytest.mark.parametrize(("n_scored", "is_hidden"), [(4, True), (5, False)])
def test_a_bucket_with_a_few_scores_has_no_mean_whatever_they_weigh(score, n_scored, is_hidden):
    rows = with_few(20, 1, region="east").assign(w=1.0, score=lambda rows: rows[score] * 1.0)
    rows.loc[:19, "w"], rows.loc[n_scored:19, "score"] = 50, np.nan
    east = feature(run(rows), "region")["stability_analysis_table"][0]
    means = [east[key] for key in ("train_mean_score", "eval_mean_score", "score_mean_diff")]
    assert means == ([None] * 3 if is_hidden else [rows.score[0]] * 2 + [0])


@pytest.mark.parametrize(("score", "mean"), [("score", 1), ("p", None)])
def test_a_modelop_job_keeps_only_a_rare_levels_mean_predicted_class(score, mean):
    rows = with_few(2, 1, region="east", sex="X").assign(score=lambda rows: rows[score])
    monitors.init(job_for(schema_for(rows, **ALSO_A_PREDICTOR)))
    result = next(monitors.metrics(rows, rows))
    assert column_of(result, "region", "eval_mean_score")[0] == mean
    assert column_of(result, "sex", "eval_mean_score")[-1] is None


def test_deciles_of_a_few_labels_are_pooled():
    counts = [decile["count"] for decile in run(loans(23), params=PARAMS)["calibration"]]
    assert sum(counts) == 23
    assert 5 <= min(counts) <= max(counts) < 12


@pytest.mark.parametrize("n_rows", [12, 100, 333])
def test_no_step_of_the_roc_rests_on_a_few_rows_even_beside_the_other_cuts(n_rows):
    rows = loans(n_rows)
    result, events = run(rows, params=PARAMS), rows.label.sum()
    below = [
        n_rows - round(p["fpr"] * (n_rows - events) + p["tpr"] * events) for p in result["roc"]
    ]
    assert (below[0], below[-1]) == (n_rows, 0) and len(below) > n_rows / 20
    others = [(rows.p < 0.5).sum(), *np.cumsum([each["count"] for each in result["calibration"]])]
    apart = np.abs(np.subtract.outer(below[1:-1], below + others))
    assert not ((apart > 0) & (apart < 5)).any()


def test_the_roc_keeps_clear_of_the_grades_and_the_score_bands():
    before, rows = (loans(400, seed).eval("grade = p // 0.13") for seed in (0, 1))
    params, events = PARAMS | {"grade_column": "grade"}, rows.label.sum()
    result = run(before, rows, params, grade={"role": "non_predictor"})
    below = [400 - round(p["fpr"] * (400 - events) + p["tpr"] * events) for p in result["roc"]]
    tables = result["grades"], result["scorecard"]["sample"]["bands"][::-1]
    ends = np.concatenate([np.cumsum([row["n"] for row in table]) for table in tables])
    apart = np.abs(np.subtract.outer(below[1:-1], ends))
    assert len(below) > 15 and not ((apart > 0) & (apart < 5)).any()


@pytest.mark.parametrize(("n_rows", "is_listed"), [(1, False), (5, True)])
def test_no_slice_of_errors_stands_beside_a_tiny_segment(n_rows, is_listed):
    sample = with_few(n_rows, 1, region="isle")
    sample.loc[sample.region == "north", "label"] = 1 - sample.score
    result = run(with_few(0, 0), sample, PARAMS)
    assert any(row["column"] == "region" for row in result["performance_by_segment"]) == is_listed


def test_a_slice_needs_labelled_rows():
    sample = prices(2000, 1).assign(branch=np.resize(["a", "b", "b", "c", "c"], 2000))
    sample.loc[sample.branch == "a", "label"] = np.nan
    sample.loc[[0, 5], "label"] = 1e5
    assert not findings(run(sample, sample), subject="branch=a")
