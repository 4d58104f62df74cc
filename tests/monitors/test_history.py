"""Faults in time: whether they are there now, since when, and what each period shows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from monitors.digest import digest, presentable
from monitors.report.trends import trends
from monitors.result.reading import read_result, read_run
from monitors.stats.change_points import episodes
from monitors.stats.intervals import Estimate
from tests.monitors.cases import finding, findings, loans, prices, question, run
from tests.report.pages import page_for

PARAMS = {"probability_column": "p", "favourable_label": 0}
MISSING, DRIFT = "data_quality/missing_change/years", "stability/psi/years"
EVENTS = "performance/observed_over_expected/calibration"
YOUNG = "performance/late_event_rate_ratio/labels"


def book(rows, seed):
    """A fifth default, so that defaults can double."""
    frame, rng = loans(rows, seed), np.random.default_rng(seed + 100)
    p = expit(1.2 * frame.x - 1.7).round(4)
    return frame.assign(p=p, score=1 * (p >= 0.3), label=1 * (rng.random(rows) < p))


def over(frame, first="2024-01-01", last="2024-12-31"):
    days = pd.date_range(first, last).strftime("%Y-%m-%d")
    return frame.assign(day=days[np.arange(len(frame)) * len(days) // len(frame)])


BASELINE, YEAR = over(book(11_000, 1), "2021-01-01", "2021-12-31"), over(book(12_000, 2))


def judged(sample, baseline=BASELINE, **params):
    return run(baseline, sample, PARAMS | params)


def within(frame, first, last="2025"):
    return frame.day.between(first, f"{last}-99")


def with_years(value, first, last="2025", frame=YEAR):
    return frame.assign(years=frame.years.mask(within(frame, first, last), value))


def with_more_events(first, last="2025"):
    chance = expit(1.2 * YEAR.x - 1.7 + 1.5 * within(YEAR, first, last))
    return YEAR.assign(label=1 * (np.random.default_rng(3).random(len(YEAR)) < chance))


def timing(result, id_):
    found = finding(result, id=id_)
    return found["status"], found["since"], found.get("until")


def statuses(result, check):
    return "".join(period["checks"][check][0] for period in result["periods"])


def test_a_sound_year_passes_and_its_trends_are_each_months_own_figures():
    result = judged(YEAR)
    assert (result["status"], result["period_unit"]) == ("pass", "month")
    months = dict(list(YEAR.groupby(YEAR.day.str[:7] + "-01")))
    assert [(p["period"], p["rows"]) for p in result["periods"]] == [
        (month, len(rows)) for month, rows in months.items()
    ]
    assert set(result["trends"]) <= {each["id"] for each in result["findings"]}
    for id_, wanted in (
        ("performance/auc/auc", lambda rows: roc_auc_score(rows.label, rows.p)),
        (EVENTS, lambda rows: rows.label.sum() / rows.p.sum()),
    ):
        points = result["trends"][id_]
        assert [p["value"] for p in points] == pytest.approx(
            list(map(wanted, months.values())), abs=1e-3
        )
        assert all(p["low"] < p["value"] < p["high"] for p in points)
    assert not any(each["since"] for each in result["findings"])


def test_a_feed_that_died_last_month_fails_and_is_dated():
    sample = with_years(np.nan, "2024-12")
    result = judged(sample)
    found = finding(result, id=MISSING)
    assert timing(result, MISSING) == ("fail", "2024-12-01", None)
    assert found["value"] == 1
    assert found["whole_value"] == pytest.approx(sample.years.isna().mean(), abs=1e-6)
    assert found["message"].startswith("Since December 2024: ")
    assert statuses(result, "data_quality") == "p" * 11 + "f"
    assert result["issues"][0]["since"] == "2024-12-01"


def test_a_fault_that_has_ended_warns_though_the_whole_sample_is_past_the_limit():
    sample = with_years(np.nan, "2024-03", "2024-06")
    result = judged(sample)
    assert result["status"] == "warn"
    assert timing(result, MISSING) == ("warn", "2024-03-01", "2024-06-01")
    assert statuses(result, "data_quality") == "ppffffpppppp"
    text = page_for(result).text("history")
    assert "from March 2024 to June 2024" in text
    assert "Estimated" not in text
    own_limit = judged(sample, limits={"missing_change": 0.2})
    assert finding(own_limit, id=MISSING)["status_by_limits"] == "fail"
    assert timing(own_limit, MISSING) == ("warn", "2024-03-01", "2024-06-01")


def test_a_fault_that_came_back_is_present():
    result = judged(with_years(4, "2024-12", frame=with_years(4, "2024-01", "2024-07")))
    assert timing(result, DRIFT) == ("fail", "2024-12-01", None)


def test_a_last_period_of_a_few_rows_neither_ends_a_fault_nor_is_judged():
    sample = pd.concat([with_years(4, "2024-11"), YEAR[:3].assign(day="2025-01-01")])
    result = judged(sample)
    assert timing(result, DRIFT) == ("fail", "2024-11-01", None)
    assert (result["periods"][-1]["status"], result["periods"][-1]["checks"]) == (
        "inconclusive",
        {},
    )
    assert all(points[-1]["period"] < "2025" for points in result["trends"].values())


def test_a_fault_that_was_always_there_has_no_onset():
    result = judged(YEAR.assign(years=YEAR.years + 2))
    assert timing(result, DRIFT) == ("fail", None, None)
    assert "whole_value" not in finding(result, id=DRIFT)


@pytest.mark.parametrize(("period", "since"), [(None, "2024-03-25"), ("quarter", "2024-01-01")])
def test_the_last_week_of_a_quarter_is_not_diluted(period, since):
    quarter = over(book(6_000, 4), last="2024-03-31")
    result = judged(with_years(4, "2024-03-25", frame=quarter), period=period)
    assert timing(result, DRIFT) == ("fail", since, None)
    assert result["periods"][-1]["status"] == "fail"


def test_a_fairness_gap_that_opens_late_fails():
    is_hit = within(YEAR, "2024-11") & (YEAR.sex == "F") & (YEAR.index % 2 == 0)
    result = judged(YEAR.assign(score=YEAR.score.mask(is_hit, 1)))
    gap = "bias/selection_rate_ratio/sex=F | sex=M"
    assert timing(result, gap) == ("fail", "2024-11-01", None)


def test_a_regression_that_runs_low_of_late_fails():
    frame = over(prices(6_000, 1))
    sample = frame.assign(label=frame.label * np.where(within(frame, "2024-12"), 1.3, 1))
    result = run(over(prices(3_000)), sample)
    level = "performance/actual_over_predicted/calibration"
    assert timing(result, level) == ("fail", "2024-12-01", None)


def test_a_column_that_follows_the_calendar_is_held_against_the_baselines_same_months():
    baseline, sample = (f.assign(month=f.day.str[5:7].astype(int)) for f in (BASELINE, YEAR))
    result = judged(sample[sample.month > 9], baseline, segments=["region"])
    assert result["issues"] == []
    assert "same months" in finding(result, id="stability/psi/month")["message"]
    assert judged(sample, baseline.assign(day=None))["status"] == "fail"


def test_missing_values_are_never_in_season():
    baseline = with_years(np.nan, "2021-12", frame=BASELINE)
    assert timing(judged(with_years(np.nan, "2024-12"), baseline), MISSING)[0] == "fail"


def test_a_weekend_is_held_against_the_baselines_weekends():
    def with_weekends(frame):
        return frame.assign(years=frame.years + 4 * (pd.to_datetime(frame.day).dt.weekday > 4))

    week = over(book(7_000, 4), "2024-03-04", "2024-03-10")
    assert judged(with_weekends(week), with_weekends(BASELINE))["issues"] == []
    assert judged(with_weekends(week))["status"] == "fail"


@pytest.mark.parametrize(("last_month", "has_ended"), [(12, False), (6, True)])
def test_a_monthly_outage_ends_only_after_a_longer_spell_than_any_gap(last_month, has_ended):
    half = over(book(26_000, 5), "2024-06-03", "2024-12-29")
    days = pd.to_datetime(half.day).dt
    is_out = (days.day <= 7) & (days.month <= last_month + 2 * has_ended)
    result = judged(half.assign(years=half.years.mask(is_out)), period="week")
    assert finding(result, id=MISSING)["rule"] == ("ended" if has_ended else None)


def test_a_label_feed_that_died_is_named_and_holds_back_a_pass():
    result = judged(
        YEAR.assign(label=YEAR.label.mask(within(YEAR, "2024-09"))), outcome_window="1m"
    )
    assert timing(result, "performance/labelled_share/labels") == ("warn", "2024-09-01", None)
    assert "November 2024" in finding(result, subject="latest period")["message"]


@pytest.mark.parametrize("first", ["2024-03", "2024-10"])
def test_a_break_behind_a_training_baseline_fails_against_the_first_periods(first):
    trained = BASELINE.assign(p=0.8 * BASELINE.p + 0.2 * BASELINE.label)
    drop = "performance/auc_drop_from_baseline/auc"
    assert finding(judged(YEAR, trained, baseline_is="training"), id=drop)["status"] == "warn"
    sample = YEAR.assign(p=YEAR.p.mask(within(YEAR, first), np.roll(YEAR.p, 7)))
    result = judged(sample, trained, baseline_is="training")
    assert timing(result, drop) == ("fail", f"{first}-01", None)


def test_a_training_baseline_has_its_seasons_too():
    def seasonal(frame):
        return frame.assign(p=frame.p.mask(frame.day.str[5:7] == "12", frame.p**0.4))

    trained = BASELINE.assign(p=0.9 * BASELINE.p + 0.1 * BASELINE.label)
    result = judged(seasonal(YEAR), seasonal(trained), baseline_is="training")
    assert result["stability_status"] == "warn"


def test_labels_that_stop_in_one_segment_or_are_all_0_do_not_pass():
    result = judged(YEAR.assign(label=YEAR.label.mask(YEAR.region == "west")), segments=["region"])
    assert finding(result, measure="labelled_share", segment="region=west")["status"] == "warn"
    dead = YEAR.assign(label=YEAR.label.mask(within(YEAR, "2024-10"), 0))
    result = judged(dead, calibration="conservative", outcome_window="0d")
    assert timing(result, YOUNG) == ("warn", "2024-10-01", None)


def test_more_defaults_in_the_last_mature_months_fail_behind_young_labels():
    sample = with_more_events("2024-05")
    sample.loc[within(sample, "2024-07"), "label"] = 0
    result = judged(sample, outcome_window="6m")
    assert timing(result, EVENTS) == ("fail", "2024-05-01", None)
    assert statuses(result, "performance")[4:] == "ffnnnnnn"
    assert result["maturity"]["last_mature_day"] == "2024-06-30"
    assert "30 June 2024" in page_for(result).text("summary")


def test_young_rows_do_not_look_like_labels_that_follow_the_score():
    x = YEAR.x + 1.5 * within(YEAR, "2024-05")
    sample = YEAR.assign(p=expit(1.2 * x - 1.7))
    result = judged(sample, outcome_window="8m")
    assert not findings(result, subject="unlabelled rows")
    assert finding(result, measure="labelled_share")["value"] == 1


def test_young_labels_that_hide_doubled_defaults_fail_and_name_the_parameter():
    sample = with_more_events("2024-01")
    sample.loc[within(sample, "2024-07"), "label"] = 0
    result = judged(sample)
    assert result["status"] == "fail"
    assert timing(result, YOUNG) == ("warn", "2024-07-01", None)
    assert {YOUNG, EVENTS} <= set(question(result, "outcome_window")["findings"])
    assert "From January 2024 to June 2024 it was 2." in finding(result, id=EVENTS)["message"]


def test_young_labels_on_the_prudent_side_do_not_hide_the_excess_before_them():
    sample = with_more_events("2024-05", "2024-08")
    sample.loc[within(sample, "2024-09"), "label"] = 0
    found = finding(judged(sample, BASELINE.assign(label=np.nan)), id=EVENTS)
    assert (found["status"], found["rule"], found["value"] > 2) == ("fail", None, True)


def test_a_stretch_has_its_interval_widened_for_the_search():
    sample = with_more_events("2024-12")
    found, december = finding(judged(sample), id=EVENTS), sample[within(sample, "2024-12")]
    # Twelve months, and thirteen places for an onset with the last week.
    low, _ = proportion_confint(december.label.sum(), len(december), 0.05 / 25, method="wilson")
    assert found["low"] == pytest.approx(low / december.p.mean(), rel=0.01)


@pytest.mark.parametrize(("n_missing", "is_raised"), [(8, False), (16, True)])
def test_a_stretch_must_rule_out_chance_among_all_questions_and_stretches(n_missing, is_raised):
    """8 of 40 rows are past the limit, and far from the other 5%, at a p-value of about 0.001."""
    baseline, sample = (
        f.assign(years=f.years.mask(f.index % 20 == 0)) for f in (BASELINE, YEAR[:11_000])
    )
    last = YEAR[-40:].assign(years=[np.nan] * n_missing + [4] * (40 - n_missing))
    found = finding(judged(pd.concat([sample, last]), baseline), id=MISSING)
    assert (found["status"] in ("warn", "fail")) == is_raised


def test_defaults_that_return_to_their_usual_level_are_not_young_labels():
    result = judged(with_more_events("2024-01", "2024-04"))
    assert not findings(result, id=YOUNG)
    assert finding(result, id=EVENTS)["status"] == "fail"
    result = judged(with_more_events("2024-01", "2024-04"), outcome_window="0d")
    assert timing(result, EVENTS) == ("warn", "2024-01-01", "2024-04-01")


def test_a_segment_is_held_against_its_own_baseline_beside_the_periods():
    sample = YEAR.assign(years=YEAR.years + 3 * (YEAR.region == "west"))
    with_dates = judged(sample, segments=["region"])
    without = judged(sample.drop(columns="day"), BASELINE.drop(columns="day"), segments=["region"])
    id_ = f"{DRIFT} @ region=west"
    dated, undated = finding(with_dates, id=id_), finding(without, id=id_)
    assert dated.pop("message").startswith(undated.pop("message"))
    assert dated == undated
    assert "trends" not in without


def test_estimated_periods_are_drawn_apart():
    result = judged(YEAR, outcome_window="3m")
    page = page_for(result)
    assert "Estimated without labels" in page.text("history")
    assert result["trends"]["performance/auc/auc"][-1]["period"] == "2024-09-01"
    assert page.rows("history", "Labelled")[0][-4:] == [
        str((YEAR.day.str[:7] == "2024-09").sum()),
        "0",
        "0",
        "0",
    ]


@pytest.mark.parametrize(
    ("values", "error", "wanted"),
    [
        ([0, 0, 0, 9, 9], 0.01, [range(3, 5)]),
        ([0, 9, 9, 0, 0, 0.3], 0.01, [range(1, 3), range(5, 6)]),
        ([0, 0, 0, 0.05, 0.15, 0.4, 0.9], 0.01, [range(4, 7)]),
        ([0.1, 0.3, -0.1, 0.3, 1.1, 0.9], 0.2, [range(4, 6)]),
        ([0.4, 0.4, 0.4, 0.9], 0.01, [range(4)]),
        ([0, 0, 0], 0.01, []),
    ],
)
def test_episodes_of_steps_ramps_and_noise(values, error, wanted):
    values = np.array(values, float)
    series = Estimate(values, values - 2 * error, values + 2 * error)
    assert episodes(series, np.ones(len(values)), limit=0.1) == wanted


def test_a_feed_of_zeros_is_told_by_its_value_its_month_and_its_effect():
    months = pd.to_datetime(YEAR.day).dt.strftime("%Y-%m-01")
    is_broken = within(YEAR, "2024-09")
    p = YEAR.p.mask(is_broken, (YEAR.p + 0.2).clip(upper=0.99))
    sample = YEAR.assign(day=months, x=YEAR.x.mask(is_broken, 0), p=p, score=1 * (p >= 0.3))
    result = read_run(judged(sample, outcome_window="6m"))
    summary = digest(result, presentable(result))
    told = next(told for told in summary.issues if told.issue.names == ["x"])
    assert told.history == "since September 2024"
    assert "In x, the value 0 went from" in told.lead.message
    assert "the model's scores have shifted" in dict(told.details)["Effects"]
    assert "from January 2024 to June 2024." in dict(summary.gaps)["Unlabelled rows"]


def test_a_trend_is_titled_by_its_column_or_both_groups():
    named = {"years": "years | months"}
    sample = with_years(0, "2024-09").rename(columns=named)
    titles = {
        each.title for each in trends(read_result(judged(sample, BASELINE.rename(columns=named))))
    }
    assert {
        "years | months",
        " and ".join(f"sex={group}" for group in sorted(set(YEAR.sex))),
    } <= titles


def in_products(frame):
    return frame.assign(product=np.resize(["card", *["loan"] * 5, *["lease"] * 6], len(frame)))


def by_product(sample):
    return judged(in_products(sample), in_products(BASELINE), segments=["product"])


@pytest.mark.parametrize("most_parts", [600, 24])
def test_a_fault_in_the_last_months_of_one_segment_is_not_averaged_away(most_parts, monkeypatch):
    monkeypatch.setattr("monitors.data.partitions.segments.MOST_DATED_PARTS", most_parts)
    is_hit = within(YEAR, "2024-11") & (in_products(YEAR)["product"] == "card")
    result = by_product(YEAR.assign(years=YEAR.years.mask(is_hit, YEAR.years + 3)))
    assert timing(result, f"{DRIFT} @ product=card") == ("fail", "2024-11-01", None)
    assert finding(result, id=DRIFT)["status"] == "pass"
    assert [each["status"] == "fail" for each in result["periods"]] == [False] * 10 + [True] * 2
    assert [each["level"] for each in result["segments"] if each["status"] == "fail"] == ["card"]
    assert "years in product=card" in [trend.title for trend in trends(read_result(result))]


def test_a_fault_that_has_ended_fails_no_segment():
    result = by_product(with_years(np.nan, "2024-03", "2024-06"))
    assert result["status"] == "warn"
    assert "fail" not in {each["status"] for each in result["segments"]}


def test_sound_segments_stay_quiet_over_time():
    assert by_product(YEAR)["issues"] == []


def test_a_fault_of_every_period_has_no_onset_and_says_so():
    found = finding(judged(with_years(np.nan, "2024-01")), id=MISSING)
    assert (found["status"], found["since"]) == ("fail", None)
    assert "from the start of the sample" in found["message"]


def losses(frame, seed, factor=1.0):
    rng, expected = np.random.default_rng(seed), np.exp(0.8 * frame.x).round(3)
    amounts = expected * rng.gamma(20, factor / 20, len(frame))
    return frame.drop(columns="p").assign(score=expected, label=amounts)


def stages(frame, seed):
    margins = np.outer(frame.x, [-2, 0, 2]) + np.array([0, 1, 0])
    noise = np.random.default_rng(seed).gumbel(size=margins.shape)
    return frame.drop(columns="p").assign(
        score=margins.argmax(1), label=(margins + noise).argmax(1)
    )


@pytest.mark.parametrize("kind", [losses, stages])
def test_young_labels_that_are_coded_0_are_named_for_any_kind_of_model(kind):
    baseline, sample = kind(BASELINE, 1), kind(YEAR, 2)
    assert not findings(run(baseline, sample), id=YOUNG)
    young = sample.assign(label=sample.label.mask(within(sample, "2024-09"), 0))
    result = run(baseline, young)
    assert (result["status"], timing(result, YOUNG)) == ("fail", ("warn", "2024-09-01", None))
    assert run(baseline, young, {"outcome_window": "4m"})["issues"] == []


def test_amounts_that_fall_without_being_0_are_no_young_labels():
    sample = losses(YEAR, 2)
    fallen = sample.assign(label=sample.label * np.where(within(sample, "2024-09"), 0.5, 1))
    result = run(losses(BASELINE, 1), fallen)
    assert (result["status"], findings(result, id=YOUNG)) == ("fail", [])


def test_the_first_page_says_which_main_measures_are_of_a_stretch():
    late = YEAR.assign(p=YEAR.p.mask(within(YEAR, "2024-11"), YEAR.p**0.5))
    result = judged(late)
    measures = {measure["name"]: measure for measure in result["main_measures"]}
    whole = finding(result, id="stability/psi/p")["whole_value"]
    assert (measures["Score PSI"]["since"], measures["Score PSI"]["whole_value"]) == (
        "2024-11-01",
        whole,
    )
    assert "whole_value" not in measures["Highest feature PSI"]
    told = page_for(result).text("summary").partition(f"* Score PSI ({whole:.3f} in all)")[2]
    assert told.partition(": ")[2].startswith("1 November 2024 to 31 December 2024.")
