"""A small background that acts on the model as the whole baseline does.

KernelSHAP averages the model over mixtures of a row with each background row. For a rare event a
few rows carry that mean, and 100 random ones hold too many of them or none. So one row is taken
from each band of the model's output, and rows are exchanged within their bands until the means
of some trial mixtures are those of a far larger sample. The seed draws that sample and the trials,
so another seed still gives another background.
"""

import numpy as np

from riskmon_core.thread_limits import one_thread
from robustness.explainers.tree_outputs import Output, quickest_output
from robustness.features import draw_rows
from robustness.models import Predictor

MAX_SCORED_ROWS, CHECKED_ROWS = 20_000, 1_000
CANDIDATES_A_BAND = 16
MOST_TRIALS, FEWEST_TRIALS = 128, 16
TRIAL_CELLS = 8_192
"""Trials times features, which keeps a wide table cheap."""
BATCH_CELLS = 4_000_000
SWEEPS = 3


def balanced_background(
    training: np.ndarray, predictor: Predictor, size: int, seed: int
) -> np.ndarray:
    scored = training[draw_rows(training, max(MAX_SCORED_ROWS, size), seed, "background")]
    per_band = min(CANDIDATES_A_BAND, len(scored) // size)
    if per_band < 2:
        return scored[:size]
    random, count = np.random.default_rng(seed), size * per_band
    # One thread, because a sum's last bit could change which row is taken.
    with one_thread():
        scores = predictor.output(scored)
        output = quickest_output(predictor, scored[:CHECKED_ROWS], scores[:CHECKED_ROWS])
        order = scores.argsort(kind="stable")
        steps = (np.arange(count) + random.random(count)) * len(scored) / count
        bands = random.permuted(order[steps.astype(np.intp)].reshape(size, per_band), axis=1)
        outputs = _trial_outputs(scored[bands.ravel()], output, random)
    deviations = (outputs - outputs.mean(axis=0)) / _spread(outputs)
    return scored[bands[np.arange(size), _cancelling(deviations.reshape(size, per_band, -1))]]


def predictions_to_balance(training: np.ndarray, size: int) -> int:
    """At most."""
    candidates = min(size * CANDIDATES_A_BAND, len(training))
    return min(len(training), MAX_SCORED_ROWS) + candidates * _count_trials(training.shape[1])


def _count_trials(n_features: int) -> int:
    return min(max(TRIAL_CELLS // n_features, FEWEST_TRIALS), MOST_TRIALS)


def _trial_outputs(
    candidates: np.ndarray, output: Output, random: np.random.Generator
) -> np.ndarray:
    """(candidates, trials). A trial puts some features of one row into every candidate."""
    n_rows, n_features = candidates.shape
    n_trials = _count_trials(n_features)
    rows = candidates[random.integers(n_rows, size=n_trials), None]
    masks = random.random(rows.shape) < random.uniform(0, 0.9, (n_trials, 1, 1))
    step = max(1, BATCH_CELLS // candidates.size)
    batches = (
        np.where(masks[start : start + step], rows[start : start + step], candidates)
        for start in range(0, n_trials, step)
    )
    outputs = [output(mixed.reshape(-1, n_features)) for mixed in batches]
    return np.concatenate(outputs).reshape(n_trials, n_rows).T


def _spread(outputs: np.ndarray) -> np.ndarray:
    """A trial that only rounding moves must not count as much as the others."""
    spread = outputs.std(axis=0)
    return np.maximum(spread, 0.01 * spread.mean() or 1.0)


def _cancelling(deviations: np.ndarray) -> np.ndarray:
    """One candidate of each band, so that the sum of their deviations is near 0 in every trial."""
    chosen = np.zeros(len(deviations), dtype=np.intp)
    total = deviations[:, 0].sum(axis=0)
    for _ in range(SWEEPS):
        for band, candidates in enumerate(deviations):
            totals = total - candidates[chosen[band]] + candidates
            chosen[band] = np.square(totals).sum(axis=1).argmin()
            total = totals[chosen[band]]
    return chosen
