import base64
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

from tests.report.pages import page_of
from tests.report.results import KINDS, MONITOR_RUNS, ODD_NAMES, SCRIPT, result_of
from tests.report.test_portfolio import drawn, some_models

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chrome"))), None)
pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="no Chromium on the PATH"
)
A4_TEXT_WIDTH, A4_TEXT_HEIGHT = 680, 1001
# What pokes out of the page, or holds text that is wider than itself.
OVERFLOWING = """() => [...document.querySelectorAll('body *:not(svg, svg *)')].filter(node =>
    node.getBoundingClientRect().right > document.body.getBoundingClientRect().right + 1 ||
    (node.clientWidth && !node.querySelector('svg') && node.scrollWidth > node.clientWidth + 1)
).map(node => node.outerHTML.slice(0, 120))"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails on any complaint, dialog or request."""
    tab, events = browser.new_page(viewport={"width": 1280, "height": 800}), []
    tab.set_default_timeout(180_000)
    file = tmp_path / "report.html"
    for event in ("console", "pageerror", "requestfailed"):
        tab.on(event, lambda what: events.append(what))
    tab.on("dialog", lambda dialog: (events.append(dialog), dialog.dismiss()))
    own_addresses = (file.as_uri(), "data:")
    tab.on("request", lambda asked: asked.url.startswith(own_addresses) or events.append(asked))

    def opened(kind):
        html = drawn(tmp_path, some_models()).html if kind == "portfolio" else page_of(kind).html
        file.write_text(html, encoding="utf-8")
        tab.goto(file.as_uri())
        return tab

    yield opened
    tab.close()
    assert not events


@pytest.mark.parametrize("kind", [*KINDS, "portfolio"])
def test_every_chart_is_drawn_and_nothing_is_cut_off(show, kind):
    tab = show(kind)
    for address, width in tab.evaluate("[...document.images].map(i => [i.src, i.naturalWidth])"):
        chart = ElementTree.fromstring(base64.b64decode(address.partition(",")[2]))
        data_lines = [
            path
            for path in chart.iterfind(".//{*}path")
            if "stroke: #1f3a5f" in path.get("style", "") and path.get("d")
        ]
        assert width > 0 and data_lines
    links = tab.evaluate("[...document.links].map(link => link.getAttribute('href'))")
    assert all(tab.locator(link).count() == 1 for link in set(links))
    assert tab.evaluate(OVERFLOWING) == []
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    assert tab.evaluate(OVERFLOWING) == []
    if kind in MONITOR_RUNS:
        assert tab.locator(".summary").bounding_box()["height"] <= A4_TEXT_HEIGHT


@pytest.mark.parametrize(
    ("kind", "section", "n_charts"),
    [
        ("demo", "performance", 2),
        ("no dates or groups", "performance", 2),
        ("experiment", "stability", 4),
    ],
)
def test_no_chart_is_missing(show, kind, section, n_charts):
    assert show(kind).locator(f"#{section} img").count() == n_charts


@pytest.mark.parametrize("kind", ["odd names", "every metric"])
def test_markup_formulas_and_other_scripts_in_names_show_as_text(show, kind):
    tab = show(kind)
    shown = tab.inner_text("body")
    assert all(name in shown for name in ODD_NAMES)
    assert tab.get_by_text(SCRIPT, exact=True).first.is_visible()
    assert tab.locator("script, img[src=x]").count() == 0


@pytest.mark.parametrize("kind", ["demo", "broken test", "no labels yet"])
def test_the_printed_first_page_has_the_status_and_cuts_no_ordinary_text(show, kind):
    tab = show(kind)
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": A4_TEXT_WIDTH, "height": A4_TEXT_HEIGHT})
    assert result_of(kind)["status"].upper() in tab.inner_text(".verdict .status")
    cut = "all => all.filter(e => e.scrollHeight > e.clientHeight + 3).map(e => e.innerText)"
    assert tab.locator(".cut").evaluate_all(cut) == []


def test_each_issues_chart_shows_its_figures(show):
    tab = show("demo")
    men, women = (bar.bounding_box()["width"] for bar in tab.locator(".thumbnail .groups i").all())
    assert women / men == pytest.approx(0.547 / 0.765, abs=0.01)
    *_, before, now = (bar.bounding_box() for bar in tab.locator(".thumbnail .columns i").all())
    assert now["height"] / before["height"] == pytest.approx(0.265 / 0.1, abs=0.05)


def test_a_dot_lies_at_its_value_on_the_axis(show):
    tab = show("demo")

    def middle(locator):
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2

    table = tab.locator("#stability table").first
    first, last = (table.locator("thead text").nth(i) for i in (0, -1))
    share = (middle(table.locator(".dot").first) - middle(first)) / (middle(last) - middle(first))
    index = result_of("demo")["stability"][0]["values"]["utilisation"]["fine_stability_index"]
    assert share * float(last.text_content()) == pytest.approx(index, abs=0.005)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="no pdftotext on the PATH")
def test_the_printout_is_a4_and_has_every_feature(show, tmp_path):
    pdf = tmp_path / "report.pdf"
    show("200 features").pdf(path=pdf, prefer_css_page_size=True)
    assert "(A4)" in subprocess.check_output(["pdfinfo", pdf], text=True)
    text = subprocess.check_output(["pdftotext", pdf, "-"], encoding="utf-8")
    # In the overview, over its bucket table, among the roles, and in two appendices.
    assert all(len(re.findall(rf"\bfeature_{i}\b", text)) >= 5 for i in range(200))
    assert "Validated by" in text
