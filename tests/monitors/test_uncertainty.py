"""P-values and the widths of intervals, against SciPy, statsmodels and resampling."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats
from sklearn.metrics import r2_score, roc_auc_score
from statsmodels.stats import proportion, rates

from monitors.stats import calibration, divergence, group_means, intervals, parity, regression
from monitors.stats.association import fisher_interval
from monitors.stats.classification import auc_influence, binned_ranking
from monitors.stats.intervals import Share
from tests.monitors.cases import finding, loans, prices, run

Z = stats.norm.ppf(0.975)
approx = pytest.approx


def error_of(low, high):
    return (high - low) / (2 * Z)


def jackknife_error(statistic, *columns):
    n = len(columns[0])
    values = [statistic(*(np.delete(column, row) for column in columns)) for row in range(n)]
    return np.std(values) * np.sqrt(n - 1)


@pytest.mark.parametrize("z", [-3.2, 0.4, 1.96])
def test_normal_p_values(z):
    wanted, estimate = approx(stats.chi2.sf(z * z, 1)), intervals.normal_estimate(0.1 * z, 0.1)
    assert estimate[1:] == approx(stats.norm.interval(0.95, 0.1 * z, 0.1))
    assert intervals.p_two_sided(z) == wanted
    assert intervals.p_no_gap(estimate) == wanted
    assert intervals.p_no_change(intervals.Estimate(*np.exp(estimate))) == wanted


@pytest.mark.parametrize("hits", [0, 4, 19, 60])
def test_binomial_p_values(hits):
    tails = [stats.binomtest(hits, 60, 0.2, side).pvalue for side in ("less", "greater")]
    assert intervals.p_share_is(Share(hits, 60), 0.2) == approx(2 * min(tails), rel=1e-6, abs=0)
    assert intervals.p_share_at_most(Share(hits, 60), 0.2) == approx(tails[1], rel=1e-6, abs=0)


def test_values_outside_an_earlier_range_are_as_rare_as_in_draws():
    draws = np.random.default_rng(0).random((20_000, 130))
    before, now = draws[:, :100], draws[:, 100:]
    outside = (now < before.min(axis=1)[:, None]) | (now > before.max(axis=1)[:, None])
    wanted = (outside.sum(axis=1) >= 2).mean()
    assert intervals.p_within_range(Share(2, 30), 100) == approx(wanted, rel=0.1)


def test_large_shares_and_tables_are_compared_as_by_the_libraries():
    wanted = proportion.proportions_ztest([900, 1_450], [3_000, 4_400])[1]
    assert intervals.p_equal_shares(Share(900, 3_000), Share(1_450, 4_400)) == approx(wanted)
    table = np.array([[30, 12], [50, 61], [9, 14]])
    tests = (stats.chi2_contingency(table, lambda_=power) for power in (0, 1))
    assert divergence.p_same_distribution(table) == approx(max(test.pvalue for test in tests))


def test_a_ratio_to_the_highest_rate_allows_for_its_having_been_picked():
    hits, n = np.array([1_300, 1_420, 1_400, 1_390, 1_410]), np.full(5, 2_000)
    found = parity.against_highest(Share(hits, n), np.arange(5))
    pair = hits[0], n[0], hits[1], n[1]
    plain, among_four = (
        proportion.confint_proportions_2indep(*pair, "score", "ratio", alpha)
        for alpha in (0.05, 0.05 / 4)
    )
    assert found.estimate.at(0) == approx((1_300 / 1_420, plain[0], among_four[1]), abs=2e-4)
    # Ten pairs of groups, and each of the five is asked once.
    p_value = proportion.proportions_ztest(hits[:2], n[:2])[1]
    assert found.p_value[0] == approx(p_value * 5 / 2)


def test_groups_just_at_four_fifths_of_many_equal_ones_seldom_fail():
    rng, n = np.random.default_rng(0), np.array([20_000, *[200] * 12])
    draws = rng.binomial(n, [0.4, *[0.5] * 12], (400, 13))
    highs = [parity.against_highest(Share(x, n), np.arange(13)).estimate.high[0] for x in draws]
    assert np.mean(np.less(highs, 0.8)) < 0.05


def test_a_ratio_of_means_has_fiellers_interval_with_the_same_allowance():
    means, covariance = np.array([0.4, 0.6, 0.55, 0.5]), 4e-4 * np.eye(4) + 1e-4
    pairs = group_means.GroupMeans(means, covariance, np.full(4, 500)).pairs()
    found = group_means.rate_ratios(pairs, None, np.array([1, 2, 3, 0]))

    def end(tail):
        def excess(ratio):
            contrast = np.array([1, -ratio, 0, 0])
            return (
                stats.norm.cdf(contrast @ means / np.sqrt(contrast @ covariance @ contrast)) - tail
            )

        return optimize.brentq(excess, 0, 2)

    assert found.estimate.at(0) == approx((2 / 3, end(0.975), end(0.025 / 3)))
    p_value = 2 * stats.norm.sf(0.2 / np.sqrt(8e-4))
    assert found.p_value[0] == approx(p_value * 4 / 2, rel=1e-6, abs=0)


@pytest.mark.parametrize("centre", [0, 9, 20])
def test_a_regressions_intervals_are_those_of_the_jackknife(centre):
    rng = np.random.default_rng(0)
    predicted = rng.gamma(9, 1, 600)
    actual = 1.1 * predicted + rng.normal(0, 0.3 * predicted)
    variables = regression.ErrorMoments.variables(actual, predicted, centre)
    moments = regression.ErrorMoments(variables.sum(axis=1), variables @ variables.T, centre)
    for influence, statistic in (
        (moments.r2_influence(), lambda y, p: np.log(np.mean((y - p) ** 2) / y.var())),
        (moments.ratio_influence(), lambda y, p: np.log(y.sum() / p.sum())),
        (moments.error_influence(), lambda y, p: np.mean(y - p)),
    ):
        _, low, high = regression.around(0, moments.row_variance(influence), 600)
        assert error_of(low, high) == approx(jackknife_error(statistic, actual, predicted), 0.02)
    fit = sm.OLS(actual, sm.add_constant(predicted)).fit(cov_type="HC1", use_t=True)
    assert moments.slope(600) == approx((fit.params[1], *fit.conf_int()[1]), abs=2e-4)


def test_the_interval_of_r2_in_a_result_is_that_of_the_jackknife():
    rows = prices(300)
    found = finding(run(rows), measure="r2")
    wanted = jackknife_error(r2_score, rows.label.to_numpy(), rows.score.to_numpy())
    assert error_of(found["low"], found["high"]) == approx(wanted, 0.05)


def test_the_auc_has_delongs_error_by_every_route():
    rows = loans(800).assign(band=lambda rows: (20 * rows.p).astype(int))
    negatives, positives = pd.crosstab(rows.label, rows.band).to_numpy()
    scores = [rows.band[rows.label == label].to_numpy() for label in (1, 0)]
    wins, sizes = (1 + np.sign(np.subtract.outer(*scores))) / 2, list(map(len, scores))
    wanted = np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    ranking = binned_ranking(positives, negatives)
    assert ranking.auc() == approx(roc_auc_score(rows.label, rows.band))
    assert ranking.auc_error(*sizes) == approx(wanted)
    assert error_of(*ranking.auc_estimate(*sizes)[1:]) == approx(wanted, 0.01)
    squares = auc_influence(positives, negatives) ** 2 * np.column_stack([negatives, positives])
    assert np.sqrt(squares.sum()) == approx(wanted, 0.01)


def test_the_calibration_slope_is_that_of_a_logistic_regression():
    x, n = np.linspace(-3, 1, 12), np.full(12, 150)
    events = np.random.default_rng(0).binomial(n, special.expit(0.8 * x))
    counts, family = np.column_stack([events, n - events]), sm.families.Binomial()
    fit = sm.GLM(counts, sm.add_constant(x), family).fit()
    with_slope_of_1 = sm.GLM(counts, np.ones(12), family, offset=x).fit()
    found = calibration.recalibrate(special.expit(x), events, n)
    assert found.slope == approx((fit.params[1], *fit.conf_int()[1]), abs=1e-5)
    statistic = min(
        with_slope_of_1.deviance - fit.deviance, ((fit.params[1] - 1) / fit.bse[1]) ** 2
    )
    assert found.p_value == approx(stats.chi2.sf(statistic, 1), rel=1e-3, abs=0)


def test_a_slice_against_the_rest_is_a_ratio_of_poisson_rates():
    observed, expected = np.array([45.0, 100, 110]), np.array([30.0, 105, 100])
    estimate, p_values = calibration.against_the_rest(observed, expected, expected)
    ends = rates.confint_poisson_2indep(45, 30, 210, 205, method="score", compare="ratio")
    assert estimate.at(0)[1:] == approx(ends, 1e-3)
    assert p_values[0] == approx(2 * stats.binom.sf(44, 255, 30 / 235))


def test_means_and_correlations_have_scipys_intervals():
    x, noise = np.random.default_rng(0).random((2, 40))
    assert intervals.bounded_mean(x.mean(), x.std(), 40)[1:] == approx(
        tuple(stats.ttest_1samp(x, 0).confidence_interval())
    )
    test = stats.pearsonr(x, x + noise)
    assert fisher_interval(test.statistic, 37) == approx(tuple(test.confidence_interval()))


def test_the_interval_of_a_large_psi_is_as_wide_as_its_draws_vary():
    rng, p, q = np.random.default_rng(0), np.full(5, 0.2), np.array([0.03, 0.07, 0.15, 0.25, 0.5])
    before, now = (rng.multinomial(n, x, 4_000) / n for n, x in ((9_000, p), (3_000, q)))
    wanted = stats.entropy(before, now, axis=1) + stats.entropy(now, before, axis=1)
    assert error_of(*divergence.psi_estimate(p, q, 9_000, 3_000)[1:]) == approx(wanted.std(), 0.04)


def test_weights_and_clusters_widen_an_interval_as_the_sandwich_does():
    rng, rows = np.random.default_rng(0), loans(4_000)
    accounts = rows.assign(id=np.arange(4_000) // 8, sex=np.repeat(rng.choice([*"FM"], 500), 8))
    accounts["score"] = (rng.normal(size=500).repeat(8) + rows.x > 0) * 1
    for frame, options in (
        (rows.assign(w=rng.gamma(2, 1, 4_000)), {"cov_type": "HC0"}),
        (accounts, {"cov_type": "cluster"}),
    ):
        found, women = run(frame)["group_rates"][0], frame[frame.sex == "F"]
        options |= {"cov_kwds": {"groups": women.id}} if "id" in frame else {}
        fit = sm.WLS(women.score, np.ones(len(women)), women.get("w", 1.0)).fit(**options)
        ends = found["selection_rate_low"], found["selection_rate_high"]
        assert error_of(*ends) == approx(fit.bse.iloc[0], 0.06)
