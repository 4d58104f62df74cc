import datetime
import gzip
import json
from urllib.parse import quote

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import monitors
from riskmon_core.dates import read_days
from riskmon_core.drafting import draft_schema
from riskmon_core.errors import InputError
from riskmon_core.frames import read_frames
from riskmon_core.levels import read_levels
from riskmon_core.numbers import parse_numbers, read_numbers
from riskmon_core.tables import open_table

ROWS = pd.DataFrame(
    {
        "city": ["Köln", "Málaga", "Köln", "Nîmes"],
        "amount": [0.0, 4.125, np.nan, -7.5],
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", None, "2023-12-31"]),
    }
)
TEXT = ROWS.to_csv(index=False)


def levels(table, name):
    (found,) = read_levels([table.column(name)])
    return [[*found.labels.to_pylist(), None][code] for code in found.codes]


def assert_holds_the_rows(source):
    table = open_table(source, "the table")
    order = np.argsort(read_numbers(table.column("amount")).values)
    expected = ROWS.sort_values("amount")
    assert np.array(levels(table, "city"))[order].tolist() == expected.city.tolist()
    np.testing.assert_array_equal(read_days(table.column("day"))[order], expected.day)
    batches = [parse_numbers(cells).values for (cells,) in table.batches(["amount"], 3)]
    np.testing.assert_array_equal(np.concatenate(batches)[order], expected.amount)


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(encoding) for encoding in ("cp1252", "utf-16", "utf-8-sig")),
        b"\xfe\xff" + TEXT.replace(",", "\t").encode("utf-16-be"),
        TEXT + "\n\nTotal funded, code 1: 1234567\nTotal funded, code 2: 0\n",
        TEXT + "\r\n(4 rows affected)\r\n",
        TEXT + ",,\nSource: the ledger,,\n",
        TEXT + "# exported at noon",
        TEXT.replace("\n", "\n,-,-\n", 1),
        TEXT.replace("\n", "\n----,------,---\n", 1) + "====,===,===\n",
        TEXT.replace(",", "|").replace("\n", "\n----+------+---\n", 1) + "(4 rows)\n",
        pd.concat([ROWS, ROWS[["amount"]]], axis=1).to_csv(index=False),
    ],
)
def test_layouts_and_encodings(saved, content):
    assert_holds_the_rows(saved(content))


def test_a_packed_file_in_another_encoding(saved):
    assert_holds_the_rows(saved(gzip.compress(TEXT.encode("cp1252")), "table.csv.gz"))


def test_a_last_row_with_few_values_is_no_note(saved):
    table = open_table(saved("name,a,b,c\nAnn Lee,1,2,3\nBo Ek,,,\n"), "the table")
    assert levels(table, "name") == ["Ann Lee", "Bo Ek"]
    table = open_table(saved('a,b,note\n1,2,x\n3,4,"one\n\nsee above"\n'), "the table")
    assert levels(table, "note") == ["x", "one\n\nsee above"]


@pytest.mark.parametrize(
    "content",
    [
        '"","land","n"\n"1","NA",1\n"2",NA,NA\n"3","DE",3\n',
        '"land","n"\n"1","NA",1\n"2",NA,NA\n"3","DE",3\n',
        '"land" "n"\n"1" "NA" 1\n"2" NA NA\n"3" "DE" 3\n',
        '"land";"n"\n"NA";1\nNA;NA\n"DE";3\n',
    ],
)
def test_files_from_r(saved, content):
    table = open_table(saved(content), "the table")
    assert levels(table, "land") == ["NA", None, "DE"]
    np.testing.assert_array_equal(read_numbers(table.column("n")).values, [1, np.nan, 3])


def test_a_writer_that_quotes_nothing_keeps_namibia(saved):
    assert levels(open_table(saved("land,n\nNA,1\n,2\n"), "the table"), "land") == ["NA", None]


@pytest.mark.parametrize("last", [",,{:.1f}", "Summe,,{:.1f}", "Average,a,50.0"])
@pytest.mark.parametrize("n_rows", [10, 200])
def test_a_last_row_that_sums_the_others_is_refused(saved, n_rows, last):
    rows = "id,kind,amount\n" + "".join(f"{i},a,{i / 2}\n" for i in range(n_rows))
    total = n_rows * (n_rows - 1) / 4
    with pytest.raises(InputError, match="row of totals"):
        open_table(saved(rows + last.format(total)), "the table")
    assert open_table(saved(f"{rows}{n_rows},,{2 * total}"), "the table").n_rows == n_rows + 1


