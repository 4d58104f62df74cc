"""What the tests make of word codes, unique text and counts."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from tests.monitors.cases import column_of, command, findings, loans, run

NUMBER = {"type": "double", "dataClass": "numerical"}


def with_words(seed, **counts):
    rows = loans(1000, seed)
    words = [word for word, n in counts.items() for _ in range(n)]
    return rows.assign(x=[*words, *rows.x.astype(str)[len(words) :]])


def shares(result, name):
    keys = ("bucket", "train_percent", "eval_percent")
    buckets, *sides = (column_of(result, name, key) for key in keys)
    return dict(zip(buckets, zip(*sides, strict=True), strict=True))


def test_each_word_code_has_a_bucket_so_that_a_swap_between_them_is_seen():
    baseline, sample = with_words(0, Exempt=300, B=20), with_words(1, Exempt=20, B=300)
    result = run(baseline, sample, x=NUMBER)
    assert (shares(result, "x")["Exempt"], shares(result, "x")["B"]) == ((0.3, 0.02), (0.02, 0.3))
    assert findings(result, subject="x", measure="psi")[0]["status"] == "fail"
    assert not findings(result, subject="x", check="data_quality")


def test_a_new_code_is_named_and_a_rare_word_counts_as_missing():
    result = run(with_words(0), with_words(1, pending=12, Smith=2), x=NUMBER)
    messages = sorted(found["message"] for found in findings(result, measure="stray_share"))
    assert messages[0].startswith("12 of 1,000 rows have a word for x, such as pending")
    assert messages[1].startswith("2 of 2,000 rows")
    assert shares(result, "x")["__MISSING__"] == (0, 0.002)
    assert "Smith" not in json.dumps(result)


def test_a_word_may_be_a_special_value_and_rows_may_have_no_weight():
    rows = with_words(0, Exempt=3, B=100).assign(w=[0] * 1 + [1] * 500 + [0] * 499)
    special = {"specialValues": [{"values": ["Exempt", -1]}]}
    found = shares(run(rows, x=NUMBER | special), "x")
    assert (found["Exempt -1 "], found["B"]) == ((0.004, 0.004), (0.2, 0.2))


@pytest.mark.parametrize("n_missing", [0, 700])
def test_mostly_unique_text_is_named_as_untested(n_missing):
    baseline, sample = (
        loans(1000, seed).assign(mass=[None] * n_missing + [f"{v / 7} kg" for v in values])
        for seed, values in enumerate(np.arange(2000 - 2 * n_missing).reshape(2, -1))
    )
    (found,) = findings(run(baseline, sample), check="stability", subject="mass")
    assert (found["status"], "mostly unique" in found["message"]) == ("not_assessed", True)


@pytest.mark.parametrize(("n_rare", "are_named"), [(9, True), (10, False), (120, False)])
def test_many_rare_levels_are_never_named(n_rare, are_named):
    rows = loans(2000).assign(boss=[f"Person {i // 4}" for i in range(2000)])
    rows.loc[4 * n_rare :, "boss"] = "unknown"
    assert ("Person" in json.dumps(run(rows))) == are_named


def test_counts_beside_decimal_predictions_are_a_regression(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=500)}).assign(score=lambda r: np.exp(0.5 * r.x))
    rows["label"] = rng.poisson(rows.score)
    rows.to_csv(file := tmp_path / "a.csv", index=False)
    done = command("run", "--baseline", file, "--sample", file, "--label=label", "--score=score")
    expected = r2_score(rows.label, rows.score)
    assert json.loads(done.stdout)["r2_score"] == pytest.approx(expected, abs=1e-4)


def test_na_beside_two_classes_is_no_label():
    rows = loans(300)
    words = rows[["score", "label"]].map({0: "good", 1: "bad"}.get)
    words.loc[:99, "label"] = "NA"
    result = run(rows.assign(**words), label={"positiveClassLabel": "bad"})
    assert result["accuracy"] == pytest.approx((rows.score == rows.label)[100:].mean(), abs=1e-4)
