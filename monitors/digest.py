"""What a reader is told first, in the terminal and on the report's first page alike."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from monitors.checks import CHECKS, CONCERNS, check_title
from monitors.drawing.privacy import LEAST_ROWS, is_tiny, sample_rows
from monitors.drawing.wording import (
    counted,
    days_between,
    fixed,
    joined,
    onset,
    percent,
    sample_day,
)
from monitors.findings.concerns import Concern, concern_of
from monitors.result_types.run import Finding, Issue, MainMeasure, PeriodUnit, RunResult

MOST_FACETS = 3


@dataclass(frozen=True)
class IssueSummary:
    """An issue with what a reader needs beside it."""

    number: int
    issue: Issue
    findings: list[Finding]
    history: str
    clue: str
    """The message of another finding, which says what went wrong."""
    impact: str
    besides: str
    """What its other findings add to the leading one."""

    @property
    def lead(self) -> Finding:
        return self.findings[0]

    @property
    def is_of_one_class(self) -> bool:
        return self.issue.cause == "protected_class" and len(self.issue.names) == 1


@dataclass(frozen=True)
class Digest:
    verdict: str
    since_previous: str
    checks: dict[str, str]
    """The status of each."""
    measures: list[MainMeasure]
    issues: list[IssueSummary]
    former: list[tuple[str, str]]
    """The previous result's issues that are not open now: what became of them, and their titles."""
    gaps: list[tuple[str, str]]
    """What was not assessed: a heading and a sentence, the weightiest first."""


def presentable(result: RunResult) -> list[Finding]:
    """Every finding. One that rests on a handful of rows keeps its status but not its figures."""
    tiny, limits = is_tiny(result), result.provenance.limits

    def withheld(finding: Finding) -> Finding:
        rule = limits.get(finding.measure)
        has_figures = any(
            figure is not None for figure in (finding.limit, finding.value, finding.low)
        )
        if rule is None or not has_figures or (finding.n >= LEAST_ROWS and not tiny):
            return finding
        # The subject is the group that is worse off, which alone would tell how its rows fared.
        is_telling = finding.check == "bias" and finding.status == "inconclusive"
        subject = "a small group" if is_telling else finding.subject
        message = (
            f"{rule.meaning}, for {subject}: the figures rest on fewer than {LEAST_ROWS} rows, "
            "and are withheld."
        )
        return finding.model_copy(
            update={"value": None, "low": None, "high": None, "message": message}
        )

    return [withheld(finding) for finding in result.findings]


def digest(result: RunResult, findings: Sequence[Finding]) -> Digest:
    """`findings` are the presentable ones."""
    by_id = {finding.id: finding for finding in findings}
    checks: dict[str, str] = {
        check.name: result.status_of(check.name)
        for check in CHECKS
        if check.has_status and check.is_in(result)
    }
    issues = [
        _summary(number, issue, listed, result)
        for number, issue in enumerate(result.issues, 1)
        if (listed := [by_id[id_] for id_ in issue.findings if id_ in by_id])
    ]
    return Digest(
        _verdict(result, checks),
        _since_previous(result),
        checks,
        [] if is_tiny(result) else result.main_measures,
        issues,
        [(fate, "; ".join(issue.title for issue in former)) for fate, former in _former(result)],
        list(_gaps(result, findings)),
    )


def leading(issues: Sequence[IssueSummary], most: int) -> list[IssueSummary]:
    """In their order. Every protected class comes in, and then the kinds of cause take turns."""
    seen = Counter[str]()
    turns = []
    for summary in issues:
        turn = 0 if summary.is_of_one_class else seen[summary.issue.cause]
        can_wait = summary.number > 1 and not summary.is_of_one_class
        turns.append((can_wait, turn > 0, summary.issue.status, turn, summary.number))
        seen[summary.issue.cause] += 1
    chosen = {turn[-1] for turn in sorted(turns)[:most]}
    return [summary for summary in issues if summary.number in chosen]


def history(issue: Issue, unit: PeriodUnit | None) -> str:
    """Whether it is new, and when it was there. Empty if neither is known."""
    phrases = ["new"] if issue.state == "new" else []
    if issue.state == "persisting":
        phrases.append(f"persisting for {counted(issue.runs or 2, 'run')}")
    if issue.since:
        phrases.append(f"{'began' if issue.has_ended else 'since'} {onset(issue.since, unit)}")
    return ", ".join(phrases + ["now ended"] * issue.has_ended)


def _summary(number: int, issue: Issue, findings: list[Finding], result: RunResult) -> IssueSummary:
    impact = issue.impact.text if issue.impact and not is_tiny(result) else ""
    concerns = [concern_of(finding, CONCERNS, result.provenance) for finding in findings]
    clues = [f.message for f, concern in zip(findings, concerns, strict=True) if concern.is_clue]
    needs_clue = not (concerns[0].is_clue or concerns[0].is_specific)
    clue = clues[0] if clues and needs_clue else ""
    when = history(issue, result.period_unit)
    return IssueSummary(number, issue, findings, when, clue, impact, _besides(issue, concerns))


