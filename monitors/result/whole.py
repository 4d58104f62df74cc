"""The type of a monitor's result, derived from the list of checks."""

from typing import TYPE_CHECKING, Any

from pydantic import create_model

from monitors.checks import CHECKS
from monitors.modelop.result import ModelOpResult
from monitors.result_types.part import Part
from monitors.result_types.run import CheckStatus, RunResult, status_key
from monitors.result_types.segments import SegmentsResult

if TYPE_CHECKING:

    class MonitorResult(RunResult, SegmentsResult, ModelOpResult): ...

else:
    # A result that was stored before a check existed has no status for it.
    _STATUSES: dict[str, Any] = {
        status_key(check.name): (CheckStatus, "not_applicable")
        for check in CHECKS
        if check.has_status
    }
    MonitorResult = create_model(
        "MonitorResult",
        __base__=(
            ModelOpResult,
            *(check.result_type for check in reversed(CHECKS) if check.result_type is not Part),
            SegmentsResult,
            RunResult,
        ),
        __doc__="The result of a monitor run. Beside these keys stand ModelOp's flat ones.",
        **_STATUSES,
    )
