"""`riskmon alternatives`."""

from pathlib import Path

import click

from monitors.cli.options import PATH, tell, trust_option


@click.command(short_help="Look for a recalibration, a refit or a fairer model.")
@click.argument("plan", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="FOLDER", help="A new or empty folder.")
@click.option("--as-of", metavar="DAY", help="The day on which the labels were read.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="Draws and splits the rows.")
@trust_option
def alternatives(plan: Path, out: Path, as_of: str | None, seed: int) -> None:
    """Find what would fix the model of PLAN, from its labelled rows.

    It tries a recalibration, refits, a simple benchmark and less discriminatory
    models, and compares them on the latest rows. FOLDER gets alternatives.json,
    a page to print, and each refit as a CatBoost file. No status changes.

    \b
    Example:
      riskmon alternatives cards.yaml --out alternatives/2026
    """
    from monitors.cli.progress import progress_bars

    with progress_bars() as progress:
        progress("Reading the tables", 0, 1)
        from monitors.plans import searching

        found = searching.alternatives(plan, out, as_of=as_of, seed=seed, progress=progress)
    for answer in (found["performance"], found["simplicity"], *found["fairness"]):
        click.echo(answer["text"])
    for region in found["weak_regions"]:
        click.echo(f"The refit beats the model where {region['rule']}.")
    for limit in filter(None, (*found["limits"], found["use_of_protected_classes"])):
        click.echo(f"Note: {limit}")
    tell(f"Report: {out / searching.PAGE}")
