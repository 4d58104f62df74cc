"""Which features make up the gap in mean score of each group that fails or warns."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from monitors.broken import Broken
from monitors.checks.bias.comparisons import GapEvidence
from monitors.checks.bias.means import SMD
from monitors.checks.bias.result import BiasResult, DisparityDrivers, FeaturePart
from monitors.checks.check import FollowUp, RunContext
from monitors.checks.robustness.study import Studied, run_study
from monitors.data import privacy
from monitors.data.dataset import Dataset, Sources
from monitors.findings.judge import RAISED, Verdict
from monitors.result_types.part import Interval
from monitors.result_types.rounding import STABILITY_DIGITS, rounded
from monitors.stats.decomposition import Explained, split_gap
from riskmon_core.progress import counting
from riskmon_core.thread_limits import one_thread

if TYPE_CHECKING:
    from robustness.engine import Engine

MOST_GAPS = 50
ROWS_IN_ALL, MOST_ROWS_A_GROUP, LEAST_ROWS_A_GROUP = 3_000, 500, 50
_ROWS_A_TASK = 256
_WORTH_NAMING, _MOST_NAMED = 0.1, 3


@dataclass(frozen=True)
class Who:
    classes: tuple[str, ...]
    labels: tuple[str, ...]
    segment: str | None
    stretch: tuple[date, date] | None
    """The first days of the first and last periods, for a gap that only some of them have."""


@dataclass(frozen=True)
class Members:
    rows: np.ndarray
    """Among the study's."""
    weights: np.ndarray
    design_effect: float


def explain_gaps(context: RunContext, verdicts: Sequence[Verdict]) -> FollowUp:
    flagged: dict[frozenset[Who], list[tuple[str, GapEvidence]]] = {}
    for verdict in verdicts:
        claim = verdict.claim
        if isinstance(claim, GapEvidence) and claim.groups and verdict.finding.status in RAISED:
            flagged.setdefault(frozenset(_both(claim)), []).append((verdict.finding.id, claim))
    studied = context.counted.outcomes[run_study]
    if not flagged or studied is None or isinstance(studied, Broken) or not studied.results:
        return FollowUp()
    gaps = list(flagged.values())[:MOST_GAPS]
    wanted = list(dict.fromkeys(who for found in gaps for who in _both(found[0][1])))
    explained, study = _explain(context, studied, wanted), studied.engine.study
    drivers, sentences = [], dict[str, str]()
    for found in gaps:
        claim = found[0][1]
        group, other = (explained.get(who) for who in _both(claim))
        if group is None or other is None:
            continue
        gap, parts = split_gap(group, other)
        order = np.argsort(-(parts.value * np.sign(gap.value)).round(12), kind="stable")
        timing = claim.timing if _both(claim)[0].stretch else None
        classes = study.predictor.model.classes
        drivers.append(
            DisparityDrivers(
                id=found[0][0],
                protected_class=" & ".join(claim.classes),
                group=claim.subject,
                reference=claim.reference,
                segment=claim.segment,
                since=timing.since if timing else None,
                until=timing.until if timing else None,
                findings=[id_ for id_, _ in found],
                score_of=str(classes[study.predictor.target]) if classes else None,
                gap=Interval(**_ends(gap)),
                rows_explained=len(group.scores) + len(other.scores),
                features=[
                    FeaturePart(feature=study.profile.names[j], **_ends(parts.at(j))) for j in order
                ],
            )
        )
        if sentence := _sentence(drivers[-1]):
            # A gap in error rates has other causes than the gap in mean score.
            sentences |= {
                i: sentence for i, c in found if c.measure in ("selection_rate_ratio", SMD)
            }
    return FollowUp(BiasResult(disparity_drivers=drivers) if drivers else BiasResult(), sentences)


def _both(claim: GapEvidence) -> list[Who]:
    timing, stretch = claim.timing, None
    if timing and timing.whole_value is not None:
        stretch = timing.since or date.min, timing.until or date.max
    return [Who(claim.classes, labels, claim.segment, stretch) for labels in claim.groups]


def _ends(estimate: Sequence[float]) -> dict[str, Any]:
    ends = (rounded(end, STABILITY_DIGITS) for end in estimate)
    return dict(zip(("value", "low", "high"), ends, strict=True))


def _sentence(drivers: DisparityDrivers) -> str | None:
    def is_sure(estimate: Interval) -> bool:
        return (estimate.low or 0) * (estimate.high or 0) > 0

    if not drivers.gap.value or not is_sure(drivers.gap):
        return None
    named = [
        f"{part.feature} ({share:.0%})"
        for part in drivers.features
        if is_sure(part) and (share := (part.value or 0) / drivers.gap.value) >= _WORTH_NAMING
    ][:_MOST_NAMED]
    if not named:
        return None
    listed = " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
    return f"The gap in mean score comes chiefly from {listed}."


