"""The ids of findings and issues: the same in every run for the same question, or cause."""

from collections import Counter
from collections.abc import Collection, Iterable

from monitors.findings.evidence import Claim


def ids_of(claims: Iterable[Claim]) -> list[str]:
    return made_unique(
        finding_id(c.check, c.measure, c.topic or c.subject, c.segment) for c in claims
    )


def finding_id(check: str, measure: str, topic: str, segment: str | None = None) -> str:
    return f"{check}/{measure}/{topic}" + (f" @ {segment}" if segment else "")


def issue_id(cause: str, names: Iterable[str]) -> str:
    return "/".join(filter(None, (cause, "+".join(sorted(names)))))


def comparison_topic(group: str, groups: Collection[str]) -> str:
    """Two groups make one question, whichever is worse off. With more, each group is one."""
    return " | ".join(sorted(groups)) if len(groups) == 2 else group


def made_unique(ids: Iterable[str]) -> list[str]:
    """Users' names can make two questions read alike, and the later one is then numbered."""
    seen = Counter[str]()
    unique = []
    for name in ids:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return unique
