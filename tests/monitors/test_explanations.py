import json

import numpy as np
import pytest

import monitors
from benchmarks import planted
from monitors.checks.robustness import pool
from riskmon_core.errors import InputError
from robustness import run_experiment
from tests.robustness import studies
from tests.robustness.monitored import monitor_inputs, schema
from tests.robustness.studies import FEATURES, TEST, TRAINING, catboost_model


@pytest.fixture(scope="module")
def sample():
    return monitor_inputs()[1]


def run(sample, model=None, roles=None, params=None, baseline=TRAINING, workers=1, **robustness):
    params = {"favourable_label": 0} if params is None else params
    model, params = model or catboost_model(), params | {"robustness": robustness}
    result = monitors.run(baseline, sample, roles or schema(), model, params, workers=workers)
    assert not result["executionErrors"]
    json.dumps(result, allow_nan=False)
    return result


def audits(result):
    return [finding for finding in result["findings"] if finding["check"] == "robustness"]


def finding(result, measure):
    return next(found for found in audits(result) if found["measure"] == measure)


@pytest.fixture(scope="module")
def sound(sample):
    return run(sample)


def test_a_sound_model_passes_every_audit_with_an_interval(sound):
    assert sound["robustness_status"] == "pass"
    assert {found["measure"] for found in audits(sound)} == {
        *("score_mismatch_share", "reason_survival", "excess_instability", "faithfulness"),
        *("group_instability_gap", "importance_shift", "score_effect"),
    }
    for found in audits(sound):
        assert found["status"] == "pass"
        assert found["low"] <= found["value"] <= found["high"]
        assert found["n"] > 30


def test_the_result_has_modelops_shapes(sound):
    assert [test["test_id"] for test in sound["robustness"]] == [
        f"robustness_treeshap_{name.lower()}" for name in studies.PERTURBATION_NAMES
    ]
    overlaps = [test["values"]["RankBiasedOverlap_mean"] for test in sound["robustness"]]
    assert sound["Robustness_minRBOValue"] == min(overlaps)
    assert sound["robustness"][0]["values"]["LocalMetricFilter_total_n"] == 200 * 10
    [importance] = sound["interpretability"]
    assert importance["test_id"] == "interpretability_shap_feature_importance"
    assert next(iter(importance["values"])) == "ratio"


def test_the_monitor_and_the_experiment_give_the_same_numbers(sound, tmp_path):
    settings = studies.config(studies.write_inputs(tmp_path), tmp_path, sample_group="ALL")
    settings["experiment"] |= {"sample_size": 200, "random_seed": 0, "chunk_size": 200}
    settings["dataset"]["integer_features"] = ["visits"]
    settings["perturbations"] = [{"name": "LocalGaussianNoise", "params": {"spare_share": 0.1}}]
    [metrics] = studies.metrics_of(run_experiment(settings, model=catboost_model())).values()
    assert metrics.items() <= sound["robustness"][0]["values"].items()


def test_reasons_are_counted_for_declined_rows_alone(sample):
    result = run(sample, sample_size=400, perturbations=["LocalGaussianNoise"])
    n_declined = int(catboost_model().predict(sample[FEATURES]).sum())
    assert (
        result["robustness"][0]["values"]["AdverseReasonStability_reseeded_n_instances"]
        == n_declined
    )


def test_the_wrong_model_file_comes_first(sample):
    shifted = sample.assign(gain=sample.gain + 500)
    first = run(shifted, catboost_model(seed=1), sample_size=40)["findings"][0]
    assert (first["measure"], first["status"]) == ("score_mismatch_share", "fail")


def test_decisions_at_an_unstated_threshold_are_reproduced_but_not_by_another_model(sample):
    logged = sample.assign(score=(catboost_model().predict_proba(TEST[FEATURES])[:, 1] > 0.2) * 1)
    result = run(logged, sample_size=10)
    assert finding(result, "score_mismatch_share")["value"] == 0
    assert result["provenance"]["model"]["decision_threshold"] == pytest.approx(0.2, abs=0.01)
    other = run(logged, catboost_model(seed=1), sample_size=10)
    assert finding(other, "score_mismatch_share")["status"] == "fail"


