"""A seeded population with a sound model and nothing wrong, for the simulation and the timings."""

import zlib

import numpy as np
import pandas as pd
from scipy.special import expit

SEXES = {"Male": 0.669, "Female": 0.331}
RACES = {"White": 0.854, "Black": 0.096, "Asian": 0.032, "Native": 0.010, "Other": 0.008}
THRESHOLD = 0.3
PARAMS = {"probability_column": "probability", "favourable_label": 0}


def generator(name, run):
    return np.random.default_rng([zlib.crc32(name.encode()), run])


def draw(rng, rows, numerical=20, categorical=10, days=0, signal=1.0):
    """About 20% events. `signal` below 1 makes the labels follow the probability less closely."""
    kinds = (
        lambda: rng.normal(size=rows),
        lambda: rng.lognormal(8, 1, rows).round(2),
        lambda: rng.poisson(3, rows),
        lambda: rng.random(rows) * (rng.random(rows) < 0.3),
    )
    columns = {f"x{i}": kinds[i % 4]() for i in range(numerical)}
    for i in range(categorical):
        shares = 1 / np.arange(1, 4 + 2 * (i % 10))
        columns[f"c{i}"] = pick(rng, rows, {f"level {j}": s for j, s in enumerate(shares)})
    columns["sex"], columns["race"] = pick(rng, rows, SEXES), pick(rng, rows, RACES)
    if days:
        dates = (np.datetime64("2026-01-01") + np.arange(days)).astype(str)
        columns["day"] = pick(rng, rows, dict.fromkeys(dates.tolist(), 1))
    return scored(rng, pd.DataFrame(columns), signal)


def log_odds(frame):
    return -1.95 + 1.25 * frame.x0 + 0.35 * (frame.x2 - 3) + 0.6 * (frame.c0 == "level 1") - 0.15


def scored(rng, frame, signal=1.0):
    margin = log_odds(frame)
    noise = rng.normal(margin.mean(), margin.std(), len(frame))
    actual = margin.mean() + signal * (margin - margin.mean())
    actual += np.sqrt(1 - signal**2) * (noise - margin.mean())
    probability = expit(margin)
    return frame.assign(
        probability=probability,
        score=(probability >= THRESHOLD).astype(int),
        label=(rng.random(len(frame)) < expit(actual)).astype(int),
    )


def pick(rng, rows, shares):
    weights = np.array(list(shares.values()), float)
    chosen = rng.choice(len(weights), rows, p=weights / weights.sum())
    return np.array(list(shares), object)[chosen]


def schema(frame):
    roles = {"score": "score", "label": "label", "day": "prediction_date"}
    roles |= dict.fromkeys(("sex", "race", "probability"), "non_predictor")
    types = {"O": "string", "f": "double", "i": "long"}
    fields = [
        {
            "name": name,
            "type": types[kind.kind],
            "dataClass": "categorical"
            if kind.kind == "O" or (name in ("score", "label") and kind.kind != "f")
            else "numerical",
            "role": roles.get(name, "predictor"),
            "protectedClass": name in ("sex", "race"),
        }
        for name, kind in frame.dtypes.items()
    ]
    return {"type": "record", "name": "portfolio", "fields": fields}


def agree(findings, others):
    """The same ids, statuses and words, and values that differ only by the order of a sum."""
    words, values = (
        [[[finding[key] for key in keys] for finding in each] for each in (findings, others)]
        for keys in (("id", "status", "message"), ("value", "low", "high"))
    )
    return words[0] == words[1] and np.allclose(*np.array(values, float), 1e-9, equal_nan=True)
