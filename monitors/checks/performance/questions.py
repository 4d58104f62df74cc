"""What the tables cannot tell of the score, the labels and the baseline. The user is asked."""

from collections.abc import Iterator, Sequence

from monitors.checks.check import Counted
from monitors.checks.performance.binary import Binary
from monitors.checks.performance.counts import BinaryCounts, count_baseline, count_sample
from monitors.checks.performance.measures import measure_baseline
from monitors.data.outcomes.rows import Target
from monitors.data.outcomes.score_bins import POSITIVE, class_name
from monitors.findings.evidence import Evidence, Note, assumption
from monitors.findings.judge import RAISED, Verdict
from monitors.result_types.run import Question

CHECK = "performance"
_NEAR_PERFECT, _WEIGHTED = 0.99, 0.4
_ODDS_OF_RESAMPLING = 1.5
_SIGNS_OF_RESAMPLING = ("observed_over_expected_change", "label_share_ratio")
_SIGNS_OF_YOUTH = ("late_event_rate_ratio", "labelled_share")
_RATIO_OF_A_GAP = {
    "calibration_gap": "observed_over_expected",
    "mean_error": "actual_over_predicted",
}
"""A gap is only a size. Its ratio has the side."""


def assumptions(target: Target) -> Iterator[Note]:
    """These were needed to read the score at all."""
    if (scale := target.scale) is None:
        return
    if scale.likely_codes:
        codes = list(map(scale.spell, scale.likely_codes))
        text = (
            f"{scale.column} holds {' and '.join(codes)}, far from its other values, and that is "
            "read as a score. If it is a code for no score, list it in the schema."
        )
        line = f"specialValues: [{{values: [{', '.join(codes)}], purpose: no score}}]"
        yield assumption(CHECK, scale.column, _question("specialValues", text, line))
    text = ""
    if scale.source == "sample labels":
        text = (
            f"Does a high score mean {target.high_class}? That is taken from the sample's own "
            "labels, so a score that has turned round would go unseen."
        )
    elif scale.source == "baseline labels" and scale.kind == "probability":
        text = (
            f"Is the score meant to be the probability of {target.high_class}? The baseline's "
            "labels show that it is, though that is not the positive class."
        )
    if text:
        question = _question("high_score_means", text, f"high_score_means: {target.high_class}")
        yield assumption(CHECK, "high_score_means", question)


def questions(counted: Counted, verdicts: Sequence[Verdict]) -> Iterator[Question]:
    target = counted.overview.target
    raised = {
        verdict.finding.id: verdict.claim
        for verdict in verdicts
        if verdict.finding.status in RAISED and isinstance(verdict.claim, Evidence)
    }
    if target.is_cut_assumed and target.scale and target.cut is not None:
        cut = target.scale.spell(target.cut)
        text = (
            f"Which cut-off is in use? The confusion matrix assumes {target.high_class} from a "
            f"score of {cut} up, fairness is judged at three cuts, and the rate of "
            "decisions is not judged."
        )
        ids = [id_ for id_, claim in raised.items() if claim.measure == "selection_rate_ratio"]
        yield _question("decision_threshold", text, f"decision_threshold: {cut}", ids)
    yield from _of_young_labels(counted, raised)
    # What the model or its baseline always was cannot explain a fault that has an onset.
    steady = {id_: c for id_, c in raised.items() if not (c.timing and c.timing.since)}
    yield from _of_training(counted, steady)
    yield from _of_calibration(counted, steady, verdicts)
    yield from _of_resampling(counted, steady)
    drop = [id_ for id_, claim in raised.items() if claim.measure == "auc_drop_from_expected"]
    if drop and target.scale is None:
        text = (
            "Is there a column of probabilities? An AUC from predicted classes is lower by nature."
        )
        yield _question("probability_column", text, "probability_column: probability", drop)


def _of_young_labels(counted: Counted, raised: dict[str, Evidence]) -> Iterator[Question]:
    if not counted.overview.calendar or counted.overview.maturity:
        return
    ids = [id_ for id_, claim in raised.items() if claim.check in (CHECK, "backtest")]
    if ids:
        looks_young = any(raised[id_].measure in _SIGNS_OF_YOUTH for id_ in ids)
        text = (
            "How long does an outcome take to show? "
            + ("The last labels look immature. " if looks_young else "")
            + "Without that, every label counts, and no fault in outcomes can end. If the labels "
            "are final, give 0d."
        )
        yield _question("outcome_window", text, "outcome_window: 12m", ids)


