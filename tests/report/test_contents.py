import json
import re

import matplotlib
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import robustness
from monitors.report import render_report
from tests.report.pages import page_for, page_of
from tests.report.results import (
    DATA,
    KINDS,
    MONITOR_RUNS,
    ODD_GROUPS,
    experiment_config,
    pair,
    result_of,
    run,
    table,
)


def share_in(cell):
    return pytest.approx(float(cell.removesuffix("%")) / 100, abs=0.002)


@pytest.mark.parametrize("kind", KINDS)
def test_no_python_value_shows_through(kind):
    page = page_of(kind)
    assert not re.findall(
        r"\b(?:None\b(?! were| of)|inf%|nan%|Undefined|__MISSING__\b)", page.text()
    )
    assert "compliant" not in page.text().lower()
    assert "script" not in page.tags


@pytest.mark.parametrize("kind", MONITOR_RUNS)
def test_every_finding_is_in_the_report(kind):
    page = page_of(kind)
    text = page.text()
    for finding in result_of(kind)["findings"]:
        if finding["measure"] == "psi" and finding["status"] == "pass":
            assert any(row[0].startswith(finding["subject"]) for row in page.rows("stability"))
        elif finding["n"] >= 5:
            assert finding["message"] in text


def test_the_demos_first_page_has_two_issues_and_no_pair_of_groups():
    text = page_of("demo").text("summary")
    assert re.findall(r"Fail(\d)\. (\w+)", text) == [("1", "Selection"), ("2", "utilisation")]
    assert "54.7% for sex=female against 76.5%" in text and " & " not in text


def test_a_crowded_first_page_has_each_protected_class_and_counts_the_rest():
    result, text = result_of("crowded"), page_of("crowded").text("summary")
    for name in ("sex", "race", "age"):
        assert f"Selection rates differ by {name}" in text
    assert f"of {len(result['issues'])}, all in section 1" in text
    sample = table(2500, 3, list("abcdefghijkl"), ODD_GROUPS)
    n_labelled = (sample.date <= "2026-03-04").sum()
    assert f"{n_labelled:,} rows with a score and a usable label, from 1 March 2026 to 4" in text


@pytest.mark.parametrize(
    ("kind", "section", "sentence"),
    [
        ("broken test", "summary", "1 test broke"),
        ("broken test", "performance", "broke with ZeroDivisionError"),
        ("no labels yet", "performance", "Not assessed"),
        ("no label column", "performance", "Not assessed"),
        ("no dates or groups", "bias", "no protected class"),
        ("no dates or groups", "robustness", "no model file"),
        ("no dates or groups", "summary", "no verdict on fairness and explanations"),
        ("predicted classes", "performance", "need probabilities"),
        ("regression", "diagnostics", "Durbin-Watson"),
        ("every metric", "summary", "No row had a changed neighbour"),
    ],
)
def test_the_report_says_what_is_particular_to_a_run(kind, section, sentence):
    assert sentence in page_of(kind).text(section)


def test_the_demos_figures_are_those_of_its_rows():
    page, sample = page_of("demo"), pd.read_csv(DATA / "sample.csv")
    ((_, _, auc, _),) = page.rows("performance", "AUC")
    assert auc == f"{roc_auc_score(sample.defaulted, sample.probability):.3f}"

    missed = ((sample.defaulted == 1) & (sample.prediction == 0)).mean()
    assert missed == share_in(next(r for r in page.rows("performance", "1") if len(r) == 3)[1])

    women = sample[sample.sex == "female"]
    sound, defaulted = women[women.defaulted == 0], women[women.defaulted == 1]
    expected = [women.prediction == 0, sound.prediction == 1, defaulted.prediction == 0]
    for (_, n, rate, *_), hits in zip(page.rows("bias", "female"), expected, strict=True):
        assert n == f"{len(hits):,}" and hits.mean() == share_in(rate)

    ((_, _, _, _, count, share, _),) = page.rows("buckets", "retail")
    is_retail = sample.sector == "retail"
    assert int(count) == is_retail.sum() and is_retail.mean() == share_in(share)


