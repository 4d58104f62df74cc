import numpy as np
import pandas as pd
import pytest

from riskmon_core.dates import read_days
from riskmon_core.drafting import draft_schema, settle
from riskmon_core.roles import read_roles
from riskmon_core.tables import open_table

N = 400
DAYS = pd.Series(pd.date_range("2024-01-01", periods=N // 2).repeat(2))


@pytest.fixture
def drafted(tmp_path):
    def draft(named_date=None, **columns):
        rng = np.random.default_rng(0)
        rows = pd.DataFrame({"label": rng.integers(0, 2, N), "score": rng.random(N), **columns})
        rows.to_csv(tmp_path / "a.csv", index=False)
        table = open_table(tmp_path / "a.csv", "the table")
        fields = draft_schema([table], "label", "score", date=named_date).schema["fields"]
        return {field["name"]: field for field in fields}

    return draft


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        *((cell, "2015-12-01") for cell in ("Dec-2015", "DEC2015", "Dec-15", "December 2015")),
        *((cell, "2015-12-01") for cell in ("201512", "201512.0", "2015M12", "2015m12", "12/2015")),
        *((cell, "2024-04-01") for cell in ("2024Q2", "2024-Q2", "2024q2", "Q2 2024")),
        *((cell, "2024-01-31") for cell in ("31JAN2024", "31JAN24", "31JAN2024:23:59:00.000")),
        *((cell, "2024-09-01") for cell in ("Sept-2024", "Sep/2024", "Sep '24", "09.2024")),
        *((cell, "2024-01-31") for cell in ("31JAN24:23:59", "31-JAN-24 11.59.00.000000 PM")),
        *((cell, "2024-01-31") for cell in ("20240131235900", "20240131T235900", "31/Jan/2024")),
        *((cell, "2024-01-31") for cell in ("Wednesday, January 31, 2024", "Jan 31 2024")),
        ("Wed Jan 31 23:59:00 UTC 2024", "2024-01-31"),
    ],
)
def test_months_quarters_and_sas_dates(column, cell, day):
    assert read_days(column(cell, "")).astype(str).tolist() == [day, "NaT"]


@pytest.mark.parametrize(
    ("logical", "value"),
    [
        ("date", 19800),
        ("date", "2024-03-18"),
        ("timestamp-millis", 19800 * 86_400_000 + 5),
        ("timestamp-micros", 19801 * 86_400_000_000 - 1),
        ("local-timestamp-nanos", 19800 * 86_400 * 10**9),
    ],
)
def test_avros_dates(logical, value):
    kind = ["null", {"type": "long", "logicalType": logical}]
    table = open_table(pd.DataFrame({"day": [value, None]}), "the table")
    roles = settle(read_roles({"fields": [{"name": "day", "type": kind}]}), [table])
    assert read_days(table.column("day")).astype(str).tolist() == ["2024-03-18", "NaT"]
    assert roles.predictors == []


def test_every_avro_type_is_accepted_and_an_unused_field_stops_nothing():
    kinds = {
        "enum": {"type": "enum", "name": "bank.Grade", "symbols": ["a"]},
        "again": ["null", "Grade"],
        "money": {"type": "fixed", "name": "Money", "size": 8, "logicalType": "decimal"},
        "uuid": {"type": "string", "logicalType": "uuid"},
        "raw": "bytes",
        "tags": {"type": "array", "items": "string"},
        "address": ["null", {"type": "record", "name": "Address", "fields": []}],
        "lookup": {"type": "map", "values": "Address"},
    }
    fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
    fields += [{"name": name, "role": "non_predictor"} for name in ("lists", "unclear")]
    rows = dict.fromkeys(kinds, "a") | {"tags": [[1], [2]], "lists": [[1], {}]}
    table = open_table(pd.DataFrame(rows | {"unclear": [1.5, "1,5"]}), "the table")
    roles = settle(read_roles({"fields": fields}), [table])
    assert [(field.name, field.type) for field in roles.predictors] == [
        *((name, "string") for name in ("enum", "again", "uuid", "raw")),
        ("money", "double"),
    ]


