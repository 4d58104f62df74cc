"""A metric that lets a test catch a run in the middle of a chunk."""

import os
import time
from pathlib import Path

from monitors.cli import interrupts
from robustness import METRICS
from robustness.metrics import Metric

GATE = "RISKMON_TEST_GATE"
LONGER_THAN_ANY_WAIT = 600

if GATE in os.environ:
    # How an interrupted run tidies up is under test, and not whether the machine does so in time.
    interrupts.GRACE_SECONDS = LONGER_THAN_ANY_WAIT


@METRICS.register_module("Gate")
class Gate(Metric):
    """With a folder in GATE, a process does one batch, then leaves its id there and hangs."""

    headlines = ()
    batches = 0

    def measure_rows(self, rows):
        self.batches += 1
        if self.batches > 1 and GATE in os.environ:
            (Path(os.environ[GATE]) / f"{os.getpid()}.pid").touch()
            time.sleep(LONGER_THAN_ANY_WAIT)
        return {}
