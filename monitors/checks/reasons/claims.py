"""The findings on logged reasons, their limits, and what each means to a reader."""

import json
from collections.abc import Iterator

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.reasons.counts import Audit, FaultRate, count_reasons
from monitors.data.privacy import LEAST_ROWS, shown_parts
from monitors.data.sampling.scope import Scope
from monitors.findings.concerns import Concern
from monitors.findings.evidence import (
    Claim,
    Criterion,
    Evidence,
    Impact,
    Standing,
    assumption,
    not_assessed,
)
from monitors.findings.phrases import percent
from monitors.result_types.run import Question
from monitors.stats.intervals import p_equal_shares
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE, ROWS, WEIGHT
from riskmon_core.errors import listing

CHECK, SUBJECT = "reasons", "declined rows"
MISMATCH, MISSING = "logged_reason_mismatch_share", "missing_reason_share"
UNKNOWN, HELPED, UNCITED = "unknown_reason_share", "helpful_reason_share", "uncited_reason_share"
BY_GROUP = "group_reason_mismatch_share"

CRITERIA = {
    MISMATCH: Criterion(
        "above", "Share of declines with a reason that the model does not bear out", 0.05, 0.1
    ),
    BY_GROUP: Criterion(
        "above", "Share of one group's declines with such a reason", 0.05, 0.1, inherits=MISMATCH
    ),
    MISSING: Criterion("above", "Share of declines without a reason", watch=0, fail=0.01),
    UNKNOWN: Criterion("above", "Share of declines with a code that maps to nothing", watch=0),
    HELPED: Criterion(
        "above", "Share of declines with a reason that helped the applicant", watch=0.05
    ),
    UNCITED: Criterion("above", "Share of declines that a never cited feature decides", watch=0.05),
}
_WRONG = "logged_reasons"
CONCERNS = {
    MISMATCH: Concern(
        _WRONG,
        "Declined applicants are given reasons that the model does not bear out",
        "Check that production ranks reasons from this model, against a large enough background, "
        "and joins them to the right applicant, and that reason_codes is its table. Ask "
        "compliance about the notices sent.",
        headline="Wrong reasons",
    ),
    BY_GROUP: Concern(
        "reasons_by_group",
        "Wrong reasons fall more often on one group of {name}",
        "Find what differs in how that group's reasons are made, and tell compliance.",
        is_silent_when_sound=True,
    ),
    MISSING: Concern(
        "missing_reasons",
        "Some declined applicants have no logged reason",
        "Find what declines without logging one, and check that those people got a notice. If "
        "they were approved by override, give the logged decisions as the score.",
        is_silent_when_sound=True,
    ),
    UNKNOWN: Concern(
        "reason_codes",
        "Some logged reason codes map to no feature",
        "Add them to reason_codes, with an empty list for a policy rule. If a cell holds several "
        "codes, give each a column.",
        is_silent_when_sound=True,
    ),
    HELPED: Concern(
        _WRONG,
        "Declined applicants are given reasons that counted in their favour",
        "Have production list only the features that cost points, even if that makes fewer.",
        is_silent_when_sound=True,
    ),
    UNCITED: Concern(
        _WRONG,
        "A feature that often decides a decline is never given as a reason",
        "Give it a reason code, or record why applicants are not told of it.",
        is_silent_when_sound=True,
    ),
}


def claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    if (found := counted.of(count_reasons)) is None:
        return
    if scope.is_whole:
        if found.why_not:
            yield not_assessed(CHECK, 0, found.why_not, SUBJECT, MISMATCH)
        if found.unknown and not found.missing:
            reason = "without a known cut, only the rows that have a reason count as declined"
            yield not_assessed(CHECK, 0, f"{reason}. Set decision_threshold", SUBJECT, MISSING)
        if found.guessed_favourable:
            text = (
                f"Is {found.guessed_favourable} the favourable decision? It was taken to be, as "
                "fewer of its rows have reasons. Set favourable_label."
            )
            line = f"favourable_label: {json.dumps(found.guessed_favourable)}"
            question = Question(parameter="favourable_label", text=text, line=line)
            yield assumption(CHECK, "the favourable decision", question)
    if not found.unknown:
        return
    declined = found.unknown.within(scope.sample)[1][ROWS]
    if found.missing:
        yield from _share(found.missing, scope, MISSING, "have no logged reason", declined)
    codes = (
        f"The sample's commonest: {listing(found.unknown_codes)}." if found.unknown_codes else ""
    )
    what = "have a code that maps to no feature"
    yield from _share(found.unknown, scope, UNKNOWN, what, declined, codes)
    if audit := found.audit:
        yield from _audited(audit, scope, declined)
        for name, rate in audit.by_group.items():
            yield from _by_group(name, counted.overview.groups[name], rate, scope)


