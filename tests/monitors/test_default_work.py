"""A costly model's default study is cut down by a fixed rule, and the result says so."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier

import monitors
from monitors.checks.robustness import budget
from monitors.report import render_report
from tests.robustness.references import classes_of, random_table

TABLE, SCORE = random_table(0, 12, rows=400)
LABELS = classes_of(SCORE)
ROLES = dict.fromkeys(TABLE, "predictor") | {"label": "label", "score": "score"}
SCHEMA = {
    "type": "record",
    "name": "rows",
    "fields": [{"name": name, "type": "double", "role": role} for name, role in ROLES.items()],
}
FULL = (None, "auto", [10, 10, 10])
NOISE = [{"name": "LocalGaussianNoise", "n_perturbations": 3}]


def run(model, baseline_rows=20, **settings):
    model.fit(TABLE, LABELS)
    table = TABLE.assign(label=LABELS, score=model.predict_proba(TABLE)[:, 1])
    drift = {"name": "AttributionDrift", "params": {"n_rows": 2}}
    params = {"robustness": {"sample_size": 2, "metrics": [drift], **settings}}
    return monitors.run(table[:baseline_rows], table[200:], SCHEMA, model, params, workers=1)


@pytest.mark.parametrize(
    ("model", "settings", "expected"),
    [
        (LogisticRegression(), {}, FULL),
        (MLPClassifier((200, 50), max_iter=2, random_state=0), {}, ("reduced", 512, [2, 1, 1])),
        (GaussianNB(), {}, ("reduced", 512, [2, 1, 1])),
        (GaussianNB(), {"perturbations": NOISE}, ("reduced", 512, [3])),
        (GaussianNB(), {"explainers": ["KernelSHAP"]}, FULL),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_only_defaults_are_reduced_and_only_for_a_costly_model(model, settings, expected):
    tests = run(model, **settings)["robustness"]

    explainer = tests[0]["explainer"]
    neighbours = [test["perturbation"]["n_perturbations"] for test in tests]
    assert (explainer.get("work"), explainer["n_samples"], neighbours) == expected
    assert explainer["background_size"] == 20 and tests[0]["n_rows"] == 2


def test_the_costliest_models_keep_only_the_perturbation_that_findings_rest_on():
    least = run(GaussianNB(), 100)
    more = run(GaussianNB(), 100, perturbations=[*NOISE, "DirectionalDrift", "TopKFeatures"])

    (test,) = least["robustness"]
    explainer, perturbation = test["explainer"], test["perturbation"]
    assert (explainer["work"], explainer["n_samples"]) == ("findings only", 512)
    assert (perturbation["name"], perturbation["n_perturbations"]) == ("LocalGaussianNoise", 1)
    assert explainer["background_size"] == 100 and len(more["robustness"]) == 3
    assert [one["id"] for one in least["findings"]] == [one["id"] for one in more["findings"]]
    assert "left out the perturbations" in render_report(least)
    assert "left out the perturbations" not in render_report(more)


@pytest.mark.parametrize(
    ("params", "expected"), [({}, "balanced"), ({"background_strategy": "random"}, "random")]
)
def test_the_background_is_balanced_unless_the_user_chooses(params, expected):
    explainers = [{"method": "KernelSHAP", "params": params}]

    first, *_ = run(LogisticRegression(), explainers=explainers)["robustness"]

    assert first["explainer"]["params"]["background_strategy"] == expected


def test_the_report_says_that_the_work_was_reduced():
    assert "Reduced work" in render_report(run(GaussianNB()))
    assert "Reduced work" not in render_report(run(LogisticRegression()))


class Opaque:
    def __init__(self, names):
        self.feature_names_in_, self.predictions = np.array(names), 0

    def predict_proba(self, rows):
        self.predictions += len(rows)
        risk = expit(rows.to_numpy() @ np.linspace(1, 0, rows.shape[1]) ** 4)
        return np.column_stack([1 - risk, risk])


@pytest.mark.parametrize(
    ("features", "work", "rows"),
    [(4, "fewer rows", 100), (6, "smaller background", 50), (60, "none", 0)],
)
def test_a_model_is_asked_for_no_more_than_the_budget(features, work, rows, monkeypatch):
    monkeypatch.setattr(budget, "BUDGET", 4e8)
    table = random_table(0, features, rows=400)[0]
    model = Opaque(list(table))
    table = table.assign(score=model.predict_proba(table)[:, 1], label=LABELS)

    result = monitors.run(table, table, None, model, label="label", score="score", workers=1)

    found = {one["measure"]: one["status"] for one in result["findings"]}
    assert model.predictions < 800_000 and found["score_mismatch_share"] == "pass"
    assert (found.get("seed_noise") == "inconclusive") == (work == "smaller background")
    assert ("budget" in render_report(result)) and len(result["robustness"]) == bool(rows)
    for test in result["robustness"]:
        explainer = test["explainer"]
        assert (explainer["work"], test["n_rows"]) == (work, rows)
        assert model.predictions <= explainer["predictions_planned"] <= 800_000
        assert explainer["prediction_budget"] == 800_000
    if not rows:
        assert found["faithfulness"] == found["reason_survival"] == "inconclusive"