@pytest.mark.parametrize("positive", ["bad", "good"])
def test_text_labels_are_matched_with_a_model_fitted_on_codes(positive, sample):
    words = {1: "bad", 0: "good"}
    baseline, worded = (table.assign(label=table.label.map(words)) for table in (TRAINING, sample))
    worded["score"] = sample.score if positive == "bad" else 1 - sample.score
    roles, params = schema(positiveClassLabel=positive), {"favourable_label": "good"}
    result = run(worded, roles=roles, params=params, baseline=baseline, sample_size=100)
    assert result["provenance"]["model"]["explained_class"] == ("1" if positive == "bad" else "0")
    assert result["robustness_status"] == "pass"


@pytest.mark.parametrize(
    ("explainer", "measures"),
    [
        (planted.RandomExplainer, {"faithfulness", "seed_noise", "reason_survival_reseeded"}),
        (planted.ConstantExplainer, {"faithfulness"}),
        (planted.JitteryExplainer, {"excess_instability"}),
    ],
)
def test_a_faulty_explainer_fails(explainer, measures, sample):
    result = run(sample, explainers=[explainer.name], perturbations=["LocalGaussianNoise"])
    assert measures <= {found["measure"] for found in audits(result) if found["status"] == "fail"}


def test_instability_for_one_group_names_it(sample):
    jittery = {"method": planted.JitteryExplainer.name, "params": {"only": ["card", "amex"]}}
    result = run(sample, roles=schema(protected=["card"]), explainers=[jittery])
    gaps = [gap for gap in audits(result) if gap["measure"] == "group_instability_gap"]
    assert [gap["status"] for gap in gaps] == ["fail", "pass"]
    assert gaps[0]["subject"] == "card=amex"


def test_explainers_are_held_against_each_other(sample):
    methods = ["TreeSHAP", "TabularLIME", planted.RandomExplainer.name]
    result = run(sample, explainers=methods, perturbations=["LocalGaussianNoise"], sample_size=100)
    pairs = [pair for pair in audits(result) if pair["measure"] == "explainer_agreement"]
    assert {pair["subject"]: pair["status"] for pair in pairs} == {
        "TabularLIME and TreeSHAP": "pass",
        "RandomExplainer and TabularLIME": "fail",
        "RandomExplainer and TreeSHAP": "fail",
    }
    assert finding(result, "local_fit")["status"] == "pass"


def test_drift_is_ranked_by_its_effect_on_the_score(sample):
    drifted = sample.assign(
        ratio=sample.ratio + 0.7, bureau=sample.bureau.where(sample.bureau < 0, 400)
    )
    result = run(drifted, sample_size=10)
    first = result["attribution_drift"][0]
    assert first["feature"] == finding(result, "score_effect")["subject"] == "ratio"
    assert first["score_effect_low"] > 0
    assert finding(result, "score_effect")["status"] == "warn"


def test_a_protected_class_is_never_perturbed(sample):
    roles = schema(protected=["ratio"])
    drift = run(sample, roles=roles, sample_size=5)["robustness"][1]
    assert "ratio" not in drift["perturbation"]["params"]["target_features"]
    result = run(sample, roles=roles, sample_size=5, perturbable_numerical_features=["ratio"])
    assert {test["values"]["LocalMetricFilter_unchanged_n"] for test in result["robustness"]} == {
        50
    }
    assert finding(result, "excess_instability")["status"] == "not_assessed"


@pytest.mark.parametrize("size", [1, 3])
def test_what_was_hardly_tested_is_no_pass(size, sample):
    result = run(sample, sample_size=size)
    assert result["robustness_status"] == "inconclusive"


def test_a_large_perturbation_is_measured_but_not_judged(sample):
    result = run(sample, perturbations=["DirectionalDrift"], sample_size=20)
    assert finding(result, "excess_instability")["status"] == "not_assessed"


def test_counts_and_common_values_are_not_shaken_across_a_split():
    """LightGBM splits just above 0."""
    lightgbm = pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    table = TRAINING.assign(visits=rng.poisson(2.5, 600).astype(float))
    table["label"] = 2 * (table.gain > 0) + (table.visits == 0) + table.ratio / 4 > 0.5
    features = ["gain", "visits", "ratio"]
    model = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)
    table["score"] = model.fit(table[features], table.label).predict_proba(table[features])[:, 1]
    roles = schema(features=features)
    roles["fields"][1]["type"] = "double"
    result = run(table, model, roles, baseline=table)
    assert finding(result, "excess_instability")["high"] < 0.05


