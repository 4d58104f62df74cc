"""The search for a recalibration, a refit or a fairer model."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from catboost import CatBoost, CatBoostClassifier
from click.testing import CliRunner
from scipy.special import expit
from sklearn.metrics import log_loss, r2_score, roc_auc_score

import monitors
from monitors.cli import riskmon
from monitors.remedies import answers, learner
from monitors.remedies.fairer import Shortfall
from monitors.remedies.result import Candidate
from monitors.result_types.part import Interval
from tests.report.test_json_schemas import validator

PARAMS = {"decision_threshold": 0.3, "favourable_label": "paid"}
FEATURES = ["debt", "income", "area", "channel"]


@pytest.fixture(scope="module", autouse=True)
def quick_learners():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(learner.TREES, "iterations", 60)
        patch.setitem(learner.STUMPS, "iterations", 80)
        yield


def applicants(n=5_000, seed=0, change=lambda rows: 0, proxy=0.0):
    """Ten rows a day. `area` says nothing of the label and much of sex."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n, 3)), columns=FEATURES[:3])
    rows["channel"], rows["sex"] = rng.choice(["web", "<b>", None], n), rng.choice(["F", "M"], n)
    rows["area"] += 1.5 * (rows.sex == "F") - 0.75
    rows["debt"] += proxy * (rows.sex == "F")
    margin = rows.debt - rows.income + 0.5 * (rows.channel == "web") - 1
    truth = margin + change(rows)
    return rows.assign(
        score=expit(margin + proxy * rows.area),
        label=np.where(rng.random(n) < expit(truth), "bad", "paid"),
        predicted=margin,
        amount=truth + rng.normal(size=n),
        day=pd.Timestamp(2020 + seed, 1, 1) + pd.to_timedelta(np.arange(n) // 10, "D"),
    )


def plan_of(folder, sample, baseline=None, **keys):
    if baseline is None:
        baseline = applicants(1_000, seed=1).assign(day=pd.Timestamp(2019, 1, 1))
    baseline.to_csv(folder / "b.csv", index=False)
    sample.to_csv(folder / "s.csv", index=False)
    plan = {"name": "Cards <i>", "baseline": "b.csv", "sample": "s.csv", "date": "day"}
    plan |= {"label": "label", "score": "score", "positive_label": "bad", "params": PARAMS}
    plan = {key: value for key, value in (plan | {"predictors": FEATURES} | keys).items() if value}
    (folder / "plan.yaml").write_text(yaml.safe_dump(plan))
    return folder / "plan.yaml"


def named(found, name):
    return next(each for each in found["candidates"] if each["name"] == name)


def scores_of(file, rows):
    model = CatBoost().load_model(str(file))
    return model.predict(rows.fillna({"channel": "nan"})[model.feature_names_], "RawFormulaVal")


@pytest.fixture(scope="module")
def unfair(tmp_path_factory, quick_learners):
    folder, sample = tmp_path_factory.mktemp("unfair"), applicants(proxy=0.8)
    sample["gender"] = sample.sex.map({"F": 2, "M": 1})
    sample.loc[[7, 4_000, 4_001], "sex"] = "X"
    sample.loc[100:160, "sex"] = "Prefer not to say"
    baseline = sample[-1_000:]
    plan = plan_of(folder, sample, baseline, protected="sex", predictors=[*FEATURES, "gender"])
    ran = CliRunner().invoke(riskmon, ["alternatives", str(plan), "--out", str(folder / "out")])
    assert ran.exit_code == 0, ran.output
    return json.loads((folder / "out/alternatives.json").read_bytes()), folder, sample, ran.output


def test_a_fairer_model_is_found_and_its_figures_are_its_files_on_the_latest_rows(unfair):
    found, folder, sample, output = unfair
    validator("alternatives").validate(found)
    (answer,) = found["fairness"]
    assert (answer["verdict"], answer["group"], answer["drivers"][0]) == ("found", "F", "debt")
    assert answer["text"] in output
    latest = sample[-1_500:]
    assert found["rows"]["report"]["first_day"] == str(latest.day.min().date())
    for name in (answer["candidate"], answer["reaching_limit"], "additive", "without-1"):
        candidate = named(found, name)
        scores = scores_of(folder / "out" / candidate["file"], latest)
        assert candidate["auc"] == pytest.approx(
            roc_auc_score(latest.label == "bad", scores), abs=1e-5
        )
    candidate = named(found, answer["reaching_limit"])
    scores = scores_of(folder / "out" / candidate["file"], latest)
    rates = (
        pd.Series(scores <= np.sort(scores)[(latest.score < 0.3).sum() - 1])
        .groupby(latest.sex.values)
        .mean()
    )
    ratio = candidate["group_ratios"][0]["challenger_ratio"]["value"]
    assert ratio == pytest.approx(rates.F / rates.M, abs=0.02)
    assert ratio > 0.8
    is_bad = latest.label == "bad"
    skill = 1 - log_loss(is_bad, expit(scores)) / log_loss(is_bad, [is_bad.mean()] * len(latest))
    assert candidate["r_squared"] == pytest.approx(skill, abs=1e-4)


def test_no_candidate_reads_the_class_or_its_copy_or_learns_from_later_rows(unfair):
    found, folder, _, _ = unfair
    assert found["left_out"] == {"gender": "it all but gives sex away"}
    assert found["n_baseline_rows"] == 0
    for file in (folder / "out").glob("*.cbm"):
        assert set(CatBoost().load_model(str(file)).feature_names_) <= set(FEATURES)
    assert {r["group"] for each in found["candidates"] for r in each["group_ratios"]} == {"F", "M"}


def test_the_page_lists_every_candidate_and_asks_for_legal_review(unfair):
    found, folder, _, _ = unfair
    page = (folder / "out/alternatives.html").read_text()
    assert all(f"<th>{each['name']}</th>" in page for each in found["candidates"])
    assert "legal review" in page and "image/svg" in page and "Cards &lt;i&gt;" in page


def test_riskmon_monitors_a_fairer_refit_and_reproduces_its_scores(unfair):
    found, folder, sample, _ = unfair
    file = folder / "out" / f"{found['fairness'][0]['reaching_limit']}.cbm"
    assert list(CatBoostClassifier().load_model(str(file)).classes_) == ["paid", "bad"]
    logged = sample[[*FEATURES, "label"]].assign(score=expit(scores_of(file, sample)))
    params = {"robustness": {"sample_size": 20, "explainers": ["TreeSHAP"]}}
    result = monitors.run(
        logged[:500],
        logged[-500:],
        None,
        file,
        params,
        label="label",
        score="score",
        positive_label="bad",
        workers=1,
    )
    assert result["provenance"]["decision_threshold_source"] == "model"
    assert [f["status"] for f in result["findings"] if "score_mismatch" in f["measure"]] == ["pass"]


def test_the_latest_labels_change_no_model_and_no_pick(unfair, tmp_path):
    found, _, sample, _ = unfair
    other = sample.copy()
    other.loc[3_500:, "label"] = sample.label[3_500:].to_numpy()[::-1]
    keys = {"protected": "sex", "predictors": [*FEATURES, "gender"]}
    again = monitors.alternatives(plan_of(tmp_path, other, other[-1_000:], **keys))
    assert [c["sha256"] for c in again["candidates"]] == [c["sha256"] for c in found["candidates"]]
    for key in ("candidate", "reaching_limit"):
        assert again["fairness"][0][key] == found["fairness"][0][key]
    assert again["auc"] < 0.6 < found["auc"]


CHANGES = {
    "none_found": lambda rows: 0,
    "recalibrate": lambda rows: 1.0,
    "refit": lambda rows: 1.5 * rows.income,
}
REGRESSION = {"label": "amount", "score": "predicted", "positive_label": None, "params": None}


@pytest.mark.parametrize("keys", [{}, REGRESSION], ids=["binary", "regression"])
@pytest.mark.parametrize("verdict", CHANGES)
def test_the_remedy_fits_the_fault(tmp_path, verdict, keys):
    sample = applicants(change=CHANGES[verdict])
    found = monitors.alternatives(plan_of(tmp_path, sample, **keys), out=tmp_path / "a/b")
    answer = found["performance"]
    assert answer["verdict"] == verdict
    assert found["fairness"] == [] and found["use_of_protected_classes"] is None
    if verdict == "recalibrate":
        assert found["recalibration"]["intercept"] == pytest.approx(1, abs=0.25)
        assert answer["recalibration_gives_back"] > 0.7
    assert bool(found["weak_regions"]) == (verdict == "refit")
    if keys:
        scores = scores_of(tmp_path / "a/b/refit.cbm", sample[-1_500:])
        wanted = r2_score(sample.amount[-1_500:], scores)
        assert named(found, "refit")["r_squared"] == pytest.approx(wanted, abs=1e-4)


def test_a_planted_region_is_named_and_points_serve_as_the_score(tmp_path):
    sample = applicants(change=lambda rows: 3 * ((rows.area > 0.6) & (rows.channel == "<b>")))
    tables = (t.assign(score=600 - 40 * t.predicted) for t in (sample, applicants(1_000, 1)))
    plan = plan_of(tmp_path, *tables, params={"high_score_means": "paid"})
    found = monitors.alternatives(plan, tmp_path / "out")
    (region,) = found["weak_regions"]
    assert "channel is <b>" in region["rule"] and "area over 0." in region["rule"]
    assert region["observed"] > region["by_model"] + 0.2
    assert found["recalibration"]["of"] == "score" and found["recalibration"]["slope"] < 0
    assert any("No cut is known" in limit for limit in found["limits"])
    assert "channel is &lt;b&gt;" in (tmp_path / "out/alternatives.html").read_text()


def test_an_accounts_rows_stay_together_so_that_a_refit_cannot_learn_them_by_heart(tmp_path):
    once = applicants(1_000).assign(account=range(1_000))
    months = [
        once.assign(day=pd.Timestamp(2021, m, 1), area=once.area + m / 1e3) for m in range(1, 7)
    ]
    params = PARAMS | {"cluster_column": "account"}
    found = monitors.alternatives(
        plan_of(tmp_path, pd.concat(months[1:]), months[0], params=params)
    )
    assert found["performance"]["verdict"] not in ("refit", "recalibrate")
    assert found["n_baseline_rows"] == 500
    assert any("no test out of time" in limit for limit in found["limits"])


def test_labels_of_the_approved_alone_limit_every_answer_and_young_rows_are_left_out(tmp_path):
    sample = applicants(6_000, proxy=0.8)
    sample.loc[sample.score >= 0.3, "label"] = None
    sample.loc[(sample.score >= 0.3) & (sample.index % 9 == 0), "income"] = np.nan
    sample["female"] = np.where(sample.pop("sex") == "F", 0.9, 0.1)
    params = PARAMS | {"outcome_window": "10d", "protected_probabilities": {"sex": {"F": "female"}}}
    found = monitors.alternatives(plan_of(tmp_path, sample, params=params), tmp_path / "out")
    assert len(found["fairness"][0]["path"]) > 2
    for answer in (found["performance"], found["simplicity"], *found["fairness"]):
        assert "from approved rows" in answer["text"]
    assert found["performance"]["lost"] is None
    assert found["rows"]["report"]["last_day"] == str(sample.day[5_899].date())


def test_a_candidate_that_helps_one_group_at_anothers_cost_is_marked(tmp_path):
    sample = applicants(proxy=0.8, change=lambda rows: 2 * rows.channel.isna())
    sample["age"] = np.where(sample.channel.isna() ^ (sample.index % 6 == 0), "young", "old")
    params = PARAMS | {"reference_groups": {"age": "old"}}
    found = monitors.alternatives(
        plan_of(tmp_path, sample, protected=["sex", "age"], params=params), tmp_path / "out"
    )
    assert "sex=F" in named(found, "refit")["helps"]
    assert named(found, "refit")["harms"] == ["age=young"]
    assert (
        "Helps one group, but harms age=young" in (tmp_path / "out/alternatives.html").read_text()
    )


def test_no_candidate_reads_a_flag_of_one_group_or_of_several(tmp_path):
    rows = applicants(1_500).assign(race=list("ABCDE") * 300)
    rows = rows.assign(one=(rows.race == "B") * np.sign(rows.debt), two=rows.race.isin(["B", "C"]))
    plan = plan_of(tmp_path, rows, rows, protected="race", predictors=[*FEATURES, "one", "two"])
    assert set(monitors.alternatives(plan)["left_out"]) == {"one", "two"}


def test_an_earlier_search_is_not_replaced(unfair):
    with pytest.raises(monitors.InputError, match="not empty"):
        monitors.alternatives(unfair[1] / "plan.yaml", unfair[1] / "out")


def test_a_gain_that_is_likely_but_not_sure_is_not_called_none_found(unfair):
    refit = Candidate.model_validate(named(unfair[0], "refit"))
    likely = Interval(value=0.01, low=-0.001, high=0.021)
    unsure = refit.model_copy(update={"r_squared_difference": likely})
    assert answers.performance(unsure, unsure, answers.ends(likely), None).verdict == "too_few_rows"
    likely = Interval(value=0, low=-0.008, high=0.008)
    unsure, gap = (
        refit.model_copy(update={"auc_difference": likely}),
        Shortfall("sex", "F", "M", 0.8),
    )
    answer = answers.fairness(gap, unsure, [unsure], unsure, [])
    assert answer.verdict == "too_few_rows" and "falls short" in answer.text


UNDIRECTED = {"protected": "sex", "params": {"decision_threshold": 0.3}}


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda t: t[:200], {}, "too few rows.*not to say that none"),
        (lambda t: t.assign(label=None), {}, "needs labels"),
        (lambda t: t.assign(score=t.label[::-1].values), {"params": None}, "score as a number"),
        (lambda t: t.assign(debt=1.0), {"predictors": ["debt"]}, "no feature"),
        (lambda t: t.assign(score=t.score ** (1 + (t.sex == "M"))), UNDIRECTED, "favourable_label"),
    ],
)
def test_what_cannot_be_searched_is_refused(tmp_path, change, keys, message):
    table = change(applicants(1_000))
    with pytest.raises(monitors.InputError, match=message):
        monitors.alternatives(plan_of(tmp_path, table, table, **keys))
