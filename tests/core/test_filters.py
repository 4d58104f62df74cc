import datetime
import pickle

import jsonschema
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import monitors
from riskmon_core.errors import InputError
from riskmon_core.levels import read_levels
from riskmon_core.numbers import read_numbers
from riskmon_core.settings import parse
from riskmon_core.tables import Extract, TableSource, open_table

N = 730
ROWS = pd.DataFrame(
    {
        "n": np.arange(N),
        "use": np.repeat(["dev", "test", "prod", "prod", None], N // 5),
        "is_live": np.arange(N) % 3 == 0,
        "day": pd.date_range("2023-01-01 13:00", periods=N),
        "p": np.linspace(0.01, 0.99, N),
    }
)
DAY = ROWS.day.dt.normalize()
FILTERS = [
    ({"where": {"use": "dev"}}, ROWS.use == "dev"),
    ({"where": {"USE": ["Dev", None]}}, (ROWS.use == "dev") | ROWS.use.isna()),
    ({"where": {"is_live": True, "use": "prod"}}, ROWS.is_live & (ROWS.use == "prod")),
    ({"where": {"n": {"from": 0, "to": 250}}}, ROWS.n <= 250),
    ({"where": {"n": [3, 700.0]}}, ROWS.n.isin([3, 700])),
    ({"where": {"day": {"to": "2023-03-31"}}}, DAY < "2023-04"),
    ({"where": {"day": datetime.date(2024, 2, 29)}}, DAY == "2024-02-29"),
    ({"as_of": "2024-02-29"}, DAY < "2024-03"),
    ({"as_of": "2024-02-29", "last": "2 months"}, DAY.between("2024-01-01", "2024-02-29")),
    ({"where": {"use": "dev"}, "last": "1w"}, ROWS.n.between(139, 145)),
]
WRITERS = {
    "rows.csv": lambda path: ROWS.to_csv(path, index=False),
    "rows.jsonl": lambda path: ROWS.to_json(path, orient="records", lines=True, date_format="iso"),
    "rows.parquet": lambda path: ROWS.to_parquet(path, row_group_size=100),
    "parts": lambda path: ROWS.to_parquet(path, partition_cols=["use"]),
    "rows.dta": lambda path: ROWS.rename(columns={"use": "Use"}).to_stata(path, write_index=False),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filters")
    for name, write in WRITERS.items():
        write(folder / name)
    return folder


def opened(folder, path="rows.csv", as_of=None, date="day", **block):
    source = parse(TableSource, {"path": path, **block}, "the plan")
    extract = Extract(source, folder, date, as_of and datetime.date.fromisoformat(as_of))
    return open_table(pickle.loads(pickle.dumps(extract)), "the sample")


@pytest.mark.parametrize("path", WRITERS)
@pytest.mark.parametrize(("asked", "kept"), FILTERS)
def test_every_kind_of_table_keeps_the_same_rows(folder, path, asked, kept):
    table = opened(folder, path, **asked)
    whole = read_numbers(table.column("n")).values
    assert sorted(whole) == ROWS.n[kept].tolist()
    assert read_numbers(table.head("n", 30)).values.tolist() == whole[:30].tolist()
    batches = [read_numbers(n).values for n, _ in table.batches(["n", "use"], 64)]
    assert np.concatenate(batches).tolist() == whole.tolist()
    (uses,) = read_levels([table.column("use")])
    assert set(uses.labels.to_pylist()) == set(ROWS.use[kept].dropna())


@pytest.mark.parametrize(("as_of", "odd_rows"), [(None, [0, 1]), ("2024-12-30", [0])])
def test_rows_without_a_sound_date_stay_in_the_window_to_be_named(tmp_path, as_of, odd_rows):
    rows = ROWS.assign(day=[None, "2204-01-01", *DAY[2:].astype(str)])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    table = opened(tmp_path, as_of=as_of, last="1w")
    assert read_numbers(table.column("n")).values.tolist() == [*odd_rows, *range(N - 7, N)]


def test_row_groups_without_a_wanted_row_are_not_read(folder, tmp_path):
    content = bytearray((folder / "rows.parquet").read_bytes())
    chunk = pq.read_metadata(folder / "rows.parquet").row_group(5).column(0)
    content[chunk.dictionary_page_offset : chunk.data_page_offset + 20] = bytes(
        chunk.data_page_offset + 20 - chunk.dictionary_page_offset
    )
    (tmp_path / "rows.parquet").write_bytes(content)
    assert len(opened(tmp_path, "rows.parquet", where={"use": "dev"}).column("n")) == N // 5
    with pytest.raises(InputError, match="damaged"):
        opened(tmp_path, "rows.parquet", where={"use": "prod"}).column("n")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"where": {"use": "devel"}}, "leaves no rows.*have 'dev', 'prod', 'test'"),
        ({"where": {"n": -1}}, r"leaves no rows of the sample \S+ Correct"),
        ({"where": {"day": {"from": "2030-01-01"}}}, "run from 2023-01-01 to 2024-12-30"),
        ({"where": {"usee": "dev"}}, "no column 'usee'.*Did you mean 'use'"),
        ({"where": {"day": {"from": 2023}}}, "range is of numbers"),
        ({"where": {"day": {"to": "2023-06"}}}, "a day such as 2024-01-31"),
        ({"where": {"n": {"from": 2, "to": 1}}}, "Swap"),
        ({"where": {"n": {"form": 2}}}, "Did you mean 'from'"),
        ({"where": {"n": []}}, "is empty"),
        ({"where": "use = 'dev'"}, "map each column"),
        ({"as_of": "2022-12-31"}, "No row .* up to 2022-12-31. Its dates run"),
        ({"as_of": "2026-01-31", "last": "3m"}, "in the last 3m"),
        ({"last": "3m", "date": None}, "name the column that dates"),
        ({"last": 18}, "its unit"),
        ({"query": "select 1"}, "either path, or database and query"),
    ],
)
def test_a_wrong_filter_is_refused_with_its_cause(folder, asked, message):
    with pytest.raises(InputError, match=message):
        opened(folder, **asked)


def test_a_listed_value_that_no_row_has_is_named(folder, caplog):
    assert opened(folder, where={"use": ["dev", "tset"]}).n_rows == N // 5
    assert "'tset', which no row has" in caplog.text


@pytest.mark.parametrize("path", ["rows.csv", "rows.parquet"])
def test_the_hash_is_of_the_rows_that_were_kept(folder, path):
    tables = [opened(folder, path, where={"use": use}) for use in ("dev", "test")]
    about = monitors.run(*tables, score="p", workers=1)["provenance"]
    hashes = {about["baseline"]["sha256"], about["sample"]["sha256"], opened(folder, path).sha256()}
    assert len(hashes - {None}) == 3


def test_the_json_schema_takes_a_bare_path_and_a_block():
    schema = TableSource.model_json_schema()
    jsonschema.validate("a.csv", schema)
    jsonschema.validate({"path": "a.csv", "where": {"n": {"from": 1}, "use": ["dev"]}}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"paht": "a.csv"}, schema)