def test_a_sample_without_scores_or_labels_cannot_vouch_for_the_model(sample):
    roles = {"fields": schema()["fields"][:-2]}
    result = run(sample[[*FEATURES, "sex"]], roles=roles, params={}, sample_size=30)
    assert finding(result, "score_mismatch_share")["status"] == "not_assessed"
    assert finding(result, "faithfulness")["status"] == "pass"
    assert result["robustness_status"] == "warn"
    with pytest.raises(InputError, match="labelled rows"):
        run(sample, roles=roles, params={}, sample_group="TP")


@pytest.mark.parametrize("most_rows", [150, pool.MOST_ROWS])
def test_neither_row_order_nor_workers_matter_even_among_equal_rows(most_rows, sample, monkeypatch):
    monkeypatch.setattr(pool, "MOST_ROWS", most_rows)
    repeated = sample.iloc[np.arange(400) % 50].assign(sex=sample.sex.to_numpy())
    plain = run(repeated, sample_size=70)
    baseline, shuffled = (table.sample(frac=1, random_state=0) for table in (TRAINING, repeated))
    again = run(shuffled, baseline=baseline, workers=2, sample_size=70)
    assert audits(again) == audits(plain)
    assert plain["provenance"]["model"]["sample_rows_used"] == min(most_rows, 400)
    rows = [
        table.iloc[[row["instance_id"] for row in result["robustness"][0]["values"][key]]].ratio
        for table, result in ((repeated, plain), (shuffled, again))
        for key in ["RankBiasedOverlap_with_ids"]
    ]
    assert rows[0].tolist() == rows[1].tolist()


def test_rows_without_weight_are_left_out_and_ids_stay_positions(sample):
    roles = {"fields": [*schema()["fields"], {"name": "w", "role": "weight"}]}
    weighted = sample.assign(w=np.arange(400) % 2)
    result = run(weighted, roles=roles, baseline=TRAINING.assign(w=1), sample_size=30)
    rows = result["robustness"][0]["values"]["RankBiasedOverlap_with_ids"]
    assert {row["instance_id"] % 2 for row in rows} == {1}


@pytest.mark.parametrize("label", ["amount", "grade"])
def test_regression_and_multiclass(label):
    model = catboost_model(label)
    scored = TEST.assign(score=model.predict(TEST[FEATURES]).ravel())
    result = run(scored, model, schema(label), params={})
    assert result["robustness_status"] == "pass"
    values = result["robustness"][0]["values"]
    assert ("GlobalConsistencyMetric_note" in values) == (label == "amount")


def test_a_model_of_categories_alone_has_no_small_change_to_audit():
    from catboost import CatBoostClassifier

    features, options = ["card", "grade"], {"verbose": 0, "allow_writing_files": False}
    model = CatBoostClassifier(10, cat_features=features, thread_count=1, **options)
    model.fit(TRAINING[features], TRAINING.label)
    scored = TEST.assign(score=model.predict_proba(TEST[features])[:, 1])
    result = run(scored, model, schema(features=features), sample_size=50)
    assert result["robustness_status"] == "pass"
    assert "excess_instability" not in {found["measure"] for found in audits(result)}


def test_a_model_whose_features_the_data_lacks(sample):
    with pytest.raises(InputError, match=r"no column 'D4'.*the model needs it"):
        run(sample.drop(columns="D4"), roles=schema(features=[n for n in FEATURES if n != "D4"]))


FEW = {"sample_size": 10, "perturbations": ["LocalGaussianNoise"]}


def test_instability_is_judged_as_measured_however_noisy_the_explainer(sample):
    result = run(sample, explainers=[planted.RandomExplainer.name], **FEW | {"sample_size": 40})
    values, judged = result["robustness"][0]["values"], finding(result, "excess_instability")
    assert abs(values["AttributionChange_excess_mean"]) < 0.1
    assert judged["value"] == pytest.approx(values["AttributionChange_mean"], abs=1e-5)
    assert judged["status"] == "fail"


