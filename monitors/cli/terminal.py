"""Progress and the summary, on standard error. Piped, they hold no colours or redrawn lines."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress as Bars
from rich.progress import SpinnerColumn, TaskID
from rich.table import Table
from rich.text import Text

from riskmon_core.progress import Progress
from riskmon_core.progress_log import progress_lines

MOST_SHOWN = 12
STYLES = {"fail": "bold red", "warn": "yellow", "pass": "green"}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def console() -> Console:
    own = Console(stderr=True, highlight=False, markup=False)
    return (
        own if own.is_terminal else Console(stderr=True, highlight=False, markup=False, width=110)
    )


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar a stage with the time left or, in a log, a line now and then."""
    if not console().is_terminal:
        with progress_lines(console().print) as progress:
            yield progress
        return
    tasks: dict[str, TaskID] = {}
    with Bars(
        SpinnerColumn(),
        *Bars.get_default_columns(),
        console=console(),
        transient=True,
        speed_estimate_period=3600,
    ) as bars:

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total, completed=done)
            bars.update(tasks[stage], completed=done, total=total)

        yield advance


def show_findings(result: dict[str, Any]) -> None:
    """The worst findings, and whatever a whole test could not assess."""
    from monitors.checks import CHECKS
    from monitors.stored.run import status_key

    open_ones = [finding for finding in result["findings"] if finding["status"] != "pass"]
    shown = open_ones[:MOST_SHOWN]
    shown += [own for own in open_ones[MOST_SHOWN:] if own["subject"] == "all"]
    out = console()
    if shown:
        table = Table("Status", "Check", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.add_column("Finding", overflow="fold")
        for own in shown:
            table.add_row(_status(own["status"]), own["check"], _CONTROLS.sub(" ", own["message"]))
        out.print(table)
    if len(open_ones) > len(shown):
        out.print(f"... and {len(open_ones) - len(shown)} more in the result.")
    checks = [check.name for check in CHECKS if check.has_status]
    parts = [(f"{check} ", _status(result[status_key(check)])) for check in checks]
    out.print("\n", Text(", ").join(Text.assemble(*part) for part in parts), sep="")
    counts = ", ".join(f"{n} {_status(word)}" for word, n in result["status_counts"].items())
    out.print(Text.assemble("Status: ", _status(result["status"]), f" ({counts})"))


def _status(word: str) -> Text:
    return Text(word.replace("_", " "), STYLES.get(word, ""))
