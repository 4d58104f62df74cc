"""The columns that parameters name, which the schema need not list."""

from monitors.params import Params
from riskmon_core.names import fold
from riskmon_core.roles import Field, Roles
from riskmon_core.tables import Table


def with_named_columns(roles: Roles, params: Params) -> Roles:
    """Each that the schema lacks joins it as a non-predictor."""
    fields = {fold(field.name): field for field in roles.fields}
    added = {
        fold(name): Field(name=name, role="non_predictor", drift_candidate=False)
        for name in params.segments
        if fold(name) not in fields
    }
    return Roles((*roles.fields, *added.values()))


def require_named_columns(params: Params, baseline: Table, sample: Table) -> None:
    for table in (sample, baseline):
        table.require(params.segments, "the parameter segments")
