import numpy as np
import pandas as pd
import pytest

from riskmon_core.drafting import settle
from riskmon_core.errors import InputError
from riskmon_core.frames import read_frames
from riskmon_core.numbers import parse_numbers, read_numbers
from riskmon_core.roles import read_roles
from riskmon_core.tables import open_table


@pytest.fixture
def both(saved):
    """The column x of two files, read under a schema."""

    def read(baseline, sample, *others):
        tables = [
            open_table(saved(baseline, "b.csv"), "b"),
            open_table(saved(sample, "s.csv"), "s"),
        ]
        settle(read_roles({"fields": [{"name": "x", "type": "double"}, *others]}), tables)
        return [read_numbers(table.column("x")).values.tolist() for table in tables]

    return read


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["13.56%", " 7 %", "(0.5%)", "0", "NA"], [0.1356, 0.07, -0.005, 0, np.nan]),
        (["13,56 %", "-7%"], [0.1356, -0.07]),
        (["$50,000", "-$1,200", "($3)", "$(4)", "$ -", "USD 12"], [50000, -1200, -3, -4, 0, 12]),
        (["1.234,50 €", "€ 7", "12 EUR", "3 €-"], [1234.5, 7, 12, -3]),
        (["\u20131.5", "- 2.5", "Rs. 3.5"], [-1.5, -2.5, 3.5]),
        (["₹1,00,000", "₹999.5"], [100000, 999.5]),
        ([" 36 months", "5 years", "1yrs 11mon", "2 Years and 1 Months"], [36, 60, 23, 25]),
        (["3 days 06:00:00", "-1 days +12:00:00", "1 day, 0:00:00"], [3.25, -0.5, 1]),
        (["06:00:00", "-36:00"], [0.25, -1.5]),
    ],
)
def test_numbers_with_units(column, cells, expected):
    numbers = read_numbers(column(*cells))
    np.testing.assert_array_equal(numbers.values, expected)
    assert numbers.n_unparsed == 0


def test_a_length_of_time_counts_in_days_however_it_is_saved(tmp_path):
    frame = pd.DataFrame({"id": 1, "x": pd.to_timedelta([*range(30), None], unit="h") * 6})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.csv", tmp_path / "a.parquet"):
        (read,) = read_frames({"the table": source})
        np.testing.assert_array_equal(read.x, [*np.arange(30) / 4, np.nan])


def test_word_codes_are_kept_apart_from_accidents(column):
    cells = ["1.5", "Exempt", ".B", "10+ years", "", "#DIV/0!", "Exempt", "20%-<30%"]
    numbers = read_numbers(column(*cells))
    codes = [None, "Exempt", ".B", "10+ years", None, None, "Exempt", "20%-<30%"]
    assert [None if pd.isna(code) else code for code in numbers.word_codes] == codes
    assert (numbers.values[0], np.isnan(numbers.values).sum(), numbers.n_unparsed) == (1.5, 7, 6)


def test_free_text_among_numbers_is_no_set_of_codes(column):
    words = [first + second for first in "bcdfghj" for second in "klmpqrs"]
    with pytest.raises(InputError, match="as numbers"):
        read_numbers(column(*range(100), *words))


@pytest.mark.parametrize(
    "other",
    [
        [],
        [{"name": "why", "type": "string"}],
        [{"name": "why", "role": "non_predictor"}],
        [{"name": "why", "type": "int", "dataClass": "categorical"}],
    ],
)
def test_a_column_that_is_not_read_as_numbers_decides_no_decimal_mark(both, other):
    content = 'x,why\n4.125,"3,7"\n5.250,"1,2"\n'
    assert both(content, content, *other) == [[4.125, 5.25]] * 2


def test_one_cell_decides_no_other_columns_decimal_mark(both):
    content = 'x,why\n4.125,"3,7"\n' + "4.125,\n" * 99
    assert both(content, content, {"name": "why"}) == [[4.125] * 100] * 2


@pytest.mark.parametrize(
    ("baseline", "sample", "expected"),
    [
        ("x;y\n1.234,5;1\n", "x;y\n1.400;1\n", [[1234.5], [1400]]),
        ('x,y\n"1,400",0.5\n', "x;y\n1.400;0,5\n", [[1400], [1400]]),
        ("x,y\n4.125,1\n", "x;y\n4,125;0,5\n", [[4.125], [4.125]]),
        ("x,y\n2 years,1\n", "x,y\n18 months,1\n", [[24], [18]]),
        ("x,y\n0.125,1\n", "x,y\n12.5%,1\n", [[0.125], [0.125]]),
    ],
)
def test_both_tables_are_read_alike(both, baseline, sample, expected):
    assert both(baseline, sample, {"name": "y"}) == expected


@pytest.mark.parametrize(
    ("baseline", "sample", "cause"),
    [
        ("x,y\n4.125,0.5\n", "x;y\n4.125;0,5\n", "disagree"),
        ("x,y\n4.125,0.5\n", 'x,y\n"4,125",0.5\n', "decimals or thousands"),
        ("x,y\n12.5,1\n", "x,y\n12.5%,1\n", "percent sign"),
        ("x,y\n$12,1\n", "x,y\n€12,1\n", "one currency"),
        ("x;y\n950;1\n1.400;1\n12;1\n700;1\n", "x;y\n1;1\n", "decimals or thousands"),
    ],
)
def test_tables_that_may_mean_different_numbers_are_refused(both, baseline, sample, cause):
    with pytest.raises(InputError, match=cause):
        both(baseline, sample, {"name": "y"})


@pytest.mark.parametrize(
    ("usual", "late", "expected"),
    [
        ("7", ["1.400", "2,5"], [7, 1400, 2.5]),
        ("1.400", ["2,5"], [1400, 2.5]),
        ("", ["2,5", "NA"], [np.nan, 2.5, np.nan]),
        ("0,5", ["1.400"], [0.5, 1400]),
        ("0.5", ["1,400"], [0.5, 1400]),
    ],
)
def test_what_shows_late_in_a_column_counts_in_every_batch(saved, usual, late, expected):
    table = open_table(saved("i;x\n" + "".join(f"1;{x}\n" for x in [usual] * 999 + late)), "t")
    batches = [parse_numbers(cells).values for (cells,) in table.batches(["x"], 400)]
    np.testing.assert_array_equal(np.concatenate(batches)[[0, *range(-len(late), 0)]], expected)
