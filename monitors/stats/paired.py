"""Each row's part in an AUC, from which DeLong's test of two scores on the same rows follows."""

import numpy as np

from monitors.stats.classification import auc_influence, binned_ranking


def auc_with_influence(
    score: np.ndarray, is_event: np.ndarray, weights: np.ndarray | None
) -> tuple[float, np.ndarray]:
    """The AUC's variance is the sum of the squared influences, each times its row's weight."""
    values, codes = np.unique(score, return_inverse=True)
    cells = 2 * codes + is_event
    negatives, positives = np.bincount(cells, weights, 2 * len(values)).reshape(-1, 2).T
    # DeLong's variances divide by n - 1.
    rows = np.bincount(is_event, minlength=2)
    influence = auc_influence(positives, negatives) * np.sqrt(rows / np.maximum(rows - 1, 1))
    return binned_ranking(positives, negatives).auc(), influence.ravel().take(cells)