@pytest.mark.parametrize(
    ("spell", "data_class"),
    [
        (lambda i: f"{i / 7:.2f}%", "numerical"),
        (lambda i: f"${1000 * i:,}", "numerical"),
        (lambda i: f"{i // 12}yrs {i % 12}mon", "numerical"),
        (lambda i: "Exempt" if i % 3 else i / 8, "numerical"),
        (lambda i: f"ND{1 + i % 5}" if i % 3 else i / 8, "numerical"),
        (lambda i: f"{i / 8:012.3f}", "numerical"),
        (lambda i: f"ZAR {1000 * i:,.2f}", "numerical"),
        (lambda i: f"{i % 30:02}.{11 + i % 3}".replace("00.", "30."), "categorical"),
        (lambda i: ("1-29", "30-59", "60-89", "90+")[i % 4], "categorical"),
        (lambda i: ("Market 1", "Junior 2", "Q1", "May")[i % 4], "categorical"),
        (lambda i: f"{36 + 24 * (i % 2)} months", "categorical"),
        (lambda i: "12AB"[i % 4], "categorical"),
        (lambda i: f"{i:05}", "categorical"),
        (lambda i: "3,7" if i % 2 else f"see {i}.5", "categorical"),
    ],
)
def test_the_drafted_class_of_a_column(drafted, spell, data_class):
    field = drafted(x=[spell(i // 2) for i in range(N)])["x"]
    assert (field["role"], field["dataClass"]) == ("predictor", data_class)


@pytest.mark.parametrize(
    ("columns", "chosen"),
    [
        ({"issue_d": DAYS.dt.strftime("%b-%Y"), "earliest_cr_line": DAYS}, "issue_d"),
        ({"opened": DAYS, "applicationDate": DAYS, "scored_at": DAYS}, "scored_at"),
        ({"month": DAYS.dt.strftime("%Y%m"), "date_of_birth": DAYS}, "month"),
        ({"when": DAYS.dt.to_period("Q"), "paid_on": DAYS.where(DAYS.index < 50)}, "when"),
        ({"DOB": DAYS, "default_date": DAYS}, None),
        ({"signed": DAYS, "sent": DAYS}, None),
        ({"vintage": DAYS.dt.strftime("%Y%m"), "book_dt": DAYS}, "book_dt"),
        ({"cohort": DAYS.dt.strftime("%Y%m"), "book_dt": DAYS + pd.Timedelta(days=40)}, None),
        ({"date": ["01/02/2024"] * N}, None),
        ({"paid": DAYS.dt.strftime("%b-%Y").where(DAYS.index % 3 > 0, "Never")}, None),
        ({"vintage": DAYS.dt.quarter.map("{}Q24".format)}, None),
        ({"app_date": 45_000 + np.arange(N) // 2}, None),
    ],
)
def test_the_obvious_date_is_found_and_no_date_is_a_predictor(drafted, columns, chosen):
    fields = drafted(**columns)
    expected = {name: "prediction_date" if name == chosen else "non_predictor" for name in columns}
    assert {name: fields[name]["role"] for name in columns} == expected


@pytest.mark.parametrize(
    "cells",
    [("2024-01-31", "9999-12-31"), ("31/01/2024", "31/12/9999"), ("2024-01-31", "0000-00-00")],
)
def test_a_databases_never_is_no_day(column, cells):
    assert read_days(column(*cells)).astype(str).tolist() == ["2024-01-31", "NaT"]


def test_monthly_amounts_of_ten_digits_are_no_time_stamps(drafted):
    fields = drafted(monthly_turnover=np.geomspace(1.1e9, 9e9, N).round())
    assert fields["monthly_turnover"]["role"] == "predictor"


def test_a_named_date_wins_and_amounts_are_no_months(drafted):
    fields = drafted("sent", scored_at=DAYS, sent=DAYS, amount=201501 + np.arange(N) % 12)
    roles = [fields[name]["role"] for name in ("scored_at", "sent", "amount")]
    assert roles == ["non_predictor", "prediction_date", "predictor"]


@pytest.mark.parametrize(
    ("labels", "scores", "data_class"),
    [
        ([0, 1, 2, 3], (0.05, 0.6), "numerical"),
        ([0, 1, 2], (0.2, 1.9), "numerical"),
        ([1, 2, 3, 4, 5], (1.5, 4.5), "numerical"),
        ([0, 1], (0.2, 1.9), "categorical"),
        ([0, 1, 2], (0, 1), "categorical"),
        ([-1, 0, 1, 9], (0, 1), "categorical"),
        ([0, 1, 2], (300, 850), "categorical"),
    ],
)
def test_a_label_of_counts_beside_decimal_predictions(drafted, labels, scores, data_class):
    columns = {"label": np.resize(labels, N), "score": np.linspace(*scores, N)}
    assert drafted(**columns)["label"]["dataClass"] == data_class
    roles = read_roles({"fields": [{"name": name, "role": name} for name in columns]})
    settled = settle(roles, [open_table(pd.DataFrame(columns), "the table")])
    assert settled.only("label").data_class == data_class
