import numpy as np
import pandas as pd
import pytest
from scipy import stats

import monitors
from monitors import InputError
from tests.monitors.cases import column_of, feature, finding, findings, loans, run, schema_for

FINE = "fine_stability_table"


def psi(p, q):
    p, q = np.array(p), np.array(q)
    return float(((q - p) * np.log(q / p)).sum())


def decile_psi(baseline, sample):
    edges = np.quantile(baseline, np.arange(1, 10) / 10, method="inverted_cdf")
    shares = [
        pd.cut(x, [-np.inf, *edges, np.inf]).value_counts() / len(x) for x in (baseline, sample)
    ]
    return psi(*shares)


def normal(seed, rows=5_000):
    return np.random.default_rng(seed).normal(size=rows)


def status(result, name="x"):
    return finding(result, subject=name, measure="psi")["status"]


def test_the_table_follows_the_formulas_with_weights_nulls_and_special_values():
    baseline = {
        "x": [1, 2, 3, 4, np.nan, -9],
        "w": [1, 1, 0.5, 1.5, 0.9, 0.6],
        "score": [0, 1, 1, 0, 1, 1],
    }
    sample = {"x": [1, 3, 4, np.nan, -9], "w": [1.0, 2, 2, 1, 2], "score": [1, 1, 0, 0, 0]}
    baseline = {name: values * 5 for name, values in baseline.items()}
    result = run(baseline, sample, x={"specialValues": [{"values": [-9, -8], "purpose": "none"}]})
    p, q = np.array([0.9, 0.6, 2, 2]) / 5.5, np.array([1, 2, 1, 4]) / 8
    assert column_of(result, "x", "bucket") == [
        "__MISSING__",
        "-9 -8 ",
        "(-inf, 2.5]",
        "(2.5, inf]",
    ]
    assert column_of(result, "x", "train_count") == [4.5, 3, 10, 10]
    assert column_of(result, "x", "train_mean_score") == [1, 1, 0.5, 0.25]
    assert result["x_CSI"] == pytest.approx(psi(p, q), abs=3e-6)
    assert feature(result, "x")["stability_chisq"] == pytest.approx(
        ((p - q) ** 2 / p).sum(), abs=3e-6
    )
    assert feature(result, "x")["stability_ks"] == pytest.approx(
        abs((p - q).cumsum()).max(), abs=1e-6
    )


def test_an_empty_bucket_counts_as_half_a_row():
    result = run({"x": ["a", "b"] * 50}, {"x": ["c", "d"] * 100})
    assert result["x_CSI"] == pytest.approx(
        psi([0.5, 0.5, 0.005, 0.005], [0.0025] * 2 + [0.5] * 2), abs=3e-6
    )
    assert status(result) == "fail"


def test_half_a_row_is_capped_by_the_other_sides_share():
    result = run({"x": ["a"] * 999 + ["rare"]}, {"x": ["a"] * 10})
    assert column_of(result, "x", "psi_calc")[1] == 0


def test_a_bucket_that_is_empty_on_both_sides_stays_null():
    result = run({"x": [1.0, 2, 3]}, x={"specialValues": [-1]})
    assert column_of(result, "x", "psi_calc") == [None, 0, 0]


def test_an_unseen_category_of_fifteen_percent_fails():
    result = run({"x": ["a", "b"] * 500}, {"x": ["a", "b"] * 425 + ["c"] * 150})
    assert result["x_CSI"] == pytest.approx(psi([0.5, 0.5, 0.0005], [0.425, 0.425, 0.15]), abs=3e-6)
    assert finding(result, measure="unseen_share")["value"] == 0.15
    assert status(result) == "fail"


def test_deciles_see_the_change_of_spread_that_two_buckets_miss():
    baseline, sample = normal(0), 5 * normal(1)
    result = run({"x": baseline}, {"x": sample})
    assert result["x_CSI"] < 0.01
    assert feature(result, "x")["fine_stability_index"] == pytest.approx(
        decile_psi(baseline, sample), abs=1e-6
    )
    assert status(result) == "fail"


def test_one_huge_value_does_not_hide_a_shift():
    baseline, sample = normal(0), np.append(normal(1) + 1, 999_999)
    found = finding(run({"x": baseline}, {"x": sample}), measure="psi")
    assert found["value"] == pytest.approx(decile_psi(baseline, sample), abs=1e-6)
    assert found["value"] > 0.8


