"""A plan's folder of results: one result and one report for each day."""

import logging
from contextlib import suppress
from datetime import date
from pathlib import Path

from monitors.result.reading import read_run
from monitors.result_types.run import RunResult
from riskmon_core.errors import InputError
from riskmon_core.files import file_sha256, make_folder, write_atomically
from riskmon_core.names import fold

MOST_EARLIER_RUNS = 35
log = logging.getLogger("riskmon")


def stored_days(folder: Path) -> dict[date, Path]:
    """The oldest first. Other files in the folder are not ours."""
    found = {}
    for file in sorted(folder.glob("????-??-??.json")):
        with suppress(ValueError):
            found[date.fromisoformat(file.stem)] = file
    return found


def earlier_runs(folder: Path, day: date, name: str) -> dict[date, RunResult]:
    """The last is the previous result, which must be whole: it remembers the open issues."""
    stored = stored_days(folder)
    days = [each for each in stored if each < day][-MOST_EARLIER_RUNS:]
    runs = {}
    # The next one is read too, to see whose folder this is.
    for each in days + [each for each in stored if each >= day][:1]:
        try:
            runs[each] = read_run(stored[each])
        except InputError as error:
            if [each] == days[-1:]:
                raise InputError(
                    f"The previous result {stored[each]} cannot be read. Restore it, run the plan "
                    f"as of {each} again, or move it away. ({error})"
                ) from None
            log.warning("Left out %s, which cannot be read.", stored[each])
            continue
        if (other := runs[each].provenance.model_name) and fold(other) != fold(name):
            raise InputError(
                f"{stored[each]} is a result of {other!r}, and this plan's name is {name!r}. "
                "Keep that name, or give the plan another folder under results."
            )
    return {each: run for each, run in runs.items() if each < day}


def store_result(file: Path, content: bytes) -> None:
    """One that it replaces may have been signed off, so that is kept, with its report."""
    report = file.with_suffix(".html")
    if file.exists() and file.read_bytes() != content:
        replaced = make_folder(file.parent / "replaced")
        # Not .json, or a portfolio of the folder would take it for a run.
        stem = f"{file.stem}.{file_sha256(file)[:12]}"
        write_atomically(replaced / f"{stem}.json.old", file.read_bytes())
        if report.exists():
            report.replace(replaced / f"{stem}.html")
    write_atomically(file, content)
