"""The rows that tests had to leave out."""

from typing import Literal

from pydantic import Field

from monitors.checks.check import Counted
from monitors.checks.data_quality.counts import count_left_out
from monitors.data.side import Size
from monitors.result_types.part import Part
from monitors.stats.sampling import ROWS


class LeftOut(Part):
    table: Literal["baseline", "sample"]
    column: str
    tests: str
    rows: int


class DataQualityResult(Part):
    rows_left_out: list[LeftOut] = Field(default_factory=list)


def summarise(counted: Counted) -> DataQualityResult:
    overview = counted.overview
    sizes: dict[Literal["baseline", "sample"], Size] = {
        "sample": overview.sample,
        "baseline": overview.baseline,
    }
    rows = [
        LeftOut(table=table, column=size.weighted_by, tests="every test", rows=size.without_weight)
        for table, size in sizes.items()
        if size.without_weight
    ]
    for found in counted.of(count_left_out):
        n = int(overview.whole.sample.total(found.counts)[1, ROWS])
        rows.append(LeftOut(table="sample", column=found.column, tests=found.tests, rows=n))
    return DataQualityResult(rows_left_out=rows)
