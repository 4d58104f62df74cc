import re
from types import SimpleNamespace

import pytest
from lxml import etree
from SpiffWorkflow.bpmn.script_engine import PythonScriptEngine
from SpiffWorkflow.dmn.engine.DMNEngine import DMNEngine
from SpiffWorkflow.dmn.parser.BpmnDmnParser import BpmnDmnParser

import monitors
from monitors import InputError
from monitors.checks import CRITERIA
from monitors.findings.evidence import Evidence, Note
from monitors.findings.judge import judge as judge_claims
from monitors.findings.judge import run_status
from monitors.findings.limits import Limits
from tests.monitors.cases import ROOT, finding, loans, outcomes, prices, run, schema_for

STOCK_KEYS = [
    *("auc", "r2_score", "modelMethodology", "CSI_maxCSIValue", "dw_statistic"),
    "DataDrift_maxKolmogorov-SmirnovPValue",
    "ConceptDrift_maxKolmogorov-SmirnovPValueValue",
    *("Bias_maxPPRDisparityValue", "Bias_minPPRDisparityValue"),
    *("breusch_pagan_f_p_value", "engle_lm_p_value", "Homoscedasticity_minLjungBoxQPValue"),
    *("ks_p_value", "ad_p_value", "cvm_p_value"),
    *("Linearity_minPearsonCorrelationValue", "Multicollinearity_maxVIFValue"),
]


def judge(claims, limits):
    return [verdict.finding for verdict in judge_claims(claims, Limits(CRITERIA, limits))]


def claim(measure, value, low, high, p_value=None, check="stability", n=100, **more):
    return Evidence(check, "x", measure, value, low, high, n, "It is so", p_value, **more)


@pytest.mark.parametrize(
    ("evidence", "status", "limit"),
    [
        (claim("psi", 0.25, 0.21, 0.4, 0.001), "fail", 0.2),
        (claim("psi", 0.25, 0.15, 0.4, 0.001), "warn", 0.2),
        (claim("auc", 0.6, 0.56, 0.64, default_limit=0.55), "pass", 0.55),
        (claim("psi", 0.15, 0.1, 0.3, 0.001), "warn", 0.1),
        (claim("psi", 0.25, 0, 0.4, 0.2), "inconclusive", 0.2),
        (claim("psi", 0.05, 0.01, 0.21, 0.001), "inconclusive", 0.2),
        (claim("psi", 0.05, 0.04, 0.06, 1e-30), "pass", 0.2),
        (claim("psi", 0, 0, 0.01, 1, weak=True), "inconclusive", 0.2),
        (claim("auc", 0.6, 0.55, 0.69), "fail", 0.7),
        (claim("auc", 0.6, 0.5, 0.71), "inconclusive", 0.7),
        (claim("auc", 0.8, 0.71, 0.9), "pass", 0.7),
        (claim("fpr_ratio", 1.3, 1.1, 1.5, 0.001), "warn", 1.25),
        (claim("selection_rate_ratio", float("inf"), 3, float("inf"), 0.001), "fail", 1.25),
        (claim("selection_rate_ratio", 0.7, 0.6, 0.79, 0.001), "fail", 0.8),
        (claim("fpr_ratio", 1.0, 0.81, 1.26, 1), "inconclusive", 0.8),
    ],
)
def test_verdicts(evidence, status, limit):
    (found,) = judge([evidence], {})
    assert (found.status, found.limit) == (status, limit)


def test_the_number_of_comparisons_is_allowed_for():
    suspect, quiet = claim("psi", 0.3, 0.21, 0.4, 0.003), claim("psi", 0, 0, 0.01, 0.9)
    assert judge([suspect, *[quiet] * 3], {})[0].status == "fail"
    among_many = judge([suspect, *[quiet] * 5], {})[0]
    assert among_many.status == "inconclusive"
    assert "among 6 comparisons" in among_many.message
    assert "too little data" not in among_many.message


def test_the_worst_comes_first_unless_another_makes_it_moot():
    claims = [claim("psi", value, value, value, 0) for value in (0.01, 0.3, 0.15, 0.9)]
    assert [found.value for found in judge(claims, {})] == [0.9, 0.3, 0.15, 0.01]
    assert judge([*claims, claim("psi", 0.21, 0.21, 0.21, 0, is_premise=True)], {})[0].value == 0.21


