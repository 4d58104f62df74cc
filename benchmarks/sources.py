"""One extract with a flag, from each kind of source: `python -m benchmarks.sources`."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import deltalake
import numpy as np
import yaml

from benchmarks import portfolio, servers
from benchmarks.standard_tests import RISKMON
from benchmarks.tables import row, timed


def run(source, folder, repeats):
    """The times of the whole command, without the server's own, and the findings."""
    sides = {side: source | {"where": {"use": side}} for side in ("baseline", "sample")}
    plan = {"name": "Loans", **sides, "schema": "schema.avsc", "results": "results"}
    (folder / "plan.yaml").write_text(yaml.safe_dump(plan))
    words = [RISKMON, "run", folder / "plan.yaml"]
    taken = timed(lambda: subprocess.run(words, check=True, capture_output=True), repeats)
    (result,) = (folder / "results").glob("*.json")
    findings = json.loads(result.read_bytes())["findings"]
    result.unlink()
    return taken, findings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--seed", type=int, default=64)
    given = parser.parse_args()
    if not (servers.postgres_programs() and servers.has_s3_server()):
        print("Skipped the timings of sources, which need PostgreSQL and moto.")
        return
    rng = np.random.default_rng(given.seed)
    rows = portfolio.draw(rng, given.rows)
    schema = portfolio.schema(rows)
    rows["use"] = portfolio.pick(rng, given.rows, {"baseline": 1, "sample": 1})
    rows.loc[rows.use == "sample", "x1"] *= 2
    print("| Work | Wall time | CPU time | Ratio of each |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, servers.postgres() as url, servers.s3() as lake:
        (folder := Path(scratch)).joinpath("schema.avsc").write_text(json.dumps(schema))
        rows.to_parquet(folder / "loans.parquet")
        with lake.open_output_stream("lake/loans.parquet") as stream:
            stream.write((folder / "loans.parquet").read_bytes())
        deltalake.write_deltalake(folder / "delta", rows, partition_by="use")
        servers.load(url, "loans", rows)
        os.environ["WAREHOUSE"] = url
        parquet, expected = run({"path": "loans.parquet"}, folder, given.repeats)
        row(f"A plan on {given.rows:,} rows in all, from Parquet", parquet)
        for name, source in {
            "Parquet on S3": {"path": "s3://lake/loans.parquet"},
            "Delta": {"path": "delta"},
            "PostgreSQL": {"database": "${WAREHOUSE}", "query": "select * from loans"},
        }.items():
            taken, found = run(source, folder, given.repeats)
            assert portfolio.agree(found, expected), f"{name} gives other findings than Parquet"
            row(f"From {name}", taken, parquet, "that")


if __name__ == "__main__":
    main()