def _explain(context: RunContext, studied: Studied, wanted: list[Who]) -> dict[Who, Explained]:
    """Each group gets a draw of its own, so that a small one is not left with a few rows."""
    from robustness.features import draw_rows

    study, executor = studied.engine.study, context.executor
    [(_, members)] = executor.run(_read_members, context.sources, [(studied.positions, wanted)])
    size = int(np.clip(ROWS_IN_ALL // len(wanted), LEAST_ROWS_A_GROUP, MOST_ROWS_A_GROUP))
    if studied.budget and studied.budget.explanations:
        size = min(size, studied.budget.explanations // len(wanted))
    draws = {
        who: found.rows[draw_rows(study.test[found.rows], size, study.seed, "gap", found.weights)]
        for who, found in members.items()
        if min(len(found.rows), size) >= privacy.LEAST_ROWS
    }
    if not draws:
        return {}
    rows = np.unique(np.concatenate(list(draws.values())))
    tasks = [study.test[rows[i : i + _ROWS_A_TASK]] for i in range(0, len(rows), _ROWS_A_TASK)]
    listener = counting(partial(context.progress, "Gaps between groups"), len(rows))
    explainer = _shap(studied.engine)
    with (
        one_thread(),
        closing(executor.run(_attribute, explainer, tasks, listener)) as running,
    ):
        finished = dict(running)
    attributions = np.concatenate([finished[task] for task in range(len(tasks))])

    def summarised(found: Members, drawn: np.ndarray) -> Explained:
        scores, weights = study.outputs[found.rows], found.weights
        n = weights.sum() ** 2 / (weights @ weights) / found.design_effect
        copies = np.unique(drawn, return_counts=True)[1]
        return Explained(
            attributions[np.searchsorted(rows, drawn)],
            study.outputs[drawn],
            min(len(drawn) ** 2 / float(copies @ copies), n),
            float(np.average(scores, weights=weights)),
            float(np.cov(scores, aweights=weights)),
            n,
        )

    return {who: summarised(members[who], drawn) for who, drawn in draws.items()}


def _shap(engine: "Engine") -> Any:
    """The study's own explainer, if its attributions add up to the score. LIME's do not."""
    from robustness.explainers.kernel_shap import KernelSHAP
    from robustness.explainers.tree_shap import TreeSHAP

    for explainer in engine.worker.explainers.values():
        if isinstance(explainer, KernelSHAP | TreeSHAP):
            return explainer
    study = engine.study
    kind: Any = TreeSHAP if study.predictor.model.has_trees else KernelSHAP
    return kind(study.predictor, study.training, kind.Params(), study.seed, study.training_labels)


def _attribute(explainer: Any, rows: np.ndarray) -> np.ndarray:
    from robustness.explainers.checked_calls import explain_rows

    return np.asarray(explain_rows(explainer, rows).values, float)


def _read_members(sources: Sources, request: tuple[np.ndarray, list[Who]]) -> dict[Who, Members]:
    data, (positions, wanted) = sources.open(), request
    kept, design = data.sample.side.kept, data.sample.design
    rows = positions if kept is None else (np.cumsum(kept) - 1)[positions]
    members = {}
    for who in wanted:
        weights = design.weighted(_membership(data, who))[rows]
        weighted = np.flatnonzero(weights > 0)
        design_effect = 1.0
        if design.clusters and len(weighted):
            # The rows of one account are taken to have the same features.
            totals = np.bincount(design.clusters.codes[rows[weighted]], weights[weighted])
            design_effect = totals @ totals / (weights @ weights)
        members[who] = Members(weighted, weights[weighted], design_effect)
    return members


def _membership(data: Dataset, who: Who) -> np.ndarray:
    """For each row, 1 or 0, or the probability that it is in the group."""
    inferred = {groups.name: groups for groups in data.memberships}
    known = {groups.name: groups for groups in data.groups}
    shares = np.ones(data.sample.design.n_rows)
    for name, label in zip(who.classes, who.labels, strict=True):
        if name in inferred:
            shares *= inferred[name].probabilities[inferred[name].labels.index(label)]
        else:
            shares *= known[name].rows.codes == known[name].labels.index(label)
    for segments in data.segments:
        for code, label in enumerate(segments.column.labels):
            if segments.column.segment(label) == who.segment:
                shares *= segments.rows[1].codes == code
    if who.stretch and data.periods:
        steps, (first, last) = data.periods.steps, who.stretch
        days = map(data.periods.calendar.first_day, range(steps.size - 1))
        shares *= np.array([*(first <= day <= last for day in days), False])[steps.codes]
    return shares
