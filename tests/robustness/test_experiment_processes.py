"""Real signals, workers and a Dask cluster. Every process here is started by the test."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pandas as pd
import pytest

from riskmon_core.errors import InputError
from riskmon_core.executors import open_executor
from robustness import run_experiment
from tests.robustness import gate_plugin, studies
from tests.robustness.studies import catboost_model, config, metrics_of, saved

psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
ROOT = Path(__file__).parents[2]
STAGE = "checkpoints/run/tabularlime_localgaussiannoise"
RISKMON = [sys.executable, "-m", "monitors.cli"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return studies.write_inputs(tmp_path_factory.mktemp("inputs"))


def gated(inputs, out, **experiment):
    settings = config(inputs, out, **experiment)
    settings["explainer"] = {"method": "TabularLIME", "params": {"num_samples": 300}}
    settings["metrics"].append({"name": gate_plugin.Gate.name})
    return saved(settings, inputs, out / "config.yaml")


@pytest.fixture(scope="module")
def undisturbed(inputs, tmp_path_factory):
    return metrics_of(run_experiment(gated(inputs, tmp_path_factory.mktemp("whole"), chunk_size=7)))


@contextmanager
def started(command, **options):
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options
    )
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def caught_midway(path, workers):
    """The command, and the ids of the processes that hang in a chunk after one was stored."""
    out = path.parent
    options = ["--config", path, "--plugin", gate_plugin.__file__, "--workers", str(workers)]
    environment = os.environ | {gate_plugin.GATE: str(out)}
    with started([*RISKMON, "experiment", *options], env=environment, cwd=ROOT) as process:

        def is_midway():
            assert process.poll() is None, process.stderr.read()
            stored = list(out.glob(f"{STAGE}/chunks/chunk_*.json"))
            return stored and len(list(out.glob("*.pid"))) == workers

        wait_for(is_midway)
        yield process, [int(file.stem) for file in out.glob("*.pid")]


def status(out):
    run = json.loads((out / STAGE / "run_manifest.json").read_text())["status"]
    return run, set(pd.read_parquet(out / STAGE / "chunk_manifest.parquet").status)


def assert_resumes(path, undisturbed, **options):
    stored = {f: f.stat().st_ino for f in path.parent.glob("checkpoints/run/*/chunks/chunk_*.json")}
    assert metrics_of(run_experiment(path, **options)) == undisturbed
    assert {file: file.stat().st_ino for file in stored} == stored
    assert status(path.parent) == ("completed", {"done"})


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(("stop", "workers"), [(signal.SIGINT, 2), (signal.SIGTERM, 1)])
def test_an_interrupted_run_resumes(stop, workers, inputs, tmp_path, undisturbed):
    path = gated(inputs, tmp_path)
    with caught_midway(path, workers) as (process, hanging):
        with pytest.raises(InputError, match="Another process is working on the run 'run'"):
            run_experiment(path, restart=True)
        os.killpg(process.pid, stop)
        message = process.communicate(timeout=60)[1]
        assert all(map(is_gone, hanging))
    assert process.returncode == 130
    assert "--run-id run" in message
    assert "Traceback" not in message
    assert status(tmp_path) == ("interrupted", {"done", "pending"})
    assert_resumes(path, undisturbed)


def test_a_killed_run_leaves_no_workers_and_resumes(inputs, tmp_path, undisturbed):
    path = gated(inputs, tmp_path)
    with caught_midway(path, 2) as (process, hanging):
        process.kill()
        process.wait()
        wait_for(lambda: all(map(is_gone, hanging)))
    assert_resumes(path, undisturbed)


def test_a_dead_worker_fails_the_run_which_resumes(inputs, tmp_path, undisturbed):
    path = gated(inputs, tmp_path)
    with caught_midway(path, 2) as (process, hanging):
        os.kill(hanging[0], signal.SIGKILL)
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 4
    assert "A worker process died" in message
    assert "Traceback" not in message
    assert status(tmp_path)[0] == "failed"
    assert_resumes(path, undisturbed)


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    pytest.importorskip("distributed")
    folder = tmp_path_factory.mktemp("dask")
    dask = [sys.executable, "-m", "dask"]
    shared = ["--scheduler-file", folder / "scheduler.json", "--host", "127.0.0.1"]
    shared += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    quiet = {"cwd": folder, "env": os.environ | {"DASK_LOGGING__DISTRIBUTED": "error"}}
    with ExitStack() as stack:
        stack.enter_context(started([*dask, "scheduler", "--port", "0", *shared], **quiet))
        for _ in range(2):
            worker = [*dask, "worker", "--nthreads", "1", "--no-nanny", *shared]
            stack.enter_context(started(worker, **quiet))
        from distributed import Client

        with Client(scheduler_file=str(folder / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address


def test_dask_gives_the_same_metrics(scheduler, inputs, tmp_path, undisturbed):
    path = gated(inputs, tmp_path, chunk_size=3)
    # The workers cannot import the plug-in, so this also shows that it travels with the work.
    result = run_experiment(path, scheduler=scheduler, plugins=[gate_plugin.__file__])
    assert metrics_of(result) == undisturbed


def test_dask_unpacks_the_shared_data_once_on_each_worker(scheduler):
    def count(seen, item):
        seen.append(item)
        time.sleep(0.1)
        return os.getpid(), len(seen)

    with open_executor(1, scheduler) as executor:
        found = pd.DataFrame([outcome for _, outcome in executor.run(count, [], range(10))])
    assert found[0].nunique() == 2
    assert found.groupby(0)[1].max().sum() == 10


def test_dask_carries_on_when_every_copy_of_the_shared_data_is_lost(tmp_path):
    distributed = pytest.importorskip("distributed")

    def die_once(mark, item):
        if item == 2 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": str(tmp_path),
    }
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster,
        open_executor(1, cluster.scheduler_address) as executor,
    ):
        found = dict(executor.run(die_once, tmp_path / "died", range(5)))
    assert (tmp_path / "died").exists()
    assert found == {item: item for item in range(5)}


def test_the_monitor_gives_the_same_robustness_on_dask(scheduler):
    import monitors
    from tests.robustness.monitored import monitor_inputs

    arguments = *monitor_inputs(), catboost_model(), {"robustness": {"sample_size": 40}}
    assert monitors.run(*arguments, scheduler=scheduler) == monitors.run(*arguments, workers=1)


def test_a_scheduler_that_does_not_answer_is_bad_input():
    dask = pytest.importorskip("dask")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="dask scheduler"), open_executor(1, address):
            pass


def test_dask_workers_read_the_tables_and_the_client_never_does(scheduler, tmp_path, monkeypatch):
    import monitors
    from riskmon_core.tables.parquet import ParquetTable
    from tests.monitors.cases import DEMO

    for side in ("baseline", "sample"):
        pd.read_csv(DEMO / f"{side}.csv").to_parquet(tmp_path / side, partition_cols=["purpose"])
    monkeypatch.chdir(tmp_path)
    params = {"probability_column": "probability", "robustness": {"sample_size": 20}}
    arguments = "baseline", "sample", DEMO / "schema.avsc", DEMO / "model.cbm", params
    local = monitors.run(*arguments)
    monkeypatch.setattr(ParquetTable, "__init__", lambda *_: pytest.fail("the client read a table"))
    assert monitors.run(*arguments, scheduler=scheduler) == local
    assert (local["executionErrors"], local["findings"][0]["subject"]) == ([], "utilisation")


def test_the_example_of_the_plugin_docs_runs_in_workers(tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.S))
    (tmp_path / "my_plugins.py").write_text(blocks["python"])
    (tmp_path / "study.yaml").write_text(blocks["yaml"])
    (tmp_path / "test_data").symlink_to(ROOT / "test_data")
    command = [*RISKMON, *blocks["sh"].split()[1:]]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    stage = json.loads(
        (tmp_path / json.loads(done.stdout)["files"]["swapone_misreporting"]).read_text()
    )
    assert stage["steady"] is True
    assert 0.8 < stage["metrics"]["SameLeader_mean"] < stage["metrics"]["SameLeader_noise_floor"]
    assert "Noise floor" in done.stderr
