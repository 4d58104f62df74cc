"""Small seeded tables, and shorthands for running the monitor and reading its result."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

import monitors
from monitors.cli import riskmon

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "test_data"
PUBLIC = ROOT.parent / "shared" / "data"
needs_public_data = pytest.mark.skipif(not PUBLIC.is_dir(), reason="no public data beside the tree")

ROLES = {
    "score": {"role": "score"},
    "label": {"role": "label"},
    "w": {"role": "weight"},
    "day": {"role": "prediction_date"},
    "id": {"role": "identifier"},
    "p": {"role": "non_predictor"},
    "sex": {"role": "non_predictor", "protectedClass": True},
    "race": {"role": "non_predictor", "protectedClass": True},
}


def schema_for(frame, **changes):
    """Roles by the names in `ROLES`, and types by the frame's own."""
    fields = []
    for name, dtype in frame.dtypes.items():
        kind = {"f": "double", "i": "int", "b": "boolean"}.get(dtype.kind, "string")
        is_code = kind == "int" and name in ("score", "label", "sex", "race")
        data_class = "categorical" if is_code or kind in ("string", "boolean") else "numerical"
        field = {"name": name, "type": kind, "dataClass": data_class}
        fields.append(field | ROLES.get(name, {}) | changes.get(name, {}))
    return {"type": "record", "name": "case", "fields": fields}


def job_for(schema, params=None, metadata=None, **more):
    stored = {"modelMetaData": {"inputSchema": [{"schemaDefinition": schema}], **(metadata or {})}}
    return {"referenceModel": {"storedModel": stored}, "jobParameters": params or {}, **more}


def run(baseline, sample=None, params=None, **changes):
    """A result that is valid JSON, and in which no test broke."""
    baseline = pd.DataFrame(baseline)
    sample = baseline if sample is None else pd.DataFrame(sample)
    schema = schema_for(baseline, **changes)
    result = monitors.run(baseline, sample, schema, params=params, workers=1)
    assert result["executionErrors"] == []
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    return result


def command(*words):
    return CliRunner().invoke(riskmon, list(map(str, words)))


def loans(rows, seed=0):
    """A sound classifier's rows, with its probability in `p`."""
    rng = np.random.default_rng(seed)
    x, years = rng.normal(size=rows).round(3), rng.poisson(4, rows)
    p = expit(1.6 * x - 0.1 * years).round(4)
    return pd.DataFrame(
        {
            "x": x,
            "years": years,
            "region": rng.choice(["north", "south", "west"], rows),
            "sex": rng.choice(["F", "M"], rows, p=[0.4, 0.6]),
            "p": p,
            "score": (p >= 0.5).astype(int),
            "label": (rng.random(rows) < p).astype(int),
        }
    )


def prices(rows, seed=0):
    """A sound regression's rows."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(100, 5, rows), rng.normal(100, 3, rows)
    c = 0.5 * a + rng.normal(size=rows)
    score = 8 * a - 2 * b
    return pd.DataFrame({"a": a, "b": b, "c": c, "score": score, "label": rng.normal(score, 9)})


def outcomes(**groups):
    """Rows from each group's counts of (TP, FN, FP, TN)."""
    cells = [(1, 1), (1, 0), (0, 1), (0, 0)]
    rows = [
        (group, *cell)
        for group, counts in groups.items()
        for cell, count in zip(cells, counts, strict=True)
        for _ in range(count)
    ]
    return pd.DataFrame(rows, columns=["sex", "label", "score"])


def feature(result, name):
    return result["stability"][0]["values"][name]


def column_of(result, name, key, table="stability_analysis_table"):
    return [row[key] for row in feature(result, name)[table]]


def findings(result, **wanted):
    return [found for found in result["findings"] if wanted.items() <= found.items()]


def finding(result, **wanted):
    (only,) = findings(result, **wanted)
    return only


def question(result, parameter):
    (only,) = (each for each in result["questions"] if each["parameter"] == parameter)
    return only


def without(result, *keys):
    return {key: value for key, value in result.items() if key not in keys}


def assert_alike(got, wanted, path=""):
    """Equal but for a last digit that summing in another order may round the other way."""
    if isinstance(wanted, dict):
        assert set(got) == set(wanted), path
        for key in wanted:
            assert_alike(got[key], wanted[key], f"{path}/{key}")
    elif isinstance(wanted, list):
        assert len(got) == len(wanted), path
        for position, pair in enumerate(zip(got, wanted, strict=True)):
            assert_alike(*pair, f"{path}/{position}")
    elif isinstance(wanted, float):
        assert got == pytest.approx(wanted, abs=1.1e-4), path
    else:
        assert got == wanted, path
