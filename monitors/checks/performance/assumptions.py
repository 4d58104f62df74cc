"""What had to be assumed about the score."""

from collections.abc import Iterator

from monitors.data.outcomes.rows import Target
from monitors.findings.evidence import Note


def assumptions(target: Target) -> Iterator[Note]:
    if (scale := target.scale) is None or target.cut is None:
        return
    if target.is_cut_assumed:
        assumed = f"{target.high_class} from a score of {scale.spell(target.cut)} up"
        if scale.is_plain:
            assumed = "positive from a probability of 0.5"
        yield _warning(
            "decision_threshold",
            f"Decisions are assumed to be {assumed}; "
            "set decision_threshold to the cut that is really used.",
        )
    if scale.likely_codes:
        yield _warning(
            scale.column,
            f"{scale.column} holds {' and '.join(map(scale.spell, scale.likely_codes))}, far from "
            "its other values, and that is assumed to be a score; list a code for no score in "
            "specialValues.",
        )
    if scale.source == "sample labels":
        yield _warning(
            "high_score_means",
            f"A high score is assumed to mean {target.high_class}, from the sample's own labels, "
            "so a score that has turned round would go unseen; set high_score_means.",
        )
    elif scale.source == "baseline labels" and scale.kind == "probability":
        yield _warning(
            "high_score_means",
            f"The score is assumed to be the probability of {target.high_class}, as the baseline's "
            "labels show, though that is not the positive class; set high_score_means to the "
            "class that it is meant to be the probability of.",
        )


def _warning(subject: str, message: str) -> Note:
    return Note("performance", subject, "assumption", "warn", 0, message)
