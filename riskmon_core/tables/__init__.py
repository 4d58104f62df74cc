"""A table from a frame, a file or a folder, read one column or one batch of rows at a time."""

from riskmon_core.tables.base import Table, read_together
from riskmon_core.tables.opening import Source, open_table, open_tables
from riskmon_core.tables.sources import Extract, TableSource

__all__ = [
    "Extract",
    "Source",
    "Table",
    "TableSource",
    "open_table",
    "open_tables",
    "read_together",
]
