"""Follow docs/guide.md from top to bottom, and find in the reports what it says they show."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from monitors.cli import riskmon
from test_data import make_guide_tables
from tests.report.pages import Page
from tests.report.results import ROOT

BLOCKS = re.findall(r"```(\w*)\n(.*?)```", (ROOT / "docs/guide.md").read_text("utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("guide")


@pytest.fixture(scope="module", autouse=True)
def printed(folder):
    """What each command printed, by its line."""
    (_, making), *steps = BLOCKS
    assert making == "python -m test_data.make_guide_tables results/guide\ncd results/guide\n"
    make_guide_tables.main(folder)
    outputs = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for language, text in steps:
            if language == "sh":
                for line in text.replace("\\\n", "").splitlines():
                    done = CliRunner().invoke(riskmon, shlex.split(line)[1:])
                    assert done.exit_code == 0, done.output
                    outputs[line] = done
            elif language == "python":
                exec(text, {})
            elif text.startswith("# "):
                Path(text.split()[1]).write_text(text)
            elif language == "yaml":
                Path("cards.yaml").write_text(Path("cards.yaml").read_text() + text)
        yield outputs


def page(path):
    return Page(Path(f"{path}.html").read_text(encoding="utf-8"))


def result(path):
    return json.loads(Path(f"{path}.json").read_text(encoding="utf-8"))


def issues(path):
    return {issue["id"]: issue["status"] for issue in result(path)["issues"]}


def test_the_first_run_fails_for_two_issues():
    both = {"protected_class/sex": "fail", "column/utilisation": "fail"}
    assert issues("first") == issues("result") == issues("job-result") == both
    assert "no model file was given" in page("first").text("summary")
    for said in ("ExplanationsPass", "54.7% for sex=female against 76.5%", "from sector"):
        assert said in page("report").text("summary")
    assert page("again").html == page("report").html


def test_the_plan_dates_its_issues_and_accepts_one(printed):
    june = "results/cards/2026-06-30"
    assert issues(june) == {"column/utilisation": "fail", "column/income": "warn"}
    assert [issue["runs"] for issue in result(june)["issues"]] == [2, 2]
    assert (result(june)["status"], result(june)["status_before_acceptance"]) == ("warn", "fail")
    for said in ("utilisation has drifted", "June 2025", "estimated", "Model risk committee"):
        assert said in page(june).text("summary")
    assert "2026-05-31" in page(june).text("runs")
    (entry,) = (done.stdout for line, done in printed.items() if line.startswith("riskmon accept"))
    plan = yaml.safe_load(Path("cards.yaml").read_text())
    assert yaml.safe_load(entry) == plan["params"]["accepted"]
    assert all(name in page("portfolio").text() for name in ("Cards scorecard", "Loans"))


def test_the_grades_pass_and_the_unsecured_pool_fails():
    rating = page("results/rating/2026-09-28")
    assert "PD too low for grade A" in rating.text("summary")
    assert "Gains in the sample" in rating.text("scorecard")
    assert rating.rows("backtest", "All")[0][1] == "Pass"
    assert result("results/rating/2026-09-28")["challenger"]["auc_difference"]["high"] < 0
    (lgd,) = Path("results/lgd").glob("*.html")
    for said in ("a ratio of 1.39", "pool unsecured", "at stake"):
        assert said in page(lgd.with_suffix("")).text("summary")


def test_the_gap_by_sex_survives_the_control_and_the_explanations_pass():
    lending = "results/lending/2026-09-28"
    assert issues(lending) == {"protected_class/sex": "fail", "column/utilisation": "fail"}
    statuses = {finding["id"]: finding["status"] for finding in result(lending)["findings"]}
    assert statuses["bias/controlled_selection_rate_ratio/sex=female | sex=male"] == "fail"
    assert statuses["bias/selection_rate_ratio/race=black"] == "pass"
    assert "sector is a proxy" in page(lending).text("findings")
    assert result(lending)["reasons_status"] == "pass"
    assert result("results/explainers/2026-09-28")["robustness_status"] == "pass"


def test_no_better_model_is_found_and_a_fairer_one_has_a_cost():
    assert "up to 30 June 2025, so nothing later" in page("alternatives/cards/alternatives").text()
    assert result("alternatives/cards/alternatives")["performance"]["verdict"] == "none_found"
    (women,) = result("alternatives/lending/alternatives")["fairness"]
    assert (women["group"], women["verdict"]) == ("female", "none_found")
    assert women["auc_cost_on_curve"] > 0
    assert "from 0.78 to" in women["text"]
