"""Findings gathered by cause, and a run held against the one before it."""

import json
from functools import cache

import numpy as np
import pytest
from scipy.special import expit

import monitors
from monitors.checks import CHECKS
from monitors.findings.concerns import OTHERS
from tests.monitors.cases import command, findings, loans, run, schema_for

PARAMS = {"probability_column": "p", "favourable_label": 0}
N = 4000


def sound(seed):
    """With a predictor, `z`, that the score ignores."""
    rng = np.random.default_rng(seed + 100)
    return loans(N, seed).assign(z=rng.normal(size=N), race=rng.choice(["a", "b"], N))


def drifted(seed=1):
    frame = sound(seed)
    return frame.assign(z=(frame.z + 1.5).mask(frame.index % 5 == 0))


def harsher_on(frame, rows):
    """Calibrated still, but riskier in those rows."""
    p = expit(np.log(frame.p / (1 - frame.p)) + 1.5 * rows).round(4).clip(0.001, 0.999)
    label = np.random.default_rng(9).random(len(frame)) < p
    return frame.assign(p=p, score=(p >= 0.5).astype(int), label=label.astype(int))


def after(previous, sample, baseline=None, **params):
    baseline = sound(0) if baseline is None else baseline
    return monitors.run(
        baseline, sample, schema_for(baseline), params=PARAMS | params, previous=previous, workers=1
    )


@cache
def first():
    return after(None, drifted(), model_name="Cards")


def causes(issues):
    return [(issue["cause"], *issue["names"]) for issue in issues]


def assert_each_raised_finding_is_in_one_issue(result):
    raised = [f["id"] for f in result["findings"] if f["status"] in ("fail", "warn")]
    assert sorted(id_ for issue in result["issues"] for id_ in issue["findings"]) == sorted(raised)


def test_a_features_drift_tail_and_missing_values_are_one_issue():
    (issue,) = first()["issues"]
    measures = {f["measure"] for f in first()["findings"] if f["id"] in issue["findings"]}
    assert {"psi", "tail_ratio", "missing_change"} <= measures
    assert (issue["title"], issue["status"]) == ("z has drifted", "fail")
    assert "state" not in issue and "resolved_issues" not in first()
    edges = np.r_[-np.inf, sound(0).z.quantile(np.arange(1, 10) / 10), np.inf]
    now = np.histogram(drifted().z.dropna(), edges)[0]
    assert issue["impact"]["count"] == pytest.approx(np.maximum(N / 10 - now, 0).sum(), abs=3)
    assert_each_raised_finding_is_in_one_issue(first())


def test_a_dead_feed_is_called_by_its_name_and_not_drift():
    (issue,) = after(None, sound(1).assign(z=lambda rows: rows.z.mask(rows.index < 3000)))["issues"]
    assert issue["title"] == "z is missing more often"
    assert issue["impact"]["text"] == "About 3,000 more rows have no z."


def test_pairs_that_repeat_a_class_join_its_issue_and_the_impact_is_in_decisions():
    baseline, sample = (harsher_on(frame, frame.sex == "F") for frame in (sound(0), sound(1)))
    result = run(baseline, sample, PARAMS)
    (issue,) = result["issues"]
    assert issue["title"] == "Selection rates differ by sex"
    assert any(" & " in id_ for id_ in issue["findings"])
    women, men = (sample.score[sample.sex == sex] == 0 for sex in "FM")
    shortfall = round(men.mean() * len(women) - women.sum())
    assert (issue["impact"]["count"], issue["impact"]["unit"]) == (shortfall, "decisions")
    assert_each_raised_finding_is_in_one_issue(result)


def test_a_gap_that_only_pairs_show_is_an_issue_of_its_own():
    tables = [harsher_on(t, (t.sex == "F") == (t.race == "a")) for t in (sound(0), sound(1))]
    issue = run(*tables, PARAMS)["issues"][0]
    assert issue["title"] == "Selection rates differ by sex and race combined"


def test_a_bad_join_is_one_issue_however_many_pairs_it_breaks():
    rng = np.random.default_rng(7)
    baseline, sample = (
        frame.assign(**{name: frame.x + rng.normal(size=N) for name in "abc"})
        for frame in (sound(0), sound(1))
    )
    result = run(baseline, sample.assign(c=rng.permutation(sample.c)), PARAMS)
    assert causes(result["issues"]) == [("column", "c")]
    assert len(result["issues"][0]["findings"]) > 1