@pytest.mark.parametrize(("first", "n_rows"), [("1", 1), ("Leeds", 2)])
def test_a_lone_word_is_a_note_unless_its_column_holds_words(saved, first, n_rows):
    assert open_table(saved(f"a,b,c\n{first},2,3\nConfidential,,\n"), "it").n_rows == n_rows


@pytest.mark.parametrize("end", ["\x1a", "\nSource: loans, cards, leases, and the ledger\n"])
def test_what_follows_the_last_row_need_not_be_as_wide(saved, end):
    assert open_table(saved("a,b\n1,2\n3,4\n" + end), "the table").n_rows == 2


def test_a_workbook_with_notes_and_a_comma_in_an_unused_column(tmp_path):
    book = openpyxl.Workbook()
    book.active.append([*ROWS, "why"])
    for row in ROWS.astype(object).where(ROWS.notna(), None).to_numpy().tolist():
        book.active.append([*row, "3,7"])
    book.active.append([])
    book.active.append(["Source: the ledger"])
    book.save(tmp_path / "book.xlsx")
    assert_holds_the_rows(tmp_path / "book.xlsx")


def test_sas_and_stata(tmp_path):
    ROWS.to_stata(tmp_path / "a.dta", write_index=False, version=118, convert_dates={"day": "td"})
    assert_holds_the_rows(tmp_path / "a.dta")
    days = (ROWS.day - pd.Timestamp("1960-01-01")).dt.days
    path = str(tmp_path / "a.xpt")
    formats = {"day": "DATE9."}
    pyreadstat.write_xport(
        ROWS.assign(day=days), path, file_format_version=5, variable_format=formats
    )
    assert_holds_the_rows(path)


def test_statas_missing_codes_and_labels(tmp_path):
    rows = pd.DataFrame({"x": [1.5, "b", np.nan], "sex": [1, 2, np.nan], "why": [8, 1, 9]})
    labels = {"sex": {1: "male", 2: "female"}, "why": {8: "unknown", 9: "unknown"}}
    path = str(tmp_path / "a.dta")
    pyreadstat.write_dta(rows, path, variable_value_labels=labels, missing_user_values={"x": ["b"]})
    table = open_table(path, "the table")
    assert levels(table, "sex") == ["male", "female", None]
    assert levels(table, "why") == ["unknown", "1", "unknown"]
    numbers = read_numbers(table.column("x"))
    assert (numbers.values[0], numbers.word_codes[1], numbers.n_unparsed) == (1.5, ".b", 1)


def test_frames_with_the_arrow_interface():
    frame = pl.from_pandas(ROWS)
    for source in (
        frame,
        frame.cast({"city": pl.Categorical, "day": pl.Date}),
        frame.cast({"city": pl.Enum(sorted(set(ROWS.city))), "amount": pl.Decimal(9, 3)}),
        pa.Table.from_pandas(ROWS),
        pa.Table.from_pandas(ROWS).to_reader(2),
    ):
        assert_holds_the_rows(source)
    long = open_table(pl.DataFrame({"id": [2**60 + 1, None], "tags": [[1], [2]]}), "the table")
    assert levels(long, "id") == [str(2**60 + 1), None]


@pytest.mark.parametrize("city", [pl.String, pl.Categorical])
def test_a_folder_written_by_polars(tmp_path, city):
    pl.from_pandas(ROWS).cast({"city": city}).write_parquet(tmp_path / "rows", partition_by="city")
    assert_holds_the_rows(tmp_path / "rows")


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("parquet", lambda rows, path: rows.to_parquet(path, index=False)),
        ("csv", lambda rows, path: rows.to_csv(path, index=False)),
        ("dta", lambda rows, path: rows.to_stata(path, write_index=False, version=118)),
        ("json", lambda rows, path: rows.to_json(path, orient="records", date_format="iso")),
        (
            "jsonl",
            lambda rows, path: rows.to_json(path, orient="records", date_format="iso", lines=True),
        ),
    ],
)
def test_files_that_name_a_column_in_different_letter_case(tmp_path, suffix, write):
    write(ROWS[:2], tmp_path / f"1.{suffix}")
    write(ROWS[2:].rename(columns=str.upper), tmp_path / f"2.{suffix}")
    assert_holds_the_rows(tmp_path)


def test_a_folder_whose_key_is_only_in_its_names(tmp_path):
    ROWS.to_parquet(tmp_path / "rows", partition_cols=["city"])
    assert_holds_the_rows(tmp_path / "rows")


