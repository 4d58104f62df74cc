"""A change in a column that the model does not use cannot be the model's failure."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from monitors.checks.check import Counted
from monitors.data.model_probe import probe_model
from monitors.findings.evidence import Claim, Evidence


def excusing_ignored_columns(claims: Iterable[Claim], counted: Counted) -> Iterator[Claim]:
    reasons = dict.fromkeys(counted.of(probe_model).ignored, "the model ignores this column")
    for field in counted.overview.roles.watched_classes:
        reasons[field.name] = "this protected class is not known to be a predictor"
    for claim in claims:
        if claim.subject in reasons:
            claim = replace(
                claim,
                standing="can_raise" if claim.standing == "most_must_pass" else claim.standing,
            )
            if isinstance(claim, Evidence):
                claim = replace(claim, warns_because=reasons[claim.subject])
        yield claim
