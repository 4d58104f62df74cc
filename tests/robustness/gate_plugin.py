"""A metric that lets a test catch a run in the middle of a chunk."""

import os
import time
from pathlib import Path

from robustness import METRICS
from robustness.metrics import Metric

GATE = "RISKMON_TEST_GATE"


@METRICS.register_module("Gate")
class Gate(Metric):
    """With a folder in GATE, a process does one batch, then leaves its id there and hangs."""

    headlines = ()
    batches = 0

    def measure_rows(self, rows):
        self.batches += 1
        if self.batches > 1 and GATE in os.environ:
            (Path(os.environ[GATE]) / f"{os.getpid()}.pid").touch()
            time.sleep(120)
        return {}
