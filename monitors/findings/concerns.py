"""What a measure means to a reader, and the cause that each finding points to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from monitors.findings.evidence import Cause, Claim, Evidence, Impact
from monitors.result_types.run import Finding, Provenance

OTHERS = "*"
Symptom = Literal["shift", "ranking", "level", "slope"]
SYMPTOMS: dict[str, Symptom] = {
    "score": "shift",
    "estimate": "shift",
    "ranking": "ranking",
    "calibration": "level",
    "immature_labels": "level",
}
"""The kinds of cause that may be an effect of a column or of an earlier one, and how each shows."""
Days = tuple[date, date]


@dataclass(frozen=True)
class Concern:
    """A check lists these by measure. The one under `OTHERS` serves for the rest."""

    cause: str
    """The kind of cause. Findings of one kind, and about one name, make one issue."""
    title: str
    """With `{name}` in it, each column or subject is a cause of its own."""
    next_step: str
    headline: str | None = None
    """Its short name, if it is among the main measures that are followed from run to run."""
    joint_title: str | None = None
    """For a cause of several names."""
    by_direction: Mapping[str, str] = field(default_factory=dict)
    """Titles for `up` and `down`."""
    if_given: tuple[str, str] | None = None
    """The parameter that the next step asks for, and the next step once it is given."""
    symptom: Symptom | None = None
    """How it shows in the rows, if not as its kind of cause does."""
    follows: str | None = None
    """A measure or a kind of cause that explains this one wherever it warns or fails."""
    if_alone: str | None = None
    """The kind of cause that takes this finding in, when nothing else is wrong with its name."""
    of_score: "Concern | None" = None
    """What holds in its place when the column is the model's output."""
    is_specific: bool = False
    """It says what went wrong, and so leads its issue where it accounts for most of the impact."""
    touches_every_row: bool = False
    """Its issue ranks so, whatever its impact counts."""
    is_silent_when_sound: bool = False
    """Its check makes no finding at all where there is no such fault."""


Concerns = Mapping[str, Mapping[str, Concern]]
"""By check, and then by measure."""

ASSUMPTION = Concern(
    "assumption",
    "The result rests on an assumption about {name}",
    "Confirm it, set the parameter or correct the schema as the finding says, and run again.",
    is_silent_when_sound=True,
)
FADED = Concern(
    "column",
    "{name} no longer tells outcomes apart as it did",
    "Check that {name} is joined to the right rows and means what it did. If it does, retrain.",
)


@dataclass(frozen=True)
class Traced:
    finding: Finding
    concern: Concern
    cause: Cause
    impact: Impact | None = None
    is_main: bool = False
    is_premise: bool = False
    days: Days | None = None
    """The first and the last that its figures cover."""


def concern_of(finding: Finding, concerns: Concerns, about: Provenance) -> Concern:
    by_measure = concerns.get(finding.check, {})
    if finding.measure == "assumption":
        return ASSUMPTION
    if concern := by_measure.get(finding.measure) or by_measure.get(OTHERS):
        is_score = about.roles.get(finding.subject, "predictor") != "predictor"
        return concern.of_score if concern.of_score and is_score else concern
    criterion = about.limits.get(finding.measure)
    title = f"{criterion.meaning}: past its limit" if criterion else "A finding needs attention"
    next_step = "Read the findings, and ask the model's owner for the cause."
    return Concern(finding.measure, title.replace("{", "{{").replace("}", "}}"), next_step)


def trace(
    finding: Finding, concerns: Concerns, about: Provenance, claim: Claim | Cause | None = None
) -> Traced:
    """A stored finding has no claim, and at most a cause."""
    concern = concern_of(finding, concerns, about)
    cause = claim if claim is None or isinstance(claim, Cause) else claim.cause
    evidence = claim if isinstance(claim, Evidence) else None
    if cause is None:
        name = (evidence and evidence.column) or finding.subject
        cause = Cause(concern.cause, (name,) if "{name}" in concern.title else ())
    if evidence is None:
        return Traced(finding, concern, cause)
    is_main = evidence.standing == "must_pass"
    return Traced(finding, concern, cause, evidence.impact, is_main, evidence.is_premise)
