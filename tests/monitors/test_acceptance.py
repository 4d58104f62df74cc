"""Issues that a committee has accepted, and what reopens them."""

import copy
import json

import pandas as pd
import pytest
import yaml

import monitors
from monitors.cli.terminal import show_issues
from tests.monitors.cases import command, finding
from tests.monitors.test_issues import after, drifted, first, harsher_on, sound
from tests.report.pages import page_for

WORDS = ["--by", "Risk committee", "--until", "2999-06-30", "--reason", "Wages: <b>rose</b>"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("accept") / "result.json"
    path.write_text(json.dumps(first()))
    return path


@pytest.fixture(scope="module")
def entry(saved):
    (printed,) = yaml.safe_load(command("accept", saved, "column/z", *WORDS).stdout)
    return printed


def calibration_off(factor):
    sample = sound(1)
    return sample.assign(p=(sample.p * factor).clip(0.001, 0.999))


def test_an_accepted_issue_leaves_the_status_and_its_findings_keep_theirs(entry):
    result = after(None, drifted(2), accepted=[entry])
    assert (result["status"], result["status_before_acceptance"]) == ("pass", "fail")
    (issue,) = result["issues"]
    assert (issue["accepted"]["by"], issue["status"]) == ("Risk committee", "fail")
    assert result["stability_status"] == "fail" and result["as_of"]
    psi = finding(first(), id="stability/psi/z")
    assert psi["high"] <= entry["up_to"][psi["id"]] <= 1.01 * psi["high"]


@pytest.mark.parametrize(
    ("change", "because"),
    [
        (lambda entry: {"until": "2020-01-01"}, "expired"),
        (lambda entry: {"up_to": entry["up_to"] | {"stability/psi/z": 0.5}}, "worse"),
        (lambda entry: {"up_to": {"stability/psi/z": None}}, "not_listed"),
    ],
)
def test_what_reopens_it(entry, change, because):
    result = after(None, drifted(2), accepted=[entry | change(entry)])
    (issue,) = result["issues"]
    assert (result["status"], issue["accepted"]) == ("fail", None)
    assert issue["reopened"]["because"] == because


def test_an_unlisted_warning_brings_back_no_accepted_failure(entry):
    statuses = {each["id"]: each["status"] for each in first()["findings"]}
    up_to = {id_: None for id_ in entry["up_to"] if statuses[id_] == "fail"}
    result = after(None, drifted(), accepted=[entry | {"up_to": up_to}])
    (issue,) = result["issues"]
    assert (result["status"], issue["status"], issue["accepted"]) == ("warn", "warn", None)
    assert finding(result, id=issue["reopened"]["finding"])["message"][:30] in page_for(
        result
    ).text("summary")


@pytest.mark.parametrize(
    "faulty",
    [
        lambda rows, is_up: rows.assign(z=rows.z + (0.8 if is_up else -0.7)),
        lambda rows, is_up: harsher_on(rows, (rows.race == "a") == is_up),
    ],
    ids=["a drift", "a gap between two groups"],
)
def test_a_fault_that_reverses_is_not_covered(faulty, tmp_path):
    (path := tmp_path / "result.json").write_text(json.dumps(after(None, faulty(sound(1), True))))
    (entry,) = yaml.safe_load(command("accept", path, "1", *WORDS).stdout)
    entry["up_to"] = dict.fromkeys(entry["up_to"])
    same, other = (
        {i["id"]: i for i in after(None, faulty(sound(1), is_up), accepted=[entry])["issues"]}
        for is_up in (True, False)
    )
    assert same[entry["issue"]]["accepted"]
    assert other[entry["issue"]]["reopened"]["because"] == "reversed"


def test_another_issue_still_counts_and_an_idle_entry_is_pointed_out(entry):
    sample, idle = drifted(2), entry | {"issue": "column/gone"}
    result = after(None, sample.assign(years=sample.years + 4), accepted=[idle, entry])
    assert result["status"] == "fail"
    assert [(i["id"], bool(i["accepted"])) for i in result["issues"]] == [
        ("column/years", False),
        ("column/z", True),
    ]
    assert [each["issue"] for each in result["unmatched_acceptances"]] == ["column/gone"]


def test_a_ratio_is_accepted_on_one_side_only(entry):
    result = after(None, calibration_off(0.5))
    (issue,) = (i for i in result["issues"] if "calibration" in str(i["findings"]))
    level = "performance/observed_over_expected/calibration"
    for bound, is_covered in ((5, True), (0.2, False)):
        up_to = dict.fromkeys(issue["findings"]) | {level: bound}
        given = entry | {"issue": issue["id"], "up_to": up_to}
        issues = after(None, calibration_off(0.5), accepted=[given])["issues"]
        assert any(each["accepted"] for each in issues) == is_covered


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["7", *WORDS], "no issue '7'. Give one of 'column/z'"),
        (["1", *WORDS, "--until", "June"], "2024-01-31"),
        (["1", *WORDS, "--by", " "], "by:"),
    ],
)
def test_the_command_refuses_what_it_cannot_accept(saved, words, cause):
    done = command("accept", saved, *words)
    assert done.exit_code == 2 and cause in done.stderr


