"""Each refusal of a table or a parameter, and that following its advice ends it."""

import errno
import json
import os
import re

import polars as pl
import pytest

import monitors
from tests.monitors.cases import command, loans, schema_for

ROWS = loans(60)[["x", "region", "score", "label"]]
CSV = ROWS.to_csv(index=False)


def csv_with(**columns):
    return ROWS.assign(**{k: (v * 60)[:60] for k, v in columns.items()}).to_csv(index=False)


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    """Run the command, with the same table on both sides unless `baseline` is given."""
    monkeypatch.chdir(tmp_path)

    def run(table=CSV, baseline=None, name="s.csv", params="{}", out="out.json", **fields):
        for file, content in ((name, table), (f"b{name}", baseline or table), ("p.yaml", params)):
            (tmp_path / file).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        schema = schema_for(ROWS, **fields)
        schema["fields"] += [{"name": k, **v} for k, v in fields.items() if k not in ROWS]
        (tmp_path / "schema.json").write_text(json.dumps(schema))
        tables = "--baseline", f"b{name}", "--sample", name
        return command("run", *tables, "--schema=schema.json", "--params=p.yaml", "--out", out)

    return run


DATE = {"day": {"role": "prediction_date"}}
RECORDS = {
    "name": "s.jsonl",
    "table": ROWS.assign(tags=[[1]] * 60).to_json(orient="records", lines=True),
}
KILOS = csv_with(x=["3 kg", "4 kg"])


