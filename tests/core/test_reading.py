import numpy as np
import openpyxl
import pandas as pd
import pytest

from riskmon_core.dates import read_days
from riskmon_core.documents import read_json, read_yaml
from riskmon_core.errors import InputError
from riskmon_core.frames import read_frames
from riskmon_core.levels import read_levels
from riskmon_core.numbers import read_numbers
from riskmon_core.roles import read_roles
from riskmon_core.tables import open_table


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e3", " 2.5 ", "+3", ".5"], [1000, 2.5, 3, 0.5]),
        (["1,234.5", "1,000"], [1234.5, 1000]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1\u00a0234,5", "0,125"], [1234.5, 0.125]),
        (["\u221212.5", "(3)", "4-", "\uff11\uff12"], [-12.5, -3, -4, 12]),
        (["1", "NA", "n/a", "?", "", "None", "Infinity"], [1, *[np.nan] * 5, np.inf]),
    ],
)
def test_numbers_as_people_write_them(column, cells, expected):
    numbers = read_numbers(column(*cells))
    np.testing.assert_array_equal(numbers.values, expected)
    assert numbers.n_unparsed == 0


def test_a_decimal_comma_in_one_column_tells_the_thousands_of_another(saved):
    table = open_table(saved("a;b\n1,5;1.400\n2;3\n"), "the table")
    assert read_numbers(table.column("b")).values.tolist() == [1400, 3]
    table = open_table(saved('a,b\n0.5,"1,400"\n2,3\n'), "the table")
    assert read_numbers(table.column("b")).values.tolist() == [1400, 3]


def test_a_few_stray_words_are_counted(column):
    numbers = read_numbers(column(*range(98), "pending", "#DIV/0!"))
    assert (numbers.n_unparsed, np.isnan(numbers.values).sum()) == (2, 2)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,234", "5"], "decimals or thousands"),
        (["1,5", "1.5"], "decimals or"),
        (["3 kg", "4 kg"], "units"),
    ],
)
def test_unclear_numbers_are_refused(column, cells, cause):
    with pytest.raises(InputError, match=f"'x'.*{cause}"):
        read_numbers(column(*cells))


def test_codes_stay_what_they_are(column):
    codes = ["NA", "007", "7", "None", "1.10", "12345678901234567891"]
    (levels,) = read_levels([column(*codes, "")])
    assert [[*levels.labels.to_pylist(), None][code] for code in levels.codes] == [*codes, None]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T23:59:00-08:00",
        "2024/01/31",
        "31.01.2024",
        "1/31/2024 9:05 PM",
        "31 Jan 2024",
        "20240131",
        "1706702400000",
    ],
)
def test_dates_as_people_write_them(column, cell):
    assert read_days(column(cell, "")).astype(str).tolist() == ["2024-01-31", "NaT"]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024"], "day or the month"),
        (["24/01/15"], "or the year"),
        (["45322"], "serial"),
        (["2024-01-31", "soon"], "words"),
    ],
)
def test_unclear_dates_are_refused(column, cells, cause):
    with pytest.raises(InputError, match=cause):
        read_days(column(*cells))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "x,y\nsecret,2,3\n", "3 cells where the header has 2"),
        ("a.csv", "x,y\nsécret,2\n".encode("utf-16-le"), "byte-order mark"),
        ("a.csv", "x,y\n1,2\n3,4\n5\n", "1 cells where"),
        ("a.dta", b"secret" * 50, "Stata"),
        ("a.sas7bdat", b"secret" * 500, "SAS"),
        ("a.xpt", b"secret" * 50, "SAS"),
        ("a.csv", "x,y\na,1\nb,2\nTotal,3\n", "totals"),
        ("a.csv", "x,y\nkg,m\n1,2\n3,4\n", "units"),
        ("a.csv", "x,y,x\n1,2,3\n", "2 columns named 'x'"),
        ("a.csv", 'y,x\n1,"secret\n2,b\n3,c\n', "quote"),
        ("a.csv.gz", b"x,y\n1,2\n", "Cannot read"),
        ("a.jsonl", '{"x": 1}\n{"x": secret}\n', "line 2"),
        ("a.parquet", b"PAR1 cut short", "Cannot read"),
        ("a.xlsx", b"not a workbook", "workbook"),
        ("a.pkl", b"", "ending in"),
    ],
)
def test_an_unreadable_file_is_refused_without_quoting_a_row(saved, name, content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        open_table(saved(content, name), "the table", ["x", "y"]).column("x")
    assert "cret" not in str(refusal.value)


def test_frames_for_a_model_get_their_types_from_all_tables(saved):
    first = saved("n,code,mixed,flag,zip\n1,1,1,true,007\n2.5,2,2,false,\n", "first.csv")
    second = saved("zip,flag,mixed,code,n\n7,TRUE,A,3,\n", "second.csv")
    frames = read_frames({"one": first, "two": second}, categorical=["code"])
    assert frames[0].dtypes.equals(frames[1].dtypes)
    assert frames[0].iloc[0].tolist() == [1.0, 1, "1", True, "007"]
    text = read_frames({"typed": pd.DataFrame({"code": ["1", "2"]})})[0]
    assert text.code.tolist() == ["1", "2"]


def test_a_schema_needs_only_what_a_person_would_type(saved):
    text = """\ufeff{"fields": [
        {"name": "age", "type": ["null", "int"], "protected_class": "true", "specialValues": [-1]},
        {"name": "note", "role": "Non-Predictor", "pii": true, "scoringOptional": true}]}"""
    roles = read_roles(saved(text, "schema.avsc"))
    assert [column.name for column in (*roles.predictors, *roles.protected)] == ["age", "age"]
    assert (roles.fields[0].type, roles.fields[0].special_numbers) == ("int", [[-1]])


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ({"protectedClas": True}, "Did you mean 'protectedClass'"),
        ({"protectedClass": True, "protected_class": False}, "twice"),
        ({"role": "predicter"}, "'predictor'"),
        ({"type": "integer"}, "unknown type"),
        ({"role": "identifier", "protectedClass": True}, "one by one"),
    ],
)
def test_a_slip_in_a_schema_is_named(field, cause):
    with pytest.raises(InputError, match=cause):
        read_roles({"fields": [{"name": "x", **field}]})


@pytest.mark.parametrize("read", [read_json, read_yaml])
def test_a_repeated_key_is_refused(saved, read):
    with pytest.raises(InputError, match="'a' is given twice"):
        read(saved('{"a": 1, "a": 2}'), "the file")


def test_yaml_has_no_octal_numbers(saved):
    path = saved("{010: [030, 08, 30, 0, -7, 0.5, 1:30]}", "p.yaml")
    assert read_yaml(path, "it") == {"010": ["030", "08", 30, 0, -7, 0.5, "1:30"]}


def test_a_workbook_with_merged_cells_and_numbers_typed_as_text(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        [],
        [None, "region", "a", "b"],
        [None, "north", "0,5", 1.25],
        [None, None, 2, "1.400"],
    ):
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(tmp_path / "book.xlsx")
    (frame,) = read_frames({"the table": tmp_path / "book.xlsx"})
    assert frame.to_numpy().tolist() == [["north", 0.5, 1.25], ["north", 2, 1400]]
