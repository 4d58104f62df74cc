"""Each audit against a figure worked by hand, so that a broken formula shows."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from riskmon_core.executors import open_executor
from riskmon_core.tables import open_table
from robustness import METRICS
from robustness.components.plan import plan_study
from robustness.components.settings import FeatureLists, MonitorRobustness
from robustness.engine import Engine
from robustness.features import draw_rows
from robustness.metrics import Measurements, Neighbours, Rows
from robustness.models import Predictor, load_model
from robustness.study import StudyData
from robustness.study.reading import read_features

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(3000, 3)), columns=list("abc"))
MARGIN = TABLE.sum(axis=1).to_numpy()
LABELS = (RANDOM.random(3000) < expit(MARGIN - 1)).astype(int)
LOGISTIC = LogisticRegression().fit(TABLE, LABELS)
SCORES = LOGISTIC.predict_proba(TABLE)[:, 1]
STUMPS = {"n_estimators": 40, "num_leaves": 2, "learning_rate": 0.5, "verbose": -1, "n_jobs": 1}


def study(model=LOGISTIC, table=TABLE, target=None, cut=None, special=None, **more):
    loaded = load_model(model).named_after(list(table))
    tables = [open_table(table, what) for what in ("the baseline", "the sample")]
    space, profile, *rows = read_features(loaded, tables, FeatureLists(), special or {})
    return StudyData(Predictor(loaded, space, target, cut), profile, *rows, 0, **more)


def measured(data, metric, explainer="TreeSHAP", size=100):
    settings = MonitorRobustness(
        explainers=[explainer], perturbations=["LocalGaussianNoise"], metrics=[metric]
    )
    blocks = settings.explainers, settings.perturbations, settings.metrics
    engine = Engine(data, plan_study(*blocks, ["ALL"], size, 0))
    with open_executor(1, None) as executor:
        (result,) = engine.run(executor, lambda *_: None).values()
    return result["metrics"]


def by_hand(name, before, after, reseeded=None, groups=None, **params):
    """The summary for rows that are all declined, each with one neighbour."""
    before, after, n = np.array(before, float), np.array(after, float)[:, None], len(before)
    data = study(columns={"group": pd.Series(groups)})
    again = before if reseeded is None else np.array(reseeded, float)
    ids, yes = np.arange(n), np.ones((n, 1), bool)
    rows = Rows(ids, before, np.ones(n), np.ones(n, int), before, again, None, "probability")
    metric = (kind := METRICS.get(name))(kind.Params(**params), data)
    columns = metric.measure_rows(rows)
    columns |= metric.measure(rows, Neighbours(after, yes, yes.astype(int), after, yes, yes))
    found = Measurements(data, None, ids, before, {"other": after[:, 0]}, columns)
    summary = metric.summarise(found) | metric.summarise_rows(found)
    return {key.removeprefix(f"{name}_"): value for key, value in summary.items()}


def test_change_is_the_distance_over_both_lengths_and_its_floor_is_kept_apart():
    found = by_hand("AttributionChange", [[3, 4, 0]], [[0, 4, 0]], [[3, 4, 12]])

    assert found["mean"] == pytest.approx(3 / (5 + 4))
    assert found["reseeded_mean"] == found["noise_floor"] == pytest.approx(12 / (5 + 13))
    assert found["excess_mean"] == pytest.approx(3 / 9 - 12 / 18)


def test_the_gap_between_groups_is_that_of_their_mean_changes():
    after = [[0, 4, 0], [3, 4, 0], [-3, -4, 0], [3, 4, 0]]
    groups = {"groups": list("ffmm"), "columns": ["group"], "min_rows": 2}

    found = by_hand("GroupInstability", [[3, 4, 0]] * 4, after, **groups)

    assert found["largest_gap"] == pytest.approx(1 / 2 - 1 / 6)


def test_reasons_are_the_leading_pushes_towards_the_decline():
    rows = [[5, 4, -9]], [[5, -1, 2]], [[-1, -1, 1]]
    found = by_hand("AdverseReasonStability", *rows, n_reasons=2, favourable_class=0)

    assert (found["mean"], found["reseeded_mean"]) == (0.5, 0)


def test_agreement_is_a_cosine():
    found = by_hand("ExplainerAgreement", [[3, 4, 0]], [[40, 30, 0]])

    assert found["lowest_mean"] == pytest.approx(24 / 25)


@pytest.mark.parametrize(("group_size", "explained"), [(200, 200), (300, 200), (50, 400)])
def test_drift_explains_no_row_again_that_the_study_has(group_size, explained):
    data, counts = study(), []

    def explain(rows):
        counts.append(len(rows))
        return SimpleNamespace(values=rows)

    mirror = SimpleNamespace(is_random=True, explain=explain)
    metric = (kind := METRICS.get("AttributionDrift"))(kind.Params(), data)
    ids = data.draw_sample("ALL", group_size, False).ids

    found = metric.summarise_rows(Measurements(data, mirror, ids, data.test[ids], {}, {}))

    assert sum(counts) == explained
    assert found == metric.summarise_rows(Measurements(data, mirror, ids[:0], None, {}, {}))


def test_drift_is_the_share_of_importance_that_moved():
    table = pd.DataFrame({"a": [1.0, -1], "b": [1.0, -1], "c": [2.0, -2]})
    data = study(table=table)
    data.test[:, 0] = 5
    mirror = SimpleNamespace(is_random=False, explain=lambda rows: SimpleNamespace(values=rows))
    metric = (kind := METRICS.get("AttributionDrift"))(kind.Params(), data)

    found = metric.summarise_rows(Measurements(data, mirror, None, None, {}, {}))

    assert found["AttributionDrift_importance_shift"] == pytest.approx(5 / 8 - 1 / 4)
    assert found["AttributionDrift_features"][0]["score_effect"] == 5
    assert found["AttributionDrift_score_deviation"] == 4


@pytest.mark.parametrize(
    ("model", "label", "target"),
    [
        (LGBMClassifier(**STUMPS), MARGIN > 1, None),
        (LGBMClassifier(**STUMPS), MARGIN > 1, False),
        (LGBMClassifier(**STUMPS), np.digitize(MARGIN, [-1, 1]), 2),
        (LGBMRegressor(objective="gamma", **STUMPS), np.exp(MARGIN), None),
        (LGBMRegressor(reg_sqrt=True, **STUMPS), np.exp(MARGIN), None),
    ],
    ids=["log-odds", "first class", "class margin", "logarithm", "square root"],
)
def test_a_sum_of_stumps_is_perfectly_faithful_under_every_link(model, label, target):
    """Each stump reads one feature, so on the margin SHAP and knocking out are the same thing."""
    found = measured(study(model.fit(TABLE, label), target=target), "Faithfulness")

    assert found["Faithfulness_mean"] == pytest.approx(1, abs=1e-6)


def test_another_seed_draws_another_background():
    """With three features every coalition is used, so nothing else can move."""
    found = measured(study(), "AttributionChange", "KernelSHAP", 20)

    assert found["AttributionChange_reseeded_mean"] > 0.01


def test_rare_declines_get_rows_of_their_own_that_no_other_measure_sees():
    data = study(cut=np.quantile(SCORES, 0.99))
    reasons = {"name": "AdverseReasonStability", "params": {"favourable_class": 0}}

    found = measured(data, reasons, "KernelSHAP", 40)

    assert found["AdverseReasonStability_reseeded_n_instances"] == 20
    assert found["LocalMetricFilter_total_n"] == 40 * 10


def test_rows_are_drawn_as_often_as_their_weights_deserve():
    weights = np.where(np.arange(3000) < 30, 99.0, 1.0)

    drawn = draw_rows(TABLE.to_numpy(), 200, 0, "sample", weights)

    assert (drawn < 30).mean() == pytest.approx(0.5, abs=0.05)


def test_sound_probabilities_of_a_rare_event_are_faithful():
    table = pd.DataFrame(np.random.default_rng(2).normal(size=(3000, 8))).add_prefix("x")
    rare = LogisticRegression().fit(table, LABELS)
    rare.coef_, rare.intercept_ = np.ones((1, 8)), np.array([-9.0])
    explainer = {"method": "KernelSHAP", "params": {"background_strategy": "balanced"}}

    assert measured(study(rare, table), "Faithfulness", explainer)["Faithfulness_mean"] > 0.8


def test_a_special_value_stays_special_in_a_float32_column():
    table = TABLE.assign(a=TABLE.a.mask(TABLE.b > 1, -99.9)).astype(np.float32)

    profile = study(table=table, special={"a": [-99.9]}).profile

    assert profile.minimum[0] == table.a[table.a > -99].min()


def reproduction(logged, model=LOGISTIC, table=TABLE, holds="scores", **settings):
    data = study(model, table, columns={"score": pd.Series(logged)}, **settings)
    metric = (kind := METRICS.get("ScoreReproduction"))(kind.Params(holds=holds), data)
    found = metric.summarise_rows(Measurements(data, None, None, None, {}, {}))
    return {key.removeprefix("ScoreReproduction_"): value for key, value in found.items()}


def test_rounding_allows_half_a_step_and_no_more():
    rounded = SCORES.round(2)
    raised = (rounded + 0.01 * (np.arange(3000) < 500)).round(2)

    assert reproduction(rounded)["n_mismatched"] == 0
    found = reproduction(raised)
    assert found["tolerance"] == pytest.approx(0.005 + 0.001)
    assert found["n_mismatched"] == (np.abs(raised - SCORES) > 0.006).sum() > 400


def test_a_dead_column_or_another_fit_does_not_reproduce_a_rare_event():
    rare = LogisticRegression().fit(TABLE, LABELS)
    rare.coef_, rare.intercept_ = rare.coef_ / 5, rare.intercept_ - 8
    scores = rare.predict_proba(TABLE)[:, 1]
    assert scores.max() < 0.001

    dead = reproduction(np.zeros(3000), rare)
    assert (dead["cause"], dead["is_same_model"]) == ("constant", False)
    assert dead["mismatch_share"] > 0.9
    assert reproduction(scores * np.exp(TABLE.a / 5), rare)["mismatch_share"] > 0.9
    assert reproduction(scores.round(5), rare)["mismatch_share"] == 0
    assert "all alike" in reproduction(np.zeros(3000), rare, holds="auto")["note"]


REFITTED = LogisticRegression().fit(TABLE[:300], LABELS[:300]).predict_proba(TABLE)[:, 1]
DECIDED = (SCORES >= 0.5).astype(int)
CLOSE_REFIT = LogisticRegression().fit(TABLE[:1500], LABELS[:1500]).predict(TABLE)
BORDERLINE = np.random.default_rng(1).random(3000) < 0.5 * (np.abs(SCORES - 0.5) < 0.03)


@pytest.mark.parametrize(
    ("logged", "cause", "is_same_model"),
    [
        (SCORES**1.1, "recalibrated", True),
        ((600 - 40 * logit(SCORES)).round(), "recalibrated", True),
        (1 - SCORES, "other_class", True),
        (REFITTED, "other_model", False),
        (REFITTED.round(2), "other_model", False),
        (600 - 40 * logit(REFITTED), "other_output", False),
        (SCORES[::-1], "other_output", False),
        (DECIDED[::-1], "other_output", False),
        (DECIDED ^ (RANDOM.random(3000) < 0.02), "overridden", True),
        (DECIDED ^ (RANDOM.random(3000) < 0.1), "other_model", False),
        (DECIDED ^ BORDERLINE, "overridden", True),
        (DECIDED ^ (BORDERLINE & DECIDED), "overridden", True),
        (DECIDED ^ (np.abs(SCORES - 0.5) < 0.08), "other_model", False),
        (CLOSE_REFIT, "other_model", False),
        ((SCORES >= 0.3).astype(int), "other_threshold", True),
        ((REFITTED >= 0.5).astype(int), "other_model", False),
    ],
)
def test_what_was_done_to_the_right_models_answers_is_told_from_a_refit(
    logged, cause, is_same_model
):
    found = reproduction(logged, holds="auto")

    assert found["mismatch_share"] > 0.01
    assert (found["cause"], found["is_same_model"]) == (cause, is_same_model)


def test_a_convention_of_scoring_that_explains_the_misses_is_named():
    coded = TABLE.assign(a=TABLE.a.mask(TABLE.a > 1, -999))
    model = xgboost.XGBClassifier(missing=-999, learning_rate=1, early_stopping_rounds=3, n_jobs=1)
    model.fit(coded[:500], LABELS[:500], eval_set=[(coded[500:], LABELS[500:])], verbose=False)
    logged, booster = model.predict_proba(coded)[:, 1], model.get_booster()
    rounds, gaps = model.best_iteration + 1, coded.replace(-999, np.nan)

    assert f"save booster[:{rounds}]" in reproduction(logged, booster, gaps)["reason"]
    assert "read -999 as missing" in reproduction(logged, booster[:rounds], coded)["reason"]
    imputed = model.predict_proba(gaps.fillna(-0.7))[:, 1]
    assert "in which a is missing" in reproduction(imputed, model, gaps)["reason"]
    nameless = LogisticRegression().fit(TABLE.to_numpy() * [1, 9, 99], LABELS)
    assert reproduction(SCORES, nameless)["cause"] == "column_order"
