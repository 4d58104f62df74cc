"""Telling the kinds of stored result apart, and checking one against its type."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from monitors.published.migration import migrated
from monitors.published.result import MonitorResult
from monitors.stored.run import FORMAT_VERSION
from monitors.stored.study import ExperimentResult, StageResult
from riskmon_core.errors import InputError

MOST_BYTES = 4 << 30
_WHAT_TO_GIVE = "Give the JSON that `riskmon run` wrote, or an experiment's experiment.json."


def load_result(path: Path) -> object:
    """Apart from the reader of jobs and configs, whose limits a large result may pass."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES >> 30} GB")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as JSON: {error}. {_WHAT_TO_GIVE}") from None


def read_result(document: object) -> MonitorResult | ExperimentResult:
    """One stage's file is read as an experiment of that stage alone."""
    if not isinstance(document, Mapping) or type(document.get("format_version")) is not int:
        raise InputError(f"This is no result of riskmon: it has no format_version. {_WHAT_TO_GIVE}")
    if (version := document["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"The result has format_version {version}, and this riskmon reads up to "
            f"{FORMAT_VERSION}. Upgrade riskmon."
        )
    try:
        if "findings" in document:
            return MonitorResult.model_validate(migrated(document))
        if "stages" in document:
            return ExperimentResult.model_validate(document)
        if "metrics" in document:
            stage = StageResult.model_validate(document)
            return ExperimentResult.model_validate(
                {**document, "files": {}, "stages": {stage.stage: stage}}
            )
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(str(step)[:80] for step in problem["loc"])
        raise InputError(
            f"The result is incomplete or was edited. At {place}: {problem['msg']}. {_WHAT_TO_GIVE}"
        ) from None
    raise InputError(f"This is no result: it has neither findings nor stages. {_WHAT_TO_GIVE}")