def test_a_recalibration_warns_and_an_audit_takes_its_parameters(sample):
    roles = schema()
    roles["fields"][-1]["name"] = "pd"
    logged = TEST.assign(pd=catboost_model().predict_proba(TEST[FEATURES])[:, 1] ** 1.1)
    judged = finding(run(logged, roles=roles, **FEW), "score_mismatch_share")
    assert judged["status"] == "warn" and "recalibration" in judged["message"]
    lenient = [{"name": "ScoreReproduction", "params": {"tolerance": 0.1}}]
    result = run(logged, roles=roles, metrics=lenient, **FEW)
    assert finding(result, "score_mismatch_share")["status"] == "pass"


def test_weights_decide_which_rows_are_explained(sample):
    roles = {"fields": [*schema()["fields"], {"name": "w", "role": "weight"}]}
    baseline, weighted = (t.assign(w=np.where(t.ratio > 0, 9, 1)) for t in (TRAINING, sample))
    result = run(weighted, roles=roles, baseline=baseline, **FEW | {"sample_size": 100})
    rows = [
        row["instance_id"]
        for row in result["robustness"][0]["values"]["RankBiasedOverlap_with_ids"]
    ]
    assert (sample.ratio.iloc[rows] > 0).mean() == pytest.approx(0.9, abs=0.07)
    assert finding(result, "score_effect")["value"] < 0.15, "the baseline is weighted alike"


def test_rare_declines_are_audited_even_beyond_the_rows_that_a_study_holds(sample, monkeypatch):
    monkeypatch.setattr(pool, "MOST_ROWS", 1000)
    table = studies.table(8000, 2)
    table["score"] = catboost_model().predict_proba(table[FEATURES])[:, 1]
    params = {"favourable_label": 0, "decision_threshold": table.score.nlargest(10).min() - 1e-9}
    result = run(table, params=params, **FEW | {"sample_size": 20})
    assert result["robustness"][0]["values"]["AdverseReasonStability_reseeded_n_instances"] == 10


def test_the_models_categories_cut_and_rewritten_names_inform_the_roles():
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier

    table = studies.table(4000, 3).assign(branch=np.arange(4000) % 40)
    table["age band"] = table.visits % 2
    options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = CatBoostClassifier(5, cat_features=["branch"], **options)
    model.fit(table[features := ["ratio", "branch"]], table.label).set_probability_threshold(0.2)
    table["score"] = model.predict_proba(table[features])[:, 1]
    moved = table[(table.branch % 2 == 0) | (table.index < 800)]
    result = run(moved, model, schema(features=features), baseline=table, **FEW)
    about = result["provenance"]
    assert (about["decision_threshold"], about["decision_threshold_source"]) == (0.2, "model")
    drift = {f["subject"]: f["value"] for f in result["findings"] if f["measure"] == "psi"}
    assert drift["branch"] > 0.25, "as numbers, its deciles have not moved"

    model = LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    model.fit(table[features := ["ratio", "age band"]], table.label)
    table["score"] = model.predict_proba(table[features])[:, 1]
    roles = schema(features=features, protected=["age band"])
    roles["fields"][1]["role"] = "non_predictor"
    result = run(table, model, roles, baseline=table, **FEW)
    assert finding(result, "score_mismatch_share")["value"] == 0


@pytest.mark.parametrize("answer", ["label", "word", "probability"])
def test_an_object_with_only_predict_is_a_classifier_when_the_label_has_classes(answer):
    class Scorecard:
        feature_names_in_ = ("ratio", "D4")

        def predict(self, frame):
            probability = 1 / (1 + np.exp(2 - frame.ratio - frame.D4))
            words = np.where(probability > 0.5, "bad", "good")
            return {"label": (probability > 0.5) * 1, "word": words}.get(answer, probability)

    table = TEST.assign(score=Scorecard().predict(TEST))
    if answer == "word":
        table["label"] = table.label.map({0: "good", 1: "bad"})
    positive = "bad" if answer == "word" else 1
    roles = schema(features=["ratio", "D4"], positiveClassLabel=positive)
    result = run(table, Scorecard(), roles, {}, table, **FEW)
    assert result["provenance"]["model"]["task"] == "binary"
    assert finding(result, "score_mismatch_share")["status"] == "pass"
