"""Choosing how much of each issue the first page shows, so that it fits one printed sheet.

Every text has a number of lines, and the style sheet cuts it there. So the sum below bounds the
page's height in any font, and section 1 has the texts in full.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from monitors.checks.stability.section import Feature
from monitors.digest import Digest, IssueSummary, leading
from monitors.drawing.wording import fixed, when
from monitors.report.thumbnails import Thumbnail, thumbnail
from monitors.result.whole import MonitorResult
from monitors.result_types.run import MainMeasure, PeriodUnit

LINES = 40.5
"""What an A4 sheet has left under its head."""
MOST_ISSUES, MOST_GAPS, MOST_MEASURES = 8, 4, 8
_CHART_LINES, _TITLE_LINES, _ROW_MARGIN = 5.4, 2.2, 0.45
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
class FirstPage:
    measures: list[MainMeasure]
    stretches: Passage | None
    """A footnote to the measures that are not of the whole sample."""
    cards: list[Card]
    former: list[Passage]
    gaps: list[Passage]


def first_page(digest: Digest, result: MonitorResult, features: Sequence[Feature]) -> FirstPage:
    former = [_passage(*entry, _IN_ROW, 2) for entry in digest.former]
    gaps = [_gap(*entry) for entry in digest.gaps[:MOST_GAPS]]
    measures = digest.measures[:MOST_MEASURES]
    stretches = _stretches(measures, result.period_unit)
    room = LINES - sum(row.n_lines + _ROW_MARGIN for row in (*former, *gaps, stretches) if row)

    def full(summary: IssueSummary) -> Card:
        chart = thumbnail(summary, result, features)
        width = _BESIDE_CHART if chart else _WITHOUT_CHART
        passages = (
            _passage("", summary.lead.message, width, 4),
            _passage("Detail", summary.clue, width, 3),
            _passage("Impact", summary.impact, width, 2),
            _passage("Also", summary.besides and f"{summary.besides}.", width, 2),
            _passage("Next step", summary.issue.next_step, width, 3),
        )
        return Card(summary, [passage for passage in passages if passage.text], chart)

    # The first issue and each protected class are named. Then as many others as leave room to
    # tell the first in full, and then each in turn is told in full while there is room.
    n_needed = 1 + sum(summary.is_of_one_class for summary in digest.issues[1:])
    for n in range(MOST_ISSUES, 0, -1):
        chosen = leading(digest.issues, n)
        cards = list(map(_brief, chosen))
        wanted = [full(chosen[0]), *cards[1:]] if len(chosen) > n_needed else cards
        if sum(card.height for card in wanted) <= room:
            break
    for position, summary in enumerate(chosen):
        fuller = [*cards[:position], full(summary), *cards[position + 1 :]]
        if sum(card.height for card in fuller) <= room:
            cards = fuller
    return FirstPage(measures, stretches, cards, former, gaps)


def _stretches(measures: Sequence[MainMeasure], unit: PeriodUnit | None) -> Passage | None:
    notes = [
        f"{measure.name} {when(measure, unit) or 'in the first periods'} "
        f"({fixed(measure.whole_value)} in all)"
        for measure in measures
        if unit and measure.whole_value is not None
    ]
    text = f"* {'; '.join(notes)}. Figures without a star are of the whole sample."
    return _passage("", text, _WITHOUT_CHART, 3) if notes else None


def _brief(summary: IssueSummary) -> Card:
    return Card(summary, [_passage("", summary.lead.message, _WITHOUT_CHART, 2)])


def _gap(heading: str, text: str) -> Passage:
    row = _passage(heading, text, _IN_ROW, 4)
    return Passage(heading, text, max(row.n_lines, math.ceil(len(heading) / _IN_HEADING)))


def _passage(label: str, text: str, width: int, most: int) -> Passage:
    return Passage(label, text, min(math.ceil(cell_len(f"{label} {text}") / width), most))