def _audited(audit: Audit, scope: Scope, declined: float) -> Iterator[Claim]:
    asked = audit.mismatch.within(scope.sample)[1]
    if scope.is_whole and asked[ROWS] < LEAST_ROWS:
        yield not_assessed(CHECK, 0, "too few declined rows could be audited", SUBJECT, MISMATCH)
        return
    method = next(iter(audit.fits))
    method += ", the method that fits best" if len(audit.fits) > 1 else ""
    what = "have a logged reason that the model does not bear out"
    remark = f"Judged by {method}. {_commonest(audit, 'mismatched')}".strip()
    yield from _share(audit.mismatch, scope, MISMATCH, what, declined, remark, "must_pass")
    what = "have a logged reason that counted in their favour"
    yield from _share(audit.helped, scope, HELPED, what, declined, _commonest(audit, "helped"))
    for reason in audit.reasons if scope.is_whole else ():
        if not reason.is_ever_cited and reason.decides[ROWS] >= LEAST_ROWS:
            share = scope.sample.share(reason.decides, asked, icc=1.0)
            name = ", ".join(reason.features)
            statement = (
                f"{name} is among the model's leading reasons for {percent(share.value)} of the "
                "declined rows, and is never cited"
            )
            estimate = *share.estimate(), asked[ROWS]
            yield Evidence(CHECK, name, UNCITED, *estimate, statement, None, "listed_if_raised")


def _commonest(audit: Audit, fault: str) -> str:
    often = [each for each in audit.reasons if getattr(each, fault)[ROWS] >= LEAST_ROWS]
    often.sort(key=lambda each: -getattr(each, fault)[WEIGHT])
    return (
        f"Most often in the sample: {listing([each.name for each in often[:3]])}." if often else ""
    )


def _share(
    rate: FaultRate,
    scope: Scope,
    measure: str,
    what: str,
    declined: float,
    remark: str = "",
    standing: Standing = "listed_if_raised",
) -> Iterator[Evidence]:
    if (n := rate.within(scope.sample)[1][ROWS]) >= LEAST_ROWS:
        share = rate.share(scope.sample)
        yield Evidence(
            CHECK,
            SUBJECT,
            measure,
            *share.estimate(),
            n,
            f"{percent(share.value)} of the declined rows {what}",
            standing=standing,
            impact=Impact(share.value * declined, f"declined rows {what}"),
            remark=remark,
        )


def _by_group(
    name: str, labels: tuple[str, ...], rate: FaultRate, scope: Scope
) -> Iterator[Evidence]:
    """A group is named only if it fares worse than the other rows, and the limit is past."""
    faulty, asked = rate.within(scope.sample)
    own = scope.sample.share(faulty, asked, rate.icc)
    others = scope.sample.share(faulty.sum(axis=0) - faulty, asked.sum(axis=0) - asked, rate.icc)
    sizes = asked[:, ROWS]
    is_large = np.minimum(sizes, sizes.sum() - sizes) >= LEAST_ROWS_TO_JUDGE
    # A small group has few declines in a month, but several wrong ones are evidence enough.
    is_judged = (
        shown_parts(sizes) & (is_large | (faulty[:, ROWS] >= LEAST_ROWS)) & (sizes < sizes.sum())
    )
    for at in np.flatnonzero(is_judged[:-1]):
        group, rest = own.at(at), others.at(at)
        yield Evidence(
            CHECK,
            f"{name}={labels[at]}",
            BY_GROUP,
            *group.estimate(),
            sizes[at],
            f"Among the declined rows with {name}={labels[at]}, {percent(group.value)} have a "
            f"logged reason that the model does not bear out, against {percent(rest.value)} of "
            "the others",
            float(p_equal_shares(group, rest)) if group.value > rest.value else 1.0,
            "listed_if_raised",
            column=name,
        )
