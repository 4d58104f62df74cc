"""What each metric of an explanation means. A plug-in's metric is shown under its own name."""

from dataclasses import dataclass
from math import inf

from monitors.drawing.wording import fixed, number


@dataclass(frozen=True)
class Term:
    key: str
    title: str
    meaning: str = ""
    higher_is_worse: bool | None = None
    """None where the report cannot know."""
    bounds: tuple[float, float] = (-inf, inf)

    @property
    def is_bounded(self) -> bool:
        return self.bounds[1] < inf

    def written(self, value: float | None) -> str:
        return fixed(value) if self.is_bounded else number(value)


LOCAL_METRICS = (
    Term(
        "AttributionChange",
        "Attribution change",
        "How far a row's explanation moves: 0 when it stays the same, about 0.7 when the new one "
        "is unrelated, 1 when it is the opposite.",
        True,
        (0, 1),
    ),
    Term(
        "AdverseReasonStability",
        "Reason survival",
        "The share of a decision's leading reasons that are still among the leading ones.",
        False,
        (0, 1),
    ),
    Term(
        "RankBiasedOverlap",
        "Rank-biased overlap",
        "How alike the two rankings of the features are, from 0 to 1. The top ranks count most.",
        False,
        (0, 1),
    ),
    Term(
        "SignConsistencyRate",
        "Sign consistency",
        "The share of features that still push the score the same way.",
        False,
        (0, 1),
    ),
    Term(
        "RelativeInputStability",
        "Relative input stability",
        "The change of explanation over the change of input, for a row's worst neighbour. It can "
        "depend on the units, so compare explainers only where those are the same.",
        True,
        (0, inf),
    ),
)

GLOBAL_METRICS = (
    Term(
        "GlobalConsistencyMetric",
        "Consistency",
        "how often rows with the same leading features get the same decision",
    ),
    Term(
        "GlobalSufficiencyMetric",
        "Sufficiency",
        "how often the rows that an explanation applies to get the same decision",
    ),
)

AUDITS = (
    Term("Faithfulness", "Faithfulness"),
    Term("ExplainerAgreement", "Agreement of explainers"),
    Term("AttributionDrift", "Drift of importance"),
    Term("GroupInstability", "Stability by group"),
    Term("ScoreReproduction", "Reproduction of the logged scores"),
    Term("prediction_flip_rate", "Flipped decisions"),
)

TERMS = {term.key: term for term in (*LOCAL_METRICS, *GLOBAL_METRICS, *AUDITS)}


def term_for(key: str) -> Term:
    return TERMS.get(key, Term(key, key))
