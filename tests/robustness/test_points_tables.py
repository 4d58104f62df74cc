"""Points tables as people type them, and what their exporters leave out."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import monitors
from benchmarks.formats import our_scores
from riskmon_core.errors import InputError
from robustness import explain
from robustness.models import load_model
from robustness.models.points.bins import read_range
from tests.robustness.exported import FOLDER, ROWS, TYPED, altered


def by_masks(rows):
    age, income, enquiries, ratio = rows.age, rows.income, rows.enquiries, rows["debt ratio"]
    return (
        500
        + np.select([age.isna(), age < 25, age < 35, age < 60], [-5, -20, 0, 15], 25)
        + np.select([income <= 20, income <= 45.5], [-30, 0], 12)
        + np.select([enquiries == -9, enquiries == 0, enquiries < 3], [-8, 20, 5], -15)
        + np.select([rows.home.isin(["own", "with parents"]), rows.home == "rent"], [18, -10], 2)
        + np.select([ratio < 0.25, ratio < 0.5], [30, 0], -35)
    )


def test_a_typed_table_gives_the_same_points_from_csv_and_excel(tmp_path):
    edges = {
        "age": [24, 25, 34.5, 60],
        "income": [20, 45.5, 45.6, 0],
        "debt ratio": [0, 0.25, 0.5, 9],
    }
    rows = pd.concat([ROWS, ROWS[:4].assign(**edges)], ignore_index=True)
    sheet = pd.read_csv(TYPED, skiprows=1, keep_default_na=False)
    sheet.to_excel(tmp_path / "card.xlsx", startrow=2, index=False)
    sheet.assign(Points=sheet.Points * 1.0).to_csv(tmp_path / "card.csv", sep=";", decimal=",")

    for path in (TYPED, tmp_path / "card.xlsx", tmp_path / "card.csv"):
        np.testing.assert_array_equal(our_scores(load_model(path), rows)[:, 0], by_masks(rows))


def test_a_characteristic_may_be_typed_in_two_letter_cases(tmp_path):
    (path := tmp_path / "card.csv").write_text("Variable,Bin,Points\nage,< 30,1\nAge,30+,5\n")

    rows = pd.DataFrame({"age": [20, 40]})
    assert our_scores(load_model(path), rows)[:, 0].tolist() == [1, 5]


def test_a_value_is_the_characteristics_points_less_their_mean():
    found = explain(TYPED, ROWS[:5], ROWS)

    points = np.select(
        [ROWS.enquiries == -9, ROWS.enquiries == 0, ROWS.enquiries < 3], [-8, 20, 5], -15
    )
    assert found.path == "additive"
    np.testing.assert_allclose(found.values[:, 2], points[:5] - points.mean(), atol=1e-9)


@pytest.mark.parametrize(
    ("spelt", "expected"),
    [
        ("[1,000, 2,500)", (1000, 2500, True, False)),
        ("[0,100]", (0, 100, True, True)),
        ("low -< 25", (-np.inf, 25, True, False)),
        ("-5 to -1", (-5, -1, True, True)),
        ("$10,000 or more", (10_000, np.inf, True, True)),
        ("over 1.5%", (0.015, np.inf, False, True)),
        ("> 5 and <= 9", (5, 9, False, True)),
        ("age < 30", (-np.inf, 30, True, False)),
        ("0,1 - 0,2", (0.1, 0.2, True, True)),
        ("25-50%", (0.25, 0.5, True, True)),
        ("< 10 000", (-np.inf, 10_000, True, False)),
        ("1,2", None),
    ],
)
def test_ranges_as_they_are_typed(spelt, expected):
    assert (read_range(spelt) or [])[:4] == (expected or [])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("35 to 59", "36 to 59", r"row 4 \(Age, '25 . 34'\) and row 5 .* leave a gap"),
        ("35 to 59", "34 to 59", "'34 to 59'.* overlap"),
        ("<= 20", "< 20", "'< 20'.* leave a gap"),
        (",Rent,", ",Own,", "'Own'.* overlap"),
        ("35 to 59", "59 to 35", "ends before it starts"),
        ("60+,25", "60+,", "row 6 .* no number of points"),
        ("No record: -9", "No record", "'No record'.* neither a range nor a number"),
        ("No record: -9", '"No record: 998,999"', "list values with spaces"),
        ("Attribute", "Thing", "no column 'bin'"),
        (",Missing,-5\n", "", "no bin for a missing value of 'Age'"),
        (",All others,2\n", ",Missing,2\n", "no bin for some values of 'Home'"),
    ],
)  # fmt: skip
def test_a_fault_is_refused_with_its_row(old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        our_scores(load_model(altered(TYPED.name, tmp_path, old, new)), ROWS)


def card_of(folder, bins, header="Variable name;Bin range;Score points"):
    """Each bin's points are its place, from 1."""
    rows = [f"x;{spelt};{at}" for at, spelt in enumerate([*bins, "Other"], 1)]
    (path := folder / "card.csv").write_text("\n".join([header, *rows]))
    return load_model(path)


