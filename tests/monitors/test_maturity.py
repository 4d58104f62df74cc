"""Calendar periods, and labels that are too young to count."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import monitors
from monitors.data.calendar.periods import UNITS, first_days
from riskmon_core.errors import InputError
from riskmon_core.windows import day_before_window
from tests.monitors.cases import command, finding, loans, prices, run

DAYS = pd.date_range("2023-01-01", "2024-06-30")


def dated(frame, days=DAYS):
    return frame.assign(day=days[np.arange(len(frame)) % len(days)].strftime("%Y-%m-%d"))


@pytest.mark.parametrize(("unit", "frequency"), list(zip(UNITS, "DWMQY", strict=True)))
def test_periods_begin_where_those_of_pandas_do(unit, frequency):
    days = pd.date_range("1969-06-01", "1971-03-01").union(DAYS)
    found = first_days(days.to_numpy("datetime64[D]"), unit)
    assert (found == days.to_period(frequency).start_time.to_numpy("datetime64[D]")).all()


@pytest.mark.parametrize(
    ("window", "offset"),
    [("90d", {"days": 90}), ("2w", {"weeks": 2}), ("1m", {"months": 1}), ("1y", {"years": 1})],
)
def test_a_row_is_mature_once_its_window_has_passed(window, offset):
    days = pd.date_range("2022-01-01", "2024-06-30")
    ends = days + pd.DateOffset(**offset)
    for as_of in pd.date_range("2024-01-25", "2024-05-02"):
        assert day_before_window(np.datetime64(as_of, "D"), window) == days[ends <= as_of][-1]


def test_young_rows_are_unlabelled_whatever_their_label():
    baseline, sample = dated(loans(3000), DAYS - pd.Timedelta(days=900)), dated(loans(6000, 1))
    is_mature = sample.day <= "2023-06-30"
    sample.loc[~is_mature, "label"] = 0
    result = run(baseline, sample, {"probability_column": "p", "outcome_window": "12 months"})
    wanted = roc_auc_score(sample.label[is_mature], sample.p[is_mature])
    assert finding(result, id="performance/auc/auc")["value"] == pytest.approx(wanted, abs=1e-4)
    assert sum(day["labelled"] for day in result["rows_by_day"]) == is_mature.sum()


def test_as_of_moves_the_last_mature_day_of_a_regression():
    frame = dated(prices(2000))
    result = run(frame, params={"outcome_window": "90d", "as_of": "2024-07-31"})
    labelled = sum(day["labelled"] for day in result["rows_by_day"])
    assert labelled == (frame.day <= "2024-05-02").sum()


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"outcome_window": 12}, "whole number and its unit"),
        ({"outcome_window": "12m", "as_of": "2020-01-01"}, "before the sample's first date"),
        ({"outcome_window": "12m", "as_of": "01/02/2024"}, "write the day as"),
        ({"period": "day"}, "547 periods; the limit is 400"),
        ({"period": "fortnight"}, "'quarter'"),
    ],
)
def test_bad_parameters_of_time_name_their_cause(params, cause):
    with pytest.raises(InputError, match=cause):
        run(dated(loans(600)), params=params)


@pytest.mark.parametrize("params", [{"outcome_window": "12m"}, {"period": "week"}])
def test_a_window_or_a_period_needs_dates(params):
    with pytest.raises(InputError, match="needs the date of each row"):
        run(loans(100), params=params)


def test_the_options_name_the_date_and_the_period(tmp_path):
    dated(loans(600)).rename(columns={"day": "closed"}).to_csv(file := tmp_path / "a.csv")
    words = ["--label", "label", "--score", "score", "--date", "closed", "--period", "day"]
    done = command("run", "--baseline", file, "--sample", file, *words)
    assert "547 periods" in done.output


def test_a_draft_takes_the_probability_column_for_no_predictor():
    tables = [loans(600, seed).rename(columns={"p": "risk"}) for seed in (0, 1)]
    params = {"probability_column": "risk"}
    result = monitors.run(*tables, label="label", score="score", params=params, workers=1)
    assert result["provenance"]["roles"]["risk"] == "non_predictor"