def _of_training(counted: Counted, steady: dict[str, Evidence]) -> Iterator[Question]:
    params, outputs = counted.overview.params, counted.overview.roles.with_role("score")
    if params.baseline_is == "training":
        if params.expected_auc is None and counted.overview.target.task == "binary":
            text = "What was the AUC on held-out rows? A drop from training rows only warns."
            yield _question("expected_auc", text, "expected_auc: <that AUC>")
        if floors := [id_ for id_, claim in steady.items() if claim.measure == "r2"]:
            text = "What R² did validation accept on held-out rows? Training rows cannot tell."
            yield _question("limits", text, "limits: {r2: <the lowest acceptable>}", floors)
        return
    ids = [
        id_
        for id_, claim in steady.items()
        if counted.limits.criterion(claim.measure).from_baseline_output
        or claim.subject in (*(field.name for field in outputs), params.probability_column)
    ]
    before = counted.of(measure_baseline)
    is_near_perfect = bool(before and (before.auc or 0) > _NEAR_PERFECT)
    has_dropped = any(steady[id_].measure.endswith("_drop_from_baseline") for id_ in ids)
    if ids and (has_dropped or is_near_perfect) and "baseline_is" not in params.model_fields_set:
        text = "Was the model trained on the baseline's rows? Any model does better on those"
        text += ", and it is all but perfect there." if is_near_perfect else "."
        yield _question("baseline_is", text, "baseline_is: training", ids)


def _of_calibration(
    counted: Counted, steady: dict[str, Evidence], verdicts: Sequence[Verdict]
) -> Iterator[Question]:
    """Only predictions that were always too high, or too spread, may be meant so."""
    values = {v.finding.id: v.claim.value for v in verdicts if isinstance(v.claim, Evidence)}
    ratios = {}
    for id_, claim in steady.items():
        if counted.limits.criterion(claim.measure).calibration in ("level", "slope"):
            ratio = _RATIO_OF_A_GAP.get(claim.measure, claim.measure)
            value = values.get(id_.replace(claim.measure, ratio, 1), 1)
            if value < 1 and id_.replace(claim.measure, f"{ratio}_change", 1) not in steady:
                ratios[id_] = value
    if ratios and counted.overview.params.calibration is None:
        text = (
            "Are the predictions meant to be right on average (exact), to overstate "
            "(conservative), or only to rank, as with class weights (relative)?"
        )
        likelier = "relative" if min(ratios.values()) < _WEIGHTED else "conservative"
        yield _question("calibration", text, f"calibration: {likelier}", list(ratios))


def _of_resampling(counted: Counted, steady: dict[str, Evidence]) -> Iterator[Question]:
    overview, counts = counted.overview, (counted.of(count_baseline), counted.of(count_sample))
    if not steady or overview.params.baseline_event_rate is not None:
        return
    # Where outcomes are as the baseline's scores promised, the population has merely moved.
    has_changed = any(claim.measure in _SIGNS_OF_RESAMPLING for claim in steady.values())
    sides = [
        Binary.of(each, side) if isinstance(each, BinaryCounts) else None
        for each, side in zip(counts, overview.whole.sides, strict=True)
    ]
    before, now = (side if side and side.labelled.any() else None for side in sides)
    if before is None or not (has_changed if now else before.has_probabilities):
        return
    share = before.observed(POSITIVE).value
    usual = now.observed(POSITIVE).value if now else before.expected(POSITIVE)
    # Resampling brings the classes nearer to even.
    if _odds_of_rarer(share) > _ODDS_OF_RESAMPLING * _odds_of_rarer(usual):
        name = class_name(overview.target, POSITIVE)
        text = (
            f"Was the baseline resampled by class? {share:.1%} of its labels are {name}, against "
            f"{usual:.1%} {'in the sample' if now else 'by its own scores'}. If so, give the share "
            "that they had before."
        )
        ids = [id_ for id_, c in steady.items() if c.check in (CHECK, "stability", "backtest")]
        yield _question("baseline_event_rate", text, "baseline_event_rate: <that share>", ids)


def _odds_of_rarer(share: float) -> float:
    return min(share, 1 - share) / max(share, 1 - share)


def _question(parameter: str, text: str, line: str, findings: Sequence[str] = ()) -> Question:
    return Question(parameter=parameter, text=text, line=line, findings=list(findings))