@pytest.mark.parametrize(
    ("bins", "cells", "points"),
    [
        (["1,2", "3"], [1, 2, 3, 4], [1, 1, 2, 3]),
        (["own or rent", "a/b", "b"], ["rent", "a", "a/b", "b", "c"], [1, 2, 2, 3, 4]),
        (["own", "N/A"], ["own", None], [1, 2]),
        (["own", "Missing/Unknown"], ["unknown", None], [2, 2]),
        (["Missing or <25", "25+"], [1, None, 30], [1, 1, 2]),
        (["Yes"], [True, False], [1, 2]),
        (["=0", ">0"], [0, 1], [1, 2]),
        (["<0,5", "0,5-1,5", ">1,5"], [0.4, 1, 2], [1, 2, 3]),
        (["<25 years", "25+ years"], [20, 30], "only words"),
        (["<10.000", ">=10.000"], [500], "thousands or decimals"),
    ],
)
def test_a_bin_that_is_not_understood_never_sends_its_rows_to_other(bins, cells, points, tmp_path):
    rows = pd.DataFrame({"x": cells})
    if isinstance(points, str):
        with pytest.raises(InputError, match=points):
            our_scores(card_of(tmp_path, bins), rows)
    else:
        assert our_scores(card_of(tmp_path, bins), rows)[:, 0].tolist() == points


def test_a_code_is_special_even_next_to_a_range(tmp_path):
    card = card_of(tmp_path, ["-1", "0", "1-98", "No record: 99"], "Attribute;Range;Pts")
    assert card.special_values == {0: [-1, 99]}


def test_base_points_among_the_titles_and_unclear_thousands_are_refused(tmp_path):
    with pytest.raises(InputError, match="above its header"):
        card_of(tmp_path, ["<25"], "Base points;;500\nCharacteristic;Bin;Points")
    rows = [["Base score: 500"], ["Characteristic", "Bin", "Points"], ["x", "Other", 1]]
    pd.DataFrame(rows).to_excel(tmp_path / "card.xlsx", header=False, index=False)
    with pytest.raises(InputError, match="above its header"):
        load_model(tmp_path / "card.xlsx")
    with pytest.raises(InputError, match="two ways"):
        card_of(tmp_path, ["<0,5", "0,5 - 1,250"])


def test_a_special_value_is_no_number_to_draw_around():
    assert load_model(TYPED).special_values == {0: [], 1: [], 2: [-9], 3: [], 4: []}
    assert explain(TYPED, ROWS[:1], ROWS, "TabularLIME", num_samples=500).values.any()


def message_of(card, scores):
    table = ROWS.assign(score=scores, bad=(scores < np.median(scores)) * 1)
    params = {"robustness": {"sample_size": 4}}
    result = monitors.run(
        table, table, label="bad", score="score", model=card, params=params, workers=1
    )
    return next(one for one in result["findings"] if "mismatch_share" in one["id"])["message"]


def test_the_finding_names_rounded_edges_but_not_for_other_points(tmp_path):
    scores = np.ravel(json.loads((FOLDER / "optbinning.csv.json").read_text()))
    card = pd.read_csv(FOLDER / "optbinning.csv")
    rounded = card.Bin.map(lambda cell: re.sub(r"\d+\.\d+", lambda x: f"{float(x[0]):.2f}", cell))
    card.assign(Bin=rounded).to_csv(tmp_path / "rounded.csv")
    card.assign(Bin=rounded, Points=card.Points + 3 * (card.index == 1)).to_csv(
        tmp_path / "other.csv"
    )

    assert "edges are rounded" in message_of(tmp_path / "rounded.csv", scores)
    assert "edges are rounded" not in message_of(tmp_path / "other.csv", scores)


def test_special_codes_are_used_once_written_in(tmp_path):
    coded = altered("optbinning.csv", tmp_path, "enquiries,Special", "enquiries,Special: -9")
    points = pd.read_csv(coded).query("Variable == 'enquiries'").Points.to_numpy()
    scores = np.ravel(json.loads((FOLDER / "optbinning.csv.json").read_text()))
    scores += (ROWS.enquiries == -9) * (points[-2] - points[0])

    np.testing.assert_allclose(our_scores(load_model(coded), ROWS)[:, 0], scores)
    with pytest.raises(InputError, match=r"'no_record'.* does not say which values"):
        load_model(altered("optbinning.csv", tmp_path, "enquiries,Special", "enquiries,no_record"))
