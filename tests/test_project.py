"""Rules that hold for the whole tree."""

import ast
import graphlib
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from itertools import takewhile
from operator import eq
from pathlib import Path

import pytest
import yaml

from monitors.checks import CRITERIA
from monitors.params import Params

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


PACKAGES = ("monitors", "robustness", "riskmon_core")


def our_imports():
    """Pairs of dotted paths: a module, and one of ours that it imports, even in a function."""
    for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        module = file.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text())):
            names = [
                alias.name for alias in getattr(node, "names", ()) if isinstance(alias, ast.alias)
            ]
            if isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{name}" for name in names]
            for path in (tuple(name.split(".")) for name in names):
                if path[0] in (*PACKAGES, "schemas"):
                    yield module, path


def test_imports_run_one_way_between_packages_and_inside_them():
    needs = defaultdict(set)
    for module, imported in our_imports():
        depth = 1 + len(list(takewhile(bool, map(eq, module, imported))))
        needs[module[:depth]].add(imported[:depth])
    graphlib.TopologicalSorter(needs).prepare()
    assert needs[("monitors",)] == {("robustness",), ("riskmon_core",)}
    assert needs[("robustness",)] == {("riskmon_core",)}
    assert ("monitors", "data") in needs[("monitors", "checks")]


def test_the_statistics_import_nothing_else_of_ours():
    stats = ("monitors", "stats")
    assert {imported[:2] for module, imported in our_imports() if module[:2] == stats} == {stats}


def test_no_two_classes_have_one_name():
    sources = (file.read_text() for package in PACKAGES for file in (ROOT / package).rglob("*.py"))
    names = Counter(re.findall(r"^class (\w+)", "".join(sources), re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []


def test_a_users_own_schemas_module_does_no_harm(tmp_path):
    (tmp_path / "schemas.py").write_text("")
    script = "import monitors, robustness; monitors.run; robustness.explain"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_every_measure_and_parameter_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in (*CRITERIA, *Params.model_fields) if f"`{name}`" not in text] == []


def test_the_manual_stays_short():
    words = {page.name: len(page.read_text("utf-8").split()) for page in ROOT.glob("docs/*.md")}
    assert words["guide.md"] <= 6_000
    assert sum(words.values()) < 30_000


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_examples_of_the_parameters_and_the_api_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    blocks = dict(
        re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/running.md").read_text(), re.DOTALL)
    )
    assert Params.model_validate(yaml.safe_load(blocks["yaml"])).robustness.sample_size == 500
    exec(blocks["python"], {})
    assert capsys.readouterr().out.startswith("fail utilisation")


def test_the_check_in_the_docs_needs_one_folder_and_one_line(tmp_path):
    checks = shutil.copytree(ROOT / "monitors", tmp_path / "monitors") / "checks"
    page = (ROOT / "docs/architecture.md").read_text()
    (checks / "certainty").mkdir()
    (checks / "certainty/__init__.py").write_text(
        re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    )
    (checks / "certainty/section.html").write_text(re.search(r"`({{.*?}})`", page)[1])
    listing = checks / "__init__.py"
    listing.write_text(listing.read_text().replace('"proxy",', '"proxy",\n"certainty",'))
    script = """
import monitors, pandas
from monitors.result.json_schemas import json_schemas
from monitors.report import render_report
days = pandas.date_range("2025-01-01", "2025-06-30").repeat(10)
rows = pandas.DataFrame({"day": days, "product": ["card", "loan"] * 905, "p": 0.3})
late = rows.assign(p=rows.p.mask((days.month == 6) & (rows["product"] == "card"), 1))
result = monitors.run(rows, late, score="p", date="day", params={"segments": ["product"]})
since = {f["id"]: f["since"] for f in result["findings"] if f["check"] == "certainty"}
assert since == {
    "certainty/certain_share/score": "2025-06-01",
    "certainty/certain_share/score @ product=card": "2025-06-01",
}
assert result["certainty_status"] == "fail"
assert "certainty_status" in json_schemas()["result.schema.json"]["properties"]
assert "50% of the probabilities" in render_report(result).split('<section id="certainty"')[1]
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
