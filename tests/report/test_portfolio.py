"""One page for many stored results."""

import copy
import json

import pytest

from tests.monitors.cases import command
from tests.monitors.test_issues import after, drifted, first, sound
from tests.report.pages import Page
from tests.report.results import SCRIPT, result_of
from tests.report.test_older_formats import stored


def named(result, name, last_day="2026-03-06"):
    result = copy.deepcopy(result)
    result["provenance"]["model_name"] = name
    result["provenance"]["sample"]["sha256"] = last_day
    return result | {"firstPredictionDate": last_day, "lastPredictionDate": last_day}


def drawn(folder, results, *options, exit_code=0):
    for name, result in results.items():
        (folder / f"{name}.json").write_text(json.dumps(result))
    out = folder / "portfolio.html"
    done = command("portfolio", folder, "--out", out, *options)
    assert done.exit_code == exit_code, done.stderr
    return Page(out.read_text(encoding="utf-8"))


def some_models():
    return {
        "a": named(result_of("no labels yet"), "Cards", "2026-04-30"),
        "b": named(result_of("predicted classes"), "cards", "2026-03-31"),
        "c": result_of("demo"),
        "d": named(stored("demo"), result_of("demo")["provenance"]["model_name"], "2025-08-31"),
        "e": named(result_of("odd names"), SCRIPT),
        "f": stored("multiclass"),
    }


def test_a_row_for_each_model_with_its_latest_run_and_the_worst_first(tmp_path):
    page = drawn(tmp_path, some_models())
    assert len(page.rows("portfolio")) == 5 and "script" not in page.tags
    rows = {row[1].split()[0]: row for row in page.rows("portfolio")[1:]}
    status, model, measures, issues = rows["Synthetic"]
    assert status == "Fail" and "2 runs" in model
    assert f"AUC{result_of('demo')['auc']:.3f}({stored('demo')['auc']:.3f})" in measures
    assert "utilisation has drifted (persisting for 2 runs)" in issues
    # Its earlier run failed, and came later among the files.
    assert page.rows("portfolio")[-1] == rows["Cards"]
    assert "To 30 April 2026" in rows["Cards"][1] and "No open issue" in rows["Cards"][3]
    assert "No verdict on" in rows["Cards"][3] and SCRIPT in page.text()


def test_runs_without_a_name_are_one_model_where_they_share_a_baseline(tmp_path):
    one = stored("multiclass")
    page = drawn(
        tmp_path,
        {"a": named(one, "", "2026-01-31"), "b": named(one, ""), "c": stored("regression")},
    )
    assert sorted("2 runs" in row[1] for row in page.rows("portfolio")[1:]) == [False, True]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: {"format_version": 2, "findings": []}, "incomplete"),
        (lambda: [1], "no result of riskmon"),
        (lambda: stored("experiment"), "no findings"),
        (lambda: named(stored("regression"), "Cards"), "different tasks"),
    ],
)
def test_a_file_that_does_not_belong_is_listed_and_stops_no_other(tmp_path, other, cause):
    results = {"good": named(stored("multiclass"), "Cards"), "odd": other()}
    _, unread, model = drawn(tmp_path, results, exit_code=2).rows("portfolio")
    assert "odd.json" in unread[1] and cause in unread[2] and "Cards" in model[1]


def test_undated_runs_go_by_their_chain_and_a_retry_counts_once(tmp_path):
    mended = after(first(), sound(2), model_name="Cards")
    _, row = drawn(tmp_path, {"a": mended, "b": first(), "c": first()}).rows("portfolio")
    assert row[0] == "Pass" and "2 runs" in row[1] and "Resolved: z has drifted" in row[3]


def test_acceptances_late_models_and_better_challengers_are_shown(tmp_path):
    entry = {"issue": "column/z", "by": "The board", "reason": "Known", "until": "2026-06-30"}
    entry["up_to"] = dict.fromkeys(first()["issues"][0]["findings"])
    accepted = after(None, drifted(), model_name="Cards", as_of="2026-06-01", accepted=[entry])
    challenger = {"column": "next", "ranks": "better", "auc": 0.8, "score_auc": 0.7}
    results = {"a": accepted, "b": named(first(), "Old") | {"challenger": challenger}}
    results["c"] = named(result_of("no labels yet"), "Auto", "2026-06-01")
    for day, has_expired in (("2026-06-30", False), ("2026-07-01", True)):
        _, old, *rows = drawn(tmp_path, results, "--as-of", day).rows("portfolio")
        cards = rows[0 if has_expired else 1]
        assert "The board" in cards[3] and "until 30 June 2026" in cards[3]
        assert ("day has passed" in cards[3], "lately" in cards[3]) == (has_expired, False)
        assert cards[0].startswith("Fail" if has_expired else "Pass")
        assert "Has not run lately" in old[3] and "next surely ranks better" in old[3]


def test_an_issue_that_is_no_longer_tested_does_not_just_vanish(tmp_path):
    narrower = after(
        first(), sound(2).drop(columns="z"), sound(0).drop(columns="z"), model_name="Cards"
    )
    _, row = drawn(tmp_path, {"a": first(), "b": narrower}).rows("portfolio")
    assert "No longer tested: z has drifted" in row[3]
