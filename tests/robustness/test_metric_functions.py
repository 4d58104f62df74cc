import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from riskmon_core.errors import InputError
from robustness import metrics
from robustness.metrics.attribution_drift import ndcg
from robustness.metrics.faithfulness import faithfulness
from robustness.metrics.global_consistency import _support
from robustness.metrics.reasons import reason_survival
from robustness.metrics.summary import statistics

EXAMPLES = Path(__file__).parents[3] / "shared" / "facts" / "metric_examples.json"
WORKED = json.loads(EXAMPLES.read_text())["examples"] if EXAMPLES.exists() else []


def worked(metric):
    cases = [pytest.param(case, id=case["id"]) for case in WORKED if case["metric"] == metric]
    return pytest.mark.parametrize("case", cases)


def close(value):
    return pytest.approx(value, rel=1e-9, nan_ok=True)


@worked("RelativeInputStability")
def test_worked_input_stability(case):
    given, codes = case["inputs"], {}

    def encode(row):
        return [codes.setdefault(x, len(codes)) if isinstance(x, str) else x for x in row]

    ranges = [np.nan if span is None else span[1] - span[0] for span in given["ranges"]]
    same = [neighbour["prediction"] == given["prediction"] for neighbour in given["neighbours"]]
    for variant in {"gower", "norm_ratio", "elementwise"} & case["expected"].keys():
        found = metrics.relative_input_stability(
            encode(given["x"]),
            [encode(neighbour["x"]) for neighbour in given["neighbours"]],
            given["attribution"],
            [neighbour["attribution"] for neighbour in given["neighbours"]],
            ranges,
            variant,
        )
        expected = np.array(case["expected"][variant]["per_neighbour"], float)
        assert np.where(same, found, np.nan) == close(expected)


@worked("RankBiasedOverlap")
def test_worked_overlap(case):
    params = case["params"]
    p = params.get("p") or metrics.persistence(params["W"], params["d"])
    assert p == close(case["expected"].get("p", p))
    assert metrics.rank_biased_overlap(*case["inputs"].values(), p=p) == close(
        case["expected"]["extrapolated"]
    )


@worked("SignConsistencyRate")
def test_worked_signs(case):
    pair, expected = case["inputs"].values(), case["expected"]
    assert metrics.sign_consistency(*pair, **case["params"]) == close(expected["all_features"])
    active = metrics.sign_consistency(*pair, **case["params"], active_only=True)
    assert active == close(expected["active_only"])


@worked("GlobalConsistency")
def test_worked_consistency(case):
    found = metrics.consistency(**case["inputs"], **case["params"])
    assert found == close(case["expected"]["value"])


@worked("GlobalSufficiency")
def test_worked_sufficiency(case):
    found = metrics.sufficiency(**case["inputs"], **case["params"])
    assert found == close(case["expected"]["dasgupta"])


def top(vector, k):
    return sorted(range(len(vector)), key=lambda j: (-abs(vector[j]), j))[:k]


@pytest.mark.parametrize(("width", "depth", "p"), list(product([1, 2, 9], [None, 3], [0.3, 0.9])))
def test_overlap_equals_the_sum_over_depths_with_ties(width, depth, p):
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 20, width))
    last = min(depth or width, width)
    for first, second, found in zip(a, b, metrics.rank_biased_overlap(a, b, p, depth), strict=True):
        shares = [len({*top(first, t)} & {*top(second, t)}) / t for t in range(1, last + 1)]
        expected = sum((1 - p) * p**t * share for t, share in enumerate(shares))
        assert found == pytest.approx(expected + p**last * shares[-1], abs=1e-12)


def test_equal_rankings_score_exactly_one():
    score = metrics.rank_biased_overlap([3, -2, 1], [9, 5, -1], p=0.9)
    assert isinstance(score, float)
    assert score == 1


def test_persistence_gives_the_papers_weight():
    assert metrics.persistence(0.8556, 10) == pytest.approx(0.9, abs=1e-4)


def test_shared_zeros_count_only_over_all_features():
    a, b = [1, 0, 0, 0], [-1, 0, 0, 0]
    assert metrics.sign_consistency(a, b) == 0.75
    assert metrics.sign_consistency(a, b, active_only=True) == 0
    assert np.isnan(metrics.sign_consistency([0], [0], active_only=True))


