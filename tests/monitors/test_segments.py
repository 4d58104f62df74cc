"""Each level of a segments column is judged as the whole sample is."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import monitors
from riskmon_core.errors import InputError
from tests.monitors.cases import (
    assert_alike,
    command,
    finding,
    findings,
    loans,
    prices,
    run,
    schema_for,
)

CUT = {"probability_column": "p", "decision_threshold": 0.5, "favourable_label": 0}
BY_PRODUCT = CUT | {"segments": ["product"]}
UNTESTED = {"product": {"role": "non_predictor"}}


def portfolio(rows, seed=0, make=loans):
    rng = np.random.default_rng(seed + 100)
    products = rng.choice(["loan", "auto", "card"], rows, p=[0.6, 0.32, 0.08])
    return make(rows, seed).assign(product=products)


def summaries(result):
    return {summary["level"]: summary for summary in result["segments"]}


def test_a_broken_product_with_few_of_the_accounts_fails_the_run():
    baseline, sample = portfolio(20_000), portfolio(20_000, 1)
    is_card = sample["product"] == "card"
    sample.loc[is_card, "label"] = np.random.default_rng(0).permutation(sample.label[is_card])
    assert run(baseline, sample, CUT)["status"] != "fail"
    result = run(baseline, sample, BY_PRODUCT)
    assert result["status"] == result["performance_status"] == "fail"
    assert {found["segment"] for found in findings(result, status="fail")} == {"product=card"}
    statuses = {level: summary["status"] for level, summary in summaries(result).items()}
    assert statuses == {"auto": "pass", "card": "fail", "loan": "pass"}
    assert summaries(result)["card"]["checks"]["performance"] == "fail"
    assert all(f["status"] in ("fail", "warn") for f in result["findings"] if f["segment"])


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("make", "params"), [(loans, CUT), (prices, {})])
def test_a_segments_figures_are_those_of_a_run_on_its_rows_alone(make, params, is_weighted):
    tables = [portfolio(6_000, seed, make) for seed in (0, 1)]
    for seed, table in enumerate(tables):
        rng = np.random.default_rng(seed)
        table["sex"] = rng.choice(["F", "M"], len(table))
        table["day"] = rng.choice(["2024-01-15", "2024-02-15", "2024-03-15"], len(table))
        if is_weighted:
            table["w"] = rng.uniform(0.5, 2, len(table))
    by_two = params | {"segments": ["sex", "product"]}
    summary = summaries(run(*tables, by_two, **UNTESTED))["auto"]
    parts = [table[table["product"] == "auto"] for table in tables]
    alone = run(*parts, params, **UNTESTED)
    assert (summary["baseline_rows"], summary["rows"]) == tuple(map(len, parts))
    assert len(summary["main_findings"]) >= 3
    for found in summary["main_findings"]:
        wanted = finding(alone, id=found["id"].removesuffix(" @ product=auto"))
        # Probabilities and amounts are counted in bins that are cut for the whole tables.
        slack = 0.01 if found["measure"] == "psi" else 0.001
        for key in ("value", "low", "high"):
            assert found[key] == pytest.approx(wanted[key], abs=slack), found["id"]
        assert found["n"] == pytest.approx(wanted["n"], rel=0.01)


def test_segments_leave_the_whole_samples_findings_as_they_are():
    tables = portfolio(3_000), portfolio(3_000, 1)
    assert_alike(findings(run(*tables, BY_PRODUCT), segment=None), run(*tables, CUT)["findings"])
    assert "segments" not in run(*tables, CUT)


def test_small_new_and_lost_segments_are_shown_and_hold_nothing_back():
    baseline, sample = portfolio(20_000), portfolio(20_000, 1)
    baseline.loc[:99, "product"] = "lost"
    sample.loc[:11, "product"] = "tiny"
    sample.loc[12:71, "product"] = "new"
    sample.loc[72:73, "product"] = "Ann Lee"
    result = run(baseline, sample, BY_PRODUCT, **UNTESTED)
    found = summaries(result)
    assert result["status"] == "pass"
    assert [(found[level]["rows"], found[level]["status"]) for level in ("tiny", "lost", None)] == [
        (12, "not_assessed"),
        (0, "not_assessed"),
        (2, "not_assessed"),
    ]
    assert (found["new"]["status"], found["new"]["checks"]["stability"]) == (
        "inconclusive",
        "not_assessed",
    )
    assert "needs 30 rows" in finding(result, segment="product=tiny")["message"]
    assert "Ann Lee" not in json.dumps(result)


@pytest.mark.parametrize("side", [0, 1])
def test_the_few_labels_of_a_segment_do_not_show(side):
    def summary(labels):
        tables = [portfolio(2_000), portfolio(2_000, 1)]
        rows = tables[side].index[tables[side]["product"] == "card"]
        tables[side]["label"] = tables[side].label.mask(tables[side].index.isin(rows))
        tables[side].loc[rows[:4], "label"] = labels
        return summaries(run(*tables, BY_PRODUCT, label={"dataClass": "categorical"}))["card"]

    assert summary([0, 1, 1, 1]) == summary([1, 0, 0, 1])


def test_a_fault_that_every_segment_repeats_stands_once():
    sample = portfolio(8_000, 1)
    sample["x"] += 1
    result = run(portfolio(8_000), sample, BY_PRODUCT)
    assert finding(result, measure="psi", subject="x")["segment"] is None
    assert {summary["checks"]["stability"] for summary in result["segments"]} == {"fail"}


def test_levels_that_are_missing_respelt_or_numbers():
    rows = portfolio(3_000).assign(term=np.resize([12.0, 36.0, 120.0, np.nan], 3_000))
    rows.loc[:49, "product"] = None
    rows.loc[50:59, "product"] = "CARD"
    params = CUT | {"segments": ["product", "term", "x", "years"], "group_cuts": {"years": [3]}}
    result = run(rows, params=params)
    sizes = {summary["segment"]: summary["rows"] for summary in result["segments"]}
    assert sizes["product=(missing)"] == 50
    assert sizes["product=card"] == (rows["product"].str.lower() == "card").sum()
    assert [name for name in sizes if name.startswith("term")] == [
        f"term={level}" for level in (12, 36, 120, "(missing)")
    ]
    assert [n for name, n in sizes.items() if name[0] == "x"] == pytest.approx([750] * 4, abs=3)
    assert sizes["years=(-inf, 3]"] == (rows.years <= 3).sum()


def test_bands_of_the_score_are_not_blamed_for_ranking_badly_within_themselves():
    tables = [loans(30_000, seed) for seed in (0, 1)]
    result = run(*tables, CUT | {"segments": "p", "n_groups": {"p": 10}})
    assert len(result["segments"]) == 10
    assert result["status"] == "pass"


def test_drift_is_seen_in_a_segment_that_lies_within_one_decile_of_the_whole():
    tables = [portfolio(20_000, seed) for seed in (0, 1)]
    for shift, table in zip((0, -0.8), tables, strict=True):
        is_card = table["product"] == "card"
        table["amount"] = np.random.default_rng(len(table[is_card])).normal(size=len(table))
        table.loc[is_card, "amount"] += 20 + shift
    found = finding(run(*tables, BY_PRODUCT), measure="psi", segment="product=card")
    alone = run(*(table[table["product"] == "card"] for table in tables), CUT)
    assert (found["subject"], found["status"]) == ("amount", "fail")
    assert found["value"] == pytest.approx(finding(alone, id="stability/psi/amount")["value"], 0.05)


def test_the_command_takes_a_column_that_the_schema_lacks(tmp_path):
    rows = portfolio(3_000)
    rows["p"] = expit(logit(rows.p) - 2 * (rows["product"] == "card"))
    portfolio(3_000, 1).to_csv(tmp_path / "baseline.csv", index=False)
    rows.to_csv(tmp_path / "sample.csv", index=False)
    schema = schema_for(rows.drop(columns=["product", "score"]), p={"role": "score"})
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    files = [f"--{name}={tmp_path / name}.csv" for name in ("baseline", "sample")]
    outputs = "--out", tmp_path / "result.json", "--report", tmp_path / "report.html"
    done = command(
        "run", *files, "--schema", tmp_path / "schema.json", "--segment", "Product", *outputs
    )
    assert done.exit_code == 0, done.output
    result = json.loads((tmp_path / "result.json").read_text())
    assert summaries(result)["card"]["status"] == "fail"
    assert '<section id="segments">' in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        (["prodcut"], "no column 'prodcut' in the sample, but the parameter segments.*'product'"),
        (["late"], "no column 'late' in the baseline"),
        (["branch"], "'branch' has 300 levels, and the limit is 100"),
        (["code"], "'code' has 300 levels.*group_cuts"),
        (["state", "town"], "makes 120 segments"),
        (["label"], "names the label"),
    ],
)
def test_segments_that_cannot_be_meant_are_refused(segments, message):
    rows = portfolio(3_000)
    code = np.arange(len(rows)) % 300
    names = pd.Series(code % 60).map("s{}".format)
    more = rows.assign(code=code, branch=pd.Series(code).map("b{}".format), state=names, town=names)
    with pytest.raises(InputError, match=message):
        monitors.run(more, more.assign(late=1), schema_for(rows), params={"segments": segments})


def test_a_spike_is_found_in_the_one_segment_that_has_it():
    baseline, sample = portfolio(20_000), portfolio(20_000, 1)
    baseline.loc[baseline["product"] == "auto", "x"] = np.nan
    sample.loc[sample["product"] == "auto", "x"] = np.nan
    is_card = sample["product"] == "card"
    sample.loc[sample.index[is_card][:100], "x"] = 9.0
    result = run(baseline, sample, BY_PRODUCT)
    found = finding(result, measure="tail_ratio", subject="x", segment="product=card")
    assert found["n"] == is_card.sum()
    assert not findings(result, segment="product=loan")


@pytest.mark.parametrize(("shift", "named"), [(1.5, set()), (4, {"product=card"})])
def test_a_segment_that_is_far_worse_is_no_mere_repeat_of_the_whole(shift, named):
    baseline, sample = (portfolio(9000, seed) for seed in (0, 1))
    rng = np.random.default_rng(2)
    baseline["z"] = rng.normal(size=9000)
    sample["z"] = rng.normal(size=9000) + np.where(sample["product"] == "card", shift, 1.5)
    result = run(baseline, sample, BY_PRODUCT)
    assert {f["segment"] for f in findings(result, measure="psi", subject="z")} == {None, *named}
