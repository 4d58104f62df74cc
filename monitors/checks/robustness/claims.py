"""From the engine's results to claims about the explanations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from monitors.checks.check import Counted
from monitors.checks.robustness.study import Studied, run_study
from monitors.data.overview import Overview
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Note, not_assessed
from monitors.findings.ids import comparison_topic
from monitors.stats.intervals import Estimate, Share, bounded_mean, difference, magnitude, p_no_gap
from riskmon_core.levels import find_level

if TYPE_CHECKING:
    from robustness.engine import Engine

CHECK = "robustness"
MOST_DRIFTED_FEATURES = 5
MAIN_QUESTIONS = ("score_mismatch_share", "faithfulness", "reason_survival")


def claims(counted: Counted, scope: Scope) -> list[Claim]:
    overview, study = counted.overview, counted.of(run_study)
    if not scope.is_whole:
        # Too few rows are explained to ask anything else of a period.
        if study and study.misses and scope.steps and not scope.segment:
            return [_with_standing(_mismatch(study, study.misses.within(scope.steps)))]
        return []
    if study:
        return _audit(study, overview)
    is_off = overview.params.robustness is False
    reason = "the parameter robustness is false" if is_off else "no model file was given"
    return [not_assessed(CHECK, overview.sample.rows, reason)]


def _audit(study: Studied, overview: Overview) -> list[Claim]:
    engine, results = study.engine, study.results
    claims: list[Claim] = []
    if not results:
        claims += map(_with_standing, _reproduction(study, overview.sample.rows))
        reason = "even the smallest study of this model is over the budget of predictions"
        measures = [
            "faithfulness",
            "reason_survival" if engine.has_classes else "excess_instability",
        ]
        return claims + [_unsettled("model", measure, 0, reason) for measure in measures]
    first: dict[str, Audited] = {}
    for label in engine.plan.explainers:
        stages = {s.perturbation: results[s.name] for s in engine.stages if s.explainer == label}
        first[label] = audited = Audited(_title(engine, label), next(iter(stages.values())))
        small = [
            Audited(audited.subject, result)
            for name, result in stages.items()
            if engine.worker.perturbations[name].is_small
        ]
        # There is no small change to a category, so without numbers these do not apply.
        if not engine.study.profile.is_categorical.all():
            claims += _stability(audited, small, engine.has_classes, overview)
        if engine.worker.explainers[label].is_random:
            noise = list(_seed_noise(audited, engine.has_classes))
            if study.budget and study.budget.work == "smaller background":
                reason = "the budget of predictions left a small background, which adds noise"
                noise = [_unsettled(one.subject, one.measure, one.n, reason) for one in noise]
            claims += noise
        claims += _faithfulness(audited)
    claims += _agreement(first)
    leading = next(iter(first.values()))
    return [
        *map(_with_standing, (*_reproduction(study, overview.sample.rows), *claims)),
        *_reasoning_drift(leading),
    ]


def _unsettled(subject: str, measure: str, n: float, reason: str) -> Note:
    message = f"Not settled: {reason}. Name the explainer in `explainers` to get the full study."
    return Note(CHECK, subject, measure, "inconclusive", n, message, "must_pass")


def _with_standing(claim: Claim) -> Claim:
    return replace(claim, standing="must_pass") if claim.measure in MAIN_QUESTIONS else claim


def _title(engine: "Engine", label: str) -> str:
    name = engine.plan.explainers[label].name
    return name if name.lower() == label else label


@dataclass(frozen=True)
class Summary:
    """One metric's statistics among a stage's."""

    metrics: Mapping[str, Any]
    metric: str

    def __getitem__(self, statistic: str) -> Any:
        return self.metrics[f"{self.metric}_{statistic}"]

    def get(self, statistic: str) -> Any:
        return self.metrics.get(f"{self.metric}_{statistic}")


@dataclass(frozen=True)
class Audited:
    """One stage's result."""

    subject: str
    result: Mapping[str, Any]

    @property
    def n_rows(self) -> int:
        return self.result["n_rows"]

    def of(self, metric: str) -> Summary:
        return Summary(self.result["metrics"], metric)

    def claim(
        self, metric: str, measure: str, statement: str, otherwise: str, least: float = 0
    ) -> Claim:
        """About a metric's mean. `statement` has a place for it."""
        summary = self.of(metric)
        if not summary.get("n_instances"):
            return self.unassessed(measure, otherwise)
        mean = _mean_of(summary, least)
        n = summary["n_instances"]
        return Evidence(CHECK, self.subject, measure, *mean, n, statement.format(mean.value))

    def unassessed(self, measure: str, reason: str) -> Note:
        message = f"Not assessed: {reason}."
        return Note(CHECK, self.subject, measure, "not_assessed", self.n_rows, message)


