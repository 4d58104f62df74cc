"""How each segment fared, as a result holds it."""

from pydantic import Field

from monitors.result_types.part import Part
from monitors.result_types.run import CheckStatus, Finding, Status


class SegmentSummary(Part):
    segment: str
    """Such as `product=card`, as in its findings."""
    column: str
    level: str | None
    """Null for the levels that are too rare to be named, together."""
    rows: int
    baseline_rows: int
    status: Status
    """`not_assessed` for a segment that is too small to be judged."""
    checks: dict[str, CheckStatus]
    """The status of each check that is asked of segments."""
    main_findings: list[Finding]
    """Its main questions, whatever their status."""


class SegmentsResult(Part):
    segments: list[SegmentSummary] = Field(default_factory=list)
