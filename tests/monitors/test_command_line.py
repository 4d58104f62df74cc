import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import monitors
from riskmon_core import limits
from tests.monitors.cases import DEMO, command, job_for, loans, run, schema_for, without

FILES = ("--baseline", "baseline.csv", "--sample", "sample.csv")
WITH_SCHEMA = ("run", *FILES, "--schema", "schema.avsc")
SAMPLE = loans(300, 1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans(300).to_csv("baseline.csv", index=False)
    SAMPLE.to_csv("sample.csv", index=False)
    (tmp_path / "schema.avsc").write_text(json.dumps(schema_for(SAMPLE)))
    return tmp_path


def test_the_three_doors_give_one_result(folder):
    params, expected = {"favourable_label": 0}, run(loans(300), SAMPLE, {"favourable_label": 0})
    job = job_for(schema_for(SAMPLE), params)
    (folder / "params.yaml").write_text("favourable_label: 0")
    (folder / "bare.json").write_text(json.dumps(job))
    (folder / "raw.json").write_text(json.dumps({"rawJson": json.dumps(job)}))
    monitors.init({"rawJson": json.dumps(job)})
    assert next(monitors.metrics(loans(300), SAMPLE)) == expected
    for words in (
        (*WITH_SCHEMA, "--params", "params.yaml"),
        ("run", *FILES, "--job", "bare.json"),
        ("run", *FILES, "--job", "raw.json"),
    ):
        done = command(*words)
        assert without(json.loads(done.stdout), "provenance") == without(expected, "provenance")
        assert "Status: inconclusive (0 fail" in done.stderr
        assert "\x1b" not in done.stderr


def test_a_date_is_added_to_a_schema_or_a_job(folder):
    frame = SAMPLE.assign(on=np.repeat(["2026-03-01", "2026-04-01"], 150))
    frame.to_csv("sample.csv", index=False)
    (folder / "job.json").write_text(json.dumps(job_for(schema_for(SAMPLE), {})))
    listed = schema_for(SAMPLE)
    listed["fields"].append({"name": "on", "type": "string", "role": "non_predictor"})
    for result in (
        json.loads(command(*WITH_SCHEMA, "--date", "on").stdout),
        json.loads(command("run", *FILES, "--job", "job.json", "--date", "on").stdout),
        monitors.run(loans(300), frame, listed, date="on"),
    ):
        assert [period["rows"] for period in result["periods"]] == [150, 150]
    with pytest.raises(monitors.InputError, match="'label' is the schema's label"):
        monitors.run(frame, frame, listed, date="label")
    listed["fields"][-1]["role"] = "prediction_date"
    with pytest.raises(monitors.InputError, match="prediction_date is 'on'"):
        monitors.run(frame, frame, listed, date="booked")


def test_column_names_stand_in_for_a_schema():
    frame = SAMPLE.assign(label=SAMPLE.label.map({0: "paid", 1: "lost"}))
    for name in ("baseline.csv", "sample.csv"):
        frame.drop(columns="score").to_csv(name, index=False)
    words = ("run", *FILES, "--label", "label", "--score", "p", "--protected", "sex")
    assert "--positive-label" in command(*words).stderr
    result = json.loads(command(*words, "--positive-label", "lost").stdout)
    assert result["auc"] == run(SAMPLE, params={"probability_column": "p"})["auc"]


def test_python_names_the_columns_as_the_command_does():
    frame = SAMPLE.assign(label=SAMPLE.label.map({0: "paid", 1: "lost"}), on="2026-03-01")
    for name in ("baseline.csv", "sample.csv"):
        frame.drop(columns="score").to_csv(name, index=False)
    words = ("--label", "label", "--score", "p", "--protected", "sex", "--positive-label", "lost")
    expected = json.loads(command("run", *FILES, *words, "--name", "Cards 2026").stdout)
    roles = {"label": "label", "score": "p", "protected": "sex", "positive_label": "lost"}
    params = {"model_name": "Cards 2026"}
    assert monitors.run(*FILES[1::2], **roles, date="on", params=params) == expected
    assert expected["provenance"]["model_name"] == "Cards 2026"
    assert expected["provenance"]["roles"]["on"] == "prediction_date"
    for wrong in ({}, {"schema": "schema.avsc", "label": "label"}):
        with pytest.raises(monitors.InputError, match="exactly one way"):
            monitors.run(SAMPLE, SAMPLE, **wrong)
    with pytest.raises(monitors.InputError, match="names of columns, and not a Series"):
        monitors.run(SAMPLE, SAMPLE, label=SAMPLE.label, score="p")


def test_a_column_that_the_sample_leaves_empty_is_drafted_from_the_baseline():
    SAMPLE.assign(region=None, label=None).to_csv("sample.csv", index=False)
    result = json.loads(command("run", *FILES, "--label", "label", "--score", "score").stdout)
    assert result["findings"][0]["subject"] == "region"
    assert result["provenance"]["task"] == "binary"


def test_a_predictor_that_the_sample_has_lost_is_not_drafted_away():
    SAMPLE.drop(columns="x").to_csv("sample.csv", index=False)
    done = command("run", *FILES, "--label", "label", "--score", "score")
    assert (done.exit_code, "no column 'x' in the sample" in done.stderr) == (2, True)


def test_a_drafted_schema_says_what_it_guessed(folder):
    rng = np.random.default_rng(0)
    more = {
        "CustomerID": rng.permutation(9_999)[:300],
        "scored_on": "2026-03-01",
        "grade": rng.integers(1, 5, 300),
        "branch": rng.choice(["007", "012"], 300),
        "amount": rng.permutation(99_999)[:300],
    }
    SAMPLE.assign(**more).to_csv("data.csv", index=False)
    done = command("schema", "data.csv", "--label", "label", "--score", "p", "--protected", "sex")
    fields = {field["name"]: field for field in json.loads(done.stdout)["fields"]}
    assert {
        n: (fields[n]["role"], fields[n]["type"][1], fields[n]["dataClass"]) for n in (*more, "p")
    } == {
        "CustomerID": ("identifier", "long", "numerical"),
        "scored_on": ("prediction_date", "string", "categorical"),
        "grade": ("predictor", "long", "categorical"),
        "branch": ("predictor", "string", "categorical"),
        "amount": ("predictor", "long", "numerical"),
        "p": ("score", "double", "numerical"),
    }
    assert all(name in done.stderr for name in ("CustomerID", "scored_on", "grade"))
    assert (
        monitors.run("data.csv", "data.csv", json.loads(done.stdout))["rows_by_day"][0]["rows"]
        == 300
    )


@pytest.mark.parametrize(
    ("shift", "fail_on", "code"),
    [
        (0, "fail", 0),
        (0, "warn", 0),
        (0, "inconclusive", 1),
        (5, "warn", 1),
        (5, "fail", 1),
        (5, None, 0),
    ],
)
def test_fail_on(folder, shift, fail_on, code):
    SAMPLE.assign(x=SAMPLE.x + shift).to_csv("sample.csv", index=False)
    done = command(*WITH_SCHEMA, "--out", "r.json", *(["--fail-on", fail_on] if fail_on else []))
    assert (done.exit_code, done.stdout) == (code, "")
    assert json.loads((folder / "r.json").read_text())["status"] == (
        "fail" if shift else "inconclusive"
    )


@pytest.mark.parametrize(
    ("file", "content", "more", "cause"),
    [
        ("sample.csv", SAMPLE.drop(columns="years").to_csv(index=False), [], "no column 'years'"),
        ("sample.csv", SAMPLE[:0].to_csv(index=False), [], "no rows"),
        ("sample.csv", "", [], "empty"),
        ("sample.csv", None, [], "no such file"),
        ("schema.avsc", json.dumps(schema_for(SAMPLE, p={"role": "label"})), [], "'p', 'label'"),
        ("schema.avsc", "{}", [], "Avro record"),
        ("other", "", ["--job", "schema.avsc"], "exactly one way"),
        ("other", "", ["--model", DEMO / "model.cbm"], "'sector'"),
        ("model.cbm", "CBM1 cut short", ["--model", "model.cbm"], "model.cbm"),
        ("other", "", ["--out", "sample.csv"], "overwrite"),
        ("other", "", ["--out", "absent/r.json"], "folder"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_bad_input_gets_one_message_and_leaves_the_old_result(folder, file, content, more, cause):
    (folder / "r.json").write_text("old")
    (folder / file).unlink() if content is None else (folder / file).write_text(content)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = command(*WITH_SCHEMA, "--out", "r.json", *more)
    progress = r"^[\w ]+: (running for|[\d.]+% done)"
    messages = [line for line in done.stderr.splitlines() if not re.search(progress, line)]
    assert (done.exit_code, done.stdout, len(messages)) == (2, "", 1)
    assert cause in done.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(("error", "code"), [(ZeroDivisionError, 3), (KeyboardInterrupt, 130)])
def test_a_break_and_an_interrupt_have_their_own_codes(monkeypatch, error, code):
    def broken(*arguments, **options):
        raise error

    monkeypatch.setattr("monitors.checks.performance.measures._measure", broken)
    assert command(*WITH_SCHEMA).exit_code == code


def test_help_loads_no_numerical_library():
    program = "import sys, monitors.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "pandas", "pydantic", "rich"} & set(loaded)
    assert "Examples:" in command("--help").stdout
    assert command("--version").stdout.startswith("riskmon, version ")


LEAVES_EARLY = """
import time
from riskmon_core.background import in_background
in_background(lambda: (time.sleep(0.5), print("finished")))
"""


def test_python_never_shuts_down_under_work_in_the_background():
    assert subprocess.check_output([sys.executable, "-c", LEAVES_EARLY], text=True) == "finished\n"


def test_a_refusal_does_not_wait_for_a_table_that_is_still_being_read(folder):
    os.mkfifo(folder / "endless.csv")
    (folder / "params.yaml").write_text("n_groups: {x: 0}")
    words = [*WITH_SCHEMA, "--sample", "endless.csv", "--params", "params.yaml"]
    program = [sys.executable, "-c", "from monitors.cli import main; main()", *words]
    done = subprocess.run(program, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, "n_groups" in done.stderr) == (2, True), done.stderr


REFUSALS = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (40,) * 2)
from click.testing import CliRunner
from monitors.cli import riskmon
done = [CliRunner().invoke(riskmon, words) for words in json.loads(sys.argv[1])]
print(json.dumps([[outcome.exit_code, outcome.stderr] for outcome in done]))
"""


def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(folder):
    many = loans(limits.MAX_DAYS + 1)
    dated = many.assign(day=pd.date_range("2000-01-01", periods=len(many)))
    (folder / "dated.avsc").write_text(json.dumps(schema_for(dated)))
    laughs = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))
    merges = "".join(f"a{i + 1}: &a{i + 1} {{<<: [{f'*a{i}, ' * 9}]}}\n" for i in range(12))
    cases = {
        "wide.csv": (",".join(f"c{i}" for i in range(10_001)) + "\n", "--sample", "10,000"),
        "groups.csv": (many.assign(sex=many.index % 101).to_csv(), "--sample", "limit of 100"),
        "classes.csv": (many.assign(label=many.index % 201).to_csv(), "--sample", "200 classes"),
        "days.csv": (dated.to_csv(), "--schema dated.avsc --sample", "4,000"),
        "deep.avsc": ("[" * 200_000, "--schema", "nested"),
        "deep.yaml": ("[" * 5_000, "--params", "nested"),
        "cycle.yaml": ("a: &a [*a]", "--params", "nested"),
        "laughs.yaml": ("a0: &a0 [x]\n" + laughs, "--params", "aliases"),
        "merges.yaml": ("a0: &a0 {x: 1}\n" + merges, "--params", "aliases"),
        "long.yaml": ("#" * (limits.MAX_YAML_BYTES + 1), "--params", "1 MB"),
        "buckets.yaml": ("n_groups: {x: 1000000000}", "--params", "n_groups"),
        "work.yaml": ("robustness: {sample_size: 1000000000}", "--params", "sample_size"),
        "code.yaml": ("a: !!python/object/apply:os.mkdir [ran]", "--params", "python/object"),
    }
    for name, (content, _, _) in cases.items():
        (folder / name).write_text(content)
    # Every thread's stack and buffers count against the cap, so they must not follow the cores.
    words = (*WITH_SCHEMA, "--workers", "2")
    two_threads = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    runs = [[*words, *option.split(), name] for name, (_, option, _) in cases.items()]
    printed = subprocess.check_output(
        [sys.executable, "-c", REFUSALS, json.dumps(runs)], env=two_threads
    )
    for (code, message), (_, _, cause) in zip(json.loads(printed), cases.values(), strict=True):
        assert (code, cause in message) == (2, True), message
    assert not (folder / "ran").exists()