@pytest.mark.parametrize(
    ("given", "advice", "followed"),
    [
        (
            {"table": csv_with(x=["1,234"])},
            "with a decimal point",
            {"table": csv_with(x=["1.234"])},
        ),
        ({"table": KILOS}, "Leave only the numbers", {"table": csv_with(x=["3", "4"])}),
        ({"table": KILOS}, "dataClass to categorical", {"x": {"dataClass": "categorical"}}),
        ({"table": csv_with(x=["5%", "6"])}, "with the sign", {"table": csv_with(x=["5%", "6%"])}),
        ({"table": csv_with(x=["$5", "€6"])}, "one currency", {"table": csv_with(x=["$5", "$7"])}),
        *(
            (
                {"table": csv_with(day=[day]), **DATE},
                "as 2024-01-31",
                {"table": csv_with(day=["2024-02-01"])},
            )
            for day in ("01/02/2024", "45322")
        ),
        ({"table": CSV + "Total,,3,4\n"}, "Remove it", {"table": CSV}),
        ({"table": CSV + "1,a,b,0,1\n"}, "put quotes", {"table": CSV + '1,"a,b",0,1\n'}),
        ({"table": CSV + "1,a\n"}, "Complete or remove", {"table": CSV + "1,a,,\n"}),
        ({"table": CSV.encode("utf-16-le")}, "in UTF-8", {"table": CSV}),
        ({"table": csv_with(y=[1]).replace(",y", ",x")}, "Keep one", {"table": CSV}),
        ({**RECORDS, "tags": {}}, "role non_predictor", {"tags": {"role": "non_predictor"}}),
        ({"x": {"specialValues": ["-9,999"]}}, "without sep", {"x": {"specialValues": ["-9999"]}}),
        ({"x": {"type": "doubel"}}, "Did you mean 'double'", {"x": {"type": "double"}}),
        *(
            ({"params": given}, advice, {"params": followed})
            for given, advice, followed in [
                ("limits: {auc: 75}", "75% as 0.75", "limits: {auc: 0.75}"),
                ("limits: {psi: -1}", "null to switch", "limits: {psi: {fail: null}}"),
                ("limits: {fpr_ratio: 80}", "80% as 0.8", "limits: {fpr_ratio: 0.8}"),
                (
                    "limits: {psi: {watch: 0.3, fail: 0.1}}",
                    "Swap them",
                    "limits: {psi: {watch: 0.1, fail: 0.3}}",
                ),
                (
                    "limits: {psi: {features: {x: {watch: 9}}}}",
                    "set fail further out",
                    "limits: {psi: {features: {x: {watch: 9, fail: 10}}}}",
                ),
                (
                    "limits: {fpr_ratio: {watch: 1.5, fail: 0.8}}",
                    "Swap them",
                    "limits: {fpr_ratio: {watch: 0.8, fail: 1.5}}",
                ),
                ("limits: {psi: {features: {x: 1, X: 2}}}", "Keep one", "limits: {psi: 0.05}"),
                ("group_cuts: {x: [25,000, 62,000]}", "no thousands", "group_cuts: {x: [25000]}"),
                ("expectedAUC: 0.8", "Did you mean 'expected_auc'", "expected_auc: 0.8"),
                (
                    "limits: {psi: off}",
                    "limits.psi takes a number.*watch: null, fail: null",
                    "limits: {psi: {watch: null, fail: null}}",
                ),
                ("group_cuts: {x: [0, yes]}", "x.1 takes a number", "group_cuts: {x: [0, 1]}"),
                ("master_scale: {a: 0.1, A: 0.2}", "grade twice", "{}"),
                ("challenger_column: Label", "another column", "challenger_column: x"),
                ("grade_column: region\nprevious_grade_column: region", "same column", "{}"),
                ("limit: 5", "less like this one", "row_limit_of_export: 5"),
                ("expected_auc: 0.8\nexpected_auc: 0.7", "p.yaml.*Keep one", "expected_auc: 0.8"),
                ("note: 2024-13-45", "p.yaml.*in quotes", "note: '2024-13-45'"),
                ("note: !!bool x", "p.yaml.*without a tag", "note: 'x'"),
                ("note: !!timestamp x", "p.yaml.*without a tag", "note: 'x'"),
                ("note: !env x", "p.yaml.*Remove the tag", "note: x"),
                ("note: *x", "p.yaml.*in quotes", "note: '*x'"),
                ("note: {{ x }}", "p.yaml.*in quotes", "note: '{{ x }}'"),
                ('note: "C:\\data"', "p.yaml.*single quotes", "note: 'C:\\data'"),
                ("note: a\n---\nb: 1", "p.yaml.*one document", "note: a\nb: 1"),
                ("a: 1\nnote: \x1b", "p.yaml.*line 2.*Remove it", "note: a".encode("utf-16")),
                ("limits:\n\tpsi: 0.3", "p.yaml.*with spaces", "limits:\n  psi: 0.3"),
            ]
        ),
        ({"out": "x" * 300}, "xxx.*Choose another path", {"out": "x" * 250}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_following_the_advice_ends_the_refusal(attempt, given, advice, followed):
    refused = attempt(**given)
    assert refused.exit_code == 2
    assert re.search(advice, refused.stderr), refused.stderr
    done = attempt(**given | followed)
    assert done.exit_code == 0, done.stderr


def test_a_full_disk_names_the_file_and_keeps_the_old_one(attempt, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "out.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    refused = attempt()
    assert (refused.exit_code, "out.json: No space" in refused.stderr) == (2, True)
    assert [file.read_text() for file in tmp_path.glob("*out*")] == ["old"]


def test_a_lazy_frame_is_to_be_collected():
    lazy = pl.from_pandas(ROWS).lazy()
    with pytest.raises(monitors.InputError, match=r"collect\(\)"):
        monitors.run(lazy, lazy, schema_for(ROWS))
    result = monitors.run(lazy.collect(), lazy.collect(), schema_for(ROWS))
    assert result["findings"] == monitors.run(ROWS, ROWS, schema_for(ROWS))["findings"]


def test_y_and_n_in_one_table_are_1_and_0_in_the_other(attempt, tmp_path):
    def measured(baseline):
        assert attempt(baseline=baseline, label={"type": "string"}).exit_code == 0
        return json.loads((tmp_path / "out.json").read_text())["baseline_performance"]

    lettered = ROWS.assign(label=ROWS.label.map({1: "Y", 0: "N"})).to_csv(index=False)
    assert measured(lettered) == measured(CSV)
