"""`riskmon schema`."""

from pathlib import Path
from typing import Any

import click

from monitors.cli.options import PATH, role_options, tell, write_json
from riskmon_core.files import check_outputs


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
    from riskmon_core.drafting import draft_schema
    from riskmon_core.tables import open_table

    named = [name for name in (roles["label"], roles["score"], *roles["protected"]) if name]
    drafted = draft_schema([open_table(data, "the data", named)], **roles)
    for guess in drafted.guesses.values():
        tell(f"Schema: {guess}")
    write_json(drafted.schema, out)
