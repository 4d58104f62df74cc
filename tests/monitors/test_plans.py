import datetime
import json
import os
import re
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import monitors
from monitors.result.json_schemas import json_schemas
from tests.monitors.cases import command, job_for, without
from tests.report.pages import Page

PLAN = {
    "baseline": {"path": "rows.csv", "where": {"use": "dev"}},
    "sample": {"path": "rows.csv", "where": {"use": "live"}, "last": "1m"},
    "label": "bad",
    "score": "score",
    "date": "day",
    "predictors": ["x", "z"],
    "params": {"decision_threshold": 0.3},
}
ROLES = {"label": "bad", "score": "score"}
OPTIONS = ["--baseline", "book/rows.csv", "--baseline-where", "use=dev", "--label", "bad"]
OPTIONS += ["--sample", "book/rows.csv", "--sample-where", "use=live", "--score", "score"]


def extract(n=3200):
    """Four months, of which the first is for development. `z` drifts from March."""
    rng = np.random.default_rng(0)
    day = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(n) * 120 // n, "D")
    x = rng.normal(size=n)
    bad = (rng.random(n) < expit(x - 1)).astype(int)
    return pd.DataFrame(
        {
            "case": 7_000_000_000 + rng.integers(1, 900, n).cumsum(),
            "use": np.where(day.month == 1, "dev", "live"),
            "day": day,
            "x": x,
            "z": rng.normal(size=n) + 2 * (day.month >= 3),
            "score": expit(x - 1),
            "bad": bad,
            "lost": bad * rng.gamma(2, 900, n).round(),
        }
    )


ROWS = extract()
DEV, FEBRUARY = (ROWS[ROWS.day.dt.month == month] for month in (1, 2))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("book").mkdir()
    ROWS.to_csv("book/rows.csv", index=False)


@pytest.fixture
def unreported(monkeypatch):
    """Drawing a report takes longer than the run."""
    monkeypatch.setattr("monitors.plans.running.render_report", lambda result: result["status"])


def write(stem="cards", **keys):
    plan = {key: value for key, value in (PLAN | keys).items() if value is not None}
    (path := Path(f"book/{stem}.yaml")).write_text(yaml.safe_dump(plan))
    return path


def stored():
    files = (file for file in Path("book/results").rglob("*") if file.is_file())
    return {file.name: file.read_bytes() for file in files}


def test_a_plan_gives_what_the_arguments_give(unreported):
    result = monitors.run_plan(write(owner="Retail", tier=1), as_of="2026-02-28")
    params = PLAN["params"] | {"as_of": "2026-02-28"}
    expected = monitors.run(
        DEV, FEBRUARY, params=params, date="day", predictors=["x", "z"], **ROLES
    )
    assert without(result, "provenance", "stored_runs") == without(expected, "provenance")
    about = result["provenance"]
    assert (about["model_name"], about["owner"], about["tier"]) == ("cards", "Retail", "1")
    assert json.loads(stored()["2026-02-28.json"]) == result
    jsonschema.validate(result, json_schemas()["result.schema.json"])


def test_a_repeat_changes_nothing_and_a_backfill_sees_nothing_later(unreported):
    plan = write()
    monitors.run_plan(plan, "2026-02-28")
    april = monitors.run_plan(plan)
    before = stored()
    assert (monitors.run_plan(plan), stored()) == (april, before)
    march = monitors.run_plan(plan, datetime.date(2026, 3, 31))
    assert [run["day"] for run in march["stored_runs"]] == ["2026-02-28", "2026-03-31"]
    assert (march["previous"]["last_day"], march["issues"][0]["state"]) == ("2026-02-28", "new")
    assert before.items() < stored().items()
    assert monitors.run_plan(plan)["issues"][0]["runs"] == 2
    assert before["2026-04-30.json"] in stored().values()


def test_an_undated_result_is_named_by_today_and_records_it(unreported):
    DEV.drop(columns="day").to_csv("book/rows.csv", index=False)
    result = monitors.run_plan(write(baseline="rows.csv", sample="rows.csv", date=None))
    assert abs(datetime.date.fromisoformat(result["as_of"]) - datetime.date.today()).days <= 1
    assert sorted(stored()) == [result["as_of"] + ending for ending in (".html", ".json")]


