"""Our statistics against SciPy's and statsmodels', on seeded data with ties, nulls and weights."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn import metrics
from statsmodels.stats import diagnostic
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

from monitors.checks.diagnostics import moments
from monitors.stats import intervals
from monitors.stats.divergence import noncentrality
from monitors.stats.ks import ks_statistics
from monitors.stats.multiplicity import holm
from monitors.stats.ordered import Ordered
from monitors.stats.residuals import cramer_von_mises
from tests.monitors.cases import assert_alike, finding, loans, prices, run, without

SEEDS = pytest.mark.parametrize("seed", range(5))


def near(value):
    return pytest.approx(value, abs=1.1e-4)


def with_holes(frame, columns, seed):
    rng = np.random.default_rng(seed)
    return frame.assign(**{c: frame[c].mask(rng.random(len(frame)) < 0.1) for c in columns})


@pytest.mark.parametrize("seed", range(30))
def test_the_ks_statistic_is_exact(seed):
    rng = np.random.default_rng(seed)
    digits, sizes = rng.integers(0, 5), rng.integers(1, 10 ** rng.integers(1, 5), 5)
    baseline, *samples = (
        np.sort(rng.normal(rng.normal(0, 0.1), 1, n).round(digits)) for n in sizes
    )
    ends = np.cumsum(sizes[1:])
    ours = ks_statistics(baseline, np.concatenate(samples), ends - sizes[1:], ends)
    expected = [stats.ks_2samp(baseline, sample, method="asymp").statistic for sample in samples]
    assert ours == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("sizes", [(300, 200), (12_000, 150), (12_000, 1_300), (30_000, 20_000)])
def test_ks_drift_equals_scipys_with_nulls_dropped(sizes):
    baseline, sample = (with_holes(loans(n, n), ["x"], n) for n in sizes)
    result = run(baseline, sample)
    found = result["data_drift"][0]["values"] | result["concept_drift"][0]["values"]
    assert found == {
        name: near(stats.ks_2samp(baseline[name].dropna(), sample[name].dropna()).pvalue)
        for name in ("x", "years", "score")
    }


def test_one_shifted_feature_fails_though_another_is_steady():
    frame = loans(500)
    result = run(frame, frame.assign(x=frame.x + 10))
    assert result["DataDrift_maxKolmogorov-SmirnovPValue"] == 1
    assert result["DataDrift_minKolmogorov-SmirnovPValue"] == 0
    assert finding(result, subject="x", measure="psi")["status"] == "fail"


@SEEDS
def test_pearson_and_vif_take_nulls_weights_and_an_intercept(seed, monkeypatch):
    monkeypatch.setattr(moments, "_CELLS_A_BATCH", 1)
    frame = with_holes(prices(2_500, seed), ["a", "c", "label"], seed)
    frame["w"] = np.random.default_rng(seed).integers(0, 4, len(frame))
    frame["b"] += 1e9
    result, rows = run(frame), frame.loc[frame.index.repeat(frame.w)]
    rows["b"] -= 1e9
    design = sm.add_constant(rows[["a", "b", "c"]].dropna()).to_numpy()
    for position, name in enumerate("abc", start=1):
        pair = rows[[name, "label"]].dropna()
        assert result["linearity"][0]["values"][name] == near(
            stats.pearsonr(*pair.T.values).statistic
        )
        assert result[f"{name}_vif"] == near(variance_inflation_factor(design, position))
    assert result["b_vif"] < 1.1


def test_vif_of_a_copied_column_is_huge_and_of_a_constant_null():
    result = run(prices(100).assign(b=lambda table: 2 * table.a, c=0.1))
    assert (result["Multicollinearity_maxVIFValue"], result["c_vif"]) == (1e6, None)


@SEEDS
def test_residual_diagnostics_equal_statsmodels(seed):
    frame = with_holes(prices(400, seed), ["label", "b"], seed)
    result, complete = run(frame), frame.dropna()
    residuals = (frame.label - frame.score).dropna().to_numpy()
    errors, design = (
        (complete.label - complete.score).to_numpy(),
        complete[["a", "b", "c"]].to_numpy(),
    )
    cramer = stats.cramervonmises(stats.zscore(residuals, ddof=1), "norm")
    expected = {
        "dw_": [sm.stats.durbin_watson(residuals)],
        "ad_": diagnostic.normal_ad(residuals),
        "ks_": diagnostic.lilliefors(residuals),
        "cvm_s": [cramer.statistic],
        "breusch_pagan_": diagnostic.het_breuschpagan(errors, sm.add_constant(design)),
        "engle_": diagnostic.linear_lm(errors, design)[:2],
    }
    for prefix, values in expected.items():
        assert [value for key, value in result.items() if key.startswith(prefix)] == near(
            list(values)
        )
    lags = pd.DataFrame(result["homoscedasticity"][1]["values"])
    np.testing.assert_allclose(lags.iloc[:, 1:], diagnostic.acorr_ljungbox(residuals), atol=1e-4)
    assert min(result["cvm_p_value"], result["breusch_pagan_f_p_value"]) > 0.01


@pytest.mark.parametrize("seed", range(8))
def test_cramer_von_mises_equals_scipys_monte_carlo_test_with_fitted_parameters(seed):
    residuals = np.random.default_rng(seed).standard_t(4 + seed**2, 100)
    wanted = stats.goodness_of_fit(stats.norm, residuals, statistic="cvm", random_state=seed)
    assert cramer_von_mises(residuals)["cvm_p_value"] == pytest.approx(wanted.pvalue, abs=0.02)


@pytest.mark.parametrize("make", [loans, prices])
def test_each_point_over_time_is_what_that_day_alone_gives(make):
    rng = np.random.default_rng(0)
    baseline, sample = make(300), make(450, 1)
    for frame in (baseline, sample):
        frame["day"] = rng.choice(
            ["2026-03-01T23:30:00+05:00", "2026-03-05T01:00:00Z", None], len(frame)
        )
        frame["w"] = rng.uniform(0.5, 2, len(frame))
    params = {"probability_column": "p", "reference_groups": {"sex": "M"}} if make is loans else {}
    whole = run(baseline, sample, params | {"daily_graphs": True})
    graphs = {key: graph["data"] for key, graph in whole.items() if "_over_time" in key}
    assert (whole["firstPredictionDate"], whole["lastPredictionDate"]) == (
        "2026-03-01",
        "2026-03-05",
    )
    assert list(whole)[: len(graphs)] == list(graphs)
    plain = run(baseline, sample, params)
    assert whole.keys() - plain.keys() == graphs.keys() > set()
    assert_alike(without(plain, "provenance"), without(whole, "provenance", *graphs))
    for position, day in enumerate(("2026-03-01", "2026-03-05")):
        alone = run(baseline, sample[sample.day.str[:10] == day], params)
        expected = {
            "stability_over_time": {
                n: v["stability_index"] for n, v in alone["stability"][0]["values"].items()
            },
            "normality_over_time": alone,
            "normality_over_time_1": alone,
            "homoscedasticity_over_time_1": {k.removeprefix("engle_"): v for k, v in alone.items()},
        }
        for test in alone.get("bias", []):
            key = (
                "bias_disparity_sex_over_time_ref_M"
                if test["reference_group"]
                else "bias_group_sex_over_time"
            )
            expected[key] = {
                f"sex_{row['attribute_value']}_{rate}": row[rate]
                for row in test["values"]
                for rate in row
            }
        for key, series in graphs.items():
            wanted = expected.get(key) or alone[key.removesuffix("_over_time")][0]["values"]
            for name, points in series.items():
                assert_alike(points[position], [day, wanted[name]], f"{key}/{name}")
    if make is loans:
        assert "sex_F_fpr_disparity" in graphs["bias_disparity_sex_over_time_ref_M"]
        rows = sample[sample.day.str[:10] == day]
        auc = metrics.roc_auc_score(rows.label, rows.p, sample_weight=rows.w)
        assert graphs["performance_over_time"]["auc"][1][1] == near(auc)


def test_daily_p_values_over_a_long_period_are_close_to_scipys():
    baseline = loans(500).assign(day="2026-01-01")
    sample = loans(120 * 40, 1).assign(day=pd.date_range("2026-01-01", periods=120).repeat(40))
    result = run(baseline, sample, {"daily_graphs": True})
    ours = [p for _, p in result["data_drift_over_time"]["data"]["x"]]
    expected = [stats.ks_2samp(baseline.x, day.x).pvalue for _, day in sample.groupby("day")]
    assert ours == pytest.approx(expected, abs=0.015)


@SEEDS
def test_weighted_quantiles_equal_statsmodels(seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(0, 12, 20).astype(float), rng.integers(1, 4, 20).astype(float)
    shares = np.arange(1, 8) / 8
    expected = DescrStatsW(values, weights).quantile(shares, return_pandas=False)
    assert Ordered.of(values, weights / 10).midpoints(shares) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_comparisons_of_two_shares(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 300, 2)
    hits = rng.binomial(sizes, rng.uniform(0.05, 0.5, 2))
    a, b = map(intervals.Share, hits, sizes)
    fisher = stats.fisher_exact([hits, sizes - hits]).pvalue
    assert intervals.p_fisher(*a, *b) == pytest.approx(fisher, rel=1e-6)
    ours = intervals.p_equal_shares(a, b)
    assert ours == pytest.approx(fisher, rel=1e-6) or min(ours, fisher) > 0.05
    assert a.estimate()[1:] == pytest.approx(proportion_confint(*a, method="wilson"), abs=1e-12)
    newcombe = confint_proportions_2indep(*a, *b, method="newcomb")
    assert intervals.difference(a.estimate(), b.estimate())[1:] == pytest.approx(newcombe)
    if hits.min() >= 10:
        score = confint_proportions_2indep(*a, *b, method="score", compare="ratio")
        assert intervals.ratio(a.estimate(), b.estimate())[1:] == pytest.approx(score, rel=0.03)


@pytest.mark.parametrize(("statistic", "degrees"), [(40, 9), (300, 2), (20_000, 9)])
def test_the_noncentrality_interval_inverts_scipys_law(statistic, degrees):
    tails = stats.ncx2.cdf(statistic, degrees, noncentrality(statistic, degrees))
    assert tails == pytest.approx([0.975, 0.025], abs=1e-3)


@SEEDS
def test_holm_equals_statsmodels(seed):
    p_values = np.random.default_rng(seed).random(30).round(2) ** 3
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
