"""How well the model ranks or fits: judged by its change, and by a floor where that is fair."""

from collections.abc import Iterator
from dataclasses import dataclass

from monitors.checks.check import Counted
from monitors.checks.performance.limits import NO_BETTER_THAN_CHANCE
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact, Standing, not_assessed
from monitors.stats.intervals import (
    Estimate,
    difference,
    divide,
    exactly,
    p_no_gap,
)

CHECK = "performance"


@dataclass(frozen=True)
class Headline:
    """One table's main measure."""

    key: str
    name: str
    estimate: Estimate
    n: float
    floored: tuple[str, Estimate]
    """The measure that has a floor, which for accuracy is kappa."""
    has_wide_scores: bool = False
    """The probabilities differ enough to promise a ranking well above chance."""
    at_stake: Impact | None = None
    """What a fall of the measure by 1 would cost. R² is no share of any rows."""

    def impact(self, fall: float, reference: str) -> Impact | None:
        if self.at_stake is None or not fall > 0:
            return None
        n, what, unit, _ = self.at_stake
        return Impact(n * fall, f"{what} than at {reference}", unit)


def ranking_claims(
    counted: Counted,
    scope: Scope,
    before: Headline | None,
    now: Headline,
    is_truncated: bool = False,
) -> Iterator[Claim]:
    """`is_truncated` says that only some of the scores get labels, which lowers any AUC."""
    stated = f"{now.name} is {now.estimate.value:.3f}"
    if now.floored[0] == "auc" and now.estimate.high < 0.5:
        stated += " (the score runs the wrong way)"
    before = before if before and before.name == now.name else None
    in_sample = counted.overview.params.baseline_is == "training"
    expected = counted.overview.params.expected_auc if scope.segment is None else None
    if expected is not None and (now.key != "auc" or is_truncated):
        reason = "only a binary classifier has an AUC"
        if is_truncated:
            reason = "expected_auc is of all scores, and only some of them get labels"
        yield not_assessed(CHECK, 0, reason, "expected_auc", standing="can_raise")
        expected = None

    def drop(source: str, reference: Estimate, whose: str, standing: Standing) -> Evidence:
        gap = difference(reference, now.estimate)
        way = "below" if gap.value >= 0 else "above"
        statement = f"{stated}, which is {abs(gap.value):.3f} {way} {whose} {reference.value:.3f}"
        if is_truncated:
            statement += " in the same range of scores"
        return Evidence(
            CHECK,
            now.key,
            f"{now.key}_drop_from_{source}",
            *gap,
            now.n,
            statement,
            p_no_gap(gap),
            standing,
            impact=now.impact(gap.value, f"{whose} {'AUC' if now.key == 'auc' else now.key}"),
        )

    measure, floored = now.floored
    reference = None
    if expected is not None:
        reference = expected if measure == "auc" else None
        yield drop("expected", exactly(expected), "the expected", "must_pass")
    if before:
        is_main = reference is None and not in_sample
        yield drop(
            "baseline", before.estimate, "the baseline's", "must_pass" if is_main else "can_raise"
        )
        reference = before.floored[1].low if is_main else reference

    usual = counted.limits.defaults[measure].fail or 0
    # A model that missed the floor on its own training rows never cleared it.
    best = before.floored[1].low if before and reference is None else reference
    floor = None if best is None or best > usual else NO_BETTER_THAN_CHANCE[measure]
    if is_truncated or (scope.segment and (reference is None or floor is not None)):
        # A narrow range of scores, as in one segment, ranks less well than the whole model.
        is_wide = now.has_wide_scores and not is_truncated
        floor = min(1 if is_wide else 0.5, NO_BETTER_THAN_CHANCE[measure])
        if reference is None:
            reason = "for part of the scores, ranking needs a held-out baseline with labels"
            yield not_assessed(CHECK, now.n, reason, now.key)
    if measure == "kappa":
        stated += f", and Cohen's kappa is {floored.value:.3f}"
    is_set = counted.limits.is_set(measure)
    # Among many parts of the sample, one would fall under a floor by chance.
    limit = exactly(
        (counted.limits.criterion(measure).fail or 0) if is_set or floor is None else floor
    )
    # Kappa stretches what accuracy has above chance to the range from 0 to 1.
    scale = divide(1 - now.estimate.value, 1 - floored.value) if measure == "kappa" else 1
    yield Evidence(
        CHECK,
        "kappa" if measure == "kappa" else now.key,
        measure,
        *floored,
        now.n,
        stated,
        None if scope.is_whole else p_no_gap(difference(floored, limit)),
        "must_pass" if reference is None or is_set else "can_raise",
        default_limit=floor,
        impact=now.impact((limit.value - floored.value) * scale, f"the floor of {limit.value:g}"),
    )