def test_a_mistyped_year_neither_names_the_result_nor_ends_the_last_month(unreported):
    ROWS.assign(day=ROWS.day.mask(ROWS.index == 3000, "2062-04-01")).to_csv("book/rows.csv")
    result = monitors.run_plan(write())
    assert result["provenance"]["sample"]["rows"] == (ROWS.day.dt.month == 4).sum()
    assert "stray_date_share" in [finding["measure"] for finding in result["findings"]]
    assert result["stored_runs"][0]["day"] == "2026-04-30"


def test_a_plan_that_breaks_stops_no_other_and_shows_as_not_run(unreported):
    plans = [
        write("lost", sample="gone.csv", owner="Treasury"),
        write("cards", owner="Retail", tier=2, fail_on="fail"),
        write("copy", name="Cards"),
    ]
    done = command("run", *plans, "--report", "all.html")
    assert (done.exit_code, sorted(stored())) == (2, ["2026-04-30.html", "2026-04-30.json"])
    page = Path("all.html").read_text(encoding="utf-8")
    for said in ("Not run", "gone.csv", "Treasury", "Retail", "z has drifted", "Give each its own"):
        assert said in page
    assert command("run", plans[1]).exit_code == 1


def test_as_of_leaves_out_later_rows_by_a_guessed_date():
    done = command("run", *OPTIONS, "--as-of", "2026-02-28")
    assert json.loads(done.stdout)["provenance"]["sample"]["rows"] == len(FEBRUARY)


def test_as_of_among_several_dates_is_refused_until_one_is_named(unreported):
    ROWS.rename(columns={"day": "sent"}).assign(signed=ROWS.day).to_csv("book/rows.csv")
    keys = {"sample": {"path": "rows.csv", "where": {"use": "live"}}, "ignore": ["sent", "signed"]}
    with pytest.raises(monitors.InputError, match=r"'sent'.*'signed'"):
        monitors.run_plan(write(date=None, **keys), "2026-02-28")
    result = monitors.run_plan(write(date="sent", **keys), "2026-02-28")
    assert result["provenance"]["sample"]["rows"] == len(FEBRUARY)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"protcted": "z"}, "Did you mean 'protected'"),
        ({"outcome_window": "12m"}, "Move it under params"),
        ({"params": {"fail_on": "fail"}}, "top level of a plan"),
        ({"params": {"colour": "red"}}, "unknown key 'colour'"),
        ({"sample": {"path": "rows.csv", "where": {"use": "prod"}}}, "leaves no rows"),
        ({"predictors": ["x", "y"]}, "no column 'y'"),
        ({"schema": "rows.avsc"}, "exactly one way"),
        ({"name": "loans"}, "result of 'cards'"),
        ({"results": "rows.csv"}, "Cannot make the folder"),
    ],
    ids=str,
)
def test_a_bad_plan_names_the_cause_and_loses_nothing(unreported, keys, cause):
    if "name" in keys or "sample" in keys:
        monitors.run_plan(write())
    before = stored()
    done = command("run", write(**keys))
    assert (done.exit_code, cause in done.stderr, stored()) == (2, True, before), done.stderr


def test_a_damaged_previous_result_is_not_passed_over():
    Path("book/results/cards").mkdir(parents=True)
    Path("book/results/cards/2026-03-31.json").write_text("{")
    with pytest.raises(monitors.InputError, match=r"previous result .*2026-03-31"):
        monitors.run_plan(write())


def test_a_key_of_the_plan_is_no_parameter_and_an_option_is_no_key():
    with pytest.raises(monitors.InputError, match="option --protected"):
        monitors.run(DEV, FEBRUARY, params={"protected": ["z"]}, **ROLES)
    monitors.init(job_for({"fields": [{"name": "x"}]}, {"protected": ["z"], "fail_on": "fail"}))
    assert "--label cannot be given with a plan" in command("run", write(), "--label", "x").stderr


def test_init_writes_a_plan_that_runs_and_whose_every_suggestion_can_be_switched_on(unreported):
    words = ("init", *OPTIONS, "--out", "book/cards.yaml")
    assert command(*words).exit_code == 0
    text = Path("book/cards.yaml").read_text()
    plan = yaml.safe_load(text)
    assert (plan["date"], plan["predictors"]) == ("day", ["x", "z"])
    assert re.findall(r"- (\w+)  # ", text) == plan["ignore"] == ["case", "use", "lost"]
    assert command("run", "book/cards.yaml").exit_code == 0
    answered = yaml.safe_load(re.sub(r"(?m)^( *)# (?=[a-z_]+: )", r"\1", text))
    assert {"decision_threshold", "outcome_window"} <= answered["params"].keys()
    for each in (plan, answered):
        jsonschema.validate(each, json_schemas()["plan.schema.json"])
    assert (command(*words).exit_code, Path("book/cards.yaml").read_text()) == (2, text)


