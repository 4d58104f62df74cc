"""What must not change a result, and that no input ends in anything but a result or our error."""

import json
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import monitors
from monitors import InputError
from monitors.params import Params
from tests.monitors.cases import assert_alike, job_for, loans, prices, run, schema_for, without

PARAMS = {"probability_column": "p", "reference_groups": {"sex": "M"}}
SEEDS = pytest.mark.parametrize("seed", range(3))
QUICK = settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def awkward(rows, seed):
    rng = np.random.default_rng(seed)
    frame = loans(rows, seed).assign(
        code=rng.choice(["007", "7", "NA", "São"], rows),
        owner=rng.random(rows) < 0.4,
        day=rng.choice(["2026-03-01", "2026-03-14"], rows),
        id=np.arange(rows),
    )
    return frame.assign(**{c: frame[c].mask(rng.random(rows) < 0.1) for c in ("x", "region")})


def comparable(baseline, sample, schema, params=PARAMS, **more):
    return without(monitors.run(baseline, sample, schema, params=params, **more), "provenance")


@pytest.fixture(scope="module")
def clean():
    frames = awkward(400, 0), awkward(300, 1)
    schema = schema_for(frames[0])
    return frames, schema, comparable(*frames, schema)


@SEEDS
def test_row_and_column_order_and_workers(clean, seed):
    frames, schema, expected = clean
    shuffled = [
        f.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
        for f in frames
    ]
    assert_alike(comparable(*shuffled, schema, workers=seed + 1), expected)


FRAMES = {
    "nullable dtypes": lambda f: f.convert_dtypes(),
    "Arrow dtypes": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda f: f.astype("category"),
    "an unused category": lambda f: f.assign(sex=pd.Categorical(f.sex, ["X", "M", "F"])),
    "objects": lambda f: f.astype(object),
    "text": lambda f: f.astype(str),
    "Decimal": lambda f: f.assign(
        **{c: f[c].astype(str).map(Decimal) for c in ("x", "p", "label")}
    ),
    "time zones": lambda f: f.assign(
        day=pd.to_datetime(f.day + " 23:30").dt.tz_localize("US/Hawaii")
    ),
    "dates": lambda f: f.assign(day=pd.to_datetime(f.day).dt.date),
    "a repeated index": lambda f: f.set_axis([3] * len(f)),
    "extra columns": lambda f: pd.concat([f, f.x.rename("more"), f.x.rename("more")], axis=1),
    "another case": lambda f: f.rename(columns=lambda name: f" {name.upper()} "),
}


@pytest.mark.parametrize("form", FRAMES)
def test_kinds_of_frame(clean, form):
    (baseline, sample), schema, expected = clean
    assert comparable(baseline, FRAMES[form](sample), schema) == expected


def test_frames_that_share_their_strings_and_frames_that_do_not():
    shared = awkward(200, 0).iloc[np.arange(40_000) % 200]
    apart = shared.assign(**{c: (shared[c] + " ").str[:-1] for c in ("code", "region", "day")})
    schema = schema_for(shared)
    assert comparable(shared, shared, schema) == comparable(apart, apart, schema)


def text(change=str, **options):
    return lambda frame, path: path.write_bytes(
        change(frame.to_csv(index=False, **options)).encode()
    )


def parts(frame, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for start in range(0, len(frame), 170):
        frame[start : start + 170].to_parquet(path / f"{start}.parquet")


def workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="Notes")
        frame.assign(day=pd.to_datetime(frame.day)).to_excel(
            book, sheet_name="Data", startrow=2, index=False
        )


FILES = {
    "plain.csv": text(),
    "windows.CSV": text(lambda t: "\ufeff" + t.replace("\n", "\r\n")),
    "german.csv": text(sep=";", decimal=","),
    "tabs.tsv": text(sep="\t"),
    "titled.csv": text(lambda t: "Loans, March\nExported,today\n\n" + t),
    "gaps.csv": text(lambda t: t.replace("\n", "\n\n   \n,,,,,,,,,,\n", 3)),
    "joined.csv": text(lambda t: t + t[: t.index("\n") + 1]),
    "spaced.csv": text(lambda t: t.replace(",", ", ")),
    "spellings.csv": text(lambda t: t.replace("True", "yes").replace("False", "N"), na_rep="NULL"),
    "dates.csv": text(
        lambda t: t.replace("2026-03-01", "01/03/2026").replace("2026-03-14", "14/03/2026")
    ),
    "macos.csv": text(lambda t: t.replace("ã", "a\u0303")),
    "zipped.csv.gz": lambda frame, path: frame.to_csv(path),
    "lines.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "array.json.gz": lambda frame, path: frame.to_json(path, orient="records"),
    "table.parquet": lambda frame, path: frame.astype({"sex": "category"}).to_parquet(path),
    "folder": parts,
    "book.xlsx": workbook,
}


@pytest.mark.parametrize("name", FILES)
def test_kinds_of_file(clean, name, tmp_path):
    (baseline, sample), schema, expected = clean
    FILES[name](sample, tmp_path / name)
    assert comparable(baseline, tmp_path / name, schema) == expected