def test_a_key_in_folders_names_is_drafted_as_it_is_in_one_file(tmp_path):
    rows = pd.DataFrame({"term": np.arange(60) % 15, "branch": ["007", "7"] * 30, "amount": 0.5})
    rows.to_parquet(tmp_path / "whole.parquet")
    rows.to_parquet(tmp_path / "parts", partition_cols=["term", "branch"])
    tables = (open_table(tmp_path / name, "the table") for name in ("whole.parquet", "parts"))
    drafts = (draft_schema([table], None, None).schema for table in tables)
    whole, parts = ({f["name"]: f["dataClass"] for f in draft["fields"]} for draft in drafts)
    assert parts == whole
    assert (parts["term"], parts["branch"]) == ("numerical", "categorical")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json"])
def test_text_files_whose_key_is_only_in_their_folders_names(tmp_path, suffix):
    for city, rows in ROWS.groupby("city"):
        (folder := tmp_path / f"city={quote(city)}").mkdir()
        file, rows = folder / f"part.{suffix}", rows.drop(columns="city").assign(id=rows.index)
        if suffix == "csv":
            rows.to_csv(file, index=False)
        else:
            rows.to_json(file, orient="records", lines=suffix == "jsonl", date_format="iso")
    assert_holds_the_rows(tmp_path)


def test_the_refusal_of_a_folder_names_the_file(tmp_path):
    (tmp_path / "january.csv").write_text(TEXT)
    (tmp_path / "february.csv").write_text(TEXT + "1,2\n3,4,5\n")
    with pytest.raises(InputError, match=r"february\.csv in the table .* has 2 cells"):
        open_table(tmp_path, "the table")


def test_empty_parts(tmp_path, saved, caplog):
    saved(TEXT, "1.csv"), saved("", "2.csv"), saved(gzip.compress(b""), "3.csv.gz")
    assert_holds_the_rows(tmp_path)
    assert "'2.csv', '3.csv.gz'" in caplog.text
    (folder := tmp_path / "typed").mkdir()
    ROWS.to_parquet(folder / "1.parquet")
    ROWS[:0].astype("string").to_parquet(folder / "0.parquet")
    assert open_table(folder, "it").column("amount").values.type == pa.float64()
    (folder / "2.parquet").touch()
    with pytest.raises(InputError, match=r"'2\.parquet' is empty"):
        open_table(folder, "it")


def test_links_are_followed_and_no_file_is_read_twice(tmp_path):
    ROWS.to_parquet(view := tmp_path / "view", partition_cols=["city"])
    first, second, _ = sorted(view.iterdir())
    first.symlink_to(first.rename(tmp_path / "elsewhere"))
    (view / "latest").symlink_to(second)
    (second / "loop").symlink_to(view)
    assert_holds_the_rows(view)
    (view / "city=Bonn").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="would count twice"):
        open_table(view, "it")
    (tmp_path / "elsewhere").rename(tmp_path / "gone")
    with pytest.raises(InputError, match="leads nowhere"):
        open_table(view, "it")


@pytest.mark.parametrize("kind", [pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal128(30, 2)])
def test_decimals_of_every_width(tmp_path, kind):
    written = ["0.07", "1.15", None, "-3"]
    pq.write_table(pa.table({"x": pa.array(written).cast(kind)}), tmp_path / "a.parquet")
    table = open_table(tmp_path / "a.parquet", "it")
    np.testing.assert_array_equal(read_numbers(table.column("x")).values, [0.07, 1.15, np.nan, -3])
    assert levels(table, "x") == written


def transport(path, rows, **options):
    pyreadstat.write_xport(rows, str(path / "a.xpt"), file_format_version=5, **options)
    return path / "a.xpt"


@pytest.mark.parametrize("width", [1, 9, 24, 72, 73, 200])
def test_a_transport_file_has_its_rows_whatever_their_width(tmp_path, width):
    for n_rows in range(1, 12):
        rows = pd.DataFrame({"n": range(n_rows), "why": ["x" * width] + [""] * (n_rows - 1)})
        table = open_table(transport(tmp_path, rows), "it")
        assert read_numbers(table.column("n")).values.tolist() == list(range(n_rows))


def test_a_transport_file_of_two_data_sets_or_half_of_one(tmp_path, saved):
    one = transport(tmp_path, pd.DataFrame(np.ones((50, 3)), columns=list("abc"))).read_bytes()
    for content, cause in ((one + one[240:], "2 data sets"), (one[:-80], "ends within a row")):
        with pytest.raises(InputError, match=cause):
            open_table(saved(content, "b.xpt"), "it")


