"""Databases, object stores and Delta tables. The servers run on the loopback address."""

import datetime
import json
import logging
import os
import pickle
import socket
import sqlite3
import sys
import traceback
from contextlib import closing
from decimal import Decimal
from functools import cache
from pathlib import Path
from unittest.mock import Mock

import deltalake
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import monitors
from benchmarks import portfolio, servers
from riskmon_core.dates import read_days
from riskmon_core.errors import InputError
from riskmon_core.numbers import read_numbers
from riskmon_core.settings import parse
from riskmon_core.tables import Extract, TableSource, delta, open_table
from riskmon_core.tables.opening import for_workers
from tests.core.test_filters import FILTERS, ROWS
from tests.core.test_sources import levels

LOANS = portfolio.draw(np.random.default_rng(5), 3_000, 4, 2).assign(use=["dev", "prod"] * 1_500)
LOANS.loc[LOANS.use == "prod", "x1"] *= 3
SCHEMA = portfolio.schema(LOANS.drop(columns="use"))


@pytest.fixture(scope="module", autouse=True)
def without_instance_credentials():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="module")
def postgres():
    if not servers.postgres_programs():
        pytest.skip("PostgreSQL is not installed")
    with servers.postgres() as url:
        servers.load(url, "loans", LOANS)
        yield url


