"""The rows that tests had to leave out."""

from typing import Literal

from pydantic import Field

from monitors.checks.check import Counted
from monitors.stored.part import Part


class LeftOut(Part):
    table: Literal["baseline", "sample"]
    column: str
    tests: str
    rows: int


class DataQualityResult(Part):
    rows_left_out: list[LeftOut] = Field(default_factory=list)


def summarise(counted: Counted) -> DataQualityResult:
    overview = counted.overview
    rows = [
        LeftOut(table="sample", column=column, tests=tests, rows=n)
        for column, tests, n in overview.left_out
        if n
    ]
    if (n := overview.baseline.without_weight) and (weight := overview.roles.only("weight")):
        rows.append(LeftOut(table="baseline", column=weight.name, tests="every test", rows=n))
    return DataQualityResult(rows_left_out=rows)
