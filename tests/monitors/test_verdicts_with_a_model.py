"""What the standard tests learn from the model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import monitors
from benchmarks.populations import CUT, FEATURES, Portfolio, loans, riskier
from tests.monitors.cases import finding, findings

LOGS = {
    "probabilities": lambda p: p,
    "rounded": lambda p: p.round(2),
    "recalibrated": lambda p: p**1.2,
    "classes": lambda p: (p >= 0.3).astype(int),
}


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(7)
    frames = [loans(rng, 4_000).drop(columns="race") for _ in range(3)]
    return [frame.assign(sex=(frame.sex == "Female") * 1) for frame in frames]


def fitted(rows, columns=FEATURES, kind=LogisticRegression):
    model = kind().fit(rows[columns], rows.label)
    return model, lambda table: table.assign(score=model.predict_proba(table[columns])[:, 1])


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("shift", [0, 1])
def test_an_unscored_baseline_gets_the_scores_that_would_have_been_logged(tables, log, shift):
    model, score = fitted(tables[0])
    baseline, sample = (
        score(rows).assign(score=lambda scored: LOGS[log](scored.score))
        for rows in (tables[1], riskier(np.random.default_rng(0), tables[2], shift))
    )
    result = Portfolio(baseline.drop(columns="score"), sample).run(model, robustness=False)
    ours, logged = (
        finding(r, subject="score", measure="psi")
        for r in (result, Portfolio(baseline, sample).run())
    )
    assert (ours["status"], ours["value"]) == (
        logged["status"],
        pytest.approx(logged["value"], abs=3e-3),
    )
    assert result["provenance"]["baseline_scored_by_model"]


def test_another_model_does_not_score_the_baseline(tables):
    model, _ = fitted(tables[0], FEATURES[:2])
    result = Portfolio(tables[1].drop(columns="score"), tables[2]).run(model, robustness=False)
    assert finding(result, subject="score")["status"] == "not_assessed"


def test_drift_only_warns_in_columns_that_the_model_lacks_or_never_splits_on(tables):
    model, score = fitted(
        tables[0].assign(cards=1), [*FEATURES, "cards"], lambda: DecisionTreeClassifier(max_depth=5)
    )
    sample = tables[2].assign(cards=tables[2].cards + 3, income=np.nan, a=tables[2].a + 1)
    result = Portfolio(score(tables[1]), score(sample)).run(model, robustness=False)
    statuses = {each["subject"]: each["status"] for each in findings(result, measure="psi")}
    assert [statuses[name] for name in ("a", "cards", "income")] == ["fail", "warn", "warn"]
    assert finding(result, measure="missing_change")["status"] == "warn"


def test_a_class_that_the_model_reads_warns_with_the_decisions_that_change(tables):
    leaning = tables[0].assign(label=tables[0].label | (tables[0].sex & (tables[0].index % 9 == 0)))
    model, score = fitted(leaning, [*FEATURES, "sex"])
    baseline, sample = map(score, tables[1:])
    flipped = (
        (score(sample.assign(sex=1 - sample.sex)).score >= 0.3) != (sample.score >= 0.3)
    ).sum()
    named = {
        "label": "label",
        "score": "score",
        "protected": ["sex"],
        "params": CUT | {"robustness": False},
    }
    result = monitors.run(baseline, sample, model=model, **named)
    found = finding(result, measure="protected_effect_share")
    stated = int(found["message"].split("the decision of ")[1].split()[0])
    assert (found["status"], stated) == ("warn", pytest.approx(flipped, abs=2))
    assert result["provenance"]["roles"]["sex"] == "predictor"

    without = monitors.run(baseline, sample, **named)
    assert (without["provenance"]["roles"]["sex"], without["sex_CSI"]) == (
        "non_predictor",
        result["sex_CSI"],
    )


def test_the_accounts_of_a_panel_are_found_without_a_schema(tables):
    rows = tables[0].assign(account_id=np.arange(4_000) // 20)
    result = monitors.run(rows, rows, label="label", score="score")
    assert result["provenance"]["cluster_column"] == "account_id"


@pytest.mark.parametrize("log", ["probabilities", "classes"])
@pytest.mark.parametrize("n_new", [0, 30, 400])
def test_another_model_in_the_last_period_fails_and_is_dated(tables, log, n_new):
    (model, score), (_, new_score) = fitted(tables[0]), fitted(tables[0], FEATURES[1:])
    baseline, sample = score(tables[1]), score(tables[2])
    sample.iloc[len(sample) - n_new :] = new_score(tables[2]).iloc[len(sample) - n_new :]
    sample["day"] = pd.date_range("2024-01-01", periods=10, freq="MS").repeat(400)
    logged = (rows.assign(score=LOGS[log](rows.score)) for rows in (baseline, sample))
    result = monitors.run(
        *logged,
        model=model,
        params={"robustness": {"sample_size": 20}},
        label="label",
        score="score",
        date="day",
    )
    found = finding(result, measure="score_mismatch_share")
    series = [point["value"] for point in result["trends"][found["id"]]]
    if n_new == 0:
        assert (found["status"], series) == ("pass", [0] * 10)
    elif log == "probabilities" or n_new == 400:
        assert (found["status"], found["since"]) == ("fail", "2024-10-01")
    if log == "probabilities":
        assert series == [0] * 9 + [pytest.approx(n_new / 400, abs=0.01)]


class Points:
    feature_names_in_ = np.array(FEATURES)

    def __init__(self, model):
        self.predict = lambda rows: (600 - 40 * model.decision_function(rows[FEATURES])).round(-1)


class Decisions(Points):
    def __init__(self, model):
        self.predict = lambda rows: model.predict(rows[FEATURES])


@pytest.mark.parametrize(
    ("kind", "params", "words"),
    [(Points, {"high_score_means": 0}, "logged scores"), (Decisions, {}, "overridden")],
)
def test_a_model_of_points_or_decisions_misses_only_the_changed_rows(tables, kind, params, words):
    model = kind(fitted(tables[0])[0])
    logs = [rows.assign(score=model.predict(rows)) for rows in tables[1:]]
    logs[1].loc[::100, "score"] = 500 if kind is Points else 1 - logs[1].score
    few = {"sample_size": 5, "metrics": [{"name": "AttributionDrift", "params": {"n_rows": 5}}]}
    settings = {"favourable_label": 0, "robustness": few, **params}

    result = monitors.run(*logs, None, model, settings, label="label", score="score", workers=1)

    found = finding(result, measure="score_mismatch_share")
    assert found["value"] == pytest.approx(0.01, abs=0.001)
    assert words in found["message"]
