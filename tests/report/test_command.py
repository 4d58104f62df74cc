import json
import os
from pathlib import Path
from unittest.mock import Mock

import pyarrow
import pytest
import yaml
from click.testing import CliRunner

import monitors.report
from monitors.cli import riskmon
from tests.report.pages import Page, page_of
from tests.report.results import DATA, experiment_config, pair, result_of


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(line):
    return CliRunner().invoke(riskmon, line.split())


def run_with(options):
    for name, frame in zip(("b.csv", "s.csv"), pair(), strict=True):
        frame.to_csv(name, index=False)
    return command(f"run --baseline b.csv --sample s.csv --label label --score score {options}")


# Windows PowerShell saves redirected output as UTF-16.
@pytest.mark.parametrize(
    ("kind", "encoding"), [("odd names", "utf-16"), ("experiment", "utf-8-sig")]
)
def test_a_saved_result_is_drawn(kind, encoding):
    Path("r.json").write_text(json.dumps(result_of(kind), ensure_ascii=False), encoding=encoding)
    assert command("report r.json --out r.html").exit_code == 0
    assert Path("r.html").read_text(encoding="utf-8") == page_of(kind).html


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: "a,b\n1,2\n", "as JSON"),
        (lambda: "[" * 100_000, "as JSON"),
        (lambda: "[1]", "no format_version"),
        (lambda: (DATA / "job.json").read_text(), "no format_version"),
        (lambda: '{"format_version": "1"}', "no format_version"),
        (lambda: '{"format_version": 1}', "neither findings nor stages"),
        (lambda: '{"format_version": 4}', "Upgrade riskmon"),
        (lambda: json.dumps(result_of("one row") | {"status": '"><b>'}), "At status"),
        (lambda: json.dumps(result_of("odd names") | {"status": "pass"}), "findings give fail"),
        (lambda: json.dumps(result_of("odd names") | {"findings": []}), "findings are not in it"),
        (lambda: json.dumps(result_of("odd names") | {"stability_status": "pass"}), "edited"),
        (lambda: json.dumps(result_of("experiment") | {"stages": {}}), "At stages"),
    ],
)
def test_anything_else_is_refused_and_the_old_report_stays(content, cause):
    Path("r.json").write_text(content())
    Path("r.html").write_text("old")
    done = command("report r.json --out r.html")
    assert done.exit_code == 2 and cause in done.stderr
    assert Path("r.html").read_text() == "old"


def test_a_report_never_replaces_an_input_or_the_result():
    Path("r").write_text("kept")
    refusals = [
        command("report r --out r"),
        run_with("--out r --report r"),
        run_with("--previous r --report r"),
    ]
    assert all(done.exit_code == 2 and "would overwrite" in done.stderr for done in refusals)
    assert Path("r").read_text() == "kept"


def test_the_report_is_written_before_fail_on_ends_the_run():
    done = run_with("--report r.html --fail-on fail")
    assert done.exit_code == 1 and json.loads(done.stdout)["status"] == "fail"
    assert "has drifted" in Path("r.html").read_text(encoding="utf-8")


def test_a_failure_to_draw_keeps_the_result(monkeypatch):
    monkeypatch.setattr(monitors.report, "render_report", lambda result: 1 / 0)
    assert run_with("--out r.json --report r.html").exit_code == 4
    assert json.loads(Path("r.json").read_bytes())["findings"] and not Path("r.html").exists()


@pytest.mark.parametrize("error", [MemoryError, pyarrow.ArrowMemoryError])
def test_running_out_of_memory_is_neither_a_broken_test_nor_bad_input(monkeypatch, error):
    monkeypatch.setattr("riskmon_core.tables.formats.read_csv", Mock(side_effect=error))
    done = run_with("--out r.json")
    assert done.exit_code == 4 and "Out of memory" in done.stderr and not Path("r.json").exists()


@pytest.mark.parametrize(
    "line",
    ["report r.json --out r.pdf", "report r.json --out r.docx", "portfolio r.json --out r.xlsx"],
)
def test_a_page_is_never_written_under_another_formats_name(line):
    Path("r.json").write_text(json.dumps(result_of("one row")))
    done = command(line)
    assert done.exit_code == 2 and "End it in .html" in done.stderr
    assert os.listdir() == ["r.json"]


def test_an_experiment_and_one_of_its_stages_are_drawn():
    config = experiment_config(".")
    config["dataset"]["test_file_path"] = "test.csv"
    Path("test.csv").write_bytes((DATA / "sample.csv").read_bytes())
    Path("c.yaml").write_text(yaml.safe_dump(config))
    assert command("experiment --config c.yaml --report test.csv").exit_code == 2
    assert not Path("results").exists()

    files = json.loads(command("experiment --config c.yaml --report e.html").stdout)["files"]
    command(f"report {files['experiment']} --out again.html")
    assert Path("again.html").read_bytes() == Path("e.html").read_bytes()
    command(f"report {files['treeshap_topkfeatures']} --out stage.html")
    summary = Page(Path("stage.html").read_text(encoding="utf-8")).text("summary")
    assert "TopKFeatures" in summary and "LocalGaussianNoise" not in summary
