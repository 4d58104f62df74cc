"""`riskmon schema`."""

from collections.abc import Mapping, Sequence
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
    from riskmon_core.tables import open_table

    write_json(draft([open_table(data, "the data", named_by(roles))], **roles), out)


def named_by(roles: Mapping[str, Any]) -> list[str]:
    """The columns that the options name, which tell the header from a title."""
    return [name for name in (roles["label"], roles["score"], *roles["protected"]) if name]


def draft(tables: Sequence["Table"], **roles: Any) -> dict[str, Any]:
    """The schema, whose guesses go to standard error."""
    from riskmon_core.drafting import draft_schema

    drafted = draft_schema(tables, **roles)
    for guess in drafted.guesses:
        click.echo(f"Schema: {guess}", err=True)
    return drafted.schema
