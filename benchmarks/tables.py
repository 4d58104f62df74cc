"""The whole command from each format, and on wide tables: `python -m benchmarks.tables`."""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import monitors
from benchmarks import portfolio
from benchmarks.standard_tests import command, floor, save
from riskmon_core.drafting import draft_schema
from riskmon_core.tables import open_table


def timed(work, repeats):
    """The best wall time and the best CPU time, with that of child processes."""

    def now():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = time.process_time() + children.ru_utime + children.ru_stime
        return np.array([time.perf_counter(), cpu])

    times = []
    for _ in range(repeats):
        start = now()
        work()
        times.append(now() - start)
    return np.min(times, axis=0)


def row(work, taken, against=None, what=""):
    ratio = "{:.1f} and {:.1f} times {}".format(*taken / against, what) if what else ""
    print(f"| {work} | {taken[0]:.2f} s | {taken[1]:.2f} s | {ratio} |", flush=True)


def formats(rng, rows, folder, repeats):
    frames = [portfolio.draw(rng, rows) for _ in range(2)]
    (folder / "schema.avsc").write_text(json.dumps(portfolio.schema(frames[0])))

    def whole_command(files):
        words = command(files, folder)
        return timed(lambda: subprocess.run(words, check=True, capture_output=True), repeats)

    def written(suffix, write):
        files = [folder / f"{side}.{suffix}" for side in ("baseline", "sample")]
        for frame, file in zip(frames, files, strict=True):
            write(pl.from_pandas(frame), file)
        return files

    least = timed(lambda: floor(frames), repeats)
    row(f"The floor, {rows:,} rows a side", least)
    parquet = whole_command(save(frames, folder, "parquet"))
    row("`riskmon run` from Parquet", parquet, least, "the floor")
    plain = whole_command(save(frames, folder, "csv"))
    row("From CSV", plain, least, "the floor")
    files = written("csv", lambda f, file: f.write_csv(file, separator=";", decimal_comma=True))
    row("From CSV with decimal commas", whole_command(files), plain, "plain CSV")
    files = written("jsonl", pl.DataFrame.write_ndjson)
    row("From JSON lines", whole_command(files), plain, "plain CSV")


def wide(rng, columns, folder, repeats):
    frames = [portfolio.draw(rng, 2_000, columns - columns // 3, columns // 3) for _ in range(2)]
    files, schema = save(frames, folder, "parquet"), portfolio.schema(frames[0])

    def draft(sources):
        return draft_schema([open_table(sources[0], "the data")], "label", "score")

    for what, work in (
        (f"`monitors.run`, {columns:,} columns", lambda sources: monitors.run(*sources, schema)),
        ("Drafting their schema", draft),
    ):
        from_frames = timed(lambda work=work: work(frames), repeats)
        row(f"{what}, from frames", from_frames)
        row("From Parquet", timed(lambda work=work: work(files), repeats), from_frames, "that")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=3_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=62)
    given = parser.parse_args()
    rng = np.random.default_rng(given.seed)
    print("| Work | Wall time | CPU time | Ratio of each |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        if given.rows:
            formats(rng, given.rows, Path(scratch), given.repeats)
        if given.columns:
            wide(rng, given.columns, Path(scratch), given.repeats)


if __name__ == "__main__":
    main()
