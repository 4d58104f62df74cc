"""The course of one fault that has been seen: when it began, and whether it is still there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitors.findings.evidence import Evidence, Timing
from monitors.findings.judge import WORST_FIRST
from monitors.findings.verdict import rule_on
from monitors.history.faults import Fault
from monitors.history.stretches import Stretches
from monitors.result_types.run import Status
from monitors.stats.change_points import episodes
from monitors.stats.intervals import Estimate

_CLEAR = 0.01
"""The level for placing a fault that is already established, before allowing for the search."""
_ENDED = "it has ended"
_UNSURE = "later rows leave it open whether it has ended"
CALENDAR = (
    "most periods differ while together they do not, as when a column follows the calendar; if "
    "it does, set its driftCandidate to false"
)
_MOST_PERIODS, _LEAST_PERIODS = 0.75, 3


class Look(NamedTuple):
    stretch: range
    evidence: Evidence


@dataclass(frozen=True)
class Course:
    evidence: Evidence
    """What the run's finding says."""
    steps: frozenset[int]
    """Those in which the fault was seen."""
    rank: tuple[bool, int, bool]
    """Lower for the course that matters more."""


@dataclass(frozen=True)
class Question:
    id: str
    fault: Fault
    whole: Evidence | None
    whole_status: Status | None
    """None unless the whole sample warns or fails in this way."""
    alarms: Sequence[Look]
    """The periods and latest stretches that show the fault, allowing for every comparison."""
    stretches: Stretches

    def course(self) -> Course | None:
        """None where the whole sample shows a fault that no stretch of it does."""
        by_step = {
            step: found
            for step in range(self.stretches.n_steps)
            if (found := self._in(range(step, step + 1))) and not math.isnan(found.value)
        }
        if not (seen := self._episodes(by_step)):
            return None
        last, stop = seen[-1], max(by_step, default=0) + 1
        after = self._in(range(last.stretch.stop, self.stretches.n_steps))
        has_ended = after is not None and self._has_ended(last.evidence, after)
        sound = range(seen[-2].stretch.stop if len(seen) > 1 else 0, last.stretch.start)
        present = [] if has_ended else self._present(sound)
        steps = {step for look in seen for step in look.stretch}
        if present:
            steps.update(range(last.stretch.start, self.stretches.n_steps))
            evidence = self._lasting(min(present, key=self._status), last, sound, stop)
        elif not has_ended and self.whole_status and not any(map(self._stands_out, seen)):
            # A steady fault with a wide interval is sure in some stretches only, by chance.
            return None
        else:
            evidence = self._past(min(reversed(seen), key=self._status), has_ended)
        status = self._status(Look(last.stretch, evidence))
        return Course(evidence, frozenset(steps), (bool(evidence.warns_because), status, has_ended))

    def _episodes(self, by_step: dict[int, Evidence]) -> list[Look]:
        seen, steps = [], list(by_step)
        if steps:
            series = Estimate(*np.array([self.fault.size(e) for e in by_step.values()]).T)
            sizes = np.array([evidence.n for evidence in by_step.values()])
            for run in episodes(series, sizes, self.fault.first_limit):
                seen += self._showing(range(steps[run[0]], steps[run[-1]] + 1))
        for alarm in sorted(self.alarms, key=lambda look: len(look.stretch)):
            if all(set(alarm.stretch).isdisjoint(look.stretch) for look in seen):
                seen.append(alarm)
        return sorted(seen, key=lambda look: look.stretch.start)

    def _has_ended(self, episode: Evidence, after: Evidence) -> bool:
        """Later rows that are in doubt themselves, as immature labels are, cannot show that."""
        is_in_doubt = after.warns_because and not episode.warns_because
        return not is_in_doubt and self.fault.is_absent(after) and self._is_worse(episode, after)

    def _stands_out(self, episode: Look) -> bool:
        """Whether it is worse than what came before it, or than what followed."""
        around = range(episode.stretch.start), range(episode.stretch.stop, self.stretches.n_steps)
        others = filter(None, map(self._in, around))
        return any(self._is_worse(episode.evidence, other) for other in others)

    def _present(self, sound: range) -> list[Look]:
        """From the onset on, and then the latest stretches, in which it may have grown."""
        n_steps = self.stretches.n_steps
        return self._showing(range(sound.stop, n_steps)) + [
            alarm
            for alarm in sorted(self.alarms, key=lambda look: look.stretch.start)
            if alarm.stretch.stop == n_steps and alarm.stretch.start >= sound.start
        ]

    def _lasting(self, worst: Look, episode: Look, sound: range, stop: int) -> Evidence:
        calendar, onset = self.stretches.calendar, episode.stretch.start
        if self.whole and self.whole_status:
            before = self._in(sound)
            is_dated = bool(before and self._is_worse(episode.evidence, before))
            onset = onset if is_dated else 0
            # A screen is there to say what went wrong, which the sound rows would only blur.
            wins_ties = is_dated and self.whole.standing == "listed_if_raised"
            if WORST_FIRST.index(self.whole_status) + wins_ties <= self._status(worst):
                if not is_dated:
                    remark = "The periods do not show when it began."
                    if episode.stretch.start == 0:
                        first = calendar.name(0)
                        remark = f"It is there from the first period, {first}, and may be older."
                    return replace(self.whole, timing=Timing(None, remark=remark))
                since = self._in(range(onset, self.stretches.n_steps)) or episode.evidence
                remark = (
                    f"It dates from {calendar.name(onset)}, and is {since.value:.3f} since then."
                )
                return replace(self.whole, timing=Timing(calendar.first_day(onset), remark=remark))
        start = worst.stretch.start
        when = f"Since {calendar.name(start)}"
        if calendar.period_of_step[stop - 1] < calendar.period_of_step[-1]:
            when = f"{calendar.span(range(start, max(stop, start + 1)))}, the latest that can tell"
        remark = f"It dates from {calendar.name(onset)}." if 0 < onset != start else ""
        since_day = calendar.first_day(onset or start) if onset or start else None
        excuse = CALENDAR if self._follows_the_calendar() else None
        return self._of_stretch(worst.evidence, when, Timing(since_day, None, remark, excuse))

    def _past(self, worst: Look, has_ended: bool) -> Evidence:
        calendar, limits = self.stretches.calendar, self.stretches.counted.limits
        since, when = calendar.first_day(worst.stretch.start), calendar.span(worst.stretch)
        until = calendar.first_day(worst.stretch[-1]) if has_ended else None
        if (whole := self.whole) and self.whole_status == "fail":
            if not has_ended:
                return whole
            if limits.is_set(whole.measure, whole.column or whole.subject):
                remark = f"{when} it was {worst.evidence.value:.3f}, and that has ended."
                return replace(whole, timing=Timing(since, until, remark))
        excuse = CALENDAR if self._follows_the_calendar() else _ENDED if has_ended else _UNSURE
        return self._of_stretch(worst.evidence, when, Timing(since, until, "", excuse))

    def _of_stretch(self, evidence: Evidence, when: str, timing: Timing) -> Evidence:
        """Chance is already ruled out, so the judge is left with the interval and the limits."""
        if self.whole and math.isfinite(self.whole.value):
            span = "all of the segment's periods" if evidence.segment else "the whole sample"
            remark = f"{timing.remark} Over {span} it is {self.whole.value:.3f}."
            timing = replace(timing, remark=remark.strip(), whole_value=self.whole.value)
        statement = f"{when}: {evidence.statement}"
        return replace(evidence, statement=statement, p_value=None, timing=timing)

    def _follows_the_calendar(self) -> bool:
        """Such as the month of the year: each period is unlike the baseline, but not their sum."""
        if not self.whole or self.whole.check != "stability" or self.fault.is_ratio:
            return False
        known = [found for period in self.stretches.periods if (found := self._in(period))]
        n_off = sum(map(self.fault.is_sure, known))
        is_usual = n_off >= max(_MOST_PERIODS * len(known), _LEAST_PERIODS)
        return is_usual and self.fault.size(self.whole).value <= self.fault.first_limit

    def _in(self, stretch: range) -> Evidence | None:
        like = self.whole or self.alarms[0].evidence
        return self.stretches.answer(self.id, like, stretch) if stretch else None

    def _showing(self, stretch: range) -> list[Look]:
        found = self._in(stretch)
        if found and self.fault.is_sure(found) and self._is_clear(self.fault.p_value(found)):
            return [Look(stretch, found)]
        return []

    def _is_worse(self, evidence: Evidence, other: Evidence) -> bool:
        return self._is_clear(self.fault.p_no_worse(evidence, other))

    def _is_clear(self, p_value: float) -> bool:
        return p_value * self.stretches.n_steps < _CLEAR

    def _status(self, look: Look) -> int:
        """As a position in `WORST_FIRST`."""
        return WORST_FIRST.index(rule_on(look.evidence, self.stretches.counted.limits, None).status)
