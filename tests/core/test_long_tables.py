"""Small tables that are made to take the paths of long ones."""

import numpy as np
import pytest
from scipy import stats

import monitors
from benchmarks import portfolio
from monitors.stats.ks import ks_statistics
from riskmon_core.errors import InputError
from riskmon_core.numbers import read_numbers
from riskmon_core.tables import open_table, read_together
from riskmon_core.tables.spilled import SpilledTable
from tests.core.test_sources import levels

BODY = "".join(f"{n},{n / 8},{n % 7:03},{'Köln' if n % 2 else 'NA'}\n" for n in range(400))
TEXT = "n,amount,branch,city\n" + BODY


def make_tables_long(monkeypatch, piece_bytes):
    for name, value in {
        "riskmon_core.tables.delimited.MOST_BYTES_HELD": 0,
        "riskmon_core.tables.delimited.PIECE_BYTES": piece_bytes,
        "riskmon_core.tables.delimited.BLOCK_BYTES": piece_bytes,
        "monitors.data.side.MOST_ROWS_READ_WHOLE": 0,
        "monitors.stats.ks._VALUES_AT_ONCE": 20,
        "monitors.data.side.BATCH_ROWS": 700,
        "monitors.data.bins.values.BATCH_ROWS": 700,
    }.items():
        monkeypatch.setattr(name, value)


def contents(path):
    table = open_table(path, "it")
    read_together([table], ["n", "amount"])
    numbers = [read_numbers(table.for_numbers().column(name)).values for name in ("n", "amount")]
    return table, np.nan_to_num(numbers, nan=-1).tolist(), [levels(table, c) for c in table.columns]


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeffLoans in March\n\n" + TEXT + "\nSource: the ledger\n",
        TEXT.replace("\n", "\n--,--,--,--\n", 1) + ",,,\n" * 900 + TEXT,
        TEXT.replace(",", ";").replace(".", ","),
        TEXT + '400,Exempt,1,"two\nlines"\n401,,2,x\n',
        "n;amount\n" + "".join(f"{n},5;1.{n:03}\n" for n in range(1, 400)),
    ],
    ids=["plain", "notes", "joined", "commas", "a late word", "thousands"],
)
def test_a_long_csv_file_reads_as_a_short_one(saved, monkeypatch, text):
    short, *expected = contents(saved(text))
    make_tables_long(monkeypatch, 1_000)
    long, *found = contents(saved(text))
    assert isinstance(long, SpilledTable) and found == expected and long.sha256() == short.sha256()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT + "Total,1,2,3\n", "row of totals"),
        (TEXT + ",9975,,\n", "row of totals"),
        (TEXT.replace("\n", "\nno.,EUR,code,\n", 1), "row of units"),
        (TEXT + "1,2\n" + BODY, "a row has 2 cells"),
        (TEXT + '1,2,3,"x\n5,6,7,8\n9,10,11,y"\n' + BODY, "never closed"),
    ],
    ids=lambda given: given[-14:],
)
def test_a_long_csv_file_is_refused_as_a_short_one(saved, monkeypatch, text, cause):
    make_tables_long(monkeypatch, 1_000)
    with pytest.raises(InputError, match=cause):
        open_table(saved(text), "it")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "a full disk"])
def test_a_file_that_cannot_be_copied_in_pieces_is_held(saved, monkeypatch, caplog, encoding):
    expected = contents(saved(TEXT))[1:]
    make_tables_long(monkeypatch, 1_000)
    if encoding == "a full disk":
        monkeypatch.setattr("tempfile.tempdir", "/no/such/folder")
    assert contents(saved(TEXT if " " in encoding else TEXT.encode(encoding)))[1:] == expected
    assert "into memory whole" in caplog.text


def test_ks_in_blocks_where_a_sample_is_nearly_its_baseline(monkeypatch):
    make_tables_long(monkeypatch, 1_000)
    rng = np.random.default_rng(4)
    baseline = np.sort(rng.normal(size=5_000))
    sample = np.sort(baseline + rng.normal(size=5_000) / 1_000)
    found = ks_statistics(baseline, sample, np.array([0]), np.array([5_000]))
    assert found == pytest.approx(stats.ks_2samp(baseline, sample, method="asymp").statistic)


def test_long_tables_give_the_same_result(tmp_path, monkeypatch):
    rows = portfolio.draw(np.random.default_rng(3), 4_000, 4, 2, days=60)
    rows = rows.assign(x1=rows.x1.mask(rows.x2 > 5), use=["dev", "prod"] * 2_000)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    sides = [{"path": str(tmp_path / "rows.csv"), "where": {"use": use}} for use in ("dev", "prod")]
    schema = portfolio.schema(rows.drop(columns="use"))
    params = portfolio.PARAMS | {"segments": ["c1"]}

    def findings():
        result = monitors.run(*sides, schema, params=params, workers=1)
        return {(f["id"], f["status"]): f["value"] for f in result["findings"]}

    expected = findings()
    make_tables_long(monkeypatch, 100_000)
    assert findings() == pytest.approx(expected)