def test_a_doubtful_guess_withholds_a_pass_until_it_is_answered():
    guessed = monitors.run(DEV, FEBRUARY, **ROLES)
    (question,) = [each for each in guessed["questions"] if each["parameter"] == "ignore"]
    assert all(name in question["text"] for name in ("case", "use", "lost"))
    answered = monitors.run(DEV, FEBRUARY, **ROLES, **yaml.safe_load(question["line"]))
    assert (guessed["stability_status"], answered["stability_status"]) == ("inconclusive", "pass")
    assert "ignore" not in [each["parameter"] for each in answered["questions"]]


def test_a_models_inputs_are_the_predictors_whatever_the_draft_guessed():
    tables = [rows.assign(month=rows.index % 12) for rows in (DEV, FEBRUARY)]
    model = LogisticRegression().fit(tables[0][["x", "month"]], DEV.bad)
    result = monitors.run(*tables, model=model, params={"robustness": False}, **ROLES)
    roles = result["provenance"]["roles"]
    assert [name for name in roles if roles[name] == "predictor"] == ["x", "month"]


def test_logged_decisions_beside_the_score_give_the_cut():
    tables = [rows.assign(ok=np.where(rows.score < 0.42, "Y", "N")) for rows in (DEV, FEBRUARY)]
    about = monitors.run(*tables, **ROLES)["provenance"]
    assert about["decision_threshold"] == pytest.approx(0.42, abs=0.003)


def test_an_edit_to_the_plan_is_named_beside_what_it_resolves():
    monitors.run_plan(write(), "2026-03-15")
    assert monitors.run_plan(write(), "2026-03-31")["previous"]["changed"] == []
    march = {"path": "rows.csv", "where": {"day": {"from": "2026-03-01", "to": "2026-03-31"}}}
    plan = write(baseline=march, predictors=["z"], params={"decision_threshold": 0.4})
    result = monitors.run_plan(plan, "2026-04-30")
    assert result["previous"]["changed"] == ["baseline", "roles", "decision_threshold"]
    assert command("portfolio", "book/results", "--out", "all.html").exit_code == 0
    for page in ("all.html", "book/results/cards/2026-04-30.html"):
        assert "roles and decision_threshold" in Path(page).read_text(encoding="utf-8")


def test_a_pass_is_not_shown_for_a_plan_that_broke():
    assert monitors.run_plan(write(), "2026-02-28")["status"] != "fail"
    file = Path("book/results/cards/2026-02-28.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"status": "pass"}))
    command("run", write(label="gone"), "--as-of", "2026-03-31", "--report", "all.html")
    _, row = Page(Path("all.html").read_text(encoding="utf-8")).rows("portfolio")
    assert row[0].startswith("Inconclusive") and "Did not run" in row[3]


def test_what_a_killed_run_left_is_cleared_but_not_what_another_is_writing(unreported):
    (folder := Path("book/results/cards")).mkdir(parents=True)
    left, young = (folder / f".2026-01-31.json.{digit * 32}.tmp" for digit in "0a")
    for file in (left, young, foreign := folder / ".notes.tmp"):
        file.touch()
    for file in (left, foreign):
        os.utime(file, (0, 0))
    monitors.run_plan(write(), "2026-02-28")
    assert set(folder.glob(".*")) == {young, foreign}


def test_the_same_rows_have_one_hash_whatever_the_order_of_their_levels():
    def hashed(words, levels):
        rows = DEV.assign(kind=pd.Categorical(np.resize(words, len(DEV)), levels))
        result = monitors.run(rows, rows, predictors=["kind"], **ROLES)
        return result["provenance"]["baseline"]["sha256"]

    same = hashed(["a", None, "b"], ["a", "b"])
    assert (
        same
        == hashed(["a", None, "b"], ["unused", "b", "a"])
        != hashed(["b", None, "a"], ["a", "b"])
    )