@pytest.fixture
def warehouse(postgres, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", postgres)
    return "${WAREHOUSE}"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    if not servers.has_s3_server():
        pytest.skip("moto's S3 server is not installed")
    folder = tmp_path_factory.mktemp("lake")
    LOANS.to_parquet(folder / "loans.parquet")
    LOANS.to_parquet(folder / "parts", partition_cols=["use"])
    (folder / "parts/_SUCCESS").touch()
    LOANS.to_csv(folder / "loans.csv.gz", index=False)
    deltalake.write_deltalake(folder / "delta", LOANS.assign(x0=0.0), partition_by="use")
    deltalake.write_deltalake(folder / "delta", LOANS, partition_by="use", mode="overwrite")
    with servers.s3() as client:
        for file in filter(os.path.isfile, folder.rglob("*")):
            with client.open_output_stream(f"lake/{file.relative_to(folder)}", None) as stream:
                stream.write(file.read_bytes())
        yield "s3://lake"


def extract(folder=".", as_of=None, columns=None, **block):
    day = as_of and datetime.date.fromisoformat(as_of)
    return Extract(parse(TableSource, block, "the plan"), Path(folder), "day", day, columns)


def opened(**block):
    return open_table(extract(**block), "the sample")


def assert_gives_the_frames_findings(**block):
    sides = [block | {"where": {"use": use}} for use in ("dev", "prod")]
    result = monitors.run(*sides, SCHEMA, workers=1)
    assert verdicts(result) == pytest.approx(from_frames())
    assert result["stability_status"] == "fail"
    assert "the-bank" not in json.dumps(result)


def verdicts(result):
    return {(f["id"], f["status"]): f["value"] for f in result["findings"]}


@cache
def from_frames():
    return verdicts(monitors.run(*(rows for _, rows in LOANS.groupby("use")), SCHEMA, workers=1))


def refusal(caplog, **block):
    """With its traceback and all that was logged, none of which may hold the password."""
    with caplog.at_level(logging.DEBUG), pytest.raises(InputError) as raised:
        opened(**block)
    assert "the-bank" not in "".join(traceback.format_exception(raised.value)) + caplog.text
    return str(raised.value)


def test_postgresql_gives_the_same_findings(warehouse):
    assert_gives_the_frames_findings(database=warehouse, query="select * from loans;")


@pytest.mark.parametrize("name", ["loans.parquet", "parts/", "loans.csv.gz", "delta"])
def test_an_object_store_gives_the_same_findings(lake, name):
    assert_gives_the_frames_findings(path=f"{lake}/{name}")


def test_postgresqls_types_in_batches_that_differ(warehouse, monkeypatch):
    monkeypatch.setattr("riskmon_core.tables.database.BATCH_ROWS", 2)
    query = """
        select n::numeric / (10 ^ n)::numeric as amount, nullif(n, 1) + 9007199254740992 as long,
            case when n > 2 then '5%: x'::char(9) end as late, md5(n::text)::uuid as id,
            case when n = 4 then 'NaN' else n::numeric end as odd, n * interval '1 day' as age,
            timestamptz '2024-01-31 12:00+00' as day, array[n] as tags, to_jsonb(n) as other
        from generate_series(1, 4) as n where 'a:b' like 'a:%'"""
    table = opened(database=warehouse, query=query)
    assert read_numbers(table.column("amount")).values.tolist() == [0.1, 0.02, 0.003, 0.0004]
    assert levels(table, "long") == [None, *(str(2**53 + n) for n in (2, 3, 4))]
    assert levels(table, "late") == [None, None, "5%: x", "5%: x"]
    assert levels(table, "id")[0] == "c4ca4238-a0b9-2382-0dcc-509a6f75849b"
    np.testing.assert_array_equal(read_numbers(table.column("odd")).values, [1, 2, 3, np.nan])
    assert read_numbers(table.column("age")).values.tolist() == [1, 2, 3, 4]
    assert read_days(table.column("day"))[0] == datetime.date(2024, 1, 31)


def test_a_password_by_itself_may_hold_any_sign(postgres, monkeypatch):
    monkeypatch.setenv("SAID", servers.PASSWORD)
    url = "postgresql+psycopg://bank:${SAID}@" + postgres.partition("@")[2]
    assert opened(database=url, query="select 1 as n").n_rows == 1


def test_a_database_that_refuses(postgres, warehouse, monkeypatch, caplog):
    def said(query="select 1"):
        return refusal(caplog, database=warehouse, query=query)

    assert 'relation "lones" does not exist' in said("select * from lones")
    assert "no rows" in said("select * from loans where false")
    assert "refused the query" in said("delete from loans returning *")
    assert "***" in said(f"select '{servers.PASSWORD}'::int")
    assert opened(database=warehouse, query="select x0 from loans").n_rows == len(LOANS)
    monkeypatch.setenv("WAREHOUSE", postgres.replace("s3cr", "wrong"))
    assert "Cannot connect" in said() and "password authentication failed" in said()
    monkeypatch.setenv("WAREHOUSE", postgres.replace("%40", "@"))
    assert "write a password's @ as %40" in said()
    with socket.socket() as deaf:
        deaf.bind((servers.HOST, 0))
        start = postgres.rpartition(":")[0]
        monkeypatch.setenv("WAREHOUSE", f"{start}:{deaf.getsockname()[1]}/postgres")
        assert "that it is running" in said()
    monkeypatch.setenv("WAREHOUSE", postgres)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert 'pip install ".[postgres]"' in said()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none.parquet", "no such file"),
        ("delta/use=dev", "the Delta format"),
        ("", "the Delta format"),
        ("parts/_SUCCESS", "ending in .csv"),
    ],
)
def test_an_object_that_is_no_table(lake, name, cause, caplog):
    assert cause in refusal(caplog, path=f"{lake}/{name}")


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ({"database": "sqlite://a:of-the-bank@/", "query": "q"}, "environment variable"),
        ({"database": "sqlite:///?PWD=of-the-bank", "query": "q"}, "environment variable"),
        ({"path": "store://a:of/the-bank@lake/a.csv"}, "keys or options"),
        ({"path": "store://lake/a.csv?sig=of-the-bank"}, "keys or options"),
        ({"path": "store://lake/a.csv"}, "starts with s3://"),
        ({"database": "${NOT_SET}", "query": "q"}, "set the environment variable NOT_SET"),
        ({"database": "warehouse", "query": "q"}, "is no URL"),
        ({"database": "nosuch://", "query": "q"}, "no driver for nosuch"),
        ({"database": "sqlite:///none.db", "query": "q"}, "file is missing"),
    ],
)
def test_a_source_that_is_written_wrongly(block, cause):
    with pytest.raises(InputError, match=cause) as raised:
        opened(**block)
    assert "the-bank" not in str(raised.value)


def test_a_missing_extra_is_named(tmp_path, monkeypatch, caplog):
    (tmp_path / "_delta_log").mkdir()
    assert "as a Delta table" in refusal(caplog, path=str(tmp_path))
    for package in ("sqlalchemy", "deltalake"):
        monkeypatch.setitem(sys.modules, package, None)
    assert '".[sql]"' in refusal(caplog, database="sqlite://", query="select 1")
    assert '".[delta]"' in refusal(caplog, path=str(tmp_path))


