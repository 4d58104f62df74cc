import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from riskmon_core.drafting import draft_schema
from riskmon_core.errors import InputError
from riskmon_core.tables import open_tables

N = 1500
RNG = np.random.default_rng(0)


def log(side):
    x, flag = RNG.normal(size=N), RNG.random(N) < 0.1
    score = expit(x - 2)
    label = (RNG.random(N) < score).astype(int)
    return pd.DataFrame({"x": x, "flag": flag, "score": score, "label": label, "side": side})


LOGS = log(0), log(1)


def draft(name=None, values=None, logs=LOGS, **lists):
    frames = [rows.assign(**({name: values} if name else {})).drop(columns="side") for rows in logs]
    tables = open_tables(dict(zip(("the baseline", "the sample"), frames, strict=True)))
    return draft_schema(tables, "label", "score", **lists)


def amounts(rows):
    return RNG.lognormal(15, 1, N).round()


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("activity_year", lambda rows: 2021 + rows.side + rows.flag, "years"),
        ("month", lambda rows: 6 * rows.side + RNG.integers(0, 6, N), "months"),
        ("dt_first_due", lambda rows: 202301 + rows.side + rows.flag, "dates"),
        ("LoanNr_ChkDgt", lambda rows: RNG.choice(10**10, N, replace=False), "serial"),
        ("case", lambda rows: 10**9 + RNG.choice(10**7, N, replace=False), "serial"),
        ("case", lambda rows: 10**6 * rows.side + RNG.integers(1, 600, N).cumsum(), "serial"),
        ("use", lambda rows: rows.side.map({0: "dev", 1: "live"}), "one value in each"),
        ("ok", lambda rows: np.where(rows.score < 0.3, "Y", "N"), "score cut"),
        ("Approved", lambda rows: (rows.score < 0.3) ^ rows.flag, "named like a logged"),
        ("recovered", lambda rows: rows.label * (RNG.random(N) < 0.4) * amounts(rows), "label"),
        ("lost", lambda rows: rows.x.where(rows.label == 1), "label"),
        ("repaid", lambda rows: (1 - rows.label) * amounts(rows), "label"),
        ("worst_dpd", lambda rows: 90 * rows.label + RNG.integers(0, 90, N), "label"),
        ("status", lambda rows: np.where(rows.label, "Charged off", rows.flag), "label"),
        ("year_built", lambda rows: RNG.integers(1950, 2024, N), None),
        ("months_on_book", lambda rows: RNG.integers(1, 13, N), None),
        ("balance", lambda rows: amounts(rows) * 100**rows.side, None),
        ("sorted_balance", lambda rows: np.sort(amounts(rows)), None),
        ("frozen", lambda rows: np.where(rows.side, 10**9 + np.arange(N) * 9, amounts(rows)), None),
        ("stuck", lambda rows: rows.flag & (rows.side == 0), None),
        ("secured", lambda rows: rows.flag & (rows.label == 0), None),
        ("leaks_in_the_sample_alone", lambda rows: rows.flag | (rows.label & rows.side), None),
    ],
)
def test_what_is_set_aside(name, values, reason):
    aside = draft(name, values).set_aside
    assert list(aside) == ([name] if reason else [])
    assert not reason or reason in aside[name].reason


def test_an_input_that_decides_the_score_and_the_label_stays_a_predictor():
    logs = [
        rows.assign(score=np.where(rows.flag, 0.995, rows.score), label=rows.label | rows.flag)
        for rows in LOGS
    ]
    assert draft(logs=logs).set_aside == {}


@pytest.mark.parametrize("score", [lambda x: expit(4 * x), lambda x: 1 * (x > 0), lambda x: x > 0])
def test_a_strong_predictor_is_no_outcome(score):
    logs = [
        rows.assign(score=score(rows.x), label=RNG.random(N) < expit(4 * rows.x)) for rows in LOGS
    ]
    assert draft(logs=logs).set_aside == {}


def test_the_lists_replace_the_guesses():
    def predictors(**lists):
        drafted = draft("year", lambda rows: 2021 + rows.side, **lists)
        assert not drafted.set_aside
        return [f["name"] for f in drafted.schema["fields"] if f["role"] == "predictor"]

    assert predictors(predictors=["YEAR", "x"]) == ["year", "x"]
    assert predictors(ignore=["year", "x"]) == ["flag"]


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"predictors": ["flags"]}, "no column 'flags'.*Did you mean 'flag'"),
        ({"ignore": ["y"]}, "no column 'y'"),
        ({"predictors": ["label"]}, "is the label"),
        ({"predictors": ["x"], "ignore": ["X"]}, "Keep one"),
    ],
)
def test_a_wrong_list_is_refused(lists, message):
    with pytest.raises(InputError, match=message):
        draft(**lists)
