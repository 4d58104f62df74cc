import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module

import numpy  # noqa: F401  (loads the BLAS)
from threadpoolctl import ThreadpoolController

from riskmon_core.executors.pickled_work import PickledWork
from riskmon_core.progress import deaf
from riskmon_core.thread_limits import one_thread


def test_overlapping_calls_give_the_host_its_threads_back():
    blas = ThreadpoolController().select(user_api="blas")

    def threads():
        return {library["num_threads"] for library in blas.info()}

    with ThreadPoolExecutor(1) as host:  # A thread that has ended has no say over the limits.
        before = host.submit(blas.limit, limits=2).result()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        calls = {one: ExitStack(), other: ExitStack()}
        for thread, call in calls.items():
            thread.submit(call.enter_context, one_thread("blas")).result()
            assert threads() == {1}
        for thread, call in calls.items():
            thread.submit(call.close).result()
        assert threads() == {2}
        with one_thread():
            assert threads() == {1}
    with ThreadPoolExecutor(1) as host:
        host.submit(before.restore_original_limits).result()


def test_a_workers_threads_may_enter_one_package_by_different_modules(tmp_path, monkeypatch):
    (tmp_path / "slow_checks").mkdir()
    for name, source in {
        "__init__": "import time; time.sleep(0.05); from .b import CHECK",
        "a": "def count(): return 'a'",
        "b": "from .a import count as _\nCHECK = 1\ndef count(): return 'b'",
    }.items():
        (tmp_path / f"slow_checks/{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    packed = [pickle.dumps(import_module(f"slow_checks.{name}").count) for name in "ab"]
    for name in ("", ".a", ".b"):
        del sys.modules["slow_checks" + name]
    work = PickledWork(lambda _, count: count(), None)
    with ThreadPoolExecutor(2) as worker:
        assert list(worker.map(work.run_packed, packed, [deaf] * 2)) == ["a", "b"]
