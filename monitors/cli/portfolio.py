"""`riskmon portfolio`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from monitors.cli.options import PATH
from monitors.cli.report import PAGES, require_ending
from riskmon_core.errors import InputError
from riskmon_core.files import check_outputs, write_atomically


@click.command(short_help="Draw one page for the saved results of many models.")
@click.argument("results", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, required=True, help="Where to write the page.")
@click.option("--as-of", metavar="DAY", help="By when models are late and acceptances expire.")
def portfolio(results: Sequence[Path], out: Path, as_of: str | None) -> None:
    """Draw RESULTS, the JSON of many runs or folders of it, as one HTML page.

    It has a row for each model, the worst first. Runs are grouped by the name
    that --name gave them, and put in order of time. A file that cannot be read
    is listed on the page, and the exit code is then 2.

    \b
    Example:
      riskmon portfolio results/*.json --out portfolio.html
    """
    files = list({file.resolve(): file for file in _files(results)}.values())
    check_outputs([require_ending(out, PAGES)], files)
    from monitors.report.portfolio import read_saved
    from monitors.report.rendering import render_portfolio
    from monitors.request import day_of

    runs, unread = read_saved(files)
    write_atomically(out, render_portfolio(runs, unread, day_of(as_of)).encode())
    click.echo(f"Portfolio: {out}", err=True)
    if unread:
        raise InputError("\n".join(each.reason for each in unread))


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        found = sorted(path.rglob("*.json")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no .json file. Give what `riskmon run --out` wrote.")
        yield from found
