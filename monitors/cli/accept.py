"""`riskmon accept`."""

from pathlib import Path

import click

from monitors.cli.options import PATH
from riskmon_core.errors import InputError, listing


@click.command(short_help="Print the entry that accepts an issue until a day.")
@click.argument("result", type=PATH)
@click.argument("issue")
@click.option("--by", required=True, metavar="WHO", help="Who accepts it.")
@click.option("--until", required=True, metavar="DAY", help="Its last day, such as 2027-06-30.")
@click.option("--reason", required=True, metavar="TEXT", help="Why it can be lived with.")
def accept(result: Path, issue: str, by: str, until: str, reason: str) -> None:
    """Print the entry that accepts ISSUE, by its id or its number in RESULT.

    Put it under `accepted` in the model's parameters. Later runs then show the
    issue as accepted and leave it out of their status, until that day has
    passed or the issue has grown. No file is changed.

    \b
    Example:
      riskmon accept march.json column/income --by "Model risk committee" \\
        --until 2027-06-30 --reason "Wages rose. Redevelopment is under way."
    """
    import yaml

    from monitors.findings.acceptance import terms
    from monitors.params import Accepted
    from monitors.result.reading import read_run
    from riskmon_core.settings import parse

    run = read_run(result)
    named = {key: each for n, each in enumerate(run.issues, 1) for key in (str(n), each.id)}
    if issue not in named:
        ids = [each.id for each in run.issues]
        known = f"Give one of {listing(ids)}, or its number." if ids else "It has none to accept."
        raise InputError(f"{result} has no issue {issue[:80]!r}. {known}")
    chosen = named[issue]
    given = {"by": by, "reason": reason, "until": until, **terms(chosen, run)}
    entry = parse(Accepted, given, "the options")
    if (day := run.as_of or run.lastPredictionDate) and entry.until < day:
        raise InputError(f"--until is {entry.until}, before this result's {day}. Give a later day.")
    click.echo(
        f"Put this under `accepted` in the parameters, to accept {chosen.title!r}:", err=True
    )
    text = yaml.safe_dump(
        [entry.model_dump(exclude_defaults=True)], sort_keys=False, allow_unicode=True
    )
    click.echo(text, nl=False)