def test_one_cause_in_several_segments_is_one_issue_that_names_them():
    sample = sound(1)
    sample["z"] += sample.region.map({"north": 1.0, "south": -1.0, "west": 0.0})
    limits = {"tail_ratio": {"watch": None}, "correlation_change": {"watch": None}}
    limits["psi"] = {"watch": None, "fail": 0.4}
    (issue,) = run(sound(0), sample, PARAMS | {"segments": ["region"], "limits": limits})["issues"]
    assert issue["title"].startswith("z has drifted in ")
    assert "region=north" in issue["title"] and "region=south" in issue["title"]


def test_a_shift_of_the_score_joins_the_one_feature_that_broke_with_it():
    day = np.datetime64("2026-01-01") + np.arange(N) * 243 // N
    baseline, sample = (frame.assign(day=day.astype(str)) for frame in (sound(0), sound(1)))
    is_late = day >= np.datetime64("2026-07-01")
    (issue,) = run(baseline, harsher_on(sample, is_late).assign(x=sample.x + is_late), PARAMS)[
        "issues"
    ]
    assert (issue["names"], issue["since"], issue["has_ended"]) == (["x"], "2026-07-01", False)
    assert "stability/psi/p" in issue["findings"]


def test_issues_go_by_status_and_then_by_impact():
    sample = sound(1)
    sample = sample.assign(z=sample.z + 0.7, years=sample.years + 4)
    sample.loc[:100, "region"] = "east"
    issues = run(sound(0), sample, PARAMS | {"limits": {"psi": {"watch": None}}})["issues"]
    assert [(issue["names"], issue["status"]) for issue in issues] == [
        (["years"], "fail"),
        (["z"], "fail"),
        (["region"], "warn"),
    ]
    assert issues[2]["impact"]["count"] == 101


def test_every_measure_has_a_title_and_a_next_step():
    for check in CHECKS:
        assert OTHERS in check.concerns or not check.criteria.keys() - check.concerns.keys()


def test_an_issue_persists_a_new_one_is_marked_and_the_measures_move():
    sample = drifted(2)
    result = after(first(), sample.assign(years=sample.years + 4))
    states = {issue["names"][0]: (issue["state"], issue["runs"]) for issue in result["issues"]}
    assert states == {"z": ("persisting", 2), "years": ("new", 1)}
    assert result["resolved_issues"] == []
    (auc,) = (measure for measure in result["main_measures"] if measure["name"] == "AUC")
    assert (auc["previous"], auc["value"]) == pytest.approx(
        (first()["auc"], result["auc"]), abs=1e-4
    )


def test_a_mended_fault_is_resolved_though_its_findings_are_screens_or_silent():
    result = after(first(), sound(2))
    assert (result["issues"], result["resolved_issues"]) == ([], first()["issues"])
    assert [f["status"] for f in findings(result, measure="tail_ratio")] == ["pass"]
    assert not findings(result, measure="missing_change")


def test_what_is_no_longer_tested_is_not_resolved():
    result = after(first(), *(frame.drop(columns="z") for frame in (sound(2), sound(0))))
    assert result["resolved_issues"] == []
    assert causes(result["previous"]["untested_issues"]) == [("column", "z")]


def test_a_thin_month_neither_resolves_an_issue_nor_forgets_it():
    thin = after(first(), sound(2).head(25))
    assert thin["resolved_issues"] == []
    assert causes(thin["previous"]["inconclusive_issues"]) == [("column", "z")]
    assert [issue["state"] for issue in after(thin, drifted(3))["issues"]] == ["persisting"]


def test_a_result_of_another_model_is_refused():
    with pytest.raises(monitors.InputError, match="named 'Cards', and this one 'Mortgages'"):
        after(first(), sound(2), model_name="Mortgages")
    others = sound(0).rename(columns={"x": "u", "z": "v", "years": "w2"})
    with pytest.raises(monitors.InputError, match="share 1 of 7 predictors"):
        after(first(), others, others)
    assert after(first(), others, others, model_name="cards")["previous"]["status"] == "fail"
    with pytest.raises(monitors.InputError, match="no result of riskmon"):
        after({"status": "pass"}, others)


def test_the_command_tells_what_became_of_each_issue(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample = sound(2)
    sound(0).to_csv("baseline.csv", index=False)
    sample.assign(years=sample.years + 4).to_csv("sample.csv", index=False)
    documents = {"last.json": first(), "s.avsc": schema_for(sample), "p.yaml": PARAMS}
    for name, document in documents.items():
        (tmp_path / name).write_text(json.dumps(document))
    words = ["run", "--baseline", "baseline.csv", "--sample", "sample.csv", "--schema", "s.avsc"]
    words += ["--params", "p.yaml", "--previous", "last.json"]
    said = " ".join(command(*words).stderr.split())
    for text in ("years has drifted (new)", "Resolved z has drifted", "1 new issue, 0 persisting"):
        assert text in said
    assert command(*words, "--out", "last.json").exit_code == 2