def _mean_of(summary: Summary | Mapping[str, Any], least: float = 0) -> Estimate:
    return bounded_mean(summary["mean"], summary["std"], summary["n_instances"], least)


def _reproduced(study: Studied) -> Summary:
    return Summary(study.reproduction, "ScoreReproduction")


def _reproduction(study: Studied, n_rows: int) -> Iterator[Claim]:
    found, measure = _reproduced(study), "score_mismatch_share"
    if found.get("mismatch_share") is None:
        reason = "the sample has no logged scores to hold the model file against"
        if found.get("compared"):
            reason = "the logged decisions are all alike, so any model could reproduce them"
        message = f"Not assessed: {reason}."
        yield Note(CHECK, "model", measure, "not_assessed", n_rows, message)
        message = "The robustness findings assume that the model file is the one in production."
        yield Note(CHECK, "model", CHECK, "warn", n_rows, message)
        return
    yield _mismatch(study, Share(found["n_mismatched"], found["n_instances"]))


def _mismatch(study: Studied, missed: Share) -> Evidence:
    found, (n_wrong, n) = _reproduced(study), missed
    cause = (
        replace(found, metrics=study.misses.worst) if study.misses and study.misses.worst else found
    )
    cause = cause if cause.get("reason") else found
    statement = f"The model file reproduces all {n:,} logged {found['compared']}"
    if n_wrong:
        statement = f"The model file misses {n_wrong:,} of {n:,} logged {found['compared']}"
    threshold = study.engine.study.predictor.threshold
    if found["compared"] == "decisions" and threshold is not None:
        statement += f" at a threshold of {threshold:.4g}"
    if n_wrong:
        statement += f": {cause['reason']}"
    return Evidence(
        CHECK,
        "model",
        "score_mismatch_share",
        *missed.estimate(),
        n,
        statement,
        is_premise=True,
        follows_model_file=bool(cause.get("is_same_model")),
    )


def _stability(
    audited: Audited, small: list[Audited], has_classes: bool, overview: Overview
) -> Iterator[Claim]:
    """Only a small change of input can be expected to leave an explanation as it was."""
    if not small:
        reason = "none of the perturbations is a small change, as LocalGaussianNoise is"
        yield audited.unassessed("excess_instability", reason)
    for stage in small:
        change = "a small change of input"
        if len(small) > 1:
            change += f" ({stage.result['stage']})"
        # Less its noise floor, this would fall as an explainer gets noisier.
        yield stage.claim(
            "AttributionChange",
            "excess_instability",
            f"Under {change}, {audited.subject}'s explanations move by {{:.3f}} on a scale "
            "from 0 to 1",
            "no row had a numerical feature that the perturbation could change",
        )
        if has_classes:
            yield stage.claim(
                "AdverseReasonStability",
                "reason_survival",
                f"Of the leading reasons that {audited.subject} gives for {_whose(stage)}, "
                f"{{:.1%}} survive {change}",
                "no explained row had both reasons to give and a changed neighbour",
            )
        yield from _group_gaps(stage, overview.params.reference_groups)


def _whose(stage: Audited) -> str:
    declined_only = stage.of("AdverseReasonStability")["rows"] == "declined"
    return "an adverse decision" if declined_only else "a decision"


def _group_gaps(stage: Audited, references: Mapping[str, Any]) -> Iterator[Claim]:
    found, measure = stage.of("GroupInstability"), "group_instability_gap"
    for column, n_left_out in (found.get("n_left_out") or {}).items():
        groups = [group for group in found["groups"] if group["column"] == column]
        if len(groups) < 2:
            reason = f"fewer than two groups of {column} had enough rows with a changed neighbour"
            yield Audited(column, stage.result).unassessed(measure, reason)
            continue
        if n_left_out:
            message = (
                f"Not assessed: the stability of {stage.subject} for {n_left_out:,} explained "
                f"rows whose group of {column} is unknown or too small."
            )
            yield Note(CHECK, column, measure, "not_assessed", n_left_out, message)
        reference = max(groups, key=lambda group: group["n_instances"])
        if column in references:
            declared = find_level(references[column], [group["group"] for group in groups])
            reference = reference if declared is None else groups[declared]
        for group in groups:
            if group is not reference:
                yield _group_gap(stage.subject, column, group, reference)


