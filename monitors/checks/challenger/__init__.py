"""Would another model do as well on the same rows, and be fairer? It changes no status."""

from monitors.checks.challenger.comparison import compare
from monitors.checks.challenger.double_lift import double_lift
from monitors.checks.challenger.result import ChallengerResult
from monitors.checks.check import Check, Counted


def _summarise(counted: Counted) -> ChallengerResult:
    if lift := counted.of(double_lift):
        return ChallengerResult(double_lift=lift)
    found = counted.of(compare)
    return ChallengerResult(challenger=found) if found else ChallengerResult()


CHECK = Check(
    name="challenger",
    title="Challenger",
    counts=(compare, double_lift),
    result_type=ChallengerResult,
    summarise=_summarise,
    is_optional=True,
)
