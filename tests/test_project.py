"""Rules that hold for the whole tree."""

import ast
import re
from pathlib import Path

import pytest
import yaml

from monitors.findings.limits import RULES
from monitors.params import Params

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imported(package):
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")[0]


def test_imports_run_one_way():
    assert "riskmon_core" in set(imported("robustness"))
    assert "monitors" not in set(imported("robustness"))
    assert not {"monitors", "robustness"} & set(imported("riskmon_core"))


def test_every_measure_and_parameter_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in (*RULES, *Params.model_fields) if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings
            ]


def test_the_examples_of_the_parameters_and_the_api_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    blocks = dict(
        re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/running.md").read_text(), re.DOTALL)
    )
    assert Params.model_validate(yaml.safe_load(blocks["yaml"])).robustness.sample_size == 500
    exec(blocks["python"], {})
    assert capsys.readouterr().out.startswith("fail utilisation")
