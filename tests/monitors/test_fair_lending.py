"""Groups known as probabilities, regressions, control columns, and what drives a gap."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.linear_model import LinearRegression

import monitors
from monitors.report import render_report
from riskmon_core.errors import InputError
from tests.monitors.cases import assert_alike, finding, findings, prices, run, schema_for

RACES = ("white", "black", "asian")
COLUMNS = {race: f"p_{race}" for race in RACES}
BISG = {"protected_probabilities": {"race": COLUMNS}, "favourable_label": 1}
UNLISTED = {column: {"role": "non_predictor"} for column in COLUMNS.values()}
SMD = "standardised_mean_difference"


def near(value, slack=1.1e-4):
    return pytest.approx(value, abs=slack)


def applicants(rows, rates=(0.6, 0.3, 0.6), sharpness=1.0, seed=0):
    """Race is drawn from its probabilities, and approval depends on it alone."""
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.array([3, 1.2, 0.8]) / sharpness, rows)
    race = (rng.random((rows, 1)) > shares.cumsum(axis=1)).sum(axis=1).clip(0, 2)
    return pd.DataFrame(shares, columns=list(COLUMNS.values())).assign(
        x=rng.normal(size=rows), score=(rng.random(rows) < np.take(rates, race)).astype(int)
    )


def by_group(result, key):
    return {row["group"]: row for row in result[key]}


@pytest.mark.parametrize("is_weighted", [False, True])
def test_both_estimates_follow_their_formulas(is_weighted):
    rows = applicants(70_000 if is_weighted else 5_000)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(rows)) ** is_weighted
    params = BISG | {"reference_groups": {"race": "white"}}
    found = by_group(run(rows.assign(w=weights), params=params, **UNLISTED), "inferred_groups")
    fit = sm.WLS(rows.score, rows[list(COLUMNS.values())], weights).fit(cov_type="HC0")
    for race, column in COLUMNS.items():
        rate = np.average(rows.score, weights=weights * rows[column])
        assert found[race]["weighted"]["value"] == near(rate)
        assert found[race]["expected_rows"] == round(rows[column].sum())
        regressed = found[race]["regressed"]
        assert regressed["value"] == near(fit.params[column])
        assert [regressed["low"], regressed["high"]] == near(list(fit.conf_int().loc[column]), 5e-3)
    ratio = fit.params.p_black / fit.params.p_white
    assert found["black"]["regressed_gap"]["value"] == near(ratio)


@pytest.mark.parametrize(
    ("black", "sharpness", "status"), [(0.3, 1, "warn"), (0.3, 10, "fail"), (0.6, 1, "pass")]
)
def test_it_fails_on_the_smaller_gap_and_warns_on_the_larger(black, sharpness, status):
    rows = applicants(30_000, (0.6, black, 0.6), sharpness)
    result = run(rows, params=BISG, **UNLISTED)
    assert result["bias_status"] == status
    found = finding(result, id="bias/selection_rate_ratio/race=black")
    assert found["low"] <= black / 0.6 <= found["high"]
    assert "weighting by the probabilities" in found["message"]
    assert "race, from probabilities" in render_report(result)


def test_certain_probabilities_give_the_known_groups_rates():
    rows = applicants(4_000)
    race = rows[list(COLUMNS.values())].idxmax(axis=1).str[2:]
    certain = rows.assign(**{column: (race == name) * 1.0 for name, column in COLUMNS.items()})
    inferred = by_group(run(certain, params=BISG, **UNLISTED), "inferred_groups")
    for name, rate in rows.score.groupby(race).mean().items():
        assert (
            inferred[name]["weighted"]["value"]
            == inferred[name]["regressed"]["value"]
            == near(rate)
        )


def test_probabilities_are_judged_in_a_segment_as_on_its_rows_alone():
    parts = applicants(3_000, sharpness=10), applicants(9_000, (0.6,) * 3, seed=1)
    rows = pd.concat([parts[0].assign(product="card"), parts[1].assign(product="loan")])
    result = run(rows, params=BISG | {"segments": ["product"]}, **UNLISTED)
    question = "bias/selection_rate_ratio/race=black"
    found, alone = finding(result, id=f"{question} @ product=card"), run(parts[0], params=BISG)
    keys = ("status", "value", "low", "high", "n")
    assert_alike(*([each[key] for key in keys] for each in (found, finding(alone, id=question))))


def test_a_protected_column_of_probabilities_is_not_cut_into_bands():
    rows, protected = applicants(30_000, sharpness=10), {"p_black": {"protectedClass": True}}
    result = run(rows, params={"favourable_label": 1}, **UNLISTED | protected)
    assert "protected_probabilities" in finding(result, measure="assumption")["message"]
    found = finding(result, measure="selection_rate_ratio")
    assert (found["subject"], found["status"]) == ("p_black=members", "fail")
    assert found["value"] == near(0.5, 0.04)
    banded = run(rows, params={"group_cuts": {"p_black": [0.5]}}, **UNLISTED | protected)
    assert len(banded["group_rates"]) == 2
    assert not findings(banded, measure="assumption")


@pytest.mark.parametrize(("whole", "unknown"), [(1, -1), (100, np.nan), (100, 999)])
def test_nor_are_percentages_or_probabilities_beside_a_code(whole, unknown):
    rows = applicants(2_000, sharpness=10).assign(age=np.arange(2_000) % 900 / 10)
    changes = {name: {"protectedClass": True} for name in ("p_black", "age")}
    written = rows.p_black.mask(rows.index < 50)
    result, plain = (
        run(rows.assign(p_black=values), params={"favourable_label": 1}, **changes)
        for values in ((whole * written).fillna(unknown), written)
    )
    assert_alike(result["inferred_groups"], plain["inferred_groups"])
    assert finding(result, measure="assumption")["subject"] == "p_black"
    assert not [f for f in result["findings"] if "p_black=(" in f["message"]]


def test_a_steady_gap_is_not_dated_though_only_some_months_are_sure_of_it():
    rows, rng = applicants(3_000, sharpness=4.5, seed=1), np.random.default_rng(1)
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 360, 3_000), "D")
    rows = rows.assign(day=days.astype(str), score=100 + 10 * rows.score + rows.x)
    inferred = {"protected_probabilities": {"race": COLUMNS}}
    result = monitors.run(rows, rows, params=inferred, score="score", date="day", workers=1)
    found = finding(result, id=f"bias/{SMD}/race=black")
    assert (found["status"], found["since"]) == ("warn", None)


def test_probabilities_that_are_rounded_missing_or_uninformative():
    rows = applicants(6_000, sharpness=10).round(2)
    rows.loc[:299, list(COLUMNS.values())] = np.nan
    rows.loc[300:599, list(COLUMNS.values())] = 0.0
    result = run(rows, params=BISG, **UNLISTED)
    assert finding(result, measure="left_out_share")["value"] == near(0.1)
    assert result["bias_status"] == "fail"
    flat = run(rows.assign(p_white=0.5, p_black=0.3, p_asian=0.2), params=BISG, **UNLISTED)
    assert flat["bias_status"] == "inconclusive"
    assert {row["regressed"] for row in flat["inferred_groups"]} == {None}
    one = {"protected_probabilities": {"race": {"black": "p_black"}}}
    assert set(by_group(run(rows, params=one), "inferred_groups")) == {"black", "not black"}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        (
            {"race": {"white": "p_white", "black": "p_black"}},
            "do not add up to 1 in .* average 0.8",
        ),
        ({"race": COLUMNS | {"white": "percent"}}, "'percent'.* outside 0 to 1.*by 100"),
        ({"race": COLUMNS | {"white": "p_whit"}}, "no column 'p_whit'.*protected_probabilities"),
        ({"race": COLUMNS | {"white": "empty"}}, "'empty' of the sample holds no numbers"),
        ({"race": COLUMNS | {"white": "p_black"}}, "the same column"),
        ({"sex": COLUMNS}, "another name"),
        ({"race": {}}, "protected_probabilities.race"),
    ],
)
def test_probabilities_that_cannot_be_meant_are_refused(params, message):
    rows = applicants(500).assign(
        sex=["F", "M"] * 250, percent=lambda rows: 100 * rows.p_white, empty=np.nan
    )
    with pytest.raises(InputError, match=message):
        run(rows, params={"protected_probabilities": params})


def priced(rows, gap, seed=0):
    frame, rng = prices(rows, seed), np.random.default_rng(seed + 1)
    sex = rng.choice(["F", "M"], rows, p=[0.3, 0.7])
    shift = gap * frame.score.std() * (sex == "F")
    return frame.assign(sex=sex, score=frame.score + shift, label=frame.label + shift)


@pytest.mark.parametrize(("gap", "status"), [(0, "pass"), (0.26, "warn"), (-0.5, "fail")])
def test_a_regressions_groups_are_judged_by_the_standardised_mean_difference(gap, status):
    rows = priced(8_000, gap)
    result = run(rows.assign(a=rows.a + 1e-3), rows)
    means = rows.groupby("sex").score.mean()
    wanted = (means.F - means.M) / rows.score.std(ddof=0)
    found = finding(result, measure=SMD)
    assert (found["value"], found["subject"]) == (near(abs(wanted)), "sex=F")
    assert result["bias_status"] == result["status"] == status
    shown = by_group(result, "group_means")["F"]
    assert shown["mean"]["value"] == near(means.F)
    assert shown["standardised_difference"]["value"] == near(wanted)
    assert "Standardised difference" in render_report(result)


def test_equal_prices_for_unequal_costs_fail():
    rows = priced(4_000, 0)
    rows.loc[rows.sex == "F", "label"] *= 0.7
    result, totals = run(rows), rows.groupby("sex")[["label", "score"]].sum()
    ratios = totals.label / totals.score
    found = finding(result, measure="group_actual_over_predicted", status="fail")
    assert (found["subject"], found["value"]) == ("sex=F", near(ratios.F / ratios.M))
    assert finding(result, measure=SMD)["status"] == "pass"


def test_repeated_accounts_tell_no_more_of_a_gap_in_means_than_one_row_each():
    def width(rows, params):
        found = findings(run(rows, params=params, **UNLISTED), measure=SMD)[0]
        return found["high"] - found["low"]

    rows = applicants(600).assign(id=np.arange(600))
    rows = rows.assign(score=100 + 10 * rows.x + 40 * rows.p_black)
    known = rows.assign(sex=np.where(rows.p_black > 0.3, "F", "M"))
    for frame, params in ((known, {}), (rows, {"protected_probabilities": {"race": COLUMNS}})):
        assert width(pd.concat([frame] * 6), params) == pytest.approx(width(frame, params), rel=0.1)


def graded(rows, within=1.0, seed=0):
    """Women have worse grades. `within` is their ratio of approvals in each grade."""
    rng = np.random.default_rng(seed)
    is_woman = rng.random(rows) < 0.4
    grade = rng.binomial(4, np.where(is_woman, 0.6, 0.35))
    rate = (0.9 - 0.2 * grade) * np.where(is_woman, within, 1)
    return pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "grade": grade,
            "sex": np.where(is_woman, "F", "M"),
            "score": (rng.random(rows) < rate).astype(int),
        }
    )


CONTROLLED = {"control_columns": ["grade"], "favourable_label": 1}


@pytest.mark.parametrize(("within", "status"), [(1.0, "pass"), (0.6, "fail")])
def test_gaps_within_control_columns_stand_beside_the_raw_ones(within, status):
    rows = graded(20_000, within)
    result = run(rows, params=CONTROLLED)
    assert finding(result, measure="selection_rate_ratio")["status"] == "fail"
    assert finding(result, measure="controlled_selection_rate_ratio")["status"] == status
    tables = [
        pd.crosstab(part.sex, part.score)[[1, 0]].to_numpy() for _, part in rows.groupby("grade")
    ]
    (gap,), rates = result["controlled_gaps"], rows.groupby("sex").score.mean()
    assert gap["raw"]["value"] == near(rates.F / rates.M)
    assert gap["controlled"]["value"] == near(
        sm.stats.StratifiedTable(tables).riskratio_pooled, 0.01
    )
    assert gap["controlled"]["low"] < within < gap["controlled"]["high"]
    assert "alike in grade" in render_report(result)


def test_a_controlled_difference_is_that_of_a_regression_with_the_strata():
    rows = graded(4_000).assign(branch=np.resize(["a", "b", "c"], 4_000))
    rows["score"] = 50 + 10 * rows.grade + 3 * (rows.sex == "F") + rows.x * (5 + 3 * rows.grade)
    (gap,) = run(rows, params={"control_columns": ["grade", "branch"]})["controlled_gaps"]
    fit = smf.ols("score ~ C(sex, Treatment('M')) + C(grade) * branch", rows).fit(cov_type="HC1")
    (term,) = (name for name in fit.params.index if "sex" in name)
    wanted = np.array([fit.params[term], *fit.conf_int().loc[term]]) / rows.score.std(ddof=0)
    assert list(gap["controlled"].values()) == near(list(wanted), 1e-3)


def test_a_numerical_control_is_banded_finely_enough_to_close_a_gap():
    rows = graded(20_000)
    rows["income"] = rows.x - 0.8 * (rows.sex == "F")
    rows["score"] = (np.random.default_rng(5).random(len(rows)) < expit(2 * rows.income)) * 1
    (gap,) = run(rows, params=CONTROLLED | {"control_columns": "income"})["controlled_gaps"]
    assert gap["raw"]["high"] < 0.6 and gap["controlled"]["low"] < 1 < gap["controlled"]["high"]


def test_controls_that_leave_nobody_to_compare_are_not_a_pass():
    rows = graded(2_000).assign(title=lambda rows: rows.sex.map({"F": "Ms", "M": "Mr"}))
    result = run(rows, params=CONTROLLED | {"control_columns": ["title"]})
    assert finding(result, measure="controlled_gap")["status"] == "not_assessed"
    assert result["controlled_gaps"][0]["controlled"] is None
    assert "Too few rows are alike" in render_report(result)
    with pytest.raises(InputError, match="names the score"):
        run(rows, params={"control_columns": ["score"]})
    with pytest.raises(InputError, match="no protected class"):
        run(rows.drop(columns="sex"), params=CONTROLLED)


def test_probabilities_are_controlled_too():
    rows = applicants(20_000, sharpness=10)
    result = run(rows, params=BISG | {"control_columns": ["x"]}, **UNLISTED)
    gap = by_group(result, "controlled_gaps")["black"]
    assert gap["controlled"]["value"] == near(gap["raw"]["value"], 0.02) == near(0.5, 0.04)
    found = finding(result, id="bias/regressed_controlled_selection_rate_ratio/race=black")
    assert found["status"] == "warn"


def shifted(rows):
    """Women have less of a and of b, and as much of c, which varies most."""
    rng = np.random.default_rng(0)
    is_woman = rng.random(rows) < 0.3
    features = rng.normal(size=(rows, 3)) - np.outer(is_woman, [0.9, 0.3, 0])
    return pd.DataFrame(features, columns=[*"abc"]), np.where(is_woman, "F", "M"), rng


def with_model(rows, model, params):
    params = params | {"robustness": {"sample_size": 20} | params.get("robustness", {})}
    result = monitors.run(rows, rows, schema_for(rows), model, params, workers=1)
    assert result["executionErrors"] == []
    return result


@pytest.mark.parametrize("explainer", ["KernelSHAP", "TabularLIME"])
def test_a_linear_models_drivers_are_its_coefficients_times_the_gaps(explainer):
    features, sex, _ = shifted(4_000)
    model = LinearRegression().fit(features, 100 + features @ [10, 10, 15])
    rows = features.assign(sex=sex, score=model.predict(features))
    result = with_model(rows, model, {"robustness": {"explainers": [{"method": explainer}]}})
    (drivers,), means = result["disparity_drivers"], rows.groupby("sex").mean()
    gaps = means.loc["F"] - means.loc["M"]
    assert (drivers["group"], drivers["reference"]) == ("sex=F", "sex=M")
    assert drivers["gap"]["value"] == near(gaps.score)
    assert sum(part["value"] for part in drivers["features"]) == near(gaps.score)
    assert [part["feature"] for part in drivers["features"]] == [*"abc"]
    for part, slope in zip(drivers["features"], model.coef_, strict=True):
        assert part["low"] < slope * gaps[part["feature"]] < part["high"] < part["low"] + 3.5
    message = finding(result, id=drivers["findings"][0])["message"]
    assert "chiefly from a (" in message and "and b (" in message and " c (" not in message


def test_the_drivers_of_trees_add_up_to_the_gap_in_probability_in_a_segment_too():
    features, sex, rng = shifted(6_000)
    label = (rng.random(len(sex)) < expit(features @ [1, 1, 1.5])) * 1
    model = LGBMClassifier(n_estimators=30, num_leaves=8, verbose=-1, n_jobs=1).fit(features, label)
    rows = features.assign(sex=sex, label=label, score=model.predict_proba(features)[:, 1])
    rows["w"] = rng.choice([0.0, 1, 3], len(rows))
    rows["id"] = rng.choice(["card", "loan"], len(rows))
    params = {"decision_threshold": 0.5, "favourable_label": 1, "segments": ["id"]}
    result = with_model(rows, model, params)
    found = {drivers["segment"]: drivers for drivers in result["disparity_drivers"]}
    for segment, part in ((None, rows), ("id=card", rows[rows.id == "card"])):
        women, men = (np.average(g.score, weights=g.w) for _, g in part.groupby("sex"))
        parts = {each["feature"]: each for each in found[segment]["features"]}
        assert sum(each["value"] for each in parts.values()) == near(women - men)
        contributions = part[[*"abc"]].copy()
        contributions[:] = model.predict(contributions, pred_contrib=True)[:, :-1]
        gaps = np.subtract(
            *(np.average(contributions[part.sex == s], 0, part.w[part.sex == s]) for s in "FM")
        )
        for name, share in zip("abc", gaps / gaps.sum(), strict=True):
            assert parts[name]["value"] == near(share * (women - men), 0.015)
    assert "Gap in the mean probability of 1" in render_report(result)
    assert {"segments", "disparity_drivers"} <= set(monitors.tables(result))
    fair = rows.assign(sex=rng.permutation(sex))
    assert "disparity_drivers" not in with_model(fair, model, params)


def test_a_gap_of_the_last_months_is_split_over_those_months():
    features, sex, rng = shifted(12_000)
    month = rng.integers(1, 13, len(sex))
    features[month < 11] = rng.normal(size=((month < 11).sum(), 3))
    model = LinearRegression().fit(features, 100 + features @ [10, 10, 15])
    rows = features.assign(sex=sex, score=model.predict(features))
    rows["day"] = [f"2024-{number:02}-15" for number in month]
    (drivers,) = with_model(rows, model, {"period": "month"})["disparity_drivers"]
    means = rows[month >= 11].groupby("sex").score.mean()
    assert (drivers["since"], drivers["gap"]["value"]) == ("2024-11-01", near(means.F - means.M))
