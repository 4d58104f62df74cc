"""What a reader is told first, in the terminal and on the report's first page alike."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

from monitors.checks import CHECKS, CONCERNS, check_title
from monitors.drawing.privacy import LEAST_ROWS, is_tiny, sample_rows
from monitors.drawing.wording import (
    counted,
    day,
    days_between,
    fixed,
    joined,
    onset,
    percent,
    sample_day,
    when,
)
from monitors.findings.concerns import concern_of
from monitors.findings.rules import LOWERINGS
from monitors.result_types.run import (
    Acceptance,
    Finding,
    Issue,
    MainMeasure,
    PeriodUnit,
    Question,
    Reopening,
    RunResult,
)

MOST_FACETS = 3
Row = tuple[str, str]
"""A heading and its sentences."""


@dataclass(frozen=True)
class IssueSummary:
    """An issue with what a reader needs beside it."""

    number: int
    issue: Issue
    findings: list[Finding]
    history: str
    standing: list[Row]
    """What bears on its status: an acceptance, a rule that lowered it, and questions."""
    details: list[Row]
    """What it adds to its leading finding."""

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
    accepted_checks: set[str]
    """Those that owe their status to accepted findings alone."""
    measures: list[MainMeasure]
    issues: list[IssueSummary]
    accepted: list[Row]
    """With the entries that match no issue."""
    notes: list[Row]
    """Minor issues, rejected grades, and what became of the previous run's other issues."""
    questions: list[Row]
    """Those that stand beside none of the issues `to_act_on`."""
    gaps: list[Row]
    """What was not assessed, the weightiest first."""

    @property
    def to_act_on(self) -> list[IssueSummary]:
        return [each for each in self.issues if _is_to_act_on(each.issue)]


