"""Progress on standard error. It needs no numerical library, so it shows while those load."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress as Bars
from rich.progress import SpinnerColumn, TaskID

from riskmon_core.progress import Progress
from riskmon_core.progress_log import progress_lines


def console() -> Console:
    detected = Console(stderr=True, highlight=False, markup=False)
    return (
        detected
        if detected.is_terminal
        else Console(stderr=True, highlight=False, markup=False, width=110)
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
