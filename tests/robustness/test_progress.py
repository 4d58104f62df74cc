"""Long work says how far it is, and stops when it is told to."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from riskmon_core import progress, progress_log
from riskmon_core.executors import Threads, open_executor
from riskmon_core.executors.processes import Processes
from riskmon_core.progress import advance, listening, worth
from robustness import explain
from robustness.experiments import run_experiment
from tests.robustness import studies


@pytest.fixture
def every_step(monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_REPORTS", 0)


def step_until(gate, item):
    deadline = time.monotonic() + 60
    while not gate.exists() and time.monotonic() < deadline:
        advance()
        time.sleep(0.01)
    return gate.exists()


def assert_steps_arrive_midway(executor, gate):
    """An item ends only once the caller has heard from it."""
    threads = set()

    def listener(steps):
        threads.add(threading.current_thread())
        if steps:
            gate.touch()

    assert dict(executor.run(step_until, gate, "ab", listener)) == {0: True, 1: True}
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize("executor", [Threads(1), Threads(2), Processes(2)])
def test_steps_reach_the_caller_while_an_item_runs(executor, tmp_path):
    assert_steps_arrive_midway(executor, tmp_path / "heard")


def test_steps_reach_the_caller_from_a_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"processes": False, "dashboard_address": None, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(n_workers=1, protocol="tcp://", **settings) as cluster,
        open_executor(1, cluster.scheduler_address) as executor,
    ):
        assert_steps_arrive_midway(executor, tmp_path / "heard")


def test_threads_stop_at_their_next_step_after_an_interrupt(tmp_path):
    def interrupt(steps):
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        list(Threads(2).run(step_until, tmp_path / "never", "abcd", interrupt))

    for thread in set(threading.enumerate()) - before:
        thread.join(20)
        assert not thread.is_alive()


def test_a_block_counts_for_its_worth_whatever_is_reported_inside(every_step):
    heard = []
    with listening(heard.append):
        with worth(5):
            advance(2)
        with worth(3):
            advance(7)

    assert heard == [2, 3, 3, 0, 0]


@pytest.mark.parametrize("method", ["KernelSHAP", "TabularLIME", "TreeSHAP"])
def test_explain_counts_its_rows(method, every_step):
    told, features = [], studies.FEATURES
    settings = {"KernelSHAP": {"n_samples": 20}, "TabularLIME": {"num_samples": 99}}.get(method, {})

    explain(
        studies.catboost_model(),
        studies.TEST[features],
        studies.TRAINING[features][:5],
        method,
        progress=lambda *state: told.append(state),
        **settings,
    )

    assert told[0] == ("Explanations", 0, 400) and told[-1] == ("Explanations", 400, 400)
    assert any(0 < done < 400 for _, done, _ in told)


def test_a_study_of_one_chunk_moves_by_the_explanation(every_step, tmp_path):
    settings = studies.config(studies.write_inputs(tmp_path), tmp_path, chunk_size=50)
    settings["explainer"] = {"method": "KernelSHAP", "params": {"background_samples": 5}}
    settings["metrics"].append({"name": "AttributionDrift", "params": {"n_rows": 10}})
    told = []

    run_experiment(settings, model=studies.catboost_model(), progress=lambda *s: told.append(s))

    done, totals = np.array([state[1:] for state in told]).T
    assert done[0] == 0 and done[-1] == totals[0] == totals[-1]
    assert np.diff(done).min() >= 0 and np.diff(done).max() < totals[0] / 4


@pytest.fixture
def log(monkeypatch):
    """The lines so far, and a function that sets the clock and waits for so many of them."""
    now, lines = [0.0], []
    monkeypatch.setattr(progress_log, "SECONDS_BETWEEN_REPORTS", 0.001)
    monkeypatch.setattr(progress_log, "time", type("Clock", (), {"monotonic": lambda: now[0]}))

    def wait_for_line(seconds, count):
        now[0], deadline = seconds, time.monotonic() + 20
        while len(lines) < count and time.monotonic() < deadline:
            time.sleep(0.001)

    return lines, wait_for_line


def test_a_log_shows_life_soon_though_every_stage_is_short(log):
    lines, wait_for_line = log
    with progress_log.progress_lines(lines.append) as report:
        report("Quick", 0, 1)
        wait_for_line(1.0, 0)
        report("Next", 0, 1)
        wait_for_line(1.6, 1)

    assert lines == ["Next: running for 1 s"]


def test_a_log_gets_the_time_left_of_a_long_stage_alone(log):
    lines, wait_for_line = log
    with progress_log.progress_lines(lines.append) as report:
        report("Quick", 0, 2)
        report("Quick", 2, 2)
        report("Resumed", 400, 1000)
        wait_for_line(2, 1)
        report("Resumed", 402, 1000)
        wait_for_line(2, 2)

    assert lines == ["Resumed: running for 2 s", "Resumed: 40.2% done, about 10 min left"]


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_ends_inside_a_call_that_python_cannot_interrupt(stop):
    script = """
import hashlib, monitors.cli as cli
@cli.riskmon.command()
def stuck():
    print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
cli.main()
"""
    command = [sys.executable, "-c", script, "stuck"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        try:
            process.stdout.readline()
            time.sleep(0.2)
            process.send_signal(stop)
            assert process.wait(30) == 130
        finally:
            process.kill()
