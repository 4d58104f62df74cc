"""Telling the kinds of stored result apart, and checking one against its type."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError, create_model

from monitors.checks import CHECKS
from monitors.result.migration import migrated, with_explainer_labels
from monitors.result.whole import MonitorResult
from monitors.result_types.run import FORMAT_VERSION, RunResult, status_key
from monitors.result_types.study import ExperimentResult, StageResult
from riskmon_core.errors import InputError

Run = TypeVar("Run", bound=RunResult)
MOST_BYTES = 4 << 30
_WHAT_TO_GIVE = "Give the JSON that `riskmon run` wrote, or an experiment's experiment.json."


def load_result(path: Path, parse: Callable[[bytes], object] = json.loads) -> object:
    """Apart from the reader of jobs and configs, whose limits a large result may pass."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES >> 30} GB")
        return parse(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as JSON: {error}. {_WHAT_TO_GIVE}") from None


def read_result(document: object) -> MonitorResult | ExperimentResult:
    """One stage's file is read as an experiment of that stage alone."""
    document = _of_known_format(document)
    try:
        if "findings" in document:
            return _consistent(MonitorResult.model_validate(migrated(document)))
        if "stages" in document:
            return with_explainer_labels(ExperimentResult.model_validate(document))
        if "metrics" in document:
            stage = StageResult.model_validate(document)
            return read_result({**document, "files": {}, "stages": {stage.stage: stage}})
    except ValidationError as error:
        raise _malformed(error) from None
    raise InputError(f"This is no result: it has neither findings nor stages. {_WHAT_TO_GIVE}")


def read_run(source: object) -> RunResult:
    """A monitor's verdicts, from its result or its file, without the checks' tables and graphs."""
    if not isinstance(source, str | os.PathLike):
        return _run(source, "The previous result")
    return _run(load_result(Path(source), _verdicts_in), os.fspath(source))


def _run(document: object, name: str) -> RunResult:
    try:
        document = _of_known_format(document)
        if "findings" not in document:
            raise InputError("This has no findings. Give the JSON that `riskmon run` wrote.")
        return _consistent(RunResult.model_validate(migrated(document)))
    except ValidationError as error:
        raise InputError(f"{name}: {_malformed(error)}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _consistent(run: Run) -> Run:
    """Refuse a status that the findings do not bear out. Only an accepted issue may ease one."""
    findings = [finding.status for finding in run.findings]
    claims: dict[str, tuple[str, Sequence[str]]] = {
        "status": (run.status, findings),
        "status_before_acceptance": (run.status_before_acceptance, findings),
    }
    if any(issue.accepted or issue.reopened for issue in run.issues):
        claims["status"] = run.status, [issue.status for issue in run.issues if not issue.accepted]
    for check in CHECKS:
        if (status := run.status_of(check.name)) != "not_applicable":
            own = [finding.status for finding in run.findings if finding.check == check.name]
            claims[status_key(check.name)] = status, own
    ids = {finding.id for finding in run.findings}
    if not all(issue.findings and ids.issuperset(issue.findings) for issue in run.issues):
        raise InputError(
            f"The result was edited or damaged: an issue's findings are not in it. {_WHAT_TO_GIVE}"
        )
    for key, (claimed, grounds) in claims.items():
        worst = next((raised for raised in ("fail", "warn") if raised in grounds), None)
        # Without a verdict, the first release said warn.
        if claimed != worst and (worst or claimed == "fail"):
            raise InputError(
                f"The result was edited or damaged: its {key} is {claimed}, but its findings give "
                f"{worst or 'no failure'}. {_WHAT_TO_GIVE}"
            )
    return run


def _verdicts_in(text: bytes) -> object:
    """Most of a result is graphs, and making no objects of them is several times as fast."""
    try:
        found = _verdict_keys().model_validate_json(text)
    except ValidationError:
        return json.loads(text)
    return {key: getattr(found, key) for key in found.model_fields_set}


@cache
def _verdict_keys() -> type[BaseModel]:
    statuses = (status_key(check.name) for check in CHECKS)
    verdicts = RunResult.model_fields.keys() - {"rows_by_day", "periods", "trends"}
    keys = (*verdicts, *statuses, "group_rates", "modelRisk", "challenger")
    fields: dict[str, Any] = dict.fromkeys(keys, (Any, None))
    return create_model("Verdicts", **fields)


def _of_known_format(document: object) -> Mapping[str, Any]:
    if not isinstance(document, Mapping) or type(document.get("format_version")) is not int:
        raise InputError(f"This is no result of riskmon: it has no format_version. {_WHAT_TO_GIVE}")
    if (version := document["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"The result has format_version {version}, and this riskmon reads up to "
            f"{FORMAT_VERSION}. Upgrade riskmon."
        )
    return document


def _malformed(error: ValidationError) -> InputError:
    # What the migration could not derive is missing only because something else is.
    problem = min(error.errors(), key=lambda each: each["loc"] in [("issues",), ("main_measures",)])
    place = ".".join(str(step)[:80] for step in problem["loc"])
    return InputError(
        f"The result is incomplete or was edited. At {place}: {problem['msg']}. {_WHAT_TO_GIVE}"
    )
