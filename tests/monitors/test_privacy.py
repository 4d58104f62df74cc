"""Nothing that is said of groups may tell how a few people fared."""

import json

import numpy as np
import pytest

from tests.monitors.cases import feature, findings, loans, run

PARAMS = {"probability_column": "p", "decision_threshold": 0.5, "segments": ["region"]}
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
    few, many = well["bias_group_sex_over_time"]["data"]["sex_X_ppr"]
    assert few[1] is None
    assert many[1] > 0


@pytest.mark.parametrize("params", [{"segments": ["Region"]}, {"grade_column": "region"}])
def test_a_small_segment_or_grade_has_no_mean_score(params):
    rows = with_few(4, 1, region="east")
    result = run(rows, rows, params | {"probability_column": "p"})
    table = feature(result, "region")["stability_analysis_table"]
    assert [row["bucket"] for row in table if row["eval_mean_score"] is None] == ["east"]


def test_many_small_segments_are_not_named_though_both_tables_have_them():
    rows = loans(900)
    rows.loc[:35, "region"] = [f"Person {number // 3}" for number in range(36)]
    result = run(rows, rows, {"segments": ["region"]})
    assert "Person" not in json.dumps(result)
    assert [each["rows"] for each in result["segments"] if each["rows"] < 100] == [36]