def _besides(issue: Issue, concerns: list[Concern]) -> str:
    """What it did to the scores and decisions comes before more of the same cause."""
    lead, *others = concerns
    others.sort(key=lambda concern: concern.cause == lead.cause)
    titles = [concern.title for concern in (lead, *others)]
    facets = [
        (title[0].lower() + title[1:]).format(name=" and ".join(issue.names))
        for title in dict.fromkeys(titles)
        if title != titles[0] and (len(issue.names) == 1 or "{name}" not in title)
    ]
    return "; ".join(facets[:MOST_FACETS])


def _verdict(result: RunResult, checks: dict[str, str]) -> str:
    n = Counter(issue.status for issue in result.issues)
    fail, warn = (
        f"{counted(n[word], 'issue')} {word}{'s' * (n[word] == 1)}" for word in ("fail", "warn")
    )
    if n["fail"]:
        sentences = [f"{fail}, and {warn}." if n["warn"] else f"{fail}."]
    else:
        sentences = [f"Nothing failed, but {warn}." if n["warn"] else "No issue was found."]
    if unsettled := [
        check_title(check).lower()
        for check, status in checks.items()
        if status in ("inconclusive", "not_assessed")
    ]:
        sentences.append(f"There is no verdict on {joined(unsettled)}.")
    if result.executionErrors:
        sentences.append(f"{counted(len(result.executionErrors), 'test')} broke.")
    return " ".join(sentences)


def _since_previous(result: RunResult) -> str:
    if (previous := result.previous) is None:
        return ""
    n = Counter(issue.state for issue in result.issues)
    when = f"up to {sample_day(previous.last_day, result)}, " if previous.last_day else ""
    sentence = (
        f"Against the previous run ({when}status {previous.status}): {n['new']:,} new, "
        f"{n['persisting']:,} persisting, {len(result.resolved_issues):,} resolved."
    )
    if previous.sample_sha256 and previous.sample_sha256 == result.provenance.sample.sha256:
        sentence += " It had the same sample."
    elif previous.last_day and (result.lastPredictionDate or previous.last_day) < previous.last_day:
        sentence += " Its sample is later than this one."
    return sentence + " The model file has changed." * previous.has_another_model_file


def _former(result: RunResult) -> list[tuple[str, list[Issue]]]:
    if result.previous is None:
        return []
    fates = {
        "Resolved": result.resolved_issues,
        "Now inconclusive": result.previous.inconclusive_issues,
        "No longer tested": result.previous.untested_issues,
    }
    return [(fate, issues) for fate, issues in fates.items() if issues]


def _gaps(result: RunResult, findings: Sequence[Finding]) -> Iterator[tuple[str, str]]:
    """A whole check comes before a part of one, and each reason stands once."""
    unassessed = {
        finding.message: finding for finding in findings if finding.status == "not_assessed"
    }.values()
    wholes, parts = ([f for f in unassessed if (f.subject == "all") == w] for w in (True, False))
    yield from map(_gap, wholes)
    if unlabelled := _unlabelled(result):
        yield "Unlabelled rows", unlabelled + _estimate(result)
    yield from map(_gap, parts)
    if unsettled := [finding for finding in findings if finding.status == "inconclusive"]:
        yield "Too little data", _inconclusive(result, unsettled)


def _inconclusive(result: RunResult, findings: list[Finding]) -> str:
    """One is quoted where it keeps its check from a verdict."""
    checks = joined(dict.fromkeys(check_title(finding.check).lower() for finding in findings))
    sentence = f"No verdict on {counted(len(findings), 'finding')}, in {checks}."
    if column := result.provenance.cluster_column:
        sentence += f" Rows that repeat a value of {column} count for less."
    decisive = (each for each in findings if result.status_of(each.check) == "inconclusive")
    return " ".join([sentence, *(finding.message for finding in islice(decisive, 1))])


def _gap(finding: Finding) -> tuple[str, str]:
    """A part is marked as one, since its check may pass all the same."""
    return check_title(finding.check) + ", in part" * (finding.subject != "all"), finding.message


def _unlabelled(result: RunResult) -> str:
    """Which rows performance rests on, where that is some and not all."""
    share, n_rows = getattr(result, "labelled_share", None), sample_rows(result)
    days = [each for each in result.rows_by_day if each.labelled]
    n_labelled = sum(each.labelled for each in days)
    if days and n_labelled < n_rows == sum(each.rows for each in result.rows_by_day):
        span = days_between(days[0].day, days[-1].day, result)
        return (
            f"Performance rests on the {counted(n_labelled, 'row')} with a score and a usable "
            f"label, from {span}. It was not measured on the "
            f"other {n_rows - n_labelled:,} ({percent(1 - n_labelled / n_rows)})."
        )
    if share and share < 1:
        return f"Performance was not measured on the {percent(1 - share)} of rows without a label."
    return ""


def _estimate(result: RunResult) -> str:
    # By its key, as the terminal does not wait for the type of the whole result to be built.
    key = "estimated_performance"
    auc = (result.model_dump(include={key}).get(key) or {}).get("auc")
    return f" Their AUC is estimated at {fixed(auc['value'])}." if auc else ""
