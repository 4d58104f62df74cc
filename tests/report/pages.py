"""Reading a report's HTML without a browser."""

from functools import cache
from html.parser import HTMLParser

from monitors.report import render_report
from tests.report.results import result_of


class Page(HTMLParser):
    """The text of each section, and its table rows as lists of cells."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self._section, self._row = html, set(), None, None
        self._text, self._rows = {}, {}
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        attrs = dict(attrs)
        if tag == "section" or attrs.get("class") == "summary":
            self._section = attrs.get("id", "summary")
        elif tag == "tr":
            self._row = []
            self._rows.setdefault(self._section, []).append(self._row)
        elif tag in ("td", "th"):
            self._row.append("")

    def handle_endtag(self, tag):
        if tag == "tr":
            self._row = None

    def handle_data(self, data):
        self._text.setdefault(self._section, []).append(data)
        if self._row:
            self._row[-1] += data

    def text(self, section=None):
        sections = [section] if section else filter(None, self._text)
        return " ".join(
            "".join(data for section in sections for data in self._text[section]).split()
        )

    def rows(self, section, first=None):
        rows = [[" ".join(cell.split()) for cell in row] for row in self._rows.get(section, [])]
        return [row for row in rows if first in (None, row[0])]


def page_for(result):
    return Page(render_report(result))


@cache
def page_of(kind):
    return page_for(result_of(kind))