@pytest.mark.parametrize(
    ("shown_as", "unit"),
    [
        *(
            (name, "s")
            for name in ("DATETIME20.", "DTDATE9.", "DATEAMPM22.", "E8601DZ.", "NLDATM.")
        ),
        *((name, "D") for name in ("YYMMDD10.", "WORDDATE18.", "E8601DA.", "NLDATE.", "EURDFDD.")),
    ],
)
def test_sas_counts_from_1960_under_every_format(tmp_path, shown_as, unit):
    since = (ROWS.day - pd.Timestamp("1960-01-01")) / pd.Timedelta(1, unit)
    assert_holds_the_rows(
        transport(tmp_path, ROWS.assign(day=since), variable_format={"day": shown_as})
    )


@pytest.mark.parametrize(
    "stored",
    [
        {"city": "category"},
        {"amount": "float32"},
        {"amount": "string", "day": "string"},
        {"day": "datetime64[s]"},
        {"day": "date32[pyarrow]"},
    ],
)
def test_files_that_store_a_column_differently(tmp_path, stored):
    ROWS[:2].astype(stored).assign(note=np.nan).to_parquet(tmp_path / "1.parquet", index=False)
    ROWS[2:].assign(note="x").to_parquet(tmp_path / "2.parquet", index=False)
    ROWS[:0].to_parquet(tmp_path / "3.parquet", index=False)
    assert_holds_the_rows(tmp_path)
    (frame,) = read_frames({"the table": tmp_path}, ["amount", "note"])
    assert (frame.amount.dtype, frame.note.isna().tolist()) == (float, [True, True, False, False])


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/00001-a.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_a_table_that_keeps_deleted_rows_is_refused_by_name(tmp_path, log, name):
    for file in (tmp_path / "rows" / log, tmp_path / "rows/data/part.parquet"):
        file.parent.mkdir(parents=True)
        ROWS.to_parquet(file)
    for folder in (tmp_path, tmp_path / "rows", tmp_path / "rows/data"):
        with pytest.raises(InputError, match=f"the {name} format"):
            open_table(folder, "the table")


@pytest.mark.parametrize("frequency", ["M", "Q", "Q-MAR", "W", "D"])
def test_pandas_periods_count_on_their_first_day(tmp_path, frequency):
    frame = pd.DataFrame({"period": ROWS.day.dt.to_period(frequency)})
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet"):
        days = read_days(open_table(source, "the table").column("period"))
        np.testing.assert_array_equal(days, frame.period.dt.start_time)


def test_json_lines_keep_what_arrow_would_change(saved):
    def lines(*records):
        return open_table(saved("\n".join(map(json.dumps, records)), "a.jsonl"), "the table")

    late = lines(*[{"a": 1}] * 200, {"a": 2.5, "at": "2024-01-31T23:00:00-08:00"})
    assert read_days(late.column("at"))[-1] == datetime.date(2024, 1, 31)
    assert read_numbers(late.column("a")).values[[0, -1]].tolist() == [1, 2.5]
    assert levels(lines({"a": 10**20 + 1}, {"a": 10**20}), "a") == [str(10**20 + 1), str(10**20)]
    assert levels(lines({"a": 1}, {"a": "x"}, {"a": None}), "a") == ["1", "x", None]


@pytest.mark.parametrize("note", ["a\nb", "a\n\n\nb\n"])
def test_a_quoted_line_break_on_the_edge_of_a_block(saved, monkeypatch, note):
    rows = pd.DataFrame({"note": ["x"] * 30 + [note] + ["y"] * 30})
    for columns in (rows.assign(n=1), rows.assign(n=1, m=2).iloc[:, ::-1]):
        for size in range(20, 80):
            monkeypatch.setattr("riskmon_core.tables.delimited.BLOCK_BYTES", size)
            table = open_table(saved(columns.to_csv(index=False)), "the table")
            assert table.column("note").values.to_pylist() == rows.note.tolist()


@pytest.mark.parametrize("signed", ["label", "score"])
def test_a_percent_sign_on_only_one_of_label_and_score(signed):
    rows = pd.DataFrame({"label": np.linspace(5, 20, 50), "score": np.linspace(6, 19, 50)})
    rows[signed] = rows[signed].map("{:.2f}%".format)
    with pytest.raises(InputError, match=f"'{signed}' is written with a % sign"):
        monitors.run(rows, rows, label="label", score="score", workers=1)
    rows[rows.columns.drop(signed)] /= 100
    assert monitors.run(rows, rows, label="label", score="score", workers=1)["r2_score"] > 0.9