def test_the_p_value_is_the_chi_square_test_of_the_fine_table():
    result = run({"x": normal(0)}, {"x": normal(1) + 0.05})
    table = [column_of(result, "x", key, FINE) for key in ("train_count", "eval_count")]
    tests = [stats.chi2_contingency(table, lambda_=form).pvalue for form in (1, 0)]
    assert feature(result, "x")["stability_p_value"] == pytest.approx(max(tests), abs=1e-6)


def test_a_median_at_the_maximum_hides_nothing():
    result = run({"x": [1.0] * 700 + [0] * 300}, {"x": [1.0] * 50 + [0] * 950})
    assert column_of(result, "x", "bucket", FINE) == ["0", "1"]
    assert finding(result, measure="psi")["value"] == pytest.approx(
        psi([0.7, 0.3], [0.05, 0.95]), abs=1e-6
    )


@pytest.mark.parametrize(("moved", "expected"), [(7, "pass"), (700, "fail"), (-700, "fail")])
def test_a_constant_feature_fails_when_it_moves(moved, expected):
    result = run({"x": [7] * 200}, {"x": [moved] * 200})
    assert column_of(result, "x", "bucket") == ["(-inf, inf]"]
    assert status(result) == expected


def test_where_a_null_stands_does_not_change_the_buckets():
    first, last = (
        run({"x": x}, {"x": [5.0] * 50}) for x in ([np.nan] + [5] * 49, [5] * 49 + [np.nan])
    )
    assert first["stability"] == last["stability"]


@pytest.mark.parametrize("share", [0.3, 0.5, 1])
def test_new_nulls_fail_and_the_other_columns_go_on(share):
    baseline, sample = loans(2_000), loans(2_000, 1)
    result = run(baseline, sample.assign(x=sample.x.mask(sample.index < share * 2_000)))
    assert column_of(result, "x", "eval_percent")[0] == share
    assert finding(result, subject="x", measure="missing_change")["status"] == "fail"
    assert (status(result), status(result, "years")) == ("fail", "pass")


def test_a_column_that_never_has_a_value_is_not_a_pass():
    assert (
        finding(run({"x": [np.nan] * 500}), check="stability", subject="x")["status"]
        == "not_assessed"
    )


@pytest.mark.parametrize(
    ("kind", "baseline", "sample", "labels"),
    [
        ("int", [1, 2, 10], ["1", "2.0", 10.0], ["1", "2", "10"]),
        ("string", [1.0, 2.0], ["1", "2"], ["1", "2"]),
        ("string", [True, False], ["TRUE", "false"], ["False", "True"]),
        ("boolean", [True, False], ["Y", "0"], ["False", "True"]),
        ("string", ["a", "b", 123], ["123", "b", " a"], ["123", "a", "b"]),
    ],
)
def test_spellings_of_one_category_are_no_drift(kind, baseline, sample, labels):
    result = run({"x": baseline}, {"x": sample}, x={"type": kind, "dataClass": "categorical"})
    assert (result["x_CSI"], column_of(result, "x", "bucket")) == (0, labels)


def test_integer_categories_keep_their_spelling_beside_a_null():
    result = run({"x": [1, 2, np.nan]}, x={"type": ["int", "null"], "dataClass": "categorical"})
    assert column_of(result, "x", "bucket") == ["__MISSING__", "1", "2"]


def test_an_integer_median_drops_its_half():
    assert column_of(run({"x": [2281, 2282]}), "x", "bucket")[0] == "(-inf, 2281.0]"
    assert column_of(run({"x": [0.25, 0.75]}, x={"type": "int"}), "x", "bucket")[0] == "(-inf, 0.5]"


def test_infinity_lands_in_the_end_bucket_and_is_counted():
    result = run({"x": [1.0, 2, 3, 4]}, {"x": [-np.inf, np.inf, np.inf, 3]})
    assert column_of(result, "x", "eval_count") == [1, 3]
    found = finding(result, measure="infinite_share")
    assert (found["status"], found["message"][:6]) == ("warn", "3 of 8")


def test_very_many_levels_are_pooled_and_raise_no_alarm():
    rng = np.random.default_rng(0)
    frames = [{"x": (rng.zipf(1.3, 200_000) % 100_000).astype(str)} for _ in range(2)]
    result = run(*frames)
    labels = column_of(result, "x", "bucket")
    assert len(labels) <= 1_000
    assert labels[-1] == "__OTHER__"
    assert "rare levels pooled" in finding(result, measure="psi")["message"]
    assert (status(result), finding(result, measure="unseen_share")["status"]) == ("pass", "pass")


