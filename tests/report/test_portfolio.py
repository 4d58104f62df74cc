"""One page for many stored results."""

import copy
import json

import pytest

from tests.monitors.cases import command
from tests.report.pages import Page
from tests.report.results import SCRIPT, result_of
from tests.report.test_older_formats import stored


def named(result, name, last_day="2026-03-06"):
    result = copy.deepcopy(result)
    result["provenance"]["model_name"] = name
    return result | {"lastPredictionDate": last_day}


def drawn(folder, results):
    for name, result in results.items():
        (folder / f"{name}.json").write_text(json.dumps(result))
    out = folder / "portfolio.html"
    done = command("portfolio", folder, "--out", out)
    return Page(out.read_text(encoding="utf-8")) if done.exit_code == 0 else done


def some_models():
    return {
        "a": named(result_of("no labels yet"), "Cards", "2026-04-30"),
        "b": named(result_of("predicted classes"), "cards", "2026-03-31"),
        "c": result_of("demo"),
        "d": stored("demo") | {"lastPredictionDate": "2026-08-31"},
        "e": named(result_of("odd names"), SCRIPT),
        "f": stored("multiclass"),
    }


def test_a_row_for_each_model_with_its_latest_run_and_the_worst_first(tmp_path):
    page = drawn(tmp_path, some_models())
    assert len(page.rows("portfolio")) == 5 and "script" not in page.tags
    rows = {row[1].split()[0]: row for row in page.rows("portfolio")[1:]}
    status, model, measures, issues = rows["Synthetic"]
    assert status == "Fail" and "2 runs" in model
    assert f"AUC{result_of('demo')['auc']:.3f}({stored('demo')['auc']:.3f})" in measures
    assert "utilisation has drifted (persisting for 2 runs)" in issues
    # Its earlier run failed, and came later among the files.
    assert page.rows("portfolio")[-1] == rows["Cards"]
    assert "To 30 April 2026" in rows["Cards"][1] and "has drifted" not in rows["Cards"][3]
    assert "No verdict on" in rows["Cards"][3] and SCRIPT in page.text()


def test_runs_without_a_name_are_one_model_where_they_share_a_baseline(tmp_path):
    one = stored("multiclass")
    page = drawn(tmp_path, {"a": one, "b": one, "c": stored("regression")})
    assert sorted("2 runs" in row[1] for row in page.rows("portfolio")[1:]) == [False, True]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: {"format_version": 2, "findings": []}, "incomplete"),
        (lambda: [1], "no result of riskmon"),
        (lambda: stored("experiment"), "no findings"),
        (lambda: named(stored("regression"), "Cards"), "different tasks"),
    ],
)
def test_a_file_that_does_not_belong_is_named(tmp_path, other, cause):
    done = drawn(tmp_path, {"good": named(stored("multiclass"), "Cards"), "odd": other()})
    assert done.exit_code == 2 and cause in done.stderr and "odd.json" in done.stderr
