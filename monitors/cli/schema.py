"""`riskmon schema`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from monitors.cli.options import PATH, role_options, write_json
from riskmon_core.files import check_outputs

if TYPE_CHECKING:
    from riskmon_core.tables import Table


@click.command(short_help="Draft an extended schema from a data file.")
@click.argument("data", type=PATH)
@role_options
@click.option("--out", type=PATH, help="Where to write it; by default, standard output.")
def schema(data: Path, out: Path | None, **roles: Any) -> None:
    """Draft an extended schema from the file DATA, and say what was guessed.

    \b
    Example:
      riskmon schema march.csv --label defaulted --score prediction \\
        --protected sex --protected age --out schema.avsc
    """
    check_outputs(filter(None, [out]), [data])
    write_json(draft([(data, "the data")], **roles)[0], out)


def draft(
    sources: Sequence[tuple[Path, str]], protected: Sequence[str], **roles: str | None
) -> tuple[dict[str, Any], list["Table"]]:
    """The schema, whose guesses go to standard error, and the tables that it was drawn from."""
    from riskmon_core.drafting import draft_schema
    from riskmon_core.tables import open_table

    named = [name for name in (roles["label"], roles["score"], *protected) if name]
    tables = [open_table(path, what, named) for path, what in sources]
    drafted = draft_schema(tables, protected=protected, **roles)
    for guess in drafted.guesses:
        click.echo(f"Schema: {guess}", err=True)
    return drafted.schema, tables
