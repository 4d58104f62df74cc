"""The primary source for ModelOp Center. It parses on Python 3.6, to say what it needs."""

import os
import sys
from typing import Any, Iterator  # noqa: UP035

if not (3, 10) <= sys.version_info[:2] <= (3, 13):
    raise RuntimeError(
        "riskmon needs Python 3.10 to 3.13, but this runtime has "
        f"{sys.version_info[0]}.{sys.version_info[1]}. Run the monitor on a newer runtime image."
    )

# The platform puts our packages in the working folder, which may not be on the import path.
if os.path.isdir("monitors") and os.getcwd() not in sys.path:
    sys.path.insert(0, os.getcwd())

import monitors


# modelop.init
def init(job_json: Any) -> None:
    monitors.init(job_json)


# modelop.metrics
def metrics(baseline: Any, sample: Any) -> Iterator[Any]:
    yield from monitors.metrics(baseline, sample)
