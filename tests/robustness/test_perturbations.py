import numpy as np
import pandas as pd
import pytest

from riskmon_core.errors import InputError
from robustness import PERTURBATIONS
from tests.robustness.studies import FEATURES, TEST, TRAINING, study

COLUMN = {name: position for position, name in enumerate(FEATURES)}


def neighbours(data, name, params, rows=None, attributions=None, count=50):
    kind = PERTURBATIONS.get(name)
    rows = data.test if rows is None else rows
    attributions = np.ones(rows.shape) if attributions is None else attributions
    return kind(kind.Params(**params), data, count, 0).neighbours(rows, attributions)


def row_with(**values):
    data = study(TEST.dropna().query("bureau > 0").head(1).assign(**values))
    return data, data.test[0]


def test_lambda_is_the_deviation_in_mads_without_the_special_value():
    real = TRAINING.bureau[TRAINING.bureau != -999]
    data, _ = row_with(bureau=real.median())
    moved = neighbours(data, "LocalGaussianNoise", {"lambda": 0.1}, count=20_000)
    mad = (real - real.median()).abs().median()
    assert moved[0, :, COLUMN["bureau"]].std() == pytest.approx(0.1 * mad, rel=0.02)
    assert data.profile.low[COLUMN["bureau"]] == pytest.approx(real.quantile(0.05))


def test_noise_moves_a_tail_value_and_a_column_without_a_mad_but_no_category():
    data, row = row_with(ratio=9.0, gain=50.0)
    moved = neighbours(data, "LocalGaussianNoise", {"lambda": 0.1})[0]
    ratio = moved[:, COLUMN["ratio"]]
    assert 8.5 < ratio.min() < ratio.max() == 9
    assert (moved[:, COLUMN["gain"]] != 50).all()
    assert (moved[:, COLUMN["card"]] == row[COLUMN["card"]]).all()


def test_noise_can_spare_a_common_value():
    data = study()
    gains = neighbours(data, "LocalGaussianNoise", {"spare_share": 0.5})[..., COLUMN["gain"]]
    assert (gains != TEST[["gain"]].to_numpy()).any(axis=1).tolist() == (TEST.gain > 0).tolist()


def test_rounding_and_clamping_reach_only_cells_that_move():
    data = study(
        integer_features=["visits", "ratio"],
        non_negative_prefixes=["D"],
        non_negative_features=["ratio"],
        perturbable_numerical_features=["visits", "D4"],
    )
    moved = neighbours(data, "LocalGaussianNoise", {"lambda": 2})
    rows = data.test[:, None]
    assert (moved == rows)[..., COLUMN["ratio"]].all()
    assert (moved[..., COLUMN["visits"]] % 1 == 0).all()
    assert (moved != rows)[..., COLUMN["visits"]].any()
    assert (moved >= np.minimum(rows, 0))[..., COLUMN["D4"]].all()


def test_a_prefix_does_not_match_a_longer_word():
    with pytest.raises(InputError, match="matches no feature"):
        study(non_negative_prefixes=["inc"])


@pytest.mark.parametrize("value", [-1.0, 0.7, 30.0])
def test_drift_follows_its_formula(value):
    data, _ = row_with(ratio=value)
    low, median, high = TRAINING.ratio.quantile([0.05, 0.5, 0.95])
    way = np.clip((low if value > median else high) - value, low - high, high - low)
    moved = neighbours(
        data, "DirectionalDrift", {"drift_factor": 0.3, "target_features": ["ratio"]}
    )
    assert moved[0, :, COLUMN["ratio"]] == pytest.approx(value + 0.3 * way)
    assert (moved[0] != data.test).any(axis=0).sum() == 1


@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
def test_signed_drift_moves_every_row_one_way(direction, sign):
    data = study()
    params = {
        "target_features": ["ratio"],
        "direction": direction,
        "drift_factor_range": [0.1, 0.2],
    }
    steps = (neighbours(data, "DirectionalDrift", params) - data.test[:, None])[
        ..., COLUMN["ratio"]
    ]
    span = np.ptp(TRAINING.ratio.quantile([0.05, 0.95]))
    assert (sign * steps >= 0).all()
    assert np.median(sign * steps) == pytest.approx(0.15 * span, rel=0.02)


def test_drift_defaults_to_the_three_perturbable_numerical_features_that_matter_most():
    kind = PERTURBATIONS.get("DirectionalDrift")
    drift = kind(kind.Params(), study(immutable_features=["ratio"]), 1, 0)
    assert drift.describe()["target_features"] == ["income", "visits", "D4"]


def test_top_k_skips_zero_attributions_and_fixed_cells():
    data, row = row_with(bureau=-999)
    attributions = pd.DataFrame([{"bureau": 9, "ratio": -2}], columns=FEATURES).fillna(0)
    moved = neighbours(data, "TopKFeatures", {"k": 3}, attributions=attributions.to_numpy())
    assert np.flatnonzero((moved[0] != row).any(axis=0)).tolist() == [COLUMN["ratio"]]


def test_top_k_breaks_ties_by_column():
    data, row = row_with()
    moved = neighbours(data, "TopKFeatures", {"k": 2})
    assert np.flatnonzero((moved[0] != row).any(axis=0)).tolist() == [0, 1]


def test_a_category_flips_at_its_probability_to_levels_by_frequency():
    data, _ = row_with(card="visa")
    attributions = np.eye(len(FEATURES))[[COLUMN["card"]]]
    params = {"k": 1, "flip_probability": 0.4}
    moved = neighbours(data, "TopKFeatures", params, attributions=attributions, count=20_000)
    found = data.predictor.space.decode(moved[0]).card.value_counts(normalize=True)
    others = TRAINING.card[TRAINING.card != "visa"].value_counts(normalize=True)
    assert dict(found) == pytest.approx({"visa": 0.6, **(0.4 * others)}, abs=0.01)


def test_top_k_of_zero_changes_nothing():
    data, row = row_with()
    assert (neighbours(data, "TopKFeatures", {"k": 0}) == row).all()
