"""Score bands and the back-test of rating grades."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

from monitors.checks.backtest.master_scale import order_of_scale
from monitors.report import render_report
from monitors.stats.backtest import range_of_years
from riskmon_core.errors import InputError
from tests.monitors.cases import assert_alike, finding, findings, run
from tests.report.pages import Page

SCALE = {"A": 0.01, "B": 0.03, "C": 0.07, "D": 0.2}
LEVEL = "grade_observed_over_expected"
GRADED = {"grade_column": "grade", "decision_threshold": 0.1}


def rated(sizes, defaults):
    """With the PD as the score."""
    labels = [np.arange(n) < d for n, d in zip(sizes, defaults, strict=True)]
    grades = pd.Series(np.repeat(list(SCALE), sizes))
    return pd.DataFrame(
        {"grade": grades, "score": grades.map(SCALE), "label": np.concatenate(labels).astype(int)}
    )


def at_rates(factors, n=20_000):
    return rated([n] * 4, n * np.array(list(SCALE.values())) * factors)


def raised(result, check="backtest"):
    found = findings(result, check=check)
    return {f["subject"]: f["status"] for f in found if f["status"] in ("warn", "fail")}


BASELINE = rated([300, 300, 250, 150], [3, 9, 17, 30])
SAMPLE = rated([400, 300, 200, 100], [6, 9, 20, 22])


@pytest.mark.parametrize("source", ["mean probability", "master scale", "grade as the score"])
def test_the_statistics_equal_those_of_pdtoolkit_riskvalidation_and_optbinning(source):
    params, tables = GRADED | {"expected_auc": 0.8}, [BASELINE, SAMPLE]
    if source != "mean probability":
        params |= {"master_scale": SCALE}
    if source == "grade as the score":
        params |= {"grade_column": None, "decision_threshold": "C"}
        tables = [table.assign(score=table.grade) for table in tables]
    result = run(*tables, params)
    grades, test, card = pd.DataFrame(result["grades"]), result["backtest"], result["scorecard"]
    assert grades[["grade", "n", "events", "pd"]].values.tolist() == [
        ["A", 400, 6, 0.01],
        ["B", 300, 9, 0.03],
        ["C", 200, 20, 0.07],
        ["D", 100, 22, 0.2],
    ]
    assert list(grades.jeffreys_p) == [0.155415, 0.478577, 0.054093, 0.302060]
    assert list(grades.binomial_p) == [0.214081, 0.546358, 0.069165, 0.345967]
    assert (test["hosmer_lemeshow_p"], test["spiegelhalter_z"]) == (0.402623, 1.603961)
    assert (card["sample"]["gini"], card["sample"]["ks"]) == (0.541385, 0.463247)
    change = [test["auc_change"][key] for key in ("standard_error", "statistic", "p_value")]
    assert change == [0.031890, 0.919009, 0.179045]
    assert card["sample"]["information_value"] == 1.096371
    assert card["information_values"][0]["sample"] == 1.096371
    assert (test["grade_psi"], test["herfindahl_index"]) == (0.060199, 0.131517)
    assert (test["coefficient_of_variation"], test["concentration_p"]) == (0.447214, 0.174559)


def test_migration_has_the_bandwidths_and_z_tests_of_the_references():
    moves = np.array([(80, 15, 5), (10, 70, 20), (12, 8, 80)])
    last, now = (np.repeat(index.ravel() + 1, moves.ravel()) for index in np.indices((3, 3)))
    table = pd.DataFrame({"last": last, "grade": now, "score": now / 20, "label": last % 2})
    result = run(table, params=GRADED | {"previous_grade_column": "last"})
    migration = result["backtest"]["migration"]
    cells = [row["cells"] for row in migration["matrix"]]
    assert [[cell["share"] for cell in row] for row in cells] == (moves / 100).tolist()
    assert (migration["upper_bandwidth"], migration["lower_bandwidth"]) == (0.75, 0.84)
    assert cells[2][0]["z"] == -0.8980
    assert ["3", "100", "12.0", "8.0", "80.0"] in Page(render_report(result)).rows("backtest")


def test_migration_shares_are_of_all_who_held_the_grade():
    table = pd.DataFrame({"last": "A", "grade": np.repeat(["A", "B", None], [60, 20, 20])})
    table = table.assign(score=0.1, label=np.arange(100) < 10)
    result = run(table, params=GRADED | {"previous_grade_column": "last"})
    (row,) = (row for row in result["backtest"]["migration"]["matrix"] if row["n"])
    cells = {cell["to_grade"]: cell for cell in row["cells"]}
    assert (row["n"], cells["A"]["share"], row["left_share"]) == (100, 0.6, 0.2)
    assert cells["B"]["z"] == pytest.approx(0.4 / np.sqrt((0.24 + 0.16 + 0.24) / 100))


@pytest.mark.parametrize(
    ("scale", "named"),
    [
        ({"A": 0.01, "B": 0.04, "C": 0.12, "D": 0.1}, "D has 10.00% and C has 12.00%"),
        ({"R1": 0.02, "R2": 0.01, "R10": 0.2}, "R1 has 2.00% and R2 has 1.00%"),
        ({"AAA": 0.001, "AA": 0.001, "BBB+": 0.01, "BBB": 0.02, "NR": 0.005}, None),
        ({"strong": 0.01, "weak": 0.2, "fair": 0.05}, None),
    ],
)
def test_a_master_scale_out_of_order_is_named(scale, named):
    found = [note.message.partition(": ")[2] for note in order_of_scale(scale)]
    assert found == ([f"{named}."] if named else [])


def test_the_worst_year_is_vasiceks():
    assert range_of_years(0.001)[1] == pytest.approx(0.0116, abs=5e-5)


def test_a_gap_that_is_sure_but_small_passes_though_jeffreys_rejects():
    result = run(at_rates(1), at_rates(1.1), GRADED)
    assert result["backtest"]["portfolio"]["jeffreys_p"] < 1e-4
    assert (result["backtest_status"], raised(result)) == ("pass", {})


def test_the_one_grade_that_is_off_is_named():
    result = run(at_rates(1), at_rates([2, 1, 1, 1]), GRADED)
    assert (result["status"], raised(result)) == ("fail", {"grade A": "fail"})
    assert Page(render_report(result)).rows("backtest", "A")[0][1] == "Fail"


def test_a_year_that_moves_all_grades_names_correlated_defaults():
    pds = np.array(list(SCALE.values()))
    result = run(at_rates(1), at_rates(ndtr(ndtri(pds) + 0.21) / pds), GRADED)
    assert raised(result)["all grades"] == "warn"
    assert "Correlated defaults" in finding(result, subject="all grades", measure=LEVEL)["message"]
    beyond_any_year = rated([500] * 4, [300] * 4)
    for sample in (at_rates(1), beyond_any_year):
        message = finding(run(at_rates(1), sample, GRADED), subject="all grades", measure=LEVEL)[
            "message"
        ]
        assert "Correlated" not in message


def test_a_conservative_scale_warns_until_declared_and_its_change_is_judged():
    assert set(raised(run(at_rates(0.5), at_rates(0.5), GRADED)).values()) == {"warn"}
    declared = GRADED | {"calibration": "conservative"}
    assert raised(run(at_rates(0.5), at_rates(0.5), declared)) == {}
    assert raised(run(at_rates(0.5), at_rates([0.5, 1.2, 0.5, 0.5]), declared))["grade B"] == "fail"


def test_repeated_accounts_widen_the_intervals_and_leave_the_supervisors_tests_as_defined():
    once = SAMPLE.assign(id=np.arange(len(SAMPLE)))
    single, repeated = (
        run(table, table, GRADED)["grades"][2] for table in (once, pd.concat([once] * 12))
    )
    assert repeated["high"] == pytest.approx(single["high"], abs=2e-3)
    assert repeated["jeffreys_p"] < 1e-4 < single["jeffreys_p"]


def test_weights_undo_an_oversampling_of_defaults():
    whole = at_rates(1)
    thinned = whole[(whole.label == 1) | (whole.index % 10 == 0)]
    result = run(thinned.assign(w=10.0 - 9 * thinned.label), params=GRADED)
    assert [grade["observed"] for grade in result["grades"]] == pytest.approx(
        list(SCALE.values()), rel=0.01
    )
    assert result["backtest_status"] == "pass"


def test_without_labels_or_pds_the_back_test_is_no_pass_and_concentration_is_still_given():
    result = run(BASELINE, SAMPLE.assign(label=np.nan), GRADED)
    assert result["backtest_status"] == "not_assessed"
    assert result["backtest"]["herfindahl_index"] == 0.131517
    assert result["scorecard"]["sample"] is None
    assert "Gains in the baseline" in render_report(result)
    points = SAMPLE.assign(score=(700 - 500 * SAMPLE.score).astype(int))
    result = run(points.assign(label=np.nan), points, {"grade_column": "grade"})
    assert "no PDs" in finding(result, check="backtest")["message"]
    render_report(result)


@pytest.mark.parametrize("as_score", [False, True])
@pytest.mark.parametrize(
    ("sizes", "either", "other", "names"),
    [
        ([400, 300, 200, 3], [6, 9, 20, 3], [6, 9, 23, 0], ["A", "B", "C to D"]),
        ([400, 1, 200, 99], [6, 1, 20, 22], [6, 0, 21, 22], ["A", "B to C", "D"]),
    ],
)
def test_no_table_tells_a_few_rows_from_the_next_grade(sizes, either, other, names, as_score):
    def tables(defaults):
        both = BASELINE, rated(sizes, defaults)
        params = GRADED | {"master_scale": SCALE, "decision_threshold": 0.02}
        if as_score:
            both = [table.assign(score=table.grade) for table in both]
            params = {"master_scale": SCALE, "decision_threshold": "B"}
        result = run(*both, params)
        herfindahl = 1 + np.log(np.sum(np.square(sizes)) / sum(sizes) ** 2) / np.log(4)
        assert result["backtest"]["herfindahl_index"] == pytest.approx(herfindahl, abs=1e-6)
        assert result["backtest"]["portfolio"]["events"] == sum(defaults)
        bands = result["scorecard"]["sample"]["bands"]
        return result["grades"], bands, result["roc"], result.get("calibration")

    grades, *_ = found = tables(either)
    assert found == tables(other)
    assert [grade["grade"] for grade in grades] == names
    expected = sum(grade["pd"] * grade["n"] for grade in grades)
    assert expected == pytest.approx(np.dot(sizes, list(SCALE.values())), abs=1e-3)


def test_the_gains_table_adds_up_and_a_break_in_rank_order_is_named():
    baseline, sample = (t.assign(score=t.grade) for t in (at_rates(1), at_rates([1, 1, 0.2, 1])))
    result = run(baseline, sample, {"decision_threshold": "C"})
    bands = pd.DataFrame(result["scorecard"]["sample"]["bands"])
    events = sample.groupby("grade").label.sum()[::-1]
    assert list(bands.band) == list(events.index)
    assert list(bands.cumulative_events) == list((events.cumsum() / events.sum()).round(6))
    assert bands.lift[0] == round(4 * events.D / events.sum(), 6)
    assert list(bands.is_rank_order_break) == [False, True, False, False]
    assert result["scorecard"]["baseline"]["rank_order_breaks"] == 0
    found = raised(result, "performance")
    assert (found["rank order"], found["band C"]) == ("warn", "fail")
    assert not raised(run(baseline, baseline, {"decision_threshold": "C"}), "performance")


def test_without_their_input_the_checks_leave_no_trace():
    result = run(BASELINE, SAMPLE)
    assert not result.keys() & {"grades", "backtest", "backtest_status", "scorecard", "challenger"}
    page = render_report(result)
    assert not any(title in page for title in ("PD back-test", "Score bands", "Challenger"))


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"grade_column": "grades"}, "grades.*grade_column|grade_column.*grades"),
        (GRADED | {"master_scale": {"A": 0.01, "B": 0.03, "C": 0.07}}, "'D', which the master"),
        (GRADED | {"previous_grade_column": "x", "master_scale": SCALE}, "over 100 grades"),
        ({"master_scale": SCALE}, "Set grade_column"),
        (GRADED | {"master_scale": {"A": "1%"}}, "Write 2% as 0.02"),
    ],
)
def test_bad_grades_get_a_message_that_names_the_cause(params, cause):
    with pytest.raises(InputError, match=cause):
        run(SAMPLE.assign(x=np.arange(len(SAMPLE))), params=params)


@pytest.mark.parametrize("favourable", [{}, {"favourable_label": 1}])
def test_a_flag_for_good_accounts_is_not_tested_as_defaults(favourable):
    tables = [t.assign(label=1 - t.label, score=1 - t.score) for t in (BASELINE, SAMPLE)]
    params = {"grade_column": "grade", "high_score_means": 1} | favourable
    with pytest.raises(InputError, match="positiveClassLabel"):
        run(*tables, params)
    result = run(*tables, params, label={"positiveClassLabel": 0})
    assert_alike(result["grades"], run(BASELINE, SAMPLE, GRADED)["grades"])


def test_defaults_under_a_pd_of_nothing_fail_without_a_ratio():
    result = run(BASELINE, SAMPLE, GRADED | {"master_scale": SCALE | {"A": 0}})
    found = finding(result, subject="grade A", measure=LEVEL)
    assert (found["status"], "ratio" in found["message"]) == ("fail", False)


def test_the_back_test_of_a_minority_of_the_rows_is_no_pass():
    table = at_rates(1, 5_000)
    result = run(table, table.assign(grade=table.grade.where(table.grade == "D")), GRADED)
    assert finding(result, subject="all grades", measure=LEVEL)["status"] == "pass"
    assert result["backtest_status"] == "inconclusive"