def test_an_entry_must_say_what_it_covers(entry):
    with pytest.raises(monitors.InputError, match="up_to"):
        after(None, drifted(2), accepted=[entry | {"up_to": {}}])


def test_the_first_page_says_who_accepted_what_and_why_and_what_reopened(entry):
    idle = entry | {"issue": "column/gone"}
    page = page_for(after(None, drifted(2), accepted=[entry, idle])).text("summary")
    for words in (
        "Until 30 June 2999",
        "by Risk committee: Wages: <b>rose</b>",
        "no issue column/g",
    ):
        assert words in page
    assert "1. z has drifted" not in page
    page = page_for(after(None, drifted(2), accepted=[entry | {"until": "2020-01-01"}])).text(
        "summary"
    )
    assert "1. z has drifted" in page and "1 January 2020, but that day has passed" in page


def test_questions_and_rules_stand_beside_their_issue_or_on_their_own(capsys):
    result = copy.deepcopy(first())
    asked = {"parameter": "baseline_is", "text": "Is it?", "line": "baseline_is: training"}
    result["questions"] = [asked | {"findings": ["stability/psi/z"]}, asked | {"text": "Or not?"}]
    for each in result["findings"]:
        if each["status"] == "fail":
            each |= {"status": "warn", "rule": "not_an_input"}
    result["issues"][0]["status"] = "warn"
    result |= {key: "warn" for key, value in result.items() if value == "fail"}
    show_issues(result)
    for text in (" ".join(capsys.readouterr().err.split()), page_for(result).text("summary")):
        places = [
            text.index(words) for words in ("the rule not_an_input", "Is it?", "Next", "Or not?")
        ]
        assert places == sorted(places) and text.count("baseline_is: training") == 2
    assert list(monitors.tables(result)["questions"].text) == ["Is it?", "Or not?"]


def accepting(result, folder):
    (path := folder / "result.json").write_text(json.dumps(result))
    printed = (command("accept", path, issue["id"], *WORDS).stdout for issue in result["issues"])
    return yaml.safe_load("".join(printed))


def test_an_outage_that_was_accepted_as_over_is_not_covered_when_it_returns(tmp_path):
    def with_outage(first_day, last_day):
        rows = sound(1)
        day = pd.Timestamp("2026-01-01") + pd.to_timedelta(rows.index * 180 // len(rows), "D")
        return rows.assign(day=day, z=rows.z.mask((first_day <= day) & (day <= last_day)))

    def run(sample, **params):
        roles = {"label": "label", "score": "p", "date": "day", "predictors": ["x", "z"]}
        return monitors.run(sound(0), sample, params={"period": "month"} | params, **roles)

    over, back = with_outage("2026-02-01", "2026-02-28"), with_outage("2026-06-01", "2026-06-30")
    entries = accepting(run(over), tmp_path)
    assert all(issue["accepted"] for issue in run(over, accepted=entries)["issues"])
    result = run(back, accepted=entries)
    assert (result["status"], result["issues"][0]["reopened"]["because"]) == ("fail", "fails")
    assert "that was as a warning" in page_for(result).text("summary")


def test_a_check_says_when_its_status_is_accepted(entry, capsys):
    sample = drifted(2)
    for rows, is_accepted in ((sample, True), (sample.assign(years=sample.years + 4), False)):
        show_issues(result := after(None, rows, accepted=[entry]))
        told = " ".join(capsys.readouterr().err.split())
        assert ("Stability fail (accepted)" in told) == is_accepted
        assert ("StabilityFail accepted" in page_for(result).text("summary")) == is_accepted


def test_a_measure_without_a_previous_value_stands_alone(capsys):
    previous = first() | {"main_measures": []}
    show_issues(after(previous, drifted(2), model_name="Cards"))
    assert "->" not in capsys.readouterr().err


@pytest.mark.parametrize(("shift", "reopens"), [(1.5, None), (2.5, "stability/psi/z @ kind=True")])
def test_a_segment_that_repeats_the_whole_shares_its_bound(shift, reopens):
    def run(shifts, **params):
        baseline, rows = (sound(n).assign(kind=lambda t: t.index % 4 == 0) for n in (0, 1))
        rows["z"] += rows.kind.map(dict(zip((False, True), shifts, strict=True)))
        return after(None, rows, baseline, segments=["kind"], **params)

    alike = [each for each in run((1.5, 1.5))["findings"] if each["status"] in ("fail", "warn")]
    assert any("psi/z @" in each["id"] for each in alike)
    up_to = {each["id"]: None for each in alike if "psi/z @" not in each["id"]}
    up_to["stability/psi/z"] = 1.5 * finding({"findings": alike}, id="stability/psi/z")["value"]
    entry = {"issue": "column/z", "by": "A", "reason": "B", "until": "2999-01-01", "up_to": up_to}
    (issue,) = run((1.5, shift), accepted=[entry])["issues"]
    assert (None if issue["accepted"] else issue["reopened"]["finding"]) == reopens