def test_the_worst_column_comes_first():
    indices = [float(row[2]) for row in page_of("demo").rows("stability")[1:] if "Pass" in row[1]]
    assert page_of("demo").rows("stability")[1][:2] == ["utilisation", "Fail"]
    assert len(indices) > 10 and indices == sorted(indices, reverse=True)


def test_each_class_has_scikit_learns_precision_and_recall():
    sample = pair(classes=4)[1]
    for name in sorted(set(sample.label)):
        row = page_of("4 classes").rows("performance", name)[-1]
        for cell, measure in zip(row[2:4], (precision_score, recall_score), strict=True):
            assert measure(sample.label == name, sample.score == name) == share_in(cell)


def test_an_abridged_bucket_table_still_adds_up():
    rows = [row for row in page_of("many levels").rows("buckets") if len(row) == 7]
    levels = [row for row in rows if re.fullmatch(r"b\d+|36 more levels", row[0])]
    assert len(levels) == 25
    assert sum(int(row[4].replace(",", "")) for row in levels) == 3000


def test_provenance_has_the_hashes_versions_parameters_and_limits():
    about, page = result_of("demo")["provenance"], page_of("demo")
    for part in ("baseline", "sample", "model"):
        assert about[part]["sha256"] in page.text("provenance")
    assert f"catboost {about['versions']['catboost']}" in page.text("provenance")
    assert page.rows("provenance", "expected_auc") == [["expected_auc", "0.8"]]
    assert page.rows("provenance", "psi")[0][2:] == ["above 0.1", "above 0.2"]


def test_a_tiny_group_is_withheld():
    baseline, sample = pair()
    sample.loc[0, ["group", "date"]] = "alone", "2026-03-20"
    result = run(baseline, sample)
    page = page_for(result)
    assert "group=alone" not in page.text()
    assert {tuple(row[1:3]) for row in page.rows("bias", "alone")} == {
        ("<5", "Withheld: too few rows")
    }


def test_a_sample_of_one_row_shows_no_bucket_and_no_figure():
    page = page_of("one row")
    assert not page.rows("stability") and "100.0%" not in page.text() and "img" not in page.tags


def test_no_identifier_is_in_the_demos_report():
    identifiers = pd.read_csv(DATA / "sample.csv").application_id.astype(str)
    assert not set(identifiers) & set(re.findall(r"\d+", page_of("demo").text()))


def test_the_least_stable_rows_are_the_worst_in_each_metrics_direction():
    metrics = result_of("experiment")["stages"]["treeshap_localgaussiannoise"]["metrics"]
    rows = page_of("experiment").rows("stability", "TreeSHAP under LocalGaussianNoise")
    for row, metric, worst in ((0, "AttributionChange", max), (1, "RankBiasedOverlap", min)):
        expected = worst(metrics[f"{metric}_with_ids"], key=lambda row: row[metric])
        assert rows[row][1] == f"{expected['instance_id']} {expected[metric]:.3f}"


def test_a_plug_ins_metrics_are_shown_under_their_own_names():
    result = json.loads(json.dumps(result_of("experiment")).replace("RankBiasedOverlap", "Mine"))
    result["stages"]["treeshap_topkfeatures"]["metrics"]["Sparsity_share"] = 0.125
    page = page_for(result)
    assert "Mine: the rows farthest from the median" in page.text("stability")
    assert page.rows("audits", "Sparsity_share")[0][1:] == ["TreeSHAP", "TopKFeatures", "0.125"]


def test_the_size_does_not_grow_with_the_rows(tmp_path):
    assert len(page_of("demo").html.encode()) < 2e6
    few, many = (len(render_report(run(table(n, 1), table(n, 2)))) for n in (2_000, 100_000))
    assert many < 1.15 * few
    config = experiment_config(tmp_path, sample_size=1000, sample_group="ALL")
    assert len(render_report(robustness.run_experiment(config))) < 1.2 * len(
        page_of("experiment").html
    )


def test_a_saved_result_gives_the_same_report_whatever_the_users_matplotlib_settings():
    saved = json.loads(json.dumps(result_of("regression")))
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red"}):
        assert render_report(saved) == page_of("regression").html
        assert matplotlib.rcParams["axes.facecolor"] == "red"
    assert saved == result_of("regression")
