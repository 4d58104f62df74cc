"""`riskmon report`, and the `--report` option of the other commands."""

from pathlib import Path

import click

from monitors.cli.options import PATH
from riskmon_core.files import check_outputs, write_atomically

report_option = click.option(
    "--report", "report_file", type=PATH, help="Also write a report, as one HTML file."
)


@click.command(short_help="Draw the HTML report of a saved result.")
@click.argument("result", type=PATH)
@click.option("--out", type=PATH, required=True, help="Where to write the report.")
def report(result: Path, out: Path) -> None:
    """Draw RESULT, the JSON of a run or of an experiment, as one HTML file.

    The report needs neither the data nor a network, and prints on A4.

    \b
    Examples:
      riskmon report result.json --out report.html
      riskmon report results/first/experiment.json --out study.html
    """
    from monitors.published.reading import load_result

    check_outputs([out], [result])
    write_report(load_result(result), out)


def write_report(result: object, out: Path) -> None:
    from monitors.report import render_report

    write_atomically(out, render_report(result).encode())
    click.echo(f"Report: {out}", err=True)
