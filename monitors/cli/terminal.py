"""The summary of a run, on standard error. Piped, it holds no colours."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from monitors.cli.progress import console
from monitors.drawing.wording import counted, fixed

MOST_ISSUES, MOST_GAPS = 8, 6
STYLES = {"fail": "bold red", "warn": "yellow", "pass": "green"}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def show_issues(result: Mapping[str, Any]) -> None:
    """The leading issues, what was not assessed, and the statuses."""
    from monitors.checks import check_title
    from monitors.digest import digest, leading, presentable, window
    from monitors.result_types.run import RunResult

    run = RunResult.model_validate(result)
    told, out = digest(run, presentable(run)), console()
    shown = leading(told.to_act_on, MOST_ISSUES)
    for each in shown:
        history = f" ({each.history})" if each.history else ""
        rows = *each.details, *each.standing, ("Next", each.issue.next_step)
        lines = each.lead.message, *(f"{label}: {text}" for label, text in rows)
        heading = Text.assemble(
            (f"{each.number}. {_plain(each.issue.title)}", "bold"),
            history,
            (f" [{_plain(each.issue.id)}]", "dim"),
        )
        _show(out, [(_status(each.issue.status), heading), *(("", line) for line in lines)])
    if n_more := len(told.to_act_on) - len(shown):
        out.print(f"\n... and {counted(n_more, 'more issue')} in the result.")
    _show(out, [*told.accepted, *told.notes, *told.questions])
    _show(out, told.gaps[:MOST_GAPS])
    if len(told.gaps) > MOST_GAPS:
        out.print(f"... and {len(told.gaps) - MOST_GAPS} more in the result.")
    if run.previous:
        was = {m.name: f"{fixed(m.previous)} -> " * (m.previous is not None) for m in told.measures}
        _show(
            out,
            [(m.name, f"{was[m.name]}{fixed(m.value)} {window(m, run)}") for m in told.measures],
        )
    out.print(f"\n{told.verdict} {told.since_previous}".rstrip())
    parts = [
        (f"{check_title(check)} ", _status(status), " (accepted)" * (check in told.accepted_checks))
        for check, status in told.checks.items()
    ]
    out.print(Text(", ").join(Text.assemble(*part) for part in parts))
    counts = ", ".join(f"{n} {_status(word)}" for word, n in run.status_counts.items())
    out.print(Text.assemble("Status: ", _status(run.status), f" ({counts})"))


def _show(out: Console, rows: Sequence[tuple[Text | str, Text | str]]) -> None:
    if rows:
        table = Table.grid(
            Column(overflow="fold", max_width=32), Column(overflow="fold"), padding=(0, 2)
        )
        for row in rows:
            table.add_row(*(cell if isinstance(cell, Text) else Text(_plain(cell)) for cell in row))
        out.line()
        out.print(table)


def _plain(text: str) -> str:
    return _CONTROLS.sub(" ", text)


def _status(word: str) -> Text:
    return Text(word.replace("_", " "), STYLES.get(word, ""))
