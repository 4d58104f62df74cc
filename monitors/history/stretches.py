"""Asking the checks about stretches of the calendar. A stretch is a range of its steps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitors.checks.check import Check, Counted
from monitors.data.calendar.periods import Calendar
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence
from monitors.findings.ids import ids_of

ClaimsById = dict[str, Claim]
"""By the id of the question."""
_WHOLE = 0.8
_COLUMNS_A_CALL = 20
"""To ask about one column costs as much as this many do among all the others."""


class Stretches:
    """Nothing is asked twice, and a stretch of a few people is never asked about."""

    def __init__(
        self,
        counted: Counted,
        calendar: Calendar,
        checks: Sequence[Check],
        segment: Scope | None = None,
    ) -> None:
        self.counted, self.calendar, self.segment = counted, calendar, segment
        self.checks = {check.name: check for check in checks}
        self.n_steps = len(calendar.step_starts)
        self.periods = [calendar.steps_of(period) for period in range(len(calendar.starts))]
        # An onset may be put at any step, so all of them count, and not only those that are tried.
        self.n_looks = len(self.periods) + self.n_steps
        self._predictors = {field.name for field in counted.overview.roles.predictors}
        self._answers: dict[tuple[str, tuple[int, ...], bool, str | None], ClaimsById] = {}
        self._asked_singly = Counter[tuple[str, tuple[int, ...], bool]]()

    def by_period(self) -> list[ClaimsById]:
        return [self._of_all_checks(period, is_brief=True) for period in self.periods]

    def latest(self) -> dict[range, ClaimsById]:
        """Stretches that end now, each about twice as long as the one before.

        Labels may stop long before the rows do, so the same are laid back from the last of them.
        """
        found: dict[range, ClaimsById] = {}
        for stop in self._stops():
            for length in (1, *(2**power + 1 for power in range(stop.bit_length()))):
                stretch = range(stop - length, self.n_steps)
                if stretch.start > 0 and stretch not in found:
                    found[stretch] = self._of_all_checks(stretch, is_brief=stop < self.n_steps)
        return found

    def last_periods(self) -> dict[range, ClaimsById]:
        """A cheaper search, for each of many segments: the last 1, 3, 9... periods, in brief."""
        found: dict[range, ClaimsById] = {}
        for stop in self._stops():
            last, length = self.calendar.period_of_step[stop - 1], 1
            while length <= last:
                stretch = range(self.periods[last + 1 - length].start, self.n_steps)
                found[stretch] = self._of_all_checks(stretch, is_brief=True)
                length *= 3
        return found

    def answer(self, id_: str, like: Evidence, stretch: Sequence[int]) -> Evidence | None:
        """To the question of which `like` is another answer. None if the stretch cannot tell."""
        predictor = like.subject if like.subject in self._predictors else None
        is_brief = like.standing != "listed_if_raised"
        claim = self._ask(like.check, stretch, is_brief, predictor).get(id_)
        return claim if isinstance(claim, Evidence) else None

    def whole_periods_in(self, stretch: range) -> int:
        """The last period is whole once it has about as many rows as is usual."""
        by_step = self.calendar.by_step(self.counted.overview.rows_by_day)
        rows = np.bincount(self.calendar.period_of_step, by_step)
        periods = self.periods if rows[-1] >= _WHOLE * np.median(rows) else self.periods[:-1]
        return sum(stretch.start <= each.start and each.stop <= stretch.stop for each in periods)

    def _stops(self) -> list[int]:
        """Where the rows end, and where the labels do."""
        labelled = np.flatnonzero(self.calendar.by_step(self.counted.overview.labelled_by_day))
        return [self.n_steps, *(labelled[-1:] + 1).tolist()]

    def _scope(self, stretch: Sequence[int]) -> Scope | None:
        overview = self.counted.overview
        if self.segment is None:
            return overview.scope_of_steps(stretch)
        return overview.steps_of_segment(self.segment, stretch)

    def _of_all_checks(self, stretch: range, *, is_brief: bool) -> ClaimsById:
        return {
            id_: claim
            for check in self.checks
            for id_, claim in self._ask(check, stretch, is_brief, None).items()
        }

    def _ask(
        self, check: str, stretch: Sequence[int], is_brief: bool, predictor: str | None
    ) -> ClaimsById:
        steps = tuple(stretch)
        key = check, steps, is_brief, predictor
        for wider in ((check, steps, False, None), (check, steps, is_brief, None)):
            if wider in self._answers:
                return self._answers[wider]
        if key not in self._answers:
            self._asked_singly[key[:3]] += 1
            if (self._asked_singly[key[:3]] - 1) * _COLUMNS_A_CALL > len(self._predictors):
                key, predictor = (*key[:3], None), None
            claims: list[Claim] = []
            if (scope := self._scope(stretch)) and scope.sample.rows >= LEAST_ROWS:
                scope = replace(scope, is_brief=is_brief, predictor=predictor)
                claims += self.checks[check].claims(self.counted, scope)
                if scope.segment:
                    claims = [replace(claim, segment=scope.segment) for claim in claims]
            self._answers[key] = {
                id_: claim
                for id_, claim in zip(ids_of(claims), claims, strict=True)
                if not isinstance(claim, Evidence) or claim.n >= LEAST_ROWS
            }
        return self._answers[key]
