"""Holding a run against the one before it: what is new, what persists and what is resolved."""

from collections.abc import Mapping
from typing import Any

from monitors.findings.concerns import Concerns, concern_of
from monitors.result_types.run import Finding, Issue, PreviousRun, Provenance, RunResult
from riskmon_core.errors import InputError
from riskmon_core.names import fold
from riskmon_core.roles import Roles

_UNJUDGED = ("not_assessed", "not_applicable")


def open_issues(previous: RunResult) -> list[Issue]:
    """With those that it could neither confirm nor close, so that one thin month forgets none."""
    carried = previous.previous.inconclusive_issues if previous.previous else []
    return [*previous.issues, *carried]


def tracked_ids(previous: RunResult | None) -> set[str]:
    return {id_ for issue in open_issues(previous) for id_ in issue.findings} if previous else set()


def require_same_columns(before: Provenance, name: str, schema: Roles) -> None:
    """What can be told before any work. One name is one model, even if it was retrained."""
    if before.model_name and name:
        if fold(before.model_name) != fold(name):
            raise _another_model(f"it is named {before.model_name!r}, and this one {name!r}")
        return
    roles = {field.name: field.role for field in schema.fields}
    for role in ("label", "score"):
        old, new = _columns(before.roles, role), _columns(roles, role)
        if old and new and old != new:
            raise _another_model(f"its {role} is {min(old)!r}, and this one's {min(new)!r}")
    old, new = _columns(before.roles, "predictor"), _columns(roles, "predictor")
    # A draft's predictors may yet be narrowed to the inputs of a model.
    if 2 * len(old & new) < min(len(old), len(new)):
        raise _another_model(f"the two share {len(old & new)} of {len(old | new)} predictors")


def require_same_model(before: Provenance, now: Provenance) -> None:
    """What is known only once the tables and the model are read."""
    if have_different_tasks(before, now):
        raise _another_model(f"its task is {before.task}, and this one's {now.task}")
    if _has_another_file(before, now) and not (before.model_name and now.model_name):
        raise _another_model("its model file is another, and the two runs share no name")


def have_different_tasks(*runs: Provenance) -> bool:
    return len({about.task for about in runs if about.task}) > 1


def _has_another_file(*runs: Provenance) -> bool:
    return len({about.model.sha256 for about in runs if about.model and about.model.sha256}) > 1


def _columns(roles: Mapping[str, str], role: str) -> set[str]:
    return {fold(name) for name, held in roles.items() if held == role}


def _another_model(reason: str) -> InputError:
    return InputError(
        f"The previous result is of another model: {reason}. Give an earlier result of this "
        "model, or run without a previous one."
    )


def compared(run: RunResult, previous: RunResult, concerns: Concerns) -> dict[str, Any]:
    """The keys of `run` that the previous result adds or changes."""
    earlier = open_issues(previous)
    by_key = {key: issue for issue in reversed(earlier) for key in _keys(issue)}
    issues = [
        _continued(issue, next((by_key[key] for key in _keys(issue) if key in by_key), None))
        for issue in run.issues
    ]
    still_open = {key for issue in run.issues for key in _keys(issue)}
    findings = {finding.id: finding for finding in run.findings}
    before = {finding.id: finding for finding in previous.findings}

    def status_now(id_: str, issue: Issue) -> str:
        if id_ in findings:
            return findings[id_].status
        is_sound = id_ in before and _has_gone(before[id_], issue, run, previous, concerns)
        return "pass" if is_sound else "not_assessed"

    resolved, inconclusive, untested = list[Issue](), list[Issue](), list[Issue]()
    for issue in earlier:
        if still_open.isdisjoint(_keys(issue)):
            statuses = {status_now(id_, issue) for id_ in issue.findings}
            if statuses == {"pass"}:
                resolved.append(issue)
            else:
                (inconclusive if "inconclusive" in statuses else untested).append(issue)
    values = {measure.name: measure.value for measure in previous.main_measures}
    return {
        "issues": issues,
        "resolved_issues": resolved,
        "main_measures": [
            measure.model_copy(update={"previous": values.get(measure.name)})
            for measure in run.main_measures
        ],
        "previous": PreviousRun(
            status=previous.status,
            first_day=previous.firstPredictionDate,
            last_day=previous.lastPredictionDate,
            sample_sha256=previous.provenance.sample.sha256,
            has_another_model_file=_has_another_file(previous.provenance, run.provenance),
            inconclusive_issues=inconclusive,
            untested_issues=untested,
        ),
    }


def _keys(issue: Issue) -> list[object]:
    """An issue goes on in one of the same cause, or in one that holds any of its findings."""
    return [(issue.cause, *issue.names), *issue.findings]


def _continued(issue: Issue, earlier: Issue | None) -> Issue:
    if earlier is None:
        return issue.model_copy(update={"state": "new", "runs": 1})
    since = min(filter(None, (issue.since, earlier.since)), default=None)
    runs = (earlier.runs or 1) + 1
    return issue.model_copy(update={"state": "persisting", "runs": runs, "since": since})


def _has_gone(
    old: Finding, issue: Issue, run: RunResult, previous: RunResult, concerns: Concerns
) -> bool:
    """Whether a finding is absent because its fault is, and not because nobody looked."""
    before, now = previous.provenance, run.provenance
    names = {old.subject, *issue.names}
    return (
        concern_of(old, concerns, before).is_silent_when_sound
        and not run.executionErrors
        # Version 1 warned of repeated accounts, which are now allowed for and not tested.
        and not (old.subject == now.cluster_column and before.cluster_column is None)
        and run.status_of(old.check) not in _UNJUDGED
        and all(now.roles.get(name) == before.roles[name] for name in names & before.roles.keys())
        and names.intersection(before.protected_classes) <= set(now.protected_classes)
        and (old.segment is None or any(new.segment == old.segment for new in run.findings))
    )
