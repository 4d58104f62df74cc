"""Results as releases 0.1.0 and 0.2.0 stored them. The files are never written again."""

import json
import lzma

import pytest

import monitors
from monitors.result.reading import read_result
from tests.report.pages import page_for
from tests.report.results import DATA, ROOT, result_of


def stored(name, version=1):
    return json.loads(
        lzma.decompress((ROOT / f"tests/report/format_{version}/{name}.json.xz").read_bytes())
    )


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all_of, new, old))
    return new == old


@pytest.mark.parametrize(
    ("name", "version"),
    [("demo", 1), ("multiclass", 1), ("regression", 1), ("demo", 2), ("history", 2)],
)
def test_a_monitors_result_opens_whole(name, version):
    old = stored(name, version)
    new = read_result(old)
    assert old == stored(name, version)
    assert holds_all_of(new.stored(), old | {"format_version": 3})
    assert len({finding.id for finding in new.findings}) == len(old["findings"])
    text = page_for(old).text()
    assert all(f["message"] in text for f in old["findings"] if f["status"] in ("fail", "warn"))


def test_a_failure_that_version_2_lowered_says_so():
    findings = read_result(stored("history", 2)).findings
    lowered = {f.id: f.rule for f in findings if f.status != f.status_by_limits}
    assert lowered["data_quality/missing_change/income"] == "ended"
    assert lowered["performance/observed_over_expected/calibration"] is None
    assert "stability/psi/debt" not in lowered


def test_old_findings_get_the_ids_that_a_new_run_gives():
    measures = ("psi", "selection_rate_ratio", "fpr_ratio", "proxy_strength", "faithfulness")
    measures += ("group_instability_gap", "missing_change", "auc", "reason_survival")
    old = read_result(stored("demo")).findings
    asked = {f.id for f in old if f.measure in measures and " & " not in f.id}
    # Where no predictor is a proxy, the strongest is listed, and that is chance.
    asked -= {f.id for f in old if f.measure == "proxy_strength" and f.status == "pass"}
    assert len(asked) > 15
    assert asked <= {finding["id"] for finding in result_of("demo")["findings"]}


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_result_has_issues_and_serves_as_the_previous_one(version):
    old = stored("demo", version)
    assert ". utilisation has drifted" in page_for(old).text("summary")
    assert ". Selection rates differ by sex" in page_for(old).text("summary")
    tables = DATA / "baseline.csv", DATA / "sample.csv"
    params = old["provenance"]["parameters"] | {"robustness": False}
    params.pop("model_file", None)
    old["provenance"]["sample"]["sha256"], old["lastPredictionDate"] = "another", "2026-09-02"
    result = monitors.run(*tables, DATA / "schema.avsc", params=params, previous=old)
    assert [issue["state"] for issue in result["issues"]] == ["persisting"] * 2


@pytest.mark.parametrize(
    ("measure", "subject", "message", "topic"),
    [
        (
            "left_out_share",
            "w",
            "9 of 90 rows have no w and are left out of every test;",
            "w/sample",
        ),
        ("left_out_share", "y", "9 of 90 rows have no y and are left out of bias;", "y/bias"),
        ("segment_excess_error", "sector=a=b", "", "sector"),
    ],
)
def test_ids_that_version_1_held_in_its_words_are_todays(measure, subject, message, topic):
    old = stored("demo")
    old["findings"][0] |= {"measure": measure, "subject": subject, "message": message}
    assert read_result(old).findings[0].id.endswith(f"/{measure}/{topic}")


def test_an_experiment_opens_whole():
    old = stored("experiment")
    assert holds_all_of(read_result(old).stored(), old)
    assert "TreeSHAP" in page_for(old).text()
    for stage in read_result(old).stages.values():
        assert stage.explainer_label == stage.explainer.name.lower()
