"""The standard tests beside the floor and Evidently: `python -m benchmarks.standard_tests`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import monitors
from benchmarks import portfolio

ROOT = Path(__file__).parent.parent
RISKMON = Path(sys.executable).with_name("riskmon")


def seconds(work, repeats=3, clock=time.perf_counter):
    """The best time, by default on the wall."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def floor(frames):
    for frame in frames:
        for name, column in frame.items():
            if name.startswith("x"):
                np.sort(column.to_numpy())
            elif name.startswith("c"):
                pd.factorize(column)


def api(frames, params=None, without=()):
    schema = portfolio.schema(frames[0].head(1).drop(columns=list(without), errors="ignore"))
    return seconds(lambda: monitors.run(*frames, schema=schema, params=params))


def monitor(frames):
    inputs = [{"schemaDefinition": portfolio.schema(frames[0].drop(columns="day"))}]
    job = {"referenceModel": {"storedModel": {"modelMetaData": {"inputSchema": inputs}}}}
    monitors.init({"rawJson": json.dumps(job)})
    return seconds(lambda: next(monitors.metrics(*frames)))


def command(files, folder):
    names = ("--baseline", "--sample", "--schema", "--out")
    paths = (*files, folder / "schema.avsc", folder / "result.json")
    return [RISKMON, "run", *(word for pair in zip(names, paths, strict=True) for word in pair)]


def whole_command(words, repeats=3):
    return seconds(lambda: subprocess.run(words, check=True, capture_output=True), repeats)


def save(frames, folder, suffix):
    files = [folder / f"{side}.{suffix}" for side in ("baseline", "sample")]
    for frame, file in zip(frames, files, strict=True):
        if suffix == "csv":
            pyarrow.csv.write_csv(pa.Table.from_pandas(frame), file)
        else:
            frame.to_parquet(file)
    return files


def row(work, time_taken, against=None, what=""):
    ratio = f"{time_taken / against:.1f} times {what}" if against else ""
    print(f"| {work} | {time_taken:.2f} s | {ratio} |", flush=True)


def a_million_rows(rng, rows, folder, evidently):
    frames = [portfolio.draw(rng, rows, days=365) for _ in range(2)]
    schema = portfolio.schema(frames[0].drop(columns="day"))
    (folder / "schema.avsc").write_text(json.dumps(schema))
    least, plain = seconds(lambda: floor(frames)), api(frames, without=["day"])
    row(f"The floor, {rows:,} rows a side", least)
    row("`monitors.run`", plain, least, "the floor")
    row("`monitors.metrics`", monitor(frames), least, "the floor")
    row("With probabilities", api(frames, portfolio.PARAMS, ["day"]), least, "the floor")
    amounts = [
        frame.assign(score=frame.probability, label=rng.gamma(2, frame.probability / 2))
        for frame in frames
    ]
    row("A regression", api(amounts, without=["day", "probability"]), least, "the floor")
    amounts.clear()
    row("With 365 dates", api(frames), plain, "the run without")
    text = [name for name in frames[0] if name.startswith("c")]
    apart = [frame.assign(**{name: frame[name] + " " for name in text}) for frame in frames]
    apart_floor = seconds(lambda: floor(apart))
    row("Each cell its own string object", api(apart, without=["day"]), apart_floor, "its floor")
    apart.clear()
    files = save(frames, folder, "parquet")
    if evidently:
        peer = [evidently, ROOT / "benchmarks/evidently_peer.py", *files]
        done = subprocess.run(
            peer, check=True, capture_output=True, env=os.environ | {"DO_NOT_TRACK": "1"}
        )
        row(
            "Evidently, PSI and classification presets",
            float(done.stdout.split()[-1]),
            plain,
            "ours",
        )

    tenth = [frame.iloc[: rows // 10] for frame in frames]
    narrow = api(tenth, without=["day"])
    row(f"{rows // 10:,} rows a side", narrow)
    row("Ten times the rows", plain, narrow, "that")
    wide = [portfolio.draw(rng, rows // 10, 200, 100) for _ in range(2)]
    row("Ten times the columns", api(wide), narrow, "that")

    codes = {f"code {i}": 1 for i in range(100_000)}
    five = [frame[text[:5]] for frame in frames]
    many = [pd.DataFrame({"c": portfolio.pick(rng, rows, codes)}) for _ in frames]
    row("One text column with 100,000 levels", api(many), api(five), "five ordinary ones")


def many_parts(rng, rows):
    """Segments and protected groups add work that does not grow with the rows."""

    def cpu(schema, **params):
        def work():
            monitors.run(*frames, schema=schema, params=portfolio.PARAMS | params)

        return seconds(work, 2, time.process_time)

    print("\n| Work | CPU time | Ratio |\n|---|---|---|")
    products, groups = ({f"level {i}": 1 for i in range(n)} for n in (20, 100))
    for size in (rows, rows // 20):
        frames = [
            portfolio.draw(rng, size).assign(product=portfolio.pick(rng, size, products))
            for _ in range(2)
        ]
        schema = portfolio.schema(frames[0].head(1).drop(columns="product"))
        plain, taken = cpu(schema), cpu(schema, segments=["product"])
        row(f"Twenty segments, {size:,} rows a side", taken, plain, "the run without")
    schema = portfolio.schema(frames[0].drop(columns=["product", "sex", "race"]))
    for name in (f"class {i}" for i in range(20)):
        frames[1][name] = portfolio.pick(rng, size, groups)
        schema["fields"].append({"name": name, "role": "non_predictor", "protectedClass": True})
    row(f"Twenty protected classes of 100 groups, {size:,} rows", cpu(schema), plain, "two classes")


def start_up(rng, folder):
    frames = [portfolio.draw(rng, 2_000) for _ in range(2)]
    row("`monitors.run`, 2,000 rows a side", api(frames))
    row(
        "`riskmon run`, the same from CSV",
        whole_command(command(save(frames, folder, "csv"), folder)),
    )
    row("`riskmon --help`", whole_command([RISKMON, "--help"], 5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=61)
    parser.add_argument("--evidently", metavar="PYTHON", help="an interpreter that has Evidently")
    given = parser.parse_args()
    rng = np.random.default_rng(given.seed)
    print("| Work | Wall time | Ratio |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        a_million_rows(rng, given.rows, Path(scratch), given.evidently)
        start_up(rng, Path(scratch))
    many_parts(rng, given.rows)


if __name__ == "__main__":
    main()