def presentable(result: RunResult) -> list[Finding]:
    """Every finding. One that rests on a handful of rows keeps its status but not its figures."""
    tiny, limits = is_tiny(result), result.provenance.limits

    def withheld(finding: Finding) -> Finding:
        criterion = limits.get(finding.measure)
        has_figures = any(
            figure is not None for figure in (finding.limit, finding.value, finding.low)
        )
        if criterion is None or not has_figures or (finding.n >= LEAST_ROWS and not tiny):
            return finding
        # The subject is the group that is worse off, which alone would tell how its rows fared.
        is_telling = finding.check == "bias" and finding.status == "inconclusive"
        subject = "a small group" if is_telling else finding.subject
        message = (
            f"{criterion.meaning}, for {subject}: the figures rest on fewer than {LEAST_ROWS} "
            "rows, and are withheld."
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
    explained = {id_ for issue in result.issues if _is_to_act_on(issue) for id_ in issue.findings}
    return Digest(
        _verdict(result, checks),
        _since_previous(result),
        checks,
        _accepted_checks(result),
        [] if is_tiny(result) else result.main_measures,
        issues,
        list(_accepted(result)),
        list(_notes(result)),
        [_question(each) for each in result.questions if explained.isdisjoint(each.findings)],
        list(_gaps(result, findings)),
    )


def _accepted_checks(result: RunResult) -> set[str]:
    # An issue that a warning reopened still has its failures accepted.
    still_open = {(id_, i.status) for i in result.issues if not i.accepted for id_ in i.findings}
    raised = {id_ for issue in result.issues for id_ in issue.findings}
    deciding = [
        f for f in result.findings if f.id in raised and f.status == result.status_of(f.check)
    ]
    return {f.check for f in deciding} - {
        f.check for f in deciding if still_open & {(f.id, "fail"), (f.id, f.status)}
    }


def _is_to_act_on(issue: Issue) -> bool:
    return not issue.accepted and not issue.is_minor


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


def window(measure: MainMeasure, result: RunResult) -> str:
    """The days of a measure that is not of the whole period. Empty for one that is."""
    days = measure.first_day, measure.last_day
    if days[0] and days[1] and days != _period(result):
        return days_between(days[0], days[1], result)
    if result.period_unit and measure.whole_value is not None:
        return when(measure, result.period_unit) or "the first periods"
    return ""


def _period(result: RunResult) -> tuple[date | None, date | None]:
    return result.firstPredictionDate, result.lastPredictionDate


def acceptance(entry: Acceptance) -> str:
    return f"{entry.by} accepted it until {day(entry.until)}"


def reopening(why: Reopening) -> str:
    reasons = {
        "expired": "that day has passed",
        "worse": "it has grown past what was accepted",
        "reversed": "it now runs the other way",
        "fails": "that was as a warning, and it now fails",
        "not_listed": "that does not cover all it shows now",
    }
    return f"{acceptance(why.entry)}, but {reasons[why.because]}."


def _summary(number: int, issue: Issue, findings: list[Finding], result: RunResult) -> IssueSummary:
    standing = list(_standing(issue, findings, result))
    details = [row for row in _details(issue, findings, result) if row[1]]
    return IssueSummary(
        number, issue, findings, history(issue, result.period_unit), standing, details
    )


def _standing(issue: Issue, findings: list[Finding], result: RunResult) -> Iterator[Row]:
    if entry := issue.accepted:
        yield "Accepted", f"{acceptance(entry)}: {entry.reason}"
    if why := issue.reopened:
        quoted = [each.message for each in findings[1:] if each.id == why.finding]
        yield "Reopened", " ".join([reopening(why), *quoted])
    rules = dict.fromkeys(finding.rule for finding in findings if finding.rule)
    if rules and issue.status == "warn":
        reasons = joined(f"{LOWERINGS[rule].reason} (the rule {rule})" for rule in rules)
        yield "Lowered", f"Its limits would fail it, but {reasons}."
    for question in result.questions:
        asked = [
            (number, each)
            for number, each in enumerate(result.issues, 1)
            if not set(question.findings).isdisjoint(each.findings)
        ]
        if asked and asked[0][1] is issue:
            yield _question(question)
        elif any(each is issue for _, each in asked):
            yield "Question", f"That of issue {asked[0][0]}, on {question.parameter}."


def _question(question: Question) -> Row:
    return "Question", f"{question.text} To answer, add this line: {question.line}"


def _details(issue: Issue, findings: list[Finding], result: RunResult) -> Iterator[Row]:
    lead, *others = findings
    own, effects = ([f for f in others if (f.id in issue.effects) == e] for e in (False, True))
    if not is_tiny(result):
        yield "Evidence", issue.clue or ""
        first, last = issue.first_day, issue.last_day
        days = days_between(first, last, result) if first and last else ""
        if issue.impact:
            yield ", ".join(filter(None, ("Impact", days))), issue.impact.text
        elif lead.whole_value is None and (first, last) != _period(result):
            yield "Dates", days and f"{days}."
    if all(each.status != "fail" for each in (lead, *effects)):
        yield "Fails on", next((each.message for each in own if each.status == "fail"), "")
    if effects:
        worst = min(effects, key=lambda each: (each.status != "fail", each.check == "stability"))
        yield "Effects", f"{_facets(lead, effects, issue, result)} {worst.message}".lstrip()
    yield "Also", _facets(lead, own, issue, result)


def _facets(lead: Finding, others: list[Finding], issue: Issue, result: RunResult) -> str:
    told, *concerns = (concern_of(f, CONCERNS, result.provenance) for f in (lead, *others))
    # The measures of ranking all say the same to a reader.
    titles = {c.cause if c.cause == "ranking" else c.title: c.title for c in concerns}
    facets = [
        (title[0].lower() + title[1:]).format(name=" and ".join(issue.names))
        for title in titles.values()
        if title != told.title and (len(issue.names) == 1 or "{name}" not in title)
    ]
    return "; ".join(facets[:MOST_FACETS]) + "." * bool(facets)


def _verdict(result: RunResult, checks: dict[str, str]) -> str:
    n = Counter("accepted" if issue.accepted else issue.status for issue in result.issues)
    fail, warn = (
        f"{counted(n[word], 'issue')} {word}{'s' if n[word] == 1 else ''}"
        for word in ("fail", "warn")
    )
    if n["fail"]:
        sentences = [f"{fail}, and {warn}." if n["warn"] else f"{fail}."]
    elif n["warn"]:
        sentences = [f"No open issue fails, but {warn}."]
    else:
        sentences = ["No issue is open." if n["accepted"] else "No issue was found."]
    if n["accepted"]:
        verb = "is" if n["accepted"] == 1 else "are"
        sentences.append(f"{counted(n['accepted'], 'issue')} {verb} accepted.")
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
    if previous.order == "later":
        return "The previous result is of a later time than this one, so they are not compared."
    n = Counter(issue.state for issue in result.issues)
    when = f"up to {sample_day(previous.last_day, result)}, " if previous.last_day else ""
    opening = f"Against the previous run ({when}status {previous.status})"
    if previous.order == "same":
        opening = "This repeats the previous run, and is not counted as another"
    return (
        f"{opening}: {counted(n['new'], 'new issue')}, {n['persisting']:,} persisting, "
        f"{len(result.resolved_issues):,} resolved."
    )


def changed(result: RunResult) -> str:
    """What this run was given that the previous one was not. Empty if nothing."""
    if (previous := result.previous) is None or previous.order == "later":
        return ""
    words = {"baseline": "the baseline", "roles": "the columns' roles"}
    names = ["the model file"] * previous.has_another_model_file
    names += [words.get(name, name) for name in previous.changed]
    return joined(names) if names else ""


def _accepted(result: RunResult) -> Iterator[Row]:
    for issue in result.issues:
        if entry := issue.accepted:
            yield (
                f"Until {day(entry.until)}",
                f"{issue.title}. Accepted by {entry.by}: {entry.reason}",
            )
    for entry in result.unmatched_acceptances:
        words = f"This run has no issue {entry.issue}, though {acceptance(entry)}."
        yield "Matches nothing", f"{words} Remove the entry if the issue is resolved."


def _notes(result: RunResult) -> Iterator[Row]:
    if edits := changed(result):
        yield "Changed", f"Since the previous run: {edits}. That can itself open or end an issue."
    minor = [issue for issue in result.issues if issue.is_minor and not issue.accepted]
    lists = [("Minor warning", minor, ""), ("Resolved", result.resolved_issues, "")]
    if (previous := result.previous) and previous.order != "later":
        unsure = " Not seen in this run, but it takes more rows to be sure that it has gone."
        lists += [
            ("Not yet resolved", previous.inconclusive_issues, unsure),
            ("No longer tested", previous.untested_issues, ""),
        ]
    for heading, issues, remark in lists:
        if issues:
            yield heading, "; ".join(issue.title for issue in issues) + f".{remark}"
    grades = _part(result, "grades") or ()
    for key, words in (
        ("jeffreys_p", "Jeffreys' test, at 5%, finds the PD too low for"),
        ("t_test_p", "The t-test, at 5%, finds the estimate too low for"),
    ):
        if rejected := [g["grade"] for g in grades if g.get(key) is not None and g[key] < 0.05]:
            yield "Back-test", f"{words} grade{'s' if rejected[1:] else ''} {joined(rejected)}."


def _gaps(result: RunResult, findings: Sequence[Finding]) -> Iterator[Row]:
    """A whole check comes before a part of one, and each reason stands once."""
    unassessed = {
        finding.message: finding for finding in findings if finding.status == "not_assessed"
    }.values()
    wholes, parts = ([f for f in unassessed if (f.subject == "all") == w] for w in (True, False))
    yield from map(_gap, wholes)
    if unlabelled := _unlabelled(result):
        yield "Unlabelled rows", unlabelled + _estimate(result)
    yield from map(_gap, parts)
    # What rests on an assumption stands as its question.
    if unsettled := [
        f for f in findings if f.status == "inconclusive" and f.measure != "assumption"
    ]:
        yield "Too little data", _inconclusive(result, unsettled)


def _inconclusive(result: RunResult, findings: list[Finding]) -> str:
    """One is quoted where it keeps its check from a verdict."""
    checks = joined(dict.fromkeys(check_title(finding.check).lower() for finding in findings))
    sentence = f"No verdict on {counted(len(findings), 'finding')}, in {checks}."
    if column := result.provenance.cluster_column:
        sentence += f" Rows that repeat a value of {column} count for less."
    decisive = (each for each in findings if result.status_of(each.check) == "inconclusive")
    return " ".join([sentence, *(finding.message for finding in islice(decisive, 1))])


def _gap(finding: Finding) -> Row:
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
    auc = (_part(result, "estimated_performance") or {}).get("auc")
    return f" Their AUC is estimated at {fixed(auc['value'])}." if auc else ""


def _part(result: RunResult, key: str) -> Any:
    """By its key, as the terminal does not wait for the type of the whole result to be built."""
    return result.model_dump(include={key}).get(key)
