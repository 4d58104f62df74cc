"""Points, deciles, percentages, log-odds, grades and the probability of the other class."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import monitors
from monitors.data.outcomes.grades import order_by_name
from monitors.stats.event_curve import fit_event_curve
from riskmon_core.errors import InputError
from tests.monitors.cases import command, feature, finding, findings, job_for, run, schema_for

EDGES = [0.04, 0.08, 0.15, 0.3]
FORMS = {
    "points": lambda p: 600 - 40 * logit(p),
    "log-odds": logit,
    "percentage": lambda p: 100 * p,
    "other class": lambda p: 1 - p,
}
COARSE = {
    "whole points": lambda p: (600 - 40 * logit(p)).round().astype(int),
    "deciles": lambda p: np.searchsorted(expit(np.linspace(-3.5, -0.5, 9)), p) + 1,
    "letters": lambda p: np.array(list("ABCDE"))[np.searchsorted(EDGES, p)],
    "words": lambda p: np.array(["Low", "Medium", "High"])[np.searchsorted(EDGES[1::2], p)],
}


def book(rows, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["F", "M"], rows)
    x = rng.normal(size=rows) + 0.5 * (sex == "F")
    p = expit(x - 2.3)
    label = (rng.random(rows) < expit(logit(p) + shift)).astype(int)
    return pd.DataFrame({"x": x, "sex": sex, "score": p, "label": label})


BASELINE, SAMPLE = book(8_000, 0), book(8_000, 1)


def as_form(form, *tables):
    return [table.assign(score=(FORMS | COARSE)[form](table.score)) for table in tables]


def raised(result, check="performance"):
    statuses = ("warn", "fail")
    return {f["id"] for f in findings(result, check=check) if f["status"] in statuses}


@pytest.mark.parametrize("has_cut", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_one_score_in_any_units_gives_the_same_auc_psi_and_fairness(form, has_cut):
    tables = BASELINE, SAMPLE.assign(score=expit(logit(SAMPLE.score) + 0.3))
    cuts = [
        {"decision_threshold": float(cut)} if has_cut else {} for cut in (0.2, FORMS[form](0.2))
    ]
    wanted, got = run(*tables, cuts[0]), run(*as_form(form, *tables), cuts[1])
    assert got["auc"] == wanted["auc"] == round(roc_auc_score(SAMPLE.label, SAMPLE.score), 4)
    psi = [finding(each, measure="psi", subject="score")["value"] for each in (got, wanted)]
    assert psi[0] == pytest.approx(psi[1], abs=1e-6)
    fair = [{f["id"]: f for f in findings(each, check="bias")} for each in (got, wanted)]
    assert fair[0].keys() == fair[1].keys() and len(fair[0]) >= 4
    for key, found in fair[0].items():
        assert found["status"] == fair[1][key]["status"]
        assert found["value"] == pytest.approx(fair[1][key]["value"], abs=2e-3)


@pytest.mark.parametrize("form", FORMS | COARSE)
def test_a_sound_score_is_quiet_and_a_rise_in_defaults_is_named(form):
    assert not raised(run(*as_form(form, BASELINE, SAMPLE))) - {
        "performance/assumption/decision_threshold",
        *(["performance/assumption/high_score_means"] * (form == "other class")),
    }
    result = run(*as_form(form, BASELINE, book(8_000, 2, shift=0.9)))
    measure = "observed_over_expected" + "_change" * (form != "other class")
    assert finding(result, measure=measure)["status"] == "fail"


@pytest.mark.parametrize("form", [*FORMS, "deciles", "letters", None])
def test_a_score_that_has_turned_round_fails(form):
    tables = BASELINE, SAMPLE.assign(score=expit(-4.2 - logit(SAMPLE.score)))
    result = run(*(as_form(form, *tables) if form else tables))
    assert result["auc"] < 0.35
    assert "runs the wrong way" in finding(result, measure="auc")["message"]
    assert finding(result, measure="auc")["status"] == "fail"


def test_the_direction_is_given_or_read_from_labels_and_the_result_says_which():
    baseline, sample = as_form("whole points", BASELINE, SAMPLE)
    unlabelled = [table.assign(label=np.nan) for table in (baseline, sample)]
    cut, label = {"decision_threshold": 660}, {"positiveClassLabel": 1}
    for tables, params, source in [
        ((baseline, sample), cut, "baseline labels"),
        ((baseline, unlabelled[1]), cut, "baseline labels"),
        ((unlabelled[0], sample), cut, "sample labels"),
        (unlabelled, cut | {"high_score_means": 0}, "high_score_means"),
    ]:
        result = run(*tables, params | {"favourable_label": 0}, label=label)
        about = result["provenance"]
        assert (about["high_score_means"], about["high_score_means_source"]) == ("0", source)
        assert about["decision_threshold"] == 660
        assert bool(findings(result, subject="high_score_means")) == (source == "sample labels")
        approved = (sample.score >= 660).groupby(sample.sex).mean()
        ratio = finding(result, measure="selection_rate_ratio")["value"]
        assert ratio == pytest.approx(approved.F / approved.M, abs=1e-6)
    with pytest.raises(InputError, match="Set the parameter high_score_means"):
        run(*unlabelled, label=label)
    assert run(baseline, sample, {"high_score_means": 1})["performance_status"] == "fail"


def test_a_probability_declared_to_be_the_positive_class_is_never_turned():
    tables = as_form("other class", BASELINE, SAMPLE)
    assert run(*tables, {"high_score_means": 1})["auc"] < 0.3
    assert finding(run(*tables), subject="high_score_means")["status"] == "inconclusive"
    result = run(*tables, {"high_score_means": 0, "decision_threshold": 0.8})
    assert result["performance_status"] == "pass"


def test_grades_are_cut_by_name_and_a_master_scale_states_their_probabilities():
    baseline, sample = as_form("letters", BASELINE, SAMPLE)
    result = run(baseline, sample, {"decision_threshold": "c"})
    assert result["provenance"]["decision_grade"] == "C"
    assert result["recall"] == round(sample.score[sample.label == 1].isin(["D", "E"]).mean(), 4)
    assert result["auc"] == round(roc_auc_score(sample.label, sample.score.map(ord)), 4)
    assert {row["bucket"] for row in feature(result, "score")["stability_analysis_table"]} >= {"A"}
    halved = (BASELINE.score.groupby(baseline.score).mean() / 2).to_dict()
    result = run(baseline.assign(label=np.nan), sample, {"master_scale": halved})
    assert finding(result, measure="observed_over_expected")["value"] == pytest.approx(
        sample.label.sum() / sample.score.map(halved).sum(), abs=1e-5
    )


@pytest.mark.parametrize(
    "names",
    [
        "D C CC CCC B- B B+ BB BBB- BBB A AA- AA+ AAA",
        "Caa1 B3 B1 Ba2 Baa3 Baa1 A2 Aa1 Aaa",
        "G5 G1 B2 B1 A5 A1",
        "R1 R2 R9 R10",
        "1 2+ 2 2- 10",
    ],
)
def test_grades_are_put_in_order_by_their_names(names):
    shuffled = sorted(names.split())
    assert [shuffled[i] for i in order_by_name(shuffled)] == names.split()


def test_a_stays_the_highest_grade_beside_one_that_has_no_place():
    (table,) = as_form("letters", SAMPLE)
    result = run(table.replace({"score": {"E": "NR"}}), params={"decision_threshold": "C"})
    assert result["recall"] == run(table, params={"decision_threshold": "C"})["recall"]


def test_a_score_that_is_not_straight_in_log_odds_gets_the_rate_of_each_band():
    rates, n = np.array([0.01, 0.012, 0.015, 0.1, 0.11, 0.5]), np.full(6, 10_000.0)
    curve = fit_event_curve(np.arange(201.0, 207), rates * n, n)
    assert curve.at(np.arange(201.0, 207)) == pytest.approx(rates, rel=0.03)


@pytest.mark.parametrize(
    ("change", "params", "cause"),
    [
        (lambda p: p.mask(p.index < 9, -1), {}, "outside 0 to 1: '-1'.*specialValues"),
        (lambda p: p.mask(p.index < 9, 999), {"high_score_means": 1}, "specialValues"),
        (lambda p: (p > 0.2).astype(int).mask(p.index < 9, 9), {}, "specialValues"),
        (lambda p: (p > 0.2).astype(int), {"high_score_means": 1}, "holds predicted classes"),
        (FORMS["points"], {"decision_threshold": 0.5}, "score's own units"),
        (lambda p: p, {"decision_threshold": 20}, "score's own units"),
        (FORMS["points"], {"decision_threshold": "high"}, "is no number"),
        (FORMS["points"], {"high_score_means": "good"}, "'good' is none of the classes"),
        (COARSE["letters"], {"decision_threshold": "Z"}, "none of the grades"),
        (COARSE["letters"], {"master_scale": dict.fromkeys("ABCD", 0.1)}, "has 'E', which the"),
        (COARSE["letters"], {"master_scale": {"A": 2}}, "Write 2% as 0.02"),
    ],
)
def test_bad_scores_and_parameters_get_a_message_that_names_the_cause(change, params, cause):
    with pytest.raises(InputError, match=cause):
        run(SAMPLE.assign(score=change(SAMPLE.score)), params=params)


@pytest.mark.parametrize(
    ("form", "code"), [("whole points", 0), ("whole points", 9999), ("deciles", -1)]
)
def test_a_code_for_no_score_is_not_taken_for_a_score_in_silence(form, code):
    (table,) = as_form(form, SAMPLE[:2_000])
    coded = table.assign(score=table.score.mask(table.index < 50, code))
    assert f"holds {code}" in finding(run(coded), measure="assumption", subject="score")["message"]
    result = run(coded, score={"specialValues": [code]})
    assert not findings(result, measure="assumption", subject="score")
    assert result["auc"] == run(table[50:])["auc"]


def test_a_change_of_units_between_the_tables_is_refused():
    with pytest.raises(InputError, match="same kind of score"):
        run(BASELINE, *as_form("percentage", SAMPLE))


@pytest.mark.parametrize("form", ["whole points", "deciles", "letters"])
def test_the_command_and_modelop_read_a_ranking_score_as_python_does(form, tmp_path):
    tables = as_form(form, BASELINE[:2_000], SAMPLE[:2_000])
    paths = [tmp_path / name for name in ("b.csv", "s.csv", "result.json", "report.html")]
    for table, path in zip(tables, paths, strict=False):
        table.to_csv(path, index=False)
    options = zip(("--baseline", "--sample", "--out", "--report"), paths, strict=True)
    done = command("run", *sum(options, ()), "--label", "label", "--score", "score")
    assert done.exit_code == 0, done.output
    monitors.init(job_for(schema_for(tables[0])))
    (result,) = monitors.metrics(*tables)
    assert json.loads(paths[2].read_text())["auc"] == result["auc"] == run(*tables)["auc"] > 0.7
    assert "A high score means" in paths[3].read_text()


@pytest.mark.parametrize(("noise", "status"), [(0, "pass"), (0.4, "fail")])
def test_points_that_follow_the_models_output_are_reproduced(noise, status):
    table = BASELINE[:3_000].assign(z=SAMPLE.x[:3_000])
    model = LogisticRegression().fit(table[["x", "z"]], table.label)
    margin = model.decision_function(table[["x", "z"]]) + noise * table.z
    table = table.assign(score=(600 - 40 * margin).round().astype(int))
    params = {"decision_threshold": 660, "robustness": {"sample_size": 30}}
    result = monitors.run(table, table, schema_for(table), model, params, workers=1)
    assert result["executionErrors"] == []
    assert finding(result, measure="score_mismatch_share")["status"] == status


def test_a_cut_in_points_without_labels_asks_for_the_direction_and_is_no_regression():
    points = pd.DataFrame({"x": np.arange(300.0), "score": np.arange(500, 800)})
    with pytest.raises(InputError, match="high_score_means"):
        run(points, params={"decision_threshold": 680})
