"""The course of one question: the stretches that show a fault, its onset, and whether it ended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from monitors.checks.facts import facts_of
from monitors.findings.evidence import Criterion, Evidence, Timing
from monitors.findings.faults import Fault, widened
from monitors.findings.judge import WORST_FIRST, by_limits_and_rules
from monitors.findings.rules import has_ended, is_from_baseline_output
from monitors.findings.verdict import CERTAIN, criterion_in_force
from monitors.history.stretches import Stretches
from monitors.stats.change_points import episodes
from monitors.stats.intervals import Estimate

_CLEAR = 0.01
"""The level for placing a fault that is already established, before allowing for the search."""
_RECURRING = 3
_PAST_FIRST_PERIODS = "It is past the limit against the sample's first periods too."


class Look(NamedTuple):
    stretch: range
    evidence: Evidence
    fault: Fault


class Course(NamedTuple):
    evidence: Evidence
    """What the run's finding says."""
    steps: frozenset[int]
    """Those in which the fault was seen."""


@dataclass(frozen=True)
class Search:
    id: str
    whole: Evidence | None
    is_raised: bool
    """Whether the whole sample warns or fails."""
    suspects: Sequence[Look]
    """The periods and latest stretches that are worth a closer look, the shortest first."""
    stretches: Stretches
    level: float
    """The p-value that rules out chance, among all the run's questions and stretches."""

    def course(self) -> Course | None:
        """None where no stretch has anything to add to the whole sample's answer."""
        faults = [look.fault for look in self.suspects]
        if self.whole and self.is_raised:
            faults.append(Fault.of(self.whole, self._criterion))
        seen = [look for fault in dict.fromkeys(faults) for look in self._episodes(fault)]
        if not seen:
            return None
        seen.sort(key=lambda look: (look.stretch.stop, look.stretch.start))
        is_over = self._has_ended(seen)
        if not is_over:
            seen[-1] = self._lasting(seen[-1])
        # Of equally bad stretches, the latest episode says most.
        looks = (self._showing(look.fault, look.stretch, self.level) for look in seen[::-1])
        others = (self._showing(look.fault, look.stretch, self.level) for look in self.suspects)
        worst = min(
            filter(None, (*looks, *others)),
            key=lambda look: self._rank(look.evidence),
            default=None,
        )
        if worst is None and not self.is_raised:
            return None
        if worst and not is_over:
            worst = min(self._lasting(worst), worst, key=lambda look: self._rank(look.evidence))
        steps = frozenset(step for look in seen for step in look.stretch)
        return Course(self._told(worst, seen, is_over), steps)

    def _episodes(self, fault: Fault) -> list[Look]:
        by_step = self._by_step()
        steps, runs = list(by_step), []
        if steps:
            series = Estimate(*np.array([fault.size(e) for e in by_step.values()]).T)
            if fault.is_ratio:
                # A fault the other way is no sound level to measure from.
                series = Estimate(*np.maximum(series, -fault.first_limit))
            sizes = np.array([evidence.n for evidence in by_step.values()])
            runs = episodes(series, sizes, fault.first_limit)
        stretches = [range(steps[run[0]], steps[run[-1]] + 1) for run in runs]
        stretches += [look.stretch for look in self.suspects]
        seen: list[Look] = []
        for stretch in stretches:
            is_new = all(set(stretch).isdisjoint(look.stretch) for look in seen)
            if is_new and (look := self._showing(fault, stretch, self._clear)):
                seen.append(look)
        return seen

    def _showing(self, fault: Fault, stretch: range, level: float) -> Look | None:
        """A stretch counts if it differs from the other rows, or is surely past a limit itself."""
        found = self._in(stretch)
        if not (found and fault.is_past(found) and fault.p_value(found) < level):
            return None
        z = -special.ndtri(0.025 / self.stretches.n_looks)
        _, low, high = widened(found.estimate, z, self._criterion)
        wide = replace(found, low=low, high=high)
        if not fault.is_sure(wide):
            rest = self._in([step for step in range(self._n_steps) if step not in stretch])
            if not (rest and fault.p_no_worse(found, rest) < 0.05 / self.stretches.n_looks):
                return None
        facts = self.stretches.counted.derived(facts_of)
        if facts.baseline_is_training and is_from_baseline_output(found, self._criterion, facts):
            # The first 1, 2, 4... periods, since the fault may have begun in any of them.
            stops = {
                min(2**power, stretch.start) for power in range(stretch.start.bit_length() + 1)
            }
            firsts = filter(None, (self._in(range(stop)) for stop in stops))
            if any(fault.least_rise(found, first, z) > fault.last_limit for first in firsts):
                wide = replace(wide, is_past_first_periods=True, remark=_PAST_FIRST_PERIODS)
        return Look(stretch, wide.beyond_chance(), fault)

    def _lasting(self, last: Look) -> Look:
        """Up to the sample's end, unless the rows after it are clearly better."""
        if self._is_worse(last, range(last.stretch.stop, self._n_steps)):
            return last
        return (
            self._showing(last.fault, range(last.stretch.start, self._n_steps), self.level) or last
        )

    def _has_ended(self, seen: list[Look]) -> bool:
        after = range(seen[-1].stretch.stop, self._n_steps)
        if (since := self._in(after)) is None:
            return False
        by_step, periods = self._by_step(), self.stretches.calendar.period_of_step
        faulty = [
            periods[step]
            for look in seen
            for step in look.stretch
            if step in by_step and look.fault.is_past(by_step[step])
        ]
        longest_gap = int(np.diff(np.unique(faulty)).max(initial=1)) - 1
        is_mature = self.stretches.counted.overview.maturity is not None
        n_periods = self.stretches.whole_periods_in(after)
        return has_ended(since, self._criterion, n_periods, longest_gap, is_mature)

    def _onset(self, seen: list[Look]) -> int | None:
        """The step from which the last episode is clearly worse than what came before it."""
        alike = [look for look in seen if look.fault == seen[-1].fault]
        alike = alike[:1] if len(alike) >= _RECURRING else alike
        stops = [0, *(look.stretch.stop for look in alike)]
        for stop, look in reversed(list(zip(stops, alike, strict=False))):
            if self._is_worse(look, range(stop, look.stretch.start)):
                return look.stretch.start
        return None

    def _told(self, worst: Look | None, seen: list[Look], is_over: bool) -> Evidence:
        calendar, onset, last = self.stretches.calendar, self._onset(seen), seen[-1].stretch
        until = calendar.first_day(last[-1]) if is_over else None
        if self.whole and self.is_raised:
            # A screen is there to say what went wrong, which the sound rows would only blur.
            is_screen = onset is not None and self.whole.standing == "listed_if_raised"
            whole, stretch_rank = (
                self._rank(self.whole),
                self._rank(worst.evidence) if worst else None,
            )
            is_tie_won = whole == stretch_rank and not (is_over or is_screen)
            if stretch_rank is None or whole < stretch_rank or is_tie_won:
                since = None if onset is None else calendar.first_day(onset)
                remark = self._dating(onset, seen, is_over)
                return replace(self.whole, timing=Timing(since, until, remark))
        assert worst
        stretch, remarks = worst.stretch, []
        if stretch.stop <= last.start:
            onset = stretch.start
            remarks.append(f"{calendar.span(last)} {self._it} was {seen[-1].evidence.value:.3f}.")
        elif onset is not None and onset != stretch.start:
            remarks.append(f"It dates from {calendar.name(onset)}.")
        other_way = [look for look in seen if look.fault != worst.fault and look.stretch != last]
        remarks += [
            f"{calendar.span(s)} {self._it} was {e.value:.3f}." for s, e, _ in other_way[-1:]
        ]
        if last.stop < self._n_steps and not is_over:
            remarks.append("Later rows do not show that it has ended.")
        whole_value = self.whole.value if self.whole and math.isfinite(self.whole.value) else None
        if whole_value is not None:
            span = "all of the segment's periods" if worst.evidence.segment else "the whole sample"
            remarks.append(f"Over {span} {self._it} is {whole_value:.3f}.")
        start = stretch.start if onset is None else onset
        since = calendar.first_day(start) if start or is_over else None
        timing = Timing(since, until, " ".join(remarks), whole_value, stretch)
        statement = f"{self._when(stretch)}: {worst.evidence.statement}"
        return replace(worst.evidence, statement=statement, timing=timing)

    def _dating(self, onset: int | None, seen: list[Look], is_over: bool) -> str:
        """For a finding that gives the whole sample's estimate."""
        calendar, last = self.stretches.calendar, seen[-1]
        if is_over:
            when = calendar.span(last.stretch)
            return f"{when} {self._it} was {last.evidence.value:.3f}, and that has ended."
        if onset is not None:
            since = self._in(range(onset, self._n_steps)) or last.evidence
            first = calendar.name(onset)
            return f"It dates from {first}, and since then {self._it} is {since.value:.3f}."
        if seen[0].stretch.start == 0:
            return "It is there from the start of the sample."
        return "The periods do not show when it began."

    def _when(self, stretch: range) -> str:
        calendar = self.stretches.calendar
        if stretch.stop < self._n_steps:
            return calendar.span(stretch)
        overview = self.stretches.counted.overview
        labelled = np.flatnonzero(calendar.by_step(overview.labelled_by_day))
        latest = max([stretch.start, *labelled[-1:]])
        if (
            self._criterion.of_outcomes
            and self._like.measure != "labelled_share"
            and calendar.period_of_step[latest] < calendar.period_of_step[-1]
        ):
            return f"{calendar.span(range(stretch.start, latest + 1))}, the latest with labels"
        return f"Since {calendar.name(stretch.start)}"

    def _is_worse(self, look: Look, than: range) -> bool:
        found, other = self._in(look.stretch), self._in(than)
        return bool(found and other and look.fault.p_no_worse(found, other) < self._clear)

    def _by_step(self) -> dict[int, Evidence]:
        answers = ((step, self._in(range(step, step + 1))) for step in range(self._n_steps))
        return {step: found for step, found in answers if found and not math.isnan(found.value)}

    def _in(self, steps: Sequence[int]) -> Evidence | None:
        return self.stretches.answer(self.id, self._like, steps) if steps else None

    def _rank(self, evidence: Evidence) -> tuple[int, bool]:
        """Lower is worse. A failure that a rule will lower must not hide one that stands."""
        counted, chance = self.stretches.counted, None if evidence.p_value is None else CERTAIN
        ruling, rule = by_limits_and_rules(
            evidence, counted.limits, counted.derived(facts_of), chance
        )
        return WORST_FIRST.index(ruling.status), rule is None

    @property
    def _it(self) -> str:
        """The statement of a drop begins with the AUC or R² itself, which "it" would seem to be."""
        return "the drop" if "_drop_" in self._like.measure else "it"

    @property
    def _like(self) -> Evidence:
        return self.whole or self.suspects[0].evidence

    @property
    def _criterion(self) -> Criterion:
        return criterion_in_force(self._like, self.stretches.counted.limits)

    @property
    def _n_steps(self) -> int:
        return self.stretches.n_steps

    @property
    def _clear(self) -> float:
        return max(_CLEAR / self._n_steps, self.level)