def test_a_partitioned_folder(clean, tmp_path):
    (baseline, sample), schema, expected = clean
    sample.to_parquet(tmp_path / "parts", partition_cols=["day", "code"])
    assert_alike(comparable(baseline, tmp_path / "parts", schema), expected)


@pytest.mark.parametrize(
    ("no", "yes", "positive"),
    [(False, True, None), ("No", "Yes", None), (0.0, 1.0, None), (2, 1, 1), ("good", "bad", "bad")],
)
def test_the_spelling_of_labels(no, yes, positive):
    def spelt(frame):
        return frame.assign(**{c: frame[c].map({0: no, 1: yes}) for c in ("label", "score")})

    frames, declared = (loans(400), loans(400, 1)), {"dataClass": "categorical"}
    expected = run(*frames, PARAMS)
    result = run(
        *map(spelt, frames),
        PARAMS,
        label=declared | {"positiveClassLabel": positive},
        score=declared,
    )
    for key in ("auc", "recall", "precision", "brier_score", "score_PSI", "bias", "linearity"):
        assert result[key] == expected[key]
    assert [found["value"] for found in result["findings"]] == [
        found["value"] for found in expected["findings"]
    ]


@SEEDS
@pytest.mark.parametrize("make", [loans, prices])
def test_integer_weights_equal_repeated_rows(make, seed):
    rng, params = np.random.default_rng(seed), PARAMS if make is loans else {}
    frames = [make(900, seed + i).assign(w=rng.integers(0, 4, 900)) for i in (0, 9)]
    repeated = [frame.loc[frame.index.repeat(frame.w)].drop(columns="w") for frame in frames]
    weighted, expected = run(*frames, params), run(*repeated, params)
    for result in (weighted, expected):
        for values in result["stability"][0]["values"].values():
            del values["stability_p_value"]
    for key in ("stability", "performance", "bias", "linearity", "multicollinearity", "gini"):
        assert_alike(weighted.get(key), expected.get(key), key)
    if make is loans:  # Which points may be shown depends on the rows themselves.
        assert np.mean([point in expected["roc"] for point in weighted["roc"]]) > 0.7


CELLS = [
    st.sampled_from([0, 1]),
    st.sampled_from([0, 1, None]),
    st.sampled_from(["a", "b", "c", "", None]),
    st.sampled_from(["2026-01-01", "2026-01-02", None]),
    st.floats(0, 1),
    st.floats(),
    st.integers(-3, 3),
    st.one_of(
        st.none(), st.booleans(), st.integers(), st.text(max_size=3), st.floats(), st.just([1])
    ),
]


@st.composite
def tables(draw):
    names = draw(
        st.sets(st.sampled_from(["x", "y", "score", "label", "w", "sex", "day", "id"]), min_size=1)
    )
    likely = {"score": 0, "label": 1, "day": 3, "w": 4, "sex": 2}
    kinds = {
        n: CELLS[draw(st.sampled_from([likely.get(n, 5)] * 20 + [*range(8)]))]
        for n in sorted(names)
    }
    rows = st.lists(st.fixed_dictionaries(kinds), min_size=1, max_size=12)
    return pd.DataFrame(draw(rows)), pd.DataFrame(draw(rows))


@QUICK
@given(tables())
@example((pd.DataFrame({"x": np.tile([1, -1], 10) * np.finfo(float).max}),) * 2)
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:ks_2samp")
def test_any_table_gives_a_result_or_our_error_and_no_drift_from_itself(frames):
    with suppress(InputError):
        run(*frames)
        for values in run(frames[0]).get("stability", [{"values": {}}])[0]["values"].values():
            assert values["stability_index"] == values["fine_stability_index"] == 0


JSON = st.recursive(
    st.one_of(
        st.none(),
        st.booleans(),
        st.integers(),
        st.floats(),
        st.sampled_from(["", "x", "sex", "label"]),
    ),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["x", "sex", "psi", "fail", "values", "filename", "type"]),
            inner,
            max_size=2,
        )
    ),
    max_leaves=4,
)


def places(document):
    """Each container with each of its keys."""
    keys = document if isinstance(document, dict) else range(len(document))
    for key in keys:
        yield document, key
        if isinstance(document[key], dict | list):
            yield from places(document[key])


@QUICK
@given(st.data())
def test_any_job_gives_a_result_or_our_error(data):
    frame = loans(12)[["x", "sex", "score", "label"]]
    schema = schema_for(
        frame, x={"specialValues": [{"values": [0]}]}, label={"positiveClassLabel": 1}
    )
    job = job_for(schema, dict.fromkeys(Params.model_fields), additionalAssets=[{"filename": "a"}])
    container, key = data.draw(st.sampled_from(list(places(job))))
    container[key] = data.draw(JSON)
    with suppress(InputError):
        monitors.init({"rawJson": json.dumps(job)})
        result = next(monitors.metrics(frame, frame))
        assert result["executionErrors"] == []
        json.dumps(result, allow_nan=False)
