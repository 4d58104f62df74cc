"""`riskmon report`, and the `--report` option of the other commands."""

from collections.abc import Sequence
from pathlib import Path

import click

from monitors.cli.options import PATH
from riskmon_core.errors import InputError
from riskmon_core.files import check_outputs, write_atomically

PAGES = (".html", ".htm", "")


def require_ending(out: Path, endings: Sequence[str] = (*PAGES, ".xlsx")) -> Path:
    """Any other file would get a page, which its program could not open."""
    if out.suffix.lower() not in endings:
        raise InputError(
            f"Cannot write {out}. End it in .html for a report"
            f"{', or .xlsx for tables' if '.xlsx' in endings else ''}. "
            "For a PDF, print the report from a browser."
        )
    return out


def _report_file(_context: object, _option: object, out: Path | None) -> Path | None:
    return out and require_ending(out)


report_option = click.option(
    "--report",
    "report_file",
    type=PATH,
    callback=_report_file,
    help="Also write a report (.html) or a workbook (.xlsx).",
)


@click.command(short_help="Draw the report of a saved result, or write its tables.")
@click.argument("result", type=PATH)
@click.option(
    "--out",
    type=PATH,
    required=True,
    callback=_report_file,
    help="The report (.html) or workbook (.xlsx).",
)
def report(result: Path, out: Path) -> None:
    """Draw RESULT, the JSON of a run or of an experiment, as one HTML file.

    The report needs neither the data nor a network, and prints on A4. If --out
    ends in .xlsx, it is a workbook of the result's tables instead.

    \b
    Examples:
      riskmon report result.json --out report.html
      riskmon report result.json --out tables.xlsx
      riskmon report results/first/experiment.json --out study.html
    """
    from monitors.result.reading import load_result

    check_outputs([out], [result])
    write_report(load_result(result), out)


def write_report(result: object, out: Path) -> None:
    if out.suffix.lower() == ".xlsx":
        from monitors.exports.frames import tables_of
        from monitors.exports.workbook import workbook
        from monitors.result.reading import read_result

        content = workbook(tables_of(read_result(result)))
    else:
        from monitors.report import render_report

        content = render_report(result).encode()
    write_atomically(out, content)
    click.echo(f"Report: {out}", err=True)
