"""Weights, repeated accounts, and counts that add up over parts of a table."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from benchmarks.populations import Portfolio, claims, loans, panel
from monitors.data.sampling.design import SamplingDesign
from monitors.stats.tally import Coded
from tests.monitors.cases import finding, findings

QUESTIONS = (
    "psi",
    "auc",
    "observed_over_expected",
    "selection_rate_ratio",
    "r2",
    "actual_over_predicted",
)


def widths(result):
    return {f["id"]: f["high"] - f["low"] for f in result["findings"] if f["measure"] in QUESTIONS}


@pytest.mark.parametrize("draw", [loans, claims])
def test_copies_of_an_account_bring_no_more_certainty(draw):
    rng = np.random.default_rng(0)
    once = [
        draw(rng, 3_000).drop(columns="race").rename_axis("account").reset_index() for _ in "bs"
    ]
    copies = [pd.concat([rows] * 6, ignore_index=True) for rows in once]
    params = {"decision_threshold": 0.3} if draw is loans else {}
    expected, result = (Portfolio(*tables, params).run() for tables in (once, copies))
    assert widths(result) == pytest.approx(widths(expected), rel=0.1)
    assert result["provenance"]["cluster_column"] == "account"
    assert finding(result, measure="repeated_identifier_share")["status"] == "warn"


def test_an_identifier_that_repeats_over_unrelated_rows_costs_little():
    rng = np.random.default_rng(1)
    plain = [loans(rng, 12_000).drop(columns="race") for _ in "bs"]
    result = Portfolio(*(rows.assign(account=rows.index // 6) for rows in plain)).run()
    assert widths(result) == pytest.approx(widths(Portfolio(*plain).run()), rel=0.25)
    assert not findings(result, measure="repeated_identifier_share")


def test_a_cluster_column_can_be_named():
    rng = np.random.default_rng(2)
    tables = [panel(rng, 2_400) for _ in "bs"]
    named = Portfolio(*tables).run(
        roles={"account": {"role": "non_predictor"}}, cluster_column="account"
    )
    assert widths(named) == widths(Portfolio(*tables).run())


def test_a_weighted_clustered_share_has_the_sandwich_variance():
    rng = np.random.default_rng(3)
    clusters = rng.integers(0, 2_000, 20_000)
    hits = (rng.random(20_000) < rng.beta(1, 3, 2_000)[clusters]).astype(np.uint8)
    weights = rng.lognormal(0, 0.5, 20_000) * (1 + hits)
    design = SamplingDesign(20_000, weights, Coded(clusters, 2_000))
    counts = design.count(Coded(hits, 2))[0]
    share = design.whole.share(
        counts[1], counts.sum(axis=0), design.icc(hits - np.average(hits, weights=weights))
    )
    fit = sm.WLS(hits, np.ones(20_000), weights).fit(
        cov_type="cluster", cov_kwds={"groups": clusters}
    )
    assert share.value == pytest.approx(fit.params[0])
    assert np.sqrt(share.value * (1 - share.value) / share.n) == pytest.approx(fit.bse[0], rel=0.01)


def test_any_sum_of_parts_is_the_design_of_those_rows():
    rng = np.random.default_rng(4)
    clusters, month, level = (Coded(rng.integers(0, size, 900), size) for size in (60, 5, 3))
    weights, rows = rng.uniform(0.5, 2, 900), month.codes >= 3
    design = SamplingDesign(900, weights, clusters, (month, level))
    alone = SamplingDesign(rows.sum(), weights[rows], Coded(clusters.codes[rows], 60))
    latest = design.sizes.sampling([3, 4])
    assert latest.size(icc=0.4) == pytest.approx(alone.whole.size(icc=0.4))
    assert latest.total(design.count(level)) == pytest.approx(
        alone.count(Coded(level.codes[rows], 3))[0]
    )


def test_weights_apply_to_the_shares_of_data_quality():
    rng = np.random.default_rng(5)
    baseline, sample = (loans(rng, 2_000).assign(weight=1.0) for _ in "bs")
    odd = sample.index < 100
    sample.loc[odd, ["weight", "channel", "a", "sex", "b"]] = 5.0, "phone", 99.0, None, np.inf
    result, share = Portfolio(baseline, sample).run(), np.average(odd, weights=sample.weight)
    for measure in ("unseen_share", "out_of_range_share", "left_out_share"):
        assert finding(result, measure=measure)["value"] == pytest.approx(share, abs=1e-3)
    assert finding(result, measure="infinite_share")["value"] == pytest.approx(
        500 / 4_400, abs=1e-6
    )