@pytest.mark.parametrize(
    ("standings", "status"),
    [
        (["can_raise"] * 9, "pass"),
        (["must_pass"], "inconclusive"),
        (["most_must_pass"], "pass"),
        (["most_must_pass"] * 2, "inconclusive"),
    ],
)
def test_only_main_questions_hold_a_pass_back(standings, status):
    passed = [
        claim("psi", 0, 0, 0.01, 1, standing=each)
        for each in ("must_pass", "most_must_pass", "most_must_pass")
    ]
    untested = [Note("stability", "y", "psi", "not_assessed", 1, "No.", each) for each in standings]
    assert (
        run_status(judge_claims(passed + untested, Limits(CRITERIA, {})), ["stability"]) == status
    )


def test_the_rows_that_would_settle_a_finding_do_settle_it():
    def gap(rows):
        frame = outcomes(F=(rows // 10, 0, 0, rows * 9 // 10), M=(rows // 10, 0, 0, rows * 9 // 10))
        return finding(run(frame, params={"favourable_label": 1}), measure="selection_rate_ratio")

    unsure = gap(500)
    needed = int(
        re.search(r"about ([\d,]+) rows in place of 500", unsure["message"])[1].replace(",", "")
    )
    assert (unsure["status"], gap(needed)["status"], gap(needed // 5)["status"]) == (
        "inconclusive",
        "pass",
        "inconclusive",
    )


def test_limits_change_for_a_measure_and_for_one_feature():
    frame = loans(3_000)
    moved = frame.assign(x=frame.x + 0.6, years=frame.years + 1)

    def statuses(limits):
        result = run(frame, moved, {"limits": limits})
        return [finding(result, subject=name, measure="psi")["status"] for name in ("x", "years")]

    assert statuses({}) == ["fail", "fail"]
    assert statuses({"psi": 0.9}) == ["warn", "warn"]
    assert statuses({"psi": {"features": {"x": {"watch": None, "fail": 0.9}}}}) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"limits": {"pis": 0.3}}, "unknown measure 'pis'"),
        ({"limits": {"psi": {"fial": 0.3}}}, "Did you mean 'fail'"),
        ({"limits": {"psi": {"features": {"yeers": 0.3}}}}, "Did you mean 'years'"),
        ({"limits": {"fpr_ratio": 0}}, "above 0"),
        ({"robustness": {"sample_sise": 3}}, "Did you mean 'sample_size'"),
        ({"favourable_label": 2}, "none of the classes"),
        ({"expected_auc": 78}, "expected_auc"),
        ({"probability_column": "prob"}, "no column 'prob'"),
        ({"group_cuts": {"region": [1]}}, "needs a numerical column"),
    ],
)
def test_a_mistake_in_the_parameters_is_named(params, message):
    with pytest.raises(InputError, match=message):
        run(loans(20), params=params)


def test_a_parameter_of_the_platform_is_logged_without_its_value(caplog):
    result = run(loans(20), params={"api_token": "hunter2"})
    assert "api_token" in caplog.text
    assert "hunter2" not in caplog.text + str(result)


def test_a_sound_model_passes_with_enough_rows_and_says_what_it_skipped():
    result = run(loans(20_000), loans(20_000, 1), {"probability_column": "p"})
    assert result["status"] == "pass"
    assert finding(result, check="robustness")["status"] == "not_assessed"
    assert sum(result["status_counts"].values()) == len(result["findings"])


@pytest.mark.parametrize("rows", [1, 2, 30])
@pytest.mark.parametrize("make", [loans, prices])
def test_a_few_rows_never_pass(make, rows):
    assert run(make(5_000), make(rows, 1))["status"] == "inconclusive"
    assert run(make(rows), make(rows, 1))["status"] == "inconclusive"


