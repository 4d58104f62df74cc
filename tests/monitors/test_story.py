"""One issue for one cause, and its story from run to run."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import beta
from sklearn.metrics import roc_auc_score

from benchmarks.issues import PARAMS, Circumstances, monitored, month_of, table
from monitors.digest import digest
from monitors.findings.phrases import with_ranges_in_words
from monitors.result.reading import read_run
from tests.monitors.cases import finding, findings

PLAIN = Circumstances(6000, 0, False, False, False, False, False)
DATED = replace(PLAIN, n_rows=9000, is_dated=True)


def planted(world, *faults):
    rng = np.random.default_rng(0)
    params = PARAMS | ({"outcome_window": "0d"} if world.is_dated else {})
    tables = table(rng, world), table(rng, world, faults)
    return monitored(*tables, params), tables


def ids(issues):
    return [issue["id"] for issue in issues]


def test_a_dead_feed_leads_its_effects_and_comes_before_an_earlier_idle_drift():
    result, _ = planted(DATED, ("idle drift", 7, 3), ("dead feed", 0, 9))
    assert ids(result["issues"]) == ["column/x0", "column/x7"]
    issue = result["issues"][0]
    assert issue["title"] == "One value of x0 has become far more common"
    assert (issue["since"], issue["first_day"], issue["last_day"]) == (
        "2025-09-01",
        "2025-09-01",
        "2025-12-31",
    )
    assert any(id_.startswith("performance/") for id_ in issue["effects"])


def test_a_dead_feed_that_was_the_whole_model_is_one_issue():
    rng = np.random.default_rng(0)
    baseline, sample = month_of(rng, 6000), month_of(rng, 6000)
    sample = sample.assign(x=0.0, score=expit(-3))
    tables = (rows.assign(score=rows.score * np.exp(rows.z / 20)) for rows in (baseline, sample))
    result = monitored(*(rows.drop(columns="day") for rows in tables), PARAMS)
    assert ids(result["issues"]) == ["column/x"]


def test_columns_that_fail_in_the_same_rows_are_one_issue_and_in_others_two():
    result, _ = planted(PLAIN, ("bureau outage", 0, 0), ("outage", 0, 0))
    assert sorted(ids(result["issues"])) == ["column/x0", "column/x3+x4+x5+x6"]


def test_a_badly_joined_column_is_named_with_its_own_auc():
    result, (baseline, _) = planted(PLAIN, ("bad join", 0, 0))
    (issue,) = result["issues"]
    assert issue["title"] == "x0 no longer tells outcomes apart as it did"
    stated = float(issue["clue"].split("AUC of ")[1][:4])
    assert stated == pytest.approx(roc_auc_score(baseline.label, baseline.x0), abs=0.015)


@pytest.mark.parametrize(
    ("cause", "named"), [("noisy labels", "ranking"), ("more events", "calibration")]
)
def test_a_drift_is_not_blamed_for_what_the_labels_did(cause, named):
    result, _ = planted(PLAIN, ("population", 0, 0), (cause, 0, 0))
    assert ids(result["issues"]) == [named, "column/x0"]


BASELINE = month_of(np.random.default_rng(0), 6000).drop(columns="day")


def month(number, previous=None, n=4000, params=None, change=lambda rows: rows, **fault):
    sample = change(month_of(np.random.default_rng(number + 1), n, number, **fault))
    return monitored(BASELINE, sample, PARAMS | (params or {}), previous)


@pytest.fixture(scope="module")
def march():
    return month(2, month(1, shift=1), shift=1)


def story(result):
    return [(issue["id"], issue["state"], issue["runs"]) for issue in result["issues"]]


def test_a_retry_is_not_another_month(march):
    again = month(2, march, shift=1)
    assert story(again) == story(march) == [("column/z", "persisting", 2)]
    assert again["main_measures"] == march["main_measures"]


def test_a_later_as_of_makes_the_same_rows_another_run():
    first = month(1, params={"as_of": "2025-03-01"}, shift=1)
    assert story(month(1, first, params={"as_of": "2025-04-01"}, shift=1))[0][2] == 2


def test_a_backfill_resolves_nothing_and_forgets_nothing(march):
    january = month(0, march)
    assert (january["resolved_issues"], january["previous"]["order"]) == ([], "later")
    assert story(month(3, january, shift=1)) == [("column/z", "persisting", 3)]


def test_a_fault_that_turns_or_returns_is_new(march):
    assert story(month(3, march, shift=-1)) == [("column/z", "new", 1)]
    april = month(3, march)
    assert ids(april["resolved_issues"]) == ["column/z"]
    assert story(month(4, april, shift=1)) == [("column/z", "new", 1)]


def test_a_new_outage_is_not_its_columns_old_drift(march):
    april = month(3, march, change=lambda rows: rows.assign(z=rows.z[rows.index > 600]), shift=1)
    assert story(april) == [("column/z", "new", 1)]
    assert april["issues"][0]["title"] == "z is missing more often"


def test_months_that_are_too_small_to_resolve_an_issue_are_pooled():
    result, events, expected = month(0, events=2), 0, 0
    for number in range(1, 9):
        result = month(number, result, n=1000)
        rows = month_of(np.random.default_rng(number + 1), 1000, number)
        events, expected = events + rows.label.sum(), expected + rows.score.sum()
        if result["resolved_issues"]:
            break
        (waiting,) = result["previous"]["inconclusive_issues"]
        assert waiting["recovery"]["pooled"][0] == pytest.approx(
            np.log(events / expected), abs=0.03
        )
    assert ids(result["resolved_issues"]) == ["calibration"] and number > 1


def test_a_fault_that_has_paused_before_needs_a_longer_pause():
    result = month(0, shift=1)
    result["issues"][0]["longest_gap"] = 1
    result = month(1, result)
    assert not result["resolved_issues"]
    assert month(2, result)["resolved_issues"]


@pytest.mark.parametrize("stray", ["2052-02-15", "1970-01-01"])
def test_stray_dates_get_a_finding_and_decide_nothing(stray):
    def mistyped(rows):
        return rows.assign(day=rows.day.mask(rows.index < 7, pd.Timestamp(stray)))

    result = month(1, change=mistyped)
    assert result["firstPredictionDate"] == result["lastPredictionDate"] == "2025-02-15"
    assert finding(result, measure="stray_date_share")["value"] == pytest.approx(7 / 4000, abs=1e-4)
    assert [issue["is_minor"] for issue in result["issues"]] == [True]


def test_the_thin_start_of_a_loan_book_is_not_stray():
    ages = pd.to_timedelta(np.random.default_rng(0).exponential(400, 4000).round(), "D")
    result = month(1, change=lambda rows: rows.assign(day=rows.day - ages))
    assert not findings(result, measure="stray_date_share")


def test_a_band_is_named_in_words():
    text = "age=(-inf, 24] against age=(24, 6e+01) & x=(60, inf]"
    assert (
        with_ranges_in_words(text)
        == "age up to 24 against age above 24 and below 6e+01 & x above 60"
    )


def test_more_events_are_no_effect_of_a_fall_in_ranking():
    result, _ = planted(PLAIN, ("noisy labels", 0, 0), ("more events", 0, 0))
    assert sorted(ids(result["issues"])) == ["calibration", "ranking"]


def test_every_grade_that_jeffreys_rejects_is_named_whatever_its_status():
    sizes = {"A": 7, "B": 30, "C": 52}
    rows = pd.concat(
        pd.DataFrame({"grade": grade, "score": 0.02, "label": 1 * (np.arange(1000) < events)})
        for grade, events in sizes.items()
    )
    result = read_run(monitored(rows, rows, PARAMS | {"grade_column": "grade"}))
    assert [g for g, k in sizes.items() if beta.cdf(0.02, k + 0.5, 1000.5 - k) < 0.05] == ["B", "C"]
    assert dict(digest(result, result.findings).notes)["Back-test"].endswith(
        ("s B and C.", "s C and B.")
    )


def test_advice_does_not_ask_for_a_parameter_that_was_given():
    rng = np.random.default_rng(0)
    rows = pd.concat(month_of(rng, 1500, m, events=1 if m < 9 else 0.3) for m in range(12))
    result = monitored(BASELINE, rows, PARAMS | {"outcome_window": "7d"})
    assert result["issues"] and "outcome_window" not in str(result["issues"] + result["questions"])