def _group_gap(explainer: str, column: str, *pair: dict[str, Any]) -> Evidence:
    better, worse = sorted(pair, key=lambda group: group["mean"])
    names = [f"{column}={group['group']}" for group in pair]
    gap = difference(_mean_of(worse), _mean_of(better))
    return Evidence(
        CHECK,
        f"{column}={worse['group']}",
        "group_instability_gap",
        *magnitude(gap),
        min(group["n_instances"] for group in pair),
        f"Under a small change of input, {explainer}'s explanations move by {worse['mean']:.3f} "
        f"for {column}={worse['group']} and {better['mean']:.3f} for {column}={better['group']}",
        p_value=p_no_gap(gap),
        column=column,
        topic=f"{explainer}/" + comparison_topic(names[0], names),
    )


def _seed_noise(stage: Audited, has_classes: bool) -> Iterator[Claim]:
    yield stage.claim(
        "AttributionChange_reseeded",
        "seed_noise",
        f"A change of seed alone, and so of every random draw, moves {stage.subject}'s "
        "explanations by {:.3f} on a scale from 0 to 1",
        "no row was explained",
    )
    if has_classes:
        yield stage.claim(
            "AdverseReasonStability_reseeded",
            "reason_survival_reseeded",
            f"Of the leading reasons that {stage.subject} gives for {_whose(stage)}, {{:.1%}} "
            "survive a change of seed alone",
            "no explained row had adverse reasons",
        )


def _faithfulness(stage: Audited) -> Iterator[Claim]:
    found = stage.of("Faithfulness")
    gaps = found["pgi_mean"], found["pgu_mean"]
    pgi, pgu = (f"{gap:,.0f}" if gap >= 100 else f"{gap:.3g}" for gap in gaps)
    yield stage.claim(
        "Faithfulness",
        "faithfulness",
        f"{stage.subject} matches the effect of knocking out each feature with a cosine of "
        f"{{:.2f}}, where a constant or random explainer gets 0 (PGI {pgi}, "
        f"PGU {pgu})",
        "faithfulness needs explained rows that the model treats differently",
        least=-1,
    )
    if stage.of("Faithfulness_local_fit").get("n_instances") is not None:
        yield stage.claim(
            "Faithfulness_local_fit",
            "local_fit",
            f"{stage.subject}'s local models fit the model with a mean R² of {{:.2f}}",
            "no local model had a fit",
        )


def _agreement(by_explainer: Mapping[str, Audited]) -> Iterator[Claim]:
    for label, stage in by_explainer.items():
        for other in stage.of("ExplainerAgreement").get("with") or ():
            if label < other["explainer"]:
                pair = f"{stage.subject} and {by_explainer[other['explainer']].subject}"
                statement = (
                    f"{pair} agree with a mean cosine of {other['mean']:.2f}, and share "
                    f"{other['feature_agreement']:.0%} of their leading features"
                )
                mean, n = _mean_of(other, least=-1), other["n_instances"]
                yield Evidence(CHECK, pair, "explainer_agreement", *mean, n, statement)


def _reasoning_drift(stage: Audited) -> Iterator[Claim]:
    found = stage.of("AttributionDrift")
    if found["importance_shift"] is None:
        reason = "a shift in reasoning needs two rows in each table, and attributions other than 0"
        yield stage.unassessed("importance_shift", reason)
        return
    n, features = min(found["n_instances"], found["n_baseline_instances"]), found["features"]
    shift = Estimate(*(found[f"importance_shift{end}"] for end in ("", "_low", "_high")))
    statement = (
        f"Between baseline and sample, {shift.value:.1%} of the importance moved to other "
        f"features (nDCG {found['ndcg']:.3f})"
    )
    yield Evidence(CHECK, stage.subject, "importance_shift", *shift, n, statement, found["p_value"])
    deviation = found["score_deviation"]
    if deviation <= 1e-9 * max(feature["baseline_importance"] for feature in features):
        return
    for rank, feature in enumerate(features[:MOST_DRIFTED_FEATURES], 1):
        effect = Estimate(
            *(feature[f"score_effect{end}"] / deviation for end in ("", "_low", "_high"))
        )
        # These were picked as the largest of all the features, which the p-value must allow for.
        p_value = min(p_no_gap(effect) * len(features), 1.0)
        if rank == 1 or p_value < 0.05:
            statement = (
                f"Drift in {feature['feature']} ranks {rank} by its effect on the score, which it "
                f"{'raises' if effect.value > 0 else 'lowers'} by {abs(effect.value):.2f} "
                "standard deviations"
            )
            size = magnitude(effect)
            yield Evidence(CHECK, feature["feature"], "score_effect", *size, n, statement, p_value)
