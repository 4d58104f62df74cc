"""The monitor as ModelOp Center loads it, and the model file that its job names."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest

import monitors
from monitors import InputError
from monitors.modelop.job import read_job
from monitors.modelop.model_asset import find_model
from tests.monitors.cases import DEMO, ROOT, job_for, loans, schema_for

SCHEMA = schema_for(loans(3))
NOBODY = 65_534
PLATFORM = """
import json, os, sys
import pandas as pd

frames = [pd.read_csv(f"test_data/{side}.csv") for side in ("baseline", "sample")]
copies = [frame.copy() for frame in frames]
entry_points = {}
exec(open("__model.py").read(), entry_points)
entry_points["init"]({"rawJson": open("test_data/job.json").read()})
first, second = (list(entry_points["metrics"](*frames)) for _ in range(2))
assert first == second and len(first) == 1
assert all(frame.equals(copy) for frame, copy in zip(frames, copies))
assert sys.modules["monitors"].__file__.startswith(os.getcwd())
print(json.dumps(first[0], allow_nan=False))
"""
# Root ignores write bits. The interpreter may live where only root can read, so that right stays.
AS_NOBODY = [
    *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
]


def tracked_files():
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, check=True)
    return [name for name in listed.stdout.decode().split("\0") if (ROOT / name).is_file()]


def set_writable(folder, writable):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if writable else 0o555)


@pytest.mark.parametrize("read_only", [True, False])
def test_the_platform_gets_the_planted_story_and_nothing_is_left_behind(read_only):
    with tempfile.TemporaryDirectory() as scratch:
        work, home, temporary = (Path(scratch, name) for name in ("work", "home", "tmp"))
        for name in tracked_files():
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, work / name)
        (work / "monitor.py").rename(work / "__model.py")
        shutil.copy(DEMO / "model.cbm", work)
        for folder in (home, temporary):
            folder.mkdir()
        Path(scratch).chmod(0o755)
        temporary.chmod(0o777)
        for folder in (work, home):
            set_writable(folder, not read_only)
        before = set(Path(scratch).rglob("*"))
        # Without `site`, the project's own installation is not seen, but its libraries are.
        libraries = str(Path(pd.__file__).parents[1])
        done = subprocess.run(
            [
                *(AS_NOBODY if read_only and os.geteuid() == 0 else []),
                sys.executable,
                "-SB",
                "-c",
                PLATFORM,
            ],
            cwd=work,
            env={
                "HOME": str(home),
                "TMPDIR": str(temporary),
                "PYTHONPATH": libraries,
                "PATH": os.defpath,
            },
            capture_output=True,
            text=True,
        )
        left_behind = set(Path(scratch).rglob("*")) - before
        for folder in (work, home):
            set_writable(folder, True)
    # Matplotlib says this when its scan of the machine's fonts takes over five seconds.
    said = [line for line in done.stderr.splitlines() if "building the font cache" not in line]
    assert (done.returncode, said, left_behind) == (0, [], set())
    result = json.loads(done.stdout)
    failed = {
        found["subject"].split(" & ")[0]
        for found in result["findings"]
        if found["status"] == "fail"
    }
    assert failed == {"utilisation", "sex=female"}
    assert all(result[family] for family in ("stability", "performance", "bias", "robustness"))


def test_the_tree_is_small_and_has_one_primary_source():
    contents = {name: (ROOT / name).read_bytes() for name in tracked_files()}
    assert sum(map(len, contents.values())) < 4_500_000
    for entry_point in (b"init", b"metrics"):
        comment = b"# modelop." + entry_point
        assert [name for name, content in contents.items() if comment in content] == ["monitor.py"]


def test_an_old_python_is_told_what_it_needs(monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 8, 3))
    with pytest.raises(RuntimeError, match=r"Python 3\.10 to 3\.13, but this runtime has 3\.8"):
        exec((ROOT / "monitor.py").read_text(), {})


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"rawJson": "{"}, "as JSON"),
        ([], "JSON object"),
        ({"referenceModel": {}}, "no schema"),
        (job_for(SCHEMA, metadata={"inputSchema": [{}, {}]}), "2 input schemas"),
        (job_for(SCHEMA, ["x"]), "mapping"),
    ],
)
def test_a_bad_job_is_refused_and_leaves_no_job_in_force(job, message):
    monitors.init(job_for(SCHEMA))
    with pytest.raises(InputError, match=message):
        monitors.init(job)
    with pytest.raises(InputError, match="Call init"):
        next(monitors.metrics(loans(3), loans(3)))


def test_the_schema_may_stand_under_the_monitors_own_model():
    assert read_job({"model": job_for(SCHEMA)["referenceModel"]}).roles.names == list(loans(3))


def asset(filename, content=None, **more):
    digest = {
        "hashType": "SHA-256",
        "hexString": hashlib.sha256(content or b"").hexdigest().upper(),
    }
    hashed = {"contentHash": digest} if content else {}
    return {"filename": filename, "assetRole": "WEIGHTS_FILE", **hashed, **more}


def found(folder, params=None, attached=(), weights=(), given=None):
    job = job_for(SCHEMA, params, additionalAssets=list(attached))
    job["referenceModel"]["storedModel"]["modelAssets"] = list(weights)
    with find_model(read_job(job), folder, given) as path:
        return path and path.read_bytes()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "job").mkdir()
    for name in ("job/a", "job/b", "job/c", "outside"):
        (tmp_path / f"{name}.cbm").write_bytes(name[-1].encode())
    return tmp_path / "job"


def test_the_model_is_looked_up_in_order(folder):
    attached, weights = [asset("b.cbm"), {"filename": "notes.json"}], [asset("c.cbm")]
    assert found(folder, {"model_file": "a.cbm"}, attached, weights) == b"a"
    assert found(folder, {}, attached, weights) == b"b"
    inline = asset("d.cbm", b"d", fileContent=base64.b64encode(b"d").decode())
    assert found(folder, {}, [inline], weights) == b"d"
    assert found(folder, {}, [], weights) == b"c"
    assert found(folder, {}, [], [asset("/models/never_fetched.cbm")]) is None
    assert found(folder, {}, [], [asset("coefficients.json", fileContent="e30=")]) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"attached": [asset("a.cbm", b"other")]}, "SHA-256"),
        ({"attached": [asset("a.cbm")], "weights": [asset("original.cbm", b"other")]}, "SHA-256"),
        ({"attached": [asset("absent.cbm")]}, "no such file"),
        ({"attached": [asset("a.cbm"), asset("b.cbm")]}, "several model files"),
        ({"attached": [asset("../outside.cbm")]}, "inside"),
        ({"attached": [asset("../new.cbm", fileContent="eA==")]}, "inside"),
        ({"params": {"model_file": str(DEMO / "model.cbm")}}, "inside"),
        ({"params": {"model_file": "a\0.cbm"}}, "inside"),
    ],
)
def test_a_doubtful_model_file_is_refused(folder, arguments, message):
    with pytest.raises(InputError, match=message):
        found(folder, **arguments)


def test_the_jobs_credentials_are_not_kept():
    secret = {"fileUrl": "s3://key:hunter2@bucket/a.cbm", "repositoryInfo": {"secret": "hunter2"}}
    job = read_job(
        job_for(SCHEMA, {"token": "hunter2"}, additionalAssets=[asset("a.cbm", **secret)])
    )
    assert "hunter2" not in repr(job)