def test_sqlite_lies_beside_the_plan_is_only_read_and_workers_get_its_rows(tmp_path, caplog):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        pd.DataFrame({"n": [1, 2]}).to_sql("t", connection)
    assert "readonly" in refusal(
        caplog, database=f"sqlite:///{tmp_path}/a.db", query="drop table t"
    )
    query = "select n from t union all select 2.5 union all select 'Exempt'"
    table = for_workers(extract(tmp_path, database="sqlite:///a.db", query=query), "it")
    assert levels(pickle.loads(pickle.dumps(table)), "n") == ["1", "2", "2.5", "Exempt"]


def test_a_modelop_job_can_name_no_source(lake):
    url = f"{lake}/loans.parquet"
    inputs = [{"schemaDefinition": SCHEMA}]
    job = {"referenceModel": {"storedModel": {"modelMetaData": {"inputSchema": inputs}}}}
    monitors.init({"rawJson": json.dumps(job)})
    for given in (url, {"path": url}):
        with pytest.raises(InputError, match=r"no such file|not as dict"):
            next(monitors.metrics(given, given))


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    """A Delta table whose files also hold rows that were deleted."""
    folder = tmp_path_factory.mktemp("ledger")
    rows = pa.Table.from_pandas(pd.concat([ROWS, ROWS.assign(n=-1)]), preserve_index=False)
    deltalake.write_deltalake(folder, rows, partition_by="use")
    deltalake.DeltaTable(folder).delete("n < 0")
    return folder


@pytest.mark.parametrize(("asked", "kept"), FILTERS)
def test_delta_scans_only_the_wanted_rows_and_columns(ledger, asked, kept, monkeypatch):
    scans, scan = [], delta._scan
    monkeypatch.setattr(delta, "_scan", lambda *given: scans.append(scan(*given)) or scans[-1])
    table = opened(path=str(ledger), columns=("N",), **asked)
    assert sorted(read_numbers(table.column("n")).values) == ROWS.n[kept].tolist()
    assert len(scans) == 2 and len(scans[1]) == kept.sum()
    assert not any("p" in rows.column_names for rows in scans)


@pytest.mark.parametrize(
    ("values", "wanted", "rows"),
    [
        (["it's", " it's ", "other", None], "it's", [0, 1]),
        ([0.1, np.nan, 0.3, None], [0.1, None], [0, 1, 3]),
        (np.array([0.1, 0.25, np.inf, -0.0], "float32"), {"from": 0}, [0, 1, 2, 3]),
        (list(map(str, range(1_000))), {"from": 5, "to": 300}, list(range(5, 301))),
        (pd.date_range("2024-01-01", periods=4, freq="12h", tz="UTC"), "2024-01-02", [2, 3]),
        (list(map(Decimal, ["1.10", "2.25"])), 2.25, [1]),
    ],
)
def test_delta_keeps_what_any_other_table_would(tmp_path, values, wanted, rows):
    name = 'An "odd" name'
    deltalake.write_deltalake(tmp_path, pa.table({name: values, "n": range(len(values))}))
    table = opened(path=str(tmp_path), where={name: wanted})
    assert sorted(read_numbers(table.column("n")).values) == rows


def test_a_run_reads_the_columns_of_its_schema_and_parameters_from_delta(ledger, monkeypatch):
    monkeypatch.setattr(delta, "_scan", scan := Mock(wraps=delta._scan))
    schema = {"type": "record", "name": "rows", "fields": [{"name": "p", "role": "score"}]}
    monitors.run(ledger, ledger, schema, params={"segments": ["is_live"]}, workers=1)
    assert [sorted(call.args[1]) for call in scan.mock_calls] == [["is_live", "p"]] * 2
    with pytest.raises(InputError, match="Did you mean 'use'"):
        opened(path=str(ledger), where={"usee": "dev"}, columns=("p",))


def test_deltas_rows_have_one_order_however_they_were_written(tmp_path, ledger):
    deltalake.write_deltalake(tmp_path, ROWS[::-1].reset_index(drop=True), partition_by="is_live")
    assert levels(opened(path=str(tmp_path)), "n") == levels(opened(path=str(ledger)), "n")