def test_gower_distance_with_a_level_a_missing_value_and_a_constant():
    row, ranges = [1, 0, np.nan, np.nan, 5], [10, np.nan, 4, 4, 0]
    found = metrics.relative_input_stability(
        row, [[3, 1, np.nan, 2, 6], row], [3, 0, 0, 0, 0], [0, 4, 0, 0, 0], ranges
    )
    assert found == close([5 / ((0.2 + 1 + 0 + 1 + 0) / 5), np.nan])


def test_global_metrics_equal_their_definitions():
    rng = np.random.default_rng(1)
    e, bins, y = rng.normal(size=(70, 4)), rng.integers(0, 3, (70, 4)), rng.choice(list("ab"), 70)

    def score(are_peers):
        peers = [[j for j in range(70) if j != i and are_peers(i, j)] for i in range(70)]
        return np.mean([np.mean(y[alike] == y[i]) if alike else 0 for i, alike in enumerate(peers)])

    assert metrics.consistency(e, y, k=3) == close(score(lambda i, j: top(e[i], 3) == top(e[j], 3)))
    assert metrics.sufficiency(bins, e, y, k=3) == close(
        score(lambda i, j: (bins[i] == bins[j])[top(e[i], 3)].all())
    )


def test_neighbours_of_one_row_do_not_vouch_for_each_other():
    keys = np.array([[0], [0], [1], [1], [1]])
    agreeing, peers = _support(keys, np.array([1, 1, 0, 0, 1]), np.array([0, 0, 1, 2, 2]))
    assert peers.tolist() == [0, 0, 2, 1, 1]
    assert agreeing.tolist() == [0, 0, 1, 1, 0]


def test_only_adverse_attributions_are_reasons():
    before = np.array([[5, 4, 3, -9], [-1, -1, -1, -1], [1, 0, -1, -1]])
    after = np.array([[5, 1, 3, -9], [1, 1, 1, 1], [-1, 2, 2, 2]])
    assert reason_survival(before, after, 2) == close([0.5, np.nan, 0])


def test_faithfulness_gives_nothing_for_what_everyone_is_told():
    effects = np.random.default_rng(0).normal(5, 1, (30, 4))
    assert faithfulness(3 * effects, effects) == close(np.ones(30))
    assert not faithfulness(np.tile(effects.mean(axis=0), (30, 1)), effects).any()


def test_one_extreme_row_does_not_decide_the_faithfulness_of_the_others():
    effects = np.random.default_rng(0).normal(size=(200, 4))
    sound, unrelated = effects.copy(), np.random.default_rng(1).normal(size=(200, 4))
    effects[0] = unrelated[0] = [1000, 0, 0, 0]
    sound[0] = [0, 1000, 0, 0]
    assert faithfulness(sound, effects).mean() > 0.98
    assert abs(faithfulness(unrelated, effects).mean()) < 0.1


def test_ndcg_equals_scikit_learns():
    from sklearn.metrics import ndcg_score

    baseline, current = np.random.default_rng(0).random((2, 8))
    assert ndcg(baseline, current) == close(ndcg_score([baseline], [current]))


def test_the_interval_equals_scipys():
    from scipy.stats import ttest_1samp

    values = np.random.default_rng(0).random(9)
    found = statistics(np.append(values, np.nan))
    assert (found["mean_low"], found["mean_high"]) == close(
        tuple(ttest_1samp(values, 0).confidence_interval())
    )
    assert found["n_instances"] == 9
    assert statistics(np.array([1, 1, 0.5]), (0, 1))["mean_high"] == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: metrics.rank_biased_overlap([1, 2], [1, 2, 3]),
        lambda: metrics.rank_biased_overlap([1, 2], [1, 2], p=1),
        lambda: metrics.sign_consistency([1, np.nan], [1, 2]),
        lambda: metrics.consistency([[1, 2]], [0, 1]),
        lambda: metrics.consistency([[1, 2]], [0], k=0),
        lambda: metrics.sufficiency([[1]], [[1, 2]], [0]),
        lambda: metrics.relative_input_stability([1], [2], [1], [1], [1], "gowr"),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(InputError):
        call()
