"""The command's peak memory on long tables: `python -m benchmarks.memory`."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import portfolio
from benchmarks.standard_tests import command
from benchmarks.tables import timed

SIDES = ("baseline", "sample")
N_PARTS = 10
# A child's peak memory starts from its parent's, so the command is started by a small process.
MEASURE = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def write(rng, rows, folder):
    """Each side as a folder of Parquet files, and as one CSV file."""
    for side in SIDES:
        (folder / side).mkdir()
        with (folder / f"{side}.csv").open("wb") as text:
            for number in range(N_PARTS):
                frame = portfolio.draw(rng, rows // N_PARTS)
                frame.to_parquet(folder / side / f"{number}.parquet")
                pl.from_pandas(frame).write_csv(text, include_header=not number)
    (folder / "schema.avsc").write_text(json.dumps(portfolio.schema(frame)))


def measured(work, ending, folder, against=None):
    """Prints a row, and gives the peak in GB and the findings."""
    words = [
        sys.executable,
        "-c",
        MEASURE,
        *command([folder / (s + ending) for s in SIDES], folder),
    ]
    peaks = []
    wall, cpu = timed(lambda: peaks.append(int(subprocess.check_output(words)) / 2**20), 1)
    ratio = f"{peaks[0] / against:.2f} times Parquet's peak" if against else ""
    print(f"| {work} | {wall:.0f} s | {cpu:.0f} s | {peaks[0]:.2f} GB | {ratio} |", flush=True)
    return peaks[0], json.loads((folder / "result.json").read_bytes())["findings"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--seed", type=int, default=63)
    given = parser.parse_args()
    print("| Work | Wall time | CPU time | Peak memory | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        write(np.random.default_rng(given.seed), given.rows, folder := Path(scratch))
        measured(f"{given.rows // N_PARTS:,} rows a side from Parquet", "/0.parquet", folder)
        peak, expected = measured(f"{given.rows:,} rows a side from Parquet", "", folder)
        _, found = measured("The same from CSV", ".csv", folder, peak)
    assert portfolio.agree(found, expected), "CSV and Parquet give different findings"


if __name__ == "__main__":
    main()
