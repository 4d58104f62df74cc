"""The findings as a report shows them, and the choice of those for its first screen."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from monitors.checks import CHECKS, check_title
from monitors.drawing.privacy import LEAST_ROWS, is_tiny
from monitors.drawing.wording import counted, joined
from monitors.stored.run import Finding, RunResult

MOST_SENTENCES = 5
MOST_UNASSESSED = 3


@dataclass(frozen=True)
class Selection:
    shown: list[Finding]
    n_more: int


@dataclass(frozen=True)
class Summary:
    verdict: str
    checks: dict[str, str]
    """The status of each."""
    failed: Selection
    warned: Selection
    unassessed: Selection
    inconclusive: Selection


def presentable(result: RunResult) -> list[Finding]:
    """Every finding. One that rests on a handful of rows keeps its status but not its figures."""
    tiny, limits = is_tiny(result), result.provenance.limits

    def withheld(finding: Finding) -> Finding:
        rule = limits.get(finding.measure)
        has_figures = any(own is not None for own in (finding.limit, finding.value, finding.low))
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


def summarise(result: RunResult, findings: Sequence[Finding]) -> Summary:
    failed, warned, unassessed, inconclusive = (
        [finding for finding in findings if finding.status == status]
        for status in ("fail", "warn", "not_assessed", "inconclusive")
    )
    checks: dict[str, str] = {
        check.name: result.status_of(check.name) for check in CHECKS if check.has_status
    }
    worst = _select(failed, MOST_SENTENCES - min(len(warned), 1))
    return Summary(
        _verdict(result, checks, failed, warned),
        checks,
        worst,
        _select(warned, MOST_SENTENCES - len(worst.shown)),
        _select(sorted(unassessed, key=lambda own: own.subject != "all"), MOST_UNASSESSED),
        _select(inconclusive, 1 if failed or warned else MOST_UNASSESSED),
    )


def _select(findings: Sequence[Finding], most: int) -> Selection:
    """The checks take turns, so that a long list in one does not hide another's only finding."""
    seen = Counter[str]()
    turns = []
    for position, finding in enumerate(findings):
        turns.append((seen[finding.check], position))
        seen[finding.check] += 1
    chosen = sorted(position for _, position in sorted(turns)[: max(most, len(seen))])
    return Selection([findings[position] for position in chosen], len(findings) - len(chosen))


def _verdict(
    result: RunResult, checks: dict[str, str], failed: list[Finding], warned: list[Finding]
) -> str:
    def where(findings: list[Finding]) -> str:
        return joined(dict.fromkeys(check_title(own.check).lower() for own in findings))

    if failed:
        sentences = [f"{counted(len(failed), 'finding')} failed, in {where(failed)}."]
    elif warned:
        sentences = [f"Nothing failed, with {counted(len(warned), 'warning')} in {where(warned)}."]
    else:
        sentences = ["No finding failed or warned."]
    if unsettled := [
        check_title(check).lower()
        for check, status in checks.items()
        if status in ("inconclusive", "not_assessed")
    ]:
        sentences.append(f"There is no verdict on {joined(unsettled)}.")
    if result.executionErrors:
        sentences.append(f"{counted(len(result.executionErrors), 'test')} broke.")
    return " ".join(sentences)