@pytest.mark.parametrize("rows", [10, 3_000])
def test_an_identifier_marked_as_a_category_neither_leaks_nor_passes(rows):
    result = run({"x": [f"person{i}" for i in range(rows)]})
    assert "person" not in str(result)
    assert finding(result, check="stability", subject="x")["status"] == "not_assessed"


def test_chance_in_a_hundred_rows_is_not_a_finding():
    columns = [f"x{i}" for i in range(40)]
    result = run(
        *({c: normal([rows, i], rows) for i, c in enumerate(columns)} for rows in (5_000, 100))
    )
    assert sum(found["value"] > 0.1 for found in findings(result, measure="psi")) > 5
    assert not findings(result, status="fail") + findings(result, status="warn")
    assert result["status"] == "inconclusive"


def test_n_groups_and_group_cuts_choose_the_buckets():
    frame = {"a": np.arange(1.0, 9), "b": np.arange(1.0, 9), "c": list("xxxxyyzw")}
    result = run(frame, params={"n_groups": {"a": 4, "c": 3}, "group_cuts": {"b": [1, 6]}})
    assert column_of(result, "a", "train_count") == [2, 2, 2, 2]
    assert column_of(result, "b", "bucket") == ["(-inf, 1.0]", "(1.0, 6.0]", "(6.0, inf]"]
    assert column_of(result, "c", "bucket") == ["x", "y", "__OTHER__"]


def test_only_predictors_that_are_drift_candidates_are_tested():
    result = run(loans(50), years={"driftCandidate": False})
    assert list(result["stability"][0]["values"]) == ["region", "x", "score"]


def test_a_baseline_without_scores_still_tests_the_predictors():
    frame = loans(300)

    result = monitors.run(
        frame.drop(columns=["score", "label", "p", "sex"]), frame, schema_for(frame)
    )
    assert result["x_CSI"] == 0
    assert finding(result, check="stability", subject="score")["status"] == "not_assessed"


def test_rows_without_weight_are_left_out_and_counted():
    frame = {"x": ["a", "b", "zero", "none"], "w": [1, 3, 0, np.nan]}
    result = run(frame)
    assert column_of(result, "x", "bucket") == ["a", "b"]
    assert [row["rows"] for row in result["rows_left_out"]] == [1, 1]


@pytest.mark.parametrize(("weights", "cause"), [([1, -1], "negative"), ([0, np.nan], "above zero")])
def test_unusable_weights_are_refused(weights, cause):
    with pytest.raises(InputError, match=cause):
        run({"x": [1, 2], "w": weights})


def test_large_weights_bring_no_more_certainty():
    baseline, sample = loans(300), loans(60, 1)
    plain, weighted = run(baseline, sample), run(baseline.assign(w=1e6), sample.assign(w=1e6))
    assert [found["message"] for found in weighted["findings"]] == [
        found["message"] for found in plain["findings"]
    ]


def test_a_level_in_a_new_spelling_is_new_and_the_cause_is_named():
    result = run({"x": ["north", "south"] * 50}, {"x": ["North", "south", "west", "north"] * 25})
    found = finding(result, measure="respelt_share")
    assert (found["status"], found["value"]) == ("warn", 0.25)
    assert "such as north" in found["message"]


@pytest.mark.parametrize("data_class", ["numerical", "categorical"])
@pytest.mark.parametrize("values", [[3.99, 4.49, -999.9, 7.9], np.arange(30) / 7])
def test_the_last_bits_of_a_float_are_no_drift(data_class, values):
    exact = np.repeat(values, 50)
    declared = {"dataClass": data_class, "specialValues": [-999.9]}
    rounded = exact.astype(np.float32) if len(values) == 4 else [float(f"{v:.15g}") for v in exact]
    for sides in ((exact, rounded), (rounded, exact)):
        result = run(*({"x": side} for side in sides), x=declared)
        assert (result["x_CSI"], finding(result, measure="psi")["value"]) == (0, 0)
        assert result["data_quality_status"] == "pass"


def test_bands_declared_as_numbers_are_refused():
    with pytest.raises(InputError, match="as numbers"):
        run({"x": pd.cut(np.arange(9), 3)}, x={"dataClass": "numerical"})
