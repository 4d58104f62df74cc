"""Each segment's statuses, and the few of its findings that stand beside the whole sample's."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from monitors.checks.check import Check, Counted
from monitors.data import privacy
from monitors.data.overview import Overview
from monitors.findings import judge
from monitors.findings.evidence import Claim, Evidence, Note, not_assessed
from monitors.findings.ids import finding_id
from monitors.findings.judge import RAISED, WORST_FIRST, Verdict
from monitors.findings.limits import Limits
from monitors.result_types.run import CheckStatus
from monitors.result_types.segments import SegmentsResult, SegmentSummary
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE

TOO_SMALL = "small_segment"
_LEAST_ECHOES = 3


def segment_claims(check: Check, counted: Counted) -> Iterator[Claim]:
    for scope in counted.overview.segment_scopes():
        for claim in check.claims(counted, scope):
            if isinstance(claim, Evidence) and claim.n < privacy.LEAST_ROWS:
                reason = f"{claim.measure} would rest on under {privacy.LEAST_ROWS} rows"
                subject = claim.topic or claim.subject
                claim = not_assessed(claim.check, 0, reason, subject, claim.measure, claim.standing)
            yield replace(claim, segment=scope.segment)


def small_segment_notes(overview: Overview) -> Iterator[Note]:
    for column in overview.segments:
        for level in column.small:
            reason = (
                f"a segment needs {LEAST_ROWS_TO_JUDGE} rows in the sample, "
                f"and this has {level.rows}"
            )
            if level.label is None:
                reason = "each of these levels has only a few rows"
            segment, message = column.segment(level.label), f"Not assessed: {reason}."
            yield Note(
                "data_quality",
                column.name,
                TOO_SMALL,
                "not_assessed",
                level.rows,
                message,
                segment=segment,
            )


def summarise_segments(
    overview: Overview, verdicts: Sequence[Verdict], needed: Sequence[str]
) -> SegmentsResult:
    """`needed` are the checks without whose verdict a segment cannot pass."""
    by_segment = defaultdict[str | None, list[Verdict]](list)
    for verdict in verdicts:
        if verdict.claim.measure != TOO_SMALL:
            by_segment[verdict.claim.segment].append(verdict)
    scopes = {scope.segment: scope for scope in overview.segment_scopes()}
    asked = sorted({verdict.claim.check for name in scopes for verdict in by_segment[name]})
    summaries = []
    for column in overview.segments:
        for label in column.labels:
            segment = column.segment(label)
            found = by_segment[segment]
            checks: dict[str, CheckStatus] = {
                check: judge.check_status(found, check, segment) or "not_applicable"
                for check in asked
            }
            is_settled = all(checks[c] in ("pass", "not_applicable") for c in needed if c in checks)
            raised = [status for status in RAISED if status in checks.values()]
            summaries.append(
                SegmentSummary(
                    segment=segment,
                    column=column.name,
                    level=label,
                    rows=scopes[segment].sample.rows,
                    baseline_rows=scopes[segment].baseline.rows,
                    status=raised[0] if raised else "pass" if is_settled else "inconclusive",
                    checks=checks,
                    main_findings=[v.finding for v in found if v.claim.standing == "must_pass"],
                )
            )
        summaries += [
            SegmentSummary(
                segment=column.segment(level.label),
                column=column.name,
                level=level.label,
                rows=level.rows,
                baseline_rows=level.baseline_rows,
                status="not_assessed",
                checks=dict.fromkeys(asked, "not_assessed"),
                main_findings=[],
            )
            for level in column.small
        ]
    return SegmentsResult(segments=summaries) if summaries else SegmentsResult()


def listed(
    verdicts: Sequence[Verdict], counted: Counted, tracked: Collection[str] = ()
) -> list[Verdict]:
    """Of a segment's findings, those that warn or fail, and those whose id is among `tracked`.

    A fault of the whole sample that most segments merely repeat stands once.
    """
    whole = {v.finding.id: v for v in verdicts if not v.claim.segment}

    def question(verdict: Verdict) -> str:
        claim = verdict.claim
        return finding_id(claim.check, claim.measure, claim.topic or claim.subject)

    def is_echo(verdict: Verdict) -> bool:
        of_all = whole.get(question(verdict))
        return of_all is not None and not _is_worse(verdict, of_all, counted.limits)

    raised = [v for v in verdicts if v.claim.segment and v.finding.status in RAISED]
    echoes = Counter(map(question, raised))
    n_segments = sum(len(column.labels) for column in counted.overview.segments)
    most = max(n_segments / 2, _LEAST_ECHOES - 1)
    kept = {v.finding.id for v in raised if not is_echo(v) or echoes[question(v)] <= most}
    return [
        verdict
        for verdict in verdicts
        if not verdict.claim.segment
        or verdict.claim.measure == TOO_SMALL
        or verdict.finding.id in kept
        or verdict.finding.id in tracked
    ]


def _is_worse(segment: Verdict, whole: Verdict, limits: Limits) -> bool:
    """By its status, by an interval wholly past the other's, or as a ratio on the other side."""
    if segment.finding.status != whole.finding.status:
        return WORST_FIRST.index(segment.finding.status) < WORST_FIRST.index(whole.finding.status)
    part, of_all = segment.claim, whole.claim
    if not (isinstance(part, Evidence) and isinstance(of_all, Evidence)):
        return False
    bad_side = limits.criterion(part.measure).bad_side
    if bad_side == "either" and (part.value > 1) != (of_all.value > 1):
        return True
    is_high = of_all.value > 1 if bad_side == "either" else bad_side == "above"
    return part.low > of_all.high if is_high else part.high < of_all.low
