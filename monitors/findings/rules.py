"""The five rules that can lower a failure to a warning. Nothing else does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from monitors.findings.evidence import Criterion, Evidence
from monitors.findings.faults import is_inside
from monitors.result_types.run import RuleName


@dataclass(frozen=True)
class Facts:
    """What the user declared, or the given model shows. None of it is a guess."""

    baseline_is_training: bool = False
    is_calibration_declared: bool = False
    favourable_class: str | None = None
    outputs: frozenset[str] = frozenset()
    """The columns of the score and the probability."""
    not_inputs: frozenset[str] = frozenset()


class Lowering(NamedTuple):
    applies: Callable[[Evidence, Criterion, Facts], bool]
    reason: str


def has_ended(
    since: Evidence, criterion: Criterion, n_periods: int, longest_gap: int, are_labels_mature: bool
) -> bool:
    """`since` pools the rows after a fault, which span `n_periods` whole periods.

    A fault that comes back every month has gaps too, and young labels hide a rise in events.
    """
    can_end = are_labels_mature or not criterion.of_outcomes
    return can_end and n_periods > longest_gap and is_inside(since.estimate, criterion)


def _ended(evidence: Evidence, criterion: Criterion, facts: Facts) -> bool:
    return evidence.timing is not None and evidence.timing.until is not None


def _prudent_side(evidence: Evidence, criterion: Criterion, facts: Facts) -> bool:
    if (level := evidence.level) is None or facts.is_calibration_declared:
        return False
    if level.in_baseline is None:
        # With no change to judge, only the dates can show that it was not always so.
        was_always_so = not (evidence.timing and evidence.timing.since)
    else:
        was_always_so = level.in_baseline.high < 1
    return evidence.value < 1 and was_always_so and level.event != facts.favourable_class


def is_from_baseline_output(evidence: Evidence, criterion: Criterion, facts: Facts) -> bool:
    is_of_scores = evidence.check == "stability" and evidence.subject in facts.outputs
    return criterion.from_baseline_output or is_of_scores


def _training_baseline(evidence: Evidence, criterion: Criterion, facts: Facts) -> bool:
    is_difference = is_from_baseline_output(evidence, criterion, facts)
    return facts.baseline_is_training and is_difference and not evidence.is_past_first_periods


def _not_an_input(evidence: Evidence, criterion: Criterion, facts: Facts) -> bool:
    return evidence.check in ("stability", "data_quality") and evidence.subject in facts.not_inputs


def _same_model(evidence: Evidence, criterion: Criterion, facts: Facts) -> bool:
    return evidence.follows_model_file


LOWERINGS: dict[RuleName, Lowering] = {
    "ended": Lowering(_ended, "it has ended"),
    "prudent_side": Lowering(_prudent_side, "the model errs on the prudent side"),
    "training_baseline": Lowering(_training_baseline, "the baseline is the model's training data"),
    "not_an_input": Lowering(_not_an_input, "this column is no input of the model"),
    "same_model": Lowering(_same_model, "it is still the model behind them"),
}


def rule_that_lowers(
    evidence: Evidence, criterion: Criterion, facts: Facts, is_users_limit: bool
) -> RuleName | None:
    """For a failure. A limit that the user set holds against every rule but `ended`."""
    open_to: list[RuleName] = ["ended"] if is_users_limit else list(LOWERINGS)
    return next(
        (name for name in open_to if LOWERINGS[name].applies(evidence, criterion, facts)), None
    )
