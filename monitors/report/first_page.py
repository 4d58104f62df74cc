"""Choosing how much of each issue the first page shows, so that it fits one printed sheet.

Every text has a number of lines, and the style sheet cuts it there. So the sum below bounds the
page's height in any font, and section 1 has the texts in full.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from monitors.checks.stability.section import Feature
from monitors.digest import Digest, IssueSummary, leading, window
from monitors.drawing.wording import fixed, joined
from monitors.report.thumbnails import Thumbnail, thumbnail
from monitors.result.whole import MonitorResult
from monitors.result_types.run import MainMeasure

LINES = 42.4
"""What an A4 sheet has left under its head."""
MOST_ISSUES, MOST_GAPS, MOST_MEASURES = 8, 4, 8
_CHART_LINES, _TITLE_LINES, _HEADING_LINES, _ROW_MARGIN = 5.4, 2.2, 1.9, 0.45
_BESIDE_CHART, _WITHOUT_CHART, _IN_ROW, _IN_HEADING = 84, 118, 100, 15
"""Characters a line, on the safe side."""


@dataclass(frozen=True)
class Passage:
    label: str
    text: str
    n_lines: int


@dataclass(frozen=True)
class Card:
    summary: IssueSummary
    passages: list[Passage]
    chart: Thumbnail | None = None

    @property
    def height(self) -> float:
        text = sum(passage.n_lines for passage in self.passages)
        return _TITLE_LINES + max(text, _CHART_LINES if self.chart else 0)


@dataclass(frozen=True)
class Listing:
    title: str
    rows: list[Passage]
    n_in_all: int

    @property
    def height(self) -> float:
        heading = _HEADING_LINES if self.title else 0
        return heading + sum(row.n_lines + _ROW_MARGIN for row in self.rows)


@dataclass(frozen=True)
class FirstPage:
    measures: list[MainMeasure]
    windows: Passage | None
    """A footnote to the measures that are not of the whole period."""
    cards: list[Card]
    listings: list[Listing]


def first_page(digest: Digest, result: MonitorResult, features: Sequence[Feature]) -> FirstPage:
    issues, measures = digest.to_act_on, digest.measures[:MOST_MEASURES]
    gaps = digest.gaps or [("Nothing", "Every test that applies has a verdict.")]
    listings = [
        Listing(title, [_row(*row, 4 if title else 2) for row in rows[:most]], len(rows))
        for title, rows, most in (
            ("", digest.notes, None),
            ("Accepted issues", digest.accepted, None),
            ("Questions for the model's owner", digest.questions, None),
            ("What was not assessed", gaps, MOST_GAPS),
        )
        if rows
    ]
    windows = _windows(measures, result)
    lines = LINES - (windows.n_lines + _ROW_MARGIN if windows else 0)
    # In a narrow tile, the word "accepted" takes a line of its own.
    lines -= bool(digest.accepted_checks)

    def full(summary: IssueSummary) -> Card:
        chart = thumbnail(summary, result, features)
        width = _BESIDE_CHART if chart else _WITHOUT_CHART
        rows = *summary.details, *summary.standing[:2], ("Next step", summary.issue.next_step)
        lead = _passage("", summary.lead.message, width, 4)
        return Card(summary, [lead, *(_passage(*row, width, 4) for row in rows)], chart)

    def room_left() -> float:
        return lines - sum(each.height for each in listings)

    # The longest list gives way: to two rows to tell the first issue, and to one to name three.
    for n_rows, least in ((2, list(map(full, issues[:1]))), (1, [])):
        least += map(_brief, issues[len(least) : 3])
        while room_left() < sum(card.height for card in least) and (
            long := [each for each in listings if each.title and len(each.rows) > n_rows]
        ):
            max(long, key=lambda each: each.height).rows.pop()
    room = room_left()

    # The first issue and each protected class are named. Then as many others as leave room to
    # tell the first in full, and then each in turn is told in full while there is room.
    n_needed = 1 + sum(summary.is_of_one_class for summary in issues[1:])
    for n in range(MOST_ISSUES, 0, -1):
        chosen = leading(issues, n)
        cards = list(map(_brief, chosen))
        wanted = [full(chosen[0]), *cards[1:]] if len(chosen) > n_needed else cards
        if sum(card.height for card in wanted) <= room:
            break
    for position, summary in enumerate(chosen):
        fuller = [*cards[:position], full(summary), *cards[position + 1 :]]
        if sum(card.height for card in fuller) <= room:
            cards = fuller
    return FirstPage(measures, windows, cards, listings)


def _windows(measures: Sequence[MainMeasure], result: MonitorResult) -> Passage | None:
    names = defaultdict[str, list[str]](list)
    for measure in measures:
        if days := window(measure, result):
            whole = measure.whole_value
            names[days].append(
                measure.name + ("" if whole is None else f" ({fixed(whole)} in all)")
            )
    notes = " ".join(f"{joined(each)}: {days}." for days, each in names.items())
    text = f"* {notes} Figures without a star are of the whole period."
    return _passage("", text, _WITHOUT_CHART, 3) if names else None


def _brief(summary: IssueSummary) -> Card:
    rows = ("", summary.lead.message), *summary.standing[:2]
    return Card(summary, [_passage(*row, _WITHOUT_CHART, 3 if row[0] else 2) for row in rows])


def _row(heading: str, text: str, most: int) -> Passage:
    row = _passage(heading, text, _IN_ROW, most)
    return Passage(heading, text, max(row.n_lines, math.ceil(len(heading) / _IN_HEADING)))


def _passage(label: str, text: str, width: int, most: int) -> Passage:
    return Passage(label, text, min(math.ceil(cell_len(f"{label} {text}") / width), most))
