"""What a check hands to the judge: estimates to hold against limits, and notes."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal, NamedTuple

from monitors.result_types.run import Question, Status
from monitors.stats.intervals import Estimate

Standing = Literal[
    "must_pass", "most_must_pass", "estimate_must_pass", "can_raise", "listed_if_raised"
]
"""What a claim means for its check.

The check passes only if every `must_pass` claim passes, and more than half of `most_must_pass`.
`can_raise` can warn or fail, but neither holds back a pass nor carries one. `listed_if_raised` does
the same for a question asked of every column or pair, and is otherwise left out of the result.
`estimate_must_pass` is for a small group: only an estimate past the limit holds back a pass.
"""


@dataclass(frozen=True)
class Criterion:
    """The default limits of one measure. Users change them by the measure's name."""

    bad_side: Literal["above", "below", "either"]
    """"either" is for a ratio, which is bad below its limit and above the limit's inverse."""
    meaning: str
    watch: float | None = None
    fail: float | None = None
    inherits: str | None = None
    """The measure whose limits hold for this one too, when the user sets only those."""
    bare_number: Literal["watch", "fail"] | None = None
    """What a bare number sets. By default `fail`, or `watch` where the measure only warns."""
    span: tuple[float, float] = (0, 1)
    """The values that the measure can take, and so its limits. A ratio needs none."""
    of_outcomes: bool = False
    """It rests on the labels."""
    from_baseline_output: bool = False
    """It is a difference from the model's scores, decisions or performance in the baseline."""
    calibration: Literal["level", "slope", "level_change"] | None = None
    """What it is to the parameter of that name."""

    @property
    def bounds(self) -> list[float]:
        return [bound for bound in (self.watch, self.fail) if bound is not None]


class Cause(NamedTuple):
    """What a claim is about, such as a column, or a pair of protected classes."""

    kind: str
    names: tuple[str, ...] = ()


class Impact(NamedTuple):
    """How much an estimate matters, were it exact."""

    n: float
    what: str
    """The rest of a sentence that starts with `n`, such as "more rows lack a value"."""
    unit: Literal["rows", "decisions"] = "rows"
    amount: float | None = None
    """The money at stake in those rows."""

    def at(self, mean_amount: float) -> "Impact":
        """With its money, unless the mean amount of such rows is NaN."""
        return self._replace(amount=self.n * mean_amount) if mean_amount >= 0 else self

    @classmethod
    def of_excess(cls, n: float, what: str) -> "Impact":
        """`n` has a sign, and `what` follows "more" or "fewer"."""
        return cls(abs(n), f"{'more' if n > 0 else 'fewer'} {what}")


@dataclass(frozen=True)
class Timing:
    """When a fault was there. Each day is the first of its period."""

    since: date | None
    until: date | None = None
    """Only for a fault that has ended."""
    remark: str = ""
    """Whole sentences, to follow the verdict."""
    whole_value: float | None = None
    """The whole sample's, where the estimate is that of a stretch."""
    steps: range | None = None
    """Those of the calendar that the estimate covers. None for the whole sample."""


class EventLevel(NamedTuple):
    """Goes with a classifier's observed over expected events."""

    event: str
    """The rarer class."""
    in_baseline: Estimate | None
    """The same ratio in the whole baseline. None without labels."""


@dataclass(frozen=True)
class Evidence:
    """An estimate with its 95% interval, to be held against the criterion named `measure`."""

    check: str
    subject: str
    measure: str
    value: float
    low: float
    high: float
    n: float
    statement: str
    """A sentence without its full stop; the verdict is added to it."""
    p_value: float | None = None
    """Against no change. None makes the limit absolute: the whole interval must be past it."""
    standing: Standing = "can_raise"
    column: str | None = None
    """Whose own limits apply, when that is not the subject."""
    topic: str | None = None
    """What its id names, where the subject varies between runs or is not unique."""
    segment: str | None = None
    weak: bool = False
    """The test could see too little for a pass to mean anything."""
    is_premise: bool = False
    """When it fails, the other findings are moot, so it comes first."""
    level: EventLevel | None = None
    is_past_first_periods: bool = False
    """A stretch is surely past the fail limit against the sample's own first periods too."""
    follows_model_file: bool = False
    """The log differs from the model file only by a monotone map, a cut or a few overrides."""
    default_limit: float | None = None
    """The limit to fail in place of the default, unless the user has set one."""
    cause: Cause | None = None
    """Needed only where its measure's `Concern` and its column or subject do not tell it."""
    impact: Impact | None = None
    timing: Timing | None = None
    remark: str = ""
    """Whole sentences, to follow the verdict if it warns or fails."""

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.low, self.high)

    def beyond_chance(self) -> "Evidence":
        """For a search that has done its own allowing for chance."""
        return self if self.p_value is None else replace(self, p_value=0.0)


@dataclass(frozen=True)
class Note:
    """A finding without an estimate: what was not assessed, or what was assumed."""

    check: str
    subject: str
    measure: str
    status: Status
    n: float
    """The rows that it concerns."""
    message: str
    standing: Standing = "can_raise"
    topic: str | None = None
    segment: str | None = None
    cause: Cause | None = None
    question: Question | None = None


Claim = Evidence | Note


def not_assessed(
    check: str,
    n: float,
    reason: str,
    subject: str = "all",
    measure: str | None = None,
    standing: Standing = "must_pass",
) -> Note:
    message = f"Not assessed: {reason}."
    return Note(check, subject, measure or check, "not_assessed", n, message, standing)


def assumption(check: str, subject: str, question: Question, topic: str | None = None) -> Note:
    """Another answer could change the verdict, so it withholds a pass until the user gives one."""
    message = question.text
    return Note(
        check,
        subject,
        "assumption",
        "inconclusive",
        0,
        message,
        "must_pass",
        topic,
        question=question,
    )
