"""What makes a run of the tests the same wherever it is started, and in whatever order."""

import signal

import numpy as np
import pytest

# A shell's background job ignores Ctrl+C, and so would the commands that the tests interrupt.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collectstart():
    """scikit-learn draws from NumPy's global generator, also for models fitted on import."""
    np.random.seed(0)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    np.random.seed(0)