def test_data_quality_counts_what_it_names():
    baseline, sample = loans(2_000).assign(id=range(2_000)), loans(2_000, 1).assign(id=range(2_000))
    sample.loc[:99, "years"] = 500
    sample.loc[:9, "id"] = 5_000
    sample["x"] = sample.x.astype(object).mask(sample.index < 3, "pending")
    result = run(baseline, sample)
    outside = (sample.years > baseline.years.max()).mean()
    for measure, subject, value in (
        ("out_of_range_share", "years", outside),
        ("repeated_identifier_share", "id", 9 / 2_000),
        ("stray_share", "x", 3 / 4_000),
    ):
        found = finding(result, measure=measure, subject=subject)
        assert (found["status"], found["value"]) == ("warn", pytest.approx(value))


def test_a_test_that_breaks_leaves_the_others_and_quotes_no_row(monkeypatch, caplog):
    def broken(*arguments, **options):
        raise ValueError("Jo's salary")

    monkeypatch.setattr("monitors.checks.performance.measures._measure", broken)
    frame = loans(200)
    result = monitors.run(frame, frame, schema_for(frame))
    assert result["executionErrorsCount"] == 1
    assert result["executionErrors"][0].startswith("performance: ValueError")
    assert (result["auc"], result["performance_status"], result["x_CSI"]) == (
        -99,
        "not_assessed",
        0,
    )
    assert "salary" not in str(result) + caplog.text

    monkeypatch.setenv("RISKMON_DEBUG", "1")
    with pytest.raises(ValueError, match="salary"):
        monitors.run(frame, frame, schema_for(frame))


def test_an_id_is_unique_and_the_same_whichever_group_is_worse_off():
    def ids(worse_off):
        frame = loans(2_000)
        frame.loc[(frame.sex == worse_off) & (frame.index % 2 == 0), "score"] = 0
        found = run(frame, params={"favourable_label": 1})["findings"]
        assert len({each["id"] for each in found}) == len(found)
        return {each["id"]: each["subject"] for each in found if each["check"] == "bias"}

    women, men = ids("F"), ids("M")
    assert women.keys() == men.keys()
    question = "bias/selection_rate_ratio/sex=F | sex=M"
    assert (women[question], men[question]) == ("sex=F", "sex=M")


def test_the_stock_threshold_table_finds_each_of_its_keys():
    classifier, regressor = run(loans(300)), run(prices(300))
    assert {key for key in STOCK_KEYS if classifier[key] in (-99, 99)} == {
        *("r2_score", "dw_statistic", "ks_p_value", "ad_p_value", "cvm_p_value"),
        *("breusch_pagan_f_p_value", "engle_lm_p_value", "Homoscedasticity_minLjungBoxQPValue"),
    }
    assert {key for key in STOCK_KEYS if regressor[key] in (-99, 99)} == {
        "auc",
        "Bias_maxPPRDisparityValue",
        "Bias_minPPRDisparityValue",
    }


def evaluate_thresholds(result):
    parser = BpmnDmnParser()
    parser.add_dmn_xml(etree.parse(ROOT / "thresholds.dmn").getroot())
    (decision,) = parser.dmn_parsers.values()
    decision.parse()
    workflow = SimpleNamespace(script_engine=PythonScriptEngine())
    # The library reads expressions as Python, which spells these two otherwise.
    task = SimpleNamespace(data=result | {"true": True, "false": False}, workflow=workflow)
    rows = DMNEngine(decision.decision.decisionTables[0]).result(task)
    return dict(zip(rows["category"], rows["passes"], strict=True))


def test_our_threshold_table_agrees_with_the_status():
    large = loans(20_000)
    sound = {"Overall": True, "Stability": True, "Performance": True, "Bias": True}
    cases = [
        (run(large, loans(20_000, 1)), "pass", sound),
        (
            run(large, large.assign(years=large.years + 3)),
            "fail",
            sound | {"Overall": False, "Stability": False},
        ),
        (
            run(*(loans(20_000, seed).drop(columns="sex") for seed in (0, 1))),
            "inconclusive",
            sound | {"Overall": False, "Bias": False},
        ),
        (run(loans(3), loans(3, 1)), "inconclusive", dict.fromkeys(sound, False)),
        (
            run(prices(2_000), prices(2_000, 1)),
            "pass",
            {"Overall": True, "Stability": True, "Performance": True},
        ),
    ]
    for result, status, rows in cases:
        assert (result["status"], evaluate_thresholds(result)) == (status, rows)
